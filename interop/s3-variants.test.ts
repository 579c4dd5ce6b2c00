// The ways in which AWS differs from MinIO, as its API reference has them, played by a proxy that signs each request anew.
import { once } from "node:events";
import http from "node:http";
import { crc32 } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { sql } from "../src/index.js";
import {
  COUNTERS,
  expectIncremented,
  type Forward,
  type Handler,
  increment,
  type Request,
  s3Error,
} from "./harness/faults.js";
import {
  CATALOG_PLACES,
  failureOf,
  freshName,
  peerRowsAt,
  PlacedTable,
  proxyTo,
  remoteLake,
  S3,
  S3_PLACES,
  servers,
} from "./harness/places.js";
import { signedForMinio } from "./harness/signing.js";
import { BUCKET } from "./servers/minio.js";
import { listen } from "./servers/process.js";

/** Names that do not exist, so that only a proxy can reach them. */
const [STORE, CATALOG] = ["http://store.test:9000", "http://catalog.test"];

/** Plays S3 as the HTTP proxy of the environment, and so gets requests for any host. A bucket in the host is `BUCKET`. */
async function asProxy(handler: Handler = (_, forward) => forward()) {
  const [store, catalog] = [await proxyTo(servers.s3), await proxyTo(servers.rest)];
  store.intercept((request: Request, forward: Forward) => {
    const { origin, pathname, search } = new URL(request.url);
    if (origin === CATALOG)
      return fetch(catalog.url + pathname + search, {
        method: request.method,
        body: request.body.length > 0 ? request.body : undefined,
      }).then(async (answer) => ({ status: answer.status, body: await answer.text() }));
    const url = (origin === STORE ? "" : `/${BUCKET}`) + pathname + search;
    return handler(request, async () => forward(await signedForMinio({ ...request, url })));
  });
  vi.stubEnv("http_proxy", store.url.replace("//", "//user:hunter2@")).stubEnv("no_proxy", "other.test");
  onTestFinished(() => void vi.unstubAllEnvs());
  return store;
}

test("S3 and a REST catalog are reached through the environment's proxy", async () => {
  const proxy = await asProxy();
  const lake = await remoteLake({
    s3: { ...S3, endpoint: STORE, requesterPays: true },
    catalogs: { rest: { uri: CATALOG } },
  });
  const placed = new PlacedTable(CATALOG_PLACES[0]);
  await placed.create(lake, COUNTERS);
  await increment(lake, placed, 0);
  await expectIncremented(placed, [0]);
  const headers = proxy.exchanges.map((exchange) => exchange.headers);
  expect(new Set(headers.map((own) => own["proxy-authorization"]))).toEqual(
    new Set([`Basic ${btoa("user:hunter2")}`]),
  );
  const payers = headers.map((own) => `${own.host} ${own["x-amz-request-payer"]}`);
  expect(new Set(payers)).toEqual(new Set(["store.test:9000 requester", "catalog.test undefined"]));
});

test("HTTPS is tunnelled, and a proxy's refusal is shown without its password", async () => {
  const asked: unknown[] = [];
  const proxy = http.createServer().on("connect", ({ url }, socket) => {
    asked.push(url);
    socket.end("HTTP/1.1 403 Forbidden by proxy\r\ncontent-length: 0\r\n\r\n");
  });
  vi.stubEnv("https_proxy", `user:hunter2@127.0.0.1:${await listen(proxy)}`).stubEnv(
    "no_proxy",
    "other.test",
  );
  onTestFinished(async () => void (vi.unstubAllEnvs(), await once(proxy.close(), "close")));
  const lake = await remoteLake({
    s3: { ...S3, endpoint: "https://store.test" },
    catalogs: { rest: { uri: "https://catalog.test" } },
  });
  expect(await failureOf(lake.openTable("s3://bucket/t"), "hunter2")).toMatch(/^ACCESS_DENIED/);
  expect(await failureOf(lake.catalog("rest").openTable("a.b"), "hunter2")).toMatch(
    /^ACCESS_DENIED.*Forbidden by proxy/,
  );
  expect(new Set(asked)).toEqual(new Set(["store.test:443", "catalog.test:443"]));
});

