// Roots, powers and logarithms, and the bits of integers.
import { present } from "../../../errors.js";
import { unify } from "../casts.js";
import * as types from "../types.js";
import {
  atom,
  castSql,
  computed,
  partial,
  provided,
  repeating,
  total,
  unfollowed,
  type Value,
} from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const { DOUBLE } = types;
const NAN = castSql("'nan'", DOUBLE);

function inJavaScript(name: "exp" | "log" | "log10", sql: string): string {
  return castSql(computed("math", `CAST(${sql} AS VARCHAR)`, name), DOUBLE);
}

function logarithm(name: "log" | "log10", value: Value, divisor = ""): Value {
  return repeating(DOUBLE, [value], (sql) =>
    provided(`${sql} <= 0`, "NULL", inJavaScript(name, sql) + divisor),
  );
}

/** Libraries differ in the last bit of a power, unless it is exact or one that all compute directly. */
function power(call: Call): Value {
  return partial(DOUBLE, [call.double(0), call.double(1)], (base, exponent) => {
    const isExact = `${base} = trunc(${base}) AND ${exponent} = trunc(${exponent}) AND ${exponent} BETWEEN 0 AND 64 AND abs(pow(${base}, abs(${exponent}))) <= 2 ** 53`;
    return `CASE WHEN ${exponent} = 2 THEN ${base} * ${base} WHEN ${exponent} = 1 THEN ${base}
      WHEN ${exponent} = 0.5 AND ${base} > 0 THEN sqrt(${base}) WHEN ${isExact} THEN pow(${base}, ${exponent})
      ELSE ${unfollowed("compute the last digit of pow(?, ?)", base, exponent)} END`;
  });
}

function bitwise(build: (left: string, right: string) => string): Rule {
  return (call) => {
    const { type, values } = unify(call.operands, call.construct, { promotesStrings: false });
    if (!types.isIntegral(type)) call.refuseTypes();
    return total(type, [present(values[0]), present(values[1])], build);
  };
}

/** Java takes the count modulo the width, and drops the bits that are shifted out. */
function shift(symbol: "<<" | ">>" | ">>>"): Rule {
  return upTo(2, (call) => {
    const [type, bits] = call.any(0).type.kind === "long" ? [types.LONG, 64n] : [types.INT, 32n];
    const value = type === types.LONG ? call.any(0) : call.exactInt(0);
    const [range, half] = [2n ** bits, 2n ** (bits - 1n)];
    return repeating(type, [value, call.int(1)], (sql, given) => {
      const count = `(${given} & ${bits - 1n})`;
      if (symbol === ">>") return `${sql} >> ${count}`;
      const unsigned = `((CAST(${sql} AS HUGEINT) + ${range}) % ${range})`;
      const factor = `(CAST(1 AS HUGEINT) << ${count})`;
      const shifted =
        symbol === "<<" ? `${unsigned} % (${range} // ${factor}) * ${factor}` : `${unsigned} // ${factor}`;
      return `(${shifted} + ${half}) % ${range} - ${half}`;
    });
  });
}

const sign = upTo(1, (call) =>
  repeating(DOUBLE, [call.double(0)], (sql) => provided(`isnan(${sql}) OR ${sql} = 0`, sql, `sign(${sql})`)),
);
const ln = upTo(1, (call) => logarithm("log", call.double(0)));
const random = upTo(0, () => ({ sql: "random()", type: DOUBLE, canFail: false }));

export const MATH: Rules = {
  sqrt: upTo(1, (call) =>
    repeating(DOUBLE, [call.double(0)], (sql) => provided(`${sql} < 0`, NAN, `sqrt(${sql})`)),
  ),
  exp: upTo(1, (call) => total(DOUBLE, [call.double(0)], (sql) => inJavaScript("exp", sql))),
  ln,
  log: ln,
  log10: upTo(1, (call) => logarithm("log10", call.double(0))),
  log2: upTo(1, (call) => logarithm("log", call.double(0), ` / ${castSql(`'${Math.LN2}'`, DOUBLE)}`)),
  pow: upTo(2, power),
  power: upTo(2, power),
  pi: upTo(0, () => atom("pi()", DOUBLE)),
  sign,
  signum: sign,
  rand: random,
  random,
  "&": bitwise((left, right) => `${left} & ${right}`),
  "|": bitwise((left, right) => `${left} | ${right}`),
  "^": bitwise((left, right) => `xor(${left}, ${right})`),
  "UNARY ~": (call) =>
    types.isIntegral(call.any(0).type)
      ? total(call.any(0).type, [call.any(0)], (sql) => `~${sql}`)
      : call.refuseTypes(),
  "<<": shift("<<"),
  ">>": shift(">>"),
  ">>>": shift(">>>"),
  shiftleft: shift("<<"),
  shiftright: shift(">>"),
  shiftrightunsigned: shift(">>>"),
};
