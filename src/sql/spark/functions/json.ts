import { quoteText } from "../../../duckdb/quote.js";
import type { JsonShape } from "../../../duckdb/spark/names.js";
import { cast } from "../casts.js";
import { memberOf, packed, repacked } from "../members.js";
import { refuse } from "../refusal.js";
import { parseSchemaText } from "../syntax/type-parser.js";
import { entriesOf, formatMoment, joinedBetween, toText } from "../to-text.js";
import * as types from "../types.js";
import {
  computed,
  derived,
  mapped,
  partial,
  provided,
  shared,
  total,
  unfollowed,
  type Value,
} from "../value.js";
import { type Call, type Rules, upTo } from "./call.js";

const { STRING } = types;
const STEP = /\.([^.[*?\s][^.[]*)|\['([^'?*\s][^'?]*)'\]|\[(\d{1,9})\]/gy;

function getJsonObject(call: Call): Value {
  const path = call.stringLiteral(1);
  const steps = [...path.slice(1).matchAll(STEP)];
  if (`$${steps.map(([all]) => all).join("")}` !== path) call.refuse(`with the path '${path}'`);
  const setting = JSON.stringify(steps.map(([, name, quoted, index]) => name ?? quoted ?? Number(index)));
  if (call.any(0).type.kind !== "string") call.refuseTypes();
  return partial(STRING, [call.any(0)], (sql) => computed("jsonPath", sql, setting));
}

function shapeOf(type: types.SparkType): JsonShape {
  if (type.kind === "list") return { list: shapeOf(type.element) };
  if (type.kind === "map" && type.key.kind === "string") return { map: shapeOf(type.value) };
  if (type.kind === "struct")
    return { struct: type.fields.map(({ name, type: own }) => [name, shapeOf(own)]) };
  return types.isAtomic(type) && type.kind !== "binary"
    ? type.kind
    : refuse(`${types.typeName(type)} in from_json`);
}

/** The type in which `jsonAs` gives a document. */
function textTypeOf(type: types.SparkType): types.SparkType {
  if (type.kind === "list") return types.listOf(textTypeOf(type.element));
  if (type.kind === "map")
    return types.listOf({
      kind: "struct",
      fields: [
        { name: "key", type: STRING },
        { name: "value", type: textTypeOf(type.value) },
      ],
    });
  if (type.kind !== "struct") return STRING;
  return {
    kind: "struct",
    fields: type.fields.map((field, place) => ({ name: `f${place}`, type: textTypeOf(field.type) })),
  };
}

function fromTexts(value: Value, to: types.SparkType): Value {
  const [element = types.VOID] = types.partsOf(value.type);
  if (to.kind === "list") return mapped(value, element, (item) => fromTexts(item, to.element));
  if (to.kind === "struct")
    return repacked(value, (whole) =>
      to.fields.map(({ name, type }, place) => ({ name, value: fromTexts(memberOf(whole, place), type) })),
    );
  if (to.kind === "map") {
    const entries = mapped(value, element, (pair) =>
      packed([
        { name: "key", value: memberOf(pair, 0) },
        { name: "value", value: fromTexts(memberOf(pair, 1), to.value) },
      ]),
    );
    return total(to, [entries], (sql) => `map_from_entries(${sql})`);
  }
  return partial(to, [value], (sql) => {
    const read = cast({ sql, type: STRING, canFail: false, isAtom: true }, to, true);
    return `coalesce(${read.sql}, ${unfollowed("read ?, which does not fit its type,", sql)})`;
  });
}

function fromJson(call: Call): Value {
  const type = parseSchemaText(call.stringLiteral(1));
  const [shape, textType] = [JSON.stringify(shapeOf(type)), textTypeOf(type)];
  if (call.any(0).type.kind !== "string") call.refuseTypes();
  return fromTexts(
    partial(textType, [call.any(0)], (sql) => `CAST(${computed("jsonAs", sql, shape)} AS JSON)`),
    type,
  );
}

function quoted(text: Value): Value {
  return total(STRING, [text], (sql) => `CAST(to_json(${sql}) AS VARCHAR)`);
}

function leafJson(value: Value): Value {
  const { type } = value;
  if (type.kind === "timestamp" || type.kind === "timestamptz") {
    const format = `'"%Y-%m-%dT%H:%M:%S.%g${type.kind === "timestamp" ? "" : "Z"}"'`;
    return partial(STRING, [value], (sql) => formatMoment(sql, (clock) => `strftime(${clock}, ${format})`));
  }
  if (type.kind === "binary") return quoted(total(STRING, [value], (sql) => `base64(${sql})`));
  if (type.kind === "string" || type.kind === "date") return quoted(toText(value));
  if (type.kind === "opaque" || types.isInterval(type)) refuse(`${types.typeName(type)} in to_json`);
  return partial(STRING, [toText(value)], (text) => {
    // Java writes so small a decimal with an exponent.
    if (type.kind === "decimal")
      return provided(
        String.raw`regexp_matches(${text}, '^-?0\.0{6}\d')`,
        unfollowed("write ? as JSON", text),
        text,
      );
    return provided(`regexp_matches(${text}, 'NaN|Inf')`, `'"' || ${text} || '"'`, text);
  });
}

function jsonOf(value: Value): Value {
  const { type } = value;
  const orNull = (part: Value): Value => {
    const json = jsonOf(part);
    return derived(`coalesce(${json.sql}, 'null')`, STRING, [json]);
  };
  if (type.kind === "list") return joinedBetween("[", mapped(value, type.element, orNull), ",", "]");
  if (type.kind === "map") {
    if (type.key.kind !== "string" && !types.isIntegral(type.key))
      refuse(`${types.typeName(type)} in to_json`);
    const { list, entry } = entriesOf(value, type);
    const pairs = mapped(list, entry, (pair) =>
      total(
        STRING,
        [quoted(toText(memberOf(pair, 0))), orNull(memberOf(pair, 1))],
        (key, json) => `${key} || ':' || ${json}`,
      ),
    );
    return joinedBetween("{", pairs, ",", "}");
  }
  if (type.kind !== "struct") return leafJson(value);
  return shared(value, (whole) => {
    const members = type.fields.map((_, place) => jsonOf(memberOf(whole, place)));
    // A field that is NULL is left out.
    const pairs = members.map(
      ({ sql }, place) => `${quoteText(`${JSON.stringify(type.fields[place]?.name)}:`)} || ${sql}`,
    );
    return derived(
      `CASE WHEN ${whole.sql} IS NOT NULL THEN '{' || concat_ws(',', ${pairs.join(", ")}) || '}' END`,
      STRING,
      members,
    );
  });
}

export const JSON_FUNCTIONS: Rules = {
  get_json_object: upTo(2, getJsonObject),
  from_json: upTo(2, fromJson),
  to_json: upTo(1, (call) =>
    types.partsOf(call.any(0).type).length > 0 ? jsonOf(call.any(0)) : call.refuseTypes(),
  ),
  // A variant is held as its JSON text, which is checked when it is stored.
  parse_json: upTo(1, (call) => total(types.VARIANT, [call.string(0)], (sql) => sql)),
};
