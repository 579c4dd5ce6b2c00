import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { DeleteObjectCommand, ListMultipartUploadsCommand } from "@aws-sdk/client-s3";
import { describe, expect, test } from "vitest";
import { sql } from "../src/index.js";
import { mapConcurrently, sum } from "../src/util/collections.js";
import { listFiles, tempFolder } from "../test/support/lake.js";
import { collect } from "../test/support/tables.js";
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
  CATALOG_PLACES,
  failureOf,
  freshName,
  minio,
  objectsIn,
  PlacedTable,
  proxyTo,
  putObject,
  remoteLake,
  S3,
  S3_PLACES,
  servers,
} from "./harness/places.js";
import { BUCKET, ROOT_KEYS } from "./servers/minio.js";
import { freePort } from "./servers/process.js";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const [ICEBERG, DELTA] = S3_PLACES as [(typeof S3_PLACES)[0], (typeof S3_PLACES)[0]];

async function proxied(options = {}) {
  const proxy = await proxyTo(servers.s3);
  return { proxy, lake: await remoteLake({ s3: { ...S3, endpoint: proxy.url }, ...options }) };
}

/** 64 bytes a row that do not compress. */
const bulkyRows = (count: number) =>
  sql`SELECT i AS id, unhex(sha256(i::VARCHAR) || sha256((-i)::VARCHAR)) AS payload FROM range(${count}) t(i)`;

describe("a store that cannot be used", () => {
  test("is named, with the cause, after a few requests", async () => {
    const { proxy, lake } = await proxied();
    const location = `s3://${BUCKET}/${freshName()}`;
    const withKeys = async (keys: object) => {
      const other = await remoteLake({
        s3: { ...S3, endpoint: proxy.url, credentials: { ...ROOT_KEYS, ...keys } },
      });
      return failureOf(other.openTable(location), "wrong-secret");
    };
    expect(await withKeys({ accessKeyId: "nobody" })).toMatch(
      /^ACCESS_DENIED: Cannot list s3:.*InvalidAccessKeyId/,
    );
    expect(await withKeys({ secretAccessKey: "wrong-secret" })).toMatch(
      /^ACCESS_DENIED.*SignatureDoesNotMatch/,
    );
    for (const call of [
      () => lake.openTable("s3://absent/orders"),
      () => lake.createTable("s3://absent/orders", { format: "delta", schema: "id INT" }),
      () => lake.query("FROM 's3://absent/orders.csv'"),
    ])
      expect(await failureOf(call())).toMatch(/^BUCKET_NOT_FOUND.*there is no bucket "absent"/);
    expect(proxy.exchanges.length).toBeLessThanOrEqual(8);

    const endpoint = `http://127.0.0.1:${await freePort()}`;
    const stranded = await remoteLake({ s3: { ...S3, endpoint } });
    expect(await failureOf(stranded.openTable(location))).toMatch(/^UNAVAILABLE.*ECONNREFUSED/);
    expect(await failureOf(lake.openTable("s3://key:hunter2@lake/t"), "hunter2")).toMatch(
      /s3:\/\/bucket\/path/,
    );
    expect(await failureOf(lake.openTable("hdfs://lake/t"))).toMatch(
      /^UNSUPPORTED_FEATURE.*hdfs:\/\/lake\/t/,
    );
  });

  test.each(S3_PLACES)("gets no commit to $label if it ignores If-None-Match", async (place) => {
    const placed = new PlacedTable(place);
    const { location } = await placed.create(await remoteLake(), COUNTERS);
    const before = await objectsIn(location);
    const { proxy, lake } = await proxied();
    // The header is signed, so it stays, and the proxy clears the way instead.
    proxy.intercept(async ({ url, headers }: Request, forward: Forward) => {
      const Key = decodeURIComponent(url.replace(/\?.*/, "")).slice(`/${BUCKET}/`.length);
      if (headers["if-none-match"]) await minio.send(new DeleteObjectCommand({ Bucket: BUCKET, Key }));
      return forward();
    });
    expect(await failureOf(increment(lake, placed, 0))).toMatch(/^UNSUPPORTED_FEATURE.*If-None-Match/);
    expect(await objectsIn(location)).toEqual(before);
  });

  test("is asked again with new credentials when a token has expired", async () => {
    const proxy = await proxyTo(servers.s3);
    let asked = 0;
    const credentials = async () => (asked++, { ...ROOT_KEYS });
    const [lake, placed] = [
      await remoteLake({ s3: { ...S3, endpoint: proxy.url, credentials } }),
      new PlacedTable(DELTA),
    ];
    await placed.create(lake, COUNTERS);
    expect(asked).toBe(1);
    proxy.intercept(
      once(
        ({ method }) => method === "PUT",
        async () => s3Error(400, "ExpiredToken"),
      ),
    );
    await increment(lake, placed, 0);
    expect(asked).toBe(2);
    await expectIncremented(placed, [0]);
  });
});

