// A REST catalog that signs requests, or vends credentials for shared folders and for the other clouds.
import { describe, expect, test } from "vitest";
import { storeOfTable } from "../src/api/arguments.js";
import { COUNTERS, expectIncremented, type Handler, increment } from "./harness/faults.js";
import { amended, behind, isLoad, json, refusal } from "./harness/gateway.js";
import {
  CATALOG_PLACES,
  failureOf,
  freshName,
  NESSIE_PLACE,
  PlacedTable,
  proxyTo,
  remoteLake,
  servers,
} from "./harness/places.js";
import { sessionFor, signS3 } from "./harness/signing.js";
import { AZURITE, azurite, FAKE_GCS, objectsIn } from "./harness/stores.js";
import { ACCOUNT } from "./servers/azurite.js";
import { BUCKET, REGION } from "./servers/minio.js";

const storeAt = (endpoint: string) => ({
  "s3.endpoint": endpoint,
  "s3.path-style-access": "true",
  "client.region": REGION,
});

describe("remote signing", () => {
  test("by Nessie itself needs no keys", async () => {
    const [lake, placed] = [
      await remoteLake({ s3: { endpoint: servers.s3 } }),
      new PlacedTable(NESSIE_PLACE),
    ];
    const table = await placed.create(lake, COUNTERS);
    await increment(lake, placed, 0);
    await table.compact();
    await expectIncremented(placed, [0]);
  });

  /** By Iceberg's `rest-catalog-open-api.yaml`. The last two are the older properties, which Nessie and Lakekeeper give. */
  test.each([
    ["the table's own route", {}, /\/tables\/\w+\/sign$/],
    ["a named endpoint", { "s3.signer.endpoint": "v1/signer/x" }, /^\/v1\/signer\/x$/],
    ["the old route", {}, /^\/v1\/aws\/s3\/sign$/],
  ])("at %s needs no keys", async (_, named, route) => {
    let denies = false;
    const gateway: Handler = async (request, forward) => {
      if (!route.test(request.url)) {
        if (request.url.endsWith("/sign")) return refusal(404, "No route");
        const isAsked =
          isLoad(request) && request.headers["x-iceberg-access-delegation"]?.includes("remote-signing");
        const config = {
          ...storeAt(servers.s3),
          ...named,
          "s3.remote-signing-enabled": "true",
          token: "of-the-table",
        };
        const extra = { properties: { ticket: "7" }, headers: { "X-Tenant": ["a"] } };
        return amended(await forward(), isAsked ? { config, "remote-signing-config": extra } : {});
      }
      const { method, uri, region, headers, properties } = JSON.parse(String(request.body));
      const given = [
        region,
        properties.ticket,
        request.headers["x-tenant"],
        request.headers.authorization,
      ].join();
      if (denies || given !== `${REGION},7,a,Bearer of-the-table`) return refusal(403, "Not yours");
      const signed = await signS3(
        method,
        uri,
        Object.fromEntries(Object.entries(headers).map(([name, all]) => [name, String(all)])),
      );
      return json(200, {
        uri,
        headers: Object.fromEntries(Object.entries(signed).map(([name, one]) => [name, [one]])),
      });
    };
    const { lake, placed } = await behind(gateway, {}, { s3: { endpoint: servers.s3 } });
    const table = await placed.create(lake, COUNTERS);
    await increment(lake, placed, 0);
    expect((await table.vacuum({ retain: "0", orphanGrace: "0" })).filesDeleted).toBeGreaterThan(0);
    await expectIncremented(placed, [0]);
    denies = true;
    expect(await failureOf(increment(lake, placed, 0), "of-the-table")).toMatch(
      /^ACCESS_DENIED.*refused to sign.*Not yours/,
    );
  });
});

