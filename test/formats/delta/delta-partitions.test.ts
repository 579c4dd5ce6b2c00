// The text of Delta's partition values.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commitLocation } from "../../../src/formats/delta/log-files.js";
import { javaFloatText } from "../../../src/util/java-float.js";
import { SMALL_TASKS } from "../../support/as-cluster.js";
import { tempFolder, tempLake } from "../../support/lake.js";

test("floats are spelled as by Java 17", () => {
  const doubles =
    "1.0 -0.0 0.001 9.9E-4 9999999.0 1.0E7 1.9999999999999998E23 4.9E-324 1.7976931348623157E308 NaN";
  const floats = "0.1 100.0 1.23456792E8 1.0E10 1.4E-45 3.4028235E38 -Infinity";
  for (const text of doubles.split(" ")) expect(javaFloatText(Number(text), "double")).toBe(text);
  for (const text of floats.split(" ")) expect(javaFloatText(Math.fround(Number(text)), "float")).toBe(text);
});

describe("a timestamp without a zone", () => {
  const [ZONELESS, ZONED] = ["2024-06-01 00:00:00", "2024-06-01T00:00:00.000000Z"];
  const row = (id: number, n = 0, day = ZONED) => ({ id, n, day, region: "north" });

  /** Rows 1 to 3 are logged as an older Spark would. */
  async function zoneless(internals = {}) {
    const [lake, location] = [await tempLake({}, internals), join(await tempFolder(), "t")];
    const created = await lake.createTable(location, {
      format: "delta",
      schema: "id INT, n INT, day TIMESTAMPTZ, region VARCHAR",
      partitionBy: ["day", "region"],
      properties: { "delta.enableChangeDataFeed": "true" },
    });
    await created.append([row(1), row(2), row(3)]);
    const entry = (version: number) => readFile(commitLocation(location, version), "utf8");
    await writeFile(commitLocation(location, 1), (await entry(1)).replace(ZONED, ZONELESS));
    const days = async ({ version }: { version: number }) =>
      [...new Set((await entry(version)).match(/(?<="day":")[^"]*/g))].sort();
    /** The text of each row that a version adds, in files of one row. */
    const daysById = async ({ version }: { version: number }) => {
      const adds = (await entry(version))
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).add)
        .filter((add) => add && !add.deletionVector);
      return Object.fromEntries(
        adds.map((add) => [JSON.parse(add.stats).minValues.id, add.partitionValues.day]),
      );
    };
    return { lake, table: await lake.openTable(location), days, daysById };
  }

  test("keeps its text in updated, copied, compacted and restored rows, and in change files", async () => {
    const { table, days } = await zoneless();
    const writes = [
      () => table.update({ set: { n: 1 }, where: "id = 1" }),
      () => table.update({ set: { n: 2 }, where: "id = 2", mode: "copy-on-write" }),
      () => table.compact(),
      () => table.delete({ where: "id = 3", mode: "copy-on-write" }),
      () => table.update({ set: { region: "south" }, where: "id = 1" }),
      () => table.restore({ version: 2 }),
    ];
    for (const [index, write] of writes.entries()) {
      await write();
      expect(await days({ version: index + 2 })).toEqual([ZONELESS]);
    }
    const elsewhere = await table.upsert([row(1, 5), row(9, 0, "2025-01-01T00:00:00Z")], { key: ["id"] });
    expect(await days(elsewhere)).toEqual([ZONELESS, "2025-01-01T00:00:00.000000Z"]);
  });

  test.each([{}, SMALL_TASKS])(
    "is not given to rows that are inserted or moved beside it (%j)",
    async (internals) => {
      const { table, daysById } = await zoneless(internals);
      const NEXT = "2024-06-02T00:00:00.000000Z";
      const upsert = async (...rows: object[]) => daysById(await table.upsert(rows, { key: ["id"] }));
      expect(await upsert(row(1, 5), row(4))).toEqual({ 1: ZONELESS, 4: ZONED });
      expect(await upsert(row(2, 5, NEXT), row(5))).toEqual({ 2: NEXT, 5: ZONED });
      expect(await upsert(row(2, 6), row(3, 6))).toEqual({ 2: ZONED, 3: ZONELESS });
      expect(await daysById(await table.update({ set: { n: 7 }, where: "id IN (3, 4)" }))).toEqual({
        3: ZONELESS,
        4: ZONED,
      });
    },
  );

  test("is kept through a repair", async () => {
    const { lake, table, daysById } = await zoneless();
    const staged = await lake.stage("UPDATE t SET n = n + 1 WHERE id IN (1, 4)", { tables: { t: table } });
    await table.upsert([row(1, 5), row(4)], { key: ["id"] });
    expect(await daysById(await staged.commit())).toEqual({ 1: ZONELESS, 4: ZONED });
  });
});
