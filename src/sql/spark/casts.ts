// Spark's ANSI casts. DuckDB's own round where Spark truncates, and spell values differently.
import type { PrimitiveType } from "../../table/schema.js";
import { castFromString } from "./from-string.js";
import { constant } from "./literals.js";
import { memberOf, packed, repacked } from "./members.js";
import { refuse } from "./refusal.js";
import { entriesOf, toText, wallClock } from "./to-text.js";
import * as types from "./types.js";
import { atom, castSql, failure, mapped, partial, provided, total, unfollowed, type Value } from "./value.js";

export const MAX_LONG = 2n ** 63n - 1n;
/** Decimals of up to this many digits survive the trip through a double. */
const DOUBLE_DIGITS = 15;

/** Fails on a value that `type` has no room for, unless it is only tried. */
export function narrowed(result: string, type: types.SparkType, shown: string, isTry = false): string {
  const overflow = failure("BAD_CAST", `? overflows ${types.typeName(type)}`, shown);
  const tried = `TRY_CAST(${result} AS ${types.engineTypeSql(type)})`;
  return isTry ? tried : `coalesce(${tried}, ${overflow})`;
}

/**
 * Spark rounds the text that Java prints for a double, and Java versions differ in its last digits.
 * So those digits must be absent, or too far down to matter.
 */
export function roundDouble(sql: string, to: types.DecimalType, isTry = false): string {
  const isShort = `CAST(printf('%.${DOUBLE_DIGITS}g', ${sql}) AS DOUBLE) = ${sql}`;
  const isSafe = `abs(${sql}) < 1e${DOUBLE_DIGITS - 1 - to.scale} OR (abs(${sql}) < 1e${DOUBLE_DIGITS} AND ${isShort})`;
  const message = `lakemerge cannot round ? to ${to.scale} places as Spark does: it has too many digits`;
  // DuckDB rounds text with an exponent wrongly, so what is too small to count is settled first.
  const text = provided(`abs(${sql}) < 1e-${to.scale + 1}`, "'0'", `CAST(${sql} AS VARCHAR)`);
  return provided(isSafe, narrowed(text, to, sql, isTry), failure("BAD_CAST", message, sql));
}

function plainCast(value: Value, to: PrimitiveType): Value {
  if (typeof value.literal === "bigint" && types.isNumeric(to) && to.kind !== "float")
    return constant(String(value.literal), to);
  return { ...total(to, [value], (sql) => castSql(sql, to)), isAtom: value.isAtom };
}

function holdsAll(from: types.SparkType, to: PrimitiveType): boolean {
  const [source, target] = [types.asDecimal(from), types.asDecimal(to)];
  return types.wholeDigits(target) >= types.wholeDigits(source) && target.scale >= source.scale;
}

function toApproximate(value: Value, to: PrimitiveType): Value {
  // Reading the text rounds once, where DuckDB's cast from a decimal rounds twice.
  if (value.type.kind === "decimal")
    return total(to, [value], (sql) => castSql(`CAST(${sql} AS VARCHAR)`, to));
  if (value.type.kind !== "double") return plainCast(value, to);
  return partial(
    to,
    [value],
    (sql) => `coalesce(TRY_CAST(${sql} AS FLOAT), sign(${sql}) * CAST('inf' AS FLOAT))`,
  );
}

function fromApproximate(value: Value, to: PrimitiveType, isTry: boolean): Value {
  return partial(to, [cast(value, types.DOUBLE)], (sql) => {
    if (to.kind === "decimal") return provided(`isfinite(${sql})`, roundDouble(sql, to, isTry), "NULL");
    const whole = narrowed(`trunc(${sql})`, to, sql, isTry);
    // Spark's range check compares doubles, in which the largest BIGINT is 2^63.
    return to.kind === "long"
      ? provided(`${sql} = CAST(${MAX_LONG} AS DOUBLE)`, `${MAX_LONG}`, whole)
      : whole;
  });
}

function betweenNumbers(value: Value, to: PrimitiveType, isTry: boolean): Value {
  const from = value.type;
  if (types.isApproximate(to)) return toApproximate(value, to);
  if (types.isApproximate(from)) return fromApproximate(value, to, isTry);
  if (from.kind === "decimal" && to.kind !== "decimal")
    return partial(to, [value], (sql) => narrowed(`trunc(${sql})`, to, sql, isTry));
  if (holdsAll(from, to)) return plainCast(value, to);
  return partial(to, [value], (sql) => narrowed(sql, to, sql, isTry));
}

function betweenMoments(value: Value, to: PrimitiveType): Value {
  return total(to, [value], (sql) =>
    to.kind === "timestamptz" ? `make_timestamptz(epoch_us(${sql}))` : castSql(wallClock(sql), to),
  );
}

/** DuckDB's `//` rounds towards zero. */
export function floorDivided(sql: string, divisor: bigint): string {
  return `((${sql} - (${sql} % ${divisor} + ${divisor}) % ${divisor}) // ${divisor})`;
}

/** About 285,000 years. Beyond, DuckDB's timestamps end before Spark's. */
const MAX_MICROS = 9_000_000_000_000_000_000n;

