import { expect, test } from "vitest";
import type { ChangesOptions, Row, Table } from "../src/index.js";
import { callProcedure, compactInSpark } from "./harness/maintenance.js";
import { spark } from "./harness/peers.js";
import { SharedTable } from "./harness/shared-table.js";

const SCHEMA = "id INT, name STRING, region STRING";

const brief = (row: Row) => `${row._commit_version} ${row._change_type} ${row.id} ${row.name} ${row.region}`;

async function feedOf(table: Table, options: ChangesOptions) {
  const rows: Row[] = [];
  for await (const row of table.changes(options)) rows.push(row);
  return rows;
}

async function commitInSpark(shared: SharedTable) {
  const name = shared.sparkName;
  await spark(`INSERT INTO ${name} SELECT CAST(id AS INT), 'a', if(id < 6, 'x', 'y') FROM range(1, 8, 1, 1)`);
  await spark(`MERGE INTO ${name} t
    USING (SELECT * FROM VALUES (1, 'b', 'y'), (2, 'gone', 'x'), (3, 'a', 'x'), (8, 'c', NULL) v(id, name, region)) s
    ON t.id = s.id
    WHEN MATCHED AND s.name = 'gone' THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`);
  await spark(`DELETE FROM ${name} WHERE id = 4`);
  if (shared.format === "iceberg") await compactInSpark(shared);
  await spark(`UPDATE ${name} SET name = 'd' WHERE id = 6`);
}

test("a Delta feed equals table_changes", async () => {
  const shared = new SharedTable("delta");
  const properties = { "delta.enableChangeDataFeed": "true", "delta.columnMapping.mode": "name" };
  const table = await shared.createInSpark({ schema: SCHEMA, partitionBy: ["region"], properties });
  await commitInSpark(shared);
  await spark(`RESTORE TABLE ${shared.sparkName} TO VERSION AS OF 2`);

  const dated = (rows: Row[]) => rows.map((row) => `${brief(row)} ${row._commit_timestamp}`).sort();
  const theirs = await spark(`SELECT * FROM table_changes('${shared.sparkName}', 0)`);
  expect(theirs.length).toBeGreaterThan(16);
  expect(dated(await feedOf(table, { from: 0 }))).toEqual(dated(theirs));
});

const EXPECTED = [
  "2 delete 2 a x",
  "2 insert 8 c null",
  "2 update_postimage 1 b y",
  "2 update_postimage 3 a x",
  "2 update_preimage 1 a x",
  "2 update_preimage 3 a x",
  "3 delete 4 a x",
  "5 update_postimage 6 d y",
  "5 update_preimage 6 a y",
];

test.each([
  { version: "3", mode: "merge-on-read" },
  { version: "3", mode: "copy-on-write" },
  { version: "2", mode: "copy-on-write" },
])("the feed of Spark's commits to Iceberg v$version, $mode", async ({ version, mode }) => {
  const shared = new SharedTable("iceberg");
  const modes = Object.fromEntries(["delete", "update", "merge"].map((kind) => [`write.${kind}.mode`, mode]));
  const properties = { "format-version": version, ...modes };
  const table = await shared.createInSpark({ schema: SCHEMA, partitionBy: ["region"], properties });
  await commitInSpark(shared);

  // Without row ids, an update to equal values cannot be told from a copy.
  const [key, expected] =
    version === "3" ? [undefined, EXPECTED] : [["id"], EXPECTED.filter((line) => !line.endsWith(" 3 a x"))];
  const lines = async (from: number) => (await feedOf(table, { from, key })).map(brief).sort();
  expect(await lines(2)).toEqual(expected);

  if (version === "2") {
    await spark(`ALTER TABLE ${shared.sparkName} SET TBLPROPERTIES
      ('format-version' = '3', 'write.update.mode' = 'merge-on-read')`);
    await spark(`UPDATE ${shared.sparkName} SET name = 'e' WHERE id = 7`);
    expect(await lines(6)).toEqual(["6 update_postimage 7 e y", "6 update_preimage 7 a y"]);
  }
  await callProcedure(shared, "expire_snapshots", "older_than => TIMESTAMP '9999-01-01'", "retain_last => 3");
  expect((await lines(5)).slice(0, 2)).toEqual(expected.slice(-2));
  await expect(lines(2)).rejects.toMatchObject({ code: "VERSION_EXPIRED" });
});

test("position delete files give their deletes, and a replaced table does not carry on", async () => {
  const shared = new SharedTable("iceberg");
  const table = await shared.createInSpark({ schema: SCHEMA, properties: { "format-version": "2" } });
  await spark(`INSERT INTO ${shared.sparkName} SELECT CAST(id AS INT), 'a', 'x' FROM range(1, 4, 1, 1)`);
  await spark(`DELETE FROM ${shared.sparkName} WHERE id = 2`);
  expect((await feedOf(table, { from: 2 })).map(brief)).toEqual(["2 delete 2 a x"]);

  await spark(`REPLACE TABLE ${shared.sparkName} USING iceberg AS SELECT 1 AS id`);
  await expect(feedOf(table, { from: 3 })).rejects.toMatchObject({ code: "TABLE_CHANGED" });
});
