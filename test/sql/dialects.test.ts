// Choosing a dialect. What Spark's gives is compared with Spark itself in interop/.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { InvalidInputError, sql, UnsupportedFeatureError } from "../../src/index.js";
import { runInProcess } from "../support/cli.js";
import { tempLake } from "../support/lake.js";
import { collect, expectError, tableWith } from "../support/tables.js";

const SCHEMA = "id INTEGER, name VARCHAR, d DATE, tags VARCHAR[]";
const ROWS = [
  { id: 1, name: "a_b", d: "2024-01-07", tags: ["x", "y"] },
  { id: 2, name: "ab", d: "2024-01-08", tags: ["z"] },
];
const dialect = "spark";

test("without a dialect, a write that is plainly Spark's is refused", async () => {
  const { run, failure, query } = await tableWith("delta", SCHEMA, { files: [ROWS] });
  const refused = [
    "UPDATE t SET name = tags[0]",
    "UPDATE t SET name = substring(name, 0, 2)",
    String.raw`DELETE FROM t WHERE name NOT LIKE '%\_%'`,
    String.raw`DELETE FROM t WHERE name NOT LIKE '%' || '\_' || '%'`,
    "DELETE FROM t WHERE name RLIKE 'b'",
    "DELETE FROM t WHERE dayofweek(d) IN (1, 7)",
    "DELETE FROM t WHERE 7 = extract(dow FROM d)",
    "UPDATE t SET name = regexp_replace(name, '(a)', '$1$1')",
    "UPDATE t SET `id` = CAST(19.99 AS INT)",
    "UPDATE t SET `name` = concat(name, NULL)",
    "UPDATE t SET name = nvl(name, '')",
  ];
  for (const text of refused)
    expectError(await failure(() => run(text)), InvalidInputError, "INVALID_STATEMENT", /dialect "spark"/);
  for (const text of refused) await run(text, { dialect, dryRun: true });
  await run("UPDATE t SET name = tags[0] WHERE `id` = 1", { dialect: "duckdb" });
  await run(String.raw`DELETE FROM t WHERE name LIKE '%\_%' ESCAPE '\' OR dayofweek(d) IN (5, 6)`);
  expect(await query("SELECT name, tags[0] AS first FROM t ORDER BY id")).toEqual([
    { name: null, first: null },
    { name: "ab", first: null },
  ]);
});

test("the library's conditions and assignments are in the lake's dialect, or in the call's", async () => {
  const lake = await tempLake({ dialect });
  const { table, query } = await tableWith("iceberg", SCHEMA, { lake, files: [ROWS] });
  const ids = async (options) => (await collect(table.scan(options))).map(({ id }) => id);
  expect(await ids({ where: "dayofweek(d) = 1" })).toEqual([1]);
  expect(await ids({ where: "dayofweek(d) = 1", dialect: "duckdb" })).toEqual([2]);
  await table.update({ set: { name: sql`concat(tags[0], ${"it's \\"})` }, where: sql`id IN ${[1, 5]}` });
  await table.upsert([{ ...ROWS[1], op: "d" }], { key: ["id"], deleteWhen: 's.op = "d"' });
  await table
    .merge([{ id: 1, more: 1.9 }], "t.id <=> s.id")
    .whenMatchedUpdate({ id: sql`t.id + s.more` })
    .execute();
  expect(await query("SELECT id, name FROM t WHERE d = :day", { params: { day: "2024-01-07" } })).toEqual([
    { id: 2, name: "xit's \\" },
  ]);
  await table.overwrite([{ ...ROWS[1] }], { where: "dayofweek(d) = 2" });
  expect((await table.delete({ where: "size(tags) = 2" })).deleted).toBe(1);
});

