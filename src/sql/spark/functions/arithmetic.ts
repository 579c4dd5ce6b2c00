import { present } from "../../../errors.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";
import { besideDecimal, cast, MAX_LONG, narrowed, roundDouble, unify } from "../casts.js";
import { type ArithmeticSymbol, decimalArithmetic } from "./decimals.js";
import { momentArithmetic } from "./moment-arithmetic.js";
import * as types from "../types.js";
import { castSql, failure, partial, provided, total, type Value } from "../value.js";

const { DOUBLE, LONG, MAX_PRECISION } = types;

/** No operation on two integers overflows it. DuckDB would also rewrite `a + 1 > 5`, and lose the overflow. */
function huge(sql: string): string {
  return `CAST(${sql} AS HUGEINT)`;
}

function checked(result: string, type: types.SparkType, isTry = false): string {
  return narrowed(result, type, result, isTry);
}

/** Spark evaluates the divisor first. */
function dividing(
  type: types.SparkType,
  left: Value,
  right: Value,
  build: (a: string, b: string) => string,
  isTry = false,
): Value {
  return partial(type, [right, left], (b, a) =>
    provided(`${b} <> 0`, build(a, b), isTry ? "NULL" : failure("INVALID_VALUE", "Division of ? by zero", a)),
  );
}

function numbersOf(call: Call): [Value, Value] {
  const [left, right] = [call.any(0), call.any(1)];
  const isNumber = ({ type }: Value): boolean => types.isNumeric(type);
  const isOpen = ({ type }: Value): boolean => type.kind === "void" || type.kind === "string";
  if (!call.operands.some(isNumber) || !call.operands.every((value) => isNumber(value) || isOpen(value)))
    call.refuseTypes();
  const settled = (value: Value, other: Value): Value =>
    isOpen(value)
      ? cast(value, types.commonType([value.type, other.type], call.construct))
      : besideDecimal(value, other);
  return [settled(left, right), settled(right, left)];
}

function arithmetic(symbol: ArithmeticSymbol, call: Call, isTry = false): Value {
  const divides = symbol === "/" || symbol === "%";
  const apply = (
    type: types.SparkType,
    left: Value,
    right: Value,
    build: (a: string, b: string) => string,
  ): Value => (divides ? dividing(type, left, right, build, isTry) : partial(type, [left, right], build));
  const plain = (a: string, b: string): string => `${a} ${symbol} ${b}`;

  const [left, right] = numbersOf(call);
  const common = types.commonType([left.type, right.type], call.construct);
  if (common.kind === "decimal") {
    const { type, build } =
      decimalArithmetic(symbol, types.asDecimal(left.type), types.asDecimal(right.type)) ??
      call.refuseTypes();
    return apply(type, left, right, build);
  }
  const type = symbol === "/" ? DOUBLE : common;
  const [first, second] = [cast(left, type), cast(right, type)];
  if (types.isIntegral(type))
    return apply(type, first, second, (a, b) => checked(plain(huge(a), huge(b)), type, isTry));
  return divides ? apply(type, first, second, plain) : total(type, [first, second], plain);
}

function infix(symbol: ArithmeticSymbol): Rule {
  return (call) => momentArithmetic(symbol, call) ?? arithmetic(symbol, call);
}

function tried(symbol: ArithmeticSymbol): Rule {
  // Spark would catch the failure of a cast from text too.
  return upTo(2, (call) => {
    if (call.operands.some(({ type }) => type.kind === "string")) call.refuseTypes();
    return arithmetic(symbol, call, true);
  });
}

function integersOf(call: Call): [Value, Value] {
  const { type, values } = unify(numbersOf(call), call.construct);
  return types.isIntegral(type) ? [present(values[0]), present(values[1])] : call.refuseTypes();
}

function positiveModulo(call: Call): Value {
  const [left, right] = integersOf(call);
  // With a negative divisor, Spark's sum can wrap around. That fails here.
  const sumType = left.type.kind === "long" ? LONG : types.INT;
  return dividing(left.type, left, right, (a, b) => {
    const remainder = `(${huge(a)} % ${b})`;
    return provided(`${remainder} < 0`, `${checked(`${remainder} + ${b}`, sumType)} % ${huge(b)}`, remainder);
  });
}

