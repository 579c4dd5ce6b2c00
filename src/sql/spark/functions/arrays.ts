import { helperName } from "../../../duckdb/quote.js";
import { present } from "../../../errors.js";
import { cast, unify } from "../casts.js";
import { typedSql } from "../members.js";
import * as types from "../types.js";
import {
  castSql,
  derived,
  failure,
  partial,
  provided,
  repeating,
  shared,
  total,
  type Value,
} from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";
import { joined } from "./strings.js";

const { BOOLEAN, INT, LONG } = types;
const [ITEM, PLACE] = [helperName("item"), helperName("place")];
const NO_TEXT_PROMOTION = { promotesStrings: false };

export function arrayOf(items: readonly Value[], construct: string): Value {
  const { type, values } = unify(items, construct);
  const sql = `[${values.map(typedSql).join(", ")}]`;
  return derived(items.length === 0 ? castSql(sql, types.listOf(type)) : sql, types.listOf(type), values);
}

function outside(index: string, list: string): string {
  return failure("INVALID_VALUE", "The index ? is outside an array of ? elements", index, `len(${list})`);
}

/** Counted from 0. */
export function elementAt(call: Call, isTry: boolean): Value {
  const list = call.list(0);
  if (!types.isIntegral(call.any(1).type)) call.refuseTypes();
  return partial(list.type.element, [list, isTry ? call.int(1) : call.exactInt(1)], (sql, index) =>
    provided(
      `${index} >= 0 AND ${index} < len(${sql})`,
      `list_extract(${sql}, CAST(${index} AS BIGINT) + 1)`,
      isTry ? "NULL" : outside(index, sql),
    ),
  );
}

/** Counted from 1, or from the end. */
export function nthElement(call: Call, isTry: boolean): Value {
  const list = call.list(0);
  return partial(list.type.element, [list, call.exactInt(1)], (sql, index) => {
    const isInside = `${index} <> 0 AND (${isTry} OR abs(CAST(${index} AS BIGINT)) <= len(${sql}))`;
    return provided(isInside, `list_extract(${sql}, ${index})`, outside(index, sql));
  });
}

/** DuckDB and Spark differ on which of -0 and 0, or of nested values, are the same element. */
function plainList(call: Call, list: Value): Value & { readonly type: types.ListType } {
  const { type } = list;
  const isPlain =
    type.kind === "list" && types.isOrderable(type.element) && !types.isApproximate(type.element);
  return isPlain ? { ...list, type } : call.refuseTypes();
}

/** An array and a value, cast so that the one could hold the other. */
function withElement(call: Call): [Value, Value] {
  const element = types.commonType(
    [call.list(0).type.element, call.any(1).type],
    call.construct,
    NO_TEXT_PROMOTION,
  );
  if (call.any(1).type.kind === "void") call.refuseTypes();
  return [cast(call.any(0), types.listOf(element)), cast(call.any(1), element)];
}

function search(type: types.SparkType | undefined, build: (list: string, element: string) => string): Rule {
  return upTo(2, (call) => {
    const [list, element] = withElement(call);
    return repeating(type ?? list.type, [plainList(call, list), element], build);
  });
}

function distinct(list: string): string {
  return `list_filter(${list}, lambda ${ITEM}, ${PLACE}: list_position(${list}, ${ITEM}) = ${PLACE})`;
}

function ofTwo(type: types.SparkType | undefined, build: (left: string, right: string) => string): Rule {
  return upTo(2, (call) => {
    const { values } = unify([call.list(0), call.list(1)], call.construct, NO_TEXT_PROMOTION);
    const [left, right] = [plainList(call, present(values[0])), present(values[1])];
    return repeating(type ?? left.type, [left, right], build);
  });
}

function among(test: "IS NULL" | "IS NOT NULL"): Rule {
  return ofTwo(
    undefined,
    (left, right) =>
      `list_filter(${distinct(left)}, lambda ${ITEM}: list_position(${right}, ${ITEM}) ${test})`,
  );
}

function extended(build: (list: string, element: string) => string): Rule {
  return upTo(2, (call) => {
    const [given, element] = withElement(call);
    return shared(given, (list) =>
      derived(`CASE WHEN ${list.sql} IS NOT NULL THEN ${build(list.sql, element.sql)} END`, list.type, [
        element,
      ]),
    );
  });
}

function slice(call: Call): Value {
  return partial(call.list(0).type, [call.list(0), call.int(1), call.int(2)], (list, start, length) => {
    const first = provided(`${start} < 0`, `len(${list}) + ${start} + 1`, `CAST(${start} AS BIGINT)`);
    const refusal = failure(
      "INVALID_VALUE",
      "A slice cannot start at ? and have the length ?",
      start,
      length,
    );
    return `CASE WHEN ${start} = 0 OR ${length} < 0 THEN ${refusal} WHEN ${first} < 1 OR ${length} = 0 THEN []
      ELSE list_slice(${list}, ${first}, ${first} + ${length} - 1) END`;
  });
}

