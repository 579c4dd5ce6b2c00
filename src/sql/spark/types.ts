// Spark's types, and its ANSI rules for finding one that two values share.
import { quoteName } from "../../duckdb/quote.js";
import { sqlType } from "../../duckdb/types.js";
import { type DataType, type Field, foldName, type PrimitiveType } from "../../table/schema.js";
import { refuse } from "./refusal.js";

export interface Member {
  readonly name: string;
  readonly type: SparkType;
}

export type SparkType =
  | PrimitiveType
  /** That of a bare NULL. */
  | { readonly kind: "void" }
  | { readonly kind: "list"; readonly element: SparkType }
  | { readonly kind: "map"; readonly key: SparkType; readonly value: SparkType }
  | { readonly kind: "struct"; readonly fields: readonly Member[] }
  /** Intervals, which are held as numbers: of months, or else of microseconds. One of whole days keeps a date a date. */
  | { readonly kind: "months" | "days" | "micros" }
  /** One whose values can only be handed on. */
  | { readonly kind: "opaque"; readonly name: string; readonly sql: string };

export type DecimalType = Extract<DataType, { kind: "decimal" }>;
export type ListType = Extract<SparkType, { kind: "list" }>;
export type MapType = Extract<SparkType, { kind: "map" }>;

export const VOID: SparkType = { kind: "void" };
export const BOOLEAN: PrimitiveType = { kind: "boolean" };
export const BYTE: PrimitiveType = { kind: "byte" };
export const SHORT: PrimitiveType = { kind: "short" };
export const INT: PrimitiveType = { kind: "int" };
export const LONG: PrimitiveType = { kind: "long" };
export const FLOAT: PrimitiveType = { kind: "float" };
export const DOUBLE: PrimitiveType = { kind: "double" };
export const STRING: PrimitiveType = { kind: "string" };
export const BINARY: PrimitiveType = { kind: "binary" };
export const DATE: PrimitiveType = { kind: "date" };
export const TIMESTAMP: PrimitiveType = { kind: "timestamptz" };
export const TIMESTAMP_NTZ: PrimitiveType = { kind: "timestamp" };
export const YEAR_MONTH: SparkType = { kind: "months" };
export const DAYS: SparkType = { kind: "days" };
export const DAY_TIME: SparkType = { kind: "micros" };
export const VARIANT: SparkType = { kind: "opaque", name: "VARIANT", sql: "VARCHAR" };

export const MICROS_IN_DAY = 86_400_000_000n;
export const MONTHS_IN: ReadonlyMap<string, bigint> = new Map(
  Object.entries({ year: 12n, quarter: 3n, month: 1n }),
);
export const MICROS_IN: ReadonlyMap<string, bigint> = new Map(
  Object.entries({
    ...{ week: 7n * MICROS_IN_DAY, day: MICROS_IN_DAY, hour: 3_600_000_000n, minute: 60_000_000n },
    ...{ second: 1_000_000n, millisecond: 1000n, microsecond: 1n },
  }),
);

export const MAX_PRECISION = 38;

/** The first name of a type is the one that messages use. */
export const TYPES_BY_NAME: ReadonlyMap<string, PrimitiveType> = new Map(
  Object.entries({
    ...{ BOOLEAN, TINYINT: BYTE, SMALLINT: SHORT, INT, BIGINT: LONG, FLOAT, DOUBLE, STRING, BINARY },
    ...{ DATE, TIMESTAMP, TIMESTAMP_NTZ },
    ...{ BYTE, SHORT, INTEGER: INT, LONG, REAL: FLOAT, TIMESTAMP_LTZ: TIMESTAMP },
  }),
);

const INTEGER_DIGITS: Readonly<Record<string, number>> = { byte: 3, short: 5, int: 10, long: 20 };
/** In both, a type widens to those after it. */
const INTEGERS = ["byte", "short", "int", "long"];
const MOMENTS = ["date", "timestamp", "timestamptz"];

