import { helperName } from "../../../duckdb/quote.js";
import { unify } from "../casts.js";
import { BINARY, BOOLEAN, INT, listOf, LONG, STRING } from "../types.js";
import {
  atom,
  castSql,
  computed,
  derived,
  failure,
  listed,
  partial,
  provided,
  repeating,
  total,
  unfollowed,
  type Value,
} from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const PIECE = helperName("piece");
const MAX_INT = atom("2147483647", INT);

/** Latin, Greek and Cyrillic, and characters without case. For these, DuckDB's tables agree with Spark's. */
const MAPPED_ALIKE = String.raw`[\x00-\x{17F}\x{300}-\x{344}\x{370}-\x{52F}\x{1EA0}-\x{1EF9}\x{2600}-\x{27BF}\x{FE0F}\x{200D}\x{1F300}-\x{1FAFF}\p{Lo}\p{P}\p{Nd}\p{Z}\p{Sc}\p{Sm}\p{So}\p{Sk}\p{No}\p{Cf}\x{900}-\x{EFF}\x{3000}-\x{30FF}]*`;

/** DuckDB maps one character at a time. `expansion` mends the common exception, and the rest fail. */
function changeCase(name: string, value: Value, expansion: string, exceptions: string): Value {
  return partial(STRING, [value], (text) =>
    provided(
      `regexp_full_match(${text}, '${MAPPED_ALIKE}') AND NOT regexp_matches(${text}, '[${exceptions}Ⓐ-ⓩ]')`,
      `${name}(replace(${text}, ${expansion}))`,
      unfollowed(`compute ${name}('?')`, text),
    ),
  );
}

export function lowerCase(value: Value): Value {
  return changeCase("lower", value, "'İ', 'i\u0307'", "Σ");
}

function substring(text: Value, position: Value, length: Value): Value {
  return repeating(STRING, [text, position, length], (sql, at, count) => {
    // Counted from 0. A start before the text still uses up the length.
    const start = provided(`${at} < 0`, `length(${sql}) + ${at}`, `greatest(CAST(${at} AS BIGINT) - 1, 0)`);
    return `substring(${sql}, greatest(${start}, 0) + 1, greatest(${count} + least(${start}, 0), 0))`;
  });
}

function end(name: "left" | "right"): Rule {
  return upTo(2, (call) =>
    partial(
      STRING,
      [call.string(0), call.int(1)],
      (text, count) => `${name}(${text}, greatest(${count}, 0))`,
    ),
  );
}

function pad(name: "lpad" | "rpad"): Rule {
  return upTo(3, (call) => {
    const padding = call.has(2) ? call.string(2) : atom("' '", STRING);
    return partial(STRING, [call.string(0), call.int(1), padding], (text, length, filler) =>
      provided(
        `${filler} = ''`,
        `left(${text}, greatest(${length}, 0))`,
        `${name}(${text}, ${length}, ${filler})`,
      ),
    );
  });
}

/** The characters come first. Without them, DuckDB would trim other kinds of space too. */
function trim(name: string): Rule {
  return upTo(2, (call) =>
    call.has(1)
      ? total(
          STRING,
          [call.string(1), call.string(0)],
          (text, characters) => `${name}(${text}, ${characters})`,
        )
      : total(STRING, [call.string(0)], (text) => `${name}(${text}, ' ')`),
  );
}

function search(name: string): Rule {
  return upTo(2, (call) =>
    total(BOOLEAN, [call.string(0), call.string(1)], (text, part) => `${name}(${text}, ${part})`),
  );
}

function strings(call: Call): Value[] {
  return [call.string(0), ...call.operands.slice(1).map((_, index) => call.string(index + 1))];
}

