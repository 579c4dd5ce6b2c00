// Sources whose text could be read in more than one way.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DuckDBInstance } from "@duckdb/node-api";
import { describe, expect, test } from "vitest";
import { sql } from "../../src/index.js";
import { listFiles, tempFolder, tempLake } from "../support/lake.js";

async function setUp(schema, rows = []) {
  const [folder, lake] = [await tempFolder(), await tempLake()];
  const table = await lake.createTable(join(folder, "t"), { format: "delta", schema, from: rows });
  const tables = { t: table };
  const file = async (name, content) => {
    await writeFile(join(folder, name), content);
    return join(folder, name);
  };
  return { folder, lake, table, tables, file, read: () => lake.query("FROM t ORDER BY ALL", { tables }) };
}

describe("orderBy", () => {
  test.each([
    ["numbers as text", "10", "9"],
    ["padded numbers", " 11", "9"],
    ["negative fractions", "-0.25", "-0.5"],
    ["fractions of a second", "2026-01-01T00:00:00.5Z", "2026-01-01T00:00:00Z"],
    ["nanoseconds", "2026-01-01T00:00:00.000000002Z", "2026-01-01T00:00:00.000000001Z"],
    ["zoned and unzoned moments", "2026-01-01 09:00:00", "2026-01-01T10:00:00+02:00"],
    ["hexadecimal positions", "001A", "0019"],
  ])("sorts %s as what they are", async (_, newer, older) => {
    const { table, read } = await setUp("id INT, v VARCHAR");
    const rows = [
      { id: 1, v: "newer", seq: newer },
      { id: 1, v: "older", seq: older },
    ];
    await table.upsert(rows, { key: ["id"], orderBy: ["seq"] });
    expect(await read()).toEqual([{ id: 1, v: "newer" }]);
  });

  test("refuses numbers mixed with other text", async () => {
    const { table, file } = await setUp("id INT");
    const changes = await file("c.csv", "id,seq\n1,9\n1,10\n2,NULL\n");
    await expect(table.upsert(changes, { key: ["id"], orderBy: ["seq"] })).rejects.toThrow(/"seq".*'NULL'/);
  });

  test("sorts a column of the table in the table's type", async () => {
    const { table, read } = await setUp("id INT, seq INT");
    await table.upsert(sql`FROM (VALUES (1, '10'), (1, '9')) v(id, seq)`, { key: ["id"], orderBy: ["seq"] });
    expect(await read()).toEqual([{ id: 1, seq: 10 }]);
  });
});

describe("a column that the table lacks", () => {
  test("takes no digit from a decimal that it is added to", async () => {
    const { table, file, read } = await setUp("id INT, d DECIMAL(20,2)", [
      { id: 1, d: "12345678901234567.89" },
    ]);
    for (const source of [await file("c.csv", "id,delta\n1,0.01\n"), [{ id: 1, delta: 0.01 }]]) {
      await table
        .merge(source, "t.id = s.id")
        .whenMatchedUpdate({ d: sql`t.d + s.delta` })
        .execute();
    }
    expect(await read()).toEqual([{ id: 1, d: "12345678901234567.91" }]);
  });

  test("stays text when it is compared with or assigned to a text column", async () => {
    const rows = ["007", "7", "7.4"].map((code) => ({ code, note: null }));
    const { table, file, read } = await setUp("code VARCHAR, note VARCHAR", rows);
    const source = await file("c.csv", "k,p\n7,1.10\n8,2\n");
    await table
      .merge(source, "t.code = s.k")
      .whenMatchedUpdate({ note: sql`s.p` })
      .whenNotMatchedInsert({ code: sql`k`, note: sql`p` })
      .execute();
    expect(await read()).toEqual([rows[0], { code: "7", note: "1.10" }, rows[2], { code: "8", note: "2" }]);
  });
});

