// Eight ascending values of every primitive type, extremes included, as JavaScript must get them back.
const bytes = (...values: number[]) => new Uint8Array(values);
const filled = (length: number, value: number) => new Uint8Array(length).fill(value);
const FLOAT_MAX = 3.4028234663852886e38;

const MICROS = [
  "0001-01-01T00:00:00.000000",
  "1582-10-10T12:00:00.000000",
  "1969-12-31T23:59:59.999999",
  "1970-01-01T00:00:00.000000",
  "2026-01-02T03:04:05.000001",
  "2026-01-02T03:04:05.000999",
  "2026-01-02T03:04:05.001001",
  "9999-12-31T23:59:59.999999",
];
const NANOS = [
  "1678-01-01T00:00:00.000000001",
  "1969-12-31T23:59:59.999999001",
  "1969-12-31T23:59:59.999999999",
  "1970-01-01T00:00:00.000000000",
  "2026-01-02T03:04:05.000000001",
  "2026-01-02T03:04:05.000000002",
  "2026-01-02T03:04:05.000000999",
  "2261-12-31T23:59:59.999999999",
];
const zoned = (values: string[]) => values.map((value) => `${value}Z`);

export interface TypedValues {
  /** Usable as a column's name. */
  readonly name: string;
  readonly type: string;
  readonly values: readonly unknown[];
  readonly isIcebergOnly?: boolean;
}

export const PRIMITIVES: readonly TypedValues[] = [
  { name: "flag", type: "BOOLEAN", values: [false, false, false, true, true, true, true, true] },
  { name: "i8", type: "TINYINT", values: [-128, -127, -1, 0, 1, 2, 126, 127] },
  { name: "i16", type: "SMALLINT", values: [-32768, -129, -1, 0, 1, 128, 256, 32767] },
  { name: "i32", type: "INTEGER", values: [-2147483640, -11, -1, 0, 9, 10, 65536, 2147483647] },
  {
    name: "i64",
    type: "BIGINT",
    values: [-(2n ** 63n), -11n, -1n, 0n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 53n + 2n, 2n ** 63n - 1n],
  },
  {
    name: "f32",
    type: "FLOAT",
    values: [-Infinity, -FLOAT_MAX, -0, 2 ** -149, Math.fround(0.1), Math.fround(0.7), Infinity, NaN],
  },
  {
    name: "f64",
    type: "DOUBLE",
    values: [-Infinity, -Number.MAX_VALUE, -0, Number.MIN_VALUE, 0.1 + 0.2, 1e21, Infinity, NaN],
  },
  {
    name: "money",
    type: "DECIMAL(9,2)",
    values: ["-9999999.90", "-1.29", "-0.01", "0.00", "1.27", "1.28", "14.20", "9999999.99"],
  },
  {
    name: "wide",
    type: "DECIMAL(38,10)",
    values: [
      `-${"9".repeat(28)}.${"9".repeat(9)}0`,
      "-1.0000000000",
      "-0.0000000001",
      "0.0000000000",
      "1234567890123456789012345678.0123456788",
      "1234567890123456789012345678.0123456789",
      "1234567890123456789012345678.0123456790",
      `${"9".repeat(28)}.${"9".repeat(10)}`,
    ],
  },
  {
    name: "text",
    type: "VARCHAR",
    // In the order of their UTF-8 bytes, which for the last three is not JavaScript's.
    values: [
      "\0a\0",
      ' it\'s "a/b=c%20"\\\n ',
      "NULL",
      `${"p".repeat(40)}a`,
      `${"p".repeat(40)}b`,
      "\uFEFFmark",
      "😀é",
      "\u{10FFFF}".repeat(33),
    ],
  },
  {
    name: "bytes",
    type: "BLOB",
    values: [
      bytes(0),
      bytes(0, 0),
      bytes(39, 92, 120),
      bytes(127),
      filled(20, 128),
      filled(21, 128),
      bytes(255),
      filled(20, 255),
    ],
  },
  {
    name: "day",
    type: "DATE",
    values: [
      "0001-01-01",
      "1582-10-10",
      "1969-12-31",
      "1970-01-01",
      "2024-02-29",
      "2025-12-31",
      "2026-01-01",
      "9999-12-31",
    ],
  },
  { name: "micros", type: "TIMESTAMP", values: MICROS },
  { name: "micros_tz", type: "TIMESTAMPTZ", values: zoned(MICROS) },
  { name: "nanos", type: "TIMESTAMP_NS", values: NANOS, isIcebergOnly: true },
  { name: "nanos_tz", type: "TIMESTAMPTZ_NS", values: zoned(NANOS), isIcebergOnly: true },
  {
    name: "clock",
    type: "TIME",
    values: [
      "00:00:00.000000",
      "00:00:00.000001",
      "01:02:03.000000",
      "09:59:59.999999",
      "12:00:00.000000",
      "12:00:00.500000",
      "22:31:08.000000",
      "23:59:59.999999",
    ],
    isIcebergOnly: true,
  },
  {
    name: "uid",
    type: "UUID",
    values: ["00", "01", "7e", "7f", "80", "81", "f7", "ff"].map((pair) =>
      [4, 2, 2, 2, 6].map((length) => pair.repeat(length)).join("-"),
    ),
    isIcebergOnly: true,
  },
];

export function primitivesOf(format: string) {
  return PRIMITIVES.filter(({ isIcebergOnly }) => format === "iceberg" || !isIcebergOnly);
}

export function partitionableOf(format: string) {
  return primitivesOf(format).filter(({ type }) => format === "iceberg" || type !== "BLOB");
}

export function schemaOf(columns: readonly TypedValues[]) {
  return ["id INTEGER", ...columns.map(({ name, type }) => `${name} ${type}`)].join(", ");
}

/** Row `id` holds each column's value at that place, and NULL past the end. */
export function rowOf(columns: readonly TypedValues[], id: number): Record<string, unknown> {
  return { id, ...Object.fromEntries(columns.map(({ name, values }) => [name, values[id] ?? null])) };
}
