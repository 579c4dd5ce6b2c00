// What operators join: literals, names, calls, CASE and subqueries.
import { foldName } from "../../../table/schema.js";
import type { Cursor } from "../../cursor.js";
import { is } from "../../tokens.js";
import { requireKnownFunction } from "../functions/rules.js";
import { booleanLiteral, NULL, numberLiteral, stringLiteral, typedLiteral } from "../literals.js";
import { refuse } from "../refusal.js";
import { boundNode } from "./bound-values.js";
import { intervalLiteral, seesInterval } from "./intervals.js";
import type { Outline } from "./outline.js";
import {
  GENERATOR,
  call,
  type CallNode,
  type FrameBound,
  literal,
  type Node,
  type Query,
  type SortKey,
  type Window,
} from "./tree.js";
import { parseType } from "./type-parser.js";

export interface Grammar {
  readonly cursor: Cursor;
  readonly outline: Outline;
  expression(): Node;
  expressions(): Node[];
  value(): Node;
  sortKeys(): SortKey[];
  seesQuery(offset: number): boolean;
  subquery(): Query;
  acceptSymbol(symbol: string): string | undefined;
}

/** Spark takes most keywords for names too. These would hide a missing expression. */
const RESERVED = /^(SELECT|FROM|WHERE|THEN|WHEN|ELSE|AND|OR|ON|AS|UNION)$/i;
const CLOCK = /^(now|curdate|current_\w+|localtimestamp|unix_timestamp)$/;
const UNIT_FIRST = /^(timestampadd|timestampdiff|timediff|date_?add|date_?diff)$/;

function textLiteral(text: string): Node {
  return literal(stringLiteral(text));
}

function caseOf(grammar: Grammar): Node {
  const { cursor } = grammar;
  const operands = cursor.sees("WHEN") ? [] : [grammar.expression()];
  const name = operands.length > 0 ? "SIMPLE CASE" : "CASE";
  do {
    cursor.expect("WHEN");
    operands.push(grammar.expression());
    cursor.expect("THEN");
    operands.push(grammar.expression());
  } while (cursor.sees("WHEN"));
  operands.push(cursor.accept("ELSE") ? grammar.expression() : literal(NULL));
  cursor.expect("END");
  return { kind: "operator", name, operands };
}

function frameBound(grammar: Grammar): FrameBound {
  const { cursor } = grammar;
  if (cursor.accept("CURRENT ROW")) return { side: "CURRENT ROW" };
  const offset = cursor.accept("UNBOUNDED") ? undefined : grammar.value();
  return { offset, side: cursor.expectAny("PRECEDING", "FOLLOWING") };
}

export function windowOf(grammar: Grammar): Window {
  const { cursor } = grammar;
  return cursor.bracketed(() => {
    const partitionBy = cursor.acceptAny("PARTITION BY", "DISTRIBUTE BY") ? grammar.expressions() : [];
    const orderBy = cursor.acceptAny("ORDER BY", "SORT BY") ? grammar.sortKeys() : [];
    const unit = cursor.acceptAny("ROWS", "RANGE");
    if (!unit) return { partitionBy, orderBy };
    const hasEnd = cursor.accept("BETWEEN");
    const start = frameBound(grammar);
    if (hasEnd) cursor.expect("AND");
    const end: FrameBound = hasEnd ? frameBound(grammar) : { side: "CURRENT ROW" };
    return { partitionBy, orderBy, frame: { unit, bounds: [start, end] } };
  });
}

function lambdaParameters(grammar: Grammar): string[] | undefined {
  const { cursor } = grammar;
  const isList = cursor.sees("(");
  let end = Number(isList);
  while (isList && is(cursor.peek(end + 1), ",")) end += 2;
  const arrow = end + (isList ? 2 : 1);
  if (!is(cursor.peek(arrow), "-") || !is(cursor.peek(arrow + 1), ">")) return undefined;
  const name = (): string => cursor.name("a parameter");
  const parameters = isList ? cursor.bracketed(() => cursor.list(name)) : [name()];
  grammar.acceptSymbol("->");
  return parameters;
}

function argument(grammar: Grammar): Node {
  const { cursor } = grammar;
  const parameters = lambdaParameters(grammar);
  if (parameters) return { kind: "lambda", parameters, body: grammar.expression() };
  const operand = grammar.expression();
  return cursor.accept("AS") ? { kind: "alias", operand, name: cursor.name("a name") } : operand;
}

function trimCall(grammar: Grammar): Node {
  const { cursor } = grammar;
  const side = cursor.acceptAny("BOTH", "LEADING", "TRAILING");
  const name = side === "LEADING" ? "ltrim" : side === "TRAILING" ? "rtrim" : "trim";
  const operands = cursor.sees("FROM") ? [] : grammar.expressions();
  if (cursor.accept("FROM")) operands.push(grammar.value());
  return call(name, ...operands);
}

