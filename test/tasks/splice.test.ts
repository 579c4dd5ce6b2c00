// Copy-on-write and compaction copy as bytes what did not change, and nothing else.
import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { sql, type Table } from "../../src/index.js";
import { LocalStorage } from "../../src/storage/local.js";
import { SMALL_TASKS } from "../support/as-cluster.js";
import { chunksOf, livePaths } from "../support/chunks.js";
import { plainDuckDb } from "../support/duckdb.js";
import { FarDisk } from "../support/far-disk.js";
import { convertedTable, type ForeignFile, hexOf } from "../support/foreign-files.js";
import { storedIndex } from "../support/indexed.js";
import { FORMATS, tempLake } from "../support/lake.js";
import { tableWith } from "../support/tables.js";

const COPYING = { mode: "copy-on-write" } as const;
const SCHEMA = "id INT, n INT, x DOUBLE, s VARCHAR";
const ROWS = "SELECT id::INT AS id, 0 AS n, 0::DOUBLE AS x, 'row ' || id AS s FROM range(6144) ids(id)";

/** Three row groups, by another writer. */
function foreign(more: Partial<ForeignFile> = {}, setup: Parameters<typeof convertedTable>[2] = {}) {
  return convertedTable(SCHEMA, [{ query: ROWS, options: "ROW_GROUP_SIZE 2048", ...more }], setup);
}

/** The original is uncompressed, and what we encode is not. */
async function encodedIn(table: Table) {
  const [path, another] = await livePaths(table);
  expect(another).toBeUndefined();
  return (await chunksOf(path!))
    .filter(({ metadata }) => metadata.codec !== "UNCOMPRESSED")
    .map(({ name }) => name);
}

/** A disk on which something happens just before a commit is tried. */
function beforeFirstSwap(action: () => Promise<unknown>) {
  return new (class extends LocalStorage {
    override async createIfAbsent(location: string, bytes: Uint8Array) {
      await action();
      return super.createIfAbsent(location, bytes);
    }
  })();
}

const wholeGroup = (group: number) => ["id", "n", "x", "s"].map((name) => `${group}:${name}`);

test("an upsert of whole rows encodes only the chunks in which a value differs, bit for bit", async () => {
  const { table, query } = await foreign();
  const before = await chunksOf((await livePaths(table))[0]!);
  const rows = sql`FROM (VALUES (5, 1, 0::DOUBLE, 'row 5'), (3000, 0, '-0'::DOUBLE, 'row 3000'), (6000, 0, 0, 'row 6000')) r(id, n, x, s)`;
  const result = await table.upsert(rows, { key: ["id"], ...COPYING });
  expect(result).toMatchObject({ updated: 3, copied: 6141, filesAdded: 1, filesRemoved: 1 });
  expect(await encodedIn(table)).toEqual(["0:n", "1:x"]);
  const [path] = await livePaths(table);
  const after = await chunksOf(path!);
  expect(after.filter(({ body }, place) => body !== before[place]!.body).map(({ name }) => name)).toEqual([
    "0:n",
    "1:x",
  ]);
  expect(after.every(({ hasChecksums }) => hasChecksums)).toBe(true);
  expect(result.bytesCopied + result.bytesEncoded).toBe((await readFile(path!)).length);
  expect(result.bytesCopied).toBeGreaterThan(20 * result.bytesEncoded);
  expect(await query("SELECT id, n, x FROM t WHERE n <> 0 OR signbit(x) ORDER BY id")).toEqual([
    { id: 5, n: 1, x: 0 },
    { id: 3000, n: 0, x: -0 },
  ]);
});

test.each([1, 2])(
  "row groups that are encoded by one query keep their rows and their order, on %i thread(s)",
  async (threads) => {
    const query = ROWS.replace("6144", "12000");
    const lake = await tempLake({ threads });
    const { location } = await foreign({ query });
    const table = await lake.openTable(location);
    // The last group is short, and the second and the fourth stand between those that change alike.
    const updated = [5, 4100, 6143, 8192, 11999];
    await table.update({
      set: { n: sql`id`, s: sql`CASE WHEN id = 7000 THEN 'x' ELSE s END` },
      where: `id IN (${updated}, 7000)`,
      ...COPYING,
    });
    expect(await encodedIn(table)).toEqual(["0:n", "2:n", "3:n", "3:s", "4:n", "5:n"]);
    const [path] = await livePaths(table);
    const rows = await lake.query(
      `SELECT id FROM read_parquet('${path}') WHERE id <> file_row_number OR (n = id AND n > 0)`,
    );
    expect(rows.map(({ id }) => id)).toEqual([5, 4100, 6143, 7000, 8192, 11999]);
  },
);

