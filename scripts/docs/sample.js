// The folder in which the manual's code runs: the files that it names, and the table lake/orders.
import { cpSync, writeFileSync } from "node:fs";
import path from "node:path";
import { ROOT } from "./pages.js";

const COLUMNS = "id,customer,status,total,qty,ts";
const row = (id, status) => `${id},c${id},${status},19.99,1,2026-03-01T00:00:00Z`;
const FILES = {
  "orders.csv": [COLUMNS, row(1, "new"), row(2, "new"), row(7, "new")],
  "changes.csv": [
    `${COLUMNS},address,op,seq`,
    `${row(1, "paid")},,u,1`,
    `${row(2, "")},,d,2`,
    `${row(9, "new")},,i,3`,
  ],
  "erase.csv": ["id,customer", "2,c2"],
};
const VERSIONS = 8;

/** Code that creates lake/orders itself gets none. */
export async function fillSample(lake, folder, code) {
  for (const [name, lines] of Object.entries(FILES))
    writeFileSync(path.join(folder, name), `${lines.join("\n")}\n`);
  cpSync(path.join(ROOT, "examples"), path.join(folder, "examples"), { recursive: true });
  if (/create(Table\("| )lake\/orders/.test(code)) return undefined;
  const orders = await lake.createTable(path.join(folder, "lake/orders"), {
    format: "iceberg",
    schema:
      "id BIGINT NOT NULL, customer VARCHAR, status VARCHAR, total DECIMAL(12,2), qty INT, ts TIMESTAMPTZ, address STRUCT(zip VARCHAR)",
  });
  await orders.append(path.join(folder, "orders.csv"), { evolveSchema: true });
  for (let version = 2; version <= VERSIONS; version++)
    await orders.update({ set: { qty: version }, where: "id = 7" });
  return orders;
}
