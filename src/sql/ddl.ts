// Column definitions, in DuckDB's spelling or Spark's.
import { MAX_NESTING } from "../duckdb/literals.js";
import { isHelperName, quoteName } from "../duckdb/quote.js";
import { sqlType } from "../duckdb/types.js";
import { InvalidInputError, invalidSchema, UnsupportedFeatureError } from "../errors.js";
import type { Check } from "../table/definition.js";
import {
  allFields,
  childrenOf,
  type DataType,
  type Field,
  findNamed,
  foldName,
  holdsVariant,
  type Identity,
  newField,
  numberFields,
  repeatedName,
  requireNamed,
  type Schema,
  type SimpleKind,
} from "../table/schema.js";
import { Cursor } from "./cursor.js";
import { type Dialect, is, isText, renderForSpark, tokenize } from "./tokens.js";
import type { ColumnPath, GivenDefault } from "./tree.js";

/** Longer phrases come before those that they start with. */
const SPELLINGS: readonly (readonly [SimpleKind, string])[] = [
  ["boolean", "BOOLEAN,BOOL"],
  ["byte", "TINYINT,BYTE"],
  ["short", "SMALLINT,SHORT"],
  ["int", "INTEGER,INT"],
  ["long", "BIGINT,LONG"],
  ["float", "FLOAT,REAL"],
  ["double", "DOUBLE PRECISION,DOUBLE"],
  ["date", "DATE"],
  ["time", "TIME"],
  ["timestamptz", "TIMESTAMPTZ,TIMESTAMP_LTZ,TIMESTAMP WITH TIME ZONE"],
  ["timestamp", "TIMESTAMP WITHOUT TIME ZONE,TIMESTAMP,TIMESTAMP_NTZ,DATETIME"],
  ["timestamp_ns", "TIMESTAMP_NS"],
  ["timestamptz_ns", "TIMESTAMPTZ_NS"],
  ["string", "VARCHAR,STRING,TEXT"],
  ["uuid", "UUID"],
  ["binary", "BLOB,BINARY,BYTEA"],
];

const MAX_TEXT_LENGTH = 2 ** 31 - 1;

/** What the definition of a table's columns says. */
export interface Columns {
  readonly schema: Schema;
  readonly key: readonly string[];
  readonly checks: readonly Check[];
}

export function wholeNumber(cursor: Cursor, what: string, minimum: number, maximum: number): number {
  const value = Number(cursor.take(what, "number").text);
  if (Number.isInteger(value) && value >= minimum && value <= maximum) return value;
  throw invalidSchema(`${what} must be a whole number from ${minimum} to ${maximum}, not ${value}`);
}

function decimal(cursor: Cursor): DataType {
  if (!cursor.sees("(") && cursor.dialect === "spark") return { kind: "decimal", precision: 10, scale: 0 };
  // DuckDB and Spark disagree on what a bare DECIMAL is.
  if (!cursor.sees("(")) throw invalidSchema("DECIMAL needs a precision and a scale, as in DECIMAL(12,2)");
  return cursor.bracketed(() => {
    const precision = wholeNumber(cursor, "A decimal's precision", 1, 38);
    return {
      kind: "decimal",
      precision,
      scale: cursor.accept(",") ? wholeNumber(cursor, "A decimal's scale", 0, precision) : 0,
    };
  });
}

function baseType(cursor: Cursor, depth: number): DataType {
  const inside = <T>(content: () => T): T =>
    cursor.sees("<") ? cursor.bracketed(content, "<", ">") : cursor.bracketed(content);
  if (cursor.accept("DECIMAL") || cursor.accept("NUMERIC")) return decimal(cursor);
  if (
    cursor.dialect === "spark" &&
    !cursor.sees("TIMESTAMP WITH") &&
    !cursor.sees("TIMESTAMP WITHOUT") &&
    cursor.accept("TIMESTAMP")
  )
    return { kind: "timestamptz" };
  if (cursor.accept("FIXED"))
    return {
      kind: "fixed",
      length: cursor.bracketed(() => wholeNumber(cursor, "A fixed length", 1, MAX_TEXT_LENGTH)),
    };
  if (cursor.accept("STRUCT"))
    return { kind: "struct", fields: inside(() => cursor.list(() => column(cursor, depth + 1))) };
  if (cursor.accept("ARRAY") || cursor.accept("LIST"))
    return { kind: "list", element: inside(() => field(cursor, "element", depth + 1)) };
  if (cursor.accept("MAP")) {
    return inside(() => {
      const key = { ...field(cursor, "key", depth + 1), required: true };
      if (holdsVariant(key)) throw invalidSchema("A map's key cannot be a VARIANT");
      cursor.expect(",");
      return { kind: "map", key, value: field(cursor, "value", depth + 1) };
    });
  }
  const [kind] =
    SPELLINGS.find(([, phrases]) => phrases.split(",").some((phrase) => cursor.accept(phrase))) ?? [];
  if (!kind) throw invalidSchema(`"${cursor.name("a type")}" is not a type that a table can hold`);
  if (cursor.sees("("))
    throw new UnsupportedFeatureError(`A length or precision for ${sqlType({ kind })} is not supported`);
  return { kind };
}

