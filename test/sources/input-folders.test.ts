// Folders as sources, and the columns that their names hold.
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { sql } from "../../src/index.js";
import { inputBench } from "../support/input.js";
import { parquetOf } from "../support/source-files.js";

const { folder, create, query, loaded } = await inputBench();

let trees = 0;
async function tree(files: Record<string, string | Buffer>, under = ""): Promise<string> {
  const root = join(folder, `in${++trees}`, under);
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), content);
  }
  return root;
}

describe.each<[string, (ids: number[]) => string | Promise<Buffer>]>([
  ["csv", (ids) => ["id", ...ids, ""].join("\n")],
  ["json", (ids) => ids.map((id) => `{"id":${id}}\n`).join("")],
  ["parquet", (ids) => parquetOf(folder, `SELECT unnest(CAST([${ids.join()}] AS BIGINT[])) AS id`)],
])("a folder of %s that Spark wrote", (format, write) => {
  test("is a source, with the columns of its folders", async () => {
    const root = await tree(
      {
        _SUCCESS: "",
        "._SUCCESS.crc": "crc\0",
        [`day=2026-01-01/_code=007/part-0.${format}`]: await write([1, 2]),
        [`day=2026-01-01/_code=007/part-1.${format}`]: await write([]),
        [`day=2026-01-01/_code=007/.part-0.${format}.crc`]: "crc\0",
        [`day=2026-01-02/_code=a%2Fb%3D%C3%A9+5%/part-0.${format}`]: await write([3]),
        [`day=__HIVE_DEFAULT_PARTITION__/_code=1.10/part-0.${format}`]: await write([4]),
      },
      "env=prod/out",
    );
    const rows = [
      { id: 1n, day: "2026-01-01", _code: "007" },
      { id: 2n, day: "2026-01-01", _code: "007" },
      { id: 3n, day: "2026-01-02", _code: "a/b=é+5%" },
      { id: 4n, day: null, _code: "1.10" },
    ];
    expect(await loaded(root)).toEqual(rows);
    expect(await query(`${root}/*/*/*`)).toEqual(rows);
    expect(await query(sql([`FROM '${root}/**/*.${format}'`]))).toEqual(rows);
    expect(await query(sql([`SELECT DISTINCT typeof(day) AS type FROM '${root}'`]))).toEqual([
      { type: "DATE" },
    ]);
  });
});

test("a folder's value is read by the table's type, and a bad one is named", async () => {
  const root = await tree({ "n=007/code=007/a.csv": "id\n1\n", "n=8/code=8/a.csv": "id\n2\n" });
  expect(await loaded(root, "id INT, n INT, code VARCHAR")).toEqual([
    { id: 1, n: 7, code: "007" },
    { id: 2, n: 8, code: "8" },
  ]);
  await expect(loaded(await tree({ "n=x/a.csv": "id\n1\n" }), "id INT, n INT")).rejects.toThrow(
    /'x' \(the folder of .*n=x\/a\.csv\)/,
  );
});

test("a folder of the named path fills only a column of the table that the files lack", async () => {
  const root = await tree({ "a.csv": "id,region\n1,us\n" }, "env=prod/region=eu/day=2026-01-01");
  const table = await create({ schema: "id INT, region VARCHAR, day DATE" });
  for (const source of [root, `${root}/*.csv`, `${root}/a.csv`]) await table.append(source);
  expect(await query(table)).toEqual(Array(3).fill({ id: 1, region: "us", day: "2026-01-01" }));
  expect(await query(root)).toEqual([{ id: 1n, region: "us" }]);
});

test("a column may be in the files too", async () => {
  const content = await parquetOf(folder, "SELECT 1 AS id, TIMESTAMP '2026-01-01 10:00:00' AS at");
  const root = await tree({ "at=2026-01-01 10%3A00%3A00.0/a.parquet": content });
  expect(await query(root)).toEqual([{ id: 1, at: "2026-01-01T10:00:00.000000" }]);
});

