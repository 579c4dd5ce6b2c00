// Collects a fragment's `tables` and `outline` while it is parsed.
import { quoteName } from "../../../duckdb/quote.js";
import type { Node } from "./tree.js";

function nameSql(parts: readonly string[]): string {
  return parts.map(quoteName).join(".");
}

export class Outline {
  readonly tables = new Set<string>();
  readonly #terms = new Set<string>();
  #subqueries = 0;

  inSubquery<T>(read: () => T): T {
    this.#subqueries++;
    const result = read();
    this.#subqueries--;
    return result;
  }

  /** A subquery reaches a statement's rows only through their aliases. */
  noteName(parts: readonly string[]): void {
    const term = nameSql(parts);
    this.#terms.add(this.#subqueries > 0 && parts.length === 1 ? `(SELECT ${term})` : term);
  }

  noteComparison(left: Node, right: Node): void {
    if (left.kind === "name" && right.kind === "name" && this.#subqueries === 0)
      this.#terms.add(`${nameSql(left.parts)} = ${nameSql(right.parts)}`);
  }

  noteClock(): void {
    this.#terms.add("now()");
  }

  sql(root?: Node): string {
    return root?.kind === "name" ? nameSql(root.parts) : `list_value(${[...this.#terms].join(", ")})`;
  }
}
