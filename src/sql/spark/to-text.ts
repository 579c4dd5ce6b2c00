// Casts to STRING.
import { quoteText } from "../../duckdb/quote.js";
import { memberOf } from "./members.js";
import { refuse } from "./refusal.js";
import * as types from "./types.js";
import {
  castSql,
  computed,
  derived,
  mapped,
  partial,
  provided,
  shared,
  total,
  unfollowed,
  type Value,
} from "./value.js";

const { STRING } = types;

/** A date or timestamp as DuckDB's TIMESTAMP, in UTC. */
export function wallClock(sql: string): string {
  return `make_timestamp(epoch_us(${sql}))`;
}

/** Outside these years, Spark writes signs and DuckDB eras. */
export function formatMoment(sql: string, format: (clock: string) => string): string {
  const clock = wallClock(sql);
  return provided(
    `year(${clock}) BETWEEN 1 AND 9999`,
    format(clock),
    unfollowed("format ?, outside the years 1 to 9999,", sql),
  );
}

function floatText(value: Value): Value {
  return partial(STRING, [value], (sql) => {
    const text = castSql(sql, STRING);
    const longest = value.type.kind === "float" ? 7 : 16;
    const isPlain = `abs(${sql}) >= 0.001 AND abs(${sql}) < 1e7 AND length(${text}) <= ${longest}`;
    return provided(isPlain, text, computed("floatText", text, value.type.kind));
  });
}

/** SQL for the texts of an array's elements, between brackets. */
export function joinedBetween(open: string, texts: Value, separator: string, close: string): Value {
  return total(
    STRING,
    [texts],
    (sql) => `'${open}' || array_to_string(${sql}, ${quoteText(separator)}) || '${close}'`,
  );
}

export function entriesOf(map: Value, type: types.MapType): { list: Value; entry: types.SparkType } {
  const fields = [
    { name: "key", type: type.key },
    { name: "value", type: type.value },
  ];
  const entry: types.SparkType = { kind: "struct", fields };
  return { entry, list: total(types.listOf(entry), [map], (sql) => `map_entries(${sql})`) };
}

function nestedText(value: Value): Value | undefined {
  const { type } = value;
  const shown = (part: Value): Value => {
    const text = toText(part);
    return derived(`coalesce(${text.sql}, 'null')`, STRING, [text]);
  };
  const joined = (parts: readonly Value[], separator: string): string =>
    parts.map(({ sql }) => sql).join(` || '${separator}' || `);
  if (type.kind === "list") return joinedBetween("[", mapped(value, type.element, shown), ", ", "]");
  if (type.kind === "map") {
    const { list, entry } = entriesOf(value, type);
    const pairs = mapped(list, entry, (pair) => {
      const parts = [shown(memberOf(pair, 0)), shown(memberOf(pair, 1))];
      return derived(joined(parts, " -> "), STRING, parts);
    });
    return joinedBetween("{", pairs, ", ", "}");
  }
  if (type.kind !== "struct") return undefined;
  return shared(value, (whole) => {
    const parts = type.fields.map((_, place) => shown(memberOf(whole, place)));
    return derived(
      `CASE WHEN ${whole.sql} IS NOT NULL THEN '{' || ${joined(parts, ", ")} || '}' END`,
      STRING,
      parts,
    );
  });
}

export function toText(value: Value): Value {
  const { type } = value;
  if (type.kind === "string") return value;
  if (["boolean", "void"].includes(type.kind) || types.isIntegral(type))
    return total(STRING, [value], (sql) => castSql(sql, STRING));
  if (type.kind === "decimal")
    return total(
      STRING,
      [value],
      (sql) => String.raw`regexp_replace(CAST(${sql} AS VARCHAR), '^(-?)\.', '\10.')`,
    );
  if (types.isApproximate(type)) return floatText(value);
  if (type.kind === "binary")
    return partial(
      STRING,
      [value],
      (sql) => `coalesce(TRY(decode(${sql})), ${unfollowed("take bytes that are not UTF-8 for text")})`,
    );
  if (!types.isMoment(type))
    return nestedText(value) ?? refuse(`a cast from ${types.typeName(type)} to STRING`);
  return partial(STRING, [value], (sql) =>
    formatMoment(sql, (clock) => castSql(type.kind === "date" ? sql : clock, STRING)),
  );
}
