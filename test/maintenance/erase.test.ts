// Spark's tables are erased from in interop/examples.test.ts.
import { readFile, rm, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runInProcess } from "../support/cli.js";
import { FORMATS, listFiles } from "../support/lake.js";
import { tableWith } from "../support/tables.js";

const SCHEMA = "id INT, name VARCHAR";
const files = [
  [
    { id: 1, name: "kept" },
    { id: 2, name: "secret" },
  ],
];
const where = "name = 'secret'";
const DAY_MS = 86_400_000;

async function holdsSecret(location: string) {
  const contents = (await listFiles(location)).map((name) => readFile(join(location, name)));
  return (await Promise.all(contents)).some((bytes) => bytes.includes("secret"));
}

async function passDays(location: string) {
  const then = new Date(Date.now() - 4 * DAY_MS);
  for (const name of await listFiles(location)) await utimes(join(location, name), then, then);
}

describe.each(FORMATS)("%s", (format) => {
  test("erase says whether the values are gone, and when to run it again", async () => {
    const { location, tuples } = await tableWith(format, SCHEMA, { files });
    await writeFile(join(location, "stray.parquet"), "");
    const erase = (...flags: string[]) =>
      runInProcess(["erase", location, "--where", "name = ?", "--param", "secret", ...flags]);
    const before = await listFiles(location);
    expect(await erase("--dry-run")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/would delete 1 row, and expire [12] earlier/),
    });
    expect(await listFiles(location)).toEqual(before);

    const first = await erase();
    expect(first).toMatchObject({ code: 1, stdout: expect.stringContaining("Deleted 1 row") });
    expect(first.stderr).toMatch(/NOT_ERASED.*Run it again (once|after)/);
    await rm(join(location, "stray.parquet"));
    expect(await erase("--orphan-grace", "0")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("No file"),
    });
    expect(await holdsSecret(location)).toBe(false);
    expect(await tuples()).toEqual([[1, "kept"]]);
  });

  test("a condition that no version meets leaves the history", async () => {
    const { table } = await tableWith(format, SCHEMA, { files });
    await table.update({ set: { id: 3 }, where });
    await table.compact({ purge: true });
    await table.alter({ addColumns: "note VARCHAR" });
    await table.append([{ id: 4, name: "later", note: "n" }]);
    expect(await table.erase({ where: "name = 'SECRET'" })).toMatchObject({
      deleted: 0,
      versionsExpired: 0,
      isErased: true,
    });
    expect(await table.describe({ version: 1 })).toMatchObject({ rows: 2 });
  });

  test("a column that came and went is not taken to be harmless, and a dry run counts what would expire", async () => {
    const { table, run, location } = await tableWith(format, SCHEMA, { files: [[{ id: 1, name: "kept" }]] });
    await run("REPLACE TABLE t AS SELECT 2 AS id, 'secret' AS customer");
    await run("REPLACE TABLE t AS SELECT 1 AS id, 'kept' AS name");
    const { versionsExpired } = await table.erase({ where, dryRun: true });
    expect(versionsExpired).toBeGreaterThan(1);
    expect(await table.erase({ where, orphanGrace: "0" })).toMatchObject({ versionsExpired, isErased: true });
    expect(await holdsSecret(location)).toBe(false);
  });

  test.each(["merge-on-read", "copy-on-write"] as const)(
    "a row that a %s update has changed is erased from earlier versions",
    async (mode) => {
      const { table, location } = await tableWith(format, SCHEMA, { files });
      await table.update({ set: { name: "other" }, where, mode });
      expect(await table.erase({ where, orphanGrace: "0" })).toMatchObject({ deleted: 0, isErased: true });
      expect(await holdsSecret(location)).toBe(false);
    },
  );

  test("a row that is hidden in the oldest version is erased", async () => {
    const { table, location } = await tableWith(format, SCHEMA, { files });
    await table.delete({ where });
    await table.vacuum({ retain: "0", orphanGrace: "0" });
    expect(await table.erase({ where, orphanGrace: "0" })).toMatchObject({ deleted: 0, isErased: true });
    expect(await holdsSecret(location)).toBe(false);
  });
});

describe.each(["true", "false"])("on a busy Delta table, with the change feed %s", (hasFeed) => {
  async function erasedDaysAgo() {
    const properties = { "delta.enableChangeDataFeed": hasFeed };
    const made = await tableWith("delta", SCHEMA, { files, properties });
    const first = await made.table.erase({ where });
    expect(first.isErased).toBe(false);
    expect(Date.parse(first.retryAfter!)).toBeGreaterThan(Date.now() + 3 * DAY_MS);
    await passDays(made.location);
    await made.table.upsert([{ id: 1, name: "changed" }], { key: ["id"] });
    return made;
  }

  test("other writes do not prolong the wait", async () => {
    const { table, location } = await erasedDaysAgo();
    expect(await table.erase({ where })).toMatchObject({ isErased: true, versionsExpired: 0 });
    expect(await holdsSecret(location)).toBe(false);
  });

  test("a late row does, whoever deleted it, and however often erase runs", async () => {
    const { table, location } = await erasedDaysAgo();
    await table.upsert([{ id: 1, name: "secret" }], { key: ["id"] });
    await table.delete({ where });
    for (let run = 0; run < 2; run++) {
      const { isErased, retryAfter } = await table.erase({ where });
      expect([isErased, await holdsSecret(location)]).toEqual([false, true]);
      expect(Date.parse(retryAfter!)).toBeGreaterThan(Date.now() + 3 * DAY_MS);
    }
    await passDays(location);
    expect((await table.erase({ where })).isErased).toBe(true);
    expect(await holdsSecret(location)).toBe(false);
  });
});
