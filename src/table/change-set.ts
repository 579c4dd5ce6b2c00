import type { DataFile, NewFile } from "./files.js";
import type { Positions } from "./positions.js";

export type Operation = "MERGE" | "UPDATE" | "DELETE" | "INSERT";

/** Marks a write as step `version` of the job `appId`, so that a replay of it is skipped. */
export interface Txn {
  readonly appId: string;
  readonly version: number | bigint;
}

export interface RowCounts {
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
}

export interface MaskedFile {
  readonly file: DataFile;
  /** Physical rows, which the table's metadata may not record. */
  readonly recordCount: number;
  /** Every deleted position, the earlier ones included. */
  readonly deleted: Positions;
}

/** All that one commit changes, in terms of the snapshot that it is applied to. */
export interface ChangeSet {
  /** Stored with the commit, so that its writer can recognise it. */
  readonly commitId: string;
  readonly operation: Operation;
  /** False only when the statement never looked at the table's rows. */
  readonly readsTable: boolean;
  readonly added: readonly NewFile[];
  /** Files that get a new deletion vector in place of the one they have. */
  readonly masked: readonly MaskedFile[];
  /** Files with no live row left. */
  readonly removed: readonly MaskedFile[];
  readonly counts: RowCounts;
  readonly txn: Txn | undefined;
}

export type CommitOutcome =
  | {
      readonly status: "committed";
      readonly version: number;
      readonly snapshotId: bigint | undefined;
      /** Of vectors and metadata. */
      readonly bytesWritten: number;
    }
  | { readonly status: "lost" }
  | { readonly status: "unknown"; readonly reason: string; readonly cause?: unknown };
