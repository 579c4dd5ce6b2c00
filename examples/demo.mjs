// Creates a table in each format, merges changes.csv into it, and shows the result and what it cost.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { connect, sql } from "lakemerge";

const ROWS = 1_000_000;
const FILES = 4;
const changeFile = fileURLToPath(new URL("changes.csv", import.meta.url));

const kilobytes = (bytes) => `${Math.round(bytes / 1000).toLocaleString("en-US")} kB`;

async function createOrders(lake, location, format) {
  const orders = await lake.createTable(location, {
    format,
    schema: "id BIGINT NOT NULL, customer VARCHAR, status VARCHAR, total DECIMAL(12,2)",
  });
  for (let first = 1; first <= ROWS; first += ROWS / FILES) {
    await orders.append(sql`
      SELECT id, 'c' || (id * 7919 % 50000) AS customer, 'new' AS status, id * 37 % 20000 / 100 AS total
      FROM range(${first}, ${first + ROWS / FILES}) AS ids(id)`);
  }
  return orders;
}

async function showChangedIds(lake, orders) {
  const rows = await lake.query("SELECT * FROM orders WHERE id IN (SELECT id FROM changes) ORDER BY id", {
    tables: { orders, changes: changeFile },
  });
  for (const { id, customer, status, total } of rows) {
    console.log(
      `  ${String(id).padStart(7)}  ${customer.padEnd(6)}  ${status.padEnd(7)}  ${total.padStart(6)}`,
    );
  }
}

function showCost(result, sizeBytes) {
  const milliseconds = Object.values(result.timings).reduce((sum, phase) => sum + phase);
  console.log(`Cost: ${Math.round(milliseconds)} ms on a table of ${kilobytes(sizeBytes)}`);
  console.log(`  files pruned: ${result.filesPruned}, scanned: ${result.filesScanned}`);
  console.log(`  columns read: ${result.columnsRead.join(", ")}`);
  console.log(
    `  data files written: ${result.filesAdded}, deletion vectors: ${result.deletionVectorsWritten}`,
  );
  console.log(`  written in all: ${kilobytes(result.bytesWritten)}, unchanged rows copied: ${result.copied}`);
}

const folder = await mkdtemp(path.join(os.tmpdir(), "lakemerge-demo-"));
const lake = await connect();
try {
  console.log(`The change file, where op "d" deletes and the highest seq of an id wins:\n`);
  console.log((await readFile(changeFile, "utf8")).trimEnd().replace(/^/gm, "  "));

  for (const format of ["iceberg", "delta"]) {
    const orders = await createOrders(lake, path.join(folder, format), format);
    const { rows, files, sizeBytes } = await orders.describe();
    console.log(`\n== ${format}: ${rows.toLocaleString("en-US")} orders in ${files} files\n\nBefore:`);
    await showChangedIds(lake, orders);

    const result = await orders.upsert(changeFile, {
      key: ["id"],
      orderBy: ["seq"],
      deleteWhen: "s.op = 'd'",
    });

    const { inserted, updated, deleted, version } = result;
    console.log(`After (version ${version}: ${inserted} inserted, ${updated} updated, ${deleted} deleted):`);
    await showChangedIds(lake, orders);
    showCost(result, sizeBytes);
  }
  console.log("\nNext: npx lakemerge --help");
} finally {
  await lake.close();
  await rm(folder, { recursive: true, force: true });
}
