import { javaFloatText } from "../../util/java-float.js";
import { unfollowed } from "./unfollowed.js";

/** From DuckDB's text of a float or a double. */
export function numberOf(text: string): number {
  return Number(text.replace("inf", "Infinity"));
}

function digitsOf(text: string): string {
  return text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
}

/** From the shortest text that reads back. Java 19 took to that too, so a value that older ones print otherwise has no one text. */
export function floatText(shortest: string, kind: string): string {
  const value = numberOf(shortest);
  const text = kind === "float" ? javaFloatText(Math.fround(value), kind) : javaFloatText(value, "double");
  if (!Number.isFinite(value) || digitsOf(text) === digitsOf(shortest)) return text;
  return unfollowed(`write ${shortest}, on which Java's versions differ,`);
}

/** V8 has the same algorithms as Java's StrictMath, and DuckDB has its C library's. */
export function math(text: string, name: string): string {
  // But for this value, which V8 rounds better.
  if (name === "exp" && numberOf(text) === 1) return "2.7182818284590455";
  return String(Math[name as "exp" | "log" | "log10"](numberOf(text)));
}
