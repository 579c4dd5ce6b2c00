// Aggregates and window functions.
import { helperName } from "../../../duckdb/quote.js";
import { cast, narrowed } from "../casts.js";
import * as types from "../types.js";
import { castSql, derived, listed, partial, total, type Value } from "../value.js";
import type { Call } from "./call.js";
import { decimalQuotient } from "./decimals.js";

const { BOOLEAN, DOUBLE, INT, LONG, MAX_PRECISION } = types;
const ITEM = helperName("item");

/** Applies one of DuckDB's aggregates to the call's rows, with its DISTINCT, FILTER and window. */
export type Fold = (
  name: string,
  operands: readonly Value[],
  type: types.SparkType,
  skipsNulls?: boolean,
) => Value;

export interface AggregateRule {
  /** The most arguments that it takes. */
  readonly arity: number;
  readonly takesIgnoreNulls?: boolean;
  apply(call: Call, fold: Fold, ignoresNulls: boolean): Value;
}

type AggregateRules = Readonly<Record<string, AggregateRule>>;

function unary(apply: AggregateRule["apply"]): AggregateRule {
  return { arity: 1, apply };
}

function ordered(call: Call, index: number): Value {
  return types.isOrderable(call.any(index).type) ? call.any(index) : call.refuseTypes();
}

function sum(call: Call, fold: Fold): Value {
  const value = call.number(0);
  const { type } = value;
  if (types.isApproximate(type))
    return total(DOUBLE, [fold("sum", [cast(value, DOUBLE)], DOUBLE)], (sql) => `${sql} + 0`);
  const result =
    type.kind === "decimal" ? types.decimal(Math.min(type.precision + 10, MAX_PRECISION), type.scale) : LONG;
  return partial(result, [fold("sum", [value], result)], (sql) => narrowed(sql, result, sql));
}

function average(call: Call, fold: Fold): Value {
  const value = call.number(0);
  const { type } = value;
  const count = fold("count", [value], LONG);
  const mean = (term: Value): Value =>
    partial(DOUBLE, [fold("sum", [term], DOUBLE), count], (all, rows) => `(${all} + 0) / ${rows}`);
  if (type.kind !== "decimal") return mean(cast(value, DOUBLE));
  const result = types.decimal(
    Math.min(type.precision + 4, MAX_PRECISION),
    Math.min(type.scale + 4, MAX_PRECISION),
  );
  // Spark averages the digits of a short decimal as doubles.
  if (result.precision <= 15) {
    const digits = total(DOUBLE, [value], (sql) =>
      castSql(`replace(CAST(${sql} AS VARCHAR), '.', '')`, DOUBLE),
    );
    return cast(
      total(DOUBLE, [mean(digits)], (sql) => `${sql} / 1e${type.scale}`),
      result,
    );
  }
  const all = types.decimal(MAX_PRECISION, type.scale);
  const build = decimalQuotient(all, types.asDecimal(LONG), result) ?? call.refuseTypes();
  return partial(result, [fold("sum", [value], all), count], build);
}

function count(call: Call, fold: Fold): Value {
  if (call.operands.length === 1) return fold("count", call.operands, LONG);
  const arePresent = [call.any(0), ...call.operands.slice(1)]
    .map(({ sql }) => `${sql} IS NOT NULL`)
    .join(" AND ");
  return fold(
    "count",
    [derived(`CASE WHEN ${arePresent} THEN row(${listed(call.operands)}) END`, types.VOID, [])],
    LONG,
  );
}

function collected(isSet: boolean): AggregateRule {
  return unary((call, fold) => {
    const type = types.listOf(isSet ? ordered(call, 0).type : call.any(0).type);
    const all = fold("list", call.operands, type);
    const present = isSet
      ? `list_distinct(${all.sql})`
      : `list_filter(${all.sql}, lambda ${ITEM}: ${ITEM} IS NOT NULL)`;
    return derived(`coalesce(${present}, [])`, type, []);
  });
}

function picked(name: "first" | "last"): AggregateRule {
  return {
    arity: 2,
    takesIgnoreNulls: true,
    apply: (call, fold, ignoresNulls) =>
      fold(name, [call.any(0)], call.any(0).type, ignoresNulls || call.flag(1)),
  };
}

function byExtreme(name: string): AggregateRule {
  return { arity: 2, apply: (call, fold) => fold(name, [call.any(0), ordered(call, 1)], call.any(0).type) };
}

const every = unary((call, fold) => fold("bool_and", [call.boolean(0)], BOOLEAN));
const some = unary((call, fold) => fold("bool_or", [call.boolean(0)], BOOLEAN));

export const AGGREGATES: AggregateRules = {
  count: { arity: Infinity, apply: count },
  count_if: unary((call, fold) =>
    fold("count", [total(BOOLEAN, [call.boolean(0)], (sql) => `nullif(${sql}, false)`)], LONG),
  ),
  sum: unary(sum),
  avg: unary(average),
  mean: unary(average),
  min: unary((call, fold) => fold("min", [ordered(call, 0)], call.any(0).type)),
  max: unary((call, fold) => fold("max", [ordered(call, 0)], call.any(0).type)),
  min_by: byExtreme("arg_min_null"),
  max_by: byExtreme("arg_max_null"),
  first: picked("first"),
  first_value: picked("first"),
  any_value: picked("first"),
  last: picked("last"),
  last_value: picked("last"),
  collect_list: collected(false),
  array_agg: collected(false),
  collect_set: collected(true),
  bool_and: every,
  every,
  bool_or: some,
  any: some,
  some,
};

function rank(name: string, type: types.SparkType): AggregateRule {
  return { arity: 0, apply: (_, fold) => total(type, [fold(name, [], type)], (sql) => castSql(sql, type)) };
}

function neighbour(name: string): AggregateRule {
  return {
    arity: 3,
    takesIgnoreNulls: true,
    apply(call, fold, ignoresNulls) {
      const value = call.any(0);
      const distance = call.has(1) ? call.intLiteral(1) : 1;
      if (distance < 1) call.refuse(`at the distance ${distance}`);
      const fallback = call.has(2) ? [cast(call.any(2), value.type)] : [];
      return fold(name, [value, derived(String(distance), INT, []), ...fallback], value.type, ignoresNulls);
    },
  };
}

function positive(call: Call, index: number): Value {
  return call.intLiteral(index) > 0 ? call.any(index) : call.refuse("with a number below 1");
}

/** They need a window with an order. */
export const WINDOW_FUNCTIONS: AggregateRules = {
  row_number: rank("row_number", INT),
  rank: rank("rank", INT),
  dense_rank: rank("dense_rank", INT),
  percent_rank: rank("percent_rank", DOUBLE),
  cume_dist: rank("cume_dist", DOUBLE),
  ntile: unary((call, fold) =>
    total(INT, [fold("ntile", [positive(call, 0)], INT)], (sql) => castSql(sql, INT)),
  ),
  lag: neighbour("lag"),
  lead: neighbour("lead"),
  nth_value: {
    arity: 2,
    takesIgnoreNulls: true,
    apply: (call, fold, ignoresNulls) =>
      fold("nth_value", [call.any(0), positive(call, 1)], call.any(0).type, ignoresNulls),
  },
};
