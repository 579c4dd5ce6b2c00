// A typed piece of DuckDB SQL, and the ways to combine pieces in Spark's order of evaluation.
import { createHash } from "node:crypto";
import { raiseSql } from "../../duckdb/failures.js";
import { helperName, quoteText } from "../../duckdb/quote.js";
import { SPARK_FUNCTION, type SparkFunction, STABLE_ERROR } from "../../duckdb/spark/names.js";
import { refuse } from "./refusal.js";
import { engineTypeSql, type SparkType } from "./types.js";

export interface Value {
  /** Needs no parentheses, and has exactly the DuckDB type that matches `type`. */
  readonly sql: string;
  readonly type: SparkType;
  /** If so, it must run only for the rows for which Spark runs it. */
  readonly canFail: boolean;
  /** A name or a literal, which costs nothing to repeat. */
  readonly isAtom?: boolean;
  /** Of a string, integer or boolean literal. */
  readonly literal?: string | bigint | boolean;
  /** Whether it reads no column. Known for whole operands only. */
  readonly isConstant?: boolean;
  /** Of a CHAR(n) column. */
  readonly paddedLength?: number;
}

type Texts<Values extends readonly Value[]> = { [Index in keyof Values]: string };

export function castSql(sql: string, type: SparkType): string {
  return type.kind === "void" ? "NULL" : `CAST(${sql} AS ${engineTypeSql(type)})`;
}

export function atom(sql: string, type: SparkType): Value {
  return { sql, type, canFail: false, isAtom: true };
}

/** For SQL that holds each operand once, and that fails only if one of them does. */
export function derived(sql: string, type: SparkType, operands: readonly Value[]): Value {
  return { sql: `(${sql})`, type, canFail: operands.some(({ canFail }) => canFail) };
}

/** Starts the SQL of every subquery, which DuckDB takes in no lambda. */
export const SUBQUERY = "(/* subquery */ ";

/** Repeating this much text is harmless. A constant may be longer, since pruning cannot see into a lambda. */
const REPEATED_LENGTH = { constant: 2000, other: 60 };
const MAX_LENGTH = 4_000_000;

/** Named after some text, so that a name can hide only one of the same value. */
function nameAfter(text: string): string {
  return helperName(createHash("sha256").update(text).digest("hex").slice(0, 12));
}

/** Evaluates a value once for `use`, which may repeat it. Repeating its text would grow exponentially. */
export function shared(value: Value, use: (value: Value) => Value): Value {
  if (value.isAtom) return use(value);
  const name = nameAfter(value.sql);
  const body = use({ ...value, ...atom(name, value.type) });
  const isShort = value.sql.length <= REPEATED_LENGTH[value.isConstant ? "constant" : "other"];
  // DuckDB takes no error() inside TRY.
  const isTried = body.sql.includes("TRY(") && value.sql.includes("error(");
  if (!body.sql.includes(SUBQUERY) && (!isShort || isTried || isVolatile(value)))
    return derived(`invoke(lambda ${name}: ${body.sql}, ${value.sql})`, body.type, [value, body]);
  const pieces = body.sql.split(name);
  if (pieces.length * value.sql.length > MAX_LENGTH) refuse("so large an expression around a subquery");
  return derived(pieces.join(value.sql), body.type, [value, body]);
}

/** Outside its strings and names. */
function calls({ sql }: Value, functions: RegExp): boolean {
  return functions.test(sql) && functions.test(sql.replace(/'[^']*'|"[^"]*"/g, ""));
}

export function isVolatile(value: Value): boolean {
  return calls(value, /\b(random|uuid)\(\)/);
}

export function readsClock(value: Value): boolean {
  return calls(value, /\b(now|current_date)\(\)/);
}

/** An array with another value in the place of each element. */
export function mapped(list: Value, element: SparkType, build: (element: Value) => Value): Value {
  const name = nameAfter(`an element of ${list.sql}`);
  const body = build(atom(name, element));
  return derived(
    `list_transform(${list.sql}, lambda ${name}: ${body.sql})`,
    { kind: "list", element: body.type },
    [list, body],
  );
}

export function listed(values: readonly Value[]): string {
  return values.map(({ sql }) => sql).join(", ");
}

/** As in Spark, an operand that is NULL makes the result NULL, and those after it do not run. */
function inOrder(
  operands: readonly Value[],
  mustShare: boolean,
  finish: (operands: readonly Value[]) => Value,
  index = 0,
): Value {
  const operand = operands[index];
  if (!operand) return finish(operands);
  const isGate = operands.slice(index + 1).some(({ canFail }) => canFail);
  if (!isGate && !mustShare) return inOrder(operands, mustShare, finish, index + 1);
  return shared(operand, (named) => {
    const rest = inOrder(operands.with(index, named), mustShare, finish, index + 1);
    if (!isGate) return rest;
    return derived(`CASE WHEN ${named.sql} IS NOT NULL THEN ${rest.sql} END`, rest.type, [rest]);
  });
}

/** An operation that cannot fail. Its SQL holds each operand once, and is NULL if one is. */
export function total<const Values extends readonly Value[]>(
  type: SparkType,
  operands: Values,
  build: (...texts: Texts<Values>) => string,
): Value {
  return inOrder(operands, false, (ready) =>
    derived(build(...(ready.map(({ sql }) => sql) as Texts<Values>)), type, ready),
  );
}

/** An operation that may fail. Its SQL may repeat operands, runs only if none is NULL, and is cast to `type`. */
export function partial<const Values extends readonly Value[]>(
  type: SparkType,
  operands: Values,
  build: (...texts: Texts<Values>) => string,
): Value {
  return inOrder(operands, true, (ready) => {
    const texts = ready.map(({ sql }) => sql);
    const arePresent = texts.map((sql) => `${sql} IS NOT NULL`).join(" AND ") || "true";
    const result = castSql(build(...(texts as Texts<Values>)), type);
    return { sql: `(CASE WHEN ${arePresent} THEN ${result} END)`, type, canFail: true };
  });
}

/** The like, for an operation that cannot fail. */
export function repeating<const Values extends readonly Value[]>(
  type: SparkType,
  operands: Values,
  build: (...texts: Texts<Values>) => string,
): Value {
  return { ...partial(type, operands, build), canFail: operands.some(({ canFail }) => canFail) };
}

/** SQL that fails the query. Each `?` in the message shows one of the operands. */
export function failure(code: "BAD_CAST" | "INVALID_VALUE", message: string, ...operands: string[]): string {
  const parts = message
    .split("?")
    .flatMap((part, index) => [quoteText(part), ...operands.slice(index, index + 1)]);
  return raiseSql(code, ...parts);
}

export function withStableErrors(sql: string): string {
  return sql.replace(/'[^']*'|"[^"]*"|\berror(?=\()/g, (piece) => (piece === "error" ? STABLE_ERROR : piece));
}

/** SQL that fails the query on a value for which Spark has a result that we cannot be sure of. */
export function unfollowed(what: string, ...operands: string[]): string {
  return failure("INVALID_VALUE", `lakemerge cannot ${what} as Spark does`, ...operands);
}

/** SQL for text that JavaScript computes from text, where SQL cannot follow Spark. */
export function computed(name: SparkFunction, argument: string, setting = ""): string {
  return `${SPARK_FUNCTION}('${name}', ${argument}, ${quoteText(setting)})`;
}

export function provided(condition: string, result: string, otherwise: string): string {
  return `CASE WHEN ${condition} THEN ${result} ELSE ${otherwise} END`;
}
