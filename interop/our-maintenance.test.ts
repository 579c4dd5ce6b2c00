// Spark reads and writes what our stream, compaction, vacuum and restore leave.
import { expect, onTestFinished, test } from "vitest";
import { connectWith } from "../src/api/lake.js";
import { LocalStorage } from "../src/storage/local.js";
import { sparkRowsWithLineage } from "./harness/lineage.js";
import { expireInSpark } from "./harness/maintenance.js";
import { addEqualityDeletes, clearSparkLogCache, spark } from "./harness/peers.js";
import { FORMATS, SharedTable } from "./harness/shared-table.js";
import {
  counters,
  COUNTERS_SCHEMA,
  CountersModel,
  countersQuery,
  createCounters,
  range,
} from "./samples/counters.js";

const NOW = { retain: "0", orphanGrace: "0" };

/** The table, through a lake whose next commit lets `rival` go first. */
async function overtakenBy({ location }: SharedTable, rival: () => Promise<unknown>) {
  const rivals = [rival];
  class Slow extends LocalStorage {
    override async createIfAbsent(...call: Parameters<LocalStorage["createIfAbsent"]>) {
      await rivals.pop()?.();
      return super.createIfAbsent(...call);
    }
  }
  const lake = await connectWith({ threads: 2 }, { storage: new Slow() });
  onTestFinished(() => lake.close());
  return lake.openTable(location);
}

test.each(FORMATS)(
  "a %s table goes through a stream, a compaction beside Spark, a restore and a vacuum",
  async (format) => {
    const properties: Record<string, string> =
      format === "delta"
        ? { "delta.enableRowTracking": "true", "delta.enableChangeDataFeed": "true" }
        : { "commit.manifest.min-count-to-merge": "3" };
    const { shared, table, model } = await createCounters(format, {
      partitionBy: ["region"],
      properties,
    });
    const events = counters([1, 2, 30, 31, 32, 33, 34, 35], 2).map((row, offset) => ({ ...row, offset }));
    await table.upsertStream(events, { key: ["id"], appId: "job", offset: "offset", batchSize: 2 });
    model.set([1, 2, 30, 31, 32, 33, 34, 35], 2);

    let before: unknown;
    const slow = await overtakenBy(shared, async () => {
      await shared.executeInSpark("DELETE FROM target WHERE id IN (3, 4)");
      before = await sparkRowsWithLineage(shared);
    });
    const { version } = await slow.compact({ sortBy: ["id DESC"] });
    model.delete([3, 4]);
    expect(await table.describe()).toMatchObject({ files: 2, deletionVectors: 2 });
    expect(await sparkRowsWithLineage(shared)).toEqual(before);
    if (format === "delta")
      expect(await spark(`SELECT * FROM table_changes('${shared.sparkName}', ${version})`)).toEqual([]);

    await table.delete({ where: "id < 10", mode: "copy-on-write" });
    await table.restore({ version });
    expect(await sparkRowsWithLineage(shared)).toEqual(before);
    await table.compact({ purge: true });
    expect(await table.vacuum(NOW)).toMatchObject({ leftovers: [] });
    await clearSparkLogCache();
    await shared.expectEveryoneReads(model);

    await shared.executeInSpark("DELETE FROM target WHERE id = 5");
    model.delete([5]);
    await expireInSpark(shared);
    await shared.expectEveryoneReads(model);
    expect(await table.offsets("job")).toEqual({ 0: 7n });
  },
);

test("a purge folds in Flink's kind of deletes, also one that overtakes it, and then drops their files", async () => {
  const [shared, model] = [new SharedTable("iceberg"), new CountersModel()];
  await shared.createInSpark({ schema: COUNTERS_SCHEMA, properties: { "format-version": "2" } });
  await shared.executeInSpark(`INSERT INTO target ${countersQuery(range(1, 10), 1)}`);
  model.set(range(1, 10), 1);
  await addEqualityDeletes(shared.sparkName, "SELECT 1L AS id");
  const slow = await overtakenBy(shared, () => addEqualityDeletes(shared.sparkName, "SELECT 2L AS id"));
  await slow.compact({ purge: true });
  model.delete([1, 2]);
  await shared.expectEveryoneReads(model);
  await slow.compact({ purge: true });
  expect(await spark(`SELECT * FROM ${shared.sparkName}.delete_files`)).toEqual([]);
  expect(await slow.vacuum(NOW)).toMatchObject({ leftovers: [] });
  await shared.expectEveryoneReads(model);
});
