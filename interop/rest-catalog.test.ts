// Iceberg's own server checks no credentials and has no prefix, so a proxy in front of it plays the gateway.
import { describe, expect, onTestFinished, test } from "vitest";
import { connectWith } from "../src/api/lake.js";
import type { CatalogOptions } from "../src/index.js";
import { systemAmbient } from "../src/util/ambient.js";
import {
  COUNTERS,
  expectIncremented,
  type Forward,
  type Handler,
  increment,
  type Request,
  s3Error,
} from "./harness/faults.js";
import { amended, behind, isLoad, json, refusal } from "./harness/gateway.js";
import { request as askPeer } from "./harness/peers.js";
import {
  CATALOG_PLACES,
  failureOf,
  freshName,
  PlacedTable,
  proxyTo,
  remoteLake,
  S3,
  servers,
} from "./harness/places.js";
import { sessionFor } from "./harness/signing.js";
import { BUCKET, REGION, ROOT_KEYS } from "./servers/minio.js";
import { PG_PASSWORD } from "./servers/postgres.js";
import { freePort } from "./servers/process.js";

test("the configuration's prefix, the warehouse, a bearer token and headers reach every request", async () => {
  const prefix = "catalogs/arn%3Aaws%2Fx";
  const gateway: Handler = async ({ url, headers }, forward) => {
    if (headers.authorization !== "Bearer right-token" || headers["x-realm"] !== "eu")
      return refusal(401, `Unknown: ${headers.authorization}`);
    if (url === "/v1/config?warehouse=a%20b%26c") return amended(await forward(), { defaults: { prefix } });
    return url.startsWith(`/v1/${prefix}/`)
      ? forward({ url: url.replace(`/${prefix}`, "") })
      : refusal(400, url);
  };
  const options = { warehouse: "a b&c", headers: { "X-Realm": "eu" } };
  const { lake, placed } = await behind(gateway, { ...options, token: "right-token" });
  await placed.create(lake, COUNTERS);
  await increment(lake, placed, 0);
  await expectIncremented(placed, [0]);

  const wrong = await behind(gateway, { ...options, token: "wrong-token" });
  expect(await failureOf(placed.open(wrong.lake), "wrong-token")).toMatch(
    /^ACCESS_DENIED: The catalog "rest".*\(401\)/,
  );
  expect(wrong.proxy.exchanges).toHaveLength(1);
});

test("listings follow every page", async () => {
  const { proxy, lake } = await behind(async ({ url }, forward) =>
    forward({ url: url.replace("pageSize=1000", "pageSize=2") }),
  );
  const [catalog, top] = [lake.catalog("rest"), freshName()];
  const names = ['"a.b"', "c d", "e%20é", "f", "g"].map((name) => `${top}.${name}`);
  for (const name of names) await catalog.createTable(name, { schema: "id INT" });
  const children = ["x", "y", "z"].map((name) => `${top}.${name}`);
  for (const name of children) await catalog.createNamespace(name);
  expect([await catalog.listTables(top), await catalog.listNamespaces(top)]).toEqual([names, children]);
  expect(proxy.exchanges.filter(({ url }) => /pageToken=\d/.test(url))).toHaveLength(3);
});

