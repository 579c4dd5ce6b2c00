// Dates and timestamps to text and back, by Java's patterns.
import { quoteText } from "../../../duckdb/quote.js";
import { cast, momentAt } from "../casts.js";
import { formatMoment } from "../to-text.js";
import { DATE, LONG, type SparkType, STRING, TIMESTAMP, TIMESTAMP_NTZ } from "../types.js";
import { atom, failure, partial, provided, shared, total, unfollowed, type Value } from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss";
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const LONG_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december";

/** A run of one letter, or text that stands for itself. */
type Piece = { readonly letters: string } | { readonly text: string };

const FORMATS = new Map(
  Object.entries({
    ...{
      yyyy: "%Y",
      yy: "%y",
      MMMM: "%B",
      MMM: "%b",
      MM: "%m",
      M: "%-m",
      dd: "%d",
      d: "%-d",
      DDD: "%j",
      D: "%-j",
    },
    ...{ EEEE: "%A", EEE: "%a", EE: "%a", E: "%a", a: "%p", HH: "%H", H: "%-H", hh: "%I", h: "%-I" },
    ...{ mm: "%M", m: "%-M", ss: "%S", s: "%-S" },
    ...{
      X: "Z",
      XX: "Z",
      XXX: "Z",
      x: "+00",
      xx: "+0000",
      xxx: "+00:00",
      Z: "+0000",
      ZZ: "+0000",
      ZZZ: "+0000",
    },
  }),
);

/** By letters: the field that they read, and its spellings. */
const READINGS = new Map<string, readonly [field: string, pattern: string]>([
  ...Object.entries({ M: "month", d: "day", H: "hour", h: "clockHour", m: "minute", s: "second" }).flatMap(
    ([letter, field]) => [
      [letter, [field, "\\d\\d?"]] as const,
      [letter + letter, [field, "\\d\\d"]] as const,
    ],
  ),
  ["yyyy", ["year", "\\d{4}"]],
  ["yy", ["shortYear", "\\d\\d"]],
  ["MMM", ["monthName", MONTHS.join("|")]],
  ["MMMM", ["monthName", LONG_MONTHS]],
  ["a", ["half", "am|pm"]],
  ["X", ["offset", "Z|[+-]\\d\\d(?:[0-5]\\d)?"]],
  ["XX", ["offset", "Z|[+-]\\d\\d[0-5]\\d"]],
  ["XXX", ["offset", "Z|[+-]\\d\\d:[0-5]\\d"]],
  ["Z", ["offset", "[+-]\\d\\d[0-5]\\d"]],
]);

function piecesOf(pattern: string, refusePattern: () => never): Piece[] {
  const matches = [...pattern.matchAll(/([A-Za-z])\1*|'((?:[^']|'')*)'|[^]/gu)];
  if (matches.length === 0) refusePattern();
  return matches.map(([all, letter, quoted]) => {
    if (letter !== undefined) return { letters: all };
    if (quoted === undefined) return /['[\]{}#]/.test(all) ? refusePattern() : { text: all };
    return quoted.includes("'") ? refusePattern() : { text: quoted || "'" };
  });
}

function patternAt(call: Call, index: number): { pieces: Piece[]; refusePattern: () => never } {
  const pattern = call.has(index) ? call.stringLiteral(index) : DEFAULT_PATTERN;
  const refusePattern = (): never => call.refuse(`with the pattern '${pattern}'`);
  return { pieces: piecesOf(pattern, refusePattern), refusePattern };
}

