// The shapes that cross the public interface.
import type { CommitMark } from "../changes/feed.js";
import type { CatalogOptions } from "../formats/catalog.js";
import type { Phase } from "../merge/phases.js";
import type { WriteResult } from "../merge/result.js";
import type { Sql } from "../statement/sql.js";
import type { S3Options } from "../storage/s3/access.js";
import type { StreamEvent } from "../streaming/events.js";
import type { Txn } from "../table/change-set.js";
import type { ChangeType } from "../table/feed.js";
import type { TableFormat, WriteMode } from "../table/snapshot.js";
import type { Table } from "./table.js";

export type { CatalogOptions, CommitMark, Phase, S3Options, StreamEvent, WriteResult };

/** A row as it comes out: 64-bit integers are bigints; decimals, dates and timestamps are exact strings. */
export type Row = Record<string, unknown>;

/** SQL text, or the `sql` tag. */
export type SqlText = string | Sql;

/** A file or glob, with the options for reading it. */
export interface FileSource {
  readonly path: string;
  /** By default the file's extension decides, or else its content. */
  readonly format?: "csv" | "json" | "parquet";
  /** CSV: the separator. Detected by default. */
  readonly delimiter?: string;
  /** CSV: the text that stands for NULL. By default an empty, unquoted cell. */
  readonly nullText?: string;
  /** CSV: how many lines come before the header. By default a title is skipped where it is clearly one. */
  readonly skipLines?: number;
  /** Such as `"windows-1251"`. UTF-8, UTF-16 and Windows-1252 are detected. */
  readonly encoding?: string;
  /** Such as `"DD/MM/YYYY"`, for dates and timestamps. By default each column must settle its own. */
  readonly dateFormat?: string;
  /** By default each column must settle its own. */
  readonly decimalSeparator?: "." | ",";
}

/** Rows to write: objects, Arrow tables or record batches, a path or glob, another table, or a query in the `sql` tag. */
export type Source = Iterable<object> | AsyncIterable<object> | string | FileSource | Table<object> | Sql;

/** A past state: a version number, a moment (`Date` or ISO 8601 text), or an Iceberg snapshot id. */
export type Version =
  number | Date | { readonly timestamp: string | Date } | { readonly snapshotId: bigint | string };

export interface OpenTableOptions {
  /** Takes the files of a copied or moved Iceberg table from its folder, and not from the location that it records. */
  readonly allowMoved?: boolean;
}

export interface ConnectOptions extends OpenTableOptions {
  /** Such as `"2GB"`. Past it, work spills to `tempDir`. By default 80% of the machine's memory. */
  readonly memoryLimit?: string;
  /** Memory, beside `memoryLimit`, for the keys of tables that are upserted again and again. By default a quarter of it. */
  readonly keyIndexSize?: string;
  /** How much of the GPU's memory may hold keys, with `device: "gpu"`. By default `"2GB"`. */
  readonly gpuMemory?: string;
  /** By default one for each core. */
  readonly threads?: number;
  /** By default the system's temporary folder. */
  readonly tempDir?: string;
  /** How much of `tempDir` may hold parts of files on S3. By default `"10GB"`, or half of what is free. */
  readonly cacheSize?: string;
  readonly s3?: S3Options;
  /** By name. They add to those of the environment and the config file. */
  readonly catalogs?: Readonly<Record<string, CatalogOptions>>;
  /** A JSON file with `catalogs` and `s3`. By default `LAKEMERGE_CONFIG`, or `~/.config/lakemerge/config.json`. */
  readonly config?: string;
}

export interface CreateTableOptions {
  readonly format: TableFormat;
  /** Column definitions, such as `"id BIGINT NOT NULL, name VARCHAR"`. */
  readonly schema?: string;
  /** Rows to load. Without `schema` they also give the columns. */
  readonly from?: Source;
  /** Columns and, for Iceberg, transforms such as `"day(ts)"` or `"bucket(16, id)"`. */
  readonly partitionBy?: readonly string[];
  /** Iceberg's format version: 2, 3 (the default), or 4, which is experimental. */
  readonly formatVersion?: number;
  readonly properties?: Readonly<Record<string, string>>;
  /** Makes Delta keep a change feed. Iceberg always has one. */
  readonly changeFeed?: boolean;
  /** Delta: the columns by which other engines are to cluster the rows. */
  readonly clusterBy?: readonly string[];
  /** Opens the table if it exists, and then loads nothing. */
  readonly ifNotExists?: boolean;
  readonly signal?: AbortSignal;
}

export interface CatalogTableOptions extends Omit<CreateTableOptions, "format"> {
  /** A catalog holds no other. */
  readonly format?: "iceberg";
  /** By default the catalog chooses. */
  readonly location?: string;
}

