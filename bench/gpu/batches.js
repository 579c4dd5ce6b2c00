// A whole upsert of one batch into the table `orders`, from Parquet to the commit.
import { checkTable, expectedChecksum, upsertedRows } from "../support/checksum.js";
import { readParquet } from "../support/duckdb.js";
import { medianRun, timed } from "../support/measure.js";
import { cachedParquet, orderRows, prepareOrders } from "../support/orders.js";
import { count, printTable } from "../support/report.js";
import { prepareTables, restoreTable, withLake } from "../support/tables.js";
import { scatteredIds } from "../workloads.js";

const WAYS = [
  { name: "a scan", device: "cpu", warmUps: 0 },
  { name: "upload included", device: "gpu", warmUps: 0 },
  { name: "keys on the device", device: "gpu", warmUps: 1 },
];

export async function measure(flags) {
  const orders = await prepareOrders(flags.rows);
  const { iceberg: location } = await prepareTables(orders, { ...flags, mayRollOver: true }, ["iceberg"]);
  const ids = scatteredIds({ end: orders.rows, stride: Math.floor(orders.rows / flags.batch) });
  const source = await cachedParquet(orders.folder, `${orderRows(ids, 1)} ORDER BY hash(id)`);
  const expected = await expectedChecksum(upsertedRows(orders, readParquet([source]), "id"));
  const rows = [];
  for (const { name, device, warmUps } of WAYS) {
    const runs = [];
    for (let run = 0; run < flags.runs; run++) {
      restoreTable(location);
      await withLake(async (lake) => {
        const table = await lake.openTable(location);
        const upsert = (dryRun) => table.upsert(source, { key: ["id"], device, dryRun });
        for (let turn = 0; turn < warmUps; turn++) await upsert(true);
        runs.push(await timed(() => upsert(false)));
      });
    }
    await checkTable(location, expected);
    const { ms, result } = medianRun(runs);
    rows.push({
      way: name,
      "whole batch, ms": count(ms),
      "its probe, ms": count(result.timings.probe),
      ran: result.deviceReason,
    });
  }
  restoreTable(location);
  printTable(
    `An upsert of ${count(flags.batch)} rows into ${count(orders.rows)}. Median of ${flags.runs}; each table matched DuckDB's checksum.`,
    rows,
  );
}
