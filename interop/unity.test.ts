// Unity Catalog's own server, with Spark as the other writer. `places.test.ts` and `commit-faults.test.ts` run on it too.
import { execFile } from "node:child_process";
import { readdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, inject, test } from "vitest";
import type { Storage } from "../src/storage/storage.js";
import { connectWith } from "../src/api/lake.js";
import { LocalStorage } from "../src/storage/local.js";
import { listFiles } from "../test/support/lake.js";
import { collect } from "../test/support/tables.js";
import { COUNTERS, expectIncremented, type Handler, increment, type Request } from "./harness/faults.js";
import { amended, isLoad, json } from "./harness/gateway.js";
import { readWithDeltaRs } from "./harness/peers.js";
import {
  CATALOGS,
  failureOf,
  freshName,
  peerRowsAt,
  PlacedTable,
  proxyTo,
  remoteLake,
  servers,
  sparkWith,
  UNITY_PLACE,
} from "./harness/places.js";
import { byId } from "./harness/shared-table.js";
import { sessionFor } from "./harness/signing.js";
import { AZURITE, azurite, FAKE_GCS, MINIO } from "./harness/stores.js";
import { ACCOUNT } from "./servers/azurite.js";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const API = `${servers.unity}/api/2.1/unity-catalog`;

const recordOf = async ({ name }: PlacedTable) =>
  (await fetch(`${API}/delta/v1/catalogs/main/schemas/${name.replace(".", "/tables/")}`)).json();
const publishedIn = async (location: string) =>
  (await readdir(`${location}/_delta_log`)).filter((name) => /^\d+\.json$/.test(name)).length;

async function behindUnity(gateway: Handler, options = {}) {
  const proxy = await proxyTo(servers.unity);
  proxy.intercept(gateway);
  return remoteLake({ catalogs: { main: { ...CATALOGS.main, uri: proxy.url } }, ...options });
}

/** As if it died after each commit, before it could publish that. */
async function lakeThatNeverPublishes() {
  const storage: Storage = Object.assign(new LocalStorage(), {
    createIfAbsent: () => Promise.reject(new Error("Killed")),
  });
  return connectWith({ catalogs: CATALOGS }, { storage, writerGroup: {} });
}

test("Spark merges into a table of ours, and the catalog's copy of its metadata keeps up", async () => {
  const [lake, placed] = [await remoteLake(), new PlacedTable(UNITY_PLACE)];
  const table = await placed.create(lake, {
    schema: "id INT PRIMARY KEY, p VARCHAR, tags VARCHAR[], m MAP(VARCHAR, DECIMAL(9,2))",
    partitionBy: ["p"],
    properties: {
      "delta.columnMapping.mode": "name",
      "delta.enableRowTracking": "true",
      "delta.checkpointInterval": "2",
      old: "1",
    },
  });
  await lake.execute(`INSERT INTO ${placed.sql} (id, p) VALUES (1, 'a'), (2, 'b')`);
  await lake.execute(`ALTER TABLE ${placed.sql} RENAME COLUMN p TO part`);
  await table.alter({
    addColumns: "seen TIMESTAMP",
    setProperties: { team: "a", "delta.feature.timestampNtz": "supported" },
    unsetProperties: ["old"],
  });
  const { metadata, commits } = await recordOf(placed);
  expect(metadata.columns.fields.map(({ name }: { name: string }) => name)).toEqual([
    "id",
    "part",
    "tags",
    "m",
    "seen",
  ]);
  expect(metadata).toMatchObject({
    "partition-columns": ["part"],
    properties: {
      team: "a",
      "delta.feature.timestampNtz": "supported",
      "delta.rowTracking.rowIdHighWaterMark": "1",
    },
  });
  expect([metadata.properties.old, commits]).toEqual([undefined, []]);

  await sparkWith(
    "main",
    `MERGE INTO ${placed.sql} t USING (SELECT explode(array(2, 3)) AS id) s ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET part = 'spark' WHEN NOT MATCHED THEN INSERT (id, part) VALUES (s.id, 'new')`,
  );
  await table.delete({ where: "id = 1" });
  const expected = [
    { id: 2, part: "spark" },
    { id: 3, part: "new" },
  ];
  expect(byId(await sparkWith("main", `SELECT id, part FROM ${placed.sql}`))).toEqual(expected);
  expect(byId(await lake.query(`SELECT id, part FROM ${placed.sql}`))).toEqual(expected);
  expect(await failureOf(lake.openTable(table.location))).toMatch(
    /^UNSUPPORTED_FEATURE.*catalogManaged.*by its name/,
  );
  expect(await failureOf(table.alter({ unsetProperties: ["io.unitycatalog.tableId"] }))).toMatch(
    /^REQUEST_REFUSED.*tableId/,
  );
});

