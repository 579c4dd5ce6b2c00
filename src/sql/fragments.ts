// The expressions and queries inside a statement. Spark's are parsed here. DuckDB parses its own, so only their ends are found.
import { quoteName } from "../duckdb/quote.js";
import { markCatalogNames } from "./catalog-names.js";
import type { Cursor } from "./cursor.js";
import { parseExpression, parseQuery } from "./spark/syntax/query-parser.js";
import { plainQuery, selectAll, type SparkQuery } from "./spark/syntax/tree.js";
import { markRelations } from "./table-names.js";
import { markTimeTravel } from "./time-travel.js";
import { is, render, type Token } from "./tokens.js";
import type { SqlExpression, SqlQuery } from "./tree.js";

export function duckDbSql(tokens: readonly Token[]): string {
  return render(tokens.length === 1 ? tokens : markTimeTravel(markCatalogNames(markRelations(tokens))));
}

export function readExpression(cursor: Cursor, what: string, ...stops: string[]): SqlExpression {
  return cursor.dialect === "spark" ? parseExpression(cursor) : duckDbSql(cursor.tokensUntil(what, ...stops));
}

/** An expression, or the keyword DEFAULT. */
export function readValue(cursor: Cursor, ...stops: string[]): SqlExpression {
  const next = cursor.peek(1);
  const isAlone = !next || [",", ")", ...stops].some((stop) => is(next, stop));
  return isAlone && cursor.accept("DEFAULT") ? "DEFAULT" : readExpression(cursor, "a value", ",", ...stops);
}

export function readQuery(cursor: Cursor, names?: SparkQuery["names"], ...stops: string[]): SqlQuery {
  return cursor.dialect === "spark"
    ? { ...parseQuery(cursor), names }
    : duckDbSql(cursor.tokensUntil("a query", ...stops));
}

/** The same query, with these names for its columns. */
export function withColumnNames(sql: SqlQuery, columns: readonly string[]): SqlQuery {
  if (columns.length === 0) return typeof sql === "string" ? `FROM (${sql})` : sql;
  if (typeof sql === "string") return `FROM (${sql}) given(${columns.map(quoteName).join(", ")})`;
  return {
    ...sql,
    query: plainQuery(selectAll({ kind: "query", query: sql.query, alias: { name: undefined, columns } })),
  };
}
