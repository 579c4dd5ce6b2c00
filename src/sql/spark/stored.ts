// The Spark SQL that a table stores: constraints, generated columns and defaults.
import { quoteName } from "../../duckdb/quote.js";
import { InvalidInputError, invalidSchema, LakemergeError, UnsupportedFeatureError } from "../../errors.js";
import type { DataType, Field, Schema } from "../../table/schema.js";
import { Cursor } from "../cursor.js";
import { tokenize } from "../tokens.js";
import { assigned } from "./assignment.js";
import { cast } from "./casts.js";
import { columnValue } from "./queries/columns.js";
import { valueOf } from "./queries/expressions.js";
import type { Column } from "./queries/names.js";
import { refuse } from "./refusal.js";
import { parseExpression } from "./syntax/query-parser.js";
import { holds } from "./syntax/tree.js";
import { newTranslation } from "./translate.js";
import { isAtomic, typeOfField } from "./types.js";
import { castSql, isVolatile, readsClock } from "./value.js";

export interface Translation {
  /** Parenthesised DuckDB SQL of the type that was asked for. It names columns unqualified. */
  readonly sql: string;
  /** The top-level columns that it reads. */
  readonly columns: readonly Field[];
  readonly readsClock: boolean;
}

const MAX_LENGTH = 20_000;

function translate(text: string, schema: Schema, type: DataType): Translation {
  if (text.length > MAX_LENGTH)
    throw new InvalidInputError("LIMIT_EXCEEDED", `Spark SQL is longer than ${MAX_LENGTH} characters`);
  const cursor = new Cursor(tokenize(text, "spark"), "spark");
  const { node } = parseExpression(cursor);
  cursor.expectEnd();
  if (holds(node, (inner) => "query" in inner)) refuse("a subquery");
  const fields = new Map(
    schema.map((field): [Column, Field] => [
      { name: field.name, qualifier: undefined, value: columnValue(quoteName(field.name), field) },
      field,
    ]),
  );
  const used = new Set<Column>();
  const value = valueOf(node, {
    translation: newTranslation(new Map(), (use) => used.add(use)),
    columns: [...fields.keys()],
  });
  if (isVolatile(value)) refuse("a random value");
  const to = typeOfField({ type });
  // Spark lets a default be a constant of another type, as in DEFAULT '2024-01-31'.
  const isLenient = to.kind !== "boolean" && isAtomic(to) && isAtomic(value.type) && value.isConstant;
  const result = isLenient
    ? cast(value, to)
    : assigned(value, to, { isByPosition: true, castsText: false, owner: "its result" });
  return {
    sql: `(${castSql(result.sql, to)})`,
    columns: [...used].flatMap((column) => fields.get(column) ?? []),
    readsClock: readsClock(value),
  };
}

/** `owner` is for messages, such as `the CHECK constraint "positive"`. The result is assigned to the type `to`. */
export function translateSparkSql(text: string, schema: Schema, to: DataType, owner: string): Translation {
  try {
    return translate(text, schema, to);
  } catch (error) {
    if (!(error instanceof LakemergeError)) throw error;
    const message = `${error.message}, in ${owner}: ${text.length > 200 ? `${text.slice(0, 200)}…` : text}`;
    // What another engine has stored is probably right, and we lack its syntax.
    if (error.code === "SYNTAX" || !(error instanceof InvalidInputError))
      throw new UnsupportedFeatureError(message);
    throw error.code === "INVALID_STATEMENT"
      ? invalidSchema(message)
      : new InvalidInputError(error.code, message);
  }
}