test("a column that is set in every row stays beside its rows", async () => {
  const { table, query } = await foreign({
    query: ROWS.replace("6144", "300000"),
    options: "ROW_GROUP_SIZE 100000",
  });
  await table.update({ set: { n: sql`id + 1` }, ...COPYING });
  expect(await encodedIn(table)).toEqual(["0:n", "1:n", "2:n"]);
  expect(await query("SELECT count(*)::INT AS n FROM t WHERE n = id + 1")).toEqual([{ n: 300000 }]);
});

test("a row group that loses a row, now or by an earlier vector, is encoded whole", async () => {
  const { table, query } = await foreign();
  await table.delete({ where: "id = 1" });
  await table.delete({ where: "id = 6000", ...COPYING });
  expect(await encodedIn(table)).toEqual([...wholeGroup(0), ...wholeGroup(2)]);
  expect(await query("SELECT count(*)::INT AS n FROM t")).toEqual([{ n: 6142 }]);
});

test("a NULL in a column that the file marks as required makes that column optional throughout", async () => {
  const { table, query } = await foreign();
  await table.update({ set: { n: null }, where: "id = 2100", ...COPYING });
  expect(await encodedIn(table)).toEqual(["0:n", "1:n", "2:n"]);
  expect(await query("SELECT count(n)::INT AS filled, sum(id)::INT AS ids FROM t")).toEqual([
    { filled: 6143, ids: 18871296 },
  ]);
});

test("a column of another physical type, or one that the file lacks, is encoded, and the others copied", async () => {
  const { table, query } = await convertedTable("id BIGINT, s VARCHAR, late INT", [{ query: ROWS }]);
  await table.update({ set: { late: 1 }, where: "id = 7", ...COPYING });
  expect(await encodedIn(table)).toEqual(["0:id", "0:late"]);
  expect(await query("FROM t WHERE late = 1")).toEqual([{ id: 7n, s: "row 7", late: 1 }]);
});

test("dates in a legacy calendar never go under our footer as they are", async () => {
  const markers = { "org.apache.spark.version": "2.4.8" };
  const { table, query } = await convertedTable("id INT, d DATE, n INT", [
    { query: "SELECT 1 AS id, DATE '1000-01-06' AS d, 0 AS n", markers },
  ]);
  const before = await query("SELECT d FROM t");
  await table.update({ set: { n: 1 }, ...COPYING });
  expect([await encodedIn(table), await query("SELECT d FROM t")]).toEqual([["0:d", "0:n"], before]);
});

test.each([
  ["an unknown writer's file", { edits: [[hexOf("DuckDB version"), hexOf("Nobody version")]] as const }, {}],
  ["a table that turns it off", {}, { "lakemerge.splice": "false" }],
  ["a table that names another codec", {}, { "delta.parquet.compression.codec": "gzip" }],
])("nothing is copied in %s", async (_, file, properties) => {
  const { table, query } = await foreign(file, { properties });
  expect(await table.update({ set: { n: 1 }, where: "id = 7", ...COPYING })).toMatchObject({
    bytesCopied: 0,
    updated: 1,
  });
  expect(await query("SELECT sum(n)::INT AS n, count(*)::INT AS rows FROM t")).toEqual([
    { n: 1, rows: 6144 },
  ]);
});

test("a dictionary that may hold other rows' values is never copied", async () => {
  const query = `SELECT id::INT AS id, 0 AS n, 'plain'::ENUM('plain', 'top secret') AS s FROM range(6144) ids(id)`;
  const { table } = await convertedTable("id INT, n INT, s VARCHAR", [
    { query, options: "ROW_GROUP_SIZE 2048" },
  ]);
  await table.update({ set: { n: 1 }, where: "id = 5000", ...COPYING });
  expect(await encodedIn(table)).toEqual(["0:s", "1:s", "2:n", "2:s"]);
});

