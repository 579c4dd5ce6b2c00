// A call of an aggregate or a window function, with what follows its brackets.
import { findNamed } from "../../../table/schema.js";
import type { Fold } from "../functions/aggregates.js";
import { invalid, refuse } from "../refusal.js";
import type { CallNode, FrameBound, Node, SortKey, Window } from "../syntax/tree.js";
import * as types from "../types.js";
import { atom, derived, listed, type Value, withStableErrors } from "../value.js";
import type { Names } from "./names.js";

type Translate = (node: Node) => Value;

export function sortSql(sql: string, { type }: Value, { isDescending, hasNullsFirst }: SortKey): string {
  if (!types.isOrderable(type)) refuse(`ORDER BY on ${types.typeName(type)}`);
  return `${sql} ${isDescending ? "DESC" : "ASC"} NULLS ${hasNullsFirst ? "FIRST" : "LAST"}`;
}

export function requireEquatable<T extends Pick<Value, "type">>(value: T, construct: string): T {
  return types.isEquatable(value.type) ? value : refuse(`${construct} on ${types.typeName(value.type)}`);
}

/** Where rows are told apart, Spark makes 0 of -0. */
export function asKey(value: Value): Value {
  return types.isApproximate(value.type) ? derived(`${value.sql} + 0`, value.type, [value]) : value;
}

/** For a RANGE: the key as a number, in the unit of the distances. */
function measured(key: Value, distances: readonly Value[]): string {
  const areCounts = distances.every(({ literal }) => typeof literal === "bigint" && literal >= 0n);
  if (areCounts && types.isIntegral(key.type)) return `CAST(${key.sql} AS HUGEINT)`;
  if (areCounts && key.type.kind === "date") return `(${key.sql} - DATE '1970-01-01')`;
  const suits = ({ type }: Value): boolean =>
    type.kind === "days" || (type.kind === "micros" && key.type.kind !== "date");
  if (types.isMoment(key.type) && distances.every(suits)) return `epoch_us(${key.sql})`;
  return refuse(`a RANGE with such distances on ${types.typeName(key.type)}`);
}

function windowSql({ partitionBy, orderBy, frame }: Window, translate: Translate): string {
  const parts = partitionBy.map((node) => requireEquatable(translate(node), "PARTITION BY"));
  const distances = frame?.bounds.flatMap(({ offset }) => (offset ? translate(offset) : [])) ?? [];
  if (!distances.every(({ isConstant }) => isConstant)) invalid("A window's frame needs constants");
  const keys = orderBy.map((key) => {
    const value = translate(key.node);
    return sortSql(
      frame?.unit === "RANGE" && distances.length > 0 ? measured(value, distances) : value.sql,
      value,
      key,
    );
  });
  const bound = ({ side, offset }: FrameBound): string =>
    side === "CURRENT ROW" ? side : `${offset ? translate(offset).sql : "UNBOUNDED"} ${side}`;
  return [
    parts.length > 0 && `PARTITION BY ${listed(parts)}`,
    keys.length > 0 && `ORDER BY ${keys.join(", ")}`,
    frame && `${frame.unit} BETWEEN ${frame.bounds.map(bound).join(" AND ")}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function windowFold(
  { name: called, over, isDistinct, filter }: CallNode,
  { windows }: Names,
  needsOrder: boolean,
  translate: Translate,
): Fold {
  if (!windows) invalid(`The window function ${called} can stand only in a select list or an ORDER BY`);
  const window = typeof over === "string" ? findNamed(windows, over)?.window : over;
  if (!window || (needsOrder && window.orderBy.length === 0))
    invalid(`${called} needs a window${needsOrder ? " with ORDER BY" : ""}`);
  if (isDistinct || filter) refuse(`${filter ? "FILTER" : "DISTINCT"} with OVER`);
  if (window.frame && needsOrder && called !== "nth_value") refuse(`${called} with a frame`);
  const spec = withStableErrors(windowSql(window, translate));
  return (name, operands, type, skipsNulls) =>
    atom(
      `(${name.replace(/^(first|last)$/, "$1_value")}(${listed(operands)}${skipsNulls ? " IGNORE NULLS" : ""}) OVER (${spec}))`,
      type,
    );
}

export function groupFold(
  { name: called, isDistinct }: CallNode,
  { grouping, place }: Names,
  filter: Value | undefined,
): Fold {
  if (!grouping) invalid(`The aggregate ${called} cannot stand here`);
  return (name, operands, type, skipsNulls) => {
    const tests = [filter?.sql, skipsNulls && `${listed(operands)} IS NOT NULL`].filter(Boolean);
    if (isDistinct) for (const operand of operands) requireEquatable(operand, "DISTINCT");
    const order =
      place && !isDistinct && ["first", "last", "list"].includes(name) ? ` ORDER BY ${place}` : "";
    const sql = `${name}(${isDistinct ? "DISTINCT " : ""}${listed(operands)}${order})`;
    return grouping.slot(tests.length > 0 ? `${sql} FILTER (WHERE ${tests.join(" AND ")})` : sql, type);
  };
}
