// A table in a statement: a bound name, a location or a name in a catalog, perhaps at a version, or one of its relations.
import { helperName } from "../duckdb/quote.js";
import { InvalidInputError } from "../errors.js";
import type { VersionSelector } from "../table/versions.js";
import { catalogName, catalogNameParts, nameToken } from "./catalog-names.js";
import { Cursor } from "./cursor.js";
import { refuse } from "./spark/refusal.js";
import { momentSelector, pastName, unmarkTimeTravel } from "./time-travel.js";
import { is, type Token, tokenize } from "./tokens.js";
import type { TableRelation } from "./tree.js";

const PREFIX = helperName("relation:");
const RELATION = /^table_(changes(?:_by_path)?|files|partitions|snapshots|refs)$/i;
const DOTTED = /^(\w+|`[^`]+`)(\.(\w+|`[^`]+`))+$/;

/** What an unaliased table goes by: `changes` for 'in/changes.csv'. */
function defaultAlias(name: string): string {
  return catalogNameParts(name)?.at(-1) ?? /([^/.]+)(\.[^/]*)?\/*$/.exec(name)?.[1] ?? name;
}

export function readPlainName(cursor: Cursor): string {
  const what = "a table's name or quoted location";
  const { kind } = cursor.peek() ?? {};
  const parts = kind === "string" || kind === "value" ? [cursor.text(what)] : cursor.path(what);
  if (cursor.sees(".") || cursor.sees("/"))
    throw cursor.unexpected("a name; a location needs 'single quotes'");
  if (cursor.dialect === "spark" && parts.length === 2 && /^(csv|json|text|orc|avro)$/i.test(parts[0] ?? ""))
    refuse(
      `${parts[0] ?? ""}.\`path\``,
      " To read the file by lakemerge's rules, give its path in single quotes",
    );
  if (parts.length === 2 && /^parquet$/i.test(parts[0] ?? "") && /\/|\.parquet$/.test(parts[1] ?? ""))
    return parts[1] ?? "";
  return parts.length > 1 ? catalogName(parts) : parts.join();
}

function versionText(cursor: Cursor): string {
  const sign = cursor.acceptAny("-") ?? "";
  return sign + cursor.take("a number or a quoted text", "number", "string", "value").text;
}

/** Gives the name of the table as it was then, if such a clause comes next. */
export function readVersion(cursor: Cursor, table: string): string | undefined {
  const spellings = (...words: string[]): string[] =>
    words.flatMap((word) => [`${word} AS OF`, `FOR ${word} AS OF`]);
  if (cursor.acceptAny(...spellings("VERSION", "SYSTEM_VERSION")))
    return pastName(table, true, versionText(cursor));
  if (!cursor.acceptAny(...spellings("TIMESTAMP", "SYSTEM_TIME"))) return undefined;
  cursor.accept("TIMESTAMP");
  return pastName(table, false, cursor.text("a quoted timestamp"));
}

function seesRelation(name: Token | undefined, next: Token | undefined): boolean {
  return name?.kind === "word" && RELATION.test(name.text) && is(next, "(");
}

function readRelation(cursor: Cursor): string {
  const kind = cursor.name("a function").toLowerCase().slice("table_".length);
  return cursor.bracketed(() => {
    const { text = "", kind: spelling } = cursor.peek() ?? {};
    // Spark's table_changes takes a name in quotes.
    const isQuotedName =
      spelling !== "name" && kind !== "changes_by_path" && DOTTED.test(text) && cursor.text("a table");
    const table = readPlainName(isQuotedName ? new Cursor(tokenize(text)) : cursor);
    const bounds: string[] = [];
    while (kind.startsWith("changes") && bounds.length < 2 && cursor.accept(","))
      bounds.push(versionText(cursor));
    if (kind.startsWith("changes") && bounds.length === 0) throw cursor.unexpected("a first version");
    return PREFIX + JSON.stringify([kind.replace("_by_path", ""), table, ...bounds]);
  });
}

/** `name` is as `InputNames` takes it. */
export function readTableName(cursor: Cursor): { name: string; alias: string } {
  const first = cursor.peek();
  if (first && seesRelation(first, cursor.peek(1))) return { alias: first.text, name: readRelation(cursor) };
  const table = readPlainName(cursor);
  return { name: readVersion(cursor, table) ?? table, alias: defaultAlias(table) };
}

/** `table_files('orders')` becomes one name, so that DuckDB can parse the query around it. */
export function markRelations(tokens: readonly Token[]): Token[] {
  const marked: Token[] = [];
  for (let index = 0, token; (token = tokens[index]);) {
    const cursor = seesRelation(token, tokens[index + 1])
      ? new Cursor(tokens.slice(index, index + 64))
      : undefined;
    marked.push(cursor ? nameToken(readRelation(cursor)) : token);
    index += cursor?.position ?? 1;
  }
  return marked;
}

function boundOf(text: string): VersionSelector {
  if (!/^-?\d+$/.test(text)) return momentSelector(text);
  const { at } = unmarkTimeTravel(pastName("", true, text));
  if (at) return at;
  throw new InvalidInputError("SYNTAX", `${text} is no version`);
}

/** Undefined for a name that is no relation's. */
export function unmarkRelation(name: string): { table: string; relation: TableRelation } | undefined {
  if (!name.startsWith(PREFIX)) return undefined;
  const [kind, table, from = "", to] = JSON.parse(name.slice(PREFIX.length)) as [
    TableRelation["kind"],
    string,
    ...string[],
  ];
  if (kind !== "changes") return { table, relation: { kind } };
  return { table, relation: { kind, from: boundOf(from), to: to === undefined ? undefined : boundOf(to) } };
}
