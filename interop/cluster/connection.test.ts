// TLS, the token, the command line, and what Spark gets to see.
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import tls from "node:tls";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { sql } from "../../src/index.js";
import { tempFolder } from "../../test/support/lake.js";
import { failureOf } from "../harness/places.js";
import { ROOT_KEYS } from "../servers/minio.js";
import { freePort, listen } from "../servers/process.js";
import { SPARK_TOKEN } from "../servers/spark-cluster.js";
import { cluster, createOn, eventually, executor, filesOf, lake, sparkLogs, workers } from "./cluster.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/** Spark's server speaks no TLS itself, and stands behind a proxy that does. */
async function tlsFront() {
  const folder = await tempFolder();
  const [key, cert] = [path.join(folder, "key.pem"), path.join(folder, "cert.pem")];
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject],
    { stdio: "ignore" },
  );
  const server = tls.createServer(
    { key: fs.readFileSync(key), cert: fs.readFileSync(cert), ALPNProtocols: ["h2"] },
    (client) => {
      const spark = net.connect(cluster.port, "127.0.0.1");
      client
        .on("error", () => spark.destroy())
        .pipe(spark)
        .on("error", () => client.destroy())
        .pipe(client);
    },
  );
  onTestFinished(() => void server.close());
  return { address: `sc://localhost:${await listen(server)}/;use_ssl=true`, cert };
}

test("the command line writes through TLS, with the token from the environment", async () => {
  const t = await createOn("disk", { format: "delta", schema: "id INT" });
  const { address, cert } = await tlsFront();
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [
      CLI,
      "sql",
      `INSERT INTO '${t.location}' VALUES (7)`,
      "--json",
      "--executor",
      `${address};ca_file=${encodeURIComponent(cert)}`,
    ],
    { env: { ...process.env, SPARK_CONNECT_AUTHENTICATE_TOKEN: SPARK_TOKEN } },
  );
  expect(JSON.parse(stdout)).toMatchObject({ inserted: 1 });
  expect(await lake.query("FROM t", { tables: { t } })).toEqual([{ id: 7 }]);
  expect(
    await failureOf(t.append([{ id: 8 }], { executor: `${address};token=${SPARK_TOKEN}` }), SPARK_TOKEN),
  ).toMatch(/^UNAVAILABLE: Cannot reach Spark Connect at localhost:\d+: .*self.signed/);
});

test("a wrong token, none, and a server that is not there are told apart before anything is written", async () => {
  const t = await createOn("disk", { format: "iceberg", schema: "id INT" });
  const before = await filesOf(t);
  const tried = (address: string) => failureOf(t.append([{ id: 1 }], { executor: address }), "wrong-token");
  expect(await tried(`sc://127.0.0.1:${cluster.port}/;token=wrong-token`)).toMatch(
    /^ACCESS_DENIED: .* refused the token/,
  );
  expect(await tried(`sc://127.0.0.1:${cluster.port}`)).toMatch(/^ACCESS_DENIED: .* had no token/);
  expect(await tried(`sc://127.0.0.1:${await freePort()}/;token=wrong-token`)).toMatch(
    /^UNAVAILABLE: .*ECONNREFUSED/,
  );
  expect(await filesOf(t)).toEqual(before);
});

test("no secret and no user's text reaches Spark's logs or a worker's command line", async () => {
  const [column, value] = ["col$(touch x)'`;", "value'$(touch y)\t\n${env:HOME}"];
  const t = await createOn("MinIO", { format: "iceberg", schema: `id INT, "${column}" VARCHAR` });
  await t.append([{ id: 1, [column]: null }]);
  await t.update({ set: { [column]: sql`${value}` }, where: "id = 1", executor });
  expect(await lake.query("FROM t", { tables: { t } })).toEqual([{ id: 1, [column]: value }]);

  await eventually(sparkLogs).toMatch(/TRANSFORM.*'ey/);
  const logs = sparkLogs();
  const words = Array.from(logs.matchAll(/'(ey[\w-]+)/g), ([, word]) =>
    Buffer.from(word!, "base64url").toString(),
  );
  for (const secret of [SPARK_TOKEN, ROOT_KEYS.secretAccessKey, "touch x", "touch y"])
    expect(
      [logs, ...words].some((text) => text.includes(secret)),
      secret,
    ).toBe(false);
  for (const { args } of workers())
    expect(args).toEqual([
      expect.stringMatching(/\/[\da-f-]{36}\/lakemerge-[\da-f]+\.tar\.gz\/dist\/worker\.js$/),
    ]);
});
