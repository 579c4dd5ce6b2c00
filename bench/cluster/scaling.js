// Statements on the large table, with one worker and with two. Each is run once, after the worker has been sent.
import assert from "node:assert/strict";
import { checkTable, expectedChecksum } from "../support/checksum.js";
import { timed } from "../support/measure.js";
import { cachedParquet, prepareOrders } from "../support/orders.js";
import { count, megabytes, printSetting, printTable } from "../support/report.js";
import { prepareTables, restoreTable, withLake } from "../support/tables.js";
import { WORKLOADS } from "../workloads.js";
import { withCluster } from "./spark.js";

const NAMES = ["text-key", "dense"];
const seconds = (ms) => (ms / 1e3).toFixed(1);

function measure(location, { name, source, counts }, executor) {
  restoreTable(location);
  return withLake(async (lake) => {
    const table = await lake.openTable(location);
    // It commits nothing, and has the executors unpack the worker.
    await table.delete({ where: "id % 2 = 2", executor });
    const cpu = process.cpuUsage();
    const { ms, result } = await timed(() => WORKLOADS[name].run(table, source, { executor }));
    const { user, system } = process.cpuUsage(cpu);
    assert.deepEqual({ inserted: result.inserted, updated: result.updated, deleted: result.deleted }, counts);
    return { ms, driverMs: (user + system) / 1e3 };
  });
}

export async function scaling({ rows, format, folder, rebuild }) {
  const orders = await prepareOrders(rows * 10);
  const { [format]: location } = await prepareTables(orders, { rebuild, mayRollOver: true }, [format]);
  const cases = [];
  for (const name of NAMES) {
    const source = await cachedParquet(orders.folder, WORKLOADS[name].source(orders));
    cases.push({ name, source, counts: WORKLOADS[name].counts(orders), runs: [] });
  }
  for (const workers of [1, 2]) {
    await withCluster(folder, workers, async (address, takePeaks) => {
      for (const one of cases) {
        one.runs.push({ ...(await measure(location, one, address)), peak: Math.max(...takePeaks()) });
        if (workers === 2)
          await checkTable(location, await expectedChecksum(WORKLOADS[one.name].rows(orders, one.source)));
      }
    });
  }
  restoreTable(location);
  printSetting(orders);
  printTable(
    `One worker and two, on ${format}`,
    cases.map(({ name, counts, runs: [one, two] }) => ({
      Workload: name,
      "Source rows": count(counts.inserted + counts.updated),
      "One worker, s": seconds(one.ms),
      "Two, s": seconds(two.ms),
      Gain: (one.ms / two.ms).toFixed(2),
      "Driver's CPU, s": seconds(two.driverMs),
      "Worker's peak, MB": megabytes(two.peak, 0),
    })),
  );
}
