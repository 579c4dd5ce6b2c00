// From CREATE to DROP, and scripts. Other engines read the results in interop/table-life.test.ts.
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConflictError, InvalidInputError, UnsupportedFeatureError } from "../../src/index.js";
import { runInProcess } from "../support/cli.js";
import { anyLake, FORMATS, listFiles, tempFolder, tempLake } from "../support/lake.js";
import { increment, loseSwapsTo, racedTable, refusal } from "../support/races.js";
import { expectError, fileWith, rejectionOf, tableWith } from "../support/tables.js";

const IDS = [[{ id: 1 }, { id: 2 }], [{ id: 3 }]];

async function catalogLake() {
  const folder = await tempFolder();
  const prod = { uri: `sqlite:///${join(folder, "catalog.db")}`, warehouse: join(folder, "warehouse") };
  return { folder, lake: await tempLake({ catalogs: { prod } }) };
}

describe.each(FORMATS)("%s", (format) => {
  test("a table and its rows appear in one commit, or not at all", async () => {
    const [lake, folder] = [await anyLake(), await tempFolder()];
    const create = (head: string, query: string) =>
      lake.execute(
        `CREATE TABLE ${head} '${folder}/t' USING ${format} PARTITIONED BY (p) TBLPROPERTIES ('owner' = 'me') AS ${query}`,
      );
    await rejectionOf(create("", "SELECT 1 AS p, error('no') AS id"));
    expect(await listFiles(folder)).toEqual([]);
    expect(await create("", "SELECT range AS id, range % 2 AS p FROM range(3)")).toMatchObject({
      inserted: 3,
    });
    const table = await lake.openTable(join(folder, "t"));
    expect(await table.history()).toHaveLength(1);
    expectError(await rejectionOf(create("", "SELECT 1 AS p, 2 AS q")), InvalidInputError, "TABLE_EXISTS");
    await create("IF NOT EXISTS", "SELECT 1 AS p, 2 AS q");
    expect(await table.describe()).toMatchObject({
      rows: 3,
      partitionBy: ["p"],
      properties: { owner: "me" },
    });
  });

  test("of two that create one table, one wins whole", async () => {
    const { lake, rivalLake, folder } = await racedTable(format);
    const text = (id: number) => `CREATE TABLE '${folder}/new' USING ${format} AS SELECT ${id} AS id`;
    loseSwapsTo(() => rivalLake.execute(text(1)));
    expectError(await rejectionOf(lake.execute(text(2))), InvalidInputError, "TABLE_EXISTS");
    expect(await lake.query(`FROM '${folder}/new'`)).toEqual([{ id: 1 }]);
    expect((await listFiles(`${folder}/new`)).filter((name) => name.endsWith(".parquet"))).toHaveLength(1);
  });

  test("a replacement has new columns, and keeps the history", async () => {
    const { run, query, table, lake, location, failure } = await tableWith(format, "id INT", { files: IDS });
    const { version } = await table.describe();
    await failure(() => run("CREATE OR REPLACE TABLE t AS SELECT error('no') AS id"));
    await run(
      "CREATE OR REPLACE TABLE t PARTITIONED BY (odd) AS SELECT 'n' || id AS id, id % 2 = 1 AS odd FROM t WHERE id > 1",
    );
    expect(await query("FROM t ORDER BY id")).toEqual([
      { id: "n2", odd: false },
      { id: "n3", odd: true },
    ]);
    expect(await query(`SELECT sum(id)::INT AS n FROM t VERSION AS OF ${version}`)).toEqual([{ n: 6 }]);
    const restoring = () => run(`RESTORE t TO VERSION AS OF ${version}`);
    expectError(await failure(restoring), UnsupportedFeatureError, "UNSUPPORTED_FEATURE", /^Restoring/);
    await run("REPLACE TABLE t (k BIGINT NOT NULL, PRIMARY KEY (k))");
    expect(await table.describe()).toMatchObject({ rows: 0, key: ["k"], partitionBy: [] });
    await lake.createTable(location, { format, from: [{ z: "last" }], replace: true });
    expect(await query("FROM t")).toEqual([{ z: "last" }]);
    expect((await table.verify()).problems).toEqual([]);
  });

  test("a replacement that loses a race reads the winner's rows, and a write that loses to one starts over", async () => {
    const table = await racedTable(format);
    loseSwapsTo(() => table.rival(increment(1)));
    await table.run("CREATE OR REPLACE TABLE t AS SELECT v + 10 AS v, id FROM t");
    expect(await table.values()).toBe("1=11 2=10 3=10 4=10");
    await table.race(increment(2), "CREATE OR REPLACE TABLE t AS SELECT 2 AS id, 70 AS v");
    expect(await table.values()).toBe("2=71");
    const error = await refusal(table, increment(2), "CREATE OR REPLACE TABLE t AS SELECT 2 AS id, 0 AS v", {
      onConflict: "fail",
    });
    expect(error).toBeInstanceOf(ConflictError);
  });

  test("a table in a folder is dropped only with its files, and only its own", async () => {
    const { run, location, failure, lake } = await tableWith(format, "id INT", { files: IDS });
    await run("DELETE FROM t WHERE id = 1");
    await writeFile(join(location, "notes.txt"), "mine");
    expectError(await failure(() => run("DROP TABLE t")), InvalidInputError, "INVALID_OPTION", /PURGE/);
    expectError(
      await failure(() => run("DROP TABLE t PURGE", { dryRun: true })),
      InvalidInputError,
      "INVALID_OPTION",
      /dryRun/,
    );
    await run("DROP TABLE t PURGE");
    expect(await listFiles(location)).toEqual(["notes.txt"]);
    expect(await lake.dropTable(location, { purge: true, ifExists: true })).toMatchObject({
      filesDeleted: 0,
    });
    await lake.createTable(location, { format, schema: "id INT" });
  });

  test("maintenance and metadata are statements too", async () => {
    const { run, query } = await tableWith(format, "id INT, p INT", {
      files: IDS.map((rows) => rows.map(({ id }) => ({ id, p: id % 2 }))),
      partitionBy: ["p"],
      changeFeed: true,
    });
    const { version } = await run("DELETE FROM t WHERE id = 2");
    expect(await query(`SELECT id, _change_type AS type FROM table_changes('t', ${version})`)).toEqual([
      { id: 2, type: "delete" },
    ]);
    expect(
      await query("SELECT partition['p'] AS p, file_count::INT AS files FROM table_partitions('t')"),
    ).toEqual([{ p: "1", files: 2 }]);
    await run("OPTIMIZE t WHERE p = 1 ZORDER BY (id)");
    expect(await query("SELECT record_count FROM table_files('t')")).toEqual([{ record_count: 2n }]);
    await run(`RESTORE TABLE t TO VERSION AS OF ${version - 1}`);
    expect(await query("SELECT count(*) AS n FROM t")).toEqual([{ n: 3n }]);
    await run("TRUNCATE TABLE t");
    const [newest] = await query("DESCRIBE HISTORY t LIMIT 1");
    expect(await query("SELECT max(version)::INT AS version FROM table_snapshots('t')")).toEqual([
      { version: newest.version },
    ]);
    expect((await run("VACUUM t RETAIN 0 HOURS")).rows?.[0]?.filesDeleted).toBeGreaterThan(0);
    expect(await query("DESCRIBE DETAIL t")).toMatchObject([{ format, rows: 0 }]);
  });
});

