import { LosslessNumber, parse, stringify } from "lossless-json";

/** A JSON number: one that JavaScript would not print back as it stood keeps its text. */
export type JsonNumber = number | bigint | LosslessNumber;

/** A level of a nested type takes three. */
export const MAX_JSON_DEPTH = 512;

/** Parsing and printing recurse. */
function checkDepth(text: string): void {
  if (text.length <= MAX_JSON_DEPTH) return;
  let depth = 0;
  let isInString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === "\\" ? 1 : 0;
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > MAX_JSON_DEPTH)
      throw new Error(`its JSON is nested more than ${MAX_JSON_DEPTH} deep`);
  }
}

/** Parses without losing a digit of 64-bit ids, or the `.0` that marks a number as a double. */
export function parseJson(text: string): unknown {
  checkDepth(text);
  return parse(text, null, {
    parseNumber: (digits) => {
      const value = Number(digits);
      return String(value) === digits && digits.length < 16 ? value : new LosslessNumber(digits);
    },
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

/** An integer that has lost a digit is no safe one. */
function hasOnlySafeIntegers(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isSafeInteger(value);
  if (typeof value !== "object" || value === null) return true;
  if (depth > MAX_JSON_DEPTH) return false;
  for (const key in value)
    if (!hasOnlySafeIntegers((value as Record<string, unknown>)[key], depth + 1)) return false;
  return true;
}

/** Like `parseJson` and faster, for text that is not written back where the spelling of numbers matters. */
export function parseJsonValues(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (hasOnlySafeIntegers(value, 1)) return value;
  checkDepth(text);
  return /[:,[]\s*-?[\d.]{16}/.test(text) ? parseJson(text) : value;
}

export function printJson(value: unknown): string {
  return stringify(value) ?? "null";
}

export function rawNumber(digits: string): JsonNumber {
  return new LosslessNumber(digits);
}

export function toBigInt(value: JsonNumber): bigint {
  return BigInt(value.toString());
}

export function optionalBigInt(value: unknown): bigint | undefined {
  return value === undefined || value === null ? undefined : toBigInt(value as JsonNumber);
}

/** The text of a JSON string, number or boolean. */
export function primitiveText(value: unknown): string | undefined {
  if (typeof value === "string") return value;
  const isPrintable =
    typeof value === "number" || typeof value === "boolean" || value instanceof LosslessNumber;
  return isPrintable ? value.toString() : undefined;
}

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber)
  );
}

/** Reads a key that comes from data, and so must not find what objects inherit. */
export function ownValue<T>(
  object: Readonly<Record<string, T>> | null | undefined,
  key: string,
): T | undefined {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Empty if the text is no JSON object, as a server's answer may not be. */
export function jsonObjectOf(text: string): Record<string, unknown> {
  try {
    const json = parseJson(text);
    return isJsonObject(json) ? json : {};
  } catch {
    return {};
  }
}