test("we write to a table of Spark's, and follow its changes", async () => {
  const [lake, placed] = [await remoteLake(), new PlacedTable(UNITY_PLACE)];
  await lake.catalog("main").createNamespace("shop");
  await sparkWith(
    "main",
    `CREATE TABLE ${placed.sql} (id INT, n INT) USING delta CLUSTER BY (id)
     TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported', 'delta.enableChangeDataFeed' = 'true')`,
  );
  await sparkWith("main", `INSERT INTO ${placed.sql} VALUES (0, 0), (1, 0), (2, 0)`);
  await increment(lake, placed, 1);
  const table = await placed.open(lake);
  await table.compact();
  await expectIncremented(placed, [1]);
  const changes = await collect(table.changes({ from: 1 }));
  expect(
    changes
      .map((row) => row._change_type)
      .sort()
      .join(),
  ).toBe("insert,insert,insert,insert,update_postimage,update_preimage");
});

test("a crash between commit and publishing loses nothing, and the next writer clears a full backlog", async () => {
  const [lake, dying, placed] = [
    await remoteLake(),
    await lakeThatNeverPublishes(),
    new PlacedTable(UNITY_PLACE),
  ];
  const { location } = await placed.create(lake, COUNTERS);
  const done = Array<number>(10).fill(0);
  for (const id of done) await increment(dying, placed, id);
  expect([(await recordOf(placed)).commits.length, await publishedIn(location)]).toEqual([10, 2]);
  await expectIncremented(placed, done);
  expect((await (await placed.open(lake)).history()).map(({ version }) => version)).toHaveLength(12);
  const before = await listFiles(location);
  expect(await failureOf(increment(dying, placed, 0))).toMatch(/Killed/);
  expect(await listFiles(location)).toEqual(before);
  await dying.close();

  await increment(lake, placed, 1);
  expect([(await recordOf(placed)).commits, await publishedIn(location)]).toEqual([[], 13]);
  await expectIncremented(placed, [...done, 1]);
});

test("files of the log that the catalog has not ratified are not read, nor reported as published", async () => {
  const [lake, placed] = [await remoteLake(), new PlacedTable(UNITY_PLACE)];
  const table = await placed.create(lake, COUNTERS);
  const entry = (version: number) => `${table.location}/_delta_log/${String(version).padStart(20, "0")}.json`;
  const { add } = JSON.parse(
    (await readFile(entry(1), "utf8")).split("\n").find((line) => line.startsWith('{"add"'))!,
  );
  await writeFile(entry(2), JSON.stringify({ remove: { path: add.path, dataChange: true } }));
  expect(await table.describe()).toMatchObject({ version: 1, rows: 3 });
  await increment(lake, placed, 0);
  expect((await recordOf(placed)).commits).toHaveLength(1);
  expect(await (await placed.open(await remoteLake())).describe()).toMatchObject({ version: 2, rows: 4 });
});

