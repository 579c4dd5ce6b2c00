import { InvalidInputError } from "../errors.js";
import { escapeBytes, type Scalar, scalarText } from "../table/scalar.js";
import type { DataType, PrimitiveType } from "../table/schema.js";
import { bytesIn, isList, isPlainObject, propertiesOf, TypedText } from "./js-values.js";
import { quoteName, quoteText } from "./quote.js";
import { sqlType } from "./types.js";

export const MAX_NESTING = 64;

export function castText(text: string | undefined, type: DataType): string {
  return `CAST(${text === undefined ? "NULL" : quoteText(text)} AS ${sqlType(type)})`;
}

export function scalarLiteral(type: PrimitiveType, value: Scalar | null): string {
  return castText(value === null ? undefined : scalarText(type, value), type);
}

export function dateText(date: Date): string {
  if (Number.isNaN(date.getTime())) throw new InvalidInputError("INVALID_VALUE", "A Date is invalid");
  return scalarText({ kind: "timestamptz" }, BigInt(date.getTime()) * 1000n);
}

export function unsupportedValue(value: unknown): InvalidInputError {
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  return new InvalidInputError("INVALID_VALUE", `A value of type ${kind} cannot be stored`);
}

export function checkNesting(depth: number): void {
  if (depth > MAX_NESTING) {
    throw new InvalidInputError(
      "LIMIT_EXCEEDED",
      `A value is circular, or nested more than ${MAX_NESTING} deep`,
    );
  }
}

function numberLiteral(value: number): string {
  const text = scalarText({ kind: "double" }, value);
  // Short numbers are meant as written: 19.99 must equal a DECIMAL 19.99.
  const isExact = Number.isSafeInteger(value) || /^-?[\d.]{1,16}$/.test(text);
  return isExact && !Object.is(value, -0) ? `(${text})` : `CAST('${text}' AS DOUBLE)`;
}

/** A JavaScript value as SQL that can only be that value. */
export function literal(value: unknown, depth = 0): string {
  checkNesting(depth);
  const nested = (item: unknown): string => literal(item, depth + 1);
  if (value === null || value === undefined) return "NULL";
  // Parenthesised, so that it can neither fuse with the text before it nor be read as a path.
  if (typeof value === "string") return `(${quoteText(value)})`;
  if (typeof value === "boolean" || typeof value === "bigint") return `(${value})`;
  if (typeof value === "number") return numberLiteral(value);
  if (value instanceof Date) return castText(dateText(value), { kind: "timestamptz" });
  if (value instanceof TypedText) return castText(value.text, value.type);
  const bytes = bytesIn(value);
  if (bytes) return castText(escapeBytes(bytes), { kind: "binary" });
  if (isList(value) || value instanceof Set)
    return `[${Array.from(value as Iterable<unknown>, nested).join(", ")}]`;
  if (value instanceof Map) return `map(${nested([...value.keys()])}, ${nested([...value.values()])})`;
  if (!isPlainObject(value)) throw unsupportedValue(value);
  const fields = propertiesOf(value).map(([name, item]) => `${quoteName(name)} := ${nested(item)}`);
  return fields.length === 0 ? "map()" : `struct_pack(${fields.join(", ")})`;
}
