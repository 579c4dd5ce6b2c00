import { describe, expect, test } from "vitest";
import { checkpointInSpark, dropLogBeforeCheckpoint } from "./harness/maintenance.js";
import { spark } from "./harness/peers.js";
import { byId, LAYOUTS, SharedTable } from "./harness/shared-table.js";
import { ID, PRIMITIVES, REGION, sampleRow, sampleRows, VARIANTS } from "./samples/columns.js";
import { allFilters, expectFiltered, sameValuesAs } from "./samples/filters.js";
import { schemaOf, sparkQuery } from "./samples/sql-text.js";

const COLUMNS = [ID, REGION, ...PRIMITIVES];

describe.concurrent.each(LAYOUTS.filter(({ format }) => format === "delta"))(
  "checkpoints, $layout",
  ({ partitionBy }) => {
    test("the peers read ours, and Spark writes on top of it", async () => {
      const shared = new SharedTable("delta");
      const properties = { "delta.checkpointInterval": "4" };
      const table = await shared.create({ schema: schemaOf(COLUMNS, "ours"), partitionBy, properties });
      const [first, second] = [sampleRows(COLUMNS, 0), sampleRows(COLUMNS, 10)];
      await table.append(first);
      await table.delete({ where: "id = 0" });
      await table.append(second, { txn: { appId: "ours", version: 7 } });
      await table.delete({ where: "id = 3" });
      await table.delete({ where: "id = 10" });
      const rows = [...first, ...second].filter((row) => ![0, 3, 10].includes(Number(row.id)));

      expect(await dropLogBeforeCheckpoint(shared)).toBe(4);
      await shared.expectEveryoneReads(rows);
      const filters = second.map((row) => sameValuesAs(PRIMITIVES, row));
      await expectFiltered(shared, "spark", filters, rows);

      await spark(`DELETE FROM ${shared.sparkName} WHERE id = 6`);
      await shared.expectEveryoneReads(rows.filter((row) => row.id !== 6n));
    });

    test.each<{ statistics: string; properties: Record<string, string>; newestCheckpoint: number }>([
      { statistics: "as JSON", properties: {}, newestCheckpoint: 4 },
      {
        statistics: "as a struct only",
        // We cannot write such checkpoints, so we leave them to Spark.
        newestCheckpoint: 3,
        properties: {
          "delta.checkpoint.writeStatsAsJson": "false",
          "delta.checkpoint.writeStatsAsStruct": "true",
        },
      },
    ])(
      "we read Spark's, with statistics $statistics, and Spark our next commit",
      async ({ properties, newestCheckpoint }) => {
        const shared = new SharedTable("delta");
        const table = await shared.createInSpark({
          schema: schemaOf(COLUMNS, "spark"),
          partitionBy,
          properties,
        });
        const written = [...sampleRows(COLUMNS, 0), ...sampleRows(COLUMNS, 10)];
        await spark(
          `INSERT INTO ${shared.sparkName} ${sparkQuery(COLUMNS, written, partitionBy.length > 0 ? 1 : VARIANTS)}`,
        );
        await spark(`DELETE FROM ${shared.sparkName} WHERE id = 0`);
        await checkpointInSpark(shared);
        const rows = written.slice(1);

        expect(await dropLogBeforeCheckpoint(shared)).toBe(3);
        expect(await shared.ourRows()).toEqual(rows);
        await expectFiltered(shared, "ours", PRIMITIVES.flatMap(allFilters), rows);

        // The stored maximum of this key is cut to milliseconds.
        const ts = "9999-12-31T23:59:59.999999Z";
        const result = await table
          .merge([{ ts }], "t.ts = CAST(s.ts AS TIMESTAMPTZ)")
          .whenMatchedDelete()
          .execute();
        expect(result.deleted).toBe(2);
        expect(await dropLogBeforeCheckpoint(shared)).toBe(newestCheckpoint);
        const remaining = byId(rows.filter((row) => row.ts !== ts));
        expect(await shared.sparkRows()).toEqual(remaining);
        await expectFiltered(shared, "spark", [sameValuesAs(PRIMITIVES, sampleRow(COLUMNS, 4))], remaining);
      },
    );
  },
);
