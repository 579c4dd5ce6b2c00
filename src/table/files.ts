import type { ValueRange } from "./bounds.js";
import type { FileKey } from "./file-key.js";
import type { PartitionField } from "./partitioning.js";
import type { Positions } from "./positions.js";
import type { OrderMark } from "./row-order.js";
import type { Scalar } from "./scalar.js";
import type { Leaf, Schema } from "./schema.js";

/** Where a deletion vector is kept. */
export interface VectorLocation {
  /** Equal for two places exactly when they are the same stored vector. */
  readonly id: string;
  readonly cardinality: number;
  /** The manifest or log file that describes it. */
  readonly listedIn: string;
  readonly content:
    | {
        readonly location: string;
        readonly key?: FileKey;
        /** In the plaintext. */
        readonly offset: number;
        readonly frameLength: number;
      }
    | { readonly inlineBase64: string };
}

/** A Parquet file that lists deleted rows of one data file or of many. */
export interface DeleteFile {
  readonly location: string;
  readonly key?: FileKey;
  readonly sizeBytes: number;
  /** The manifest that describes it. */
  readonly listedIn: string;
  /** A pattern for the start of a data file's path, by which two spellings of it may differ. */
  readonly ignoredPrefix: string | undefined;
  /** The fields by whose values it deletes, with only the structs above them. Absent if it lists positions. */
  readonly equalityFields: Schema | undefined;
}

/** All that deletes rows of one data file. */
export interface Deletes {
  /** The data file's identity, by which position delete files name it. */
  readonly path: string;
  readonly vector: VectorLocation | undefined;
  readonly deleteFiles: readonly DeleteFile[];
}

/** What finds and reads a data file's deletes. What only checks or blames them may be left out. */
export interface ReadableDeletes {
  readonly path: string;
  readonly vector: (Pick<VectorLocation, "content"> & Partial<VectorLocation>) | undefined;
  readonly deleteFiles: readonly (Omit<DeleteFile, "listedIn"> & Partial<DeleteFile>)[];
}

export function hasDeletes({ vector, deleteFiles }: ReadableDeletes): boolean {
  return vector !== undefined || deleteFiles.length > 0;
}

/** Equal for two states of a data file exactly when the same things delete from it. */
export function deletesId({ vector, deleteFiles }: Deletes): string {
  return [vector?.id ?? "", ...deleteFiles.map(({ location }) => location).sort()].join("\0");
}

/** What metadata says of the rows in a file or a group of files. Pruning needs no more. */
export interface Summary {
  partitionRanges(): readonly { readonly field: PartitionField; readonly range: ValueRange }[];
  columnRange(leaf: Leaf): ValueRange;
}

/** Says, for each summary, whether its rows may matter. */
export type SummaryFilter = (summaries: readonly Summary[]) => Promise<readonly boolean[]>;

/** A partition value that other engines may read otherwise if its text changes. */
export interface PartitionText {
  readonly fieldId: number;
  readonly value: Scalar;
  readonly text: string;
}

/** A live data file of one snapshot. Only a format makes these, and only these reach a commit. */
export interface DataFile extends Summary, Deletes {
  /** Where storage finds it. */
  readonly location: string;
  /** Present if it is encrypted. */
  readonly key?: FileKey;
  /** The manifest or log file that describes it. */
  readonly listedIn: string;
  readonly sizeBytes: number;
  /** Physical rows, deleted ones included. Delta may not record it. */
  readonly recordCount: number | undefined;
  readonly firstRowId: bigint | undefined;
  /** The version in which its rows were last changed, unless they say otherwise. */
  readonly rowVersion: bigint | undefined;
  /** Equal for two files exactly when one file may hold the rows of both. */
  partitionId(): string;
  orderMark(): OrderMark;
  /** By field id: the columns whose one value is kept in metadata. */
  constants(): ReadonlyMap<number, Scalar | null>;
  /** Its rows keep these for as long as they keep the value. */
  partitionTexts?(): readonly PartitionText[];
}

export interface ColumnMetrics {
  readonly sizeBytes: number | undefined;
  readonly nullCount: number | undefined;
  readonly nanCount: number | undefined;
  /** Bounds of the values that are neither null nor NaN. */
  readonly lower: Scalar | undefined;
  readonly upper: Scalar | undefined;
}

/** A data file that is written, but not yet committed. */
export interface NewFile {
  readonly location: string;
  readonly key?: FileKey;
  readonly sizeBytes: number;
  readonly recordCount: number;
  /** One value for each field of the table's partitioning. A copy has none: it stays in its original's partition. */
  readonly partition: readonly (Scalar | null)[];
  /** Those that its rows have kept. */
  readonly partitionTexts?: readonly PartitionText[];
  /** By field id. */
  readonly metrics: ReadonlyMap<number, ColumnMetrics>;
  /** Whether its rows are in the table's order. A copy of one file that does not say is in that file's. */
  readonly isOrdered?: boolean;
  /** Of a copy: how many of its rows were updated where they lay. */
  readonly updatedRows?: number;
  /** How much of it came from other files as bytes. */
  readonly copiedBytes?: number;
  /** Rows that were taken back after the file was written. It is committed with this vector. */
  readonly withdrawn?: Positions;
}

export function totalSize(files: readonly { readonly sizeBytes: number }[]): number {
  return files.reduce((bytes, file) => bytes + file.sizeBytes, 0);
}