describe("OAuth2 client credentials", () => {
  function tokenServer() {
    const live = new Set<string>();
    let issued = 0;
    const gateway: Handler = async ({ url, headers, body }, forward) => {
      if (url !== "/v1/oauth/tokens")
        return live.has(headers.authorization ?? "")
          ? forward()
          : refusal(419, `Expired: ${headers.authorization}`);
      const form = Object.fromEntries(new URLSearchParams(String(body)));
      const expected = {
        grant_type: "client_credentials",
        client_id: "job",
        client_secret: "s3cret &+",
        scope: "ALL",
      };
      if (JSON.stringify(form) !== JSON.stringify(expected))
        return json(401, {
          error: "invalid_client",
          error_description: `No client has ${form.client_secret}`,
        });
      live.add(`Bearer issued-${++issued}`);
      return json(200, { access_token: `issued-${issued}`, token_type: "bearer", expires_in: 3600 });
    };
    return { gateway, live, issued: () => issued };
  }
  const CLIENT = { clientId: "job", clientSecret: "s3cret &+", scope: "ALL" };

  test("get a new token before the old one expires, and when it is refused in the middle of a write", async () => {
    const { gateway, live, issued } = tokenServer();
    const { proxy, placed } = await behind(gateway);
    let laterMs = 0;
    const ambient = { ...systemAmbient, nowMs: () => Date.now() + laterMs };
    const lake = await connectWith(
      { s3: S3, catalogs: { rest: { uri: proxy.url, ...CLIENT } } },
      { ambient },
    );
    onTestFinished(() => lake.close());
    await placed.create(lake, COUNTERS);
    expect(issued()).toBe(1);
    await increment(lake, placed, 0, {
      onProgress: ({ phase }: { phase: string }) => phase === "commit" && live.clear(),
    });
    expect(proxy.exchanges.filter(({ status }) => status === 419).map(({ method }) => method)).toEqual([
      "POST",
    ]);
    laterMs = 3500_000;
    await placed.open(lake);
    expect(issued()).toBe(3);
    await expectIncremented(placed, [0]);
  });

  test("that are wrong give an error without them", async () => {
    const { lake, placed } = await behind(tokenServer().gateway, { ...CLIENT, clientSecret: "wrong-secret" });
    expect(await failureOf(placed.open(lake), "wrong-secret")).toMatch(
      /^ACCESS_DENIED.*gave no token.*No client has \*\*\*/,
    );
  });
});

test("SigV4 signatures are those that botocore makes", async () => {
  const prefix = "arn%3Aaws%3As3tables%3Aeu-west-1%3A1%3Abucket%2Fb";
  const gateway: Handler = async ({ method, url, headers, body }, forward) => {
    const [, names = "", given] =
      /SignedHeaders=([^,]*), Signature=(\w+)/.exec(headers.authorization ?? "") ?? [];
    const signed = Object.fromEntries(names.split(";").map((name) => [name, headers[name]]));
    const call = { method, url: `http://${headers.host}${url}`, headers: signed, body: String(body) };
    const [{ signature } = {}] = await askPeer("awsSignature", {
      ...call,
      keys: ROOT_KEYS,
      service: "s3tables",
      region: "eu-west-1",
    });
    if (signature !== given) return json(403, { message: `The signature does not match for ${url}` });
    const answer = await forward({ url: url.replace(`/${prefix}`, "") });
    return url.startsWith("/v1/config") ? amended(answer, { overrides: { prefix } }) : answer;
  };
  const catalog = {
    signingName: "s3tables",
    signingRegion: "eu-west-1",
    warehouse: decodeURIComponent(prefix),
  };
  const { lake, placed } = await behind(gateway, catalog);
  await placed.create(lake, COUNTERS);
  await increment(lake, placed, 0);
  await lake.catalog("rest").createNamespace("it's (a).b*c");
  expect(await lake.catalog("rest").listNamespaces("it's (a)")).toEqual(["it's (a).b*c"]);
  await expectIncremented(placed, [0]);
  const wrong = await behind(gateway, { ...catalog, signingRegion: "us-east-1" });
  expect(await failureOf(placed.open(wrong.lake))).toMatch(/^ACCESS_DENIED.*signature does not match/);
});

