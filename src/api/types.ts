// What the calls of the public interface take. Results are defined where they are made.
import type { CommitMark } from "../changes/feed.js";
import type { Progress, TaskOptions } from "../executors/progress.js";
import type { CatalogOptions } from "../formats/catalog.js";
import type { MaintenanceOptions, VacuumOptions } from "../maintenance/types.js";
import type { WriteResult } from "../merge/result.js";
import type { Sql } from "../statement/sql.js";
import type { S3Options } from "../storage/s3/access.js";
import type { EventOptions } from "../streaming/types.js";
import type { Txn } from "../table/change-set.js";
import type { Duration } from "../table/durations.js";
import type { ChangeType } from "../table/feed.js";
import type { TableFormat, WriteMode } from "../table/snapshot.js";
import type { Table } from "./table.js";

export type { CatalogOptions, S3Options, WriteResult };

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

/** How `lake.openTable` finds a table's files. */
export interface OpenTableOptions {
  /** Takes the files of a copied or moved Iceberg table from its folder, and not from the location that it records. */
  readonly allowMoved?: boolean;
}

/** A lake's resources, and how it reaches S3 and catalogs. */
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

/** A new table. It needs `schema`, `from` or both. */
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
  /** Hears of the load of `from`. */
  readonly onProgress?: (progress: Progress) => void;
  readonly signal?: AbortSignal;
}

/** A new table in a catalog. */
export interface CatalogTableOptions extends Omit<CreateTableOptions, "format"> {
  /** A catalog holds no other. */
  readonly format?: "iceberg";
  /** By default the catalog chooses. */
  readonly location?: string;
}

/** What every call with SQL in it takes. */
export interface SqlOptions {
  /** The catalog of the tables that the SQL names as `namespace.table`. */
  readonly catalog?: string;
  /** Values for `?` and `$1` (an array), or for `$name` (an object). */
  readonly params?: readonly unknown[] | Readonly<Record<string, unknown>>;
  /** What the names in the SQL stand for. A string is the location of a table or a file. */
  readonly tables?: Readonly<Record<string, Source>>;
  readonly signal?: AbortSignal;
}

/** What `lake.query` takes. */
export interface QueryOptions extends SqlOptions {
  /** For EXPLAIN of a write: the `device` that the write would be given. */
  readonly device?: WriteOptions["device"];
}

/** Which state of a table `table.describe` describes. By default the newest. */
export interface DescribeOptions {
  readonly version?: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which commits `table.history` lists. */
export interface HistoryOptions {
  /** Only this many of the newest. */
  readonly limit?: number;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which rows and columns `table.scan` streams. */
export interface ScanOptions extends SqlOptions {
  readonly where?: SqlText;
  readonly columns?: readonly string[];
  readonly version?: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which commits `table.changes` reads. */
export interface ChangesOptions {
  /** The first commit. A moment means the first commit at or after it. */
  readonly from: Version;
  /** The last commit, which also gives the rows their schema. By default the newest. */
  readonly to?: Version;
  /** Pairs updates where rows have no ids. By default the table's identifier fields. */
  readonly key?: readonly string[];
  readonly columns?: readonly string[];
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
  /** Waits for new commits, until `to`, the signal or the closing of the lake. */
  readonly follow?: boolean;
  /** How often `follow` looks for them. By default `"1s"`. */
  readonly pollInterval?: Duration;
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

/** What `table.alter` takes, as does every write. */
export interface AlterOptions {
  readonly signal?: AbortSignal;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
  /** What to do when another writer changed what this write depends on. By default `"repair"`. */
  readonly onConflict?: "repair" | "fail";
  /** Works out what would change, and writes nothing. */
  readonly dryRun?: boolean;
}

/** What every write takes. */
export interface WriteOptions extends SqlOptions, AlterOptions, TaskOptions {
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

/** Which rows `table.overwrite` replaces. */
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

/** How `table.upsert` matches rows, and what it does with them. */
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

/** What `table.update` sets, and where. Without `where`, in every row. */
export interface UpdateOptions extends WriteOptions {
  readonly set: Assignments;
  readonly where?: SqlText;
}

/** Which rows `table.delete` deletes. */
export interface DeleteOptions extends WriteOptions {
  /** Required, so that a slip cannot empty the table. `"true"` deletes every row. */
  readonly where: SqlText;
}

/** What `table.upsertStream` takes. With `retain` or `retainVersions`, it vacuums as it goes. */
export interface StreamOptions
  extends
    EventOptions,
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
    Pick<VacuumOptions, "retain" | "retainVersions"> {}

/** The version that `table.restore` brings back. */
export interface RestoreOptions extends MaintenanceOptions {
  readonly version: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** A write whose files are written, and which nobody sees yet. Commit it or abort it. */
export interface StagedWrite extends AsyncDisposable {
  /** Takes effect now, on the table's newest version. */
  commit(): Promise<WriteResult>;
  /** Deletes the files. Does nothing after a commit. */
  abort(): Promise<void>;
}
