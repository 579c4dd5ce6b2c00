// `npm run bench:encryption`: the same writes into a table with and without encryption. Neither has a key index.
import assert from "node:assert/strict";
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { connect } from "lakemerge";
import { chosenNames, prepareCase } from "./support/cases.js";
import { readFlags } from "./support/flags.js";
import { median, timed } from "./support/measure.js";
import { prepareOrders } from "./support/orders.js";
import { count, printSetting, printTable, verdict } from "./support/report.js";
import { cachedTable, restoreTable } from "./support/tables.js";

const NAMES = ["sparse", "text-key", "dense", "set-two"];
const MAX_SPARSE_RATIO = 1.5;

// In this process, so that no figure depends on a service's latency.
const [master, iv] = [randomBytes(32), Buffer.alloc(8, 0xa6)];
const kms = {
  wrapKey: (key) => createCipheriv("aes256-wrap", master, iv).update(key),
  unwrapKey: (wrapped) => createDecipheriv("aes256-wrap", master, iv).update(wrapped),
};

async function withKeyedLake(work) {
  const lake = await connect({ kms });
  try {
    await lake.query("SELECT 1");
    return await work(lake);
  } finally {
    await lake.close();
  }
}

const flags = readFlags({ only: { initial: NAMES.join(","), help: "The workloads to run" } });
const orders = await prepareOrders(flags.rows);
printSetting(orders);
const folder = mkdtempSync(path.join(os.tmpdir(), "lakemerge-bench-"));
const tables = [{}, { "encryption.key-id": "master" }].map((properties, place) => ({
  properties,
  location: path.join(folder, String(place)),
}));
const lineOf = (name, [plain, encrypted]) => ({
  workload: name,
  "plain, ms": count(plain),
  "encrypted, ms": count(encrypted),
  ratio: (encrypted / plain).toFixed(2),
  [`at most ${MAX_SPARSE_RATIO}`]: name === "sparse" ? verdict(encrypted <= MAX_SPARSE_RATIO * plain) : "",
});
try {
  const loads = [];
  for (const { location, properties } of tables) {
    const load = async (lake) => {
      const table = await lake.createTable(location, {
        format: "iceberg",
        schema: orders.schema,
        properties,
      });
      loads.push(
        (
          await timed(async () => {
            for (const file of orders.files) await table.append(file);
          })
        ).ms,
      );
    };
    await cachedTable(location, true, () => withKeyedLake(load));
  }
  const report = [lineOf("load", loads)];
  for (const name of chosenNames(flags.only, NAMES)) {
    const { workload, source, counts } = await prepareCase(name, flags.rows);
    const times = tables.map(() => []);
    // The first turn only warms the code.
    for (let turn = 0; turn <= 2 * flags.runs + 1; turn++) {
      for (const [place, { location }] of tables.entries()) {
        const { ms, result } = await withKeyedLake((lake) =>
          timed(async () => workload.run(await lake.openTable(location), source, {})),
        );
        assert.deepEqual([result.inserted, result.updated], [counts.inserted, counts.updated]);
        if (turn > 0) times[place].push(ms);
        restoreTable(location);
      }
    }
    report.push(lineOf(name, times.map(median)));
  }
  printTable(`From a new lake, in turns. Median of ${2 * flags.runs + 1}, but one load.`, report);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