test("a tag names a version, and keeps it until it is dropped", async () => {
  const { run, query, table, failure } = await tableWith("iceberg", "id INT", { files: IDS });
  await run("ALTER TABLE t CREATE TAG first AS OF VERSION 1");
  await table.alter({ createTag: "second" });
  expectError(
    await failure(() => run("ALTER TABLE t CREATE TAG first")),
    InvalidInputError,
    "INVALID_OPTION",
    /first/,
  );
  await failure(() => table.append([{ id: 9 }], { branch: "first" }));
  const erased = await table.erase({ where: "id = 1", orphanGrace: "0" });
  expect(erased).toMatchObject({
    isErased: false,
    leftovers: expect.arrayContaining([expect.objectContaining({ kind: "refs" })]),
  });
  expect(await query("SELECT count(*) AS n FROM t VERSION AS OF 'first'")).toEqual([{ n: 2n }]);
  expect(await table.describe({ version: { tag: "second" } })).toMatchObject({ rows: 3 });
  expect(await query("SELECT list(name ORDER BY name) AS names FROM table_refs('t')")).toEqual([
    { names: ["first", "main", "second"] },
  ]);
  await run("ALTER TABLE t DROP TAG first");
  await table.alter({ dropTag: "second" });
  expect(await table.erase({ where: "id = 1", orphanGrace: "0" })).toMatchObject({
    isErased: true,
  });
});