/** The types that expressions see as text, but for plain text itself. */
function textLike(cursor: Cursor, name: string): Field | undefined {
  if (cursor.accept("VARIANT")) return { ...newField(name, { kind: "string" }), storedAs: "variant" };
  const isPadded = cursor.sees("CHAR (");
  if (!isPadded && !cursor.sees("VARCHAR (")) return undefined;
  cursor.name("a type");
  const limit = cursor.bracketed(() => wholeNumber(cursor, "A text's length", 1, MAX_TEXT_LENGTH));
  return { ...newField(name, { kind: "string" }), textLength: { limit, isPadded } };
}

/** A field of the type that comes next. */
export function typedField(cursor: Cursor, name: string, depth = 0): Field {
  const tooDeep = (): InvalidInputError =>
    new InvalidInputError("LIMIT_EXCEEDED", `A type is nested more than ${MAX_NESTING} deep`);
  if (depth > MAX_NESTING) throw tooDeep();
  let typed = textLike(cursor, name) ?? newField(name, baseType(cursor, depth));
  for (let level = depth; cursor.accept("[ ]"); level++) {
    if (level > MAX_NESTING) throw tooDeep();
    typed = newField(name, { kind: "list", element: { ...typed, name: "element", physicalName: "element" } });
  }
  return typed;
}

/** Takes NOT NULL or COMMENT, if one comes next. */
function plainOption(cursor: Cursor): Partial<Field> | undefined {
  if (cursor.accept("NOT NULL")) return { required: true };
  if (cursor.accept("NULL")) return {};
  return cursor.accept("COMMENT") ? { comment: cursor.text("a quoted comment") } : undefined;
}

function field(cursor: Cursor, name: string, depth: number): Field {
  let defined = typedField(cursor, name, depth);
  for (let option; (option = plainOption(cursor));) defined = { ...defined, ...option };
  return defined;
}

function column(cursor: Cursor, depth: number): Field {
  const name = cursor.name("a field's name");
  cursor.accept(":");
  return field(cursor, name, depth);
}

export function givenDefault(cursor: Cursor): GivenDefault {
  const tokens = cursor.tokensUntil(
    "a default",
    ",",
    "NOT NULL",
    "COMMENT",
    "PRIMARY KEY",
    "CHECK",
    "CONSTRAINT",
  );
  const [only] = tokens.length === 1 ? tokens : [];
  const isLiteral = only !== undefined && isText(only);
  return {
    writeDefault: isLiteral ? only.text : undefined,
    defaultExpression: isLiteral || is(only, "NULL") ? undefined : renderForSpark(tokens),
  };
}

export function storedExpression(cursor: Cursor): string {
  return renderForSpark(cursor.bracketed(() => cursor.tokensUntil("an expression")));
}

