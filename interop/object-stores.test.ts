// What every object store must do, on each one's server.
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type ConnectOptions, sql } from "../src/index.js";
import { routedStorage } from "../src/storage/routed.js";
import { mapConcurrently, sum } from "../src/util/collections.js";
import { tempFolder } from "../test/support/lake.js";
import {
  COUNTERS,
  expectIncremented,
  FAULTS,
  type Forward,
  increment,
  once,
  type Request,
  s3Error,
} from "./harness/faults.js";
import {
  failureOf,
  freshName,
  OTHER_CLOUD_PLACES,
  peerRowsAt,
  PlacedTable,
  proxyTo,
  remoteLake,
} from "./harness/places.js";
import {
  AZURITE,
  azurite,
  CONNECTION_STRING,
  FAKE_GCS,
  putObject,
  servers,
  type Store,
  STORES,
} from "./harness/stores.js";
import { ACCOUNT } from "./servers/azurite.js";
import { BUCKET } from "./servers/minio.js";
import { freePort } from "./servers/process.js";

async function storageOn(store: Store) {
  const [proxy, temp] = [await proxyTo(store.server), await tempFolder()];
  const storage = routedStorage({
    clouds: store.options(proxy.url),
    tempFolder: temp,
    cacheBytes: undefined,
  });
  onTestFinished(() => storage.close());
  return { proxy, storage, temp, folder: `${store.root}/contract/${freshName()}` };
}

const text = async (bytes: Promise<Uint8Array>) => Buffer.from(await bytes).toString();

