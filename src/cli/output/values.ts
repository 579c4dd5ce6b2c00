// The library's values as JSON and as table cells, with every digit kept.
import { escapeBytes } from "../../table/scalar.js";

function objectText(entries: Iterable<readonly [unknown, unknown]>): string {
  const members: string[] = [];
  for (const [key, value] of entries) {
    if (value !== undefined) members.push(`${JSON.stringify(cellText(key))}:${jsonText(value)}`);
  }
  return `{${members.join(",")}}`;
}

/** What JSON has no form for becomes the text that lakemerge reads back as the same value. */
export function jsonText(value: unknown): string {
  if (value === null || value === undefined) return "null";
  if (typeof value === "bigint") return value.toString();
  if (typeof value === "number" && !Number.isFinite(value)) return `"${value}"`;
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value !== "object") return JSON.stringify(value);
  if (value instanceof Uint8Array) return JSON.stringify(escapeBytes(value));
  if (Array.isArray(value)) return `[${value.map(jsonText).join(",")}]`;
  return objectText(value instanceof Map ? value : Object.entries(value));
}

export function cellText(value: unknown): string {
  if (value === null || value === undefined) return "NULL";
  if (typeof value === "string") return value;
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return value instanceof Uint8Array ? escapeBytes(value) : jsonText(value);
}