function identity(cursor: Cursor, { name, type }: Field, allowsExplicit: boolean): Identity {
  const long = (): bigint => {
    const text = (cursor.accept("-") ? "-" : "") + cursor.take("a whole number", "number").text;
    if (/^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return BigInt(text);
    throw invalidSchema(`The identity column "${name}" needs a BIGINT, not ${text}`);
  };
  const numbers = (): Pick<Identity, "start" | "step"> => ({
    start: cursor.accept("START WITH") ? long() : 1n,
    step: cursor.accept("INCREMENT BY") ? long() : 1n,
  });
  const { start, step } = cursor.sees("(") ? cursor.bracketed(numbers) : { start: 1n, step: 1n };
  if (type.kind !== "long" || step === 0n)
    throw invalidSchema(`The identity column "${name}" must be a BIGINT, with a step other than 0`);
  return { start, step, allowsExplicit };
}

function columnOption(cursor: Cursor, defined: Field): Partial<Field> | undefined {
  if (cursor.accept("DEFAULT")) return givenDefault(cursor);
  if (cursor.accept("GENERATED BY DEFAULT AS IDENTITY")) return { identity: identity(cursor, defined, true) };
  if (cursor.accept("GENERATED ALWAYS AS IDENTITY")) return { identity: identity(cursor, defined, false) };
  if (cursor.accept("GENERATED ALWAYS AS")) return { generatedAs: storedExpression(cursor) };
  if (cursor.sees("UNIQUE"))
    throw new UnsupportedFeatureError(`UNIQUE is not supported in the definition of "${defined.name}"`);
  return plainOption(cursor);
}

/** What follows a column's name. `acceptRule` takes a rule of the whole table, if one comes next. */
export function columnDefinition(cursor: Cursor, name: string, acceptRule = (): boolean => false): Field {
  cursor.accept(":");
  let defined = typedField(cursor, name);
  for (let option; (option = acceptRule() ? {} : columnOption(cursor, defined));)
    defined = { ...defined, ...option };
  const sources = [defined.writeDefault ?? defined.defaultExpression, defined.generatedAs, defined.identity];
  if (sources.filter((source) => source !== undefined).length > 1)
    throw invalidSchema(`"${name}" can have only one of a default, an expression and an identity`);
  if (holdsVariant(defined) && sources.some((source) => source !== undefined))
    throw invalidSchema(`The variant in "${name}" can have neither a default nor an expression`);
  return defined;
}

export function checkNames(columns: Schema): void {
  for (const siblings of [columns, ...allFields(columns).map(({ type }) => childrenOf(type))]) {
    const names = siblings.map(({ name }) => name);
    names.forEach(quoteName);
    // Spark ignores the case of every letter, and opens no table with two such names.
    const repeated = repeatedName(names, (name) => name.toLowerCase());
    if (repeated !== undefined)
      throw invalidSchema(`Two columns or fields are named "${repeated}", ignoring case`);
    const reserved = names.find(isHelperName);
    if (reserved !== undefined) throw invalidSchema(`The name "${reserved}" is reserved`);
  }
}

/** Checks the names, and numbers the fields. */
export function finishSchema(columns: Schema): Schema {
  if (columns.length === 0)
    throw invalidSchema("A table needs a column, and the source has none; give a schema");
  checkNames(columns);
  return numberFields(columns);
}

/** `more` is asked for further columns once the list has ended. */
export function readColumns(cursor: Cursor, more = (): Field[] => []): Columns {
  const keys: string[][] = [];
  const checks: Check[] = [];
  const acceptRule = (owner: string | undefined): boolean => {
    if (cursor.accept("PRIMARY KEY")) {
      keys.push(
        owner === undefined ? cursor.bracketed(() => cursor.list(() => cursor.name("a column"))) : [owner],
      );
      return true;
    }
    // A column may be called `constraint` or `check`.
    const isNamed = cursor.sees("CONSTRAINT") && is(cursor.peek(2), "CHECK");
    if (!isNamed && !cursor.sees("CHECK (")) return false;
    const name = cursor.accept("CONSTRAINT") ? cursor.name("a name") : `check_${checks.length + 1}`;
    cursor.expect("CHECK");
    checks.push({ name: foldName(name), expression: storedExpression(cursor) });
    return true;
  };
  const columns = cursor.list(() => {
    if (acceptRule(undefined)) return [];
    const name = cursor.name("a column's name");
    return [columnDefinition(cursor, name, () => acceptRule(name))];
  });
  columns.push(more());
  if (keys.length > 1)
    throw invalidSchema("A table has one PRIMARY KEY; list its columns: PRIMARY KEY (a, b)");
  const repeated = repeatedName(checks.map(({ name }) => name));
  if (repeated !== undefined) throw invalidSchema(`Two constraints are named "${repeated}"`);
  const schema = finishSchema(columns.flat());
  const key = keys.flat().map((name) => requireNamed(schema, name, "The table").name);
  return {
    schema: schema.map((own) => (key.includes(own.name) ? { ...own, required: true } : own)),
    key,
    checks,
  };
}

export function parseColumns(text: string, dialect?: Dialect): Columns {
  const cursor = new Cursor(tokenize(text, dialect), dialect);
  return readColumns(cursor, () => {
    cursor.expectEnd();
    return [];
  });
}

/** Follows names through structs. */
export function resolvePath(schema: Schema, names: readonly string[]): Field[] {
  const path: Field[] = [];
  for (const name of names) {
    const parent = path.at(-1);
    const siblings = !parent ? schema : parent.type.kind === "struct" ? parent.type.fields : [];
    path.push(requireNamed(siblings, name, parent ? `"${parent.name}"` : "The table"));
  }
  return path;
}

/** The names on the way to a column or field. */
export function namesOf(schema: Schema, path: ColumnPath): readonly string[] {
  return typeof path !== "string" ? path : findNamed(schema, path) ? [path] : path.split(".");
}
