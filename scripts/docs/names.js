// Loaded before each of the manual's programs: the values of names.d.ts.
import { existsSync } from "node:fs";
import { connect, sql } from "lakemerge";

const lake = await connect({ threads: 1 });
process.once("beforeExit", () => lake.close());
const row = { id: 1, customer: "c1", status: "paid", total: 5, qty: 1, ts: "2026-03-01T00:00:00Z" };
const source = [{ ...row, address: { zip: "0150" }, op: "u", seq: 1 }];

Object.assign(globalThis, {
  connect,
  sql,
  lake,
  orders: existsSync("lake/orders") ? await lake.openTable("lake/orders") : undefined,
  source,
  events: source.map((event) => ({ ...event, partition: 0, offset: 0 })),
  id: 1,
  token: "unused",
});
