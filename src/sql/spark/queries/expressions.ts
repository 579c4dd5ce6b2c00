// From an expression's tree to a typed piece of DuckDB SQL.
import { helperName } from "../../../duckdb/quote.js";
import { present } from "../../../errors.js";
import { cast } from "../casts.js";
import { AGGREGATES, type AggregateRule, WINDOW_FUNCTIONS } from "../functions/aggregates.js";
import { Call, type Lambda } from "../functions/call.js";
import { LAMBDAS } from "../functions/lambdas.js";
import { RULES, writtenCast } from "../functions/rules.js";
import { numberLiteral, stringLiteral } from "../literals.js";
import { fieldOf, type NamedValue, packed, typedSql } from "../members.js";
import { invalid, refuse } from "../refusal.js";
import { type CallNode, holds, type Node } from "../syntax/tree.js";
import * as types from "../types.js";
import { atom, derived, isVolatile, listed, SUBQUERY, type Value } from "../value.js";
import { expandStar, lookUp, type Names, relationOf, type Rows, unknownColumn } from "./names.js";
import { groupFold, requireEquatable, windowFold } from "./windows.js";

const { BOOLEAN } = types;

/** Functions that need no parentheses, unless a column has their name. */
const BARE_FUNCTION = /^(current_(date|timestamp|time|user)|session_user|user)$/i;

function ruleIn(rules: Readonly<Record<string, AggregateRule>>, name: string): AggregateRule | undefined {
  return Object.hasOwn(rules, name) ? rules[name] : undefined;
}

export function isAggregate(node: Node): boolean {
  return node.kind === "function" && node.over === undefined && ruleIn(AGGREGATES, node.name) !== undefined;
}

export function spansRows(node: Node): boolean {
  return isAggregate(node) || (node.kind === "function" && node.over !== undefined);
}

function isOfOneRow(node: Node): boolean {
  return !holds(node, (inner) => spansRows(inner) || "query" in inner);
}

/** The name that Spark gives a column or a field of this expression, if it takes one from it. */
export function nameOf(node: Node): string | undefined {
  return node.kind === "name"
    ? node.parts.at(-1)
    : node.kind === "field" || node.kind === "alias"
      ? node.name
      : undefined;
}

export function asCondition(value: Value): Value {
  const { type } = value;
  return type.kind === "boolean" || type.kind === "void"
    ? cast(value, BOOLEAN)
    : invalid(`A condition must be BOOLEAN, not ${types.typeName(type)}`);
}

/** The same rows in other types. */
export function castRows(names: Names, rows: Rows, to: readonly types.SparkType[]): Rows {
  if (rows.columns.every(({ type }, place) => types.isSameType(type, present(to[place])))) return rows;
  const { sql, columns } = relationOf(names, rows);
  return {
    sql: `SELECT ${listed(columns.map(({ value }, place) => cast(value, present(to[place]))))} FROM ${sql}`,
    columns: columns.map(({ name }, place) => ({ name, type: present(to[place]) })),
  };
}

function subqueryValue(node: Extract<Node, { query: unknown }>, names: Names): Value {
  if (names.parameters) refuse("a subquery in a lambda");
  const rows = names.translation.query(node.query, names);
  if (node.kind === "exists") return derived(`EXISTS ${SUBQUERY}${rows.sql})`, BOOLEAN, []);
  const subjects = node.kind === "in" ? node.subjects.map((subject) => valueOf(subject, names)) : undefined;
  const wanted = subjects?.length ?? 1;
  if (rows.columns.length !== wanted)
    invalid(`A subquery has ${rows.columns.length} column(s) where ${wanted} are needed`);
  if (!subjects) return derived(`${SUBQUERY}${rows.sql})`, present(rows.columns[0]).type, []);
  const pairs = subjects.map((subject, place) => {
    const { type: own } = present(rows.columns[place]);
    // DuckDB compares these as they are, and only a bare column can be pruned by.
    if (types.isIntegral(subject.type) && types.isIntegral(own)) return { subject, type: own };
    const { type } = requireEquatable({ type: types.commonType([subject.type, own], "IN") }, "IN");
    return { subject: cast(subject, type), type };
  });
  const [left, right] = [
    pairs.map(({ subject }) => subject),
    castRows(
      names,
      rows,
      pairs.map(({ type }) => type),
    ),
  ];
  return derived(`(${listed(left)}) IN ${SUBQUERY}${right.sql})`, BOOLEAN, left);
}

function lambdaOf({ parameters: given, body }: Extract<Node, { kind: "lambda" }>, names: Names): Lambda {
  const outer = names.parameters ?? [];
  return {
    arity: given.length,
    translate(parameterTypes, adapt = (same) => same, finish = (same) => same) {
      const own = parameterTypes.map((type, place) =>
        atom(helperName(`parameter_${outer.length}_${place}`), type),
      );
      const seen = adapt(own);
      const parameters = [...outer, ...given.map((name, place) => ({ name, value: present(seen[place]) }))];
      const result = finish(valueOf(body, { ...names, parameters }), ...seen);
      return { sql: `lambda ${listed(own)}: ${typedSql(result)}`, body: result };
    },
  };
}

