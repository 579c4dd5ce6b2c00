// Encrypted Iceberg tables, between lakemerge and Spark, with the keys in AWS KMS's emulator.
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CreateKeyCommand, KMSClient } from "@aws-sdk/client-kms";
import { afterAll, beforeAll, expect, inject, test, vi } from "vitest";
import { sql, type Table } from "../src/index.js";
import { withoutVersionWarning } from "../src/storage/aws-sdk.js";
import { collect } from "../test/support/tables.js";
import { spark } from "./harness/peers.js";
import {
  CATALOG_PLACES,
  failureOf,
  PlacedTable,
  remoteLake,
  S3_PLACES,
  sparkWith,
} from "./harness/places.js";
import { byId } from "./harness/shared-table.js";
import { startMoto } from "./servers/moto.js";

const folder = mkdtempSync(join(inject("warehouse"), "encryption-"));
const moto = await startMoto(folder);
const region = "eu-west-1";
const admin = withoutVersionWarning(() => new KMSClient({ endpoint: moto.endpoint, region }));
const newKey = async () => (await admin.send(new CreateKeyCommand())).KeyMetadata!.Arn!;
const properties = { "encryption.key-id": await newKey() };

beforeAll(async () => {
  vi.stubEnv("AWS_ENDPOINT_URL_KMS", moto.endpoint);
  await spark("SET spark.sql.catalog.hive = org.apache.iceberg.spark.SparkCatalog");
  const settings = {
    type: "hive",
    warehouse: folder,
    "cache-enabled": "false",
    "encryption.kms-type": "aws",
    "kms.endpoint": moto.endpoint,
    "client.region": region,
  };
  for (const [key, value] of Object.entries(settings))
    await spark(`SET \`spark.sql.catalog.hive.${key}\` = ${value}`);
  await spark("CREATE NAMESPACE hive.db");
});
afterAll(async () => {
  vi.unstubAllEnvs();
  admin.destroy();
  await moto.stop();
});

const COLUMNS = "id BIGINT, kind STRING, nothing STRING, tags ARRAY<STRING>, price DECIMAL(9,2)";
const rowsSql = (from: number, to: number) =>
  `SELECT id, concat('kind', id % 5) AS kind, CAST(NULL AS STRING) AS nothing, array(concat('t', id)) AS tags, CAST(id / 4 AS DECIMAL(9,2)) AS price FROM range(${from}, ${to})`;
const SMALL_PARTS = {
  "write.parquet.row-group-size-bytes": "400000",
  "write.parquet.page-size-bytes": "4096",
  "write.parquet.bloom-filter-enabled.column.kind": "true",
};

/** We cannot commit to Spark's catalog, so the table passes between the two by its newest metadata file. */
async function register(name: string, location: string) {
  const numberOf = (file: string) => Number(/\d+/.exec(file)?.[0]);
  const files = readdirSync(join(location, "metadata")).filter((file) => file.endsWith(".metadata.json"));
  const newest = files.sort((a, b) => numberOf(a) - numberOf(b)).at(-1);
  await spark(`CALL hive.system.register_table('db.${name}', 'file:${join(location, "metadata", newest!)}')`);
  return `hive.db.${name}`;
}

async function expectSame(table: Table, name: string, count: number) {
  const ours = byId(await collect(table.scan()));
  expect(byId(await spark(`SELECT * FROM ${name}`))).toEqual(ours);
  expect(ours).toHaveLength(count);
  // This one goes by the Bloom filters and the dictionaries.
  const [found] = await spark(`SELECT count(*) AS n FROM ${name} WHERE kind = 'kind3' AND nothing IS NULL`);
  expect(Number(found?.n)).toBe(ours.filter(({ kind }) => kind === "kind3").length);
}

async function writeEveryWay(table: Table) {
  const set = { price: sql`price + 1` };
  expect((await table.update({ set, where: "id = 17", mode: "copy-on-write" })).bytesCopied).toBeGreaterThan(
    0,
  );
  await table.update({ set, where: "id IN (18, 19000)", mode: "merge-on-read" });
  await table.delete({ where: "id BETWEEN 100 AND 109", mode: "merge-on-read" });
  await table.upsert([{ id: -1, kind: "ours", nothing: null, tags: [], price: 1 }], { key: ["id"] });
}

function magicsIn(location: string) {
  const files = readdirSync(location, { recursive: true, encoding: "utf8" });
  const own = files.filter((file) => /\.(avro|parquet|puffin)$/.test(file));
  return [...new Set(own.map((file) => readFileSync(join(location, file)).toString("latin1", 0, 4)))].sort();
}

