import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import type { Row, Table } from "../src/index.js";
import { callProcedure } from "./harness/maintenance.js";
import { spark } from "./harness/peers.js";
import { byId, FORMATS, SharedTable } from "./harness/shared-table.js";
import { counters, COUNTERS_SCHEMA, CountersModel, countersQuery, range } from "./samples/counters.js";

describe.each(FORMATS)("a %s history that both wrote", (format) => {
  const shared = new SharedTable(format);
  const states: { version: number; snapshotId?: bigint; moment: Date; rows: Row[] }[] = [];
  let table: Table;

  beforeAll(async () => {
    table = await shared.createInSpark({ schema: COUNTERS_SCHEMA });
    const model = new CountersModel();
    const record = async () => {
      const { version, snapshotId } = await table.describe();
      states.push({ version, snapshotId, moment: new Date(), rows: byId(model) });
      // Only milliseconds tell this moment from the next commit.
      await sleep(20);
    };

    await spark(`INSERT INTO ${shared.sparkName} ${countersQuery(range(0, 10), 1)}`);
    model.set(range(0, 10), 1);
    await record();
    await table.upsert(counters([1, 2, 10], 2), { key: ["id"] });
    model.set([1, 2, 10], 2);
    await record();
    await spark(`DELETE FROM ${shared.sparkName} WHERE id IN (2, 3)`);
    model.delete([2, 3]);
    await record();
    await table.delete({ where: "id = 4" });
    model.delete([4]);
    await record();
    await table.append(counters([11], 3));
    model.set([11], 3);
    await record();
  });

  test("both travel to each version", async () => {
    expect(states.map((state) => state.version)).toEqual([1, 2, 3, 4, 5]);
    for (const { version, snapshotId, rows } of states) {
      expect(await shared.sparkRows(`VERSION AS OF ${snapshotId ?? version}`)).toEqual(rows);
      expect(await shared.ourRows({ version })).toEqual(rows);
      if (snapshotId) expect(await shared.ourRows({ version: { snapshotId } })).toEqual(rows);
    }
  });

  test("both travel to each moment", async () => {
    // Delta's Spark refuses a moment after the last commit.
    for (const { moment, rows } of states.slice(0, -1)) {
      expect(await shared.sparkRows(`TIMESTAMP AS OF '${moment.toISOString()}'`)).toEqual(rows);
      expect(await shared.ourRows({ version: moment })).toEqual(rows);
    }
  });

  test("both list the same commits", async () => {
    const ours = await table.history();
    const theirs = await spark(
      format === "delta"
        ? `DESCRIBE HISTORY ${shared.sparkName}`
        : `SELECT snapshot_id AS version, committed_at AS timestamp, operation, summary AS operationMetrics
           FROM ${shared.sparkName}.snapshots ORDER BY committed_at DESC`,
    );
    expect(
      ours.map((entry) => [
        entry.snapshotId ?? BigInt(entry.version),
        entry.operation,
        Date.parse(entry.timestamp),
      ]),
    ).toEqual(theirs.map((entry) => [entry.version, entry.operation, Date.parse(String(entry.timestamp))]));
    expect(theirs.slice(0, 4).map((entry) => entry.operation)).toEqual(
      format === "delta"
        ? ["WRITE", "DELETE", "DELETE", "MERGE"]
        : ["append", "delete", "delete", "overwrite"],
    );
    expect(Object.fromEntries(theirs[3]?.operationMetrics as Map<string, string>)).toMatchObject(
      format === "delta"
        ? { numTargetRowsInserted: "1", numTargetRowsUpdated: "2", numTargetRowsDeleted: "0" }
        : { "added-records": "3", "total-records": "13", "total-position-deletes": "2" },
    );
  });

  test("we write after Spark restores one of our versions", async () => {
    const { version, snapshotId, rows } = states[1]!;
    if (format === "delta") await spark(`RESTORE TABLE ${shared.sparkName} TO VERSION AS OF ${version}`);
    else await callProcedure(shared, "rollback_to_snapshot", `snapshot_id => ${snapshotId}`);
    await table.delete({ where: "id = 5" });
    await shared.expectEveryoneReads(rows.filter((row) => row.id !== 5n));
  });
});
