// Changes to an Iceberg table's schema, branches and layout, and writes by both engines after them.
import { describe, expect, test } from "vitest";
import type { Row } from "../src/index.js";
import { ourRowsWithLineage, sparkRowsWithLineage } from "./harness/lineage.js";
import { callProcedure } from "./harness/maintenance.js";
import { parquetCodecs, spark } from "./harness/peers.js";
import { SharedTable } from "./harness/shared-table.js";
import { counters, COUNTERS_SCHEMA, countersQuery, incrementSql, range } from "./samples/counters.js";
import { DEFAULTS, OUR_DEFAULTED_COLUMNS } from "./samples/defaults.js";

const COPY_ON_WRITE = { mode: "copy-on-write" } as const;

function dataFiles(shared: SharedTable): Promise<Row[]> {
  return spark(`SELECT file_path, spec_id, file_size_in_bytes FROM ${shared.sparkName}.data_files`);
}

describe.concurrent.each(["Spark", "lakemerge"])("altered by %s", (owner) => {
  const alter = (shared: SharedTable, ...clauses: string[]) =>
    owner === "Spark" ? shared.alterInSpark(...clauses) : shared.alter(...clauses);

  test("columns and nested fields are added, renamed, dropped and widened", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.createInSpark({
      schema: "id INT, region STRING, price DECIMAL(9,2), gone INT, info STRUCT<a: FLOAT, b: STRING, c: INT>",
      partitionBy: ["region", "bucket(2, id)"],
    });
    await shared.executeInSpark(
      "INSERT INTO target SELECT CAST(id AS INT), 'north', 1.5, 7, struct(0.5F, 'b', 7) FROM range(1, 7, 1, 1)",
    );
    await alter(
      shared,
      "RENAME COLUMN region TO zone",
      "RENAME COLUMN info.b TO label",
      "DROP COLUMNS (gone, info.c)",
      "ADD COLUMNS (gone STRING, info.c ARRAY<INT>, lookup MAP<STRING, INT>)",
      "ALTER COLUMN id TYPE BIGINT",
      "ALTER COLUMN price TYPE DECIMAL(20,2)",
      "ALTER COLUMN info.a TYPE DOUBLE",
    );
    const info = { a: 0.5, label: "b", c: null };
    const old = (id: number) => ({
      id: BigInt(id),
      zone: "north",
      price: "1.50",
      info,
      gone: null,
      lookup: null,
    });
    await shared.expectEveryoneReads(range(1, 7).map(old));

    const wide = {
      id: 2n ** 40n,
      zone: "south",
      price: "999999999999999999.99",
      info: { a: 0.1, label: "new", c: [1] },
      gone: "back",
      lookup: new Map([["k", 1]]),
    };
    await table.append([wide]);
    await table.delete({ where: "id = 1" });
    await table.update({ set: { gone: "ours" }, where: "id = 2 AND price = 1.5", ...COPY_ON_WRITE });
    await shared.executeInSpark(
      "UPDATE target SET gone = 'theirs' WHERE id IN (3, 1099511627776) AND info.a > 0",
    );
    await shared.expectEveryoneReads([
      { ...old(2), gone: "ours" },
      { ...old(3), gone: "theirs" },
      ...range(4, 7).map(old),
      { ...wide, gone: "theirs" },
    ]);
  });

  test("identifier fields, comments and NOT NULL", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.create({
      schema: "id BIGINT PRIMARY KEY COMMENT 'the key', region STRING NOT NULL, n BIGINT NOT NULL",
    });
    const identifiers = async () =>
      (await shared.executeInSpark("SHOW TBLPROPERTIES target ('identifier-fields')"))[0]?.value;
    expect(await identifiers()).toBe("[id]");
    await alter(
      shared,
      "SET IDENTIFIER FIELDS id, region",
      "ALTER COLUMN n COMMENT '数'",
      "ALTER COLUMN n DROP NOT NULL",
    );

    expect(await identifiers()).toMatch(/^\[(id,region|region,id)\]$/);
    const comments = ["the key", null, "数"];
    expect((await shared.executeInSpark("DESCRIBE TABLE target")).map((row) => row.comment)).toEqual(
      comments,
    );
    expect((await table.describe()).columns.map((column) => column.comment ?? null)).toEqual(comments);
    await shared.executeInSpark("INSERT INTO target VALUES (1, 'odd', NULL), (2, 'other', NULL)");
    await table.upsert(counters([1, 2], 5));
    expect(await shared.sparkRows("WHERE n IS NULL")).toEqual([{ id: 2n, region: "other", n: null }]);
    expect(await shared.sparkRows("WHERE n IS NOT NULL")).toEqual(counters([1, 2], 5));
  });

  test("a branch is written by both, published and dropped", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.create({ schema: COUNTERS_SCHEMA });
    await table.append(counters([1, 2, 3], 1));
    await alter(shared, "CREATE BRANCH audit");
    await shared.execute(incrementSql("target", [1, 4], 10), { branch: "audit" });
    await spark(incrementSql(`${shared.sparkName}.branch_audit`, [1, 5], 100));
    await table.delete({ where: "id = 2", branch: "audit" });

    const audited = [...counters([1], 111), ...counters([3], 1), ...counters([4], 10), ...counters([5], 100)];
    expect(await shared.sparkRows("VERSION AS OF 'audit'")).toEqual(audited);
    expect(await shared.ourRows({ branch: "audit" })).toEqual(audited);
    await shared.expectEveryoneReads(counters([1, 2, 3], 1));

    if (owner === "Spark") await callProcedure(shared, "fast_forward", "branch => 'main'", "to => 'audit'");
    else await table.alter({ fastForwardTo: "audit" });
    await alter(shared, "DROP BRANCH audit");
    expect(await spark(`SELECT name FROM ${shared.sparkName}.refs`)).toEqual([{ name: "main" }]);
    expect(await shared.sparkRows(`TIMESTAMP AS OF '${new Date().toISOString()}'`)).toEqual(audited);
    await shared.executeInSpark("DELETE FROM target WHERE id = 5");
    await shared.expectEveryoneReads(audited.slice(0, -1));
    expect(await ourRowsWithLineage(shared)).toEqual(await sparkRowsWithLineage(shared));
  });

  test("a branch of an empty table", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.create({ schema: COUNTERS_SCHEMA });
    await alter(shared, "CREATE BRANCH first");
    expect(await shared.sparkRows("VERSION AS OF 'first'")).toEqual([]);
    await spark(`INSERT INTO ${shared.sparkName}.branch_first ${countersQuery([1], 1)}`);
    await table.append(counters([2], 1), { branch: "first" });
    await shared.expectEveryoneReads([]);
    await table.alter({ fastForwardTo: "first" });
    await shared.expectEveryoneReads(counters([1, 2], 1));
  });
});

