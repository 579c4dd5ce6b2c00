// Spark and PyIceberg write to the tables that we write to, through each catalog.
import path from "node:path";
import Libsql from "libsql";
import { describe, expect, inject, test } from "vitest";
import { collect } from "../test/support/tables.js";
import { request } from "./harness/peers.js";
import {
  CATALOG_PLACES,
  DELTA_RS_S3,
  freshName,
  PlacedTable,
  pyIceberg,
  remoteLake,
  S3_PLACES,
  sparkWith,
} from "./harness/places.js";
import { byId } from "./harness/shared-table.js";

const named = (...names: string[]) => names.map((name, index) => ({ id: BigInt(index + 1), name }));

describe.each(CATALOG_PLACES)("$label", (place) => {
  const { catalog } = place;
  const spark = (statement: string) => sparkWith(catalog, statement);

  test("lets Spark write to our table, also between our stage and commit", async () => {
    const [lake, placed] = [await remoteLake(), new PlacedTable(place)];
    const table = await placed.create(lake, {
      schema: "id BIGINT, name VARCHAR",
      from: named("a", "b", "c", "d"),
    });
    await table.delete({ where: "id = 4" });
    const staged = await lake.stage(`UPDATE ${placed.sql} SET name = name || '!' WHERE id <= 2`);
    await spark(`UPDATE ${placed.sql} SET name = 'spark' WHERE id = 2`);
    expect(await staged.commit()).toMatchObject({ resolution: "repaired", updated: 2 });
    expect(byId(await spark(`SELECT * FROM ${placed.sql}`))).toEqual(named("a!", "spark!", "c"));
  });

  test("lets us write to PyIceberg's table, and PyIceberg after us", async () => {
    const [lake, name] = [await remoteLake(), `${freshName()}.inner.orders`];
    await pyIceberg(catalog, "create", name, [
      { id: 1, name: "a" },
      { id: 2, name: "b" },
    ]);
    const table = await lake.catalog(catalog).openTable(name);
    await table.upsert([{ id: 2, name: "ours" }], { key: ["id"], mode: "merge-on-read" });
    await pyIceberg(catalog, "append", name, [{ id: 3, name: "c" }]);
    expect(byId(await collect(table.scan()))).toEqual(named("a", "ours", "c"));
    expect(byId(await pyIceberg(catalog, "read", name))).toEqual(named("a", "ours", "c"));

    const [top] = name.split(".");
    await lake.catalog(catalog).createTable(`${top}.inner.second`, { schema: "id INT" });
    const names = [name, `${top}.inner.second`];
    expect((await pyIceberg(catalog, "list", `${top}.inner`)).map((row) => row.name).sort()).toEqual(names);
    expect(await lake.catalog(catalog).listTables(`${top}.inner`)).toEqual(names);
    expect(await lake.catalog(catalog).listNamespaces(top)).toEqual([`${top}.inner`]);
    expect(await lake.catalog(catalog).listNamespaces()).toContain(top);
    await expect(lake.catalog(catalog).listTables("absent")).rejects.toMatchObject({
      code: "NAMESPACE_NOT_FOUND",
    });
  });

  test("keeps our upgrade, branches and changes of columns", async () => {
    const [lake, placed] = [await remoteLake(), new PlacedTable(place)];
    // A server numbers nested fields in its own way.
    const schema = "id BIGINT, at STRUCT(x INT, y INT), name VARCHAR";
    const table = await placed.create(lake, { schema, formatVersion: 2, partitionBy: ["bucket(2, name)"] });
    await table.append(named("a", "b").map((row) => ({ ...row, at: { x: 1, y: 2 } })));
    await table.alter({ addColumns: "extra INT" });
    // Back to a schema that the table has had.
    await table.alter({ dropColumns: ["extra"] });
    await table.alter({ formatVersion: 3, renameColumns: { "at.y": "z" }, createBranch: "audit" });
    await table.update({ set: { "at.z": 9 }, where: "id = 2", branch: "audit" });
    const sparkZ = async (at = "") =>
      (await spark(`SELECT at.z FROM ${placed.sql} ${at} ORDER BY id`)).map(({ z }) => z);
    expect([await sparkZ(), await sparkZ("VERSION AS OF 'audit'")]).toEqual([
      [2, 2],
      [2, 9],
    ]);
    await table.alter({ fastForwardTo: "audit" });
    await table.alter({ dropBranch: "audit" });
    expect(await sparkZ()).toEqual([2, 9]);
    expect(await spark(`SELECT name FROM ${placed.sql}.refs`)).toEqual([{ name: "main" }]);
  });

  test("notices that Spark has replaced the table, and tells apart two tables in one folder", async () => {
    const [lake, placed] = [await remoteLake(), new PlacedTable(place)];
    await placed.create(lake, { schema: "id BIGINT, name VARCHAR", from: named("old") });
    const staged = await lake.stage(`DELETE FROM ${placed.sql} WHERE id = 1`);
    await spark(`ALTER TABLE ${placed.sql} RENAME TO ${placed.name}_old`);
    await spark(`CREATE TABLE ${placed.sql} (id BIGINT, name STRING) USING iceberg`);
    await expect(staged.commit()).rejects.toMatchObject({ code: "TABLE_REPLACED" });
    await lake.execute(`INSERT INTO ${placed.sql} SELECT * FROM ${placed.sql}_old`);
    expect(await placed.peerRows()).toEqual(named("old"));
    const { leftovers } = await (await placed.open(lake)).vacuum({ retain: "0", orphanGrace: "0" });
    expect(leftovers.map(({ kind }) => kind)).toEqual(["sharedFolder"]);
    expect(await spark(`SELECT * FROM ${placed.sql}_old`)).toEqual(named("old"));
  });
});

