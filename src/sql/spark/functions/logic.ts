// Comparisons, three-valued logic and conditionals.
import { present } from "../../../errors.js";
import { Call, type Rule, type Rules, upTo } from "./call.js";
import { besideDecimal, cast, unify } from "../casts.js";
import { NULL, numberLiteral } from "../literals.js";
import { refuse } from "../refusal.js";
import * as types from "../types.js";
import { derived, listed, provided, shared, total, type Value } from "../value.js";

const { BOOLEAN } = types;
const NULL_SAFE_EQUALS = "IS NOT DISTINCT FROM";

function comparable(operands: readonly Value[], construct: string, isOrdered: boolean): Value[] {
  const { type, values } = unify(operands, construct, { ignoresNames: true });
  if (!(isOrdered ? types.isOrderable : types.isEquatable)(type))
    refuse(`${construct} on ${types.typeName(type)}`);
  // DuckDB compares these exactly as they are, and only a bare column can be pruned by.
  const isExact = ({ type: own }: Value): boolean => types.isIntegral(own) || own.kind === "decimal";
  const staysAsIs =
    operands.every(isExact) && (type.kind !== "decimal" || type.precision < types.MAX_PRECISION);
  return staysAsIs
    ? operands.map((value, place) => (value.isConstant ? present(values[place]) : value))
    : values;
}

/** Spark pads both sides to one length when CHAR(n) meets a constant or another CHAR(n). */
function isPaddedComparison(left: Value, right: Value): boolean {
  const pads = (column: Value, other: Value): boolean =>
    column.paddedLength !== undefined &&
    other.type.kind === "string" &&
    (other.isConstant === true || other.paddedLength !== undefined);
  return pads(left, right) || pads(right, left);
}

function comparePadded(symbol: string, left: Value, right: Value): Value {
  return shared(left, (first) =>
    shared(right, (second) => {
      const length = `CAST(greatest(length(${first.sql}), length(${second.sql})) AS INTEGER)`;
      return derived(
        `rpad(${first.sql}, ${length}, ' ') ${symbol} rpad(${second.sql}, ${length}, ' ')`,
        BOOLEAN,
        [],
      );
    }),
  );
}

/** With `isUnguarded`, both sides are evaluated for every row. */
export function compare(
  symbol: string,
  left: Value,
  right: Value,
  construct: string,
  isUnguarded = false,
): Value {
  if (isPaddedComparison(left, right)) return comparePadded(symbol, left, right);
  const given = [besideDecimal(left, right), besideDecimal(right, left)];
  const operands = comparable(given, construct, /^[<>]=?$/.test(symbol));
  const [first, second] = [present(operands[0]), present(operands[1])];
  const common = types.commonType(
    given.map(({ type }) => type),
    construct,
    { ignoresNames: true },
  );
  // Spark rounds such a decimal first, unless it is a literal.
  const losesDigits = ({ type }: Value): boolean =>
    types.asDecimal(type).scale > types.asDecimal(common).scale;
  const meetsInteger = [left, right].some(({ type }) => types.isIntegral(type));
  if (common.kind === "decimal" && meetsInteger && [left, right].some(losesDigits))
    refuse(`${construct} on ${types.typeName(left.type)} and ${types.typeName(right.type)}`);
  if (symbol === NULL_SAFE_EQUALS || isUnguarded)
    return derived(`${first.sql} ${symbol} ${second.sql}`, BOOLEAN, isUnguarded ? [] : operands);
  return total(BOOLEAN, [first, second], (a, b) => `${a} ${symbol} ${b}`);
}

function comparison(symbol: string): Rule {
  return (call) => compare(symbol, call.any(0), call.any(1), call.construct);
}

/** Spark stops at the operand that decides, as in `b <> 0 AND a / b > 1`. DuckDB does not. */
function connect(word: "AND" | "OR", operands: readonly Value[]): Value {
  if (!operands.slice(1).some(({ canFail }) => canFail))
    return derived(operands.map(({ sql }) => sql).join(` ${word} `), BOOLEAN, operands);
  const middle = Math.floor(operands.length / 2);
  const rest = connect(word, operands.slice(middle));
  const decisive = String(word === "OR");
  return shared(connect(word, operands.slice(0, middle)), ({ sql }) =>
    derived(provided(`${sql} IS ${decisive}`, decisive, `${sql} ${word} ${rest.sql}`), BOOLEAN, [rest]),
  );
}

function connective(word: "AND" | "OR"): Rule {
  return (call) =>
    connect(
      word,
      call.operands.map((_, index) => call.boolean(index)),
    );
}

/** Whether Spark pads here depends on how it plans the construct. */
function withoutPadding(call: Call): void {
  if (call.operands.some(({ paddedLength }) => paddedLength !== undefined)) call.refuse("on CHAR(n)");
}

function between(call: Call): Value {
  withoutPadding(call);
  return shared(call.any(0), (subject) =>
    connect("AND", [
      compare(">=", subject, call.any(1), call.construct),
      compare("<=", subject, call.any(2), call.construct),
    ]),
  );
}

