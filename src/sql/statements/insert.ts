import { helperName } from "../../duckdb/quote.js";
import type { WriteCommand } from "../command.js";
import type { Cursor } from "../cursor.js";
import { readExpression, readQuery } from "../fragments.js";
import { insertStatement, overwriteStatement } from "../shapes.js";
import { readTableName } from "../table-names.js";
import { is } from "../tokens.js";
import type { Action, Conflict, Input, InsertedPartitions, ValuesList } from "../tree.js";
import { acceptDuckDb, assignments, optionalColumns, refuseAt, valuesRow } from "./parts.js";

type PartitionColumn = InsertedPartitions["columns"][number];

const PLAIN: Readonly<Record<string, RegExp>> = {
  number: /^(?!-0(\.0*)?$)-?(0|[1-9]\d*)(\.\d+)?$/,
  DATE: /^\d{4}-\d\d-\d\d$/,
  TIMESTAMP: /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/,
};

function partitionValue(cursor: Cursor): Omit<PartitionColumn, "name"> {
  if (cursor.accept("NULL")) return { value: null };
  const flag = cursor.acceptAny("TRUE", "FALSE");
  if (flag) return { value: flag.toLowerCase() };
  const type = cursor.acceptAny("DATE", "TIMESTAMP", "TIMESTAMP_NTZ")?.replace("_NTZ", "");
  const sign = cursor.acceptAny("-") ?? "";
  const { kind, text, bound } = cursor.take("a constant", "string", "number", "value");
  if (kind === "value" && (bound === null || typeof bound === "boolean"))
    return { value: bound === null ? null : String(bound) };
  const value = kind === "number" ? sign + text.replace(/^0+(?=\d)|[LSY]$/gi, "") : text;
  return { value, isRespelled: PLAIN[type ?? kind]?.test(value) === false };
}

function partitionColumns(cursor: Cursor): PartitionColumn[] {
  if (!cursor.accept("PARTITION")) return [];
  const column = (): PartitionColumn => ({
    name: cursor.name("a column"),
    ...(cursor.accept("=") ? partitionValue(cursor) : { value: undefined }),
  });
  return cursor.bracketed(() => cursor.list(column));
}

function conflictOf(cursor: Cursor): Conflict | undefined {
  if (!acceptDuckDb(cursor, "ON CONFLICT")) return undefined;
  const key = optionalColumns(cursor) ?? [];
  refuseAt(cursor, "WHERE", "put it after DO UPDATE SET");
  if (cursor.expectAny("DO NOTHING", "DO UPDATE") === "DO NOTHING") return { key };
  const action = assignments(cursor, "WHERE", "RETURNING");
  const condition = cursor.accept("WHERE") ? readExpression(cursor, "a condition", "RETURNING") : undefined;
  return { key, update: { action, condition } };
}

/** Spark gives each column of VALUES one type, as a query has, unless a cell is DEFAULT. */
function seesCells(cursor: Cursor): boolean {
  if (cursor.dialect !== "spark" || !cursor.sees("VALUES")) return cursor.sees("VALUES");
  for (let place = 0; cursor.peek(place); place++) if (is(cursor.peek(place), "DEFAULT")) return true;
  return false;
}

function rowsOf(cursor: Cursor, action: Action): Input | ValuesList {
  const columns = action.kind === "byPosition" ? action.columns : undefined;
  if (action.kind === "byPosition" && seesCells(cursor) && cursor.accept("VALUES"))
    return { kind: "values", columns, rows: cursor.list(() => valuesRow(cursor)) };
  return {
    kind: "query",
    sql: readQuery(cursor, action.kind === "byName" ? "distinct" : undefined, "ON CONFLICT", "RETURNING"),
  };
}

export function insert(cursor: Cursor): Pick<WriteCommand, "target" | "statement"> {
  const evolvesSchema = cursor.accept("WITH SCHEMA EVOLUTION");
  const onKey: Conflict | undefined = acceptDuckDb(cursor, "OR REPLACE")
    ? { key: [], update: { action: { kind: "byName" } } }
    : acceptDuckDb(cursor, "OR IGNORE")
      ? { key: [] }
      : undefined;
  const overwrites =
    (onKey ? cursor.expectAny("INTO") : cursor.expectAny("INTO", "OVERWRITE")) === "OVERWRITE";
  for (const phrase of ["DIRECTORY", "LOCAL DIRECTORY"]) refuseAt(cursor, phrase);
  cursor.accept("TABLE");
  const { name: target, alias } = readTableName(cursor);
  const targetAlias = acceptDuckDb(cursor, "AS") ? cursor.name("an alias") : alias;
  const partitions = { columns: partitionColumns(cursor) };
  refuseAt(cursor, "IF NOT EXISTS");
  const isByName = cursor.accept("BY NAME");
  acceptDuckDb(cursor, "BY POSITION");
  const action: Action = isByName
    ? { kind: "byName" }
    : { kind: "byPosition", columns: optionalColumns(cursor) };
  const replaces = !overwrites && !onKey && partitions.columns.length === 0 && cursor.accept("REPLACE WHERE");
  const condition = replaces
    ? readExpression(cursor, "a condition", "SELECT", "VALUES", "WITH", "FROM", "TABLE")
    : undefined;
  if (acceptDuckDb(cursor, "DEFAULT VALUES")) {
    const defaults = insertStatement(
      { kind: "query", sql: "SELECT 1" },
      { kind: "byPosition", columns: [], values: [] },
    );
    if (overwrites || replaces || onKey) throw cursor.unexpected("VALUES or a query");
    return { target, statement: defaults };
  }
  const input = rowsOf(cursor, action);
  const conflict = overwrites || replaces ? undefined : (onKey ?? conflictOf(cursor));
  const shape =
    overwrites || replaces ? overwriteStatement(input, action, condition) : insertStatement(input, action);
  const source = { input, alias: helperName("inserted") };
  return {
    target,
    statement: { ...shape, targetAlias, source, conflict, evolvesSchema, ...(!replaces && { partitions }) },
  };
}
