// What JSON has no form for travels as an object whose "$" names its kind.
import { isPlainObject, TypedText } from "../duckdb/js-values.js";
import { InvalidInputError } from "../errors.js";
import { Sql } from "../sql/sql.js";
import { asBuffer } from "../table/scalar.js";
import type { SimpleKind } from "../table/schema.js";
import { libraryOptions } from "./names.js";

const MAX_DIGITS = 38;

interface Tagged {
  readonly $: string;
  readonly value: unknown;
}

/** For the kinds that stand for something of the call: a table, a source of batches, or a callback. */
export type References = Readonly<Record<string, (place: number) => unknown>>;

function decimalOf(text: string): TypedText {
  const [whole = "", fraction = ""] = text.replace(/^-?0*/, "").split(".");
  const precision = Math.max(1, whole.length + fraction.length);
  if (!/^-?[\d.]+$/.test(text) || precision > MAX_DIGITS)
    throw new InvalidInputError(
      "INVALID_VALUE",
      `A Decimal must be a number of at most ${MAX_DIGITS} digits`,
    );
  return new TypedText(text, { kind: "decimal", precision, scale: fraction.length });
}

export function decode(json: unknown, references: References): unknown {
  if (Array.isArray(json)) return json.map((item) => decode(item, references));
  if (!isPlainObject(json)) return json;
  if (!("$" in json))
    return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, decode(item, references)]));
  const { $: kind, value } = json as unknown as Tagged;
  const [text, inner] = [String(value), (): unknown => decode(value, references)];
  switch (kind) {
    case "int":
      return BigInt(text);
    case "float":
      return Number(text);
    case "bytes":
      return Buffer.from(text, "base64");
    case "decimal":
      return decimalOf(text);
    case "sql":
      return new Sql([text], []);
    case "map":
      return new Map(inner() as [unknown, unknown][]);
    case "dict":
      return Object.fromEntries(inner() as [string, unknown][]);
    case "options":
      return libraryOptions(inner() as Record<string, unknown>);
    default:
      return references[kind]?.(value as number) ?? new TypedText(text, { kind: kind as SimpleKind });
  }
}

export function encode(value: unknown): unknown {
  if (typeof value === "bigint") return { $: "int", value: String(value) };
  if (typeof value === "number" && !Number.isFinite(value)) return { $: "float", value: String(value) };
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Uint8Array) return { $: "bytes", value: asBuffer(value).toString("base64") };
  if (Array.isArray(value)) return value.map(encode);
  if (value instanceof Map || "$" in value)
    return { $: "dict", value: encode(value instanceof Map ? [...value] : Object.entries(value)) };
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, encode(item)]));
}