function signed(name: "-" | "abs"): Rule {
  return upTo(1, (call) => {
    const value = types.isInterval(call.any(0).type) ? call.any(0) : call.number(0);
    const { type } = value;
    if (types.isIntegral(type) || types.isInterval(type))
      return partial(type, [value], (sql) => checked(`${name}(${huge(sql)})`, type));
    // Spark's negation rounds to 34 digits.
    if (type.kind !== "decimal" || type.precision <= 34)
      return total(type, [value], (sql) => `${name}(${sql})`);
    const message = `lakemerge cannot negate ? as Spark does: it has more than 34 digits`;
    return partial(type, [value], (sql) => {
      const fits = `length(trim(replace(CAST(${sql} AS VARCHAR), '.', ''), '-0')) <= 34`;
      return provided(
        name === "abs" ? `${sql} >= 0 OR ${fits}` : fits,
        `${name}(${sql})`,
        failure("INVALID_VALUE", message, sql),
      );
    });
  });
}

function round(call: Call): Value {
  const value = call.number(0);
  const { type } = value;
  const places = call.has(1) ? call.intLiteral(1) : 0;
  if (places < (types.isIntegral(type) ? -18 : 0) || places > 20) call.refuse(`to ${places} places`);
  if (types.isIntegral(type) && places >= 0) return value;
  if (types.isIntegral(type)) {
    const unit = 10n ** BigInt(-places);
    return partial(type, [value], (sql) =>
      checked(`(${huge(sql)} + sign(${sql}) * ${unit / 2n}) // ${unit} * ${unit}`, type),
    );
  }
  if (type.kind === "decimal") {
    const scale = Math.min(type.scale, places);
    return cast(value, types.decimal(Math.min(types.wholeDigits(type) + 1 + scale, MAX_PRECISION), scale));
  }
  return partial(type, [cast(value, DOUBLE)], (sql) => {
    const rounded = `CAST(${roundDouble(sql, types.decimal(MAX_PRECISION, places))} AS VARCHAR)`;
    // Adding zero drops the sign of -0, as Spark does.
    return provided(
      `NOT isfinite(${sql}) OR ${sql} = trunc(${sql})`,
      castSql(`${sql} + 0`, type),
      castSql(rounded, type),
    );
  });
}

function toWhole(name: "floor" | "ceil"): Rule {
  return upTo(1, (call) => {
    const value = call.number(0);
    const { type } = value;
    if (types.isIntegral(type)) return cast(value, LONG);
    if (type.kind === "decimal") {
      const whole = type.scale === 0 ? type : types.decimal(types.wholeDigits(type) + 1, 0);
      return total(whole, [value], (sql) => castSql(`${name}(${sql})`, whole));
    }
    // Java's conversion saturates, and takes NaN for 0.
    return partial(LONG, [cast(value, DOUBLE)], (sql) => {
      const limit = `CASE WHEN isnan(${sql}) THEN 0 WHEN ${sql} > 0 THEN ${MAX_LONG} ELSE ${-MAX_LONG - 1n} END`;
      return `coalesce(TRY_CAST(${name}(${sql}) AS BIGINT), ${limit})`;
    });
  });
}

export const ARITHMETIC: Rules = {
  "+": infix("+"),
  "-": infix("-"),
  "*": infix("*"),
  "/": infix("/"),
  "%": infix("%"),
  try_add: tried("+"),
  try_subtract: tried("-"),
  try_multiply: tried("*"),
  try_divide: tried("/"),
  try_mod: tried("%"),
  negative: signed("-"),
  DIV: (call) => dividing(LONG, ...integersOf(call), (a, b) => checked(`${huge(a)} // ${b}`, LONG)),
  "UNARY -": signed("-"),
  "UNARY +": (call) => total(call.number(0).type, [call.number(0)], (sql) => sql),
  abs: signed("abs"),
  mod: upTo(2, (call) => arithmetic("%", call)),
  pmod: upTo(2, positiveModulo),
  round: upTo(2, round),
  floor: toWhole("floor"),
  ceil: toWhole("ceil"),
  ceiling: toWhole("ceil"),
};
