// JSON as Spark's parser takes it: with single quotes too, with repeated keys, and with anything after the first value.
import { unfollowed } from "./unfollowed.js";

export type Json =
  | { readonly kind: "string" | "integer" | "number" | "boolean" | "null"; readonly text: string }
  | { readonly kind: "array"; readonly items: readonly Json[] }
  | { readonly kind: "object"; readonly members: readonly (readonly [string, Json])[] };

const MAX_DEPTH = 500;
const MAX_NUMBER_LENGTH = 900;
const SPACE = /[ \t\r\n]*/y;
const WORD = /(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)(?![\w.$-])/y;
const ESCAPE = /\\(?:u([\da-fA-F]{4})|(["'\\/bfnrt]))/y;
const ESCAPED: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

class Malformed extends Error {}

class Reader {
  at = 0;

  constructor(private readonly text: string) {}

  value(depth: number): Json {
    if (depth > MAX_DEPTH) unfollowed(`read JSON that is nested more than ${MAX_DEPTH} deep`);
    if (this.#accept("[")) return { kind: "array", items: this.#until("]", () => this.value(depth + 1)) };
    if (this.#accept("{")) return { kind: "object", members: this.#until("}", () => this.#member(depth)) };
    const [text] = this.#match(WORD) ?? [];
    if (text === undefined) return { kind: "string", text: this.#string() };
    if (text.length > MAX_NUMBER_LENGTH) unfollowed("read so long a number");
    const kind =
      text === "null" ? text : /^[tf]/.test(text) ? "boolean" : /^-?\d+$/.test(text) ? "integer" : "number";
    return { kind, text };
  }

  #member(depth: number): [string, Json] {
    this.#match(SPACE);
    const name = this.#string();
    if (!this.#accept(":")) throw new Malformed();
    return [name, this.value(depth + 1)];
  }

  #until<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    if (this.#accept(closer)) return items;
    do items.push(item());
    while (this.#accept(","));
    if (!this.#accept(closer)) throw new Malformed();
    return items;
  }

  #string(): string {
    const quote = this.text[this.at++];
    if (quote !== '"' && quote !== "'") throw new Malformed();
    let text = "";
    for (;;) {
      text += this.#match(quote === '"' ? /[^"\\]*/y : /[^'\\]*/y)?.[0] ?? "";
      if (this.text[this.at] === quote) break;
      const [, unit, letter = ""] = this.#match(ESCAPE) ?? [];
      if (unit === undefined && letter === "") throw new Malformed();
      text += unit === undefined ? (ESCAPED[letter] ?? letter) : String.fromCharCode(parseInt(unit, 16));
    }
    this.at++;
    return text.isWellFormed() ? text : unfollowed("read half of a surrogate pair in JSON");
  }

  #accept(symbol: string): boolean {
    this.#match(SPACE);
    const isNext = this.text[this.at] === symbol;
    this.at += Number(isNext);
    return isNext;
  }

  #match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text) ?? undefined;
    this.at += match?.[0].length ?? 0;
    return match;
  }
}

/** Undefined if it is malformed. */
export function readJson(text: string): Json | undefined {
  try {
    return new Reader(text).value(0);
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}
