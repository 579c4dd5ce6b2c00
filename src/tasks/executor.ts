// What the merge pipeline asks of whatever runs its tasks.
import type { NewFile } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import type { Predicate } from "../table/predicate.js";
import type { IdentityMarks } from "./apply/identities.js";
import type { Plan } from "./plan.js";
import type { ActedFile, ProbeFile, ProbeResult, TaskFile, TaskServices } from "./tasks.js";

export interface ExecutorSettings extends TaskServices {
  readonly filesPerTask: number;
  readonly dryRun: boolean;
  /** Whether all new rows must be at hand afterwards, as they are in a dry run. */
  readonly keepsRows?: boolean;
  /** By which progress is told. */
  readonly expectedRows?: number;
}

/** The touch set as it now stands. */
export interface ApplyRequest {
  readonly acted: readonly ActedFile[];
  /** The ids of the files whose entries have no new rows yet. Absent if the touch set is as it was. */
  readonly probedIds: ReadonlySet<number> | undefined;
  readonly identityMarks: IdentityMarks;
  /** For a part of a statement: whether the whole writes change files. */
  readonly feeds?: boolean;
}

/** One target row on which several source rows act. */
export interface ContestedRow {
  readonly file: number;
  readonly position: bigint;
  readonly sourceRows: readonly bigint[];
}

/** For each of the files to be probed, whether its metadata lets the predicate hold. */
export type FilePruner = (predicate: Predicate) => Promise<readonly boolean[]>;

/** What an executor has made of the touch set. */
export interface ApplyOutput {
  /** They hold the updated and the inserted rows. */
  readonly files: readonly NewFile[];
  readonly changeFiles: readonly NewFile[];
  /** By the id of a rewritten file: the files that hold its other rows. */
  readonly copies: ReadonlyMap<number, readonly NewFile[]>;
  readonly inserted: number;
  readonly identityMarks: IdentityMarks;
}

/** Runs one plan's tasks, and holds its touch set and all that it writes. */
export interface Executor {
  readonly bytesRead: number;
  /** Whether the change feed or a copy needed every column. */
  readonly readWholeRows: boolean;
  readonly output: ApplyOutput;

  probe(files: readonly ProbeFile[], mayHold: FilePruner): Promise<ProbeResult>;
  /** The deleted rows of files that have been probed, under the deletes that they have now. */
  deletedRows(files: readonly TaskFile[]): Promise<Positions[]>;
  contestedRow(): Promise<ContestedRow | undefined>;
  /** Takes rows out of the touch set. */
  dropRows(byFile: ReadonlyMap<number, Positions>): Promise<void>;
  /** Brings all output in line with the touch set, and redoes only what is not. Returns whether any new row changed. */
  apply(request: ApplyRequest): Promise<boolean>;
  /** Deletes the files and frees the tables, for a statement that starts over. */
  discard(): Promise<void>;
}

export function isRewritten({ write }: Plan, file: ActedFile): boolean {
  return write.mode === "copy-on-write" && file.gone.size < file.recordCount;
}

/** Readers derive inserts and deletes from the files, but would take an update or a copy for both. */
export function needsChangeFiles(plan: Plan, acted: readonly ActedFile[]): boolean {
  return (
    plan.write.changeFolder !== undefined &&
    acted.some((file) => file.updated.size > 0 || isRewritten(plan, file))
  );
}