function arrayJoin(call: Call): Value {
  const list = cast(call.list(0), types.listOf(types.STRING));
  if (!types.isOrderable(call.list(0).type.element)) call.refuseTypes();
  if (!call.has(2)) return joined(list, call.string(1));
  const filled = repeating(
    list.type,
    [list, call.string(2)],
    (sql, filler) => `list_transform(${sql}, lambda ${ITEM}: coalesce(${ITEM}, ${filler}))`,
  );
  return joined(filled, call.string(1));
}

function sequence(call: Call): Value {
  const { type, values } = unify(call.operands, call.construct, NO_TEXT_PROMOTION);
  const isDays = type.kind === "date" && values.length === 2;
  if ((!types.isIntegral(type) && !isDays) || !call.has(1)) call.refuseTypes();
  return partial(types.listOf(type), values, (first, last, given?: string) => {
    const step = given ?? provided(`${first} <= ${last}`, "1", "-1");
    if (isDays)
      return `list_transform(generate_series(0, ${last} - ${first}, ${step}), lambda ${ITEM}: ${first} + CAST(${ITEM} AS INTEGER))`;
    const refusal = failure("INVALID_VALUE", "No sequence leads from ? to ? by ?", first, last, step);
    return `CASE WHEN ${first} = ${last} THEN [${first}] WHEN ${step} <> 0 AND (${step} > 0) = (${first} < ${last})
      THEN generate_series(${first}, ${last}, ${step}) ELSE ${refusal} END`;
  });
}

function sorted(call: Call, order: string): Value {
  const list = plainList(call, call.any(0));
  return total(list.type, [list], (sql) => `list_sort(${sql}, ${order})`);
}

function extreme(name: string): Rule {
  return upTo(1, (call) =>
    total(plainList(call, call.any(0)).type.element, [call.any(0)], (sql) => `${name}(${sql})`),
  );
}

function hasNull(list: string): string {
  return `list_count(${list}) < len(${list})`;
}

const size = upTo(1, (call) => {
  const name = call.any(0).type.kind === "map" ? "cardinality" : "len";
  return total(INT, [name === "len" ? call.list(0) : call.map(0)], (sql) => castSql(`${name}(${sql})`, INT));
});

export const ARRAYS: Rules = {
  array: (call) => arrayOf(call.operands, call.construct),
  size,
  cardinality: size,
  array_size: upTo(1, (call) => total(INT, [call.list(0)], (sql) => castSql(`len(${sql})`, INT))),
  get: upTo(2, (call) => elementAt(call, true)),
  array_contains: search(
    BOOLEAN,
    (list, item) =>
      `CASE WHEN list_contains(${list}, ${item}) THEN true WHEN NOT ${hasNull(list)} THEN false END`,
  ),
  array_position: search(LONG, (list, item) => `coalesce(list_position(${list}, ${item}), 0)`),
  array_remove: search(
    undefined,
    (list, item) => `list_filter(${list}, lambda ${ITEM}: ${ITEM} IS DISTINCT FROM ${item})`,
  ),
  array_append: extended((list, item) => `list_concat(${list}, [${item}])`),
  array_prepend: extended((list, item) => `list_concat([${item}], ${list})`),
  array_distinct: upTo(1, (call) => repeating(call.any(0).type, [plainList(call, call.any(0))], distinct)),
  array_compact: upTo(1, (call) =>
    total(
      call.list(0).type,
      [call.any(0)],
      (sql) => `list_filter(${sql}, lambda ${ITEM}: ${ITEM} IS NOT NULL)`,
    ),
  ),
  array_union: ofTwo(undefined, (left, right) => distinct(`list_concat(${left}, ${right})`)),
  array_intersect: among("IS NOT NULL"),
  array_except: among("IS NULL"),
  arrays_overlap: ofTwo(BOOLEAN, (left, right) => {
    const isOpen = `len(${left}) > 0 AND len(${right}) > 0 AND (${hasNull(left)} OR ${hasNull(right)})`;
    return `CASE WHEN list_has_any(${left}, ${right}) THEN true WHEN NOT (${isOpen}) THEN false END`;
  }),
  array_join: upTo(3, arrayJoin),
  array_max: extreme("list_max"),
  array_min: extreme("list_min"),
  array_sort: upTo(1, (call) => sorted(call, "'ASC', 'NULLS LAST'")),
  sort_array: upTo(2, (call) =>
    sorted(call, !call.has(1) || call.flag(1) ? "'ASC', 'NULLS FIRST'" : "'DESC', 'NULLS LAST'"),
  ),
  slice: upTo(3, slice),
  sequence: upTo(3, sequence),
  flatten: upTo(1, (call) => {
    const { element } = call.list(0).type;
    if (element.kind !== "list") call.refuseTypes();
    return repeating(element, [call.any(0)], (sql) => provided(hasNull(sql), "NULL", `flatten(${sql})`));
  }),
};
