// The public options and results of maintenance.
import type { Sql } from "../sql/sql.js";
import type { Dialect } from "../sql/tokens.js";
import type { TableFormat } from "../table/snapshot.js";
import type { TaskOptions } from "../tasks/progress.js";
import type { Duration } from "../util/durations.js";

/** What `compact`, `vacuum` and `restore` all take. */
export interface MaintenanceOptions {
  /** Says what would be done, and changes nothing. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

/** Which files `table.compact` writes again, and how. */
export interface CompactOptions extends MaintenanceOptions, TaskOptions {
  /** Such as `"256MB"`. By default the table's own. Files of under half that size are merged. */
  readonly targetFileSize?: string;
  /** A file is written again if at least this share of its rows is deleted. By default 0.2. */
  readonly deletedShare?: number;
  /** Writes every file again that holds a deleted row or a dropped column, and metadata that holds their values. */
  readonly purge?: boolean;
  /** Writes every file again whose key index is missing or damaged. */
  readonly index?: boolean;
  /** Columns, each with an optional `DESC`. Every partition is written again, in that order. */
  readonly sortBy?: readonly string[];
  /** Like `sortBy`, in an order that serves filters on any of these columns. */
  readonly zorderBy?: readonly string[];
  /** Takes only the files that may hold such rows, by their partition values and statistics. The table is `t`. */
  readonly where?: string | Sql;
  /** That of `where`. */
  readonly dialect?: Dialect;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** What a compaction did, or in a dry run would do. */
export interface CompactResult {
  readonly version: number;
  readonly filesRemoved: number;
  readonly filesAdded: number;
  /** Files that were left, since another writer replaced them or their group first. */
  readonly filesSkipped: number;
  /** Live rows that were written again. */
  readonly copied: number;
  /** Deleted rows that were left out. */
  readonly purged: number;
  readonly bytesWritten: number;
  /** Of the new data files: what came from old files as it was, without being decoded. */
  readonly bytesCopied: number;
  /** The rest of the new data files. */
  readonly bytesEncoded: number;
}

/** Something wrong that `table.verify` has found. */
export interface VerifyProblem {
  /** The data file that it bears on. */
  readonly location: string;
  /** It names the file at fault, which may be one that deletes from that. */
  readonly message: string;
}

/** What `table.verify` has read of one version, and what is wrong with it. */
export interface VerifyResult {
  readonly version: number;
  /** Empty if all is well. */
  readonly problems: readonly VerifyProblem[];
  /** Data files. The other counts are of those without a problem. */
  readonly files: number;
  /** Live rows. */
  readonly rows: number;
  /** Files that have a deletion vector or delete files. */
  readonly filesWithDeletes: number;
  readonly filesWithIndex: number;
  /** Of pages whose checksums hold. */
  readonly bytesChecked: number;
  /** Of pages that have none. They decode, but a changed value would not show. */
  readonly bytesUnchecked: number;
}

/** What `table.vacuum` keeps. */
export interface VacuumOptions extends MaintenanceOptions {
  /** Keeps every version that was current within this time. By default the table's own, or 7 days. */
  readonly retain?: Duration;
  /** Keeps at least this many of the newest versions. Without `retain`, it keeps no others. */
  readonly retainVersions?: number;
  /** Keeps files that no version refers to for this long. Less than the table's own is safe only while nobody writes. */
  readonly orphanGrace?: Duration;
}

/** Something that vacuum has left, and that may still hold deleted values. */
export interface Leftover {
  /** A later release may add kinds. */
  readonly kind:
    | "deletedRows"
    | "strayValues"
    | "remnants"
    | "versions"
    | "refs"
    | "sideFiles"
    | "logFiles"
    | "heldLogFiles"
    | "youngFiles"
    | "unknownFiles"
    | "outsideFiles"
    | "catalogFiles"
    | "sharedFolder";
  readonly count: number;
  readonly message: string;
}

/** What a vacuum did, or in a dry run would do. */
export interface VacuumResult {
  readonly version: number;
  readonly versionsExpired: number;
  /** From storage, for good. */
  readonly filesDeleted: number;
  readonly bytesDeleted: number;
  /** Those of the deleted files that no version referred to. */
  readonly orphans: readonly string[];
  /** Iceberg's branches and tags that were past their `max-ref-age-ms`, and were dropped. */
  readonly refsExpired: readonly string[];
  /** A dry run's: those that would be deleted. */
  readonly preview?: readonly string[];
  /** Empty when the table's files hold nothing but its live rows. */
  readonly leftovers: readonly Leftover[];
}

/** How a table is dropped. */
export interface DropOptions {
  /** Deletes its files too, for good. A table in a folder, or one whose catalog would delete them, is dropped only so. */
  readonly purge?: boolean;
  /** Does nothing if there is no such table. */
  readonly ifExists?: boolean;
}

/** What dropping a table has deleted. A catalog's own deleting is not counted. */
export interface DropResult {
  readonly filesDeleted: number;
  readonly bytesDeleted: number;
  /** Data files that a purge has left, since they lie outside the table's folders, or may not be the table's. */
  readonly filesLeft: readonly string[];
}

/** What an erasure has done, and what is still to do. A dry run gives only `deleted` and `versionsExpired`. */
export interface EraseResult {
  readonly version: number;
  /** By this call. */
  readonly deleted: number;
  readonly versionsExpired: number;
  /** Whether no row meets the condition, and no file of the table may hold one that did. */
  readonly isErased: boolean;
  /** Rows that meet it, which another writer has added meanwhile. */
  readonly rowsLeft: number;
  readonly leftovers: readonly Leftover[];
  /** ISO 8601: when the leftovers that only time removes will be old enough. */
  readonly retryAfter?: string;
}

/** Where a restore has left the table. */
export interface RestoreResult {
  /** The table's, afterwards. Delta makes a new one, and Iceberg returns to the old one. */
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  readonly restoredVersion: number;
  /** Present if some jobs keep their `txn` version, since the earlier one is not known. Their steps would be skipped as replays. */
  readonly unrewoundAppIds?: readonly string[];
}

/** One version of a table: its columns, layout and size. */
export interface TableDescription {
  readonly format: TableFormat;
  /** `catalog.namespace.table`, for a table in a catalog. */
  readonly name?: string;
  readonly health: {
    readonly smallestFileBytes: number;
    readonly medianFileBytes: number;
    readonly largestFileBytes: number;
    /** Of the rows in the live files, from 0 to 1. */
    readonly deletedShare: number;
    /** Of the rows in the live files: those in files with a key index, from 0 to 1. Absent without `indexBy`. */
    readonly indexedShare?: number;
    /** Above zero, `compact` is worth running. */
    readonly filesToCompact: number;
  };
  readonly location: string;
  /** Iceberg only. */
  readonly formatVersion?: number;
  /** Delta only: the versions of its protocol. */
  readonly protocol?: { readonly minReaderVersion: number; readonly minWriterVersion: number };
  /** The features that shut out an engine which lacks them. Delta's have the names of its protocol. */
  readonly readerNeeds: readonly string[];
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  readonly columns: readonly {
    readonly name: string;
    readonly type: string;
    readonly nullable: boolean;
    /** How the table fills it, as DDL spells that. */
    readonly filledBy?: string;
    readonly comment?: string;
  }[];
  /** Its `PRIMARY KEY`, which Iceberg calls identifier fields. */
  readonly key: readonly string[];
  /** The columns of the key index inside each new data file. */
  readonly indexBy: readonly string[];
  /** Iceberg only. */
  readonly branches: readonly string[];
  /** Iceberg only. */
  readonly tags: readonly string[];
  readonly partitionBy: readonly string[];
  /** Iceberg's sort order, such as `day DESC NULLS LAST`. Absent if there is none, or if the table takes no writes. */
  readonly sortBy?: readonly string[];
  /** Delta's clustering columns. Likewise. */
  readonly clusterBy?: readonly string[];
  readonly properties: Readonly<Record<string, string>>;
  /** Live rows. */
  readonly rows: number;
  /** Rows that deletion vectors and delete files hide. */
  readonly deletedRows: number;
  readonly files: number;
  readonly deletionVectors: number;
  /** Iceberg's position and equality delete files. */
  readonly deleteFiles: number;
  readonly sizeBytes: number;
}
