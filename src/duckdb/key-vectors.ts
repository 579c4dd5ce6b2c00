// Moves key columns out of DuckDB in bulk. A call for each value would cost more than the query.
import type { DuckDBDataChunk } from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import { type DataType, type Field, isInteger } from "../table/schema.js";
import type { ByteStrings } from "../util/byte-strings.js";
import { quoteName } from "./quote.js";
import type { Session } from "./session.js";
import { stringsOf } from "./string-vectors.js";
import { sqlType } from "./types.js";
import { wordsOf } from "./words.js";

/** Whole numbers, or what a date, time or decimal counts. Each is so many words of two's complement, lowest first. */
export interface NumberVector {
  readonly words: Int32Array;
  readonly wordsEach: number;
}

export interface BytesVector extends ByteStrings {
  readonly isText: boolean;
}

export type KeyVector = NumberVector | BytesVector;

export interface KeyQuery {
  /** It has the key's columns by name. */
  readonly from: string;
  readonly key: readonly Field[];
  /** SQL for numbers below 2^32 that come with each key. */
  readonly labels: readonly string[];
  readonly mostRows?: number;
}

/** It lasts until the next is asked for. */
export interface KeyChunk {
  readonly rows: number;
  readonly vectors: readonly KeyVector[];
  readonly labels: readonly Uint32Array[];
}

export const NARROW_DECIMAL_DIGITS = 18;

function dataOf(chunk: DuckDBDataChunk, column: number, wordsEach: number): Uint8Array {
  const vector = bindings.data_chunk_get_vector(chunk.chunk, column);
  return bindings.vector_get_data(vector, 4 * wordsEach * chunk.rowCount);
}

/** The type in which a column leaves DuckDB, and the words of each value, if it is a number. */
function transportOf(type: DataType): readonly [sql: string, wordsEach?: number] {
  if (type.kind === "string") return ["VARCHAR"];
  if (type.kind === "uuid" || type.kind === "binary" || type.kind === "fixed") return ["BLOB"];
  if (type.kind === "boolean" || isInteger(type)) return ["BIGINT", 2];
  if (type.kind !== "decimal") return [sqlType(type), type.kind === "date" ? 1 : 2];
  return type.precision > NARROW_DECIMAL_DIGITS
    ? [sqlType(type), 4]
    : [sqlType({ ...type, precision: NARROW_DECIMAL_DIGITS }), 2];
}

/** Rows come in the query's order. Those with a NULL in their key are left out, since they match nothing. */
export async function* keyChunks(
  session: Session,
  { from, key, labels, mostRows }: KeyQuery,
): AsyncGenerator<KeyChunk> {
  const transports = key.map(({ type }) => transportOf(type));
  const values = key.map(({ name, type }) => `CAST(${quoteName(name)} AS ${sqlType(type)})`);
  const selected = [
    ...values.map((value, column) => `CAST(${value} AS ${transports[column]?.[0] ?? ""})`),
    ...labels.map((label) => `CAST(${label} AS UINTEGER)`),
  ];
  const isSet = values.map((value) => `${value} IS NOT NULL`).join(" AND ");
  for await (const chunk of session.chunks(
    `SELECT ${selected.join(", ")} FROM (${from}) WHERE ${isSet}`,
    mostRows,
  )) {
    const rows = chunk.rowCount;
    const vectors = transports.map(([sql, wordsEach], column): KeyVector => {
      if (wordsEach === undefined)
        return {
          ...stringsOf(bindings.data_chunk_get_vector(chunk.chunk, column), rows),
          isText: sql === "VARCHAR",
        };
      const { buffer, byteOffset } = dataOf(chunk, column, wordsEach);
      return { words: new Int32Array(buffer, byteOffset, wordsEach * rows), wordsEach };
    });
    yield { rows, vectors, labels: labels.map((_, place) => wordsOf(chunk, key.length + place)) };
  }
}
