import { quoteName } from "../duckdb/quote.js";
import { InvalidInputError } from "../errors.js";
import { checkCharacterCount, checkTokenCount } from "./limits.js";
import { unescape } from "./spark/syntax/escapes.js";

/** Whose SQL it is: how its text is split, and what its expressions and queries mean. */
export type Dialect = "duckdb" | "spark";

export interface Token {
  /** A `name` is quoted; a `value` was bound; a `hole` awaits a value of the `sql` tag. */
  readonly kind: "word" | "name" | "string" | "number" | "symbol" | "parameter" | "hole" | "value";
  /** As DuckDB is to see it. In Spark's dialect, as it was written. */
  readonly sql: string;
  /** A word, name or string without its quotes, or bound text. */
  readonly text: string;
  readonly spaceBefore: string;
  /** Where it starts in the text. */
  readonly offset?: number;
  readonly isBackquoted?: boolean;
  /** Of a `value`. */
  readonly bound?: unknown;
}

/** A token, and the length of its source. */
type Lexeme = [Omit<Token, "spaceBefore">, number];

/** Stands for a `${}` while the text around it is split. SQL itself cannot hold it. */
export const HOLE = "\0";

const WORD = /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*/y;
const NUMBER = /(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?/y;
const PARAMETER = /\$\w+|\?\d*/y;
const DOLLAR_QUOTE = /\$(?:[A-Za-z_]\w*)?\$/y;
const SPACE = /[\s\uFEFF]+|--[^\n\r]*/y;

const PATTERNS: Readonly<Record<Dialect, readonly (readonly [Token["kind"], RegExp])[]>> = {
  duckdb: [
    ["word", WORD],
    ["number", NUMBER],
    ["parameter", PARAMETER],
  ],
  spark: [
    ["number", /(?:\d+(?:\.\d*)?|\.\d+)(?:E[+-]?\d+)?(?:BD|[LSYDF])?(?![\w.])/iy],
    ["word", /[\w\p{L}]+/uy],
    ["parameter", /(?<![\w`)\]:]):[A-Za-z_]\w*|\$\w+|\?/y],
  ],
};

function matchAt(pattern: RegExp, text: string, start: number): string | undefined {
  pattern.lastIndex = start;
  return pattern.exec(text)?.[0];
}

function unclosed(text: string, start: number): InvalidInputError {
  return new InvalidInputError(
    "SYNTAX",
    `A quote or comment is never closed: ${text.slice(start, start + 40)}`,
  );
}

function endOfComment(text: string, start: number): number {
  let depth = 0;
  for (const { 0: mark, index } of text.slice(start).matchAll(/\/\*|\*\//g)) {
    if ((depth += mark === "/*" ? 1 : -1) === 0) return start + index + 2;
  }
  throw unclosed(text, start);
}

function endOfQuote(text: string, start: number, hasEscapes: boolean): number {
  const quote = text[start];
  for (let index = start + 1; index < text.length; index++) {
    if (hasEscapes && text[index] === "\\") index++;
    else if (text[index] === quote && text[++index] !== quote) return index;
  }
  throw unclosed(text, start);
}

function plain(kind: Token["kind"], source: string): Lexeme {
  return [{ kind, sql: source, text: source }, source.length];
}

function nameAt(text: string, start: number): Lexeme {
  const quote = text.charAt(start);
  const source = text.slice(start, endOfQuote(text, start, false));
  const name = source.slice(1, -1).replaceAll(quote + quote, quote);
  const sql = quoteName(name.replaceAll(HOLE, "?"));
  return [{ kind: "name", sql, text: name, isBackquoted: quote === "`" }, source.length];
}

function duckDbQuoteAt(text: string, start: number): Lexeme | undefined {
  if (text[start] === '"') return nameAt(text, start);
  if (text[start] === "'") {
    const sql = text.slice(start, endOfQuote(text, start, false));
    return [{ kind: "string", sql, text: sql.slice(1, -1).replaceAll("''", "'") }, sql.length];
  }
  if (/^[eE]'/.test(text.slice(start, start + 2)))
    return plain("symbol", text.slice(start, endOfQuote(text, start + 1, true)));
  const tag = matchAt(DOLLAR_QUOTE, text, start);
  if (!tag) return undefined;
  const end = text.indexOf(tag, start + tag.length);
  if (end < 0) throw unclosed(text, start);
  const sql = text.slice(start, end + tag.length);
  return [{ kind: "string", sql, text: sql.slice(tag.length, -tag.length) }, sql.length];
}

function sparkQuoteAt(text: string, start: number): Lexeme | undefined {
  const opening = matchAt(/[rR]?['"]/y, text, start);
  if (!opening) return undefined;
  const isRaw = opening.length === 2;
  const end = isRaw ? text.indexOf(opening.charAt(1), start + 2) + 1 : endOfQuote(text, start, true);
  if (end === 0) throw unclosed(text, start);
  const sql = text.slice(start, end);
  return [{ kind: "string", sql, text: isRaw ? sql.slice(2, -1) : unescape(sql) }, sql.length];
}

function tokenAt(text: string, start: number, dialect: Dialect): Lexeme {
  const first = text.charAt(start);
  if (first === "`") return nameAt(text, start);
  const quoted = (dialect === "spark" ? sparkQuoteAt : duckDbQuoteAt)(text, start);
  if (quoted) return quoted;
  // Spark's null-safe equality. To DuckDB it would be a cosine distance.
  if (text.startsWith("<=>", start))
    return [{ kind: "symbol", sql: dialect === "spark" ? "<=>" : " IS NOT DISTINCT FROM ", text: "<=>" }, 3];
  for (const [kind, pattern] of PATTERNS[dialect]) {
    const source = matchAt(pattern, text, start);
    if (source) return plain(kind, source);
  }
  return plain(first === HOLE ? "hole" : "symbol", first);
}

function spaceAt(text: string, start: number, dialect: Dialect): string | undefined {
  if (text.startsWith("/*", start)) return text.slice(start, endOfComment(text, start));
  // In Spark, a backslash carries a comment over to the next line.
  const comment = dialect === "spark" ? matchAt(/--.*?(?=\r|(?<!\\)\n|$)/sy, text, start) : undefined;
  return comment ?? matchAt(SPACE, text, start);
}

/** Splits SQL as the dialect's engine would, dropping comments and Spark's hints. Backquotes mark a name in both. */
export function tokenize(text: string, dialect: Dialect = "duckdb"): Token[] {
  checkCharacterCount(text.length);
  const tokens: Token[] = [];
  let spaceBefore = "";
  for (let offset = 0; offset < text.length;) {
    const space = spaceAt(text, offset, dialect);
    if (space) {
      spaceBefore = space.includes("\n") ? "\n" : spaceBefore || " ";
      offset += space.length;
      continue;
    }
    const [token, length] = tokenAt(text, offset, dialect);
    checkTokenCount(tokens.push({ ...token, spaceBefore, offset }));
    spaceBefore = "";
    offset += length;
  }
  return tokens;
}

export function render(tokens: readonly Token[]): string {
  return tokens
    .map((token) => token.spaceBefore + token.sql)
    .join("")
    .trim();
}

/** Whether the token is this keyword or symbol. */
export function is(token: Token | undefined, text: string): boolean {
  return (token?.kind === "word" || token?.kind === "symbol") && token.text.toUpperCase() === text;
}

/** As against in a value or a quoted name. */
export function mayHaveKeyword(text: string, keyword: string): boolean {
  try {
    return tokenize(text).some((token) => is(token, keyword));
  } catch {
    // With its values in place, it may be past the limits.
    return true;
  }
}

/** Whether the token is a quoted or a bound text. */
export function isText({ kind, sql }: Token): boolean {
  return kind === "string" || (kind === "value" && sql.startsWith("('"));
}

export function quoteSparkText(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

/** The same tokens for a table to store: Spark reads double quotes as text, and backslashes as escapes. */
export function renderForSpark(tokens: readonly Token[]): string {
  const sparkSql = (token: Token): string => {
    if (isText(token)) return quoteSparkText(token.text);
    if (token.kind === "name") return `\`${token.text.replaceAll("`", "``")}\``;
    return token.kind === "value" ? token.sql : token.text;
  };
  return render(tokens.map((token) => ({ ...token, sql: sparkSql(token) })));
}
