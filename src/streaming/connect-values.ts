// Kafka Connect's JSON encodings, as its schema describes them.
import { UnsupportedFeatureError } from "../errors.js";
import { isJsonObject, ownValue, primitiveText } from "../table/json.js";
import { scalarText } from "../table/scalar.js";
import { type DataType, newField, type PrimitiveType } from "../table/schema.js";
import { badEvent } from "./events.js";

export interface ConnectSchema {
  readonly type?: string;
  readonly name?: string;
  readonly field?: string;
  readonly fields?: readonly ConnectSchema[];
  readonly items?: ConnectSchema;
  readonly keys?: ConnectSchema;
  readonly values?: ConnectSchema;
  readonly parameters?: Readonly<Record<string, string>>;
}

const DEBEZIUM = "io.debezium.time.";
const CONNECT = "org.apache.kafka.connect.data.";
const DECIMAL = `${CONNECT}Decimal`;
const VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal";

/** Whole numbers that count from the epoch or from midnight, and what one of them is in the type's own unit. */
const COUNTED: Readonly<Record<string, readonly [PrimitiveType, bigint]>> = {
  [`${DEBEZIUM}Date`]: [{ kind: "date" }, 1n],
  [`${CONNECT}Date`]: [{ kind: "date" }, 1n],
  [`${DEBEZIUM}Timestamp`]: [{ kind: "timestamp" }, 1000n],
  [`${CONNECT}Timestamp`]: [{ kind: "timestamp" }, 1000n],
  [`${DEBEZIUM}MicroTimestamp`]: [{ kind: "timestamp" }, 1n],
  [`${DEBEZIUM}NanoTimestamp`]: [{ kind: "timestamp_ns" }, 1n],
  [`${DEBEZIUM}Time`]: [{ kind: "time" }, 1000n],
  [`${CONNECT}Time`]: [{ kind: "time" }, 1000n],
  [`${DEBEZIUM}MicroTime`]: [{ kind: "time" }, 1n],
};
const NANO_TIME = `${DEBEZIUM}NanoTime`;

const TYPES: Readonly<Record<string, PrimitiveType>> = {
  [`${DEBEZIUM}ZonedTimestamp`]: { kind: "timestamptz" },
  [`${DEBEZIUM}IsoDate`]: { kind: "date" },
  [`${DEBEZIUM}IsoTimestamp`]: { kind: "timestamp" },
  [NANO_TIME]: { kind: "time" },
  // It has no bounds, so only text holds every value.
  [VARIABLE_DECIMAL]: { kind: "string" },
  int8: { kind: "int" },
  int16: { kind: "int" },
  int32: { kind: "int" },
  int64: { kind: "long" },
  float: { kind: "float" },
  float32: { kind: "float" },
  double: { kind: "double" },
  float64: { kind: "double" },
  boolean: { kind: "boolean" },
  string: { kind: "string" },
  bytes: { kind: "binary" },
};

/** The type of a new column. */
export function connectType(schema: ConnectSchema): DataType {
  const { type = "", name = "", parameters = {} } = schema;
  if (name === DECIMAL) {
    const [precision, scale] = [
      Number(parameters["connect.decimal.precision"] ?? 38),
      Number(parameters.scale ?? 0),
    ];
    return precision <= 38 && scale >= 0 && scale <= precision
      ? { kind: "decimal", precision, scale }
      : { kind: "string" };
  }
  const known = ownValue(COUNTED, name)?.[0] ?? ownValue(TYPES, name) ?? ownValue(TYPES, type);
  if (known) return known;
  if (type === "array" && schema.items)
    return { kind: "list", element: newField("element", connectType(schema.items)) };
  if (type === "struct")
    return {
      kind: "struct",
      fields: (schema.fields ?? []).map((own) => newField(String(own.field), connectType(own))),
    };
  if (type === "map" && schema.keys && schema.values)
    return {
      kind: "map",
      key: newField("key", connectType(schema.keys), true),
      value: newField("value", connectType(schema.values)),
    };
  throw new UnsupportedFeatureError(
    `The Connect type "${type}" of "${String(schema.field)}" is not supported`,
  );
}

/** A JSON value as rows hold it: a number that JavaScript would change stays as its digits. */
export function plainValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(plainValue);
  if (typeof value !== "object" || value === null) return value;
  const digits = primitiveText(value);
  if (digits !== undefined) return /^-?\d+$/.test(digits) ? BigInt(digits) : digits;
  const isData = Object.getPrototypeOf(value) === Object.prototype;
  return isData
    ? Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, plainValue(inner)]))
    : value;
}

function bytesOf(value: unknown, field: string): Buffer {
  if (typeof value === "string" && value.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(value))
    return Buffer.from(value, "base64");
  throw badEvent(`Its field "${field}" is not in base64, as its schema says`);
}

function wholeNumber(value: unknown, field: string): bigint {
  const isExact = typeof value !== "number" || Number.isSafeInteger(value);
  const digits = typeof value === "bigint" ? String(value) : (primitiveText(value) ?? "");
  if (isExact && /^-?\d{1,19}$/.test(digits)) return BigInt(digits);
  throw badEvent(`Its field "${field}" is no exact whole number, as its schema says`);
}

/** From big-endian two's complement. */
function decimalText(bytes: Buffer, scale: bigint, field: string): string {
  if (bytes.length === 0 || scale > 20_000n || scale < -20_000n)
    throw badEvent(`Its field "${field}" is no decimal`);
  const unscaled = BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString("hex")}`));
  if (scale <= 0n) return String(unscaled * 10n ** -scale);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(Number(scale) + 1, "0");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -Number(scale))}.${digits.slice(-Number(scale))}`;
}

export function connectValue(value: unknown, schema: ConnectSchema, field: string): unknown {
  const { type, name = "" } = schema;
  if (value === null || value === undefined) return null;
  const counted = ownValue(COUNTED, name);
  if (counted) return scalarText(counted[0], wholeNumber(value, field) * counted[1]);
  if (name === NANO_TIME) {
    const nanos = wholeNumber(value, field);
    if (nanos % 1000n === 0n) return scalarText({ kind: "time" }, nanos / 1000n);
    throw badEvent(`Its field "${field}" has nanoseconds, which a time column cannot hold`);
  }
  // With decimal.format=NUMERIC it is a plain number.
  if (name === DECIMAL && typeof value !== "string") return primitiveText(value) ?? value;
  if (name === DECIMAL)
    return decimalText(bytesOf(value, field), wholeNumber(schema.parameters?.scale ?? 0, field), field);
  if (name === VARIABLE_DECIMAL && isJsonObject(value))
    return decimalText(bytesOf(value.value, field), wholeNumber(value.scale, field), field);
  if (type === "bytes") return bytesOf(value, field);
  const inner = (own: unknown, ownSchema: ConnectSchema = {}): unknown => connectValue(own, ownSchema, field);
  if (type === "array" && Array.isArray(value)) return value.map((item) => inner(item, schema.items));
  if (type === "struct" && isJsonObject(value))
    return Object.fromEntries(
      (schema.fields ?? []).map((own) => [String(own.field), inner(ownValue(value, String(own.field)), own)]),
    );
  if (type === "map" && typeof value === "object") {
    const entries = (Array.isArray(value) ? value : Object.entries(value)) as unknown[][];
    return new Map(entries.map(([key, own]) => [inner(key, schema.keys), inner(own, schema.values)]));
  }
  return plainValue(value);
}
