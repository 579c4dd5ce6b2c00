// Types for text that no column of the target claims. Every row is looked at, and no choice loses a digit.
import type { DataType } from "../../table/schema.js";
import type { Session } from "../session.js";

const DATE = String.raw`\d{4}-\d\d-\d\d`;
const MOMENT = String.raw`${DATE}[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?`;
/** A leading zero marks a code, such as 007, and not a number. */
const WHOLE = String.raw`-?(0|[1-9]\d*)`;

interface Findings {
  values: bigint;
  boolean: boolean;
  long: boolean;
  double: boolean;
  decimal: boolean;
  date: boolean;
  timestamp: boolean;
  timestamptz: boolean;
  wholeDigits: bigint;
  scale: bigint;
}

function findingsSql(column: string, cell: string): string {
  const all = (pattern: string, check = "true"): string =>
    `bool_and(CASE WHEN regexp_full_match(${cell}, '${pattern}') THEN ${check} WHEN ${cell} IS NOT NULL THEN false END)`;
  const castsTo = (type: string): string => `TRY_CAST(${cell} AS ${type}) IS NOT NULL`;
  const asDouble = `TRY_CAST(${cell} AS DOUBLE)`;
  const keepsDigits = `strlen(${cell}) <= 15 OR contains(lower(${cell}), 'e')
    OR rtrim(CAST(${asDouble} AS VARCHAR), '.0') = rtrim(${cell}, '.0')`;
  return `{
    values: count(${column}),
    boolean: ${all("(?i)true|false")},
    long: ${all(WHOLE, castsTo("BIGINT"))},
    double: ${all(String.raw`${WHOLE}(\.\d+([eE][+-]?\d+)?|[eE][+-]\d+)?`, `isfinite(${asDouble}) AND (${keepsDigits})`)},
    decimal: ${all(String.raw`${WHOLE}(\.\d+)?`)},
    date: ${all(DATE, castsTo("DATE"))},
    timestamp: ${all(MOMENT, castsTo("TIMESTAMP"))},
    timestamptz: ${all(String.raw`${MOMENT}(Z|[+-]\d\d(:?\d\d)?)`, castsTo("TIMESTAMP"))},
    wholeDigits: max(strlen(ltrim(split_part(${cell}, '.', 1), '-'))),
    scale: max(strlen(split_part(${cell}, '.', 2)))}`;
}

function choose(found: Findings, momentsOnly: boolean): DataType | "null" {
  if (found.values === 0n) return "null";
  const kinds = [
    "date",
    "timestamp",
    "timestamptz",
    ...(momentsOnly ? [] : (["boolean", "long", "double"] as const)),
  ] as const;
  const kind = kinds.find((candidate) => found[candidate]);
  if (kind) return { kind };
  const isDecimal = !momentsOnly && found.decimal && found.wholeDigits + found.scale <= 38n;
  return isDecimal ? { kind: "decimal", precision: 38, scale: Number(found.scale) } : { kind: "string" };
}

export async function inferTypes(
  session: Session,
  table: string,
  cells: readonly { readonly column: string; readonly value: string; readonly momentsOnly: boolean }[],
): Promise<(DataType | "null")[]> {
  if (cells.length === 0) return [];
  const [row] = await session.rows<{ found: Findings[] }>(
    `SELECT [${cells.map((cell) => findingsSql(cell.column, cell.value)).join(", ")}] AS found FROM ${table}`,
  );
  return (row?.found ?? []).map((found, index) => choose(found, cells[index]?.momentsOnly ?? false));
}