test("a replacement resets Delta's properties, and ends Iceberg's change feed", async () => {
  const properties = { owner: "me", "delta.deletedFileRetentionDuration": "interval 1 hours" };
  const [delta, iceberg] = [
    await tableWith("delta", "id INT", { properties }),
    await tableWith("iceberg", "id INT", { files: IDS }),
  ];
  for (const { run } of [delta, iceberg]) await run("REPLACE TABLE t AS SELECT 7 AS id");
  expect((await delta.table.describe()).properties).toEqual({ "delta.enableDeletionVectors": "true" });
  expectError(
    await rejectionOf(iceberg.query("FROM table_changes('t', 1)")),
    ConflictError,
    "TABLE_REPLACED",
    /version 3/,
  );
  await iceberg.table.restore({ version: 1 });
  expect(await iceberg.tuples()).toEqual([[1], [2]]);
});

test("Delta refuses what only Iceberg has", async () => {
  const { run, failure } = await tableWith("delta", "id INT, p INT", { files: [[{ id: 1, p: 1 }]] });
  for (const clause of ["CREATE TAG a", "ADD PARTITION FIELD p", "WRITE ORDERED BY id"])
    expectError(
      await failure(() => run(`ALTER TABLE t ${clause}`)),
      UnsupportedFeatureError,
      "UNSUPPORTED_FEATURE",
    );
});

test("a catalog's names are made, listed, changed and dropped", async () => {
  const { lake, folder } = await catalogLake();
  const steps = await lake.script(`CREATE NAMESPACE prod.shop; USE prod.shop;
    CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b (id INT); ALTER TABLE a RENAME TO c; SHOW TABLES; SHOW NAMESPACES IN prod; FROM c`);
  expect(
    steps.flatMap(({ rows = [] }) => rows.map((row) => row.tableName ?? row.namespace ?? row.id)),
  ).toEqual(["b", "c", "shop", 1]);
  for (const [text, code] of [
    ["CREATE NAMESPACE prod.shop", "NAMESPACE_EXISTS"],
    ["DROP NAMESPACE prod.shop", "NAMESPACE_NOT_EMPTY"],
    ["ALTER TABLE prod.shop.b RENAME TO shop.c", "TABLE_EXISTS"],
    ["DROP TABLE prod.shop.a", "TABLE_NOT_FOUND"],
    ["REPLACE TABLE prod.shop.a (id INT)", "TABLE_NOT_FOUND"],
  ])
    expectError(await rejectionOf(lake.execute(text)), InvalidInputError, code);
  expect(await lake.query("SHOW TABLE EXTENDED IN prod.shop LIKE 'c*'")).toMatchObject([
    { tableName: "c", information: expect.stringMatching(/^Provider: iceberg\nLocation: .*shop\/a\n/) },
  ]);
  // The renamed table keeps its folder, which a new one must not share.
  await lake.execute("CREATE TABLE prod.shop.a AS SELECT 2 AS id");
  await lake.execute("DROP TABLE prod.shop.a PURGE");
  expect(await lake.query("FROM prod.shop.c")).toEqual([{ id: 1 }]);
  const before = await listFiles(folder);
  await lake.script("DROP TABLE prod.shop.c; DROP TABLE IF EXISTS prod.shop.c");
  expect(await listFiles(folder)).toEqual(before);
  await lake.execute("CREATE TABLE prod.shop.c AS SELECT 3 AS id");
  expect(await lake.query("FROM prod.shop.c")).toEqual([{ id: 3 }]);
  await lake.script("DROP TABLE prod.shop.c PURGE; DROP TABLE prod.shop.b PURGE; DROP NAMESPACE prod.shop");
  expect(await lake.query("SHOW NAMESPACES IN prod")).toEqual([]);
});

