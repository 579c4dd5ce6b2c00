// Parquet's binary encoding of a variant, from JSON text. Numbers keep every digit, which DuckDB's own conversion does not.
import { MAX_JSON_DEPTH } from "../util/json.js";

export interface Variant {
  /** The names of its objects' fields. */
  readonly metadata: Buffer;
  readonly value: Buffer;
}

/** The names and indexes that lead to a value. */
export type VariantPath = readonly (string | number)[];

const [PRIMITIVE, SHORT_STRING, OBJECT, ARRAY] = [0, 1, 2, 3];
const TYPES = { null: 0, true: 1, false: 2, int8: 3, double: 7, decimal4: 8, string: 16 };
const VERSION = 1;
const MAX_SHORT_STRING_BYTES = 63;
const INTEGER_BYTES = [1, 2, 4, 8];
/** The digits that a decimal of 4, 8 and 16 bytes holds. */
const DECIMAL_DIGITS = [9, 18, 38];
/** In text that is known to be JSON, commas and colons say nothing. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s,:[\]{}"]+|[[\]{}]/g;

const header = (basicType: number, rest: number): Buffer => Buffer.of(basicType | (rest << 2));
const bytesFor = (greatest: number): number => Math.max(1, Math.ceil((32 - Math.clz32(greatest)) / 8));

function packed(numbers: readonly number[], width: number): Buffer {
  const bytes = Buffer.alloc(numbers.length * width);
  for (const [place, number] of numbers.entries()) bytes.writeUIntLE(number, place * width, width);
  return bytes;
}

function offsetsOf(parts: readonly Buffer[]): number[] {
  let end = 0;
  return [0, ...parts.map(({ length }) => (end += length))];
}

function littleEndian(value: bigint, width: number): Buffer {
  const digits = BigInt.asUintN(8 * width, value).toString(16);
  return Buffer.from(digits.padStart(2 * width, "0"), "hex").reverse();
}

/** As in Spark, only a number with an exponent is a double. */
function encodeNumber(text: string): Buffer {
  if (/[eE]|^-0\.0*$/.test(text)) {
    if (!Number.isFinite(Number(text))) throw new Error("a number is too large");
    const bytes = Buffer.alloc(8);
    bytes.writeDoubleLE(Number(text));
    return Buffer.concat([header(PRIMITIVE, TYPES.double), bytes]);
  }
  const [whole = "", fraction = ""] = text.split(".");
  const digits = Math.max((whole + fraction).replace(/^-?0*/, "").length, fraction.length);
  const size = DECIMAL_DIGITS.findIndex((most) => digits <= most);
  if (size < 0) throw new Error("a number has too many digits");
  const unscaled = BigInt(whole + fraction);
  const rank = fraction
    ? -1
    : INTEGER_BYTES.findIndex((width) => BigInt.asIntN(8 * width, unscaled) === unscaled);
  if (rank >= 0)
    return Buffer.concat([header(PRIMITIVE, TYPES.int8 + rank), littleEndian(unscaled, 2 ** rank)]);
  const start = [header(PRIMITIVE, TYPES.decimal4 + size), Buffer.of(fraction.length)];
  return Buffer.concat([...start, littleEndian(unscaled, 4 * 2 ** size)]);
}

function textOf(token: string): string {
  const text = JSON.parse(token) as string;
  if (!text.isWellFormed()) throw new Error("a string has half of a character");
  return text;
}

function encodeString(text: string): Buffer {
  const bytes = Buffer.from(text);
  return bytes.length <= MAX_SHORT_STRING_BYTES
    ? Buffer.concat([header(SHORT_STRING, bytes.length), bytes])
    : Buffer.concat([header(PRIMITIVE, TYPES.string), packed([bytes.length], 4), bytes]);
}

/** `ids` are those of an object's names. */
function container(values: readonly Buffer[], ids?: readonly number[]): Buffer {
  const offsets = offsetsOf(values);
  const [offsetBytes, isLarge] = [bytesFor(offsets.at(-1) ?? 0), Number(values.length > 0xff)];
  const idBytes = bytesFor(ids?.reduce((a, b) => Math.max(a, b), 0) ?? 0);
  const first = ids
    ? header(OBJECT, (isLarge << 4) | ((idBytes - 1) << 2) | (offsetBytes - 1))
    : header(ARRAY, (isLarge << 2) | (offsetBytes - 1));
  const lists = [
    packed([values.length], isLarge ? 4 : 1),
    packed(ids ?? [], idBytes),
    packed(offsets, offsetBytes),
  ];
  return Buffer.concat([first, ...lists, ...values]);
}

/** It throws on text that is no JSON, and on what a variant cannot hold. `typed` may give other bytes for a string. */
export function encodeVariant(
  json: string,
  typed?: (text: string, path: VariantPath) => Buffer | undefined,
): Variant {
  JSON.parse(json);
  const tokens = (json.match(TOKEN) ?? []).values();
  const next = (): string => tokens.next().value ?? "";
  const ids = new Map<string, number>();

  const path: (string | number)[] = [];
  const encodeAt = (step: string | number, token: string): Buffer => {
    path.push(step);
    const bytes = encode(token);
    path.pop();
    return bytes;
  };
  const encodeObject = (): Buffer => {
    const members = new Map<string, { name: Buffer; id: number; value: Buffer }>();
    for (let token; (token = next()) !== "}";) {
      const name = textOf(token);
      if (members.has(name)) throw new Error("an object repeats a name");
      const id = ids.get(name) ?? ids.size;
      ids.set(name, id);
      members.set(name, { name: Buffer.from(name), id, value: encodeAt(name, next()) });
    }
    const sorted = [...members.values()].sort((a, b) => Buffer.compare(a.name, b.name));
    return container(
      sorted.map(({ value }) => value),
      sorted.map(({ id }) => id),
    );
  };
  const encode = (token: string): Buffer => {
    if (path.length >= MAX_JSON_DEPTH) throw new Error("it is nested too deep");
    if (token === "null" || token === "true" || token === "false") return header(PRIMITIVE, TYPES[token]);
    if (token === "{") return encodeObject();
    if (token.startsWith('"')) return typed?.(textOf(token), path) ?? encodeString(textOf(token));
    if (token !== "[") return encodeNumber(token);
    const items: Buffer[] = [];
    for (let item; (item = next()) !== "]";) items.push(encodeAt(items.length, item));
    return container(items);
  };

  const value = encode(next());
  const names = Array.from(ids.keys(), (name) => Buffer.from(name));
  const offsets = offsetsOf(names);
  const width = bytesFor(Math.max(names.length, offsets.at(-1) ?? 0));
  const start = [Buffer.of(VERSION | ((width - 1) << 6)), packed([names.length, ...offsets], width)];
  return { metadata: Buffer.concat([...start, ...names]), value };
}
