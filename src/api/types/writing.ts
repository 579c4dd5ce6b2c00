// What the calls that write take. Results are defined where they are made.
import type { MaintenanceOptions, VacuumOptions } from "../../maintenance/types.js";
import type { EventOptions } from "../../streaming/types.js";
import type { Txn } from "../../table/change-set.js";
import type { WriteMode } from "../../table/snapshot.js";
import type { TaskOptions } from "../../tasks/progress.js";
import type { WriteResult } from "../../write/result.js";
import type { DialectOptions, Row, SqlOptions, SqlText, Version } from "./values.js";

/** What `table.alter` takes, as does every write. */
export interface AlterOptions extends DialectOptions {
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
  /** Lets `deleteMissing` act on a source without rows, and an overwrite or `NOT MATCHED BY SOURCE` on a blank file. */
  readonly allowEmpty?: boolean;
  /** An overwrite without a condition replaces only the partitions that it brings rows for. */
  readonly dynamicPartitions?: boolean;
}

/** What one statement of a script has given: a write's result, or a query's rows. */
export interface ScriptStep {
  /** Of the script, from 1. */
  readonly line: number;
  /** Its first words, up to any value. */
  readonly statement: string;
  readonly result?: WriteResult;
  readonly rows?: readonly Row[];
}

/** What `lake.script` takes. */
export interface ScriptOptions extends Omit<WriteOptions, "txn" | "dryRun"> {
  /** Awaited after each statement. */
  readonly onStep?: (step: ScriptStep) => unknown;
}

/** Which rows `table.erase` erases. */
export interface EraseOptions
  extends
    SqlOptions,
    TaskOptions,
    Pick<WriteOptions, "maxDeleted">,
    Pick<VacuumOptions, "orphanGrace" | "dryRun"> {
  readonly where: SqlText;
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
  /** The columns of the key index inside each new data file, or `[]` for no index. */
  readonly indexBy?: readonly string[];
  /** Upgrades an Iceberg table, for good. */
  readonly formatVersion?: number;
  /** Iceberg only, as are all that follow. Each is as in `partitionBy`. Old files keep their partitioning. */
  readonly addPartitionFields?: readonly string[];
  readonly dropPartitionFields?: readonly string[];
  /** The order of each new file's rows, such as `["day DESC", "id"]`, or `[]` for none. */
  readonly sortBy?: readonly string[];
  /** Names the newest version, or `tagVersion`, and keeps it from expiring. */
  readonly createTag?: string;
  readonly tagVersion?: Version;
  readonly dropTag?: string;
  readonly createBranch?: string;
  readonly dropBranch?: string;
  /** Publishes the commits of this branch, which must have all of the table's. */
  readonly fastForwardTo?: string;
}

/** How `table.upsert` matches rows, and what it does with them. */
export interface UpsertOptions extends WriteOptions {
  /** The columns that identify a row. By default the table's `PRIMARY KEY`. */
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
      | "dialect"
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