test("a temporary view is read anew by each statement, and a script's end with it", async () => {
  const { lake, run, query, location } = await tableWith("delta", "id INT", {
    files: IDS,
    lake: await tempLake(),
  });
  await run("CREATE TEMP VIEW big AS FROM t WHERE id > 1");
  await lake.execute(`INSERT INTO '${location}' SELECT id * 10 FROM big`);
  expect(await query("SELECT count(*) AS n FROM big")).toEqual([{ n: 4n }]);
  await lake.script("CREATE TEMP VIEW own AS FROM big; DROP VIEW big");
  expectError(await rejectionOf(lake.execute("DROP VIEW own")), InvalidInputError, "TABLE_NOT_FOUND");
  await lake.execute("DROP VIEW big");
  expectError(
    await rejectionOf(run("CREATE VIEW stored AS FROM t")),
    UnsupportedFeatureError,
    "UNSUPPORTED_FEATURE",
  );
});

test("a script is parsed whole, stops at the first error, and says what was committed", async () => {
  const location = join(await tempFolder(), "t");
  const run = async (text: string) => runInProcess(["sql", "--file", await fileWith("job.sql", text)]);
  const start = `\uFEFF-- a job; with a comment\r\nCREATE TABLE '${location}' (id INT, s VARCHAR) USING delta;\r\nINSERT INTO '${location}' VALUES (1, 'a;b');\r\n`;
  expect(await run(`${start}UPDATE '${location}' WHERE id = 1`)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Line 4.*No statement was run/s),
  });
  expect((await run(`${start}DELETE FROM '${location}' WHERE id = = 1`)).stderr).toMatch(
    /Line 4.*No statement was run/s,
  );
  const inSpark = (await anyLake()).script(`${start}SELECT soundex('a')`, { dialect: "spark" });
  await expect(inSpark).rejects.toThrow(/Line 4.*soundex.*No statement was run/s);
  expect(existsSync(location)).toBe(false);
  const { code, stderr } = await run(`${start}UPDATE '${location}' SET id = s;\r\nTRUNCATE '${location}';;`);
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /Line 4 \(UPDATE.*2 statement\(s\) were committed, at line 2, 3, and none after it was run/s,
  );
  expect(await (await anyLake()).query(`FROM '${location}'`)).toEqual([{ id: 1, s: "a;b" }]);
});

test("a Spark job may analyze its tables, and takes a number of days from the command line", async () => {
  const { lake, table } = await tableWith("delta", "id INT", { files: IDS });
  const steps = await lake.script(
    `ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS id; ANALYZE TABLE t COMPUTE STATISTICS;
     SELECT date_sub(DATE '2026-01-05', :days) AS day`,
    { dialect: "spark", tables: { t: table }, params: { days: "3" } },
  );
  expect(steps.at(-1)?.rows).toEqual([{ day: "2026-01-02" }]);
  await expect(lake.query("SELECT :days", { dialect: "spark", params: {} })).rejects.toThrow(
    /:days .*--named-param/,
  );
});
