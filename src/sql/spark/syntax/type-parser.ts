import { Cursor } from "../../cursor.js";
import { tokenize } from "../../tokens.js";
import { checkDepth, refuse } from "../refusal.js";
import { decimal, MAX_PRECISION, type Member, type SparkType, STRING, TYPES_BY_NAME } from "../types.js";

function decimalType(cursor: Cursor): SparkType {
  if (!cursor.sees("(")) return decimal(10, 0);
  const [precision = 0, scale = 0, more] = cursor.bracketed(() =>
    cursor.list(() => Number(cursor.take("a number of digits", "number").text)),
  );
  const isValid = [precision, scale].every(Number.isInteger) && Math.max(scale, 1) <= precision;
  if (!isValid || precision > MAX_PRECISION || more !== undefined)
    refuse(`a cast to DECIMAL(${precision},${scale})`);
  return decimal(precision, scale);
}

function members(cursor: Cursor, depth: number): Member[] {
  return cursor.list(() => {
    const name = cursor.name("a field's name");
    cursor.accept(":");
    return { name, type: parseType(cursor, depth + 1) };
  });
}

export function parseType(cursor: Cursor, depth = 0): SparkType {
  checkDepth(depth);
  const name = cursor.take("a type", "word").text.toUpperCase();
  const inner = (): SparkType => parseType(cursor, depth + 1);
  const angled = <T>(content: () => T): T => cursor.bracketed(content, "<", ">");
  if (["DECIMAL", "DEC", "NUMERIC"].includes(name)) return decimalType(cursor);
  if (name === "ARRAY") return { kind: "list", element: angled(inner) };
  if (name === "STRUCT") return { kind: "struct", fields: angled(() => members(cursor, depth)) };
  if (name === "MAP") {
    return angled(() => {
      const key = inner();
      cursor.expect(",");
      return { kind: "map", key, value: inner() };
    });
  }
  if (name !== "VARCHAR" && name !== "CHAR") return TYPES_BY_NAME.get(name) ?? refuse(`a cast to ${name}`);
  // A cast neither cuts nor pads.
  cursor.bracketed(() => cursor.take("a length", "number"));
  return STRING;
}

/** What `from_json` takes: a type, or a struct's fields. */
export function parseSchemaText(text: string): SparkType {
  const cursor = new Cursor(tokenize(text, "spark"), "spark");
  const isType = ["ARRAY <", "MAP <", "STRUCT <"].some((start) => cursor.sees(start));
  const type: SparkType = isType ? parseType(cursor) : { kind: "struct", fields: members(cursor, 0) };
  cursor.expectEnd();
  return type;
}