export function decimal(precision: number, scale: number): DecimalType {
  return { kind: "decimal", precision, scale };
}

export function listOf(element: SparkType): ListType {
  return { kind: "list", element };
}

export function partsOf(type: SparkType): SparkType[] {
  if (type.kind === "struct") return type.fields.map((field) => field.type);
  return type.kind === "list" ? [type.element] : type.kind === "map" ? [type.key, type.value] : [];
}

export function holdsType(type: SparkType, test: (type: SparkType) => boolean): boolean {
  return test(type) || partsOf(type).some((part) => holdsType(part, test));
}

export function typeOfField({ type, storedAs }: Pick<Field, "type" | "storedAs">): SparkType {
  if (storedAs) return storedAs === "void" ? VOID : VARIANT;
  if (type.kind === "list") return listOf(typeOfField(type.element));
  if (type.kind === "map") return { kind: "map", key: typeOfField(type.key), value: typeOfField(type.value) };
  if (type.kind === "struct")
    return {
      kind: "struct",
      fields: type.fields.map((field) => ({ name: field.name, type: typeOfField(field) })),
    };
  if (type.kind === "fixed") return BINARY;
  const sql = sqlType(type);
  return isAtomic(type) ? type : { kind: "opaque", name: sql, sql };
}

/** The DuckDB type that holds its values. */
export function engineTypeSql(type: SparkType): string {
  switch (type.kind) {
    case "void":
    case "months":
      return "INTEGER";
    case "days":
    case "micros":
      return "BIGINT";
    case "opaque":
      return type.sql;
    case "list":
      return `${engineTypeSql(type.element)}[]`;
    case "map":
      return `MAP(${partsOf(type).map(engineTypeSql).join(", ")})`;
    case "struct":
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${engineTypeSql(field.type)}`).join(", ")})`;
    default:
      return sqlType(type);
  }
}

export function typeName(type: SparkType): string {
  if (type.kind === "decimal") return sqlType(type);
  if (type.kind === "opaque") return type.name;
  if (isInterval(type)) return "INTERVAL";
  if (type.kind === "struct")
    return `STRUCT<${type.fields.map((field) => `${field.name}: ${typeName(field.type)}`).join(", ")}>`;
  if (type.kind === "list" || type.kind === "map")
    return `${type.kind === "list" ? "ARRAY" : "MAP"}<${partsOf(type).map(typeName).join(", ")}>`;
  return [...TYPES_BY_NAME].find(([, { kind }]) => kind === type.kind)?.[0] ?? type.kind.toUpperCase();
}

/** As `typeof` and DESCRIBE spell it. */
export function catalogText(type: SparkType): string {
  if (type.kind === "struct")
    return `struct<${type.fields.map((field) => `${field.name}:${catalogText(field.type)}`).join(",")}>`;
  const parts = partsOf(type).map(catalogText).join(",");
  return parts === "" ? typeName(type).toLowerCase() : `${type.kind === "list" ? "array" : "map"}<${parts}>`;
}

export function isSameType(left: SparkType, right: SparkType): boolean {
  if (left === right || left.kind !== right.kind) return left === right;
  const others = partsOf(right);
  return (
    engineTypeSql(left) === engineTypeSql(right) &&
    partsOf(left).every((part, place) => isSameType(part, others[place] ?? VOID))
  );
}

export function isIntegral({ kind }: SparkType): boolean {
  return INTEGERS.includes(kind);
}

export function isApproximate({ kind }: SparkType): boolean {
  return kind === "float" || kind === "double";
}

export function isInterval({ kind }: SparkType): boolean {
  return kind === "months" || kind === "days" || kind === "micros";
}

export function isDayTime({ kind }: SparkType): boolean {
  return kind === "days" || kind === "micros";
}

export function isNumeric(type: SparkType): boolean {
  return isIntegral(type) || isApproximate(type) || type.kind === "decimal";
}

export function isMoment({ kind }: SparkType): boolean {
  return MOMENTS.includes(kind);
}