test("a SQL catalog in Java's older layout, which has no iceberg_type, is shared too", async () => {
  const file = path.join(inject("warehouse"), "older.db");
  const warehouse = path.join(inject("warehouse"), "older");
  const settings = {
    "": "org.apache.iceberg.spark.SparkCatalog",
    ".type": "jdbc",
    ".uri": `jdbc:sqlite:${file}`,
  };
  for (const [key, value] of Object.entries({
    ...settings,
    ".warehouse": warehouse,
    ".cache-enabled": "false",
  }))
    await sparkWith("sqlite", `SET \`spark.sql.catalog.older${key}\` = ${value}`);
  await sparkWith("sqlite", "CREATE TABLE older.shop.theirs USING iceberg AS SELECT 1L AS id, 'a' AS name");
  const columns = new Libsql(file)
    .prepare("SELECT name FROM pragma_table_info('iceberg_tables')")
    .pluck()
    .all();
  expect(columns).not.toContain("iceberg_type");

  const lake = await remoteLake({
    catalogs: { mine: { uri: `jdbc:sqlite:${file}`, catalogName: "older", warehouse } },
  });
  await lake.execute("UPDATE mine.shop.theirs SET name = 'b'");
  await lake
    .catalog("mine")
    .createTable("shop.ours", { from: await lake.catalog("mine").openTable("shop.theirs") });
  expect(await sparkWith("sqlite", "SELECT * FROM older.shop.ours")).toEqual(named("b"));
});

test("delta-rs and we commit to one table on S3", async () => {
  const [lake, placed] = [await remoteLake(), new PlacedTable(S3_PLACES[1]!)];
  const append = (id: number, name: string) =>
    request("deltaRsAppend", { location: placed.name, storage_options: DELTA_RS_S3, rows: [{ id, name }] });
  await append(1, "a");
  const staged = await lake.stage(`UPDATE ${placed.sql} SET name = upper(name)`);
  await append(2, "b");
  expect(await staged.commit()).toMatchObject({ resolution: "repaired", updated: 2 });
  await append(3, "c");
  expect(await placed.peerRows()).toEqual(named("A", "B", "c"));
});
