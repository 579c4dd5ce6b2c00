// The columns of tables and sources, as Spark sees them.
import { quoteName } from "../../../duckdb/quote.js";
import type { EngineColumn } from "../../../duckdb/session.js";
import { isSameType } from "../../../duckdb/strict-cast.js";
import { isNullType, tableTypeOf } from "../../../duckdb/types.js";
import { LakemergeError } from "../../../errors.js";
import type { DataType, Field } from "../../../table/schema.js";
import { STRING, typeOfField, VOID } from "../types.js";
import { atom, castSql, type Value } from "../value.js";

export type InputColumn = Field | EngineColumn;

function nearestType({ name, type }: EngineColumn): DataType | undefined {
  try {
    return tableTypeOf(type, name);
  } catch (error) {
    if (error instanceof LakemergeError) return undefined;
    throw error;
  }
}

function fieldValue(sql: string, field: Pick<Field, "type" | "storedAs" | "textLength">): Value {
  if (field.type.kind === "uuid") return atom(castSql(sql, STRING), STRING);
  return {
    ...atom(sql, typeOfField(field)),
    paddedLength: field.textLength?.isPadded ? field.textLength.limit : undefined,
  };
}

/** `sql` reads the column. */
export function columnValue(sql: string, column: InputColumn): Value {
  if ("physicalName" in column) return fieldValue(sql, column);
  if (isNullType(column.type)) return atom("NULL", VOID);
  const type = nearestType(column);
  if (!type) return atom(sql, { kind: "opaque", name: column.type.toString(), sql: column.type.toString() });
  return fieldValue(isSameType(column.type, type) ? sql : castSql(sql, typeOfField({ type })), { type });
}

export function qualified(relation: string, { name }: InputColumn): string {
  return `${relation}.${quoteName(name)}`;
}
