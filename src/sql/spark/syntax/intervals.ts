// INTERVAL 3 DAYS, INTERVAL '1 hour 30 minutes' and INTERVAL '1-6' YEAR TO MONTH.
import type { Cursor } from "../../cursor.js";
import { refuse } from "../refusal.js";
import { DAY_TIME, DAYS, MICROS_IN, MONTHS_IN, YEAR_MONTH } from "../types.js";
import { atom, castSql, type Value } from "../value.js";

type Term = readonly [amount: string, unit: string];

/** By their first and last unit: the pattern of the text, with a group for each unit. */
const SPANS: Readonly<Record<string, RegExp>> = {
  "year month": /^(?<year>\d+)-(?<month>0?\d|1[01])$/,
  "day hour": /^(?<day>\d+) (?<hour>[01]?\d|2[0-3])$/,
  "day minute": /^(?<day>\d+) (?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]?\d)$/,
  "day second": /^(?<day>\d+) (?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]?\d):(?<second>[0-5]?\d(\.\d+)?)$/,
  "hour minute": /^(?<hour>\d+):(?<minute>[0-5]?\d)$/,
  "hour second": /^(?<hour>\d+):(?<minute>[0-5]?\d):(?<second>[0-5]?\d(\.\d+)?)$/,
  "minute second": /^(?<minute>\d+):(?<second>[0-5]?\d(\.\d+)?)$/,
};

function unitOf(word = ""): string | undefined {
  const unit = word.toLowerCase().replace(/s$/, "");
  return MICROS_IN.has(unit) || MONTHS_IN.has(unit) ? unit : undefined;
}

function seesAmount(cursor: Cursor, start: number): number | undefined {
  const { kind, text = "" } = cursor.peek(start) ?? {};
  const place = start + Number(kind === "symbol" && "+-".includes(text));
  return ["number", "string", "value"].includes(cursor.peek(place)?.kind ?? "") ? place : undefined;
}

function unitAt(cursor: Cursor, place: number): string | undefined {
  return cursor.peek(place)?.kind === "word" ? unitOf(cursor.peek(place)?.text) : undefined;
}

function seesTerm(cursor: Cursor, start: number): boolean {
  const place = seesAmount(cursor, start);
  return place !== undefined && unitAt(cursor, place + 1) !== undefined;
}

/** A column may be called `interval`. */
export function seesInterval(cursor: Cursor): boolean {
  return cursor.sees("INTERVAL") && (cursor.peek(1)?.kind === "string" || seesTerm(cursor, 1));
}

function sumOf(terms: readonly Term[]): Value {
  const refuseTerms = (): never => refuse(`INTERVAL ${terms.flat().join(" ")}`);
  const isMonthly = terms.some(([, unit]) => MONTHS_IN.has(unit));
  let total = 0n;
  for (const [amount, unit] of terms) {
    const [, sign, whole = refuseTerms(), fraction = ""] =
      /^([+-]?)(\d+)(?:\.(\d{1,6}))?$/.exec(amount) ?? [];
    const size = (isMonthly ? MONTHS_IN : MICROS_IN).get(unit) ?? refuseTerms();
    if ((fraction !== "" && unit !== "second") || unit === "quarter") refuseTerms();
    total += (sign === "-" ? -1n : 1n) * (BigInt(whole) * size + BigInt(fraction.padEnd(6, "0")));
  }
  if (terms.length === 0 || BigInt.asIntN(isMonthly ? 32 : 64, total) !== total) refuseTerms();
  const type = isMonthly
    ? YEAR_MONTH
    : terms.every(([, unit]) => unit === "day" || unit === "week")
      ? DAYS
      : DAY_TIME;
  return atom(castSql(`'${total}'`, type), type);
}

function term(cursor: Cursor): Term {
  const isNegated = cursor.acceptAny("-", "+") === "-";
  const text = cursor.take("an amount", "number", "string", "value").text.trim();
  const amount = isNegated ? `-${text.replace(/^\+/, "")}`.replace(/^--/, "") : text;
  return [amount, unitOf(cursor.name("a unit")) ?? ""];
}

export function intervalLiteral(cursor: Cursor): Value {
  cursor.expect("INTERVAL");
  if (!seesTerm(cursor, 0)) {
    const text = cursor.text("an interval");
    const pairs = [...text.matchAll(/(\S+)(?:\s+(\S+))?/g)];
    return sumOf(
      pairs.map(([, amount = "", unit]) => [amount, unitOf(unit) ?? refuse(`INTERVAL '${text}'`)]),
    );
  }
  const terms = [term(cursor)];
  while (seesTerm(cursor, 0)) terms.push(term(cursor));
  if (!cursor.accept("TO")) return sumOf(terms);
  const [[text, first] = ["", ""]] = terms;
  const last = cursor.name("a unit").toLowerCase();
  const parts =
    SPANS[`${first} ${last}`]?.exec(text.replace(/^[+-]/, ""))?.groups ??
    refuse(`INTERVAL '${text}' ${first.toUpperCase()} TO ${last.toUpperCase()}`);
  const sign = text.startsWith("-") ? "-" : "";
  return sumOf(Object.entries(parts).map(([unit, amount]) => [sign + amount, unit]));
}
