// Column definitions and partition fields, in DuckDB's spelling or Spark's.
import { MAX_NESTING } from "../engine/literals.js";
import { isHelperName, quoteName } from "../engine/quote.js";
import { sqlType } from "../engine/types.js";
import { InvalidInputError, UnsupportedFeatureError } from "../errors.js";
import { acceptsType, type PartitionField, partitionText, type Transform } from "../table/partitioning.js";
import {
  allFields,
  childrenOf,
  type DataType,
  type Field,
  findNamed,
  foldName,
  leavesOf,
  newField,
  numberFields,
  repeatedName,
  requireNamed,
  type Schema,
  type SimpleKind,
} from "../table/schema.js";
import { Cursor } from "./cursor.js";
import { tokenize } from "./tokens.js";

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

function invalidSchema(message: string): InvalidInputError {
  return new InvalidInputError("INVALID_SCHEMA", message);
}

function wholeNumber(cursor: Cursor, what: string, minimum: number, maximum: number): number {
  const value = Number(cursor.take(what, "number").text);
  if (Number.isInteger(value) && value >= minimum && value <= maximum) return value;
  throw invalidSchema(`${what} must be a whole number from ${minimum} to ${maximum}, not ${value}`);
}

function decimal(cursor: Cursor): DataType {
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
  if (cursor.accept("STRUCT"))
    return { kind: "struct", fields: inside(() => cursor.list(() => column(cursor, depth + 1))) };
  if (cursor.accept("ARRAY") || cursor.accept("LIST"))
    return { kind: "list", element: inside(() => field(cursor, "element", depth + 1)) };
  if (cursor.accept("MAP")) {
    return inside(() => {
      const key = { ...field(cursor, "key", depth + 1), required: true };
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

function field(cursor: Cursor, name: string, depth: number): Field {
  let type = depth > MAX_NESTING ? undefined : baseType(cursor, depth);
  for (let level = depth; type && cursor.accept("[ ]"); level++) {
    type = level > MAX_NESTING ? undefined : { kind: "list", element: newField("element", type) };
  }
  if (!type) throw new InvalidInputError("LIMIT_EXCEEDED", `A type is nested more than ${MAX_NESTING} deep`);
  const required = cursor.accept("NOT NULL");
  if (!required) cursor.accept("NULL");
  const feature = ["DEFAULT", "PRIMARY KEY", "UNIQUE", "CHECK", "GENERATED", "COMMENT"].find((phrase) =>
    cursor.sees(phrase),
  );
  if (feature)
    throw new UnsupportedFeatureError(`${feature} is not supported in the definition of "${name}"`);
  return newField(name, type, required);
}

function column(cursor: Cursor, depth: number): Field {
  const name = cursor.name("a column's name");
  cursor.accept(":");
  return field(cursor, name, depth);
}

/** Checks the names, and numbers the fields. */
export function finishSchema(columns: Schema): Schema {
  if (columns.length === 0)
    throw invalidSchema("A table needs a column, and the source has none; give a schema");
  for (const siblings of [columns, ...allFields(columns).map(({ type }) => childrenOf(type))]) {
    const names = siblings.map(({ name }) => name);
    names.forEach(quoteName);
    const repeated = repeatedName(names);
    if (repeated !== undefined)
      throw invalidSchema(`Two columns or fields are named "${repeated}", ignoring case`);
    const reserved = names.find(isHelperName);
    if (reserved !== undefined) throw invalidSchema(`The name "${reserved}" is reserved`);
  }
  return numberFields(columns);
}

export function parseSchema(text: string): Schema {
  const cursor = new Cursor(tokenize(text));
  const columns = cursor.list(() => column(cursor, 0));
  cursor.expectEnd();
  return finishSchema(columns);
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

function transformCall(cursor: Cursor, name: string): { transform: Transform; names: string[] } {
  const kind = (["identity", "void", "year", "month", "day", "hour", "bucket", "truncate"] as const).find(
    (known) => [known, `${known}s`].includes(foldName(name)),
  );
  if (!kind) throw invalidSchema(`"${name}" is not a partition transform`);
  if (kind !== "bucket" && kind !== "truncate")
    return { transform: { kind }, names: cursor.path("a column") };
  const size = (): number => wholeNumber(cursor, `The size for ${kind}`, 1, 2 ** 31 - 1);
  // Spark takes the two arguments in either order.
  const leadingSize = cursor.peek()?.kind === "number" ? size() : undefined;
  if (leadingSize) cursor.expect(",");
  const names = cursor.path("a column");
  if (!leadingSize) cursor.expect(",");
  return { transform: { kind, size: leadingSize ?? size() }, names };
}

function partitionField(schema: Schema, text: string): PartitionField {
  let parsed: { transform: Transform; names: string[] } = { transform: { kind: "identity" }, names: [text] };
  if (!findNamed(schema, text)) {
    const cursor = new Cursor(tokenize(text));
    const names = cursor.path("a column or a transform");
    parsed = cursor.sees("(")
      ? cursor.bracketed(() => transformCall(cursor, names.join(".")))
      : { ...parsed, names };
    cursor.expectEnd();
  }
  const target = resolvePath(schema, parsed.names).at(-1);
  const source = leavesOf(schema).find((leaf) => leaf.field === target);
  if (source && acceptsType(parsed.transform, source.type)) return { source, transform: parsed.transform };
  throw invalidSchema(
    `Cannot partition by ${text}, since the column is ${target ? sqlType(target.type) : "absent"}`,
  );
}

export function parsePartitioning(schema: Schema, texts: readonly string[]): PartitionField[] {
  const fields = texts.map((text) => partitionField(schema, text));
  const repeated = repeatedName(fields.map(partitionText));
  if (repeated !== undefined) throw invalidSchema(`The table is partitioned by ${repeated} twice`);
  return fields;
}