export function isAtomic(type: SparkType): type is PrimitiveType {
  return isNumeric(type) || isMoment(type) || ["boolean", "string", "binary"].includes(type.kind);
}

/** Inside a struct or an array, DuckDB puts NULL last, and Spark first. */
export function isOrderable(type: SparkType): boolean {
  return isAtomic(type) || isInterval(type) || type.kind === "void";
}

export function isEquatable(type: SparkType): boolean {
  return !holdsType(type, ({ kind }) => kind === "map" || kind === "opaque");
}

/** The decimal that Spark takes an integer or decimal type for. */
export function asDecimal(type: SparkType): DecimalType {
  return type.kind === "decimal" ? type : decimal(INTEGER_DIGITS[type.kind] ?? 1, 0);
}

export function wholeDigits({ precision, scale }: DecimalType): number {
  return precision - scale;
}

/** Where 38 digits cannot hold both, the fraction gives way. */
function widerDecimal(left: DecimalType, right: DecimalType): DecimalType {
  const whole = Math.max(wholeDigits(left), wholeDigits(right));
  const scale = Math.min(Math.max(left.scale, right.scale), MAX_PRECISION - whole);
  return decimal(whole + scale, scale);
}

function later(order: readonly string[], left: SparkType, right: SparkType): SparkType {
  return order.indexOf(left.kind) > order.indexOf(right.kind) ? left : right;
}

function promotedFromString(other: SparkType): SparkType {
  if (isIntegral(other)) return LONG;
  return isNumeric(other) ? DOUBLE : other;
}

/** How freely types are reconciled. */
export interface Widening {
  /** Whether a string may become the other type. */
  readonly promotesStrings?: boolean;
  readonly ignoresNames?: boolean;
}

function widerNested(left: SparkType, right: SparkType, how: Widening): SparkType | undefined {
  const others = partsOf(right);
  const parts = partsOf(left).map((part, place) => widerType(part, others[place] ?? VOID, how));
  if (
    left.kind !== right.kind ||
    parts.length !== others.length ||
    !parts.every((part) => part !== undefined)
  )
    return undefined;
  const [first = VOID, second = VOID] = parts;
  if (left.kind === "list") return listOf(first);
  if (left.kind === "map") return { kind: "map", key: first, value: second };
  if (left.kind !== "struct" || right.kind !== "struct") return undefined;
  const areNamedAlike = left.fields.every(
    ({ name }, place) => foldName(name) === foldName(right.fields[place]?.name ?? ""),
  );
  if (!areNamedAlike && !how.ignoresNames) return undefined;
  return {
    kind: "struct",
    fields: left.fields.map(({ name }, place) => ({ name, type: parts[place] ?? VOID })),
  };
}

function widerType(left: SparkType, right: SparkType, how: Widening): SparkType | undefined {
  if (left.kind === "void") return right;
  if (right.kind === "void" || isSameType(left, right)) return left;
  if (isDayTime(left) && isDayTime(right)) return DAY_TIME;
  if (!isAtomic(left) || !isAtomic(right)) return widerNested(left, right, how);
  if (left.kind === "string" || right.kind === "string")
    return how.promotesStrings === false
      ? undefined
      : promotedFromString(left.kind === "string" ? right : left);
  if (isMoment(left) && isMoment(right)) return later(MOMENTS, left, right);
  if (!isNumeric(left) || !isNumeric(right)) return undefined;
  if (isApproximate(left) || isApproximate(right)) return DOUBLE;
  if (isIntegral(left) && isIntegral(right)) return later(INTEGERS, left, right);
  return widerDecimal(asDecimal(left), asDecimal(right));
}

export function commonType(types: readonly SparkType[], construct: string, how: Widening = {}): SparkType {
  return types.reduce(
    (left, right) =>
      widerType(left, right, how) ?? refuse(`${construct} on ${typeName(left)} and ${typeName(right)}`),
    VOID,
  );
}