export interface QueryOptions {
  /** The catalog of the tables that the SQL names as `namespace.table`. */
  readonly catalog?: string;
  /** Values for `?` and `$1` (an array), or for `$name` (an object). */
  readonly params?: readonly unknown[] | Readonly<Record<string, unknown>>;
  /** What the names in the SQL stand for. A string is the location of a table or a file. */
  readonly tables?: Readonly<Record<string, Source>>;
  readonly signal?: AbortSignal;
}

export interface ScanOptions extends QueryOptions {
  readonly where?: SqlText;
  readonly columns?: readonly string[];
  readonly version?: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

export interface ChangesOptions {
  /** The first commit. A moment means the first commit at or after it. */
  readonly from: Version;
  /** The last commit, which also gives the rows their schema. By default the newest. */
  readonly to?: Version;
  /** Pairs updates where rows have no ids. By default the table's identifier fields. */
  readonly key?: readonly string[];
  readonly columns?: readonly string[];
  /** Iceberg only. */
  readonly branch?: string;
  /** Waits for new commits, until `to`, the signal or the closing of the lake. */
  readonly follow?: boolean;
  /** By default 1000. */
  readonly pollIntervalMs?: number;
  /** Awaited once a commit's last row has been consumed, also if it has none. */
  readonly onCommit?: (commit: CommitMark) => unknown;
  readonly signal?: AbortSignal;
}

/** A row of the change feed. */
export type Change<T extends object = Row> = T & {
  _change_type: ChangeType;
  _commit_version: number;
  _commit_timestamp: string;
};

/** Reported as each step of a write begins, and as its tasks end. */
export interface Progress {
  readonly phase: Phase;
  readonly attempt: number;
  /** On a cluster, and in a compaction. */
  readonly tasks?: { readonly done: number; readonly total: number };
}

export interface AlterOptions {
  readonly signal?: AbortSignal;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
  /** What to do when another writer changed what this write depends on. By default `"repair"`. */
  readonly onConflict?: "repair" | "fail";
  /** Works out what would change, and writes nothing. */
  readonly dryRun?: boolean;
}

interface TaskOptions {
  /** `"local"`, the default, or a Spark Connect address such as `"sc://host:15002"`, whose executors then do the work. */
  readonly executor?: string;
  readonly onProgress?: (progress: Progress) => void;
}

export interface WriteOptions extends QueryOptions, AlterOptions, TaskOptions {
  /** Overrides the table's properties. */
  readonly mode?: WriteMode;
  /** Where keys are matched. `"gpu"` needs the package `webgpu` and an adapter. `"auto"`, the default, takes the CPU. */
  readonly device?: "cpu" | "gpu" | "auto";
  readonly txn?: Txn;
  /** Adds the source's new columns and fields to the table, and widens types, in the same commit. */
  readonly evolveSchema?: boolean;
  /** The write fails rather than delete more rows than this. */
  readonly maxDeleted?: number;
}

export interface OverwriteOptions extends WriteOptions {
  /** The rows to replace. Every source row must meet it too. */
  readonly where?: SqlText;
}

/** Changes to a table. A nested field is named with dots. */
export interface Alteration {
  /** Column definitions, such as `"note VARCHAR, address.zip VARCHAR"`. */
  readonly addColumns?: string | readonly string[];
  /** New names, by old name. */
  readonly renameColumns?: Readonly<Record<string, string>>;
  readonly dropColumns?: readonly string[];
  /** New types, by name. */
  readonly widenColumns?: Readonly<Record<string, string>>;
  readonly setProperties?: Readonly<Record<string, string>>;
  readonly unsetProperties?: readonly string[];
  /** Upgrades an Iceberg table, for good. */
  readonly formatVersion?: number;
  /** Iceberg only, as are the next two. */
  readonly createBranch?: string;
  readonly dropBranch?: string;
  /** Publishes the commits of this branch, which must have all of the table's. */
  readonly fastForwardTo?: string;
}

export interface UpsertOptions extends WriteOptions {
  /** The columns that identify a row. By default an Iceberg table's identifier fields. */
  readonly key?: readonly string[];
  /** Source columns that order one key's rows: the greatest wins, and ties go to the later row. */
  readonly orderBy?: readonly string[];
  /** A column that only grows, such as a log position. A source row with a lower value than the table's is left out. */
  readonly guard?: string;
  /** A BOOLEAN column that `deleteWhen` sets, and any other write clears, so that the row keeps its `guard`. */
  readonly softDelete?: string;
  /** A condition on the source row, `s`. Such a row deletes its key, and is never inserted. */
  readonly deleteWhen?: SqlText;
  /** An absent field keeps its value, `null` clears it, and one key's rows fold column by column. */
  readonly partial?: boolean;
  /** Leaves a row alone if it would stay the same, but for any ignored columns. */
  readonly skipUnchanged?: boolean | { readonly ignore: readonly string[] };
  /** Deletes the rows whose key the source lacks: all of them, or those that meet a condition on `t`. */
  readonly deleteMissing?: boolean | SqlText;
  /** Lets `deleteMissing` act on an empty source. */
  readonly allowEmpty?: boolean;
  /** Source columns that are never stored, and never become columns of the table. */
  readonly exclude?: readonly string[];
}

/** By column, or by `column.field`. A plain value is data; an expression needs the `sql` tag. */
export type Assignments = Readonly<Record<string, unknown>>;

export interface UpdateOptions extends WriteOptions {
  readonly set: Assignments;
  readonly where?: SqlText;
}

export interface DeleteOptions extends WriteOptions {
  /** Required, so that a slip cannot empty the table. `"true"` deletes every row. */
  readonly where: SqlText;
}

/** Such as `"7d"`, `"12h"`, `"30m"`, `"10s"`, `"500ms"` or `"0"`. */
export type Duration = string;

export interface StreamOptions
  extends
    Pick<
      UpsertOptions,
      | "key"
      | "deleteWhen"
      | "partial"
      | "guard"
      | "softDelete"
      | "exclude"
      | "evolveSchema"
      | "mode"
      | "device"
      | "params"
    >,
    Pick<VacuumOptions, "retain" | "retainVersions"> {
  /** By default each event is a row. */
  readonly format?: "rows" | "debezium";
  /** Debezium: by column, a path in the envelope to fill it from, such as `{ lsn: "source.lsn" }`. */
  readonly envelopeColumns?: Readonly<Record<string, string>>;
  /** With `offset`, it names the job whose events are applied exactly once. */
  readonly appId?: string;
  /** The event's field, or dotted path, with a whole number that ascends within its partition. */
  readonly offset?: string;
  /** The field that names the event's source partition. Without it there is one, `"0"`. */
  readonly partition?: string;
  /** The most events of one commit. By default 10,000. */
  readonly batchSize?: number;
  /** The longest that an event waits for its batch to fill. By default `"1s"`. */
  readonly batchTime?: Duration;
  /** A local file to which bad events are added, as JSON Lines. Without it, a bad event stops the stream. */
  readonly deadLetter?: string;
  /** Whether small files are merged as the stream goes. By default true. */
  readonly compact?: boolean;
  /** Commits the batch under way, and ends the stream without an error. */
  readonly signal?: AbortSignal;
  /** Awaited after each batch's commit, with the totals so far. */
  readonly onBatch?: (totals: StreamResult) => unknown;
}

export interface StreamResult {
  readonly version: number;
  readonly batches: number;
  readonly events: number;
  /** Events whose offset had been reached before. */
  readonly skipped: number;
  /** Events that went to the dead-letter file. */
  readonly rejected: number;
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
  /** If the option `device` was given: what the last batch ran on, and why. */
  readonly device?: WriteResult["device"];
  readonly deviceReason?: string;
  /** By partition: the last that is committed. */
  readonly offsets: Readonly<Record<string, bigint>>;
}

export interface MaintenanceOptions {
  /** Says what would be done, and changes nothing. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

export interface CompactOptions extends MaintenanceOptions, TaskOptions {
  /** Such as `"256MB"`. By default the table's own. Files of under half that size are merged. */
  readonly targetFileSize?: string;
  /** A file is written again if at least this share of its rows is deleted. By default 0.2. */
  readonly deletedShare?: number;
  /** Writes every file again that holds a deleted row. */
  readonly purge?: boolean;
  /** Columns, each with an optional `DESC`. Every partition is written again, in that order. */
  readonly sortBy?: readonly string[];
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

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
}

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
  readonly kind:
    | "deletedRows"
    | "versions"
    | "refs"
    | "sideFiles"
    | "logFiles"
    | "youngFiles"
    | "outsideFiles"
    | "sharedFolder";
  readonly count: number;
  readonly message: string;
}

