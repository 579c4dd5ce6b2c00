import type { Meter } from "../duckdb/meter.js";
import { blameFile } from "../scan/blame.js";
import type { FileReader } from "../scan/fetch.js";
import { bySlot, type ScanFile, SLOT } from "../scan/scan.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { Positions } from "../table/positions.js";
import type { Ambient } from "../util/ambient.js";
import type { Plan } from "./plan.js";
import type { TaskProgress } from "./progress.js";
import type { TouchSet } from "./touch-set.js";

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

/** A file with rows that are updated or deleted. */
export interface ActedFile extends ApplyFile {
  readonly recordCount: number;
  readonly updated: Positions;
  /** The hits, and the rows that were deleted before. */
  readonly gone: Positions;
}

/** The live rows of one file that are in the touch set. */
export interface TouchedRows {
  /** Whether acting or not. */
  readonly touched: Positions;
  readonly updated: Positions;
  readonly deleted: Positions;
  /** Those of the last two that no source row matched. */
  readonly unmatched: Positions;
}

export interface ProbeReport {
  readonly id: number;
  readonly recordCount: number;
  /** False if an index of its keys was enough. */
  readonly wasScanned: boolean;
  readonly bytesRead: number;
  readonly rows: TouchedRows;
  /** The rows that were deleted before. Absent if they were not needed: no row had a hit, not even a deleted one. */
  readonly base: Positions | undefined;
}

export interface ProbeResult {
  readonly reports: readonly ProbeReport[];
  /** False if no row has two entries in the touch set. */
  readonly mayRepeatRows: boolean;
}

export function withoutRows(
  { touched, updated, deleted, unmatched }: TouchedRows,
  gone: Positions,
): TouchedRows {
  return {
    touched: touched.minus(gone),
    updated: updated.minus(gone),
    deleted: deleted.minus(gone),
    unmatched: unmatched.minus(gone),
  };
}

export interface TaskServices extends FileReader {
  /** Deletes new files again if they are not committed. */
  readonly owned: OwnedFiles;
  readonly ambient: Ambient;
}

export interface ReportingServices extends TaskServices {
  readonly onTasks?: (progress: TaskProgress) => void;
  /** Of a compaction, which may have more groups than one rewriter gets. */
  readonly meter?: Meter;
}

/** What the tasks of one statement run with. */
export interface TaskContext extends TaskServices {
  readonly plan: Plan;
  readonly touchSet: TouchSet;
}

/** Runs work that reads the files. If one of them made it fail, the error names that file. */
export async function readingFiles<T>(
  context: TaskContext,
  files: readonly ScanFile[],
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw await blameFile(error, context, context.plan.read, files);
  }
}

/** SQL for the id of a row's file, in a scan of these files. */
export function fileIdSql(files: readonly TaskFile[]): string {
  const ids = files.map(({ id }) => id);
  return bySlot(ids, SLOT);
}

/** SQL that tests whether the column `file` names one of the files. */
export function isOneOf(files: readonly { readonly id: number }[]): string {
  const ids = files.map((file) => file.id).sort((a, b) => a - b);
  const [first = 0, last = 0] = [ids[0], ids.at(-1)];
  return last - first + 1 === ids.length
    ? `file BETWEEN ${first} AND ${last}`
    : `file IN (${ids.join(", ")})`;
}
