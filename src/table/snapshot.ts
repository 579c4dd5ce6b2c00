import type { ChangeSet, CommitOutcome, Fingerprints, Offsets, Operation } from "./change-set.js";
import type { Expiry, Retention } from "./expiry.js";
import type { FeedCommit } from "./feed.js";
import type { DataFile, SummaryFilter } from "./files.js";
import type { PartitionField } from "./partitioning.js";
import type { Check } from "./definition.js";
import type { Revision } from "./revision.js";
import type { CommitSelector, VersionSelector } from "./versions.js";
import type { RowOrder } from "./row-order.js";
import type { Field, PrimitiveType, Schema } from "./schema.js";

/** The two table formats. */
export type TableFormat = "iceberg" | "delta";

/** Whether a changed file gets a deletion vector, or is written again. */
export type WriteMode = "merge-on-read" | "copy-on-write";

/** One of Iceberg's branches or tags. */
export interface Ref {
  readonly name: string;
  readonly type: string;
  readonly snapshotId: bigint;
}

/** The hidden columns that follow a row through its versions, under the names that queries give them. */
export interface Lineage {
  readonly rowId: Field;
  readonly rowVersion: Field;
}

/** The names under which files that have no ids hold a field. */
export interface MappedName {
  readonly id: number | undefined;
  readonly names: readonly string[];
  readonly fields: readonly MappedName[];
}

/** How data files hold the table's columns. */
export interface ReadLayout {
  readonly schema: Schema;
  /** With "both" they are found by id, though hidden columns and the parts of lists and maps have none. */
  readonly findColumnsBy: "id" | "name" | "both";
  readonly lineage: Lineage | undefined;
  readonly nameMapping?: readonly MappedName[];
  /** Whether the format's readers obey a file's marks of Spark's legacy calendar. Iceberg's do not. */
  readonly rebasesCalendars: boolean;
}

/** Without whatever else the object has, so that it is plain data. */
export function readLayoutOf(layout: ReadLayout): ReadLayout {
  const { schema, findColumnsBy, lineage, nameMapping, rebasesCalendars } = layout;
  return { schema, findColumnsBy, lineage, nameMapping, rebasesCalendars };
}

/** For files that are no table's data files. */
export function layoutByName(schema: Schema, rebasesCalendars = false): ReadLayout {
  return { schema, findColumnsBy: "name", lineage: undefined, rebasesCalendars };
}

/** Iceberg's object-storage layout, in which a hash of each file's name leads its path. */
export interface HashedPaths {
  /** What goes between the hash and the name. */
  readonly infix: string;
}

/** What a table asks of the inside of its Parquet files. The sizes are upper limits. */
export interface ParquetTuning {
  readonly rowGroupBytes: number | undefined;
  readonly pageBytes: number | undefined;
  readonly dictionaryBytes: number | undefined;
  /** False where the table wants none. */
  readonly bloomFilters:
    { readonly falsePositiveRate: number; readonly maxBytes: number } | false | undefined;
}

/** How new data files must be written. It is plain data, since it travels to a cluster's tasks. */
export interface WriteLayout {
  readonly folder: string;
  readonly hashedPaths?: HashedPaths;
  readonly tuning?: ParquetTuning;
  readonly schema: Schema;
  readonly partitioning: readonly PartitionField[];
  /** Whether files hold the columns that the table is partitioned by. */
  readonly storesPartitionColumns: boolean;
  readonly storesFieldIds: boolean;
  /** As in `Snapshot`. */
  readonly indexKey: readonly Field[];
  /** Iceberg's sort order, which every write follows, or Delta's clustering, which compaction does. */
  readonly order: RowOrder | undefined;
  /** The ids of the fields that say in which file a row lies, or where in it: by any partitioning or order that a file may have. */
  readonly placingIds: readonly number[];
  /** Where updated and copied rows keep their ids, and copied ones their versions. */
  readonly lineage: Lineage | undefined;
  readonly compression: string;
  readonly compressionLevel: number | undefined;
  /** Which chunks of old files may be copied into new ones. */
  readonly splices: "never" | "sameCodec" | "anyCodec";
  readonly targetFileSizeBytes: number;
  /** Present if each file is encrypted, with a new key of so many bytes. */
  readonly dataKeyBytes?: number;
  readonly mode: WriteMode;
  /** Where change files go, if the table keeps them. */
  readonly changeFolder: string | undefined;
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

export interface Restoration {
  /** The like of `Snapshot.commit`. Undefined if all is as it was already. */
  readonly commit: ((commitId: string) => Promise<CommitOutcome>) | undefined;
  /** The jobs that keep their `txn` version, since the earlier one is not known. */
  readonly unrewoundAppIds: readonly string[];
}

/** One immutable state of a table. */
export interface Snapshot extends ReadLayout {
  readonly format: TableFormat;
  readonly location: string;
  /** `catalog.namespace.table`, for a table in a catalog. */
  readonly name?: string;
  readonly branch: string | undefined;
  /** Changes when the table is dropped and made again. */
  readonly tableId: string;
  readonly version: number;
  readonly snapshotId: bigint | undefined;
  /** Differs between any two states, also when only metadata changed. */
  readonly stateId: string;
  /** Differs when anything changed that bears on how rows are bound or written. */
  readonly writeRulesId: string;
  /** Which edition of its format the table is in. It is only shown. */
  readonly edition:
    | { readonly formatVersion: number }
    | { readonly protocol: { readonly minReaderVersion: number; readonly minWriterVersion: number } };
  /** What its metadata demands of a reader, beyond the plainest table of its format. It is only shown. */
  readonly readerNeeds: readonly string[];
  readonly partitioning: readonly PartitionField[];
  readonly properties: ReadonlyMap<string, string>;
  /** The columns that the table says identify a row. */
  readonly key: readonly string[];
  /** The columns by which new data files are indexed, if any. */
  readonly indexKey: readonly Field[];
  readonly checks: readonly Check[];
  /** By field id: the last value that an identity column has handed out. */
  readonly identityMarks: ReadonlyMap<number, bigint>;
  /** Iceberg only, as is `branch`. */
  readonly branches: readonly string[];
  readonly refs: readonly Ref[];