test("the command line takes the dialect from a flag, or from the config", async () => {
  const { folder } = await tableWith("delta", "id INT");
  const config = join(folder, "config.json");
  await writeFile(config, JSON.stringify({ dialect }));
  const printed = async (...flags: string[]) =>
    (await runInProcess(["sql", "SELECT CAST(19.99 AS INT) AS n", "--json", ...flags])).stdout;
  expect(await printed()).toBe('{"n":20}\n');
  expect(await printed("--dialect", "spark")).toBe('{"n":19}\n');
  expect(await printed("--config", config)).toBe('{"n":19}\n');
  expect(await printed("--config", config, "--dialect", "duckdb")).toBe('{"n":20}\n');
});

test("Spark's dialect prunes files and uses the key index", async () => {
  const files = [1, 2, 3].map((id) => [{ id, name: `n${id}`, d: `2024-01-0${id}`, tags: [] }]);
  const { run } = await tableWith("iceberg", SCHEMA, { files, indexBy: ["id"] });
  const tables = { s: [{ id: 2 }] };
  for (const text of [
    "DELETE FROM t WHERE id = 2",
    "DELETE FROM t WHERE id IN (2, 9) AND 4 / id > 1",
    "DELETE FROM t WHERE id IN (SELECT id FROM s)",
    "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE",
    "MERGE INTO t USING (SELECT 1L AS id) s ON t.id = s.id + 1 WHEN MATCHED THEN DELETE",
  ])
    expect
      .soft(await run(text, { dialect, tables, dryRun: true }), text)
      .toMatchObject({ deleted: 1, filesPruned: 2, filesScanned: 0 });
  for (const where of [
    "d = '2024-01-02'",
    "name BETWEEN 'n2' AND 'n2z'",
    "d > DATE '2024-01-04' - 2",
    'name = "n2" OR id IS NULL',
  ])
    expect
      .soft(await run(`DELETE FROM t WHERE ${where}`, { dialect, dryRun: true }), where)
      .toMatchObject({ deleted: 1, filesPruned: 2 });
});

test("Spark's dialect refuses by name what it lacks", async () => {
  const { run, query, failure } = await tableWith("delta", SCHEMA, { files: [ROWS] });
  await run("ALTER TABLE t ADD COLUMN note STRING", { dialect });
  for (const [call, cause] of [
    [() => query("SELECT soundex(name) FROM t", { dialect }), /soundex/],
    [() => query("SELECT id FROM t GROUP BY ROLLUP (id)", { dialect }), /rollup/i],
    [() => run("SET spark.sql.ansi.enabled = false", { dialect }), /ansi\.enabled/],
    [() => run("RESTORE TABLE t TO VERSION AS OF 1", { dialect }), /columns or properties have changed/],
  ] as const)
    expectError(await failure(call), UnsupportedFeatureError, "UNSUPPORTED_FEATURE", cause);
  expectError(
    await failure(() => run("DELETE FROM t RETURNING id", { dialect })),
    InvalidInputError,
    "SYNTAX",
    /RETURNING/,
  );
});

test("a partition of text takes no constant whose text could differ from its spelling", async () => {
  const { run, failure } = await tableWith("delta", "id INT, p VARCHAR", { partitionBy: ["p"] });
  for (const constant of ["DATE '2020-1-1'", "TIMESTAMP '2020-01-01T10:00:00'", "1e2", "1.5D"]) {
    const error = await failure(() =>
      run(`INSERT OVERWRITE t PARTITION (p = ${constant}) VALUES (1)`, { dialect }),
    );
    expectError(error, UnsupportedFeatureError, "UNSUPPORTED_FEATURE", /Write a string/);
  }
});

test("first and collect_list follow a sorted input that several threads read", async () => {
  const lake = await tempLake({ dialect, threads: 4 });
  const sorted = "SELECT id FROM range(400000) SORT BY id DESC";
  const text = `SELECT first(id) AS top, collect_list(id)[1] AS second, last(id) AS bottom FROM (${sorted}) GROUP BY id % 2 ORDER BY 1`;
  expect(await lake.query(text)).toEqual(
    [0n, 1n].map((odd) => ({ top: 399_998n + odd, second: 399_996n + odd, bottom: odd })),
  );
});
