// Where no dialect is stated, a write that was plainly written for Spark must not run with DuckDB's meaning.
import { InvalidInputError } from "../errors.js";
import { functionNames } from "./spark/functions/rules.js";
import { is, isText, type Token } from "./tokens.js";

const words = (list: string): ReadonlySet<string> => new Set(list.split(" "));

/** Where both engines have a result for these, it is the same. */
const ALIKE = words(
  "abs coalesce count day dayofmonth dayofyear if ifnull max min month now nullif quarter replace current_date current_timestamp year like ilike exists filter any some",
);
/** Those that DuckDB has too, with another result, and that are not translated. */
const UNTRANSLATED = words(
  "levenshtein median mode histogram kurtosis skewness approx_count_distinct factorial format_number printf listagg string_agg list bin cbrt make_timestamp",
);
const CONVERTING_TYPE = /^(\w*INT|INTEGER|LONG|SHORT|STRING|VARCHAR|CHAR|TIMESTAMP|DECIMAL|DEC|NUMERIC)$/i;

let sparkFunctions: ReadonlySet<string> | undefined;

function isSparkFunction(name: string): boolean {
  sparkFunctions ??= new Set([
    ...Object.values(functionNames()).flat(),
    "struct",
    "typeof",
    "explode",
    "posexplode",
  ]);
  return sparkFunctions.has(name.toLowerCase());
}

export const STATE_DIALECT = 'Say which is meant: dialect "spark" or "duckdb" (--dialect spark)';

/** By the place of each opening bracket: that of its closing one, and where each argument between them starts. */
function bracketsOf(tokens: readonly Token[]): Map<number, { end: number; starts: number[] }> {
  const brackets = new Map<number, { end: number; starts: number[] }>();
  const open: { end: number; starts: number[] }[] = [];
  for (const [place, token] of tokens.entries()) {
    if (["(", "[", "{"].some((text) => is(token, text))) {
      const own = { end: tokens.length, starts: [place + 1] };
      open.push(own);
      brackets.set(place, own);
    } else if ([")", "]", "}"].some((text) => is(token, text))) {
      Object.assign(open.pop() ?? {}, { end: place });
    } else if (is(token, ",") || is(token, "FROM")) {
      open.at(-1)?.starts.push(place + 1);
    }
  }
  return brackets;
}

function isNumber(token: Token | undefined, value: string): boolean {
  return (token?.kind === "number" || token?.kind === "value") && token.text === value;
}

function endsOperand(token: Token | undefined): boolean {
  const isName =
    token?.kind === "word" &&
    !/^(ARRAY|IN|THEN|ELSE|WHEN|AND|OR|SELECT|WHERE|ON|NOT|VALUES)$/i.test(token.text);
  return isName || token?.kind === "name" || is(token, ")") || is(token, "]");
}

/** `start` and `end` are the places of a call's name and of its closing bracket. */
function meetsSeven(tokens: readonly Token[], start: number, end: number): boolean {
  const shape = (from: number, to: number): string =>
    tokens
      .slice(Math.max(from, 0), to)
      .map((token) =>
        token.kind === "symbol" || token.kind === "word"
          ? token.text.toUpperCase()
          : isNumber(token, "7")
            ? "7"
            : "x",
      )
      .join(" ");
  const after =
    /^(\) )*(([<>=!] )+7|<=> 7|(NOT )?(IN \( (. , )*7|BETWEEN . AND 7)|(WHEN . THEN (?:(?!END).)*)?WHEN 7)( |$)/;
  return after.test(shape(end + 1, end + 200)) || /(^| )7( [<>=!])+( \()*$/.test(shape(start - 5, start));
}

/** `tokens` follow a LIKE. */
function escapesWithBackslash(tokens: readonly Token[]): boolean {
  const end = tokens.findIndex(
    ({ kind, text }) => kind === "word" && /^(ESCAPE|AND|OR|THEN|WHEN|WHERE|FROM)$/i.test(text),
  );
  const pattern = end < 0 ? tokens : tokens.slice(0, end);
  return !is(tokens[end], "ESCAPE") && pattern.some((token) => isText(token) && /\\[_%]/.test(token.text));
}

function plainSparkism(tokens: readonly Token[]): string | undefined {
  let brackets: ReturnType<typeof bracketsOf> | undefined;
  for (const [place, token] of tokens.entries()) {
    const [next, second] = [tokens[place + 1], tokens[place + 2]];
    if (is(token, "[") && isNumber(next, "0") && is(second, "]") && endsOperand(tokens[place - 1]))
      return "[0] is an array's first element in Spark, and NULL in DuckDB, which counts from 1";
    if (token.kind !== "word" || !next) continue;
    const word = token.text.toLowerCase();
    if (/^(rlike|regexp)$/.test(word) && isText(next)) return `${token.text} is an operator of Spark's`;
    if (/^i?like$/.test(word) && escapesWithBackslash(tokens.slice(place + 1, place + 40)))
      return "In LIKE, a backslash is the escape character in Spark, and stands for itself in DuckDB";
    if (!is(next, "(") || !/^(substr(ing)?|dayofweek|extract|date_?part|regexp_replace)$/.test(word))
      continue;
    const { end = 0, starts = [] } = (brackets ??= bracketsOf(tokens)).get(place + 1) ?? {};
    const [first, from, third] = starts.map((start) => tokens[start]);
    if (
      word.startsWith("substr") &&
      isNumber(from, "0") &&
      /^(,|\)|FOR)$/i.test(tokens[(starts[1] ?? 0) + 1]?.text ?? "")
    )
      return "A substring from 0 starts with the first character in Spark, and before it in DuckDB";
    if (
      (word === "dayofweek" || /^(dayofweek|dow)$/i.test(first?.text ?? "")) &&
      meetsSeven(tokens, place, end)
    )
      return "dayofweek runs from 1 to 7 in Spark, and from 0 to 6 in DuckDB";
    if (word === "regexp_replace" && third && isText(third) && /\$\d/.test(third.text))
      return "In a replacement, $1 is a group in Spark, and stands for itself in DuckDB";
  }
  return undefined;
}

