// `prod.sales.orders` becomes one name where it stands for a table, as against a column's field.
import { helperName, quoteName } from "../duckdb/quote.js";
import { is, type Token } from "./tokens.js";

const PREFIX = helperName("catalog:");

const words = (list: string): ReadonlySet<string> => new Set(list.split(" "));

const NO_ALIASES = words(
  "WHERE JOIN INNER LEFT RIGHT FULL CROSS NATURAL ANTI SEMI ASOF POSITIONAL ON USING GROUP ORDER HAVING LIMIT OFFSET QUALIFY WINDOW UNION EXCEPT INTERSECT SELECT SET",
);
/** A table follows these too, but takes no alias that we would have to give it. */
const BEFORE_TABLE = words("TABLE DESCRIBE SUMMARIZE");
const AFTER_FROM_CLAUSE = words(
  "WHERE GROUP ORDER HAVING LIMIT QUALIFY WINDOW UNION EXCEPT INTERSECT SELECT SET VALUES RETURNING",
);
const CALLS_WITH_FROM = words("EXTRACT SUBSTRING TRIM OVERLAY");
const DUCKDB_SCHEMAS = words("INFORMATION_SCHEMA PG_CATALOG");

export function catalogName(parts: readonly string[]): string {
  return PREFIX + JSON.stringify(parts);
}

/** Undefined for a name that `markCatalogNames` did not make. */
export function catalogNameParts(name: string): string[] | undefined {
  return name.startsWith(PREFIX) ? (JSON.parse(name.slice(PREFIX.length)) as string[]) : undefined;
}

/** As the user wrote it, more or less. */
export function shownName(name: string): string {
  return catalogNameParts(name)?.join(".") ?? name;
}

export function nameToken(text: string): Token {
  return { kind: "name", sql: quoteName(text), text, spaceBefore: " " };
}

function keywordOf(token: Token | undefined): string {
  return token?.kind === "word" ? token.text.toUpperCase() : "";
}

/** The alias that keeps a marked table under its own name, unless `next` gives it another. */
export function aliasFor(table: string, next: Token | undefined): Token[] {
  const hasAlias = next?.kind === "name" || (next?.kind === "word" && !NO_ALIASES.has(keywordOf(next)));
  return hasAlias ? [] : [nameToken(catalogNameParts(table)?.at(-1) ?? table)];
}

function dottedParts(tokens: readonly Token[], start: number): string[] {
  const parts: string[] = [];
  for (let index = start; ; index += 2) {
    const token = tokens[index];
    if (token?.kind !== "word" && token?.kind !== "name") return [];
    parts.push(token.text);
    // A bracket after the name makes it a function's.
    if (!is(tokens[index + 1], ".")) return is(tokens[index + 1], "(") ? [] : parts;
  }
}

interface BracketScope {
  readonly isCall: boolean;
  isInFromClause: boolean;
}

export function markCatalogNames(tokens: readonly Token[]): Token[] {
  const marked: Token[] = [];
  const outer: BracketScope[] = [];
  let level: BracketScope = { isCall: false, isInFromClause: false };
  let expected: "aliased table" | "table" | undefined;
  for (let index = 0, token; (token = tokens[index]); index++) {
    const parts = expected ? dottedParts(tokens, index) : [];
    if (parts.length > 1 && !DUCKDB_SCHEMAS.has(parts.at(-2)?.toUpperCase() ?? "")) {
      const name = catalogName(parts);
      index += 2 * (parts.length - 1);
      marked.push(nameToken(name), ...(expected === "table" ? [] : aliasFor(name, tokens[index + 1])));
      expected = undefined;
      continue;
    }
    marked.push(token);
    const previous = tokens[index - 1];
    const keyword = is(previous, ".") ? "" : keywordOf(token);
    if (["(", "[", "{"].some((bracket) => is(token, bracket))) {
      outer.push(level);
      const opensJoin = expected === "aliased table";
      level = { isCall: CALLS_WITH_FROM.has(keywordOf(previous)), isInFromClause: opensJoin };
      if (!opensJoin) expected = undefined;
      continue;
    }
    if ([")", "]", "}"].some((bracket) => is(token, bracket))) level = outer.pop() ?? level;
    const opensFrom =
      keyword === "JOIN" || (keyword === "FROM" && !level.isCall && !is(previous, "DISTINCT"));
    if (opensFrom || AFTER_FROM_CLAUSE.has(keyword)) level.isInFromClause = opensFrom;
    if (opensFrom || (level.isInFromClause && is(token, ","))) expected = "aliased table";
    else expected = BEFORE_TABLE.has(keyword) ? "table" : undefined;
  }
  return marked;
}