/** With each `*` in its place. */
function argumentsOf(nodes: readonly Node[], names: Names): { name: string | undefined; value: Value }[] {
  return nodes.flatMap((node): { name: string | undefined; value: Value }[] =>
    node.kind === "star"
      ? expandStar(names, node)
      : [{ name: nameOf(node), value: valueOf(node.kind === "alias" ? node.operand : node, names) }],
  );
}

function aggregateValue(node: CallNode, rule: AggregateRule, names: Names): Value {
  const construct = `the function ${node.name}`;
  const isWindow = node.over !== undefined || !isAggregate(node);
  const inside: Names = isWindow
    ? { ...names, windows: undefined }
    : { ...names, grouping: undefined, windows: undefined, outputs: undefined, aliases: undefined };
  const [first, second] = node.operands;
  const countsRows =
    node.name === "count" &&
    first?.kind === "star" &&
    first.qualifier.length === 0 &&
    !second &&
    !node.isDistinct;
  const call = new Call(
    construct,
    countsRows ? [numberLiteral("1")] : argumentsOf(node.operands, inside).map(({ value }) => value),
  );
  if (call.has(rule.arity)) call.refuseCount();
  if (node.ignoresNulls && !rule.takesIgnoreNulls) call.refuse("with IGNORE NULLS");
  const fold = isWindow
    ? windowFold(node, names, !ruleIn(AGGREGATES, node.name), (inner) => valueOf(inner, inside))
    : groupFold(node, names, node.filter && asCondition(valueOf(node.filter, inside)));
  return { ...rule.apply(call, fold, node.ignoresNulls ?? false), isConstant: false };
}

function typeText({ type }: Value): Value {
  if (types.holdsType(type, (part) => types.isInterval(part) || part.kind === "opaque"))
    refuse(`typeof on ${types.typeName(type)}`);
  return { ...stringLiteral(types.catalogText(type)), isConstant: true };
}

function callValue(node: CallNode, names: Names): Value {
  const { kind, name } = node;
  const aggregate =
    kind === "function" ? (ruleIn(AGGREGATES, name) ?? ruleIn(WINDOW_FUNCTIONS, name)) : undefined;
  if (aggregate) return aggregateValue(node, aggregate, names);
  const rule =
    RULES.get(name) ?? (name === "struct" || name === "typeof" ? undefined : refuse(`the ${kind} ${name}`));
  if (node.isDistinct || node.ignoresNulls || node.filter || node.over) invalid(`${name} is no aggregate`);
  const lambdas = node.operands.flatMap((operand) =>
    operand.kind === "lambda" ? lambdaOf(operand, names) : [],
  );
  if (lambdas.length > 0 && !Object.hasOwn(LAMBDAS, name)) refuse(`a lambda in ${name}`);
  const given = argumentsOf(
    node.operands.filter((operand) => operand.kind !== "lambda"),
    names,
  );
  const isConstant = lambdas.length === 0 && given.every(({ value }) => value.isConstant);
  // Spark computes a constant before any row, so it needs no guard.
  const operands = given.map(({ value }) =>
    value.isConstant && !isConstant ? { ...value, canFail: false } : value,
  );
  const call = new Call(`the ${kind} ${name}`, operands, lambdas);
  if (name === "typeof") return typeText(call.has(1) ? call.refuseCount() : call.any(0));
  const member = (value: Value, place: number): NamedValue => ({
    name: given[place]?.name ?? `col${place + 1}`,
    value,
  });
  const result = rule ? rule(call) : packed(operands.map(member));
  // A result is no literal or column, even where a rule hands an operand back.
  return {
    ...result,
    literal: undefined,
    paddedLength: undefined,
    isConstant: isConstant && !isVolatile(result),
  };
}

export function valueOf(node: Node, names: Names): Value {
  if (node.kind === "literal") return { ...node.value, isConstant: true };
  const { grouping } = names;
  const key =
    grouping && isOfOneRow(node)
      ? grouping.keyFor(valueOf(node, { ...names, grouping: undefined }))
      : undefined;
  if (key) return key;
  switch (node.kind) {
    case "name": {
      const { parts } = node;
      const value = lookUp(names, parts);
      if (value) return { ...value, literal: undefined };
      if (!BARE_FUNCTION.test(parts.join("."))) throw unknownColumn(names, parts);
      return callValue({ kind: "function", name: parts.join().toLowerCase(), operands: [] }, names);
    }
    case "field":
      return fieldOf(valueOf(node.parent, names), node.name);
    case "cast": {
      const operand = valueOf(node.operand, names);
      return { ...writtenCast(operand, node.to, node.isTry), isConstant: operand.isConstant };
    }
    case "operator":
    case "function":
      return callValue(node, names);
    case "star":
    case "alias":
    case "lambda":
      return invalid(`${{ star: "*", alias: "AS", lambda: "A lambda" }[node.kind]} cannot stand here`);
    default:
      return subqueryValue(node, names);
  }
}