function isIn(call: Call): Value {
  const items = call.operands.slice(1);
  let operands = comparable(call.operands, call.construct, false);
  // Spark stops at the first match, and DuckDB does not.
  if (items.some((item, index) => !item.isConstant && operands[index + 1]?.canFail))
    call.refuse("with a list item that can fail");
  if (call.any(0).paddedLength !== undefined) {
    if (!items.every((item) => typeof item.literal === "string"))
      call.refuse("on CHAR(n) with items that are not string literals");
    operands = operands.map((value) => total(types.STRING, [value], (sql) => `rtrim(${sql}, ' ')`));
  }
  return derived(`${present(operands[0]).sql} IN (${listed(operands.slice(1))})`, BOOLEAN, operands);
}

/** There is one more result than conditions: the ELSE. */
function choose(conditions: readonly Value[], results: readonly Value[], construct: string): Value {
  const { type, values } = unify(results, construct);
  const branches = conditions.map(({ sql }, index) => `WHEN ${sql} THEN ${present(values[index]).sql}`);
  const sql = `CASE ${branches.join(" ")} ELSE ${present(values.at(-1)).sql} END`;
  return derived(sql, type, [...conditions, ...values]);
}

function caseFrom(call: Call, start: number, condition: (index: number) => Value): Value {
  const last = call.operands.length - 1;
  const whens = Array.from({ length: (last - start) / 2 }, (_, branch) => start + 2 * branch);
  const results = [...whens.map((index) => call.any(index + 1)), call.any(last)];
  return choose(whens.map(condition), results, call.construct);
}

function coalesce(call: Call): Value {
  const { type, values } = unify([call.any(0), ...call.operands.slice(1)], call.construct);
  return derived(`coalesce(${listed(values)})`, type, values);
}

function extreme(name: string): Rule {
  return (call) => {
    if (!call.has(1)) call.refuseCount();
    const { type, values } = unify(call.operands, call.construct, { promotesStrings: false });
    if (!types.isOrderable(type)) call.refuseTypes();
    return derived(`${name}(${listed(values)})`, type, values);
  };
}

function nullIf(call: Call): Value {
  withoutPadding(call);
  return shared(call.any(0), (value) =>
    choose([compare("=", value, call.any(1), call.construct)], [NULL, value], call.construct),
  );
}

function test(suffix: string, value: Value): Value {
  return derived(`${value.sql} ${suffix}`, BOOLEAN, [value]);
}

const ifNull = upTo(2, (call) => (call.has(1) ? coalesce(call) : call.refuseCount()));

export const LOGIC: Rules = {
  "=": comparison("="),
  "==": comparison("="),
  "<=>": comparison(NULL_SAFE_EQUALS),
  "<>": comparison("<>"),
  "!=": comparison("<>"),
  "<": comparison("<"),
  "<=": comparison("<="),
  ">": comparison(">"),
  ">=": comparison(">="),
  "!<": comparison(">="),
  "!>": comparison("<="),
  equal_null: upTo(2, comparison(NULL_SAFE_EQUALS)),
  AND: connective("AND"),
  OR: connective("OR"),
  NOT: (call) => total(BOOLEAN, [call.boolean(0)], (sql) => `NOT ${sql}`),
  "IS NULL": (call) => test("IS NULL", call.any(0)),
  "IS NOT NULL": (call) => test("IS NOT NULL", call.any(0)),
  ...Object.fromEntries(
    ["TRUE", "FALSE", "UNKNOWN"]
      .flatMap((word) => [`IS ${word}`, `IS NOT ${word}`])
      .map((suffix): [string, Rule] => [
        suffix,
        (call) => test(suffix.replace("UNKNOWN", "NULL"), call.boolean(0)),
      ]),
  ),
  BETWEEN: between,
  IN: isIn,
  CASE: (call) => caseFrom(call, 0, (index) => call.boolean(index)),
  "SIMPLE CASE": (call) =>
    shared(call.any(0), (subject) =>
      caseFrom(call, 1, (index) => compare("=", subject, call.any(index), call.construct)),
    ),
  if: upTo(3, (call) => choose([call.boolean(0)], [call.any(1), call.any(2)], call.construct)),
  coalesce,
  nvl: ifNull,
  ifnull: ifNull,
  nullif: upTo(2, nullIf),
  nvl2: upTo(3, (call) =>
    choose([test("IS NOT NULL", call.any(0))], [call.any(1), call.any(2)], call.construct),
  ),
  zeroifnull: upTo(1, (call) => coalesce(new Call(call.construct, [call.any(0), numberLiteral("0")]))),
  nullifzero: upTo(1, (call) => nullIf(new Call(call.construct, [call.any(0), numberLiteral("0")]))),
  isnull: upTo(1, (call) => test("IS NULL", call.any(0))),
  isnotnull: upTo(1, (call) => test("IS NOT NULL", call.any(0))),
  isnan: upTo(1, (call) =>
    test(
      "IS TRUE",
      total(BOOLEAN, [cast(call.number(0), types.DOUBLE)], (sql) => `isnan(${sql})`),
    ),
  ),
  greatest: extreme("greatest"),
  least: extreme("least"),
};