test("links in a folder are followed", async () => {
  const [root, other] = [await tree({ "k=1/a.csv": "id\n1\n" }), await tree({ "a.csv": "id\n2\n" })];
  await symlink(other, join(root, "k=2"));
  expect(await query(root, "SELECT sum(id * k) AS n FROM s")).toEqual([{ n: 5n }]);
});

test.each<[Record<string, string>, RegExp]>([
  [{ "k=1/a.csv": "id,k\n1,1\n2,5\n" }, /k=1\/a\.csv: its column "k" holds "5", but its folder says "1"/],
  [{ "k=1/a.csv": "id,k\n1,\n" }, /holds null/],
  [{ "k=1/a.csv": "id\n1\n", "z.csv": "id\n2\n" }, /its folders name the columns \(\)/],
  [{ "k=1/K=2/a.csv": "id\n1\n" }, /two of its folders/],
  [{ "k=%E9/a.csv": "id\n1\n" }, /not UTF-8/],
  [{ "a.csv": "id\n1\n", "b.json": '{"id":2}' }, /a\.csv is csv, but .*b\.json is json/],
  [{ "a.csv": "id\n1\n", "_temporary/0/b.csv": "id\n2\n" }, /failed or is still running/],
  [{ "a.csv": "id\n1\n", "_spark_metadata/0": "v1" }, /Spark stream/],
  [{ "a.csv": "id\n1\n", ".hoodie/hoodie.properties": "" }, /Hudi/],
  [{ "t/a.csv": "id\n1\n", "t/_delta_log/00000000000000000000.json": "{}" }, /Delta table/],
  [{ ".hidden.csv": "id\n1\n" }, /no file or table/],
])("a folder is refused with its cause: %j", async (files, cause) => {
  await expect(query(await tree(files))).rejects.toThrow(cause);
});

test("a table's folder, or a part of it, is never read as loose files", async () => {
  const { location } = await create({ from: [{ id: 1 }] });
  for (const source of [
    { path: location },
    { path: location, format: "parquet" as const },
    join(location, "data"),
  ])
    await expect(query(source)).rejects.toThrow(/belong to an Iceberg table/);
  const delta = await tree({ "k=1/a.csv": "id\n1\n", "_delta_log/00000000000000000000.json": "{}" });
  await expect(query(join(delta, "k=1"))).rejects.toThrow(/belong to a Delta table/);
});

test("a folder with only _SUCCESS empties no table without allowEmpty", async () => {
  const [table, root] = [await create({ from: [{ id: 1 }] }), await tree({ _SUCCESS: "" })];
  await expect(table.overwrite(root)).rejects.toMatchObject({ code: "EMPTY_SOURCE" });
  expect(await table.overwrite(root, { allowEmpty: true })).toMatchObject({ deleted: 1 });
});

