// Operators, from the loosest to the tightest.
import type { Cursor } from "../../cursor.js";
import { booleanLiteral, numberLiteral, stringLiteral } from "../literals.js";
import { checkDepth, refuse } from "../refusal.js";
import { Outline } from "./outline.js";
import { type Grammar, primary } from "./primaries.js";
import { literal, type Node, operator, type Query, type SortKey } from "./tree.js";
import { parseType } from "./type-parser.js";

/** Longer symbols come before those that they start with. */
const SYMBOLS = "<=> >>> == <> != <= >= !< !> << >> || :: -> = < > + - * / % & | ^".split(" ");
const BINARY_LEVELS = [
  ["=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>"],
  ["|"],
  ["^"],
  ["&"],
  ["<<", ">>", ">>>"],
  ["+", "-", "||"],
  ["*", "/", "%", "DIV"],
];

export abstract class ExpressionParser implements Grammar {
  readonly outline = new Outline();
  #depth = 0;

  constructor(readonly cursor: Cursor) {}

  abstract query(): Query;

  /** Whether a query starts at that distance. */
  seesQuery(offset = 0): boolean {
    const { kind, text = "" } = this.cursor.peek(offset) ?? {};
    return kind === "word" && /^(SELECT|WITH|VALUES|TABLE)$/i.test(text);
  }

  /** A query inside an expression or another query. */
  subquery(): Query {
    return this.cursor.bracketed(() => this.nested(() => this.outline.inSubquery(() => this.query())));
  }