function concat(call: Call): Value {
  const kinds = new Set(call.operands.map(({ type }) => type.kind));
  const isOwnKind = kinds.size === 1 && (kinds.has("list") || kinds.has("binary"));
  const { type, values: parts } = isOwnKind
    ? unify(call.operands, call.construct)
    : { type: STRING, values: strings(call) };
  if (type.kind === "list") {
    // DuckDB would skip a NULL.
    return repeating(type, parts, (...lists) => `flatten([${lists.join(", ")}])`);
  }
  // Halved, so that a long list stays shallow. DuckDB's concat() would skip NULLs.
  const join = (from: number, to: number): string => {
    const middle = Math.floor((from + to) / 2);
    return middle === from ? (parts[from]?.sql ?? "") : `(${join(from, middle)} || ${join(middle, to)})`;
  };
  return derived(join(0, parts.length), type, parts);
}

function concatWithSeparator(call: Call): Value {
  if (!call.has(1)) call.refuseCount();
  const isTexts = ({ type }: Value): boolean => type.kind === "list" && type.element.kind === "string";
  const separator = call.string(0);
  const parts = call.operands
    .slice(1)
    .map((value, index) => (isTexts(value) ? value : call.string(index + 1)));
  if (!parts.some(isTexts))
    return derived(`concat_ws(${listed([separator, ...parts])})`, STRING, [separator, ...parts]);
  const lists = parts.map((value) => (isTexts(value) ? value.sql : `[${value.sql}]`));
  return joined(derived(`flatten([${lists.join(", ")}])`, listOf(STRING), parts), separator);
}

/** The texts of an array that are not NULL, with a separator between them. */
export function joined(texts: Value, separator: Value): Value {
  // DuckDB's own takes only a constant separator.
  return repeating(STRING, [texts, separator], (list, between) => {
    const each = `list_transform(${list}, lambda ${PIECE}: ${between} || ${PIECE})`;
    return `substring(coalesce(list_aggregate(${each}, 'string_agg', ''), ''), length(${between}) + 1)`;
  });
}

/** Counted from 1, and from `start` on. */
function locate(call: Call): Value {
  const [part, text] = [call.string(0), call.string(1)];
  if (!call.has(2))
    return total(INT, [part, text], (sought, sql) => castSql(`instr(${sql}, ${sought})`, INT));
  const start = call.intLiteral(2);
  if (start < 1) call.refuse(`from ${start}`);
  return repeating(INT, [part, text], (sought, sql) => {
    const place = `instr(substring(${sql}, ${start}), ${sought})`;
    return `CASE WHEN ${sought} = '' THEN 1 WHEN ${place} = 0 THEN 0 ELSE ${place} + ${start - 1} END`;
  });
}

function splitPart(call: Call): Value {
  return partial(STRING, [call.string(0), call.string(1), call.int(2)], (text, separator, place) => {
    const parts = provided(`${separator} = ''`, `[${text}]`, `string_split(${text}, ${separator})`);
    return provided(
      `${place} <> 0`,
      `coalesce(list_extract(${parts}, ${place}), '')`,
      failure("INVALID_VALUE", "split_part counts from 1, not 0"),
    );
  });
}

function substringIndex(call: Call): Value {
  const separator = call.stringLiteral(1);
  // Spark counts occurrences that overlap.
  const characters = Array.from(separator);
  if (characters.length === 0 || characters.lastIndexOf(characters[0] ?? "") > 0)
    call.refuse(`with the delimiter '${separator}'`);
  return repeating(STRING, [call.string(0), call.any(1), call.int(2)], (text, between, count) => {
    const parts = `string_split(${text}, ${between})`;
    const kept = provided(
      `${count} > 0`,
      `${parts}[:${count}]`,
      `${parts}[greatest(len(${parts}) + ${count}, 0) + 1:]`,
    );
    return `array_to_string(${kept}, ${between})`;
  });
}

/** Some letters have a title case of their own. */
function initCap(call: Call): Value {
  return partial(STRING, [lowerCase(call.string(0))], (text) => {
    const words = `list_transform(string_split(${text}, ' '), lambda ${PIECE}: upper(left(${PIECE}, 1)) || substring(${PIECE}, 2))`;
    const isPlain = String.raw`NOT regexp_matches(${text}, '(^| )[^\x00-\x7F\x{E0}-\x{148}\x{14B}-\x{17E}\x{3AC}-\x{3AF}\x{3B1}-\x{45F}\p{Lo}]')`;
    return provided(isPlain, `array_to_string(${words}, ' ')`, unfollowed("compute initcap('?')", text));
  });
}

