import type { Footer } from "../engine/footers.js";
import type { ScanFile } from "../engine/scan.js";
import type { Session } from "../engine/session.js";
import type { Storage } from "../storage/storage.js";
import type { Positions } from "../table/positions.js";
import type { Plan } from "./plan.js";

/** A file as a task knows it. Results name it by its id, which the driver resolves. */
export interface TaskFile extends ScanFile {
  readonly id: number;
}

export interface ProbeFile extends TaskFile {
  readonly mayMatch: boolean;
  readonly mayBeTakenUnmatched: boolean;
}

export interface ApplyFile extends TaskFile {
  /** The rows that are acted on, by which row groups are chosen. */
  readonly hits: Positions;
}

export interface ProbeReport {
  readonly id: number;
  readonly recordCount: number;
  readonly bytesRead: number;
  /** The file's earlier deletes. Absent if they were not needed: no row had a hit, not even a deleted one. */
  readonly deleted: Positions | undefined;
}

/** Where tasks run. */
export interface TaskContext {
  readonly session: Session;
  readonly storage: Storage;
  readonly plan: Plan;
  /** The table of the touch set: `(file, position, source_row, clause)`. */
  readonly touchTable: string;
  /** By file id. Probe tasks fill it in. */
  readonly footers: Map<number, Footer>;
}

export function idList(files: readonly { readonly id: number }[]): string {
  return `(SELECT unnest([${files.map((file) => file.id).join(", ")}]::INTEGER[]))`;
}