test("a table that we created: Spark reads it, and we read what Spark then writes", async () => {
  const [lake, location] = [await remoteLake({ kms: "aws" }), join(folder, "ours")];
  const table = await lake.createTable(location, {
    format: "iceberg",
    schema: COLUMNS,
    properties: { ...properties, ...SMALL_PARTS },
  });
  await lake.execute(`INSERT INTO t ${rowsSql(0, 20_000)}`, { tables: { t: table }, dialect: "spark" });
  await writeEveryWay(table);
  const name = await register("ours", location);
  await expectSame(table, name, 19_991);

  await spark(`DELETE FROM ${name} WHERE id BETWEEN 105 AND 119`);
  await spark(`INSERT INTO ${name} ${rowsSql(30_000, 30_005)}`);
  const [{ file }] = (await spark(
    `SELECT file FROM ${name}.metadata_log_entries ORDER BY timestamp DESC LIMIT 1`,
  )) as [{ file: string }];
  await expectSame(await lake.openTable(file), name, 19_986);
  expect(magicsIn(location)).toEqual(["AGS1", "PARE"]);
});

test("a table that Spark encrypted: we read and change it, and Spark reads that", async () => {
  const lake = await remoteLake({ kms: "aws" });
  const settings = {
    ...properties,
    ...SMALL_PARTS,
    "format-version": "3",
    "write.delete.mode": "merge-on-read",
  };
  const list = Object.entries(settings).map(([key, value]) => `'${key}' = '${value}'`);
  await spark(`CREATE TABLE hive.db.theirs (${COLUMNS}) USING iceberg TBLPROPERTIES (${list.join(", ")})`);
  await spark(`INSERT INTO hive.db.theirs ${rowsSql(0, 20_000)}`);
  await spark("DELETE FROM hive.db.theirs WHERE id = 19999");
  const [{ file }] = (await spark(
    "SELECT file FROM hive.db.theirs.metadata_log_entries ORDER BY timestamp DESC LIMIT 1",
  )) as [{ file: string }];
  await spark("DROP TABLE hive.db.theirs");
  // As the docs say to move one: into a catalog that we can commit to.
  await sparkWith("sqlite", "CREATE NAMESPACE sqlite.sealed");
  await sparkWith("sqlite", `CALL sqlite.system.register_table('sealed.theirs', '${file}')`);
  const table = await lake.catalog("sqlite").openTable("sealed.theirs");
  expect(await table.verify()).toMatchObject({ problems: [], rows: 19_999, bytesUnchecked: 0 });
  await writeEveryWay(table);
  await expectSame(table, await register("theirs", table.location), 19_990);

  await table.compact({ purge: true });
  await table.vacuum({ retain: "0" });
  await expectSame(table, await register("compacted", table.location), 19_990);
  expect(magicsIn(table.location)).toEqual(["AGS1", "PARE"]);
});

test.each([S3_PLACES[0]!, ...CATALOG_PLACES.slice(0, 2)])("in $label", async (place) => {
  const [lake, placed] = [await remoteLake({ kms: "aws" }), new PlacedTable(place)];
  const rows = [1, 2, 3].map((id) => ({ id, n: 0 }));
  const table = await placed.create(lake, { schema: "id INT PRIMARY KEY, n INT", from: rows, properties });
  const staged = await lake.stage(`UPDATE ${placed.sql} SET n = 1 WHERE id = 1`);
  await (await remoteLake({ kms: "aws" })).execute(`DELETE FROM ${placed.sql} WHERE id = 2`);
  expect(await staged.commit()).toMatchObject({ resolution: "rebased" });
  await table.vacuum({ retain: "0" });
  const again = await placed.open(await remoteLake({ kms: "aws" }));
  expect(byId(await collect(again.scan()))).toEqual([
    { id: 1, n: 1 },
    { id: 3, n: 0 },
  ]);
  expect(await failureOf(collect((await placed.open(await remoteLake())).scan()))).toMatch(
    /is encrypted, and no key service/,
  );
});

test("a key that AWS does not know makes no table", async () => {
  const unknown = { "encryption.key-id": properties["encryption.key-id"].replace(/.{4}$/, "0000") };
  const lake = await remoteLake({ kms: "aws" });
  const creation = lake.createTable(join(folder, "none"), {
    format: "iceberg",
    schema: "id INT",
    properties: unknown,
  });
  expect(await failureOf(creation)).toMatch(/^KEY_UNAVAILABLE: Cannot encrypt .*none: wrapKey failed/);
});