test("a statement may use only a folder's column, or a few columns of a very wide file", async () => {
  const names = Array.from({ length: 2500 }, (_, place) => `n${place}`);
  const rows = [names, names.map((_, place) => place), names.map((_, place) => (place === 7 ? "" : "x"))];
  const root = await tree({ "k=1/a.csv": rows.map((cells) => `${cells.join()}\n`).join("") });
  expect(await query(root, "SELECT k FROM s")).toEqual([{ k: 1n }, { k: 1n }]);
  expect(await query(root, "SELECT n7 FROM s")).toEqual([{ n7: 7n }, { n7: null }]);
  await expect(loaded(root, "n7 INT, n2499 INT")).rejects.toThrow(/"n2499".*'x' \(line 3 of .*k=1\/a\.csv/);
});

describe.each<[string, (columns: string, ...rows: string[]) => string | Promise<Buffer>]>([
  ["csv", (columns, ...rows) => [columns, ...rows, ""].join("\n")],
  ["parquet", (columns, ...rows) => parquetOf(folder, `FROM (VALUES (${rows.join("), (")})) v(${columns})`)],
])("a folder of %s whose export has gained a column", (format, write) => {
  const exports = async (later = "b,id,a") =>
    tree({
      [`1.${format}`]: await write("id,a", "1,10"),
      [`2.${format}`]: await write(later, "200,2,20"),
      [`3.${format}`]: await write("id,a", "3,30"),
    });
  const QUERY = "SELECT id::INT AS id, a::INT AS a, b::INT AS b FROM s ORDER BY id";
  const rows = [
    { id: 1, a: 10, b: null },
    { id: 2, a: 20, b: 200 },
    { id: 3, a: 30, b: null },
  ];

  test("gives it to a new table, or to one that evolves", async () => {
    const root = await exports();
    expect(await query(await create({ from: root }), QUERY)).toEqual(rows);
    const table = await create({ schema: "id INT PRIMARY KEY, a INT" });
    await expect(table.upsert(root)).rejects.toThrow(/1\.\w+: it lacks the column "b".*evolveSchema/);
    await table.upsert(root, { evolveSchema: true });
    expect(await query(table, QUERY)).toEqual(rows);
  });

  test("never clears a column that the table has, and is not taken for a renamed one", async () => {
    const table = await create({ schema: "id INT PRIMARY KEY, a INT, b INT" });
    await expect(table.upsert(await exports(), { evolveSchema: true })).rejects.toThrow(
      /lacks the column "b"/,
    );
    await expect(create({ from: await exports("b,id,c") })).rejects.toThrow(/it has the column "a"/);
  });
});

test.each([
  [
    "json",
    '{"id":1}\n{"id":2,"name":"b"}\n',
    '{"files":["a"],"rows":2}',
    /manifest: it has none of the keys/,
  ],
  ["json", '{"id":1}\n', "{}", /manifest: it has none of the keys/],
  ["csv", "id,name\n1,a\n", "file,rows\na,1\n", /manifest: its first row has none of the columns/],
])("a manifest among parts of %s is no row", async (format, part, manifest, cause) => {
  await expect(loaded(await tree({ [`data/a.${format}`]: part, manifest }))).rejects.toThrow(cause);
});

test("rows of JSON that share no key are taken if their files do", async () => {
  const root = await tree({ "a.json": '{"a":1}\n{"b":2}\n', "b.json": '{"b":3}\n', "c.json": "" });
  expect(await query(root, "SELECT count(*) AS n FROM s")).toEqual([{ n: 3n }]);
});

test("Databricks' markers say which parts count", async () => {
  const part = (job: number) => `part-00000-tid-${job}-1b2c-7-1-c000.csv`;
  const committed = (job: number, ...removed: string[]) => ({
    [`_started_${job}`]: "",
    [`_committed_${job}`]: JSON.stringify({ added: [part(job)], removed }),
    [part(job)]: `id\n${job}\n`,
  });
  expect(await query(await tree({ ...committed(1), ...committed(2, part(0)) }))).toEqual([
    { id: 1n },
    { id: 2n },
  ]);
  const retried = await tree({ ...committed(1), [part(1).replace("-7-", "-8-")]: "id\n1\n" });
  await expect(query(retried)).rejects.toThrow(/-8-.*has not committed/);
  const failed = await tree({ ...committed(1), _started_2: "", [part(2)]: "id\n2\n" });
  await expect(query(failed)).rejects.toThrow(/tid-2-.*has not committed/);
  expect(await query(`${failed}/*tid-1-*`)).toEqual([{ id: 1n }]);
  await expect(query(await tree({ ...committed(1), ...committed(2, part(1)) }))).rejects.toThrow(
    /tid-1-.*has overwritten it/,
  );
});

test("a first load that repeats the table's key leaves no table", async () => {
  const from = await tree({ "a.csv": "id,v\n1,a\n2,b\n", "b.csv": "id,v\n01,c\n" });
  await expect(create({ schema: "id INT PRIMARY KEY, v VARCHAR", from })).rejects.toMatchObject({
    code: "DUPLICATE_KEY",
    message: expect.stringContaining("id = 1"),
  });
  expect(await loaded(from, "id INT, v VARCHAR, PRIMARY KEY (id, v)")).toHaveLength(3);
});