function reverse(call: Call): Value {
  const value = call.any(0);
  if (value.type.kind === "list") return repeating(value.type, [value], (sql) => `list_reverse(${sql})`);
  // DuckDB keeps an accent with its letter.
  return total(STRING, [call.string(0)], (sql) => computed("reverse", sql));
}

function character(call: Call): Value {
  return repeating(STRING, [call.as(0, LONG)], (sql) =>
    provided(`${sql} < 0`, "''", `chr(CAST(${sql} % 256 AS INTEGER))`),
  );
}

function byteLength(factor: number): Rule {
  return upTo(1, (call) => {
    const bytes =
      call.any(0).type.kind === "binary"
        ? call.any(0)
        : total(BINARY, [call.string(0)], (sql) => `encode(${sql})`);
    return total(INT, [bytes], (sql) => castSql(`octet_length(${sql}) * ${factor}`, INT));
  });
}

const length = upTo(1, (call) => {
  const [name, value] =
    call.any(0).type.kind === "binary" ? ["octet_length", call.any(0)] : ["length", call.string(0)];
  return total(INT, [value], (sql) => castSql(`${name}(${sql})`, INT));
});
const lower = upTo(1, (call) => lowerCase(call.string(0)));
const upper = upTo(1, (call) => changeCase("upper", call.string(0), "'ß', 'SS'", "ŉΐΰ"));
const substr = upTo(3, (call) => substring(call.string(0), call.int(1), call.has(2) ? call.int(2) : MAX_INT));

export const STRINGS: Rules = {
  "||": concat,
  concat,
  concat_ws: concatWithSeparator,
  length,
  len: length,
  char_length: length,
  character_length: length,
  lower,
  lcase: lower,
  upper,
  ucase: upper,
  trim: trim("trim"),
  ltrim: trim("ltrim"),
  rtrim: trim("rtrim"),
  substring: substr,
  substr,
  left: end("left"),
  right: end("right"),
  lpad: pad("lpad"),
  rpad: pad("rpad"),
  replace: upTo(3, (call) =>
    total(
      STRING,
      [call.string(0), call.string(1), call.has(2) ? call.string(2) : atom("''", STRING)],
      (...texts) => `replace(${texts.join(", ")})`,
    ),
  ),
  startswith: search("starts_with"),
  endswith: search("ends_with"),
  contains: search("contains"),
  btrim: upTo(2, (call) =>
    total(
      STRING,
      [call.string(0), call.has(1) ? call.string(1) : atom("' '", STRING)],
      (text, characters) => `trim(${text}, ${characters})`,
    ),
  ),
  instr: upTo(2, (call) =>
    total(INT, [call.string(0), call.string(1)], (text, part) => castSql(`instr(${text}, ${part})`, INT)),
  ),
  locate: upTo(3, locate),
  position: upTo(3, locate),
  split_part: upTo(3, splitPart),
  substring_index: upTo(3, substringIndex),
  translate: upTo(3, (call) =>
    total(
      STRING,
      [call.string(0), call.string(1), call.string(2)],
      (...texts) => `translate(${texts.join(", ")})`,
    ),
  ),
  repeat: upTo(2, (call) =>
    total(STRING, [call.string(0), call.int(1)], (text, count) => `repeat(${text}, ${count})`),
  ),
  space: upTo(1, (call) => total(STRING, [call.int(0)], (count) => `repeat(' ', ${count})`)),
  initcap: upTo(1, initCap),
  reverse: upTo(1, reverse),
  ascii: upTo(1, (call) => total(INT, [call.string(0)], (sql) => `ascii(${sql})`)),
  chr: upTo(1, character),
  char: upTo(1, character),
  octet_length: byteLength(1),
  bit_length: byteLength(8),
  uuid: upTo(0, () => ({ sql: "CAST(uuid() AS VARCHAR)", type: STRING, canFail: false })),
};