describe("vended credentials", () => {
  test.each(["storage-credentials", "config"])(
    "in %s reach each table with its own, and are renewed",
    async (field) => {
      const store = await proxyTo(servers.s3);
      const vended: Record<string, string>[] = [];
      let lifeMs = 3600_000;
      const gateway: Handler = async (request, forward) => {
        const answer = await forward();
        if (
          !isLoad(request) ||
          answer.status !== 200 ||
          !request.headers["x-iceberg-access-delegation"]?.includes("vended-credentials")
        )
          return answer;
        const { location } = JSON.parse(String(answer.body)).metadata;
        const keys = {
          ...(await sessionFor(location)),
          "s3.session-token-expires-at-ms": String(Date.now() + lifeMs),
        };
        vended.push(keys);
        lifeMs = 3600_000;
        const config = { "s3.endpoint": store.url, "s3.path-style-access": "true", "client.region": REGION };
        const other = { prefix: `s3://${BUCKET}`, config: await sessionFor(`s3://${BUCKET}/elsewhere`) };
        const credentials = [other, { prefix: location, config: keys }];
        return amended(
          answer,
          field === "config" ? { config: { ...config, ...keys } } : { config, [field]: credentials },
        );
      };
      // Should the catalog's word be ignored, requests still go to our own server, with keys that it refuses.
      process.env.AWS_ENDPOINT_URL = servers.s3;
      onTestFinished(() => void delete process.env.AWS_ENDPOINT_URL);
      const { lake, placed } = await behind(gateway, {}, { s3: {} });
      const copy = new PlacedTable(CATALOG_PLACES[0]);
      await copy.create(lake, { schema: COUNTERS.schema });
      await placed.create(lake, COUNTERS);

      const expired = new Set<string | undefined>();
      store.intercept(({ headers }: Request, forward: Forward) =>
        expired.has(headers["x-amz-security-token"]) ? s3Error(400, "ExpiredToken") : forward(),
      );
      const onProgress = ({ phase }: { phase: string }) => {
        if (phase === "apply") for (const keys of vended) expired.add(keys["s3.session-token"]);
      };
      await increment(lake, placed, 0, { onProgress });
      expect(store.exchanges.some(({ status }) => status === 400)).toBe(true);

      const unrenewed = await remoteLake({
        s3: {},
        catalogs: { rest: { uri: (await behind(gateway)).proxy.url } },
      });
      const [first, next] = [store.exchanges.length, vended.length];
      lifeMs = 1000;
      const table = await placed.open(unrenewed);
      await table.describe();
      expect(
        store.exchanges.slice(first).map(({ headers }) => headers["x-amz-security-token"]),
      ).not.toContain(vended[next]!["s3.session-token"]);
      expect(vended).toHaveLength(next + 2);

      await lake.execute(`INSERT INTO ${copy.sql} SELECT * FROM ${placed.sql}`);
      await expectIncremented(copy, [0]);
      const secrets = vended.flatMap((keys) => [keys["s3.secret-access-key"]!, keys["s3.session-token"]!]);
      store.intercept(({ headers }: Request) => ({
        status: 403,
        body: `<Error><Code>AccessDenied</Code><Message>Not ${headers["x-amz-security-token"]}</Message></Error>`,
      }));
      expect(await failureOf(increment(lake, placed, 0), ...secrets)).toMatch(/^ACCESS_DENIED.*Not \*\*\*/);
    },
  );
});

test("a catalog that cannot be used is named, with the cause", async () => {
  const failure = async (catalog: CatalogOptions, ...secrets: string[]) =>
    failureOf(
      (await remoteLake({ catalogs: { prod: catalog } })).catalog("prod").openTable("a.b"),
      ...secrets,
    );
  const closed = `127.0.0.1:${await freePort()}`;
  expect(await failure({ uri: `http://${closed}` })).toMatch(
    /^UNAVAILABLE: The catalog "prod".*ECONNREFUSED/,
  );
  expect(await failure({ uri: `${servers.rest}/wrong` })).toMatch(/^REQUEST_REFUSED.*v1\/config/);
  expect(await failure({ uri: `postgresql://me:hunter2@${closed}/db` }, "hunter2")).toMatch(
    /^UNAVAILABLE.*ECONNREFUSED/,
  );
  const wrongPassword = servers.postgres.replace(PG_PASSWORD, "hunter2");
  expect(await failure({ uri: wrongPassword }, "hunter2")).toMatch(
    /^ACCESS_DENIED.*password authentication failed/,
  );
  expect(await failure({ uri: wrongPassword, password: PG_PASSWORD })).toMatch(
    /^TABLE_NOT_FOUND.*prod\.a\.b/,
  );
  expect(await failure({ uri: `${servers.postgres}_absent` })).toMatch(/^REQUEST_REFUSED.*does not exist/);

  const stubborn = await behind(async ({ method, url }, forward) =>
    method === "POST" && url.includes("/tables/") ? refusal(409, "Not today") : forward(),
  );
  const table = await stubborn.placed.create(stubborn.lake, {
    schema: "id INT",
    properties: { "commit.retry.max-wait-ms": "10" },
  });
  expect(await failureOf(table.append([{ id: 1 }]))).toMatch(/^COMMIT_UNKNOWN.*Not today/);
});
