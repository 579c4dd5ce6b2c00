// Casts from STRING. Each knows the usual spellings, and fails on one that only Spark may read.
import { quoteText } from "../../duckdb/quote.js";
import { sqlType } from "../../duckdb/types.js";
import { parseScalar, scalarText } from "../../table/scalar.js";
import type { PrimitiveType } from "../../table/schema.js";
import { DATE, isApproximate, isIntegral, isMoment, typeName } from "./types.js";
import { atom, castSql, failure, partial, total, type Value } from "./value.js";

const BLANKS = quoteText(String.fromCharCode(...Array.from({ length: 32 }, (_, code) => code + 1)));
const DAY = String.raw`\d{4}-\d\d?-\d\d?`;
const MONTH = String.raw`\d{4}(?:-\d\d?)?`;
const CLOCK = String.raw`[ T](?:[01]?\d|2[0-3]):[0-5]\d`;
const SECONDS = String.raw`:[0-5]\d(?:\.\d{1,9})?`;
const ZONE = String.raw`(?:Z| ?UTC|[+-](?:0\d|1[0-7])(?::?[0-5]\d)?)`;
const PLAIN_NUMBER = String.raw`[+-]?(?:\d+\.?\d*|\.\d+)`;
const SPECIAL_MOMENTS = "(?i:(?:now|today|tomorrow|yesterday|epoch).*)";
const ODD_TIMESTAMP = String.raw`[+-]?\d{4,6}(?:[-: T].*)?|T.*|\d\d?:.*|${SPECIAL_MOMENTS}`;

interface Spellings {
  /** Those that DuckDB reads as Spark does. If it fails on one, the value is out of range in both. */
  readonly usual: string;
  /** What is neither is no value to Spark. */
  readonly odd?: string;
}

const SPELLINGS: Readonly<Record<string, Spellings>> = {
  boolean: { usual: "(?i:t|true|y|yes|1|f|false|n|no|0)", odd: String.raw`.*\x{17F}.*` },
  decimal: { usual: PLAIN_NUMBER, odd: String.raw`${PLAIN_NUMBER}[eE][+-]?\d+|.*[^\x00-\x7F].*` },
  date: { usual: `${DAY}(?:[ T].*)?|${MONTH}`, odd: String.raw`[+-]\d.*|\d{5,7}(?:-.*)?|${SPECIAL_MOMENTS}` },
  timestamp: { usual: `${DAY}(?:${CLOCK}(?:${SECONDS})?)?`, odd: ODD_TIMESTAMP },
  timestamptz: { usual: `${DAY}(?:${CLOCK}(?:${SECONDS}${ZONE}?)?)?`, odd: ODD_TIMESTAMP },
};

function spellingsOf(type: PrimitiveType): Spellings | undefined {
  if (isIntegral(type)) return { usual: String.raw`[+-]?\d+` };
  if (!isApproximate(type)) return SPELLINGS[type.kind];
  return {
    usual: String.raw`${PLAIN_NUMBER}(?:[eE][+-]?\d{1,3})?|(?i:nan|[+-]?inf(?:inity)?)`,
    odd: String.raw`${PLAIN_NUMBER}(?:[eE][+-]?\d+)?[dDfF]?|[+-]NaN|[+-]?0[xX].*`,
  };
}

export function castFromString(value: Value, to: PrimitiveType, isTry: boolean): Value | undefined {
  if (to.kind === "binary") return total(to, [value], (text) => `encode(${text})`);
  const { usual, odd = String.raw`[^\x00-\x{10FFFF}]` } = spellingsOf(to) ?? {};
  if (usual === undefined) return undefined;
  const known = typeof value.literal === "string" ? momentLiteral(value.literal, to) : undefined;
  if (known) return known;
  return partial(to, [value], (text) => {
    const trimmed = `trim(${text}, ${BLANKS})`;
    const matches = (pattern: string): string => `regexp_full_match(${trimmed}, '(?s)${pattern}')`;
    const read = to.kind === "date" ? `regexp_extract(${trimmed} || '-1-1', '^${DAY}')` : trimmed;
    const unknown = failure(
      "BAD_CAST",
      `The text '?' is not in a form that lakemerge casts to ${typeName(to)} as Spark does`,
      text,
    );
    const bad = isTry ? "NULL" : failure("BAD_CAST", `The text '?' is no ${typeName(to)}`, text);
    return `CASE WHEN ${matches(usual)} THEN coalesce(TRY_CAST(${read} AS ${sqlType(to)}), ${isApproximate(to) ? unknown : bad})
      WHEN ${matches(String.raw`${odd}|.*[\x00\x7F].*`)} THEN ${unknown} ELSE ${bad} END`;
  });
}

function isRealDay(day: string): boolean {
  const written = day.replace(/-(\d)\b/g, "-0$1");
  return scalarText(DATE, parseScalar(DATE, day) ?? 0n) === written;
}

/** Undefined unless the text is a date or timestamp of that type. */
export function momentLiteral(text: string, type: PrimitiveType): Value | undefined {
  const day = new RegExp(`^${DAY}`).exec(text)?.[0];
  if (day === undefined || !isMoment(type)) return undefined;
  if (!new RegExp(`^(?:${spellingsOf(type)?.usual ?? ""})$`).test(text) || !isRealDay(day)) return undefined;
  return atom(castSql(quoteText(type.kind === "date" ? day : text), type), type);
}
