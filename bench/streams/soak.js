// A long stream of scattered updates into a partitioned table, which compacts and vacuums as it goes.
import path from "node:path";
import { checkTable, expectedChecksum, upsertedRows } from "../support/checksum.js";
import { quote, readParquet, withDuckDB } from "../support/duckdb.js";
import { median, startWorker, workerResult } from "../support/measure.js";
import { cachedParquet, COLUMN_NAMES, orderRows, prepareOrders, SCHEMA } from "../support/orders.js";
import { count, megabytes, printSetting, printTable, verdict } from "../support/report.js";
import { withLake } from "../support/tables.js";

const BATCH = 1000;
const PARTITIONS = 64;
const MAX_GROWTH = 1.25;

/** `qty` is the event's batch, so that an older event of a key does not pass for the newest. */
function eventsQuery(rows, batches) {
  const places = `SELECT position, (hash(position) % ${rows})::BIGINT AS id FROM range(${batches * BATCH}) AS events(position)`;
  return `SELECT o.* REPLACE ((position // ${BATCH})::INTEGER AS qty), id % ${PARTITIONS} AS shard, position
    FROM (${places}) JOIN (${orderRows(`SELECT DISTINCT id FROM (${places})`, 1)}) o USING (id)`;
}

export async function soak({ rows, batches, formats, folder }) {
  const orders = await prepareOrders(rows);
  const events = readParquet([await cachedParquet(folder, eventsQuery(rows, batches))]);
  const lines = path.join(folder, "events.jsonl");
  await withDuckDB((duckdb) =>
    duckdb.run(`COPY (FROM ${events} ORDER BY position) TO ${quote(lines)} (FORMAT json)`),
  );
  const newest = `(SELECT ${COLUMN_NAMES} FROM ${events} QUALIFY position = max(position) OVER (PARTITION BY id))`;
  const expected = await expectedChecksum(upsertedRows(orders, newest, "id"));
  const start = await cachedParquet(
    orders.folder,
    `SELECT *, id % ${PARTITIONS} AS shard FROM ${readParquet(orders.files)}`,
  );

  const report = [];
  for (const format of formats) {
    const location = path.join(folder, format);
    await withLake((lake) =>
      lake.createTable(location, {
        format,
        schema: `${SCHEMA}, shard INTEGER`,
        partitionBy: ["shard"],
        from: start,
      }),
    );
    const samples = await workerResult(startWorker("stream", { location, lines, batchSize: BATCH }));
    await checkTable(location, expected);
    // Of 2,000 batches: 100 to 300, and the last 200.
    const [early, late] = [samples.slice(batches * 0.05, batches * 0.15), samples.slice(batches * 0.9)];
    for (const [measure, field, print] of [
      ["Latency, ms", "ms", count],
      ["Resident memory, MB", "rssBytes", (bytes) => megabytes(bytes, 0)],
    ]) {
      const [before, after] = [early, late].map((part) => median(part.map((sample) => sample[field])));
      report.push({
        Format: format,
        Median: measure,
        Early: print(before),
        Late: print(after),
        Ratio: (after / before).toFixed(2),
        Target: verdict(after <= MAX_GROWTH * before),
      });
    }
  }
  printSetting(orders);
  printTable(`${count(batches)} batches of ${count(BATCH)} events`, report);
}