test("a bucket is reached through its access point, and the table's paths keep the bucket's name", async () => {
  const proxy = await asProxy();
  const accessPoints = { [BUCKET]: "arn:aws:s3:eu-west-1:123456789012:accesspoint/etl" };
  const lake = await remoteLake({ s3: { ...S3, endpoint: STORE, pathStyle: false, accessPoints } });
  const placed = new PlacedTable(S3_PLACES[0]!);
  await placed.create(lake, COUNTERS);
  await increment(lake, placed, 0);
  await expectIncremented(placed, [0]);
  const targets = proxy.exchanges.map(
    ({ headers }) => `${headers.host} ${headers.authorization.split("/")[2]}`,
  );
  expect(new Set(targets)).toEqual(new Set(["etl-123456789012.store.test:9000 eu-west-1"]));
  expect(await failureOf(lake.openTable(`s3://${accessPoints[BUCKET]}/t`))).toMatch(
    /^INVALID_OPTION.*accessPoints/,
  );
});

test("a directory bucket takes a session and CRC-32, and lists whole folders in no order", async () => {
  const refused: string[] = [];
  await asProxy(async ({ url, method, headers, body }, forward) => {
    const query = new URL(url).searchParams;
    if (query.has("session")) {
      const keys = `<SessionToken>session</SessionToken><SecretAccessKey>s</SecretAccessKey><AccessKeyId>a</AccessKeyId>`;
      const expiration = `<Expiration>${new Date(Date.now() + 300_000).toISOString()}</Expiration>`;
      return {
        status: 200,
        body: `<CreateSessionResult><Credentials>${keys}${expiration}</Credentials></CreateSessionResult>`,
      };
    }
    const sum =
      method === "PUT"
        ? Buffer.from(headers["x-amz-checksum-crc32"] ?? "AAAAAA==", "base64").readUInt32BE()
        : undefined;
    const isRefused =
      headers["x-amz-s3session-token"] !== "session" ||
      "content-md5" in headers ||
      query.has("start-after") ||
      /[^/]$/.test(query.get("prefix") ?? "") ||
      (sum !== undefined && sum !== crc32(body));
    if (isRefused) return (refused.push(`${method} ${url}`), s3Error(501, "NotImplemented"));
    const answer = await forward();
    if (!query.has("list-type")) return answer;
    const items = String(answer.body).match(/<Contents>.*?<\/Contents>/g) ?? [];
    return { ...answer, body: String(answer.body).replace(/<Contents>.*?<\/Contents>/g, () => items.pop()!) };
  });
  for (const format of ["iceberg", "delta"] as const) {
    const [options, name] = [{ s3: { ...S3, endpoint: STORE, pathStyle: false } }, freshName()];
    const location = `s3://fast--use1-az4--x-s3/${name}`;
    const properties = format === "delta" ? { "delta.checkpointInterval": "2" } : undefined;
    const table = await (
      await remoteLake(options)
    ).createTable(location, { format, ...COUNTERS, properties });
    for (let times = 0; times < 3; times++)
      await (await remoteLake(options)).execute(`UPDATE '${location}' SET n = n + 1`);
    await table.vacuum({ retain: "0", orphanGrace: "0" });
    const rows =
      format === "delta"
        ? await peerRowsAt(`s3://${BUCKET}/${name}`, format)
        : await (await remoteLake(options)).query(`FROM '${location}'`);
    expect(rows.map(({ n }) => n)).toEqual([3, 3, 3]);
  }
  const large = sql`SELECT unhex(sha256(i::VARCHAR) || sha256((-i)::VARCHAR)) AS payload FROM range(150000) t(i)`;
  const lake = await remoteLake({ s3: { ...S3, endpoint: STORE, pathStyle: false } });
  const table = await lake.createTable(`s3://fast--use1-az4--x-s3/${freshName()}`, {
    format: "delta",
    from: large,
  });
  expect(await table.verify()).toMatchObject({ problems: [] });
  expect(refused).toEqual([]);
});

test("throttling is waited out for longer than other failures", async () => {
  const proxy = await proxyTo(servers.s3);
  const [lake, placed] = [
    await remoteLake({ s3: { ...S3, endpoint: proxy.url } }),
    new PlacedTable(S3_PLACES[1]!),
  ];
  await placed.create(lake, COUNTERS);
  let refusals = 0;
  proxy.intercept(({ method }: Request, forward: Forward) =>
    method === "PUT" && refusals++ < 8 ? s3Error(503, "SlowDown") : forward(),
  );
  await increment(lake, placed, 0);
  await expectIncremented(placed, [0]);
});