function withVariables(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe.each(STORES)("$name", (store) => {
  test("keeps objects of any name and size, and reads their ranges", async () => {
    const { storage, folder } = await storageOn(store);
    const names = ["a b+c=é", "100%25", "q?x#y", "&amp;<"];
    for (const name of names) await storage.write(`${folder}/${name}`, Buffer.from(name));
    await storage.write(`${folder}/empty`, new Uint8Array());
    expect((await storage.list(folder)).sort()).toEqual([...names, "empty"].sort());
    for (const name of names) expect(await text(storage.read(`${folder}/${name}`))).toBe(name);
    expect(await text(storage.read(`${folder}/empty`))).toBe("");
    const ranged = (offset: number, length: number) =>
      text(storage.read(`${folder}/100%25`, { offset, length }));
    expect([await ranged(0, 2), await ranged(4, 9), await ranged(9, 1)]).toEqual(["10", "25", ""]);
    expect(await storage.stat(`${folder}/100%25`)).toEqual({
      sizeBytes: 6,
      modifiedMs: expect.closeTo(Date.now(), -6),
    });
    for (let times = 0; times < 2; times++) await storage.remove(`${folder}/100%25`);
    expect(await storage.stat(`${folder}/100%25`)).toBeUndefined();
    expect(await storage.stat(folder)).toBeUndefined();
    await expect(storage.read(`${folder}/100%25`)).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  test("lists folders, prefixes and ends, and not a folder's namesakes", async () => {
    const { storage, folder } = await storageOn(store);
    const keys = ["/1", "/2", "/20", "/3/deep/x", "0/other"];
    for (const key of keys) await putObject(folder + key, "x");
    const listed = async (hint = {}) => (await storage.list(folder, hint)).sort();
    expect(await listed()).toEqual(["1", "2", "20", "3"]);
    expect(await listed({ after: "2" })).toEqual(["20", "3"]);
    expect(await listed({ prefixes: ["1", "2"] })).toEqual(["1", "2", "20"]);
    expect((await storage.listTree(folder)).map(({ location }) => location).sort()).toEqual(
      keys.slice(0, 4).map((key) => folder + key),
    );
    expect(await storage.list(`${folder}/absent`)).toEqual([]);
  });

  test("gives a name to one of twelve racers", async () => {
    const { storage, folder } = await storageOn(store);
    for (let round = 0; round < 5; round++) {
      const claim = (racer: number) =>
        storage.createIfAbsent(`${folder}/${round}`, Buffer.from(String(racer)));
      const won = await mapConcurrently([...Array(12).keys()], claim, 12);
      expect(won.filter(Boolean)).toHaveLength(1);
      expect(await text(storage.read(`${folder}/${round}`))).toBe(String(won.indexOf(true)));
    }
  });

  test("takes a large file through a dropped reply, and gives it back through one that breaks off", async () => {
    const { storage, proxy, folder, temp } = await storageOn(store);
    const [bytes, local] = [randomBytes(17e6), path.join(temp, "large")];
    await writeFile(local, bytes);
    const faults = [
      once(({ body }) => body.length > 1e6, FAULTS["a dropped reply"]),
      once(({ method }) => method === "GET", FAULTS["a reply that breaks off"]),
    ];
    proxy.intercept(faults[0]);
    await storage.publish(local, `${folder}/large`);
    proxy.intercept(faults[1]);
    await storage.remoteFor(folder)!.download(`${folder}/large`, local);
    expect(faults.map(({ isSpent }) => isSpent)).toEqual([true, true]);
    expect((await readFile(local)).equals(bytes)).toBe(true);
  });

  test("is named when it cannot be used, and no page of another server passes for a listing", async () => {
    const { proxy, storage, folder } = await storageOn(store);
    const lake = await remoteLake();
    expect(await failureOf(lake.openTable(`${store.root.replace(BUCKET, "absent")}/t`))).toMatch(
      /^BUCKET_NOT_FOUND.*there is no (bucket|container) "absent/,
    );
    const stranded = await remoteLake(store.options(`http://127.0.0.1:${await freePort()}`));
    expect(await failureOf(stranded.openTable(folder))).toMatch(/^UNAVAILABLE.*ECONNREFUSED/);
    proxy.intercept(() => ({
      status: 200,
      headers: { "content-type": "text/html" },
      body: "<html>Sign in</html>",
    }));
    expect(await failureOf(storage.list(folder))).toMatch(/^REQUEST_REFUSED.*no whole listing/);
    proxy.intercept(() => s3Error(403, "AccessDenied"));
    expect(await failureOf(storage.read(`${folder}/x`))).toMatch(/^ACCESS_DENIED/);
  });

  test("holds sources, and gives a sparse upsert under 5% of a table", async () => {
    const { proxy, folder } = await storageOn(store);
    const rows = sql`SELECT i AS id, unhex(sha256(i::VARCHAR) || sha256((-i)::VARCHAR)) AS payload FROM range(250000) t(i)`;
    const created = await (await remoteLake()).createTable(`${folder}/t`, { format: "delta", from: rows });
    await putObject(`${folder}/in/1/a.csv.gz`, gzipSync("id,payload\n5,a\n130005,b\n"));
    await putObject(`${folder}/in/2/b.csv.gz`, gzipSync("id,payload\n249999,c\n-1,d\n"));
    const table = await (await remoteLake(store.options(proxy.url))).openTable(created.location);
    expect(await table.upsert(`${folder}/in/*/*.csv.gz`, { key: ["id"] })).toMatchObject({
      updated: 3,
      inserted: 1,
    });
    const downloaded = sum(proxy.exchanges, ({ receivedBytes }) => receivedBytes);
    expect(downloaded / (await created.describe()).sizeBytes).toBeLessThan(0.05);
  });
});

describe("Azure", () => {
  test("is found by the environment, under each spelling, and a new table records the one that Java reads", async () => {
    withVariables({ AZURE_STORAGE_CONNECTION_STRING: CONNECTION_STRING, AZURE_STORAGE_SERVICE_ENDPOINT: "" });
    const [lake, name] = [await remoteLake({ azure: {} }), freshName()];
    const { location } = await lake.createTable(`az://${BUCKET}/${name}`, { format: "iceberg", ...COUNTERS });
    expect(location).toBe(`${AZURITE.root}/${name}`);
    const host = `${ACCOUNT}.blob.core.windows.net`;
    const spellings = [
      `abfs://${BUCKET}/${name}/`,
      `wasbs://${BUCKET}@${host}/${name}`,
      `az://${host}/${BUCKET}/${name}`,
    ];
    for (const spelling of spellings) await lake.execute(`UPDATE '${spelling}' SET n = n + 1`);
    await (await lake.openTable(spellings[1]!)).vacuum({ retain: "0", orphanGrace: "0" });
    expect((await peerRowsAt(location, "iceberg")).map(({ n }) => n)).toEqual([3, 3, 3]);
  });

  test("takes a SAS, and shows neither that nor a wrong key", async () => {
    const sas = new URL(
      await azurite.generateSasUrl({
        permissions: "racwdl" as never,
        expiresOn: new Date(Date.now() + 3600_000),
      }),
    );
    const placed = new PlacedTable(OTHER_CLOUD_PLACES[1]);
    const lakeWith = (azure: ConnectOptions["azure"]) =>
      remoteLake({ azure: { endpoint: `${servers.azure}/${ACCOUNT}`, ...azure } });
    const lake = await lakeWith({ sasToken: sas.search });
    await placed.create(lake, COUNTERS);
    await increment(lake, placed, 0);
    await expectIncremented(placed, [0]);
    const secret = btoa("a wrong secret");
    for (const azure of [
      { accountKey: secret },
      { sasToken: sas.search.replace(/sig=[^&]*/, `sig=${encodeURIComponent(secret)}`) },
    ])
      expect(await failureOf(placed.open(await lakeWith(azure)), secret, encodeURIComponent(secret))).toMatch(
        /^ACCESS_DENIED/,
      );
    expect(await failureOf(lake.openTable(placed.name + sas.search), sas.searchParams.get("sig")!)).toMatch(
      /^INVALID_OPTION.*SAS/,
    );
  });

  test("refuses a path whose requests would reach another table", async () => {
    const [lake, name] = [await remoteLake(), freshName()];
    await lake.createTable(`az://${BUCKET}/${name}`, { format: "iceberg", ...COUNTERS });
    const before = await AZURITE.list(name);
    for (const way of [`./${name}`, `x/../${name}`, `${name}\\inner`])
      expect(
        await failureOf(lake.createTable(`az://${BUCKET}/${way}`, { format: "delta", ...COUNTERS })),
      ).toMatch(/^INVALID_OPTION/);
    expect(await AZURITE.list(name)).toEqual(before);
  });

  test("has folders that are no files, and listings of several pages", async () => {
    const { storage, proxy, folder } = await storageOn(AZURITE);
    const marker = azurite.getBlockBlobClient(`${folder.slice(AZURITE.root.length + 1)}/data`);
    await marker.upload("", 0, { metadata: { hdi_isfolder: "true" } });
    for (const name of ["a", "b", "c"]) await putObject(`${folder}/data/${name}`, "x");
    expect(await storage.stat(`${folder}/data`)).toBeUndefined();
    expect(await storage.list(folder)).toEqual(["data"]);
    // The query is signed, so the proxy asks with a SAS of its own.
    const sas = new URL(
      await azurite.generateSasUrl({ permissions: "l" as never, expiresOn: new Date(Date.now() + 3600_000) }),
    );
    proxy.intercept(({ url }: Request, forward: Forward) =>
      forward({ url: `${url}&maxresults=1&${sas.search.slice(1)}`, headers: {} }),
    );
    const first = proxy.exchanges.length;
    expect(await storage.listTree(folder)).toHaveLength(3);
    expect(proxy.exchanges.length - first).toBeGreaterThan(3);
  });
});

describe("GCS", () => {
  test("is found by STORAGE_EMULATOR_HOST, which gets no credentials", async () => {
    const proxy = await proxyTo(servers.gcs);
    withVariables({ STORAGE_EMULATOR_HOST: new URL(proxy.url).host });
    const [lake, placed] = [
      await remoteLake({ gcs: { userProject: "payer" } }),
      new PlacedTable(OTHER_CLOUD_PLACES[2]),
    ];
    await placed.create(lake, COUNTERS);
    await expectIncremented(placed, []);
    expect(
      proxy.exchanges.filter(
        ({ url, headers }) => headers.authorization ?? !url.includes("userProject=payer"),
      ),
    ).toEqual([]);
  });

  test("is listed page by page", async () => {
    const { storage, proxy, folder } = await storageOn(FAKE_GCS);
    for (const name of ["a", "b", "c"]) await putObject(`${folder}/${name}`, "x");
    proxy.intercept(({ url }: Request, forward: Forward) => forward({ url: `${url}&maxResults=1` }));
    expect(await storage.list(folder)).toEqual(["a", "b", "c"]);
    expect(proxy.exchanges).toHaveLength(3);
  });

  test("gets no commit if it ignores the condition", async () => {
    const { storage, proxy, folder } = await storageOn(FAKE_GCS);
    proxy.intercept(({ url }: Request, forward: Forward) =>
      forward({ url: url.replace("&ifGenerationMatch=0", "") }),
    );
    expect(await failureOf(storage.createIfAbsent(`${folder}/0`, Buffer.from("x")))).toMatch(
      /^UNSUPPORTED_FEATURE.*ifGenerationMatch/,
    );
    expect(await storage.list(folder)).toEqual([]);
  });
});
