import type { Phase } from "../tasks/progress.js";

/** A row that a dry run would change. */
export interface PreviewRow {
  readonly change: "insert" | "update" | "delete";
  readonly row: Record<string, unknown>;
}

/** What a write did, and what it cost. */
export interface WriteResult {
  /** Delta's version or Iceberg's sequence number. If nothing was committed, the one that was read. */
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
  /** Unchanged rows that were written again. */
  readonly copied: number;
  /** Files whose columns were searched for the rows to change. */
  readonly filesScanned: number;
  /** Files in which a key index found those rows instead. */
  readonly filesLookedUp: number;
  /** Files that metadata alone ruled out. */
  readonly filesPruned: number;
  readonly filesAdded: number;
  readonly filesRemoved: number;
  readonly deletionVectorsWritten: number;
  /** The table's columns that were read from its files. */
  readonly columnsRead: readonly string[];
  /** Source columns that the statement did not use. */
  readonly ignoredColumns: readonly string[];
  /** Columns and nested fields that the write added, widened, renamed or dropped. */
  readonly changedColumns: readonly string[];
  /** What was read of key indexes, and the size of the column chunks that were scanned, before DuckDB skipped any row group. */
  readonly bytesRead: number;
  /** Data and change files, those that a repair discarded included, and the vectors and metadata of the commit. */
  readonly bytesWritten: number;
  /** Of the new data files: what came from old files as it was, without being decoded. */
  readonly bytesCopied: number;
  /** The rest of the new data files. */
  readonly bytesEncoded: number;
  /** The number of table versions that the write was prepared for. */
  readonly attempts: number;
  /** What a lost race took: nothing but new metadata (`"rebased"`), or new rows (`"repaired"`). */
  readonly resolution: "none" | "rebased" | "repaired";
  /** Whether `txn` showed the write to be a replay. */
  readonly skipped: boolean;
  /** `"gpu"` if the keys of any file were matched there. */
  readonly device: "cpu" | "gpu";
  /** Why, in words for people. */
  readonly deviceReason: string;
  /** Milliseconds in each step. */
  readonly timings: Readonly<Record<Phase, number>>;
  /** A dry run's first rows of each kind of change: as they would be written, or for a delete, as they are. */
  readonly preview?: readonly PreviewRow[];
  /** What RETURNING gives, or the one row in which OPTIMIZE, VACUUM, RESTORE or DROP TABLE reports. */
  readonly rows?: readonly Record<string, unknown>[];
}

/** For a statement that changes no row. */
export function idleResult(version = 0, report?: object): WriteResult {
  return {
    ...{ version, inserted: 0, updated: 0, deleted: 0, copied: 0, deletionVectorsWritten: 0 },
    ...{ filesScanned: 0, filesLookedUp: 0, filesPruned: 0, filesAdded: 0, filesRemoved: 0 },
    ...{
      columnsRead: [],
      ignoredColumns: [],
      changedColumns: [],
      bytesRead: 0,
      bytesWritten: 0,
      bytesCopied: 0,
      bytesEncoded: 0,
    },
    ...{
      attempts: 1,
      resolution: "none",
      skipped: false,
      device: "cpu",
      deviceReason: "no keys were matched",
    },
    timings: { bind: 0, prune: 0, probe: 0, apply: 0, commit: 0 },
    ...(report && { rows: [{ ...report }] }),
  };
}
