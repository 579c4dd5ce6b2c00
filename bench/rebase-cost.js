// What it costs the sparse workload to lose one race, to a commit that changed other rows of every file.
import assert from "node:assert/strict";
import { checkTable, expectedChecksum, upsertedRows } from "./support/checksum.js";
import { readParquet } from "./support/duckdb.js";
import { medianRun, timed } from "./support/measure.js";
import { cachedParquet, orderRows } from "./support/orders.js";
import { restoreTable, withLake } from "./support/tables.js";
import { scatteredIds, SPARSE_STRIDE, WORKLOADS } from "./workloads.js";

const UPSERT = `MERGE INTO orders t USING changes s ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`;

async function timeLostRace(lake, location, source, rivalSource) {
  const staged = await lake.stage(UPSERT, { tables: { orders: location, changes: source } });
  // Another lake, so that the loser has to read the winner's commit from disk.
  await withLake((rival) => rival.execute(UPSERT, { tables: { orders: location, changes: rivalSource } }));
  const run = await timed(() => staged.commit());
  assert.equal(run.result.resolution, "rebased");
  return run;
}

export async function measureRebase(orders, location, runs) {
  const { sparse } = WORKLOADS;
  const source = await cachedParquet(orders.folder, sparse.source(orders));
  const neighbours = scatteredIds({ end: orders.rows, stride: SPARSE_STRIDE, shift: 1 });
  const onePerFile = `${neighbours} WHERE start % ${orders.rowsPerFile} = 0`;
  const rivalSource = await cachedParquet(orders.folder, orderRows(onePerFile, 2));

  const alone = [];
  const raced = [];
  for (let run = 0; run < runs; run++) {
    restoreTable(location);
    alone.push(
      await withLake((lake) => timed(async () => sparse.run(await lake.openTable(location), source))),
    );
    restoreTable(location);
    raced.push(await withLake((lake) => timeLostRace(lake, location, source, rivalSource)));
  }
  await checkTable(
    location,
    await expectedChecksum(upsertedRows(orders, readParquet([source, rivalSource]), "id")),
  );
  restoreTable(location);
  const { ms: sparseMs, result } = medianRun(alone);
  return { sparseMs, plainCommitMs: result.timings.commit, rebaseMs: medianRun(raced).ms };
}
