// A table's whole life in our SQL, with other engines reading each stage.
import { expect, test } from "vitest";
import { spark } from "./harness/peers.js";
import {
  CATALOG_PLACES,
  freshName,
  NESSIE_PLACE,
  OTHER_CLOUD_PLACES,
  PlacedTable,
  remoteLake,
  S3_PLACES,
  servers,
  sparkWith,
  UNITY_PLACE,
} from "./harness/places.js";
import { FORMATS, SharedTable } from "./harness/shared-table.js";

const NUMBERS = "SELECT range::INT AS id, 'r' || range % 2 AS region FROM range(3)";
const ROWS = [0, 1, 2].map((id) => ({ id, region: `r${id % 2}` }));

test.each(FORMATS)(
  "a table of %s is created with rows and replaced, and Spark writes to it",
  async (format) => {
    const [lake, table] = [await remoteLake(), new SharedTable(format)];
    const { version, snapshotId } = await lake.execute(
      `CREATE TABLE '${table.location}' USING ${format} PARTITIONED BY (region) AS ${NUMBERS}`,
    );
    await table.expectEveryoneReads(ROWS);
    await table.execute(
      "CREATE OR REPLACE TABLE target AS SELECT id::BIGINT AS id, id * 1.5::DOUBLE AS region FROM target WHERE id > 0",
    );
    await table.executeInSpark("INSERT INTO target VALUES (7, 0.5)");
    await table.expectEveryoneReads([
      { id: 1n, region: 1.5 },
      { id: 2n, region: 3 },
      { id: 7n, region: 0.5 },
    ]);
    expect(await table.sparkRows(`VERSION AS OF ${snapshotId ?? version}`)).toEqual(ROWS);
  },
);

test("Spark sees our tags, partition fields and order, and we read and drop its tag", async () => {
  const table = new SharedTable("iceberg");
  await table.create({ schema: "id INT, region VARCHAR", formatVersion: 2 });
  await table.execute(`INSERT INTO target ${NUMBERS}`);
  await table.alterInSpark("CREATE TAG theirs");
  await table.alter(
    "ADD PARTITION FIELD bucket(2, id) AS half",
    "WRITE ORDERED BY region DESC",
    "CREATE TAG ours RETAIN 3 DAYS",
  );
  await table.execute("INSERT INTO target FROM target VERSION AS OF 'theirs' SELECT id + 3, region");
  await table.alter("REPLACE PARTITION FIELD half WITH region", "DROP TAG theirs");
  await table.executeInSpark("DELETE FROM target WHERE id IN (1, 4)");
  await table.execute("UPDATE target SET id = id + 10");
  await table.expectEveryoneReads([10, 12, 13, 15].map((id) => ({ id, region: "r0" })));
  expect(await table.sparkRows("VERSION AS OF 'ours'")).toEqual(ROWS);
  expect(
    await spark(
      `SELECT name, max_reference_age_in_ms AS age FROM ${table.sparkName}.refs WHERE type = 'TAG'`,
    ),
  ).toEqual([{ name: "ours", age: 3n * 86_400_000n }]);
  const [{ createtab_stmt: definition }] = await spark(`SHOW CREATE TABLE ${table.sparkName}`);
  expect(definition).toMatch(/PARTITIONED BY \(region\).*'sort-order' = 'region DESC NULLS LAST'/s);
});

test.each([
  ...CATALOG_PLACES,
  NESSIE_PLACE,
  UNITY_PLACE,
  ...S3_PLACES,
  OTHER_CLOUD_PLACES[0],
  OTHER_CLOUD_PLACES[2],
])("a table is created, replaced and dropped: $label", async (place) => {
  const [lake, table] = [await remoteLake(), new PlacedTable(place)];
  const { catalog, format } = place;
  await lake.execute(`CREATE TABLE ${table.sql} USING ${format} AS ${NUMBERS}`);
  expect(await table.peerRows()).toEqual(ROWS);
  await lake.execute(
    `CREATE OR REPLACE TABLE ${table.sql} PARTITIONED BY (odd) AS SELECT id, id % 2 = 1 AS odd FROM ${table.sql} WHERE id > 1`,
  );
  expect(await table.peerRows()).toEqual([{ id: 2, odd: false }]);
  let last = table;
  if (catalog && place !== UNITY_PLACE) {
    last = new PlacedTable(place);
    await lake.script(`ALTER TABLE ${table.sql} RENAME TO ${last.name}; ALTER TABLE ${last.sql} DROP PARTITION FIELD odd;
        ALTER TABLE ${last.sql} WRITE ORDERED BY id; INSERT INTO ${last.sql} VALUES (3, true)`);
    expect(await last.peerRows()).toEqual([
      { id: 2, odd: false },
      { id: 3, odd: true },
    ]);
  }
  await lake.execute(`DROP TABLE ${last.sql} ${place === NESSIE_PLACE ? "" : "PURGE"}`);
  for (const gone of [table, last])
    await expect(gone.open(lake)).rejects.toMatchObject({ code: "TABLE_NOT_FOUND" });
  await expect(last.peerRows()).rejects.toThrow();
});

test.each(["rest", "postgres"] as const)("Spark sees a namespace of %s come and go", async (catalog) => {
  const [lake, name] = [await remoteLake(), freshName()];
  const listed = async () =>
    (await sparkWith(catalog, `SHOW NAMESPACES IN ${catalog}`)).map((row) => row.namespace);
  await lake.execute(`CREATE SCHEMA ${catalog}.${name}`);
  expect(await listed()).toContain(name);
  await lake.execute(`DROP SCHEMA ${catalog}.${name}`);
  expect(await listed()).not.toContain(name);
});

test("Unity Catalog's schema comes and goes", async () => {
  const [lake, name] = [await remoteLake(), freshName()];
  const isThere = async () => (await fetch(`${servers.unity}/api/2.1/unity-catalog/schemas/main.${name}`)).ok;
  await lake.execute(`CREATE SCHEMA main.${name}`);
  expect(await isThere()).toBe(true);
  await lake.execute(`DROP SCHEMA main.${name}`);
  expect(await isThere()).toBe(false);
});

test("a REST catalog's table is tagged", async () => {
  const [lake, table] = [await remoteLake(), new PlacedTable(CATALOG_PLACES[0])];
  await lake.script(
    `CREATE TABLE ${table.sql} AS ${NUMBERS}; ALTER TABLE ${table.sql} CREATE TAG whole; TRUNCATE ${table.sql}`,
  );
  expect(await sparkWith("rest", `SELECT * FROM ${table.sql} VERSION AS OF 'whole' ORDER BY id`)).toEqual(
    ROWS,
  );
  await lake.execute(`ALTER TABLE ${table.sql} DROP TAG whole`);
  expect(await sparkWith("rest", `SELECT name FROM ${table.sql}.refs`)).toEqual([{ name: "main" }]);
});
