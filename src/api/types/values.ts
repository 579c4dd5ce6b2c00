// What goes into and comes out of any call.
import type { Sql } from "../../sql/sql.js";
import type { Dialect } from "../../sql/tokens.js";
import type { Table } from "../table.js";

/** A row as it comes out: 64-bit integers are bigints; decimals, dates and timestamps are exact strings. */
export type Row = Record<string, unknown>;

/** A `RecordBatch` of the package `apache-arrow`. Give that class as the call's type argument to have all of it. */
export interface ArrowBatch {
  readonly numRows: number;
  readonly schema: { readonly fields: readonly { readonly name: string }[] };
}

/** SQL text, or the `sql` tag. */
export type SqlText = string | Sql;

/** A file, glob or folder, with the options for reading it. */
export interface FileSource {
  readonly path: string;
  /** By default the file's extension decides, or else its content. */
  readonly format?: "csv" | "json" | "parquet" | "arrow" | "avro";
  /** CSV: the separator. Detected by default. */
  readonly delimiter?: string;
  /** CSV: the mark that encloses a cell, or `""` if none does. By default `"`. */
  readonly quote?: string;
  /** CSV: the mark that escapes the next character, such as a backslash, or `""` if none does. By default the file must settle it. */
  readonly escape?: string;
  /** CSV: whether the first row names the columns. By default it must, and is refused if it looks like data. */
  readonly header?: boolean;
  /** CSV: the names of the columns, with `header: false`. */
  readonly columns?: readonly string[];
  /** CSV: the texts that stand for NULL. By default an empty, unquoted cell. */
  readonly nullText?: string | readonly string[];
  /** CSV: how many lines come before the header. By default a title is skipped where it is clearly one. */
  readonly skipLines?: number;
  /** Such as `"windows-1252"`. By default UTF-8, or what a byte-order mark says. */
  readonly encoding?: string;
  /** Such as `"DD/MM/YYYY"`, for dates and timestamps. By default each column must settle its own. */
  readonly dateFormat?: string;
  /** By default each column must settle its own. */
  readonly decimalSeparator?: "." | ",";
}

/** Rows to write: objects, Arrow tables or record batches, a path, glob or folder, another table, or a query in the `sql` tag. */
export type Source = Iterable<object> | AsyncIterable<object> | string | FileSource | Table<object> | Sql;

/** A past state: a version number, a moment (`Date` or ISO 8601 text), or an Iceberg snapshot id or tag. */
export type Version =
  | number
  | Date
  | { readonly timestamp: string | Date }
  | { readonly snapshotId: bigint | string }
  | { readonly tag: string };

/** Whose SQL a call's is. */
export interface DialectOptions {
  /** By default the lake's, or else DuckDB's, in which a write that looks like Spark's is then refused. */
  readonly dialect?: Dialect;
}

/** What every call with SQL in it takes. */
export interface SqlOptions extends DialectOptions {
  /** The catalog of the tables that the SQL names as `namespace.table`. */
  readonly catalog?: string;
  /** Values for `?` and `$1` (an array), or for `$name` (an object). */
  readonly params?: readonly unknown[] | Readonly<Record<string, unknown>>;
  /** What the names in the SQL stand for. A string is the location of a table or a file. */
  readonly tables?: Readonly<Record<string, Source>>;
  readonly signal?: AbortSignal;
}
