// The functions that take a lambda.
import { present } from "../../../errors.js";
import { cast } from "../casts.js";
import { memberOf, packed, typedSql } from "../members.js";
import { entriesOf } from "../to-text.js";
import * as types from "../types.js";
import { castSql, derived, mapped, repeating, shared, total, type Value } from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const { BOOLEAN, INT, LONG } = types;

type Finish = (body: Value, ...parameters: Value[]) => Value;

function condition(call: Call): Finish {
  return (body) =>
    ["boolean", "void"].includes(body.type.kind)
      ? cast(body, BOOLEAN)
      : call.refuse("with a lambda that is no condition");
}

/** Spark counts an element's place from 0, and DuckDB from 1. */
function overElements(
  call: Call,
  name: "list_transform" | "list_filter",
  arities: number[],
  finish?: Finish,
): Value {
  const [list, lambda] = [call.list(0), call.lambda(0, ...arities)];
  const { sql, body } = lambda.translate(
    [list.type.element, LONG].slice(0, lambda.arity),
    ([item, place]) => [
      present(item),
      ...(place ? [total(INT, [place], (own) => castSql(`${own} - 1`, INT))] : []),
    ],
    finish,
  );
  return derived(
    `${name}(${list.sql}, ${sql})`,
    name === "list_filter" ? list.type : types.listOf(body.type),
    [list, body],
  );
}

/** As OR or AND of all the results. */
function quantified(decisive: boolean): Rule {
  return upTo(1, (call) =>
    repeating(
      BOOLEAN,
      [overElements(call, "list_transform", [1], condition(call))],
      (results) =>
        `CASE WHEN list_contains(${results}, ${decisive}) THEN ${decisive} WHEN list_count(${results}) = len(${results}) THEN ${!decisive} END`,
    ),
  );
}

/** DuckDB's start must be of the elements' type, so both are wrapped in one struct. */
function reduce(call: Call): Value {
  const [list, start] = [call.list(0), call.any(1)];
  const pair = (sum: Value, item: Value): Value =>
    packed([
      { name: "sum", value: sum },
      { name: "item", value: item },
    ]);
  const none = (type: types.SparkType): Value => ({ sql: castSql("NULL", type), type, canFail: false });
  const first = pair(start, none(list.type.element));
  const step = call.lambda(0, 2).translate(
    [first.type, first.type],
    (parameters) => parameters.map(memberOf),
    (body) =>
      types.isSameType(body.type, start.type)
        ? pair(body, none(list.type.element))
        : call.refuse("with a lambda of another type than its start"),
  );
  return shared(list, (given) => {
    const pairs = mapped(given, list.type.element, (item) => pair(none(start.type), item));
    let result = memberOf(
      derived(`list_reduce(${pairs.sql}, ${step.sql}, ${first.sql})`, first.type, [first, step.body]),
      0,
    );
    if (call.lambdas.length > 1) {
      const { sql, body } = call.lambda(1, 1).translate([start.type]);
      result = derived(`invoke(${sql}, ${typedSql(result)})`, body.type, [result, body]);
    }
    return derived(`CASE WHEN ${given.sql} IS NOT NULL THEN ${result.sql} END`, result.type, [result]);
  });
}

function overEntries(name: "list_transform" | "list_filter", finish: (call: Call) => Finish): Rule {
  return upTo(1, (call) => {
    const { list, entry } = entriesOf(call.any(0), call.map(0).type);
    const { sql, body } = call
      .lambda(0, 2)
      .translate([entry], ([pair]) => [0, 1].map((place) => memberOf(present(pair), place)), finish(call));
    const [key = types.VOID, value = types.VOID] = types.partsOf(name === "list_filter" ? entry : body.type);
    if (!types.isOrderable(key) || types.isApproximate(key)) call.refuseTypes();
    return {
      ...derived(`map_from_entries(${name}(${list.sql}, ${sql}))`, { kind: "map", key, value }, []),
      canFail: true,
    };
  });
}

function entryOf(key: Value, value: Value): Value {
  return packed([
    { name: "key", value: key },
    { name: "value", value },
  ]);
}

export const LAMBDAS: Rules = {
  transform: upTo(1, (call) => overElements(call, "list_transform", [1, 2])),
  filter: upTo(1, (call) => overElements(call, "list_filter", [1, 2], condition(call))),
  exists: quantified(true),
  forall: quantified(false),
  aggregate: upTo(2, reduce),
  reduce: upTo(2, reduce),
  map_filter: overEntries("list_filter", condition),
  transform_keys: overEntries("list_transform", () => (body, _, value) => entryOf(body, value)),
  transform_values: overEntries("list_transform", () => (body, key) => entryOf(key, body)),
};
