// The type in which the lake keeps each of PostgreSQL's, and SQL that reads COPY's text as that type.
import { raiseSql } from "../../duckdb/failures.js";
import { helperName, quoteText } from "../../duckdb/quote.js";
import { sqlType } from "../../duckdb/types.js";
import { present } from "../../errors.js";
import { listType } from "../../sources/shape.js";
import type { DataType, SimpleKind } from "../../table/schema.js";
import type { Catalog, SourceColumn } from "./catalog.js";

const TEXT: DataType = { kind: "string" };
const NUMERIC = 1700;
const MAX_PRECISION = 38;

/** By the type's OID. Every other type is kept as its text. */
const KINDS = new Map<number, SimpleKind>([
  [16, "boolean"],
  [17, "binary"],
  [20, "long"],
  [21, "int"],
  [23, "int"],
  [26, "long"],
  [700, "float"],
  [701, "double"],
  [1082, "date"],
  [1114, "timestamp"],
  [1184, "timestamptz"],
  [2950, "uuid"],
]);

type TypeUse = Pick<SourceColumn, "type" | "modifier" | "dimensions">;

/** Its scale has 11 bits and a sign, and may lie outside the precision. */
function decimalOf(modifier: number): DataType {
  const [digits, places] = [(modifier - 4) >> 16, (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400];
  const scale = Math.max(places, 0);
  const precision = Math.max(digits - places, 0) + scale;
  return modifier < 4 || precision > MAX_PRECISION ? TEXT : { kind: "decimal", precision, scale };
}

export function lakeTypeOf(types: Catalog["types"], { type, modifier, dimensions }: TypeUse): DataType {
  const own = present(types.get(type));
  if (own.base !== null) return lakeTypeOf(types, { ...own, type: own.base });
  if (own.element !== null) {
    const element = lakeTypeOf(types, { type: own.element, modifier, dimensions: 0 });
    return dimensions > 1 || element.kind === "list" ? TEXT : listType(element);
  }
  const kind = KINDS.get(type);
  return kind ? { kind } : type === NUMERIC ? decimalOf(modifier) : TEXT;
}

/** Whether it is a number that is kept as text, since no `DECIMAL` is sure to hold it. */
export function isUnboundedNumber(types: Catalog["types"], { type, modifier }: TypeUse): boolean {
  const own = present(types.get(type));
  if (own.base !== null) return isUnboundedNumber(types, { ...own, type: own.base });
  return type === NUMERIC && decimalOf(modifier) === TEXT;
}

/** Those of the type and of all within it. */
export function spellingsOf(types: Catalog["types"], type: number): string[] {
  const { spellings, inner } = present(types.get(type));
  return [...spellings, ...inner.flatMap((own) => spellingsOf(types, own))];
}

export function unescaped(text: string): string {
  const piece = helperName("piece");
  const escapes = Object.entries({ b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 });
  const replaced = escapes.reduce(
    (sql, [letter, code]) => `replace(${sql}, '\\${letter}', chr(${code}))`,
    piece,
  );
  return String.raw`CASE WHEN contains(${text}, '\')
    THEN array_to_string(list_transform(string_split(${text}, '\\'), lambda ${piece}: ${replaced}), '\') ELSE ${text} END`;
}

function momentSql(text: string, type: DataType, refusal: string): string {
  // The zone is UTC, and the cast that knows zones is ten times as slow.
  const cast = (own: string): string => `TRY_CAST(${own} AS ${type.kind === "date" ? "DATE" : "TIMESTAMP"})`;
  const moment = String.raw`CASE WHEN ${text} IS NOT NULL THEN coalesce(CASE
    WHEN ends_with(${text}, 'C') THEN ${cast(String.raw`regexp_replace(${text}, '^(\S+)(.*) BC', '\1 (BC)\2')`)}
    WHEN NOT ends_with(${text}, 'y') THEN ${cast(text)} END, ${refusal}) END`;
  return type.kind === "timestamptz" ? `make_timestamptz(epoch_us(${moment}))` : moment;
}

function listSql(text: string, element: DataType, refuse: (text: string) => string): string {
  const [token, item] = [helperName("token"), helperName("item")];
  const tokens = String.raw`regexp_extract_all(${unescaped(text)}, '(?s)"(?:[^"\\]|\\.)*"|[^{},]+')`;
  const items = String.raw`list_transform(${tokens}, lambda ${token}: CASE WHEN starts_with(${token}, '"')
    THEN regexp_replace(${token}[2:-2], '\\(.)', '\1', 'g') ELSE nullif(${token}, 'NULL') END)`;
  // Any array may have more dimensions than its column says, or start at another index than 1.
  return `CASE WHEN starts_with(${text}, '{{') OR starts_with(${text}, '[') THEN ${refuse(text)}
    ELSE list_transform(${items}, lambda ${item}: ${element.kind === "string" ? item : convertedSql(item, element, refuse)}) END`;
}

function convertedSql(text: string, type: DataType, refuse: (text: string) => string): string {
  switch (type.kind) {
    case "string":
      return unescaped(text);
    case "boolean":
      return `${text} = 't'`;
    case "binary":
      return String.raw`unhex(ltrim(${text}, '\x'))`;
    case "decimal":
      // A cast would round.
      return `CASE WHEN ${text} IS NOT NULL THEN coalesce(CASE WHEN strlen(rtrim(split_part(${text}, '.', 2), '0')) <= ${type.scale}
        THEN TRY_CAST(${text} AS ${sqlType(type)}) END, ${refuse(text)}) END`;
    case "date":
    case "timestamp":
    case "timestamptz":
      return momentSql(text, type, refuse(text));
    case "list":
      return listSql(text, type.element.type, refuse);
    default:
      return `CAST(${text} AS ${sqlType(type)})`;
  }
}

/** `text` is SQL for a field of COPY's text format. */
export function valueSql(text: string, type: DataType, table: string, column: string): string {
  return convertedSql(text, type, (value) =>
    raiseSql(
      "SOURCE_UNFIT",
      quoteText(`The column "${column}" holds `),
      `left(${value}, 60)`,
      quoteText(
        `, which a ${sqlType(type)} in the lake cannot. Store it as text, with asText (--as-text ${table}.${column})`,
      ),
    ),
  );
}
