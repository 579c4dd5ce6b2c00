// Planning an upsert of one key on a table of very many files: all that comes before the probe.
import assert from "node:assert/strict";
import path from "node:path";
import { median } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { withLake } from "../support/tables.js";

const FILES_PER_COMMIT = 1000;
const COLD_TARGET_MS = 2000;

/** A file for each row. The key is no partition column, so the files' own ranges must rule them out. */
async function load(lake, location, format, files) {
  const table = await lake.createTable(location, {
    format,
    schema: "id BIGINT, part INT",
    partitionBy: ["part"],
  });
  for (let first = 0; first < files; first += FILES_PER_COMMIT) {
    const length = Math.min(FILES_PER_COMMIT, files - first);
    await table.append(Array.from({ length }, (_, part) => ({ id: first + part, part })));
  }
}

async function planningMs(open, id) {
  const start = performance.now();
  let ms;
  const onProgress = ({ phase }) => void (phase === "probe" && (ms ??= performance.now() - start));
  const table = await open();
  const { updated, filesScanned } = await table.upsert([{ id, part: 0 }], { key: ["id"], onProgress });
  assert.deepEqual({ updated, filesScanned }, { updated: 1, filesScanned: 1 });
  return ms;
}

export async function planning({ files, runs, formats, folder }) {
  const report = [];
  for (const format of formats) {
    const location = path.join(folder, format);
    await withLake((lake) => load(lake, location, format, files));
    const [cold, warm] = [[], []];
    for (let run = 0; run < runs; run++) {
      await withLake(async (lake) => {
        let table;
        cold.push(await planningMs(async () => (table = await lake.openTable(location)), 2 * run));
        warm.push(await planningMs(() => table, 2 * run + 1));
      });
    }
    const [coldMs, warmMs] = [median(cold), median(warm)];
    report.push({
      Format: format,
      "Cold, ms": count(coldMs),
      "Under 2 s": verdict(coldMs < COLD_TARGET_MS),
      "Warm, ms": count(warmMs),
      "Under 0.2 s": verdict(warmMs < COLD_TARGET_MS / 10),
    });
  }
  printTable(`Planning one key on ${count(files)} files`, report);
}
