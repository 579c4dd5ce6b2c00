// A default for a column of every primitive type.
import type { Row } from "../../src/index.js";
import { type Column, PRIMITIVES } from "./columns.js";

export const DEFAULTS: Row = {
  flag: true,
  i8: -128,
  i16: 32767,
  i32: -(2 ** 31),
  i64: 2n ** 53n + 1n,
  f32: Math.fround(0.1),
  f64: -1e300,
  d9: "-0.01",
  d18: "999999999999.999999",
  d20: "0.00",
  d38: "1234567890123456789012345678.0123456789",
  txt: 'it\'s \\ "日本" 😀',
  bin: new Uint8Array([0x80, 0, 0x61, 0xff]),
  dt: "1582-10-04",
  ntz: "1969-12-31T23:59:59.999999",
  ts: "2024-02-29T13:14:15.123456Z",
};

/** As a user of lakemerge writes it. */
function plainLiteral(value: unknown): string {
  if (value instanceof Uint8Array) return `X'${Buffer.from(value).toString("hex")}'`;
  return `'${(value as string | number | bigint | boolean).toString().replaceAll("'", "''")}'`;
}

function ourDefaultedColumn({ name, type }: Column): string {
  return `${name} ${type.ours} DEFAULT ${plainLiteral(DEFAULTS[name])}`;
}

export const OUR_DEFAULTED_COLUMNS = PRIMITIVES.map(ourDefaultedColumn).join(", ");