test("only the maintenance that the catalog allows is done", async () => {
  const allowed: string[] = [];
  const lake = await behindUnity(async (request, forward) =>
    amended(
      await forward(),
      isLoad(request) ? { "allowed-maintenance-operations": allowed.length > 0 ? allowed : undefined } : {},
    ),
  );
  const placed = new PlacedTable(UNITY_PLACE);
  const table = await placed.create(lake, COUNTERS);
  await table.update({ set: { n: 7 }, mode: "copy-on-write" });
  const erase = () => table.vacuum({ retain: "0", orphanGrace: "0" });
  const before = await listFiles(table.location);
  expect(await failureOf(table.compact())).toMatch(
    /^UNSUPPORTED_FEATURE.*does not allow its clients a compaction/,
  );
  expect(await failureOf(erase())).toMatch(/^UNSUPPORTED_FEATURE.*a vacuum/);
  expect(await listFiles(table.location)).toEqual(before);
  allowed.push("DATA_CLEANUP");
  expect(await erase()).toMatchObject({ filesDeleted: 1, leftovers: [{ kind: "heldLogFiles" }] });
  allowed.push("METADATA_CLEANUP");
  expect(await erase()).toMatchObject({ leftovers: [] });
  expect((await listFiles(table.location)).filter((name) => /0{19}[01]\./.test(name))).toEqual([]);
  expect((await placed.peerRows()).map(({ n }) => n)).toEqual([7, 7, 7]);
});

test("an external table is created, written by name and by path, and opened on a server without the Delta API", async () => {
  const [lake, placed] = [await remoteLake(), new PlacedTable(UNITY_PLACE)];
  const location = path.join(inject("warehouse"), "unity", "external", `${freshName()} é`);
  const table = await placed.create(lake, { ...COUNTERS, location });
  await table.alter({ addColumns: "note VARCHAR" });
  expect((await recordOf(placed)).metadata).toMatchObject({
    "table-type": "EXTERNAL",
    columns: { fields: { length: 3 } },
  });
  await lake.execute(`DELETE FROM '${location}' WHERE id = 0`);
  const older = await behindUnity((request, forward) =>
    request.url.includes("/delta/") ? Promise.resolve({ status: 404 }) : forward(),
  );
  await older.execute(`UPDATE ${placed.sql} SET note = 'x'`);
  expect(byId(await readWithDeltaRs(location))).toEqual([1, 2].map((id) => ({ id, n: 0, note: "x" })));
  expect(await failureOf(new PlacedTable(UNITY_PLACE).create(older, COUNTERS))).toMatch(
    /^UNSUPPORTED_FEATURE.*Delta API/,
  );
  expect(await failureOf(new PlacedTable(UNITY_PLACE).create(lake, { ...COUNTERS, location }))).toMatch(
    /^TABLE_EXISTS/,
  );

  const denying = await behindUnity(async ({ method, url }, forward) =>
    method === "POST" && url.endsWith("/tables")
      ? json(403, { error: { message: "No CREATE TABLE" } })
      : forward(),
  );
  const refused = new PlacedTable(UNITY_PLACE).create(denying, { ...COUNTERS, location: `${location}2` });
  expect(await failureOf(refused)).toMatch(/^ACCESS_DENIED.*No CREATE TABLE/);
  expect(await listFiles(`${location}2`)).toEqual([]);
});