describe.concurrent("altered by one engine alone", () => {
  // Spark's ALTER TABLE cannot set an Iceberg default.
  test("initial and write defaults of every type", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.create({ schema: "id INT, info STRUCT(a INT)" });
    await table.append([1, 2].map((id) => ({ id, info: { a: 1 } })));
    const uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    await shared.alter(
      `ADD COLUMNS (${OUR_DEFAULTED_COLUMNS}, tag UUID DEFAULT '${uuid}', info.b INT DEFAULT 2, later INT NOT NULL DEFAULT 1)`,
      "ALTER COLUMN later SET DEFAULT 2",
    );
    const row = (id: number) => ({ id, info: { a: 1, b: 2 }, ...DEFAULTS, tag: uuid, later: id > 2 ? 2 : 1 });
    expect(await shared.sparkRows()).toEqual([1, 2].map(row));

    await shared.execute("INSERT INTO target (id, info) VALUES (3, {'a': 1, 'b': 2})");
    await shared.executeInSpark("INSERT INTO target (id, info) VALUES (4, struct(1, 2))");
    await shared.expectEveryoneReads([1, 2, 3, 4].map(row));
    await table.delete({ where: "id = 1", ...COPY_ON_WRITE });
    expect(await shared.sparkRows()).toEqual([2, 3, 4].map(row));
  });

  test("a copy-on-write of files from older partition specs", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.createInSpark({ schema: COUNTERS_SCHEMA });
    await table.append(counters(range(0, 6), 1));
    await shared.alterInSpark("ADD PARTITION FIELD region");
    await table.append(counters(range(6, 12), 1));
    await shared.alterInSpark("REPLACE PARTITION FIELD region WITH bucket(3, id)");
    const before = await sparkRowsWithLineage(shared);

    const { version, copied } = await shared.execute(incrementSql("target", [1, 7], 1), COPY_ON_WRITE);
    expect(copied).toBe(7);
    const after = before.map((row) =>
      row.id === 1n || row.id === 7n ? { ...row, n: 2n, rowVersion: BigInt(version) } : row,
    );
    expect(await sparkRowsWithLineage(shared)).toEqual(after);
    expect(await shared.sparkRows("WHERE region = 'odd' AND id IN (3, 9)")).toEqual(counters([3, 9], 1));
    await shared.executeInSpark("DELETE FROM target WHERE id IN (1, 3, 7, 9)");
    await shared.expectEveryoneReads(counters([0, 2, 4, 5, 6, 8, 10, 11], 1));
  });

  test("a copy-on-write as the first commit after an upgrade from version 2", async () => {
    const shared = new SharedTable("iceberg");
    const properties = { "format-version": "2" };
    await shared.createInSpark({ schema: COUNTERS_SCHEMA, partitionBy: ["region"], properties });
    await shared.executeInSpark(`INSERT INTO target ${countersQuery(range(0, 6), 1)}`);
    await shared.alterInSpark("SET TBLPROPERTIES ('format-version' = '3')");
    await shared.execute(incrementSql("target", [1, 6], 1), COPY_ON_WRITE);

    const rows = await sparkRowsWithLineage(shared);
    expect(await ourRowsWithLineage(shared)).toEqual(rows);
    expect(new Set(rows.map((row) => row.rowId).filter((id) => id !== null)).size).toBe(7);
    await shared.executeInSpark(incrementSql("target", [2, 3], 1));
    expect((await sparkRowsWithLineage(shared)).map((row) => row.rowId)).toEqual(
      rows.map((row) => row.rowId),
    );
    await shared.expectEveryoneReads([...counters([0, 4, 5, 6], 1), ...counters([1, 2, 3], 2)]);
  });

  test("a rewrite follows the target file size, the codec and its level", async () => {
    const shared = new SharedTable("iceberg");
    const table = await shared.createInSpark({ schema: "id BIGINT, note STRING" });
    await shared.executeInSpark(
      "INSERT INTO target SELECT id, concat('note ', id * id) FROM range(0, 300000, 1, 1)",
    );
    const rewrite = async (id: number, settings: string) => {
      await shared.alterInSpark(`SET TBLPROPERTIES (${settings})`);
      await table.delete({ where: `id = ${id}`, ...COPY_ON_WRITE });
      return dataFiles(shared);
    };
    const [fast] = await rewrite(0, "'write.parquet.compression-level' = '-5'");
    const [small] = await rewrite(1, "'write.parquet.compression-level' = '9'");
    expect(Number(small?.file_size_in_bytes)).toBeLessThan(Number(fast?.file_size_in_bytes) * 0.8);

    const [snappy] = await rewrite(2, "'write.parquet.compression-codec' = 'snappy'");
    expect(await parquetCodecs(String(snappy?.file_path))).toEqual(["SNAPPY"]);

    const target = 1_000_000;
    const files = await rewrite(3, `'write.target-file-size-bytes' = '${target}'`);
    expect(files.length).toBeGreaterThan(2);
    for (const file of files) expect(file.file_size_in_bytes).toBeLessThan(target * 1.2);
    expect(
      await shared.executeInSpark(
        "SELECT count_if(note = concat('note ', id * id) AND _row_id = id) AS intact FROM target",
      ),
    ).toEqual([{ intact: 299_996n }]);
  });
});
