// LIKE, and the functions that take a regular expression.
import { helperName, quoteText } from "../../../duckdb/quote.js";
import { BOOLEAN, INT, listOf, type SparkType, STRING } from "../types.js";
import { castSql, failure, partial, provided, repeating, unfollowed, total, type Value } from "../value.js";
import { type Call, type Rules, upTo } from "./call.js";
import { exactly, type Regexp, rewriteRegexp } from "./java-regex.js";
import { lowerCase } from "./strings.js";

const TEXTS = listOf(STRING);
const MATCH = helperName("match");

function regexpOf(call: Call, isTest = false): Regexp {
  const pattern = call.stringLiteral(1);
  return rewriteRegexp(pattern, isTest, (piece) => call.refuse(`with ${piece} in the pattern '${pattern}'`));
}

/** After a match, Java may find an empty one at its end, and RE2 does not. */
function repeatedRegexp(call: Call, isHarmless = false): Regexp {
  const regexp = regexpOf(call);
  if (regexp.canBeEmpty && !regexp.isAnchored && !isHarmless)
    call.refuse(`with the pattern '${call.stringLiteral(1)}', which can match no character,`);
  return regexp;
}

function matched(
  call: Call,
  type: SparkType,
  regexp: Regexp,
  build: (text: string, pattern: string) => string,
): Value {
  const { unsafeTexts } = regexp;
  const result = (text: string): string => build(text, quoteText(regexp.source));
  if (unsafeTexts === undefined) return repeating(type, [call.string(0)], result);
  return partial(type, [call.string(0)], (text) =>
    provided(
      `regexp_matches(${text}, ${quoteText(unsafeTexts)})`,
      unfollowed("match $ before the line end, or \\b beside the letters, of '?'", text),
      result(text),
    ),
  );
}

function groupOf(call: Call, { groups }: Regexp): number {
  const group = call.has(2) ? call.intLiteral(2) : 1;
  return group >= 0 && group <= Math.min(groups, 9) ? group : call.refuse(`with the group ${group}`);
}

function replace(call: Call): Value {
  const refuseText = (): never => call.refuse(`with the replacement '${call.stringLiteral(2)}'`);
  const { literal } = call.any(2);
  const regexp = repeatedRegexp(call, literal === "" && !/[*+?}]\?|\|/.test(call.stringLiteral(1)));
  const rewritten = call
    .stringLiteral(2)
    .replace(/\\([^]?)|\$(\d?)/gu, (_, escaped?: string, group?: string) => {
      if (escaped !== undefined) return escaped === "" ? refuseText() : escaped.replace("\\", "\\\\");
      return group && Number(group) <= regexp.groups && regexp.groups <= 9 ? `\\${group}` : refuseText();
    });
  return matched(
    call,
    STRING,
    regexp,
    (text, pattern) => `regexp_replace(${text}, ${pattern}, ${quoteText(rewritten)}, 'g')`,
  );
}

function split(call: Call): Value {
  const limit = call.has(2) ? call.intLiteral(2) : -1;
  if (limit > 0) call.refuse(`with the limit ${limit}`);
  if (call.stringLiteral(1) === "")
    return total(TEXTS, [call.string(0)], (text) => `string_split(${text}, '')`);
  const regexp = repeatedRegexp(call);
  // DuckDB searches each rest of the text as a text of its own.
  if (regexp.looksBack) call.refuse(`with the pattern '${call.stringLiteral(1)}'`);
  return matched(call, TEXTS, regexp, (text, pattern) => `regexp_split_to_array(${text}, ${pattern})`);
}

function extract(call: Call): Value {
  const regexp = regexpOf(call);
  return matched(
    call,
    STRING,
    regexp,
    (text, pattern) => `regexp_extract(${text}, ${pattern}, ${groupOf(call, regexp)})`,
  );
}

function extractAll(call: Call): Value {
  const regexp = repeatedRegexp(call);
  return matched(call, TEXTS, regexp, (text, pattern) => {
    const all = `regexp_extract_all(${text}, ${pattern}, ${groupOf(call, regexp)})`;
    return `list_transform(${all}, lambda ${MATCH}: coalesce(${MATCH}, ''))`;
  });
}

function regexpLike(call: Call): Value {
  return matched(
    call,
    BOOLEAN,
    regexpOf(call, true),
    (text, pattern) => `regexp_matches(${text}, ${pattern})`,
  );
}

function likeLiteral(call: Call, subject: Value, pattern: string, escape: string): Value {
  const refusePattern = (): never => call.refuse(`with the pattern '${pattern}'`);
  let regexp = "(?s)";
  let isEscaped = false;
  for (const character of pattern) {
    if (isEscaped && !["%", "_", escape].includes(character)) refusePattern();
    if (!isEscaped && character === "%") regexp += ".*";
    else if (!isEscaped && character === "_") regexp += ".";
    else if (isEscaped || character !== escape) regexp += exactly(character.codePointAt(0) ?? 0);
    isEscaped = !isEscaped && character === escape;
  }
  if (isEscaped) refusePattern();
  return total(BOOLEAN, [subject], (text) => `regexp_full_match(${text}, ${quoteText(regexp)})`);
}

function like(call: Call, ignoresCase: boolean): Value {
  const escape = call.has(2) ? call.stringLiteral(2) : "\\";
  if (!/^[^%_\x80-\uffff]$/.test(escape) || (ignoresCase && /[a-z]/i.test(escape)))
    call.refuse(`with the escape character '${escape}'`);
  const folded = (index: number): Value => (ignoresCase ? lowerCase(call.string(index)) : call.string(index));
  const { literal } = call.any(1);
  if (typeof literal === "string")
    return likeLiteral(call, folded(0), ignoresCase ? literal.toLowerCase() : literal, escape);
  const mark = exactly(escape.charCodeAt(0));
  return partial(BOOLEAN, [folded(0), folded(1)], (text, pattern) =>
    provided(
      `regexp_full_match(${pattern}, '([^${mark}]|${mark}[%_${mark}])*')`,
      `${text} LIKE ${pattern} ESCAPE ${quoteText(escape)}`,
      failure("INVALID_VALUE", "In the pattern '?', the escape character is misplaced", pattern),
    ),
  );
}

export const PATTERNS: Rules = {
  LIKE: (call) => like(call, false),
  ILIKE: (call) => like(call, true),
  RLIKE: regexpLike,
  like: upTo(2, (call) => like(call, false)),
  ilike: upTo(2, (call) => like(call, true)),
  rlike: upTo(2, regexpLike),
  regexp: upTo(2, regexpLike),
  regexp_like: upTo(2, regexpLike),
  regexp_replace: upTo(3, replace),
  regexp_extract: upTo(3, extract),
  regexp_extract_all: upTo(3, extractAll),
  regexp_substr: upTo(2, (call) =>
    matched(
      call,
      STRING,
      regexpOf(call),
      (text, pattern) => `nullif(regexp_extract(${text}, ${pattern}), '')`,
    ),
  ),
  regexp_count: upTo(2, (call) =>
    matched(call, INT, repeatedRegexp(call), (text, pattern) =>
      castSql(`len(regexp_extract_all(${text}, ${pattern}))`, INT),
    ),
  ),
  split: upTo(3, split),
};
