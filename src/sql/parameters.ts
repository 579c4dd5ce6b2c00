import { TypedText } from "../duckdb/js-values.js";
import { literal } from "../duckdb/literals.js";
import { InvalidInputError, invalidOption } from "../errors.js";
import { ownValue } from "../util/json.js";
import { Cursor } from "./cursor.js";
import { readExpression, readQuery } from "./fragments.js";
import { checkBrackets, checkTokenCount } from "./limits.js";
import { Sql } from "./sql.js";
import { refuse } from "./spark/refusal.js";
import { refuseSparkisms } from "./sparkisms.js";
import { type Dialect, HOLE, is, type Token, tokenize } from "./tokens.js";
import type { SqlExpression, SqlQuery } from "./tree.js";

export type ParameterValues = readonly unknown[] | Readonly<Record<string, unknown>>;

function valueToken(value: unknown, what: string, advice = ""): Token {
  // An undefined is a slip more often than a NULL.
  if (value === undefined)
    throw new InvalidInputError("INVALID_VALUE", `${what} has no value; ${advice}use null for NULL`);
  const text =
    value instanceof Date
      ? value.toJSON()
      : value instanceof TypedText
        ? value.text
        : typeof value === "string" || typeof value === "number" || typeof value === "bigint"
          ? String(value)
          : "";
  return { kind: "value", sql: literal(value), text, spaceBefore: " ", bound: value };
}

/** The tag's tokens, with its values bound and the tags inside it left whole. */
function piecesOf({ parts, values }: Sql, dialect: Dialect): (Token | Sql)[] {
  const tokens = tokenize(parts.join(HOLE), dialect);
  if (tokens.filter((token) => token.kind === "hole").length !== values.length) {
    throw new InvalidInputError(
      "SYNTAX",
      "A ${value} of the sql tag stands inside quotes or a comment; it needs no quotes",
    );
  }
  let next = 0;
  return tokens.map((token) => {
    if (token.kind !== "hole") return token;
    const value = values[next++];
    return value instanceof Sql ? value : valueToken(value, `Value ${next} of the sql tag`);
  });
}

/** Without recursion, since a loop that appends to a tag nests it once for each turn. */
function tokensOfTag(tag: Sql, dialect: Dialect): Token[] {
  const tokens: Token[] = [];
  const pending = piecesOf(tag, dialect).reverse();
  let startsTag = false;
  for (let piece; (piece = pending.pop()); startsTag = piece instanceof Sql) {
    if (piece instanceof Sql) for (const inner of piecesOf(piece, dialect).reverse()) pending.push(inner);
    else checkTokenCount(tokens.push(startsTag ? { ...piece, spaceBefore: " " } : piece));
  }
  return tokens;
}

/** Reads one call's SQL in its dialect, with each parameter replaced by its value. */
export class Parameters {
  #anonymous = 0;
  #highest = 0;
  /** Those of the expressions and queries that it has read. */
  readonly #fragments: Token[][] = [];

  constructor(
    private readonly values: ParameterValues = [],
    /** Undefined if none is stated. */
    readonly dialect?: Dialect,
  ) {}

  /** The tokens of each statement, which semicolons part. */
  statements(text: string | Sql): Token[][] {
    const tag = typeof text === "string" ? new Sql([text], []) : text;
    if (!(tag instanceof Sql)) throw invalidOption("SQL must be a string, or made by the sql tag");
    if (tag.parts.some((part) => part.includes(HOLE)))
      throw new InvalidInputError("SYNTAX", "SQL cannot hold a NUL character");
    const statements: Token[][] = [[]];
    for (const token of tokensOfTag(tag, this.dialect ?? "duckdb")) {
      // Spark would put a setting's value there, or nothing.
      if (this.dialect === "spark" && token.kind === "string" && /\$\{[^}\s]+\}/.test(token.sql))
        refuse(
          `the variable in ${token.sql}`,
          " Write a parameter such as :name, and give it in params (--named-param)",
        );
      if (is(token, ";")) statements.push([]);
      else
        statements
          .at(-1)
          ?.push(token.kind === "parameter" ? { ...this.#bind(token.text), offset: token.offset } : token);
    }
    statements.forEach(checkBrackets);
    return statements.filter(({ length }) => length > 0);
  }

  tokens(text: string | Sql): Token[] {
    const [tokens, more] = this.statements(text);
    if (more) throw new InvalidInputError("SYNTAX", "Give one statement at a time, or run a script");
    if (!tokens) throw new InvalidInputError("SYNTAX", "The SQL is empty");
    return tokens;
  }

  expression(text: string | Sql): SqlExpression {
    return this.#whole(text, (cursor) => readExpression(cursor, "an expression"));
  }

  query(text: string | Sql): SqlQuery {
    return this.#whole(text, (cursor) => readQuery(cursor, "distinct"));
  }

  /** For once all that a write has been given is read. */
  assertDialectIsClear(): void {
    if (this.dialect === undefined) refuseSparkisms(this.#fragments.flat());
  }

  /** A value too many means that the others are probably in the wrong places. */
  assertAllUsed(): void {
    if (Array.isArray(this.values) && this.values.length > this.#highest) {
      throw invalidOption(`${this.values.length} parameter(s) were given, but the SQL has ${this.#highest}`);
    }
  }

  #whole<T>(text: string | Sql, read: (cursor: Cursor) => T): T {
    const tokens = this.tokens(text);
    this.#fragments.push(tokens);
    const cursor = new Cursor(tokens, this.dialect);
    const result = read(cursor);
    cursor.expectEnd();
    return result;
  }

  #bind(mark: string): Token {
    const key = mark === "?" ? String(++this.#anonymous) : mark.slice(1);
    const what = `Parameter ${mark === "?" ? `$${key}` : mark}`;
    const advice = `give it in params (${/^\d/.test(key) ? "--param" : "--named-param"}), and `;
    if (!Array.isArray(this.values))
      return valueToken(ownValue(this.values as Record<string, unknown>, key), what, advice);
    this.#highest = Math.max(this.#highest, Number(key) || 0);
    return valueToken(this.values[Number(key) - 1], what, advice);
  }
}
