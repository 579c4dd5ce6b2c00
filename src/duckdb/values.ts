// DuckDB's values as JavaScript's, with every digit kept.
import * as duckdb from "@duckdb/node-api";
import client from "@duckdb/node-api/lib/vectors/dataAccessors.js";
import { scalarText } from "../table/scalar.js";
import type { PrimitiveType } from "../table/schema.js";

export type Row = Record<string, unknown>;

const { DuckDBTypeId: Id } = duckdb;

// The client's own decoder drops a U+FEFF at the start of a value.
const accessors = client as { textDecoder: unknown };
const exactDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

function momentText(
  kind: PrimitiveType["kind"] & `${"date" | "timestamp"}${string}`,
  units: bigint,
  isFinite: boolean,
): string {
  return isFinite ? scalarText({ kind }, units) : units < 0n ? "-infinity" : "infinity";
}

function fromScalar(value: duckdb.DuckDBValue & object): unknown {
  if (value instanceof duckdb.DuckDBBlobValue) return new Uint8Array(value.bytes);
  if (value instanceof duckdb.DuckDBDecimalValue) {
    return scalarText({ kind: "decimal", precision: value.width, scale: value.scale }, value.value);
  }
  if (value instanceof duckdb.DuckDBDateValue) return momentText("date", BigInt(value.days), value.isFinite);
  if (value instanceof duckdb.DuckDBTimeValue) return scalarText({ kind: "time" }, value.micros);
  if (value instanceof duckdb.DuckDBTimestampValue)
    return momentText("timestamp", value.micros, value.isFinite);
  if (value instanceof duckdb.DuckDBTimestampTZValue)
    return momentText("timestamptz", value.micros, value.isFinite);
  if (value instanceof duckdb.DuckDBTimestampNanosecondsValue)
    return momentText("timestamp_ns", value.nanos, value.isFinite);
  if (value instanceof duckdb.DuckDBTimestampTZNanosecondsValue)
    return momentText("timestamptz_ns", value.nanos, value.isFinite);
  return value.toString();
}

function setOwn(row: Row, name: string, value: unknown): void {
  if (name === "__proto__")
    Object.defineProperty(row, name, { value, enumerable: true, writable: true, configurable: true });
  else row[name] = value;
}

export function fromValue(value: duckdb.DuckDBValue, type: duckdb.DuckDBType): unknown {
  if (typeof value !== "object" || value === null) return value;
  switch (type.typeId) {
    case Id.LIST:
    case Id.ARRAY:
      return (value as Pick<duckdb.DuckDBListValue, "items">).items.map((item) =>
        fromValue(item, type.valueType),
      );
    case Id.MAP: {
      const { entries } = value as duckdb.DuckDBMapValue;
      return new Map(
        entries.map((entry) => [fromValue(entry.key, type.keyType), fromValue(entry.value, type.valueType)]),
      );
    }
    case Id.STRUCT: {
      if (value instanceof duckdb.DuckDBTupleValue) {
        return type.entryTypes.map((entry, index) => fromValue(value.items[index] ?? null, entry));
      }
      const { entries } = value as duckdb.DuckDBStructValue;
      const struct: Row = {};
      for (const name of type.entryNames)
        setOwn(struct, name, fromValue(entries[name] ?? null, type.typeForEntry(name)));
      return struct;
    }
    default:
      return fromScalar(value);
  }
}

export function rowsOfChunk(
  chunk: duckdb.DuckDBDataChunk,
  names: readonly string[],
  start = 0,
  length = chunk.rowCount,
): Row[] {
  const rows = Array.from({ length }, (): Row => ({}));
  const { textDecoder } = accessors;
  accessors.textDecoder = exactDecoder;
  try {
    names.forEach((name, column) => {
      const vector = chunk.getColumnVector(column);
      const { type } = vector;
      rows.forEach((row, index) => {
        setOwn(row, name, fromValue(vector.getItem(start + index), type));
      });
    });
  } finally {
    accessors.textDecoder = textDecoder;
  }
  return rows;
}