describe("large files", () => {
  test("go up in parts despite faults, and come down only as far as needed, through a small cache", async () => {
    const tempDir = await tempFolder();
    const { proxy, lake } = await proxied({ tempDir, cacheSize: "24MB" });
    const placed = new PlacedTable(ICEBERG);
    const isPart = ({ url }: Request) => url.includes("partNumber=2");
    const isCompletion = ({ method, url }: Request) => method === "POST" && url.includes("uploadId");
    const faults = [
      once(isPart, FAULTS["a reset before the request"]),
      once(isCompletion, FAULTS["a dropped reply"]),
    ];
    proxy.intercept((request: Request, forward: Forward) =>
      faults[Number(isCompletion(request))]!(request, forward),
    );
    const properties = { "write.target-file-size-bytes": "10000000" };
    const table = await placed.create(lake, { from: bulkyRows(740_000), properties });
    expect(faults.map(({ isSpent }) => isSpent)).toEqual([true, true]);
    const { sizeBytes, files } = await table.describe();
    expect([sizeBytes > 45e6, files > 2]).toEqual([true, true]);
    expect((await listFiles(tempDir)).filter((name) => name.endsWith(".parquet"))).toEqual([]);

    const downloaded = async (call: () => Promise<unknown>) => {
      const first = proxy.exchanges.length;
      await call();
      return sum(proxy.exchanges.slice(first), ({ receivedBytes }) => receivedBytes) / sizeBytes;
    };
    const source = [5, 300_005, 600_005].map((id) => ({ id, payload: randomBytes(4) }));
    expect(await downloaded(() => table.upsert(source, { key: ["id"] }))).toBeLessThan(0.05);
    expect(await downloaded(() => table.update({ set: { id: -1 }, where: "id = 7" }))).toBeLessThan(0.2);
    expect(
      await downloaded(() => table.delete({ where: "id % 100000 = 9", mode: "copy-on-write" })),
    ).toBeLessThan(1.1);
    expect(await failureOf(lake.query(`SELECT max(payload) FROM ${placed.sql}`))).toMatch(
      /^LIMIT_EXCEEDED.*cacheSize/,
    );

    const copy = await lake.createTable(path.join(await tempFolder(), "copy"), {
      format: "delta",
      from: table,
    });
    const wrong = sql`SELECT id FROM (FROM copy EXCEPT ALL ${bulkyRows(740_000)}) ORDER BY id`;
    expect(await lake.query(wrong, { tables: { copy } })).toEqual(
      [-1n, 5n, 300_005n, 600_005n].map((id) => ({ id })),
    );
    expect(await copy.describe()).toMatchObject({ rows: 740_000 - 8 });
  });

  test("leave no upload behind when the write is aborted", async () => {
    const { proxy, lake } = await proxied();
    const table = await new PlacedTable(DELTA).create(lake, { schema: "id BIGINT, payload BLOB" });
    const [before, ending] = [await objectsIn(table.location), new AbortController()];
    proxy.intercept(({ url }: Request, forward: Forward) => {
      if (!url.includes("partNumber=2")) return forward();
      ending.abort(new Error("Enough"));
      return s3Error(503, "SlowDown");
    });
    await expect(table.append(bulkyRows(150_000), { signal: ending.signal })).rejects.toThrow("Enough");
    expect(await objectsIn(table.location)).toEqual(before);
    expect((await minio.send(new ListMultipartUploadsCommand({ Bucket: BUCKET }))).Uploads).toBeUndefined();
  });
});

describe("a long log", () => {
  test("is listed page by page, and from its last checkpoint where that is known", async () => {
    const { proxy, lake } = await proxied();
    const placed = new PlacedTable(DELTA);
    const table = await placed.create(lake, { ...COUNTERS, properties: { "delta.checkpointInterval": "2" } });
    await increment(lake, placed, 0);
    const log = `${table.location}/_delta_log`;
    // They sort between versions 0 and 1.
    await mapConcurrently([...Array(1000).keys()], (index) =>
      putObject(`${log}/${"0".repeat(20)}.other-${index}`, "x"),
    );
    const pagesFor = async (id: number) => {
      const first = proxy.exchanges.length;
      await increment(await remoteLake({ s3: { ...S3, endpoint: proxy.url } }), placed, id);
      return proxy.exchanges.slice(first).filter(({ url }) => url.includes("continuation-token")).length;
    };
    expect(await pagesFor(1)).toBe(0);
    await putObject(`${log}/_last_checkpoint`, '{"version":99,"size":1}');
    expect(await pagesFor(2)).toBe(1);
    await expectIncremented(placed, [0, 1, 2]);
  });
});