describe.each([MINIO, AZURITE, FAKE_GCS])("a managed table on $name", (store) => {
  // The server cannot get credentials from these stores, so a gateway moves its folders there and vends them, as its specification says.
  test("is reached with vended credentials alone, and only read where they are for reading", async () => {
    const [proxy, root] = [await proxyTo(store.server), `${store.root}/unity`];
    const local = `file://${path.join(inject("warehouse"), "unity", "managed")}`;
    const expiresOn = new Date(Date.now() + 3600_000);
    const config = {
      ...(await sessionFor(`${MINIO.root}/unity`, `${MINIO.root}`)),
      "azure.sas-token": new URL(
        await azurite.generateSasUrl({ permissions: "racwdl" as never, expiresOn }),
      ).search.slice(1),
      "gcs.oauth-token": "vended",
    };
    let mayWrite = true;
    const gateway: Handler = async (request: Request, forward) => {
      if (!mayWrite && request.url.endsWith("READ_WRITE"))
        return json(403, { error: { message: "No MODIFY" } });
      const body = Buffer.from(String(request.body).replaceAll(root, local));
      const answer = await forward({
        body,
        headers: { ...request.headers, "content-length": String(body.length), "accept-encoding": "identity" },
      });
      const text = String(answer.body)
        .replaceAll(local, root)
        .replaceAll('"config":{}', `"config":${JSON.stringify(config)}`);
      return { ...answer, body: text };
    };
    const options = {
      s3: { endpoint: proxy.url },
      azure: { endpoint: `${proxy.url}/${ACCOUNT}`, accountKey: "b3du" },
      gcs: { endpoint: proxy.url, token: "own" },
    };
    const [lake, placed] = [await behindUnity(gateway, options), new PlacedTable(UNITY_PLACE)];
    const table = await placed.create(lake, COUNTERS);
    await increment(lake, placed, 0);
    expect(table.location.startsWith(root)).toBe(true);
    expect(proxy.exchanges.filter(({ headers }) => headers.authorization === "Bearer own")).toEqual([]);
    await expect(peerRowsAt(table.location, "delta")).rejects.toThrow(/catalog/i);
    mayWrite = false;
    const reader = await behindUnity(gateway, options);
    expect(await reader.query(`SELECT sum(n)::INT AS n FROM ${placed.sql}`)).toEqual([{ n: 1 }]);
    expect(await failureOf(increment(reader, placed, 0))).toMatch(/^ACCESS_DENIED.*only read.*No MODIFY/);
    mayWrite = true;
    expect(await increment(reader, placed, 0)).toMatchObject({ updated: 1 });
  });
});

test("the command line creates and lists by the environment alone, and mistakes are named", async () => {
  const env = {
    ...process.env,
    LAKEMERGE_CATALOG__UC__URI: API,
    LAKEMERGE_CATALOG__UC__TYPE: "unity",
    LAKEMERGE_CATALOG__UC__CATALOG_NAME: "main",
  };
  const run = async (...args: string[]) =>
    (await promisify(execFile)(process.execPath, [CLI, ...args, "--catalog", "uc", "--json"], { env }))
      .stdout;
  const schema = freshName();
  expect(JSON.parse(await run("create", `${schema}.t`, "--schema", "id INT"))).toMatchObject({
    format: "delta",
    name: `uc.${schema}.t`,
    readerNeeds: ["catalogManaged", "deletionVectors", "v2Checkpoint", "vacuumProtocolCheck"],
  });
  expect(await run("tables")).toContain(`{"table":"${schema}.t"}`);

  const lake = await remoteLake({
    catalogs: { ...CATALOGS, other: CATALOGS.main, astray: { type: "unity", uri: servers.gcs } },
  });
  const create = (name: string, options: object) =>
    failureOf(lake.catalog("main").createTable(name, { schema: "id INT", ...options }));
  expect(await create("a.b.c", {})).toMatch(/^INVALID_OPTION.*schema\.table/);
  expect(await create(`${schema}.u`, { format: "iceberg" })).toMatch(/^INVALID_OPTION.*"delta"/);
  expect(await create(`${schema}.u`, { properties: { "delta.enableDeletionVectors": "false" } })).toMatch(
    /^INVALID_OPTION.*demands/,
  );
  expect(await failureOf(lake.catalog("main").listTables("absent"))).toMatch(/^NAMESPACE_NOT_FOUND/);
  expect(await failureOf(lake.catalog("other").openTable("a.b"))).toMatch(
    /finds no catalog "other".*catalogName/,
  );
  expect(await failureOf(lake.catalog("astray").openTable("a.b"))).toMatch(
    /does not lead to a Unity Catalog/,
  );

  const table = await lake.catalog("main").openTable(`${schema}.t`);
  await fetch(`${API}/tables/main.${schema}.t`, { method: "DELETE" });
  await lake.catalog("main").createTable(`${schema}.t`, { schema: "id INT" });
  expect(await failureOf(table.append([{ id: 1 }]))).toMatch(/^TABLE_NOT_FOUND.*replaced/);
});
