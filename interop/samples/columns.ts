// A column of every type that Spark has, with the values that are hardest to keep and to bound.
import type { Row } from "../../src/index.js";

export type Dialect = "ours" | "spark";

export interface Column {
  readonly name: string;
  readonly type: Readonly<Record<Dialect, string>>;
  /** Ascending, where the type has an order. NaN is above everything, as in Spark. */
  readonly values: readonly unknown[];
}

function column(name: string, ours: string, spark: string, values: readonly unknown[]): Column {
  return { name, type: { ours, spark }, values };
}

const bytes = (...values: number[]) => new Uint8Array(values);
const decimal = (name: string, type: string, values: string[]) => column(name, type, type, values);

const MOMENTS = [
  "0001-01-01T00:00:00.000000",
  "1582-10-04T12:00:00.000001",
  "1969-12-31T23:59:59.999999",
  "1970-01-01T00:00:00.000000",
  "2024-02-29T13:14:15.123456",
  "9999-12-31T23:59:59.999999",
];

export const PRIMITIVES: readonly Column[] = [
  column("flag", "BOOLEAN", "BOOLEAN", [false, true]),
  column("i8", "TINYINT", "TINYINT", [-128, -1, 0, 127]),
  column("i16", "SMALLINT", "SMALLINT", [-32768, 0, 32767]),
  column("i32", "INTEGER", "INT", [-(2 ** 31), -1, 0, 34, 2 ** 31 - 1]),
  column("i64", "BIGINT", "BIGINT", [-(2n ** 63n), -1n, 0n, 2n ** 53n + 1n, 2n ** 63n - 1n]),
  column("f32", "FLOAT", "FLOAT", [-Infinity, -1.5, -0, 0, Math.fround(0.1), 2 ** 127, Infinity, NaN]),
  column("f64", "DOUBLE", "DOUBLE", [-Infinity, -1e300, -0, 0, 5e-324, 0.1, Infinity, NaN]),
  decimal("d9", "DECIMAL(9,2)", ["-9999999.96", "-0.01", "0.00", "1.28", "9999999.99"]),
  decimal("d18", "DECIMAL(18,6)", ["-999999999999.999996", "-0.000129", "0.000001", "999999999999.999999"]),
  decimal("d20", "DECIMAL(20,2)", ["-999999999999999999.96", "-1.28", "0.00", "999999999999999999.99"]),
  decimal("d38", "DECIMAL(38,10)", [
    "-9999999999999999999999999999.9999999996",
    "0.0000000001",
    "1234567890123456789012345678.0123456789",
    "9999999999999999999999999999.9999999999",
  ]),
  // Bounds are cut at 16 code points in Iceberg, and at 32 in Delta.
  column("txt", "VARCHAR", "STRING", [
    "",
    "a/b c=d%20+'\"\\",
    `${"k".repeat(40)}z`,
    `${"k".repeat(15)}${"😀".repeat(20)}`,
    "é".repeat(40),
    "日本語",
    "\uFFFD",
    `${"\u{10FFFF}".repeat(17)}!`,
  ]),
  column("bin", "BLOB", "BINARY", [
    bytes(),
    bytes(0),
    bytes(0x61, 0x2f, 0x62),
    bytes(0x80, 0, 1, 2, 3),
    new Uint8Array(40).fill(0xff),
  ]),
  column(
    "dt",
    "DATE",
    "DATE",
    MOMENTS.map((moment) => moment.slice(0, 10)),
  ),
  column("ntz", "TIMESTAMP", "TIMESTAMP_NTZ", MOMENTS),
  column(
    "ts",
    "TIMESTAMPTZ",
    "TIMESTAMP",
    MOMENTS.map((moment) => `${moment}Z`),
  ),
];

export const NESTED: readonly Column[] = [
  column("point", "STRUCT(x INTEGER, label VARCHAR)", "STRUCT<x: INT, label: STRING>", [
    { x: -5, label: "west" },
    { x: null, label: null },
    { x: 7, label: "東" },
  ]),
  column("list", "BIGINT[]", "ARRAY<BIGINT>", [[], [null], [1n, null, 2n ** 63n - 1n], [5n]]),
  column("lookup", "MAP(VARCHAR, INTEGER[])", "MAP<STRING, ARRAY<INT>>", [
    new Map(),
    new Map([["a", null]]),
    new Map([
      ["a", [1, 2]],
      ["é", []],
    ]),
  ]),
  column("items", "STRUCT(n INTEGER, tags VARCHAR[])[]", "ARRAY<STRUCT<n: INT, tags: ARRAY<STRING>>>", [
    [{ n: 1, tags: ["x", null] }, null],
    [{ n: null, tags: null }],
  ]),
];

export const ID = column("id", "BIGINT", "BIGINT", []);
export const REGION = column("region", "VARCHAR", "STRING", ["a/b =%é", "north"]);

/** With this many variants in a row, every column takes each of its values, and NULL. */
export const VARIANTS = 9;

export function sampleRow(columns: readonly Column[], id: number, variant = id): Row {
  const cells = columns.map(({ name, values }) => [name, values[variant % (values.length + 1)] ?? null]);
  return { ...(Object.fromEntries(cells) as Row), id: BigInt(id) };
}

/** One row of each variant, with ids from `firstId`. */
export function sampleRows(columns: readonly Column[], firstId: number, shift = 0): Row[] {
  return Array.from({ length: VARIANTS }, (_, index) =>
    sampleRow(columns, firstId + index, (index + shift) % VARIANTS),
  );
}