function differingConstruct(tokens: readonly Token[]): string | undefined {
  for (const [place, token] of tokens.entries()) {
    const [before, next] = [tokens[place - 1], tokens[place + 1]];
    const { kind, text } = token;
    if (kind === "name" && !token.isBackquoted) return `the double-quoted "${text}"`;
    if (kind === "string" && text.includes("\\")) return "a backslash in a string";
    if (kind === "number" && next?.kind === "word" && next.spaceBefore === "")
      return `the number ${text}${next.text}`;
    if (kind === "symbol" && ["/", "^", "|", "~"].includes(text))
      return `the operator ${text === "|" && is(next, "|") ? "||" : text}`;
    if (is(token, "[") && endsOperand(before)) return "an index";
    if (is(token, "ORDER") && is(next, "BY")) return "the place of NULL in ORDER BY";
    if (is(token, "INTERVAL")) return "INTERVAL";
    if (kind !== "word") continue;
    if ((is(before, "AS") || is(before, ":")) && CONVERTING_TYPE.test(text))
      return `a cast to ${text.toUpperCase()}`;
    const name = text.toLowerCase();
    const isTableOrAlias =
      before !== undefined &&
      (/^(INTO|TABLE|OVERWRITE|AS|\.|\))$/i.test(before.text) || before.kind === "name");
    if (
      is(next, "(") &&
      !isTableOrAlias &&
      !ALIKE.has(name) &&
      (isSparkFunction(name) || UNTRANSLATED.has(name))
    )
      return `the function ${name}`;
  }
  return undefined;
}

export function refuseSparkisms(tokens: readonly Token[]): void {
  const construct = tokens.some(({ isBackquoted }) => isBackquoted) ? differingConstruct(tokens) : undefined;
  const reason =
    plainSparkism(tokens) ??
    (construct && `The statement has backquotes, as Spark's do, and Spark and DuckDB differ on ${construct}`);
  if (reason) throw new InvalidInputError("INVALID_STATEMENT", `${reason}. ${STATE_DIALECT}`);
}

/** For column definitions, whose expressions are always Spark's. */
export function refuseSparkTypes(tokens: readonly Token[]): void {
  const isBare = (token: Token, place: number): boolean =>
    is(token, "TIMESTAMP") &&
    !/^WITH(OUT)?$/i.test(tokens[place + 1]?.text ?? "") &&
    tokens[place + 1]?.kind !== "string";
  if (!tokens.some(({ isBackquoted }) => isBackquoted) || !tokens.some(isBare)) return;
  throw new InvalidInputError(
    "INVALID_STATEMENT",
    `The statement has backquotes, as Spark's do, and a TIMESTAMP has a time zone in Spark and none in DuckDB. ${STATE_DIALECT}`,
  );
}

/** DuckDB's error for an unknown function, with a hint if Spark has it. */
export function withDialectHint(error: unknown): unknown {
  if (!(error instanceof InvalidInputError)) return error;
  const [, name] = /^\w+ Function with name "?(\w+)"? does not exist/.exec(error.message) ?? [];
  if (name === undefined || !isSparkFunction(name)) return error;
  return new InvalidInputError(
    error.code,
    `${name} is a function of Spark's, and not of DuckDB's. Give dialect "spark" (--dialect spark)`,
    { cause: error },
  );
}
