// A parameter's value, as the literal that Spark would take it for.
import { bytesIn, isList, isPlainObject, propertiesOf, TypedText } from "../../../duckdb/js-values.js";
import { dateText, unsupportedValue } from "../../../duckdb/literals.js";
import { escapeBytes } from "../../../table/scalar.js";
import { booleanLiteral, constant, NULL, numberLiteral, stringLiteral } from "../literals.js";
import { BINARY, DOUBLE, TIMESTAMP } from "../types.js";
import type { Value } from "../value.js";
import { literal, type Node } from "./tree.js";

function scalarOf(value: unknown): Value | undefined {
  if (value === null || value === undefined) return NULL;
  if (typeof value === "string") return stringLiteral(value);
  if (typeof value === "boolean") return booleanLiteral(value);
  if (typeof value === "bigint") return numberLiteral(String(value));
  if (typeof value === "number") {
    const text = Object.is(value, -0) ? "-0e0" : String(value);
    // Short numbers are meant as written: 19.99 must equal a DECIMAL 19.99.
    return Number.isSafeInteger(value) || /^-?[\d.]{1,16}$/.test(text)
      ? numberLiteral(text)
      : constant(text, DOUBLE);
  }
  if (value instanceof Date) return constant(dateText(value), TIMESTAMP);
  // Spark has neither of those types.
  if (value instanceof TypedText)
    return ["time", "uuid"].includes(value.type.kind)
      ? stringLiteral(value.text)
      : constant(value.text, value.type);
  const bytes = bytesIn(value);
  return bytes && constant(escapeBytes(bytes), BINARY);
}

/** Its depth was checked when it was bound. */
export function boundNode(value: unknown): Node {
  const scalar = scalarOf(value);
  if (scalar) return literal(scalar);
  const made = (name: string, items: Iterable<unknown>): Node => ({
    kind: "function",
    name,
    operands: Array.from(items, boundNode),
  });
  if (isList(value) || value instanceof Set) return made("array", value as Iterable<unknown>);
  if (value instanceof Map) return made("map", [...value].flat());
  if (!isPlainObject(value)) throw unsupportedValue(value);
  return made("named_struct", propertiesOf(value).flat());
}
