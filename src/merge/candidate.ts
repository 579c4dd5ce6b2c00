import { toScanFile } from "../engine/scan.js";
import type { ApplyFile, ProbeFile } from "../executors/tasks.js";
import type { DataFile } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import type { Verdict } from "./prune.js";

/** A file that survived pruning, and what the probe found in it. */
export interface Candidate {
  /** What tasks and the touch set call it. */
  readonly id: number;
  readonly file: DataFile;
  readonly verdict: Verdict;
  readonly recordCount: number;
  /** The content of the file's vector. Absent if no row had a hit, not even a deleted one. */
  readonly deleted: Positions | undefined;
  /** The rows that the statement updates or deletes. */
  readonly acting: Positions;
}

export type Unprobed = Pick<Candidate, "id" | "file" | "verdict">;

export function toProbeFile({ id, file, verdict }: Unprobed): ProbeFile {
  return { id, ...toScanFile(file), ...verdict };
}

export function toApplyFile({ id, file, acting }: Candidate, hits = acting): ApplyFile {
  return { id, ...toScanFile(file), hits };
}
