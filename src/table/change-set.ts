import { sum } from "../util/collections.js";
import type { DataFile, NewFile } from "./files.js";
import type { Positions } from "./positions.js";

export type ClauseKind = "matched" | "notMatched" | "notMatchedBySource";

export type Operation = "MERGE" | "UPDATE" | "DELETE" | "INSERT" | "OVERWRITE" | "ALTER" | "COMPACT";

/** Marks a write as step `version` of the job `appId`, so that a replay of it is skipped. */
export interface Txn {
  readonly appId: string;
  readonly version: number | bigint;
}

/** By source partition: the offset of the last event that a stream has applied. */
export type Offsets = ReadonlyMap<string, bigint>;

/** What tells the event at a stored offset from another one that has the same offset. */
export interface Fingerprint {
  /** Of the event's content: a whole number below 2^48. */
  readonly digest: number;
  readonly topic: string | undefined;
}

/** By source partition. An offset that an older release stored has none. */
export type Fingerprints = ReadonlyMap<string, Fingerprint>;

export interface OffsetsUpdate {
  readonly appId: string;
  /** Other partitions keep theirs. */
  readonly offsets: Offsets;
  readonly fingerprints?: Fingerprints;
}

export interface RowCounts {
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
  /** Unchanged rows that are written again. */
  readonly copied: number;
}

/** What history shows of a statement, beyond its files and counts. */
export interface StatementMetrics {
  readonly sourceRows: number;
  /** Those of the counts that are owed to rows which no source row matched. */
  readonly updatedUnmatched: number;
  readonly deletedUnmatched: number;
  readonly sourceMs: number;
  readonly scanMs: number;
  readonly rewriteMs: number;
}

export interface MaskedFile {
  readonly file: DataFile;
  /** Physical rows, which the table's metadata may not record. */
  readonly recordCount: number;
  /** Every deleted position, the earlier ones included. */
  readonly deleted: Positions;
  /** How many those are. */
  readonly deletedBefore: number;
}

export interface RemovedFile extends MaskedFile {
  /** They hold its remaining rows. In a compaction, a group's first file has those of the whole group. */
  readonly copies: readonly NewFile[];
}

/** All that one commit changes, in terms of the snapshot that it is applied to. */
export interface ChangeSet {
  /** Stored with the commit, so that its writer can recognise it. */
  readonly commitId: string;
  readonly operation: Operation;
  /** False only when the statement never looked at the table's rows. */
  readonly readsTable: boolean;
  /** The inserted rows, and the updated ones that are not in a copy of their file. */
  readonly added: readonly NewFile[];
  /** Files that get a new deletion vector, or its like, in place of the one they have. */
  readonly masked: readonly MaskedFile[];
  /** Files that were rewritten, or have no live row left. */
  readonly removed: readonly RemovedFile[];
  /** The whole commit's change feed, or none if readers can derive it. */
  readonly changeFiles: readonly NewFile[];
  /** By field id: the last value that an identity column handed out. */
  readonly identityMarks: ReadonlyMap<number, bigint>;
  readonly counts: RowCounts;
  readonly metrics: StatementMetrics;
  readonly txn: Txn | undefined;
  readonly offsets?: OffsetsUpdate;
  /** A note for Delta's history. */
  readonly userMetadata?: string;
}

/** Every data file that a commit adds. */
export function newDataFiles({ added, removed }: Pick<ChangeSet, "added" | "removed">): NewFile[] {
  return [...added, ...removed.flatMap(({ copies }) => copies)];
}

/** How the bytes of some new files came about. */
export function byteCounts(files: readonly NewFile[]): { bytesCopied: number; bytesEncoded: number } {
  const bytesCopied = sum(files, ({ copiedBytes = 0 }) => copiedBytes);
  return { bytesCopied, bytesEncoded: sum(files, ({ sizeBytes }) => sizeBytes) - bytesCopied };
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
