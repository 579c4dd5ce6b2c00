// Types for text that no column of the target claims. Every row is looked at, and no choice loses a digit.
import { present } from "../../errors.js";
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

export interface Inference {
  readonly column: string;
  /** The column, with what stands for NULL taken out. */
  readonly value: string;
  readonly candidates: "any" | "moments" | "numbers";
  /** Arithmetic with a DOUBLE would cost a DECIMAL its digits, but a new column should not fix a scale from a sample. */
  readonly prefersDecimal: boolean;
}

function choose(found: Findings, { candidates, prefersDecimal }: Inference): DataType | "null" {
  if (found.values === 0n) return "null";
  const moment = (["date", "timestamp", "timestamptz"] as const).find((kind) => found[kind]);
  if (moment || candidates === "moments") return { kind: moment ?? "string" };
  if (found.boolean || found.long) return { kind: found.long ? "long" : "boolean" };
  if (found.decimal && found.wholeDigits + found.scale <= 38n && (prefersDecimal || !found.double)) {
    return { kind: "decimal", precision: 38, scale: Number(found.scale) };
  }
  return { kind: found.double || candidates === "numbers" ? "double" : "string" };
}

export async function inferTypes(
  session: Session,
  table: string,
  inferences: readonly Inference[],
): Promise<(DataType | "null")[]> {
  if (inferences.length === 0) return [];
  const findings = inferences.map(({ column, value }) => findingsSql(column, value));
  const [row] = await session.rows<{ found: Findings[] }>(
    `SELECT [${findings.join(", ")}] AS found FROM ${table}`,
  );
  return inferences.map((inference, index) => choose(present(row?.found[index]), inference));
}
