// On a table of ten times the rows.
import { prepareCase, runLakemerge } from "../support/cases.js";
import { count, megabytes, printTable, verdict } from "../support/report.js";
import { prepareTables } from "../support/tables.js";

const SCALED = ["sparse", "dense", "text-key"];
const MOST_GROWTH = 11;
const MOST_BYTES = 3e9;

async function runOnBoth(name, rows, flags, runs) {
  const one = await prepareCase(name, rows);
  const locations = await prepareTables(one.data, { ...flags, mayRollOver: true });
  const results = [];
  for (const [format, location] of Object.entries(locations))
    results.push({ format, ...(await runLakemerge(one, location, runs)) });
  return { results, sourceRows: one.counts.updated + one.counts.inserted };
}

export async function measureScaling(flags) {
  const rows = [];
  for (const name of SCALED) {
    const small = await runOnBoth(name, flags.rows, flags, flags.runs);
    const large = await runOnBoth(name, 10 * flags.rows, flags, flags.runs);
    for (const [index, { format, ms }] of large.results.entries()) {
      const growth = ms / small.results[index].ms;
      rows.push({
        workload: name,
        format,
        ms: count(small.results[index].ms),
        "ten times": count(ms),
        ratio: growth.toFixed(1),
        [`target ${MOST_GROWTH}`]: verdict(growth <= MOST_GROWTH),
      });
    }
  }
  printTable(
    `${count(flags.rows)} rows, and ten times as many, with ten times the source. Median of ${flags.runs}.`,
    rows,
  );
}

export async function measureBackfill(flags) {
  const { results, sourceRows } = await runOnBoth("backfill", 10 * flags.rows, flags, 1);
  printTable(
    `${count(sourceRows)} rows into ${count(10 * flags.rows)}, under a memory limit of 2 GB. One run.`,
    results.map(({ format, ms, peakRssBytes }) => ({
      format,
      ms: count(ms),
      "peak MB": megabytes(peakRssBytes, 0),
      [`target ${megabytes(MOST_BYTES, 0)}`]: verdict(peakRssBytes < MOST_BYTES),
    })),
  );
}