/** The calls whose arguments are not just parted by commas. */
function specialCall(grammar: Grammar, name: string): Node | undefined {
  const { cursor } = grammar;
  const after = (...words: string[]): Node[] => (cursor.acceptAny(...words) ? [grammar.value()] : []);
  switch (name) {
    case "cast":
    case "try_cast": {
      const operand = grammar.expression();
      cursor.expect("AS");
      return { kind: "cast", operand, to: parseType(cursor), isTry: name === "try_cast" };
    }
    case "extract": {
      const field = textLiteral(cursor.take("a field", "word", "string").text);
      cursor.expect("FROM");
      return call(name, field, grammar.value());
    }
    case "substr":
    case "substring":
      return call(name, grammar.expression(), ...after("FROM", ","), ...after("FOR", ","));
    case "position":
      return call(name, grammar.value(), ...after("IN", ","), ...after(","));
    case "trim":
      return trimCall(grammar);
    default:
      return undefined;
  }
}

function plainCall(grammar: Grammar, name: string): CallNode {
  const { cursor } = grammar;
  // Here, so that a script is refused before its first statement runs.
  if (!GENERATOR.test(name) && !UNIT_FIRST.test(name)) requireKnownFunction(name);
  const isDistinct = cursor.acceptAny("DISTINCT", "ALL") === "DISTINCT";
  const operands = cursor.sees(")") ? [] : cursor.list(() => argument(grammar));
  const [first, ...rest] = operands;
  if (UNIT_FIRST.test(name) && rest.length === 2 && first?.kind === "name") {
    const own = name.endsWith("add") ? "timestampadd" : "timestampdiff";
    return { kind: "function", name: own, operands: [textLiteral(first.parts.join(".")), ...rest] };
  }
  return { kind: "function", name, operands, isDistinct, ignoresNulls: cursor.accept("IGNORE NULLS") };
}

function functionCall(grammar: Grammar, name: string): Node {
  const { cursor } = grammar;
  const node = cursor.bracketed(() => specialCall(grammar, name) ?? plainCall(grammar, name));
  if (node.kind !== "function") return node;
  if (cursor.sees("WITHIN GROUP")) refuse("WITHIN GROUP");
  const filter = cursor.accept("FILTER ( WHERE") ? grammar.expression() : undefined;
  if (filter) cursor.expect(")");
  const ignoresNulls =
    cursor.acceptAny("IGNORE NULLS", "RESPECT NULLS") === "IGNORE NULLS" || node.ignoresNulls;
  if (!cursor.accept("OVER")) return { ...node, filter, ignoresNulls };
  return {
    ...node,
    filter,
    ignoresNulls,
    over: cursor.sees("(") ? windowOf(grammar) : cursor.name("a window"),
  };
}

function star(cursor: Cursor, qualifier: readonly string[]): Node {
  const hasExcept = cursor.sees("EXCEPT (") && !cursor.sees("EXCEPT ( SELECT") && cursor.accept("EXCEPT");
  const except = hasExcept ? cursor.bracketed(() => cursor.list(() => cursor.name("a column"))) : [];
  return { kind: "star", qualifier, except };
}

function named(grammar: Grammar): Node {
  const { cursor, outline } = grammar;
  const parts = [cursor.name("an expression")];
  while (cursor.accept(".")) {
    if (cursor.accept("*")) {
      outline.noteName(parts);
      return star(cursor, parts);
    }
    parts.push(cursor.name("a name"));
  }
  const name = foldName(parts.join("."));
  if (CLOCK.test(name)) outline.noteClock();
  if (cursor.sees("(")) return functionCall(grammar, name);
  outline.noteName(parts);
  return { kind: "name", parts };
}

function afterKeyword(grammar: Grammar, word: string): Node | undefined {
  const { cursor } = grammar;
  if (cursor.accept("NULL")) return literal(NULL);
  if (cursor.acceptAny("TRUE", "FALSE")) return literal(booleanLiteral(word === "TRUE"));
  if (cursor.accept("CASE")) return caseOf(grammar);
  if (seesInterval(cursor)) return literal(intervalLiteral(cursor));
  if (cursor.sees("EXISTS (") && grammar.seesQuery(2) && cursor.accept("EXISTS"))
    return { kind: "exists", query: grammar.subquery() };
  if (cursor.peek(1)?.kind === "string" && cursor.accept(word))
    return literal(typedLiteral(word, cursor.text("a string")));
  return undefined;
}

function bracketed(grammar: Grammar): Node {
  if (grammar.seesQuery(1)) return { kind: "scalar", query: grammar.subquery() };
  const { cursor } = grammar;
  const operands = cursor.bracketed(() => cursor.list(() => argument(grammar)));
  const [only] = operands;
  return only && operands.length === 1 ? only : { kind: "function", name: "struct", operands };
}

export function primary(grammar: Grammar): Node {
  const { cursor } = grammar;
  const { kind, text = "" } = cursor.peek() ?? {};
  if (kind === "number") return literal(numberLiteral(cursor.take("a number", kind).text));
  if (kind === "value") return boundNode(cursor.take("a value", kind).bound);
  if (kind === "string") {
    let joined = "";
    while (cursor.peek()?.kind === kind) joined += cursor.text("a string");
    return textLiteral(joined);
  }
  if (cursor.sees("(")) return bracketed(grammar);
  if (cursor.accept("*")) return star(cursor, []);
  if (kind === "word" && RESERVED.test(text)) throw cursor.unexpected("an expression");
  return (kind === "word" ? afterKeyword(grammar, text.toUpperCase()) : undefined) ?? named(grammar);
}
