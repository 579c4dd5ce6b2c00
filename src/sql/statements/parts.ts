// What several kinds of statement share.
import { helperName } from "../../duckdb/quote.js";
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import type { Cursor } from "../cursor.js";
import { duckDbSql, readQuery, readValue } from "../fragments.js";
import { readTableName } from "../table-names.js";
import { render } from "../tokens.js";
import type { Action, Assignment, Input, SqlExpression, Statement } from "../tree.js";

export function refuseAt(cursor: Cursor, phrase: string, advice = ""): void {
  if (cursor.sees(phrase))
    throw new UnsupportedFeatureError(`${phrase} is not supported here${advice && `; ${advice}`}`);
}

/** Takes the phrase, which Spark lacks. */
export function acceptDuckDb(cursor: Cursor, phrase: string): boolean {
  if (cursor.dialect === "spark" && cursor.sees(phrase))
    throw new InvalidInputError("SYNTAX", `Spark's dialect has no ${phrase} here. DuckDB's has`);
  return cursor.accept(phrase);
}

export function optionalAlias(cursor: Cursor, ...followers: string[]): string | undefined {
  const { kind } = cursor.peek() ?? {};
  const hasAlias =
    cursor.accept("AS") ||
    kind === "name" ||
    (kind === "word" && !followers.some((word) => cursor.sees(word)));
  return hasAlias ? cursor.name("an alias") : undefined;
}

export function optionalColumns(cursor: Cursor): string[] | undefined {
  if (
    !cursor.sees("(") ||
    ["SELECT", "VALUES", "FROM", "WITH", "TABLE", "("].some((word) => cursor.sees(`( ${word}`))
  )
    return undefined;
  return cursor.bracketed(() => cursor.list(() => cursor.path("a column").at(-1) ?? ""));
}

/** With brackets or without. */
export function items<T>(cursor: Cursor, item: () => T): T[] {
  return cursor.sees("(") ? cursor.bracketed(() => cursor.list(item)) : cursor.list(item);
}

export function valuesRow(cursor: Cursor): SqlExpression[] {
  return cursor.bracketed(() => cursor.list(() => readValue(cursor)));
}

function assignment(cursor: Cursor, stops: readonly string[]): Assignment[] {
  const isRow = acceptDuckDb(cursor, "(");
  const targets = isRow ? cursor.list(() => cursor.path("a column")) : [cursor.path("a column")];
  cursor.expect(isRow ? ") =" : "=");
  if (targets.length > 1) refuseAt(cursor, "( SELECT", "use UPDATE … FROM");
  if (targets.length > 1) cursor.accept("ROW");
  const values = targets.length > 1 ? valuesRow(cursor) : [readValue(cursor, ...stops)];
  if (values.length !== targets.length)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `SET has ${values.length} value(s) for ${targets.length} columns`,
    );
  return values.map((value, place) => ({ target: targets[place] ?? [], value }));
}

export function assignments(cursor: Cursor, ...stops: string[]): Action {
  cursor.expect("SET");
  if (cursor.accept("*")) return { kind: "star" };
  return { kind: "assign", assignments: cursor.list(() => assignment(cursor, stops)).flat() };
}

/** A table, a file or a query, with its alias. */
export function sourceOf(cursor: Cursor, ...followers: string[]): NonNullable<Statement["source"]> {
  const aliased = (input: Input, name: string): NonNullable<Statement["source"]> => ({
    input,
    alias: optionalAlias(cursor, ...followers) ?? name,
    columnAliases: optionalColumns(cursor),
  });
  if (cursor.sees("("))
    return aliased(
      { kind: "query", sql: cursor.bracketed(() => readQuery(cursor, "distinct")) },
      helperName("source"),
    );
  const { name, alias } = readTableName(cursor);
  if (cursor.dialect === "spark" || !cursor.sees("(") || !/^\w+$/.test(name))
    return aliased({ kind: "name", name }, alias);
  const operands = cursor.bracketed(() => duckDbSql(cursor.tokensUntil("arguments")));
  return aliased({ kind: "query", sql: `FROM ${name}(${operands})` }, alias);
}

export function propertyName(cursor: Cursor): string {
  const { kind } = cursor.peek() ?? {};
  return kind === "word" || kind === "name" ? cursor.path("a property").join(".") : cursor.text("a property");
}

export function propertySetting(cursor: Cursor): [name: string, value: string] {
  const name = propertyName(cursor);
  cursor.accept("=");
  const { kind, text } = cursor.take("a value", "string", "value", "word", "number");
  return [name, kind === "word" && /^(true|false)$/i.test(text) ? text.toLowerCase() : text];
}

/** The text of a partition field or a sort key, as `parsePartitioning` takes it. */
export function fieldText(cursor: Cursor, ...stops: string[]): string {
  const tokens = cursor.tokensUntil("a column or a transform", ",", ...stops);
  return render(tokens.map((token) => (token.kind === "value" ? { ...token, sql: token.text } : token)));
}