export interface VacuumResult {
  readonly version: number;
  readonly expiredVersions: number;
  readonly filesRemoved: number;
  readonly bytesRemoved: number;
  /** A dry run's: those that would be removed. */
  readonly files?: readonly string[];
  /** Empty when the table's files hold nothing but its live rows. */
  readonly leftovers: readonly Leftover[];
}

export interface RestoreOptions extends MaintenanceOptions {
  readonly version: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

export interface RestoreResult {
  /** The table's, afterwards. Delta makes a new one, and Iceberg returns to the old one. */
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  readonly restoredVersion: number;
}

/** A write whose files are written, and which nobody sees yet. Commit it or abort it. */
export interface StagedWrite extends AsyncDisposable {
  /** Takes effect now, on the table's newest version. */
  commit(): Promise<WriteResult>;
  /** Deletes the files. Does nothing after a commit. */
  abort(): Promise<void>;
}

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
    /** Above zero, `compact` is worth running. */
    readonly filesToCompact: number;
  };
  readonly location: string;
  /** Iceberg's format version, or Delta's reader and writer versions. */
  readonly formatVersion: string;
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
  /** Iceberg's identifier fields. */
  readonly key: readonly string[];
  /** Iceberg only. */
  readonly branches: readonly string[];
  readonly partitionBy: readonly string[];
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
