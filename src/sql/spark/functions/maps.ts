// Maps and structs, and what reads from both maps and arrays.
import { present } from "../../../errors.js";
import { cast } from "../casts.js";
import { fieldOf, packed } from "../members.js";
import { entriesOf } from "../to-text.js";
import * as types from "../types.js";
import { partial, provided, total, type Value } from "../value.js";
import { arrayOf, elementAt, nthElement } from "./arrays.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

function mapType(call: Call, key: types.SparkType, value: types.SparkType): types.MapType {
  return types.isOrderable(key) && !types.isApproximate(key)
    ? { kind: "map", key, value }
    : call.refuseTypes();
}

/** Both fail on a key that repeats or is NULL. */
function fromArrays(call: Call, keys: Value, values: Value): Value {
  const [key, value] = [keys, values].flatMap(({ type }) => types.partsOf(type));
  return partial(
    mapType(call, present(key), present(value)),
    [keys, values],
    (...lists) => `map(${lists.join(", ")})`,
  );
}

function alternate(call: Call, parity: number): Value[] {
  if (call.operands.length % 2 === 1) call.refuseCount();
  return call.operands.filter((_, index) => index % 2 === parity);
}

/** The map, and a key of its type. */
function withKey(call: Call): [Value, Value] {
  const map = call.map(0);
  const key = types.commonType([map.type.key, call.any(1).type], call.construct, { promotesStrings: false });
  if (!types.isSameType(key, map.type.key) || call.any(1).type.kind === "void") call.refuseTypes();
  mapType(call, key, map.type.value);
  return [map, cast(call.any(1), key)];
}

function lookUp(inArray: Rule): Rule {
  return upTo(2, (call) => {
    const { type } = call.any(0);
    return type.kind === "map"
      ? total(type.value, withKey(call), (map, key) => `map_extract_value(${map}, ${key})`)
      : inArray(call);
  });
}

function mapConcat(call: Call): Value {
  const type = types.commonType(
    call.operands.map((_, index) => call.map(index).type),
    call.construct,
  );
  if (type.kind !== "map") call.refuseCount();
  const maps = call.operands.map((map) => cast(map, type));
  return partial(
    type,
    maps,
    (...texts) => `map_from_entries(flatten([${texts.map((sql) => `map_entries(${sql})`).join(", ")}]))`,
  );
}

export const MAPS: Rules = {
  "[]": lookUp((call) => {
    const { literal } = call.any(1);
    return typeof literal === "string" ? fieldOf(call.any(0), literal) : elementAt(call, false);
  }),
  element_at: lookUp((call) => nthElement(call, false)),
  try_element_at: lookUp((call) => nthElement(call, true)),
  named_struct: (call) =>
    packed(alternate(call, 1).map((value, place) => ({ name: call.stringLiteral(2 * place), value }))),
  map: (call) =>
    fromArrays(
      call,
      arrayOf(alternate(call, 0), call.construct),
      arrayOf(alternate(call, 1), call.construct),
    ),
  map_from_arrays: upTo(2, (call) => fromArrays(call, call.list(0), call.list(1))),
  map_from_entries: upTo(1, (call) => {
    const { element } = call.list(0).type;
    const [key, value, more] = element.kind === "struct" ? types.partsOf(element) : [];
    if (!key || !value || more) return call.refuseTypes();
    return partial(mapType(call, key, value), [call.any(0)], (sql) =>
      provided(`list_count(${sql}) < len(${sql})`, "NULL", `map_from_entries(${sql})`),
    );
  }),
  map_keys: upTo(1, (call) =>
    total(types.listOf(call.map(0).type.key), [call.any(0)], (sql) => `map_keys(${sql})`),
  ),
  map_values: upTo(1, (call) =>
    total(types.listOf(call.map(0).type.value), [call.any(0)], (sql) => `map_values(${sql})`),
  ),
  map_entries: upTo(1, (call) => entriesOf(call.any(0), call.map(0).type).list),
  map_contains_key: upTo(2, (call) =>
    total(types.BOOLEAN, withKey(call), (map, key) => `map_contains(${map}, ${key})`),
  ),
  map_concat: mapConcat,
};
