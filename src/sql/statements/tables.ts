// CREATE, ALTER and DROP.
import { quoteName } from "../../duckdb/quote.js";
import { InvalidInputError, present, UnsupportedFeatureError } from "../../errors.js";
import type { Field } from "../../table/schema.js";
import type { TableFormat } from "../../table/snapshot.js";
import type { Command, CreateTableCommand } from "../command.js";
import type { Cursor } from "../cursor.js";
import { columnDefinition, readColumns } from "../ddl.js";
import { readQuery, withColumnNames } from "../fragments.js";
import { alterStatement } from "../shapes.js";
import { readPlainName } from "../table-names.js";
import { alterSteps } from "./alter.js";
import { fieldText, optionalColumns, propertySetting, refuseAt } from "./parts.js";

const NAMESPACE = ["NAMESPACE", "SCHEMA", "DATABASE"];

type Clauses = Pick<CreateTableCommand, "format" | "location" | "partitionBy" | "clusterBy" | "properties">;

function formatOf(cursor: Cursor): TableFormat {
  const name = cursor.name("iceberg or delta").toLowerCase();
  if (name === "iceberg" || name === "delta") return name;
  throw new UnsupportedFeatureError(`USING ${name} is not supported; a table is iceberg or delta`);
}

/** As in Hive, a name with a type is a new column too. */
function partitionField(cursor: Cursor, added: Field[]): string {
  if (cursor.peek(1)?.kind !== "word") return fieldText(cursor);
  const column = columnDefinition(cursor, cursor.name("a column"));
  added.push(column);
  return quoteName(column.name);
}

function tableClauses(cursor: Cursor, added: Field[]): Clauses {
  let clauses: Clauses = { partitionBy: [], clusterBy: [], properties: {} };
  const list = <T>(item: () => T): T[] => cursor.bracketed(() => cursor.list(item));
  const setting = (entries: readonly (readonly [string, string])[]): Partial<Clauses> => ({
    properties: { ...clauses.properties, ...Object.fromEntries(entries) },
  });
  const readers: Readonly<Record<string, () => Partial<Clauses>>> = {
    USING: () => ({ format: formatOf(cursor) }),
    LOCATION: () => ({ location: cursor.text("a quoted location") }),
    "PARTITIONED BY": () => ({ partitionBy: list(() => partitionField(cursor, added)) }),
    "CLUSTER BY": () => ({ clusterBy: list(() => cursor.path("a column").join(".")) }),
    TBLPROPERTIES: () => setting(list(() => propertySetting(cursor))),
    COMMENT: () => setting([["comment", cursor.text("a quoted comment")]]),
  };
  for (let phrase; (phrase = cursor.acceptAny(...Object.keys(readers)));)
    clauses = { ...clauses, ...readers[phrase]?.() };
  refuseAt(cursor, "OPTIONS", "use TBLPROPERTIES or LOCATION");
  refuseAt(cursor, "CLUSTERED BY", "use PARTITIONED BY (bucket(16, column))");
  for (const phrase of ["LIKE", "STORED AS", "SHALLOW CLONE", "DEEP CLONE"]) refuseAt(cursor, phrase);
  return clauses;
}

function existenceRule(cursor: Cursor, replaces: boolean): CreateTableCommand["ifExists"] {
  return replaces ? "replace" : cursor.accept("IF NOT EXISTS") ? "keep" : "fail";
}

export function createTable(cursor: Cursor, replaces: boolean, mustExist = false): Command {
  const head = {
    kind: "createTable",
    ifExists: existenceRule(cursor, replaces),
    table: readPlainName(cursor),
    mustExist,
    isSpark: cursor.dialect === "spark",
  } as const;
  const added: Field[] = [];
  if (cursor.accept("(")) {
    let clauses: Clauses | undefined;
    const columns = readColumns(cursor, () => {
      cursor.expect(")");
      clauses = tableClauses(cursor, added);
      return added;
    });
    refuseAt(cursor, "AS", "give either columns or a query");
    return { ...head, ...present(clauses), columns };
  }
  const clauses = tableClauses(cursor, added);
  if (added.length > 0)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      "PARTITIONED BY takes no types in a table that is made of a query",
    );
  if (cursor.isAtEnd) throw cursor.unexpected("columns or AS and a query");
  cursor.accept("AS");
  return { ...head, ...clauses, query: readQuery(cursor, "given") };
}

function viewName(cursor: Cursor): string {
  return cursor.path("a view's name").join(".");
}

function createView(cursor: Cursor, replaces: boolean, isTemporary: boolean): Command {
  const [ifExists, name, columns = []] = [
    existenceRule(cursor, replaces),
    viewName(cursor),
    optionalColumns(cursor),
  ];
  cursor.expect("AS");
  return {
    kind: "createView",
    name,
    ifExists,
    isTemporary,
    sql: withColumnNames(readQuery(cursor, "distinct"), columns),
  };
}

export function create(cursor: Cursor): Command {
  const replaces = cursor.accept("OR REPLACE");
  if (!replaces && cursor.acceptAny(...NAMESPACE))
    return {
      kind: "createNamespace",
      isOptional: cursor.accept("IF NOT EXISTS"),
      parts: cursor.path("a namespace"),
    };
  const what = cursor.expectAny("TABLE", "TEMPORARY VIEW", "TEMP VIEW", "VIEW", "EXTERNAL TABLE");
  return what.endsWith("VIEW")
    ? createView(cursor, replaces, what !== "VIEW")
    : createTable(cursor, replaces);
}

export function drop(cursor: Cursor): Command {
  const what = cursor.expectAny("TABLE", "VIEW", ...NAMESPACE);
  const isOptional = cursor.accept("IF EXISTS");
  if (what === "TABLE")
    return { kind: "dropTable", isOptional, table: readPlainName(cursor), purges: cursor.accept("PURGE") };
  if (what === "VIEW") return { kind: "dropView", isOptional, name: viewName(cursor) };
  const parts = cursor.path("a namespace");
  refuseAt(cursor, "CASCADE", "drop its tables first");
  cursor.accept("RESTRICT");
  return { kind: "dropNamespace", isOptional, parts };
}

export function alter(cursor: Cursor): Command {
  cursor.expect("TABLE");
  const table = readPlainName(cursor);
  if (cursor.accept("RENAME TO"))
    return { kind: "renameTable", table, to: cursor.path("a name in the catalog") };
  return { kind: "write", target: table, statement: alterStatement(alterSteps(cursor)), namedQueries: [] };
}