describe("CSV", () => {
  test.each([
    ["a row with a cell too many", "id,v\n1,Ann\n2,Smith, John\n", /line 3 has 3 cell/],
    ["a last line that is cut short", "id,v\n1,Ann\n2", /line 3 has 1 cell/],
    ["a quote that is never closed", 'id,v\n1,"Ann\n2,Bo\n', /line 2 has a quote/],
    ["a repeated column", "id,v,V\n1,a,b\n", /two columns named "V"/],
  ])("%s is refused, and no table is made", async (_, content, cause) => {
    const { folder, lake, file } = await setUp("id INT");
    const from = await file("bad.csv", content);
    const before = await listFiles(folder);
    await expect(lake.createTable(join(folder, "new"), { format: "delta", from })).rejects.toMatchObject({
      code: "INVALID_SOURCE",
      message: expect.stringMatching(cause),
    });
    expect(await listFiles(folder)).toEqual(before);
  });

  test.each([
    ["a.csv", 'id,"v, w"\n1,"a;b"\n'],
    ["a.csv", '\uFEFFid;"v, w"\r\n1;"a;b"\r\n'],
    ["a.csv", 'id|"v, w"\r1|a;b\r'],
    ["a.tsv", " ID \tv, w\n1\ta;b"],
    ["a.csv.gz", gzipSync('id,"v, w"\n1,a;b\n')],
  ])("the header gives the separator: %s %#", async (name, content) => {
    const { table, file, read } = await setUp('id INT, "v, w" VARCHAR');
    await table.append(await file(name, content));
    expect(await read()).toEqual([{ id: 1, "v, w": "a;b" }]);
  });

  test("the files of a glob must have the same columns, in any order", async () => {
    const { folder, table, file, read } = await setUp("a INT, b INT");
    await Promise.all([file("1.csv", "a,b\n1,2\n"), file("2.csv", "B,a\n3,4\n")]);
    await table.append(join(folder, "*.csv"));
    expect(await read()).toEqual([
      { a: 1, b: 2 },
      { a: 4, b: 3 },
    ]);
    await file("2.csv", "b,c\n1,2\n");
    await expect(table.append(join(folder, "*.csv"))).rejects.toThrow(/2\.csv: it has the column "c"/);
  });
});

test("Parquet files of a glob that differ in columns or types are refused, and not cut to the first", async () => {
  const { folder, table, read } = await setUp("id INT, v DOUBLE");
  const duck = await (await DuckDBInstance.create()).connect();
  const save = (name, values) => duck.run(`COPY (SELECT ${values}) TO '${join(folder, name)}'`);
  const append = () => table.append(join(folder, "*.parquet"));
  await save("0.parquet", "1 AS id, 1 AS v");
  for (const [values, cause] of [
    ["2 AS id, 1.6::DOUBLE AS v", /1\.parquet: its column "v" is DOUBLE, but INTEGER in .*0\.parquet/],
    ["2 AS id, 2 AS v, 3 AS w", /0\.parquet: it lacks the column "w"/],
    ["2 AS id", /1\.parquet: it lacks the column "v"/],
  ]) {
    await save("1.parquet", values);
    await expect(append()).rejects.toMatchObject({
      code: "INVALID_SOURCE",
      message: expect.stringMatching(cause),
    });
  }
  await save("1.parquet", "5 AS V, 2 AS id");
  await append();
  expect(await read()).toEqual([
    { id: 1, v: 1 },
    { id: 2, v: 5 },
  ]);
  duck.closeSync();
});

test("a repair sees a subquery's Parquet file as the statement first read it", async () => {
  const both = [{ id: 1 }, { id: 2 }];
  const { folder, lake, table, tables, read } = await setUp("id INT", both);
  const erase = join(folder, "erase.parquet");
  const duckdb = await (
    await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" })
  ).connect();
  await duckdb.run(`COPY (SELECT 1 AS id) TO '${erase}'`);
  const staged = await lake.stage("DELETE FROM t WHERE EXISTS (FROM e WHERE e.id = t.id)", {
    tables: { ...tables, e: erase },
  });
  await duckdb.run(`COPY (SELECT 2 AS id) TO '${erase}'`);
  duckdb.closeSync();
  await table.append(both);
  expect(await staged.commit()).toMatchObject({ deleted: 2, resolution: "repaired" });
  expect(await read()).toEqual([{ id: 2 }, { id: 2 }]);
});

test("an empty batch has whatever columns a query asks of it", async () => {
  const { lake, tables, read } = await setUp("id INT", [{ id: 1 }]);
  for (const statement of [
    "DELETE FROM t WHERE id IN (SELECT customer FROM e)",
    "MERGE INTO t USING (FROM e WHERE op = 'd') s ON t.id = s.id WHEN MATCHED THEN DELETE",
  ]) {
    expect(await lake.execute(statement, { tables: { ...tables, e: [] } })).toMatchObject({ deleted: 0 });
  }
  expect(await read()).toEqual([{ id: 1 }]);
});

test("a staged write whose file has been deleted does not commit", async () => {
  const { lake, table, tables, read } = await setUp("id INT");
  const staged = await lake.stage("INSERT INTO t VALUES (1)", { tables });
  const [dataFile] = (await listFiles(table.location)).filter((name) => name.startsWith("part-"));
  await rm(join(table.location, dataFile));
  await expect(staged.commit()).rejects.toMatchObject({
    code: "NOT_FOUND",
    message: expect.stringContaining(dataFile),
  });
  expect(await read()).toEqual([]);
});

test("a condition that is undefined or empty does not mean every row", async () => {
  const { table, read } = await setUp("id INT", [{ id: 1 }]);
  await expect(table.update({ set: { id: 2 }, where: undefined })).rejects.toMatchObject({
    code: "INVALID_OPTION",
  });
  await expect(table.delete({ where: " " })).rejects.toMatchObject({ code: "SYNTAX" });
  expect(await read()).toEqual([{ id: 1 }]);
});