function formatted(call: Call, moment: Value): Value {
  const { pieces, refusePattern } = patternAt(call, 1);
  const pieceSql = (piece: Piece, clock: string): string => {
    if ("text" in piece) return quoteText(piece.text);
    const { letters } = piece;
    if (/^S{1,9}$/.test(letters)) return `left(strftime(${clock}, '%f000'), ${letters.length})`;
    if (letters === "Q" || letters === "y") return `${letters === "Q" ? "quarter" : "year"}(${clock})`;
    const format = FORMATS.get(letters) ?? refusePattern();
    return format.startsWith("%") ? `strftime(${clock}, '${format}')` : `'${format}'`;
  };
  return partial(STRING, [moment], (sql) =>
    formatMoment(sql, (clock) => `concat(${pieces.map((piece) => pieceSql(piece, clock)).join(", ")})`),
  );
}

/** Undefined if a field repeats, or lacks one that gives it its meaning. */
function readingOf(pieces: readonly Piece[]): { regexp: string; fields: string[] } | undefined {
  const fields: string[] = [];
  let regexp = "";
  for (const [place, piece] of pieces.entries()) {
    if ("text" in piece) {
      regexp += Array.from(
        piece.text,
        (character) => `\\x{${(character.codePointAt(0) ?? 0).toString(16)}}`,
      ).join("");
      continue;
    }
    const { letters } = piece;
    const [field, pattern = ""] = /^S{1,9}$/.test(letters)
      ? ["fraction", `\\d{1,${letters.length}}`]
      : (READINGS.get(letters) ?? []);
    // Java shares out the digits of adjacent fields by rules of its own.
    const next = pieces[place + 1];
    const isCrowded = next && "letters" in next && /^[yMdHhmsS]/.test(next.letters) && /\?$|,/.test(pattern);
    if (field === undefined || fields.includes(field) || isCrowded) return undefined;
    fields.push(field);
    regexp += `(${pattern})`;
  }
  const count = (...names: string[]): number => names.filter((name) => fields.includes(name)).length;
  const isClear =
    count("year", "shortYear") < 2 &&
    count("month", "monthName") < 2 &&
    count("hour", "clockHour") < 2 &&
    count("clockHour", "half") !== 1 &&
    count("hour", "clockHour") >= count("minute") &&
    count("minute") >= count("second") &&
    count("second") >= count("fraction");
  return isClear && fields.length > 0 ? { regexp: `(?i)^${regexp}$`, fields } : undefined;
}

