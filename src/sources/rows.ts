// JavaScript rows reach DuckDB as text in a temporary file, and get their types as CSV cells do.
import { appendFile } from "node:fs/promises";
import {
  bytesIn,
  isList,
  isPlainObject,
  propertiesOf,
  propertyNames,
  TypedText,
} from "../duckdb/js-values.js";
import { checkNesting, dateText, unsupportedValue } from "../duckdb/literals.js";
import { quotePaths, quoteText, requireWellFormed } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { TEXT } from "../duckdb/types.js";
import { InvalidInputError, present } from "../errors.js";
import { onDisk } from "../storage/local.js";
import { escapeBytes } from "../table/scalar.js";
import { HeldSource } from "./held.js";
import { mergeShapes, type Shape, typeOfShape } from "./shape.js";
import { givenColumnName, type StagedSource, type UnsafeInteger } from "./staged.js";
import { isUnsafeInteger, noteUnsafeIntegers } from "./unsafe-integers.js";

const LABEL = "the source rows";
const FLUSH_CHARACTERS = 1 << 20;

function numberText(value: number): string {
  if (Object.is(value, -0)) return "-0.0";
  // The exponent marks digits as lost, so that no integer column takes them.
  return isUnsafeInteger(value) ? value.toExponential() : String(value);
}

function scalarText(value: unknown): string | undefined {
  if (typeof value === "string") return requireWellFormed(value);
  if (typeof value === "number") return numberText(value);
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (value instanceof Date) return dateText(value);
  if (value instanceof TypedText) return value.text;
  const bytes = bytesIn(value);
  return bytes && escapeBytes(bytes);
}

function jsonText(value: unknown, depth: number): string {
  checkNesting(depth);
  if (value === null || value === undefined) return "null";
  const text = scalarText(value);
  if (text !== undefined) {
    const isBare =
      typeof value === "number"
        ? Math.abs(value) <= Number.MAX_SAFE_INTEGER
        : typeof value === "bigint" || typeof value === "boolean";
    return isBare ? text : JSON.stringify(text);
  }
  if (isList(value)) return `[${Array.from(value, (item) => jsonText(item, depth + 1)).join(",")}]`;
  if (!(value instanceof Map) && !isPlainObject(value)) throw unsupportedValue(value);
  const entries: [unknown, unknown][] = value instanceof Map ? [...value] : propertiesOf(value);
  const members = entries.map(([key, item]) => {
    if (key === null || key === undefined)
      throw new InvalidInputError("INVALID_VALUE", "A map's key cannot be NULL");
    return `${JSON.stringify(scalarText(key) ?? jsonText(key, depth + 1))}:${jsonText(item, depth + 1)}`;
  });
  return `{${members.join(",")}}`;
}

function shapeOfAll(values: Iterable<unknown>): Shape {
  let shape: Shape;
  for (const value of values) shape = mergeShapes(shape, shapeOf(value));
  return shape;
}

function shapeOf(value: unknown): Shape {
  if (value === null || value === undefined) return undefined;
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? "long" : "double";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "long" : "double";
  if (value instanceof Date) return "timestamptz";
  if (value instanceof TypedText)
    return value.type.kind === "decimal" || value.type.kind === "fixed" ? "double" : value.type.kind;
  if (bytesIn(value)) return "binary";
  if (value instanceof Float32Array) return { kind: "list", element: "float" };
  if (value instanceof Float64Array) return { kind: "list", element: "double" };
  if (isList(value)) return { kind: "list", element: shapeOfAll(value) };
  if (value instanceof Map)
    return { kind: "map", key: shapeOfAll(value.keys()), value: shapeOfAll(value.values()) };
  return {
    kind: "struct",
    fields: new Map(propertiesOf(value).map(([name, item]) => [name, shapeOf(item)])),
  };
}

interface EncodedColumn {
  readonly key: string;
  readonly unsafe: Map<string, UnsafeInteger>;
  shape: Shape;
  givenRows: number;
}

class RowEncoder {
  readonly columns = new Map<string, EncodedColumn>();
  longestLine = 0;
  rows = 0;

  constructor(readonly marksNulls: boolean) {}

  line(row: unknown): string {
    this.rows++;
    if (!isPlainObject(row))
      throw new InvalidInputError("INVALID_SOURCE", `Row ${this.rows} of the source is not an object`);
    let cells = "";
    for (const name of propertyNames(row)) cells += this.#cell(name, row[name]);
    this.longestLine = Math.max(this.longestLine, cells.length);
    return `{${cells.slice(1)}}\n`;
  }

