// A warm batch of scattered keys into a table and one ten times as large, with the key index and without.
import assert from "node:assert/strict";
import path from "node:path";
import { connect } from "lakemerge";
import { median, timed } from "../support/measure.js";
import { cachedParquet, orderRows, prepareOrders } from "../support/orders.js";
import { count, printTable, verdict } from "../support/report.js";
import { prepareTables, restoreTable } from "../support/tables.js";

const BATCH = 1000;
const ROWS_LOADED_PER_BATCH = 2_000_000;

async function warmBatchMs(location, rows, { runs, folder }, keyIndexSize) {
  const warmUps = 3 + (keyIndexSize ? 0 : Math.ceil(rows / ROWS_LOADED_PER_BATCH));
  const stride = rows / BATCH;
  const lake = await connect({ memoryLimit: "8GB", keyIndexSize, tempDir: path.join(folder, "spill") });
  try {
    const table = await lake.openTable(location);
    const times = [];
    for (let batch = 0; batch < warmUps + runs; batch++) {
      const ids = `SELECT step * ${stride} + (hash(step, ${batch}) % ${stride})::BIGINT AS id FROM range(${BATCH}) AS steps(step)`;
      const source = await cachedParquet(folder, orderRows(ids, 1));
      const { ms, result } = await timed(() => table.upsert(source, { key: ["id"] }));
      assert.deepEqual([result.updated, result.inserted], [BATCH, 0]);
      times.push(ms);
    }
    return median(times.slice(warmUps));
  } finally {
    await lake.close();
    restoreTable(location);
  }
}

export async function keyIndex(flags) {
  const [smallRows, largeRows] = [flags.rows, flags.rows * 10];
  const small = await prepareTables(await prepareOrders(smallRows), flags);
  const large = await prepareTables(await prepareOrders(largeRows), { ...flags, mayRollOver: true });
  const report = [];
  for (const format of flags.formats) {
    const smallMs = await warmBatchMs(small[format], smallRows, flags);
    const largeMs = await warmBatchMs(large[format], largeRows, flags);
    const scanMs = await warmBatchMs(large[format], largeRows, flags, "0KB");
    report.push({
      Format: format,
      "Small, ms": count(smallMs),
      "Large, ms": count(largeMs),
      "At most 2×": verdict(largeMs <= 2 * smallMs),
      "Large without the index, ms": count(scanMs),
      "At least 5×": verdict(scanMs >= 5 * largeMs),
    });
  }
  printTable(
    `A warm batch of ${count(BATCH)} keys into ${count(smallRows)} and ${count(largeRows)} rows`,
    report,
  );
}