/** SQL for the microseconds, or NULL if a field is out of its range. */
function microsOfFields(found: string, fields: readonly string[]): string {
  const text = (name: string): string | undefined =>
    fields.includes(name) ? `struct_extract(${found}, '${name}')` : undefined;
  const from = (
    name: string,
    build = (sql: string): string => `TRY_CAST(${sql} AS BIGINT)`,
  ): string | undefined => {
    const sql = text(name);
    return sql === undefined ? undefined : build(sql);
  };
  const within = (sql: string | undefined, least: number, most: number): string | undefined =>
    sql === undefined ? undefined : provided(`${sql} BETWEEN ${least} AND ${most}`, sql, "NULL");
  const year = from("year") ?? from("shortYear", (sql) => `2000 + TRY_CAST(${sql} AS BIGINT)`) ?? "1970";
  const month =
    from("month") ??
    from("monthName", (sql) => `list_position(['${MONTHS.join("', '")}'], lower(left(${sql}, 3)))`) ??
    "1";
  const clockHour = from(
    "half",
    (sql) => `(${within(from("clockHour"), 1, 12) ?? ""} % 12 + 12 * CAST(lower(${sql}) = 'pm' AS INTEGER))`,
  );
  const hour = within(from("hour"), 0, 23) ?? clockHour ?? "0";
  const offset = from("offset", (sql) => {
    const digits = `TRY_CAST(rpad(replace(${sql}[2:], ':', ''), 4, '0') AS BIGINT)`;
    return `${provided(`${digits} <= 1800`, `(${digits} // 100 * 60 + ${digits} % 100)`, "NULL")} * ${provided(`${sql}[1] = '-'`, "-1", "1")}`;
  });
  const minutes = `${hour} * 60 + ${within(from("minute"), 0, 59) ?? "0"} - ${offset ?? "0"}`;
  const fraction = from("fraction", (sql) => `TRY_CAST(rpad(${sql}, 6, '0') AS BIGINT)`) ?? "0";
  const day = `TRY(make_date(${year}, ${month}, ${from("day") ?? "1"}))`;
  return `epoch_us(${day}) + (CAST(${minutes} AS BIGINT) * 60 + ${within(from("second"), 0, 59) ?? "0"}) * 1000000 + ${fraction}`;
}

function parsed(call: Call, type: SparkType, isTry: boolean): Value {
  const { pieces, refusePattern } = patternAt(call, 1);
  const { regexp, fields } = readingOf(pieces) ?? refusePattern();
  if (fields.includes("offset") && type.kind !== "timestamptz") refusePattern();
  return partial(type, [call.string(0)], (text) => {
    const names = fields.map(quoteText).join(", ");
    const found = {
      sql: `regexp_extract(${text}, ${quoteText(regexp)}, [${names}])`,
      type: STRING,
      canFail: false,
    };
    const micros = shared(found, ({ sql }) => atom(`(${microsOfFields(sql, fields)})`, LONG));
    const made = `make_timestamp${type.kind === "timestamptz" ? "tz" : ""}(${micros.sql})`;
    const result = `CASE WHEN regexp_matches(${text}, ${quoteText(regexp)}) THEN ${made} END`;
    if (!isTry)
      return `coalesce(${result}, ${failure("BAD_CAST", "The text '?' does not fit its pattern", text)})`;
    // Spark fails too on text that only its old parser takes, and that takes much that starts right.
    const separators = pieces.flatMap((piece) =>
      "text" in piece && /^[/.:,-]$/.test(piece.text) ? piece.text : [],
    );
    const isHopeless = [
      `NOT regexp_matches(${text}, '\\d')`,
      ...Array.from(new Set(separators), (separator) => `NOT contains(${text}, '${separator}')`),
    ].join(" OR ");
    return `coalesce(${result}, ${provided(isHopeless, "NULL", unfollowed("tell whether '?' fits its pattern", text))})`;
  });
}

function toMoment(type: SparkType, isTry = false): Rule {
  return upTo(2, (call) => {
    const value = call.any(0);
    if (!call.has(1) && type.kind === "timestamp" && value.type.kind !== "string")
      return call.moment(0, type);
    if (!call.has(1)) return cast(value, type, isTry);
    if (value.type.kind !== "string") return call.moment(0, type);
    return cast(parsed(call, type.kind === "timestamp" ? type : TIMESTAMP, isTry), type);
  });
}

function unixTimestamp(call: Call): Value {
  if (!call.has(0)) return atom("(epoch_us(now()) // 1000000)", LONG);
  const moment =
    call.any(0).type.kind === "string" ? parsed(call, TIMESTAMP, false) : call.moment(0, TIMESTAMP);
  return total(LONG, [moment], (sql) => `epoch_us(${sql}) // 1000000`);
}

export const DATE_PATTERNS: Rules = {
  date_format: upTo(2, (call) =>
    call.has(1) ? formatted(call, call.moment(0, TIMESTAMP)) : call.refuseCount(),
  ),
  from_unixtime: upTo(2, (call) =>
    formatted(
      call,
      partial(TIMESTAMP, [call.as(0, LONG)], (sql) =>
        momentAt(`CAST(${sql} AS HUGEINT) * 1000000`, TIMESTAMP),
      ),
    ),
  ),
  to_date: toMoment(DATE),
  to_timestamp: toMoment(TIMESTAMP),
  to_timestamp_ltz: toMoment(TIMESTAMP),
  to_timestamp_ntz: toMoment(TIMESTAMP_NTZ),
  try_to_timestamp: toMoment(TIMESTAMP, true),
  unix_timestamp: upTo(2, unixTimestamp),
  to_unix_timestamp: upTo(2, (call) => (call.has(0) ? unixTimestamp(call) : call.refuseCount())),
};
