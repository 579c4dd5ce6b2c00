// Sample columns and values as SQL, written without lakemerge's help.
import type { Row } from "../../src/index.js";
import { type Column, type Dialect, ID } from "./columns.js";

export function schemaOf(columns: readonly Column[], dialect: Dialect): string {
  return columns
    .map((column) => `${column.name} ${column.type[dialect]}${column === ID ? " NOT NULL" : ""}`)
    .join(", ");
}

/** Nested values are spelled for Spark only. */
function untyped(value: unknown, dialect: Dialect): string {
  const list = (items: unknown[]) => items.map((item) => untyped(item, dialect)).join(", ");
  if (value === null) return "NULL";
  if (value instanceof Uint8Array) return `unhex('${Buffer.from(value).toString("hex")}')`;
  if (Array.isArray(value)) return `array(${list(value)})`;
  if (value instanceof Map) return `map(${list([...value].flat())})`;
  if (typeof value === "object") return `named_struct(${list(Object.entries(value).flat())})`;
  const text = Object.is(value, -0) ? "-0.0" : (value as string | number | bigint | boolean).toString();
  return `'${dialect === "spark" ? text.replace(/['\\]/g, "\\$&") : text.replaceAll("'", "''")}'`;
}

export function literal(column: Column, value: unknown, dialect: Dialect): string {
  return `CAST(${untyped(value, dialect)} AS ${column.type[dialect]})`;
}

/** A Spark query for the rows, which an INSERT spreads over as many files as asked. */
export function sparkQuery(columns: readonly Column[], rows: readonly Row[], files = 1): string {
  const tuples = rows.map(
    (row) => `(${columns.map((column) => literal(column, row[column.name], "spark")).join(", ")})`,
  );
  return `SELECT /*+ REPARTITION_BY_RANGE(${String(files)}, id) */ * FROM VALUES ${tuples.join(", ")}
    AS v(${columns.map((column) => column.name).join(", ")})`;
}