  listFiles(filter?: SummaryFilter): Promise<FileListing>;
  /** The newest version that the job has committed. */
  txnVersion(appId: string): bigint | undefined;
  offsets(appId: string): Offsets;
  fingerprints(appId: string): Fingerprints;
  /** Whether another engine's restore has undone a commit of the job's, and left the offsets past the rows. */
  hasStaleOffsets(appId: string): Promise<boolean>;
  /** The size of the document that lists every kept version, and that each commit writes anew. Only Iceberg has one. */
  metadataBytes?(): number;
  /** Whether the table lets a field's type be changed so. */
  widens(from: PrimitiveType, to: PrimitiveType): boolean;
  /** This state as if it had been revised. Its `commit` commits the revision too. */
  revised(revision: Revision): Snapshot;
  /** Refuses, by name, whatever keeps us from writing correctly. */
  layoutFor(intent: WriteIntent): WriteLayout;
  /**
   * Tries, once and atomically, to make the changes the next version after this one. A throw
   * means that nothing was committed. Unless the outcome is committed or unknown, the vectors and
   * metadata of the attempt are deleted again; the data files stay with the caller.
   */
  commit(changes: ChangeSet): Promise<CommitOutcome>;
  /** Plans to bring back the rows, offsets and `txn` versions of a past state. */
  restoring(past: VersionSelector): Promise<Restoration>;
  /** The folders in which the table's own files are, its location first. */
  ownFolders(): string[];
  /** This state's files that no read needs as they are, and that may hold values of removed rows. A compaction's commit leaves none. */
  remnants(): Promise<string[]>;
  planExpiry(retention: Retention): Promise<Expiry>;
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

/** Commits in a row, and the one layout in which all their files are read: that of the last. */
export interface CommitRange {
  readonly layout: ReadLayout;
  readonly key: readonly string[];
  readonly commits: AsyncIterable<FeedCommit>;
}

/** A table's history at one moment. What has expired is an error, and is never left out. */
export interface Timeline {
  readonly newest: number;
  /** The version with which a feed starts. For a time after the newest commit it is `newest + 1`. */
  firstFrom(from: CommitSelector): Promise<number>;
  /** The version with which a feed ends. For a time before the oldest commit it is -1. */
  lastUpTo(to: CommitSelector): Promise<number>;
  /** Both ends are inclusive, and `last` is at most `newest`. With `first` above it there are no commits. */
  commitRange(first: number, last: number): Promise<CommitRange>;
}

/** One reader's hold on a table's history. */
export interface ChangeLog {
  /** Fails unless the table carries on the history that the last call saw. */
  timeline(): Promise<Timeline>;
}

/** A table's place in storage, and the way to its states. */
export interface TableStore {
  readonly format: TableFormat;
  readonly location: string;
  /** As in `Snapshot`. */
  readonly name?: string;
  /** Iceberg only. */
  readonly branch: string | undefined;
  /** Whether it stays at one state, whatever is committed. */
  readonly isPinned?: boolean;
  /** The same table, with another branch in the place of the main one. */
  onBranch(name: string): TableStore;
  /** The newest state, or a past one. */
  snapshot(at?: VersionSelector): Promise<Snapshot>;
  /** Newest first. */
  history(limit: number): Promise<HistoryEntry[]>;
  /** A new one for each reader of the change feed. */
  changeLog(): ChangeLog;
}

/**
 * Writes a new table's first rows. The store's one state is the empty table, which nobody else sees. A commit to it
 * creates the table, or fails with `TABLE_EXISTS`.
 */
export type FirstLoad = (store: TableStore) => Promise<unknown>;