test("chunks are copied only if they have the level of compression that the table asks for", async () => {
  const { table } = await tableWith("iceberg", "id INT, n INT", { files: [[{ id: 1, n: 0 }]] });
  await table.alter({ setProperties: { "write.parquet.compression-level": "9" } });
  const copies = async (n: number) => (await table.update({ set: { n }, ...COPYING })).bytesCopied > 0;
  expect([await copies(1), await copies(2)]).toEqual([false, true]);
});

test("a row group that position deletes touch is encoded, and the others are copied", async () => {
  const { table, run, query } = await tableWith("iceberg", "id INT, n INT", { formatVersion: 2 });
  await run("INSERT INTO t SELECT id, 0 FROM range(130000) ids(id)");
  await table.delete({ where: "id = 129999" });
  const result = await table.update({ set: { n: 1 }, where: "id IN (5, 129998)", ...COPYING });
  expect(result.bytesCopied).toBeGreaterThan(result.bytesEncoded);
  expect(await query("SELECT count(*)::INT AS n, max(id) AS last, sum(n)::INT AS total FROM t")).toEqual([
    { n: 129_999, last: 129_998, total: 2 },
  ]);
});

describe.each(FORMATS)("%s", (format) => {
  const lineage = format === "iceberg" ? "_last_updated_sequence_number" : "_row_commit_version";
  const tracked: Record<string, string> = format === "delta" ? { "delta.enableRowTracking": "true" } : {};
  const few = [1, 2, 3].map((id) => ({ id, p: 0, v: `v${id}` }));

  test("an updated row gets its new version even if no value differs, and all keep their ids", async () => {
    const { table, query } = await tableWith(format, "id INT, p INT, v VARCHAR", {
      properties: tracked,
      files: [few],
    });
    for (const id of [2, 3]) await table.update({ set: { v: sql`v` }, where: `id = ${id}`, ...COPYING });
    const rows = await query(`SELECT _row_id::INT AS row_id, ${lineage}::INT AS version FROM t ORDER BY id`);
    expect(rows).toEqual([1, 2, 3].map((version, row_id) => ({ row_id, version })));
  });

  test("an update of every row, or of many, keeps each in its place, also through a repair", async () => {
    const { lake, table, run, query } = await tableWith(format, "id INT, n INT, v VARCHAR", {
      properties: tracked,
    });
    await run("INSERT INTO t SELECT id, id, 'v' || id FROM range(100000) ids(id)");
    expect(await table.update({ set: { n: sql`n + 1` }, ...COPYING })).toMatchObject({
      updated: 100_000,
      copied: 0,
    });
    await table.update({ set: { n: sql`n + 1` }, where: "id % 2 = 0", ...COPYING });
    const staged = await lake.stage("UPDATE t SET v = v || '!'", { ...COPYING, tables: { t: table } });
    await table.delete({ where: "id = 7" });
    expect(await staged.commit()).toMatchObject({ updated: 99_999, resolution: "repaired" });
    const isRight = "n = id + 2 - id % 2 AND v = 'v' || id || '!' AND _row_id = id";
    expect(await query(`SELECT count(*)::INT AS total, count_if(${isRight})::INT AS good FROM t`)).toEqual([
      { total: 99_999, good: 99_999 },
    ]);
  });

  test("a row whose partition changes leaves its file, and the others stay", async () => {
    const { table, tuples } = await tableWith(format, "id INT, p INT, v VARCHAR", {
      partitionBy: ["p"],
      files: [few],
    });
    const result = await table.update({ set: { p: sql`id // 3`, v: "new" }, where: "id > 1", ...COPYING });
    expect(result).toMatchObject({ updated: 2, copied: 1, filesAdded: 2 });
    expect((await tuples()).map((row) => row.join())).toEqual(["1,0,v1", "2,0,new", "3,1,new"]);
    expect(await table.delete({ where: "p = 1" })).toMatchObject({ deleted: 1, filesPruned: 1 });
  });

  test("the key index is carried over where no key moves, and built again where one does", async () => {
    const { table } = await tableWith(format, "id INT, p INT, v VARCHAR", {
      indexBy: ["v"],
      properties: tracked,
      files: [few],
    });
    const index = async () => (await storedIndex((await livePaths(table))[0]!))!.bytes;
    const first = await index();
    await table.update({ set: { p: 1 }, where: "v = 'v2'", ...COPYING });
    expect(await index()).toEqual(first);
    await table.update({ set: { v: "other" }, where: "v = 'v2'", ...COPYING });
    expect((await index()).includes("v2")).toBe(false);
    expect(await table.update({ set: { p: 2 }, where: "v = 'other'" })).toMatchObject({
      updated: 1,
      filesLookedUp: 1,
    });
  });

  test.each([
    ["on a cluster", SMALL_TASKS],
    ["on a remote store", { storage: new FarDisk() }],
  ])("a splice runs %s", async (_, internals) => {
    const lake = await tempLake({}, internals);
    const { table, tuples } = await tableWith(format, "id INT, p INT, v VARCHAR", {
      lake,
      changeFeed: true,
      files: [few],
    });
    const result = await table.upsert([{ id: 2, p: 0, v: "new" }], { key: ["id"], ...COPYING });
    expect([result.bytesCopied > 0, result.filesAdded]).toEqual([true, 1]);
    expect((await tuples()).map(([, , v]) => v)).toEqual(["v1", "new", "v3"]);
  });

  test("a compaction keeps large row groups, merges the small, and carries over what another writer deletes", async () => {
    const { table, query } = await tableWith(format, "id INT, v VARCHAR", {
      properties: tracked,
      indexBy: ["id"],
    });
    for (const [first, end] of [
      [0, 3],
      [3, 5],
      [5, 60_000],
      [60_000, 60_002],
    ])
      await table.append(sql`SELECT id, nullif('v' || id, 'v4') AS v FROM range(${first}, ${end}) ids(id)`);
    await table.append(sql`SELECT id, 'v' || id AS v FROM range(60002, 120000) ids(id)`);
    const gone = [1, 4, 77, 60_001, 119_999];
    const digest = (where: string) =>
      query(`SELECT count(*) AS n, sum(hash(id, v, _row_id, ${lineage})) AS digest FROM t WHERE ${where}`);
    const expected = await digest(`id NOT IN (${gone.join()})`);
    const other = await (await tempLake()).openTable(table.location);
    let racing: Promise<unknown> | undefined;
    const lake = await tempLake(
      {},
      { storage: beforeFirstSwap(() => (racing ??= other.delete({ where: `id IN (${gone.join()})` }))) },
    );
    const result = await (await lake.openTable(table.location)).compact();
    expect([result.filesAdded, result.bytesCopied > 0, racing !== undefined]).toEqual([1, true, true]);
    expect(await digest("true")).toEqual(expected);
    const groups = await (
      await plainDuckDb()
    )(
      `SELECT DISTINCT row_group_id, row_group_num_rows::INT AS n FROM parquet_metadata('${(await livePaths(table))[0]}') ORDER BY 1`,
    );
    expect(
      groups
        .map(({ n }) => n)
        .sort((a, b) => Number(a) - Number(b))
        .slice(-2),
    ).toEqual([59_995, 59_998]);
    expect(groups.length).toBeLessThan(5);
  });

  test("purge removes a dropped column's values, and copies the others", async () => {
    const mapped: Record<string, string> = format === "delta" ? { "delta.columnMapping.mode": "name" } : {};
    const rows = [{ id: 1, secret: "top secret", s: { kept: 1, inner: "also secret" } }];
    const { table, run, tuples } = await tableWith(
      format,
      "id INT, secret VARCHAR, s STRUCT(kept INT, inner VARCHAR)",
      { properties: mapped, files: [rows] },
    );
    for (const [column, value] of [
      ["secret", "top secret"],
      ["s.inner", "also secret"],
    ]) {
      const holdsIt = async () => (await readFile((await livePaths(table))[0]!)).includes(value!);
      await run(`ALTER TABLE t DROP COLUMN ${column}`);
      expect(await holdsIt()).toBe(true);
      const leftovers = async () => (await table.vacuum({ retain: "0", orphanGrace: "0" })).leftovers;
      expect(await leftovers()).toMatchObject([{ kind: "strayValues", count: 1 }]);
      expect((await table.compact({ purge: true })).bytesCopied).toBeGreaterThan(0);
      expect([await holdsIt(), await leftovers()]).toEqual([false, []]);
      expect(await table.compact({ purge: true })).toMatchObject({ filesRemoved: 0 });
    }
    expect(await tuples()).toEqual([[1, { kept: 1 }]]);
  });
});