  #cell(name: string, value: unknown): string {
    let column = this.columns.get(name);
    if (!column)
      this.columns.set(
        name,
        (column = { key: `c${this.columns.size}`, unsafe: new Map(), shape: undefined, givenRows: 0 }),
      );
    if (value === undefined) return "";
    column.givenRows++;
    if (value === null) return this.marksNulls ? `,"null_${column.key}":true` : "";
    try {
      const text = scalarText(value) ?? jsonText(value, 0);
      column.shape = mergeShapes(column.shape, shapeOf(value));
      // The exponent spares most nested values a second walk.
      if (typeof value !== "string" && text.includes("e+"))
        noteUnsafeIntegers(column.unsafe, value, this.rows);
      return `,"${column.key}":${JSON.stringify(text)}`;
    } catch (error) {
      if (!(error instanceof InvalidInputError)) throw error;
      throw new InvalidInputError(
        error.code,
        `${error.message} (column "${name}", row ${this.rows} of ${LABEL})`,
      );
    }
  }
}

export async function stageRows(
  session: Session,
  rows: Iterable<unknown> | AsyncIterable<unknown>,
  notesAbsence: boolean,
): Promise<HeldSource> {
  const file = session.tempFile(".jsonl");
  const encoder = new RowEncoder(notesAbsence);
  let pending = "";
  const flush = async (): Promise<void> => {
    await onDisk("write", file, () => appendFile(file, pending));
    pending = "";
    session.signal?.throwIfAborted();
  };
  const isFullAfter = (row: unknown): boolean => (pending += encoder.line(row)).length > FLUSH_CHARACTERS;
  if (Symbol.iterator in rows) {
    for (const row of rows) if (isFullAfter(row)) await flush();
  } else {
    for await (const row of rows) if (isFullAfter(row) || session.signal?.aborted) await flush();
  }
  await flush();

  const names = [...encoder.columns.keys()];
  if (names.length === 0) {
    if (encoder.rows === 0) return HeldSource.empty(session, { label: LABEL });
    throw new InvalidInputError("INVALID_SOURCE", "The source's rows have no properties");
  }
  return new HeldSource(session, names, { label: LABEL }, (_, used) =>
    readEncoded(session, file, encoder, used),
  );
}

async function readEncoded(
  session: Session,
  file: string,
  encoder: RowEncoder,
  names: readonly string[],
): Promise<StagedSource> {
  const columns = names.map((name, index) => {
    const column = present(encoder.columns.get(name));
    const hasGaps = encoder.marksNulls && column.givenRows < encoder.rows;
    return { ...column, name, givenColumn: hasGaps ? givenColumnName(index) : undefined };
  });
  const gapped = columns.filter(({ givenColumn }) => givenColumn);
  const types = [
    ...columns.map(({ key }) => `${key}: 'VARCHAR'`),
    ...gapped.map(({ key }) => `null_${key}: 'BOOLEAN'`),
  ];
  const cells = [
    ...columns.map(({ key }, index) => `encoded.${key} AS c${index}`),
    ...gapped.map(
      ({ key, givenColumn = "" }) =>
        `encoded.${key} IS NOT NULL OR null_${key} IS NOT NULL AS ${givenColumn}`,
    ),
  ];
  const table = await session.materialize(
    "source",
    `SELECT ${cells.join(", ")} FROM read_json(${quotePaths([file])}, format = 'newline_delimited', records = true, hive_partitioning = false,
       maximum_object_size = ${3 * encoder.longestLine + FLUSH_CHARACTERS},
       columns = {${types.join(", ")}}) encoded`,
  );
  return {
    table,
    columns: columns.map(({ name, shape, givenColumn, unsafe }) => ({
      name,
      unsafeIntegers: [...unsafe.values()],
      givenColumn,
      type: TEXT,
      isMixed: shape === "mixed",
      guess: shape === "double" ? "numbers" : shape ? typeOfShape(shape) : "null",
    })),
    label: LABEL,
  };
}

/** A value to assign, as the text that it would be in a source row, so that the column's type reads it alike. */
export function dataLiteral(value: unknown): string {
  return value === null ? "NULL" : quoteText(scalarText(value) ?? jsonText(value, 0));
}