describe("sources on S3", () => {
  test("are files of any format, globs and tables, under either scheme", async () => {
    const [lake, folder, local] = [
      await remoteLake(),
      `s3://${BUCKET}/in/${freshName()}`,
      await tempFolder(),
    ];
    await lake.createTable(path.join(local, "t"), { format: "delta", from: [{ id: 4, name: "d" }] });
    const parquet = (await listFiles(local)).find((name) => name.endsWith(".parquet"))!;
    await putObject(`${folder}/a[1].csv`, "id;name\n1;007\n");
    await putObject(`${folder}/days/1/b.jsonl.gz`, gzipSync('{"id":2,"name":"b"}\n'));
    await putObject(`${folder}/days/2/c.jsonl.gz`, gzipSync('{"id":3,"name":"c"}\n'));
    await putObject(`${folder}/no extension`, await readFile(path.join(local, parquet)));
    const hadoop = `${folder}/table`.replace("s3:", "s3a:");
    const table = await lake.createTable(hadoop, { format: "iceberg", schema: "id INT, name VARCHAR" });
    for (const source of ["a[1].csv", "**/*.jsonl.gz", "no extension"])
      await table.append(`${folder}/${source}`);
    await lake.execute(
      `DELETE FROM '${hadoop}' WHERE id IN (SELECT id FROM '${folder.replace("s3:", "s3a:")}/days/[!1]/?.jsonl.gz')`,
    );
    const names = await lake.query(`SELECT name FROM '${folder}/table/' ORDER BY id`);
    expect(names.map(({ name }) => name)).toEqual(["007", "b", "d"]);

    await putObject(`${folder}/bad.csv`, "id,name\n5,e\nsix,f\n");
    await putObject(`${folder}/bad.parquet`, "not Parquet, though long enough");
    const failure = (name: string) => failureOf(table.append(`${folder}/${name}`));
    expect(await failure("bad.csv")).toMatch(/^BAD_CAST.*line 3 of s3:.*bad\.csv/s);
    expect(await failure("bad.parquet")).toMatch(/^INVALID_SOURCE: s3:.*bad\.parquet is damaged/);
    await putObject(`${folder}/out/_SUCCESS`, "");
    await putObject(`${folder}/out/name=007/part-0.csv`, "id\n8\n");
    expect(await lake.query(`FROM '${folder}/out'`)).toEqual([{ id: 8n, name: "007" }]);
    expect(await failure("table/data")).toMatch(/^INVALID_SOURCE.*belong to an Iceberg table/);
    for (const name of ["absent.csv", "*.absent"]) expect(await failure(name)).toMatch(/^SOURCE_NOT_FOUND/);
  });
});

test("a lost or damaged file on S3 is named", async () => {
  const placed = new PlacedTable(DELTA);
  const { location } = await placed.create(await remoteLake(), COUNTERS);
  const { key, size } = (await objectsIn(location)).find((object) => object.key.endsWith(".parquet"))!;
  const failure = async () => failureOf(collect((await placed.open(await remoteLake())).scan()));
  await putObject(`s3://${BUCKET}/${key}`, Buffer.alloc(size));
  expect(await failure()).toContain(`DAMAGED_FILE: s3://${BUCKET}/${key}`);
  await minio.send(new DeleteObjectCommand({ Bucket: BUCKET, Key: key }));
  expect(await failure()).toContain(`MISSING_FILE: s3://${BUCKET}/${key}`);
});

test("the CLI finds S3 and a catalog by the environment alone, and a catalog's folder is not written by path", async () => {
  const env = {
    ...process.env,
    // By name, since an address would get the path style anyway.
    AWS_ENDPOINT_URL: servers.s3.replace("127.0.0.1", "localhost"),
    AWS_ACCESS_KEY_ID: ROOT_KEYS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: ROOT_KEYS.secretAccessKey,
    LAKEMERGE_CATALOG__REST__URI: servers.rest,
  };
  const run = (...args: string[]) => promisify(execFile)(process.execPath, [CLI, ...args, "--json"], { env });
  const placed = new PlacedTable(CATALOG_PLACES[0]);
  const source = await putObject(`s3://${BUCKET}/in/${freshName()}.csv`, "id,name\n1,a\n2,b\n");
  const created = await run("create", placed.name, "--catalog", "rest", "--from", source);
  expect(created.stderr).toBe("");
  await run("sql", `DELETE FROM ${placed.sql} WHERE id = 1`);
  expect(await placed.peerRows()).toEqual([{ id: 2n, name: "b" }]);
  const byPath = (await remoteLake()).openTable(JSON.parse(created.stdout).location);
  expect(await failureOf(byPath)).toMatch(/^UNSUPPORTED_FEATURE.*belongs to a catalog/);
});
