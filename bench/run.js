// `npm run bench`: each workload in both formats, beside its floor. A wrong result fails the run; a missed
// target is only printed, since it depends on the machine.
import path from "node:path";
import { checkTable, expectedChecksum } from "./support/checksum.js";
import { readFlags, refuse } from "./support/flags.js";
import { startWorker, workerResult } from "./support/measure.js";
import { cachedParquet, prepareOrders } from "./support/orders.js";
import { count, megabytes, printSetting, printTable, verdict } from "./support/report.js";
import { prepareTables, restoreTable } from "./support/tables.js";
import { WORKLOADS } from "./workloads.js";

const known = Object.keys(WORKLOADS);
const flags = readFlags({ only: { initial: known.join(","), help: "The workloads to run" } });
const names = flags.only.split(",").map((name) => name.trim().replace(" ", "-"));
if (!names.every((name) => known.includes(name))) refuse(`--only takes some of ${known.join(",")}.`);

async function measureWorkload(name, orders, locations) {
  const { runs } = flags;
  const workload = WORKLOADS[name];
  const { memoryLimit } = workload;
  const source = await cachedParquet(orders.folder, workload.source(orders));
  const expected = await expectedChecksum(workload.rows(orders, source));
  const output = path.join(orders.folder, "floor-output.parquet");
  const bare = (statementsOf) =>
    workerResult(
      startWorker("floor", { statements: statementsOf(orders, source, output), output, runs, memoryLimit }),
    );
  const floor = await bare(workload.floor);
  const classic = workload.classic && (await bare(workload.classic));
  const counts = workload.counts?.(orders) ?? {
    inserted: 0,
    updated: 0,
    deleted: orders.rows - Number(expected.n),
  };
  const results = [];
  for (const [format, location] of Object.entries(locations)) {
    console.error(`Running ${name} on ${format}...`);
    const measured = await workerResult(startWorker("statement", { name, counts, location, source, runs }));
    await checkTable(location, expected);
    restoreTable(location);
    results.push({ name, format, floorMs: floor.ms, classic, ...measured });
  }
  return results;
}

function sizeCell(result, measure, digits) {
  const limit = WORKLOADS[result.name].limits?.[measure];
  const size = megabytes(result[measure], digits);
  return limit ? `${size} (< ${megabytes(limit, 0)}: ${verdict(result[measure] < limit)})` : size;
}

function targetCell({ name, ms, floorMs }) {
  const { factor } = WORKLOADS[name];
  return `${factor}× + 50 ms: ${verdict(ms <= factor * floorMs + 50)}`;
}

console.error("Preparing the data...");
const orders = await prepareOrders(flags.rows);
const locations = await prepareTables(orders, flags);
printSetting(orders);
const results = [];
for (const name of names) results.push(...(await measureWorkload(name, orders, locations)));

printTable(
  `Median of ${flags.runs} runs. Every table matched DuckDB's checksum.`,
  results.map((result) => ({
    workload: result.name,
    format: result.format,
    ms: count(result.ms),
    "floor ms": count(result.floorMs),
    ratio: (result.ms / result.floorMs).toFixed(2),
    target: targetCell(result),
    "written MB": sizeCell(result, "bytesWritten", 2),
    "peak RSS MB": sizeCell(result, "peakRssBytes", 0),
  })),
);
printTable(
  "The median run's phases, and the process's first run in all, in ms.",
  results.map(({ name, format, timings, firstMs }) => ({
    workload: name,
    format,
    ...Object.fromEntries(Object.entries(timings).map(([phase, ms]) => [phase, count(ms)])),
    "first run": count(firstMs),
  })),
);
const compared = results.filter(({ classic }) => classic);
if (compared.length > 0) {
  printTable(
    "Beside a classic merge in bare DuckDB, which joins whole files, under the same memory limit.",
    compared.map(({ name, format, ms, peakRssBytes, classic }) => ({
      workload: name,
      format,
      ms: count(ms),
      "classic ms": count(classic.ms),
      ratio: (ms / classic.ms).toFixed(2),
      "peak RSS MB": megabytes(peakRssBytes, 0),
      "classic's": megabytes(classic.peakRssBytes, 0),
    })),
  );
}