/** `micros` may be a HUGEINT. */
export function momentAt(micros: string, type: types.SparkType): string {
  const made = `make_timestamp${type.kind === "timestamptz" ? "tz" : ""}(CAST(${micros} AS BIGINT))`;
  return provided(
    `abs(${micros}) < ${MAX_MICROS}`,
    made,
    unfollowed("make a timestamp of ? microseconds", micros),
  );
}

/** Timestamps count as seconds. */
function withSeconds(value: Value, to: PrimitiveType, isTry: boolean): Value | undefined {
  const { LONG, DOUBLE } = types;
  if (to.kind === "timestamptz") {
    if (types.isIntegral(value.type))
      return partial(to, [value], (sql) => momentAt(`CAST(${sql} AS HUGEINT) * 1000000`, to));
    if (!types.isApproximate(value.type)) return undefined;
    return partial(to, [cast(value, DOUBLE)], (sql) => momentAt(`trunc(${sql} * 1000000)`, to));
  }
  if (types.isIntegral(to))
    return cast(
      partial(LONG, [value], (sql) => floorDivided(`epoch_us(${sql})`, 1_000_000n)),
      to,
      isTry,
    );
  return cast(
    total(DOUBLE, [value], (sql) => `CAST(epoch_us(${sql}) AS DOUBLE) / 1000000`),
    to,
    isTry,
  );
}

function toAtomic(value: Value, to: PrimitiveType, isTry: boolean): Value | undefined {
  const from = value.type;
  if (from.kind === "string") return castFromString(value, to, isTry);
  if (to.kind === "string") return toText(value);
  if (types.isMoment(from) && types.isMoment(to)) return betweenMoments(value, to);
  if (types.isNumeric(from) && to.kind === "boolean") return total(to, [value], (sql) => `${sql} <> 0`);
  if (types.isNumeric(from) && to.kind === "timestamptz") return withSeconds(value, to, isTry);
  if (!types.isNumeric(to)) return undefined;
  if (from.kind === "timestamptz") return withSeconds(value, to, isTry);
  if (from.kind === "boolean") return cast(plainCast(value, types.BYTE), to, isTry);
  if (from.kind === "days" && types.isIntegral(to))
    return cast(
      total(types.LONG, [value], (sql) => `${sql} // ${types.MICROS_IN_DAY}`),
      to,
      isTry,
    );
  return types.isNumeric(from) ? betweenNumbers(value, to, isTry) : undefined;
}

/** Converts each part of an array, a map or a struct. A struct's fields go by their places. */
export function partwise(
  value: Value,
  to: types.SparkType,
  convert: (part: Value, to: types.SparkType) => Value,
): Value | undefined {
  const from = value.type;
  if (from.kind === "list" && to.kind === "list")
    return mapped(value, from.element, (item) => convert(item, to.element));
  if (from.kind === "map" && to.kind === "map") {
    const { list, entry } = entriesOf(value, from);
    const entries = mapped(list, entry, (pair) =>
      packed([
        { name: "key", value: convert(memberOf(pair, 0), to.key) },
        { name: "value", value: convert(memberOf(pair, 1), to.value) },
      ]),
    );
    return { ...total(to, [entries], (sql) => `map_from_entries(${sql})`), canFail: true };
  }
  if (from.kind !== "struct" || to.kind !== "struct" || from.fields.length !== to.fields.length)
    return undefined;
  return repacked(value, (whole) =>
    to.fields.map(({ name, type }, place) => ({ name, value: convert(memberOf(whole, place), type) })),
  );
}

function convert(value: Value, to: types.SparkType, isTry: boolean): Value | undefined {
  if (value.type.kind === "void") return atom(castSql("NULL", to), to);
  if (types.isDayTime(value.type) && to.kind === "micros") return { ...value, type: to };
  if (types.isAtomic(to)) return toAtomic(value, to, isTry);
  return isTry ? undefined : partwise(value, to, cast);
}

/** With `isTry`, a value that does not convert gives NULL. */
export function cast(value: Value, to: types.SparkType, isTry = false): Value {
  if (to.kind === "void" || types.isSameType(value.type, to)) return value;
  const result =
    convert(value, to, isTry) ?? refuse(`a cast from ${types.typeName(value.type)} to ${types.typeName(to)}`);
  const { isConstant } = value;
  // Spark computes a constant before any row, so it needs no guard.
  return { ...result, isConstant, canFail: result.canFail && !isConstant };
}

/** Casts values to the type that they share. */
export function unify(
  values: readonly Value[],
  construct: string,
  how?: types.Widening,
): { type: types.SparkType; values: Value[] } {
  const type = types.commonType(
    values.map((value) => value.type),
    construct,
    how,
  );
  return { type, values: values.map((value) => cast(value, type)) };
}

/** Beside a decimal, an operator takes an integer literal for a decimal of just its digits. */
export function besideDecimal(value: Value, other: Value): Value {
  const { literal, type } = value;
  if (other.type.kind !== "decimal" || typeof literal !== "bigint" || type.kind === "byte") return value;
  return plainCast(value, types.decimal(String(literal).replace("-", "").length, 0));
}
