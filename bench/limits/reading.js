// What deletion vectors cost a reader.
import assert from "node:assert/strict";
import { checksumQuery } from "../support/checksum.js";
import { median, timed } from "../support/measure.js";
import { prepareOrders } from "../support/orders.js";
import { count, printTable, verdict } from "../support/report.js";
import { prepareTables, restoreTable, withLake } from "../support/tables.js";

const QUERIES = [
  { name: "checksum", query: checksumQuery, target: 1.2 },
  { name: "sum(id)", query: (relation) => `SELECT sum(id)::VARCHAR AS total FROM ${relation}`, target: 2 },
];

export async function measureReading(flags) {
  const locations = await prepareTables(await prepareOrders(flags.rows), flags);
  const rows = [];
  for (const [format, location] of Object.entries(locations)) {
    const versions = await withLake(async (lake) => {
      const table = await lake.openTable(location);
      const masked = await table.delete({ where: "hash(id) % 20 = 0" });
      return [masked.version, (await table.compact({ purge: true })).version];
    });
    for (const { name, query, target } of QUERIES) {
      const times = [[], []];
      const results = [];
      // In turns, since the machine's speed drifts.
      for (let run = 0; run < flags.runs; run++) {
        for (const [index, version] of versions.entries()) {
          const text = query(`orders VERSION AS OF ${version}`);
          const { ms, result } = await withLake((lake) =>
            timed(() => lake.query(text, { tables: { orders: location } })),
          );
          times[index].push(ms);
          results[index] = result;
        }
      }
      assert.deepEqual(results[0], results[1]);
      const [masked, compacted] = times.map(median);
      const ratio = masked / compacted;
      rows.push({
        format,
        query: name,
        "with vectors": count(masked),
        compacted: count(compacted),
        ratio: ratio.toFixed(2),
        target: `${target}: ${verdict(ratio <= target)}`,
      });
    }
    restoreTable(location);
  }
  printTable(`Reading with 5% of the rows deleted, in ms. Median of ${flags.runs}.`, rows);
}
