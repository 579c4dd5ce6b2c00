import { prefixUpperBound, ANY_VALUE, type ValueRange } from "./bounds.js";
import { daysFromCivil, SECONDS_PER_DAY, unitsPerSecond } from "./scalar.js";
import { isFloating, isTimestamp, type Leaf, type PrimitiveType } from "./schema.js";

type TimeUnit = "year" | "month" | "day" | "hour";

export type Transform =
  | { readonly kind: "identity" | "void" | TimeUnit }
  | { readonly kind: "bucket" | "truncate"; readonly size: number };

export interface PartitionField {
  readonly source: Leaf;
  readonly transform: Transform;
  /** Iceberg's name for it, if that is not the usual one. */
  readonly name?: string;
}

export function acceptsType({ kind }: Transform, type: PrimitiveType): boolean {
  switch (kind) {
    case "identity":
    case "void":
      return true;
    case "bucket":
      return type.kind !== "boolean" && !isFloating(type);
    case "truncate":
      return ["int", "long", "decimal", "string", "binary"].includes(type.kind);
    default:
      return isTimestamp(type) || (type.kind === "date" && kind !== "hour");
  }
}

export function partitionType({ source, transform: { kind } }: PartitionField): PrimitiveType {
  if (kind === "identity" || kind === "truncate" || kind === "void") return source.type;
  return { kind: kind === "day" ? "date" : "int" };
}

/** The field as `partitionBy` spells it. */
export function partitionText({ source, transform }: PartitionField): string {
  const column = source.path.map((field) => field.name).join(".");
  if (transform.kind === "identity") return column;
  return `${transform.kind}(${"size" in transform ? `${transform.size}, ` : ""}${column})`;
}

const NAME_SUFFIXES: Partial<Record<Transform["kind"], string>> = { truncate: "trunc", void: "null" };

/** The name that Iceberg gives the field, such as `ts_day`. */
export function partitionName({ source, transform: { kind } }: PartitionField): string {
  const column = source.path.map((field) => field.name).join(".");
  return kind === "identity" ? column : `${column}_${NAME_SUFFIXES[kind] ?? kind}`;
}

/** The first value of a source column that falls into the given year, month, day or hour. */
function startOf(unit: TimeUnit, ordinal: bigint, type: PrimitiveType): bigint {
  if (unit === "hour") return ordinal * 3600n * unitsPerSecond(type);
  const months = Number(ordinal) * (unit === "year" ? 12 : 1);
  const years = Math.floor(months / 12);
  const days = unit === "day" ? ordinal : daysFromCivil(1970 + years, months - years * 12 + 1, 1);
  return type.kind === "date" ? days : days * SECONDS_PER_DAY * unitsPerSecond(type);
}

/** What a range of partition values says of the source column. */
export function sourceRange({ source: { type }, transform }: PartitionField, range: ValueRange): ValueRange {
  const { lower, upper, ...presence } = range;
  switch (transform.kind) {
    case "identity":
      return range;
    case "void":
      return ANY_VALUE;
    case "bucket":
      return presence;
    case "truncate": {
      if (upper === undefined) return presence;
      if (typeof upper !== "bigint")
        return { ...presence, lower, upper: prefixUpperBound(upper as string | Uint8Array) };
      const last = upper + BigInt(transform.size) - 1n;
      // Java wraps the lowest integers around to the top, so a value up there says nothing.
      const mayHaveWrapped = type.kind !== "decimal" && last >= 2n ** (type.kind === "int" ? 31n : 63n);
      return mayHaveWrapped ? presence : { ...presence, lower, upper: last };
    }
    default: {
      if (typeof lower !== "bigint" || typeof upper !== "bigint") return presence;
      // Early Java writers put moments before 1970 one unit too late.
      const first = lower <= 0n ? lower - 1n : lower;
      return {
        ...presence,
        lower: startOf(transform.kind, first, type),
        upper: startOf(transform.kind, upper + 1n, type) - 1n,
      };
    }
  }
}