test("tables that share a write.data.path keep their own credentials", async () => {
  const [store, shared] = [await proxyTo(servers.s3), `s3://${BUCKET}/shared/${freshName()}`];
  const keys = new Map<string, Record<string, string>>();
  const gateway: Handler = async (request, forward) => {
    const answer = await forward();
    if (!isLoad(request) || answer.status !== 200) return answer;
    const { location } = JSON.parse(String(answer.body)).metadata;
    if (!keys.has(location)) keys.set(location, await sessionFor(location, shared));
    return amended(answer, { config: { ...storeAt(store.url), ...keys.get(location) } });
  };
  const { lake, placed } = await behind(gateway, {}, { s3: { endpoint: store.url } });
  const both = [placed, new PlacedTable(CATALOG_PLACES[0])];
  const tables = [];
  for (const own of both)
    tables.push(await own.create(lake, { ...COUNTERS, properties: { "write.data.path": shared } }));
  await Promise.all(both.map((own) => increment(lake, own, 0)));
  await Promise.all(tables.map((table) => table.compact()));

  const tokenOf = (location: string) => keys.get(location)!["s3.session-token"];
  const writers = new Map(
    store.exchanges.flatMap(({ method, url, headers }) =>
      method === "PUT" ? [[`s3:/${url.replace(/\?.*/, "")}`, headers["x-amz-security-token"]]] : [],
    ),
  );
  for (const table of tables) {
    const { files } = await (await storeOfTable.get(table)!.snapshot()).listFiles();
    expect(new Set(files.map(({ location }) => writers.get(location)))).toEqual(
      new Set([tokenOf(table.location)]),
    );
  }
  // Now each file may be read only with the credentials that wrote it.
  store.intercept(({ url, headers }, forward) => {
    const writer = url.includes("/shared/") ? writers.get(`s3:/${url.replace(/\?.*/, "")}`) : undefined;
    return writer && writer !== headers["x-amz-security-token"] ? { status: 403 } : forward();
  });
  const fresh = (await behind(gateway, {}, { s3: { endpoint: store.url } })).lake;
  await fresh.execute(`INSERT INTO ${both[1]!.sql} SELECT id + 100, n FROM ${placed.sql}`);
  expect(await both[1]!.peerRows()).toHaveLength(8);
});

test.each([AZURITE, FAKE_GCS])(
  "credentials that are vended for $name reach a table's data there",
  async (store) => {
    const [proxy, folder] = [await proxyTo(store.server), `${store.root}/vended/${freshName()}`];
    const expiresOn = new Date(Date.now() + 3600_000);
    const sas = new URL(
      await azurite.generateSasUrl({ permissions: "racwdl" as never, expiresOn }),
    ).search.slice(1);
    const host = `${ACCOUNT}.dfs.core.windows.net`;
    const config = {
      [`adls.sas-token.${host}`]: sas,
      [`adls.connection-string.${host}`]: `${proxy.url}/${ACCOUNT}`,
      "adls.sas-token.other.dfs.core.windows.net": "sig=wrong",
      "gcs.oauth2.token": "vended",
    };
    const gateway: Handler = async (request, forward) =>
      amended(
        await forward(),
        isLoad(request) ? { "storage-credentials": [{ prefix: folder, config }] } : {},
      );
    const own = {
      azure: { account: "other", accountKey: "b3RoZXI=" },
      gcs: { endpoint: proxy.url, token: "own" },
    };
    const { lake, placed } = await behind(gateway, {}, own);
    await placed.create(lake, { ...COUNTERS, properties: { "write.data.path": folder } });
    await increment(lake, placed, 0);
    expect(await objectsIn(folder)).toHaveLength(3);
    expect(await (await remoteLake()).query(`SELECT sum(n)::INT AS n FROM ${placed.sql}`)).toEqual([
      { n: 1 },
    ]);
    const isVended = ({ url, headers }: (typeof proxy.exchanges)[0]) =>
      url.includes("sig=") || headers.authorization === "Bearer vended";
    expect(proxy.exchanges.filter((exchange) => !isVended(exchange))).toEqual([]);
  },
);
