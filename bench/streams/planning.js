// Planning an upsert of one key on a table of very many files: all that comes before the probe.
import assert from "node:assert/strict";
import { prepareManyFiles, ROWS_PER_FILE, rowsFor } from "../support/many-files.js";
import { median, startWorker, workerResult } from "../support/measure.js";
import { cachedParquet } from "../support/orders.js";
import { count, megabytes, printTable, verdict } from "../support/report.js";
import { restoreTable } from "../support/tables.js";

const COLD_TARGET_MS = 2000;

export async function planning({ files, runs, formats, folder, rebuild }) {
  const report = [];
  for (const format of formats) {
    const location = await prepareManyFiles(format, files, rebuild);
    const samples = [];
    for (let run = 0; run < runs; run++) {
      const sources = [];
      for (const file of [2 * run, 2 * run + 1])
        sources.push(await cachedParquet(folder, rowsFor(`SELECT ${file * ROWS_PER_FILE} AS id`, 1)));
      const { results, ...sample } = await workerResult(startWorker("planning", { location, sources }));
      assert.deepEqual(results, Array(2).fill({ updated: 1, filesScanned: 1 }));
      samples.push(sample);
    }
    restoreTable(location);
    const [coldMs, warmMs, peak] = ["coldMs", "warmMs", "peakRssBytes"].map((field) =>
      median(samples.map((sample) => sample[field])),
    );
    report.push({
      Format: format,
      "Cold, ms": count(coldMs),
      "Under 2 s": verdict(coldMs < COLD_TARGET_MS),
      "Warm, ms": count(warmMs),
      "Under 0.2 s": verdict(warmMs < COLD_TARGET_MS / 10),
      "Peak memory, MB": megabytes(peak, 0),
    });
  }
  printTable(`Planning one key on ${count(files)} files`, report);
}
