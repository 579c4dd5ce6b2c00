import { InvalidInputError } from "../errors.js";
import { asWritten } from "./as-written.js";
import { type Dialect, is, render, type Token } from "./tokens.js";

/** Walks over tokens for a recursive-descent parser. */
export class Cursor {
  #index = 0;

  constructor(
    private readonly tokens: readonly Token[],
    readonly dialect: Dialect = "duckdb",
  ) {}

  get position(): number {
    return this.#index;
  }

  /** What has been taken since that position. */
  tokensFrom(position: number): Token[] {
    return this.tokens.slice(position, this.#index);
  }

  get isAtEnd(): boolean {
    return this.#index >= this.tokens.length;
  }

  peek(offset = 0): Token | undefined {
    return this.tokens[this.#index + offset];
  }

  /** Whether these keywords and symbols, parted by spaces, come next. */
  sees(phrase: string): boolean {
    if (!phrase.includes(" ")) return is(this.tokens[this.#index], phrase);
    return phrase.split(" ").every((text, offset) => is(this.tokens[this.#index + offset], text));
  }

  accept(phrase: string): boolean {
    if (!this.sees(phrase)) return false;
    this.#index += phrase.split(" ").length;
    return true;
  }

  /** Takes the first of the phrases that comes next. */
  acceptAny<Phrase extends string>(...phrases: readonly Phrase[]): Phrase | undefined {
    return phrases.find((phrase) => this.accept(phrase));
  }

  expectAny<Phrase extends string>(...phrases: readonly Phrase[]): Phrase {
    const phrase = this.acceptAny(...phrases);
    if (phrase === undefined) throw this.unexpected(phrases.join(" or "));
    return phrase;
  }

  expect(phrase: string): void {
    if (!this.accept(phrase)) throw this.unexpected(phrase);
  }

  expectEnd(): void {
    if (!this.isAtEnd) throw this.unexpected("the end");
  }

  take(what: string, ...kinds: Token["kind"][]): Token {
    const token = this.peek();
    if (!token || !kinds.includes(token.kind)) throw this.unexpected(what);
    this.#index++;
    return token;
  }

  name(what: string): string {
    return this.take(what, "word", "name").text;
  }

  text(what: string): string {
    return this.take(what, "string", "value").text;
  }

  /** Names that are joined by dots. */
  path(what: string): string[] {
    const names = [this.name(what)];
    while (this.accept(".")) names.push(this.name(what));
    return names;
  }

  list<T>(item: () => T): T[] {
    const items = [item()];
    while (this.accept(",")) items.push(item());
    return items;
  }

  bracketed<T>(content: () => T, open = "(", close = ")"): T {
    this.expect(open);
    const result = content();
    this.expect(close);
    return result;
  }

  /** Up to one of the phrases, a closing bracket or the end, passing over brackets and CASE. */
  tokensUntil(what: string, ...stops: string[]): Token[] {
    const start = this.#index;
    const open: string[] = [];
    for (let token; (token = this.peek()); this.#index++) {
      // After a dot, a keyword is just a name.
      if (token.kind === "word" && is(this.tokens[this.#index - 1], ".")) continue;
      if (open.length === 0 && stops.some((stop) => this.sees(stop) && !this.#isDistinctFrom())) break;
      if (["(", "[", "{"].some((text) => is(token, text))) open.push("bracket");
      else if (is(token, "CASE") && open.at(-1) !== "bracket") open.push("case");
      else if (is(token, "END") && open.at(-1) === "case") open.pop();
      else if ([")", "]", "}"].some((text) => is(token, text)) && open.pop() === undefined) break;
    }
    if (this.#index === start) throw this.unexpected(what);
    if (open.length > 0) throw this.unexpected(open.at(-1) === "case" ? "END" : "a closing bracket");
    return this.tokens.slice(start, this.#index);
  }

  unexpected(expected: string): InvalidInputError {
    const shown = (start: number, end: number): string => asWritten(render(this.tokens.slice(start, end)));
    const before = shown(Math.max(0, this.#index - 6), this.#index).slice(-80);
    const found = this.isAtEnd ? "the end" : `"${shown(this.#index, this.#index + 3).slice(0, 60)}"`;
    return new InvalidInputError(
      "SYNTAX",
      `Expected ${expected}${before && ` after "${before}"`}, but found ${found}`,
    );
  }

  #isDistinctFrom(): boolean {
    return this.sees("FROM") && is(this.tokens[this.#index - 1], "DISTINCT");
  }
}
