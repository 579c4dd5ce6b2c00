import type { ChangeSet, CommitOutcome, Operation } from "./change-set.js";
import type { DataFile, SummaryFilter } from "./files.js";
import type { PartitionField } from "./partitioning.js";
import type { Field, Schema } from "./schema.js";

export type TableFormat = "iceberg" | "delta";
export type WriteMode = "merge-on-read" | "copy-on-write";

/** Names a past state of a table. */
export type VersionSelector =
  { readonly version: number } | { readonly timestampMs: number } | { readonly snapshotId: bigint };

/** How data files hold the table's columns. */
export interface ReadLayout {
  readonly schema: Schema;
  readonly findColumnsBy: "id" | "name";
}

/** How new data files must be written. */
export interface WriteLayout {
  readonly folder: string;
  readonly schema: Schema;
  readonly partitioning: readonly PartitionField[];
  /** Whether files hold the columns that the table is partitioned by. */
  readonly storesPartitionColumns: boolean;
  readonly storesFieldIds: boolean;
  /** The column in which an updated row keeps its row id. */
  readonly rowIdField: Field | undefined;
  readonly compression: string;
  readonly targetFileSizeBytes: number;
  /** Whether a commit may hold deletion vectors. */
  readonly allowsVectors: boolean;
}

export interface WriteIntent {
  readonly operation: Operation;
  /** Whether existing rows may be updated or deleted. */
  readonly changesRows: boolean;
  readonly mode: WriteMode | undefined;
}

export interface FileListing {
  readonly files: readonly DataFile[];
  /** The files of the snapshot, pruned ones included. */
  readonly total: number;
}

/** One immutable state of a table. */
export interface Snapshot extends ReadLayout {
  readonly format: TableFormat;
  readonly location: string;
  /** Changes when the table is dropped and made again. */
  readonly tableId: string;
  readonly version: number;
  readonly snapshotId: bigint | undefined;
  /** Differs between any two states, also when only metadata changed. */
  readonly stateId: string;
  /** Differs when anything changed that bears on how rows are bound or written. */
  readonly writeRulesId: string;
  readonly formatVersion: string;
  readonly partitioning: readonly PartitionField[];
  readonly properties: ReadonlyMap<string, string>;

  listFiles(filter?: SummaryFilter): Promise<FileListing>;
  /** The newest version that the job has committed. */
  txnVersion(appId: string): bigint | undefined;
  /** Refuses, by name, whatever keeps us from writing correctly. */
  layoutFor(intent: WriteIntent): WriteLayout;
  /**
   * Tries, once and atomically, to make the changes the next version after this one. A throw
   * means that nothing was committed. Unless the outcome is committed or unknown, the vectors and
   * metadata of the attempt are deleted again; the data files stay with the caller.
   */
  commit(changes: ChangeSet): Promise<CommitOutcome>;
}

/** One commit in a table's history. */
export interface HistoryEntry {
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  /** ISO 8601, in UTC. */
  readonly timestamp: string;
  /** As its writer named it. */
  readonly operation: string;
  /** As its writer recorded them: Iceberg's snapshot summary, or Delta's operation metrics. */
  readonly metrics: Readonly<Record<string, string>>;
}

/** A table's place in storage, and the way to its states. */
export interface TableStore {
  readonly format: TableFormat;
  readonly location: string;
  /** The newest state, or a past one. */
  snapshot(at?: VersionSelector): Promise<Snapshot>;
  /** Newest first. */
  history(limit: number): Promise<HistoryEntry[]>;
}

export interface TableDefinition {
  readonly schema: Schema;
  readonly partitioning: readonly PartitionField[];
  readonly properties: ReadonlyMap<string, string>;
  readonly formatVersion: number | undefined;
}