  nested<T>(read: () => T): T {
    checkDepth(++this.#depth);
    const result = read();
    this.#depth--;
    return result;
  }

  expression(): Node {
    return this.nested(() => this.#chain("OR", () => this.#chain("AND", () => this.#negation())));
  }

  expressions(): Node[] {
    return this.cursor.list(() => this.expression());
  }

  /** One with no AND, OR or predicate outside brackets. */
  value(level = 0): Node {
    const names = BINARY_LEVELS[level];
    if (!names) return this.#unary();
    let node = this.value(level + 1);
    let joined: Node[] | undefined;
    for (let name, length = 0; (name = this.acceptSymbol(...names));) {
      const right = this.value(level + 1);
      if (name === "||" && joined) {
        joined.push(right);
        continue;
      }
      checkDepth(++length);
      if (level === 0) this.outline.noteComparison(node, right);
      const operands = [node, right];
      joined = name === "||" ? operands : undefined;
      node = { kind: "operator", name, operands };
    }
    return node;
  }

  sortKeys(): SortKey[] {
    const { cursor } = this;
    return cursor.list(() => {
      const node = this.expression();
      const isDescending = cursor.acceptAny("ASC", "DESC") === "DESC";
      const nulls = cursor.acceptAny("NULLS FIRST", "NULLS LAST");
      return { node, isDescending, hasNullsFirst: nulls ? nulls === "NULLS FIRST" : !isDescending };
    });
  }

  /** Tokens are single characters, so that `>>` can close two types. */
  acceptSymbol(...wanted: readonly string[]): string | undefined {
    const { cursor } = this;
    if (cursor.peek()?.kind !== "symbol") return wanted.includes("DIV") ? cursor.acceptAny("DIV") : undefined;
    let run = "";
    for (let place = 0; place < 3; place++) {
      const token = cursor.peek(place);
      if (token?.kind !== "symbol" || (place > 0 && token.spaceBefore !== "")) break;
      run += token.text;
    }
    const symbol = SYMBOLS.find((known) => run.startsWith(known));
    if (symbol === undefined || !wanted.includes(symbol)) return undefined;
    for (let length = 0; length < symbol.length;) length += cursor.take(symbol, "symbol").text.length;
    return symbol;
  }

  #chain(name: string, read: () => Node): Node {
    const operands = [read()];
    while (this.cursor.accept(name)) operands.push(read());
    return operands.length === 1 && operands[0] ? operands[0] : { kind: "operator", name, operands };
  }

  #negation(): Node {
    const { cursor } = this;
    if (cursor.acceptAny("NOT", "!")) return this.nested(() => operator("NOT", this.#negation()));
    const subject = this.value();
    const isTest = cursor.accept("IS");
    const isNegated = cursor.accept("NOT");
    const predicate = isTest ? this.#test(subject, isNegated) : this.#predicate(subject, isNegated);
    if (!predicate && isNegated) throw cursor.unexpected("BETWEEN, IN or LIKE");
    return predicate ?? subject;
  }

  #test(subject: Node, isNegated: boolean): Node {
    const word = this.cursor.expectAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM");
    if (word !== "DISTINCT FROM") return operator(`IS ${isNegated ? "NOT " : ""}${word}`, subject);
    const same = operator("<=>", subject, this.value());
    return isNegated ? same : operator("NOT", same);
  }

  #predicate(subject: Node, isNegated: boolean): Node | undefined {
    const { cursor } = this;
    const word = cursor.acceptAny("BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP");
    if (word === undefined) return undefined;
    const signed = (node: Node): Node => (isNegated ? operator("NOT", node) : node);
    if (word === "IN") return signed(this.#among(subject));
    if (word === "RLIKE" || word === "REGEXP") return signed(operator("RLIKE", subject, this.value()));
    if (word === "BETWEEN") {
      const lower = this.value();
      cursor.expect("AND");
      return signed(operator(word, subject, lower, this.value()));
    }
    const like = (pattern: Node, escape = "\\"): Node =>
      signed(operator(word, subject, pattern, literal(stringLiteral(escape))));
    const quantifier = cursor.acceptAny("ANY (", "SOME (", "ALL (");
    if (!quantifier)
      return like(this.value(), cursor.accept("ESCAPE") ? cursor.text("a character") : undefined);
    const operands = this.expressions().map((pattern) => like(pattern));
    cursor.expect(")");
    return { kind: "operator", name: quantifier === "ALL (" ? "AND" : "OR", operands };
  }

  #among(subject: Node): Node {
    // As in the other dialect, a bound array may be the list.
    if (this.cursor.peek()?.kind === "value") {
      const list = primary(this);
      if (list.kind !== "function" || list.name !== "array")
        throw this.cursor.unexpected("an array after IN");
      if (list.operands.length === 0) return literal(booleanLiteral(false));
      return { kind: "operator", name: "IN", operands: [subject].concat(list.operands) };
    }
    if (!this.seesQuery(1)) {
      const operands = [subject].concat(this.cursor.bracketed(() => this.expressions()));
      return { kind: "operator", name: "IN", operands };
    }
    const isRow = subject.kind === "function" && subject.name === "struct";
    return { kind: "in", subjects: isRow ? subject.operands : [subject], query: this.subquery() };
  }

  #unary(): Node {
    const { cursor } = this;
    const sign = cursor.acceptAny("-", "+", "~");
    if (!sign) return this.#suffixed(primary(this));
    // A minus is part of the number, even across a space: -2147483648 is an INT.
    if (sign === "-" && cursor.peek()?.kind === "number")
      return this.#suffixed(literal(numberLiteral(sign + cursor.take("a number", "number").text)));
    return this.nested(() => operator(`UNARY ${sign}`, this.#unary()));
  }

  #suffixed(start: Node): Node {
    const { cursor } = this;
    for (let node = start, length = 0; ; length++) {
      checkDepth(length);
      if (cursor.accept(".")) node = { kind: "field", parent: node, name: cursor.name("a field") };
      else if (cursor.sees("["))
        node = operator(
          "[]",
          node,
          cursor.bracketed(() => this.expression(), "[", "]"),
        );
      else if (this.acceptSymbol("::"))
        node = { kind: "cast", operand: node, to: parseType(cursor), isTry: false };
      else if (cursor.sees("COLLATE")) refuse("COLLATE");
      else if (cursor.sees(":")) refuse("a path into a variant");
      else return node;
    }
  }
}
