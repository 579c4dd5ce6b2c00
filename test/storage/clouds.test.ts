// What decides where a request goes, and with which credentials. No request is sent.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as sdk from "@azure/storage-blob";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/api/config.js";
import { accessOf } from "../../src/catalogs/vended-access.js";
import { loggedPath, resolvePath } from "../../src/formats/delta/paths.js";
import { Accounts } from "../../src/storage/azure/accounts.js";
import { findService } from "../../src/storage/gcs/tokens.js";
import { proxyFor } from "../../src/storage/http/proxies.js";
import { storageLocation } from "../../src/storage/locations.js";
import { tempFolder } from "../support/lake.js";

const HOST = "acct.dfs.core.windows.net";

test("each cloud's spellings come to one", () => {
  const azure = [
    `ABFS://c@Acct.dfs.core.windows.net/a@b`,
    "wasbs://c@acct.blob.core.windows.net/a@b",
    `az://c@${HOST}/a@b`,
    `azure://acct.blob.core.windows.net/c/a@b`,
  ];
  expect(new Set(azure.map(storageLocation))).toEqual(new Set([`abfss://c@${HOST}/a@b`]));
  expect(["abfss://c/a@b", "gcs://b/x", "S3A://b/x"].map(storageLocation)).toEqual([
    "az://c/a@b",
    "gs://b/x",
    "s3://b/x",
  ]);
  expect(() => storageLocation("https://acct.blob.core.windows.net/c?sig=secret")).toThrow(/\/c$/);
});

test("a Delta log keeps the container of a file outside its table", () => {
  const [root, file] = [`abfss://c@${HOST}/t`, `abfss://c@${HOST}/other/a b`];
  expect(loggedPath(root, file)).toBe(`abfss://c@${HOST}/other/a%20b`);
  expect([loggedPath(root, file), "/other/a%20b"].map((path) => resolvePath(root, path))).toEqual([
    file,
    file,
  ]);
});

test("no_proxy takes domains, ports and networks, and loopback is never proxied", () => {
  const env = {
    HTTPS_PROXY: "proxy:3128",
    NO_PROXY: "corp.test, .dot.test,port.test:8443 10.0.0.0/8,1.2.3.4/99",
  };
  const isProxied = (host: string) => proxyFor("https:", host, 443, env) === "http://proxy:3128";
  expect(
    ["corp.test", "a.corp.test", "a.dot.test", "10.1.2.3", "localhost", "127.0.0.2", "[::1]"].filter(
      isProxied,
    ),
  ).toEqual([]);
  expect(["notcorp.test", "port.test", "11.0.0.1"].every(isProxied)).toBe(true);
  expect([proxyFor("https:", "port.test", 8443, env), proxyFor("http:", "a.test", 80, env)]).toEqual([
    undefined,
    undefined,
  ]);
  expect(() => proxyFor("http:", "a.test", 80, { http_proxy: "socks5://user:secret@proxy" })).toThrow(
    /^HTTP_PROXY must be a URL such as http:\/\/proxy:3128$/,
  );
});

describe("an Azure account", () => {
  const credential = { getToken: () => Promise.resolve(null) };
  const open = async (host: string, options = {}, access = {}, env = {}) => {
    const { url, credential: own } = await new Accounts(sdk, options, access, env).open(host);
    return `${url.href} ${own === credential ? "identity" : own instanceof sdk.StorageSharedKeyCredential ? "key" : own ? "token" : "none"}`;
  };

  test("takes a catalog's credentials, then the options', then the environment's", async () => {
    const env = { AZURE_STORAGE_ACCOUNT: "acct", AZURE_STORAGE_KEY: "a2V5" };
    const blobs = "https://acct.blob.core.windows.net/";
    expect(await open(HOST, {}, {}, env)).toBe(`${blobs} key`);
    expect(await open(HOST, { sasToken: "?sig=own" }, {}, env)).toBe(`${blobs}?sig=own none`);
    expect(await open(HOST, { sasToken: "sig=own" }, { token: "t" }, env)).toBe(`${blobs} token`);
    expect(await open(HOST, { connectionString: `BlobEndpoint=${blobs};SharedAccessSignature=sig=s` })).toBe(
      `${blobs}?sig=s none`,
    );
  });

  test("gets neither the endpoint nor the secret of another", async () => {
    const options = {
      account: "mine",
      endpoint: "http://127.0.0.1:1/mine",
      credential,
    };
    expect(await open(HOST, options)).toBe("https://acct.blob.core.windows.net/ identity");
  });

  test("is never made up of two accounts' settings", async () => {
    const connectionString = "AccountName=test;AccountKey=a2V5;BlobEndpoint=http://127.0.0.1:1/test";
    const config = join(await tempFolder(), "config.json");
    await writeFile(config, JSON.stringify({ azure: { connectionString } }));
    const azure = { account: "prod", sasToken: "sig=s" };
    expect((await loadConfig({ config, azure }, {})).clouds.azure).toEqual(azure);
    expect(await open("test.dfs.core.windows.net", (await loadConfig({ config }, {})).clouds.azure)).toBe(
      "http://127.0.0.1:1/test key",
    );
    await expect(open(HOST, { account: "prod", connectionString })).rejects.toThrow(
      /"test", but the account "prod"/,
    );
    await expect(open(HOST, { sasToken: "sig=s", connectionString })).rejects.toThrow(/only one of/);
    await expect(loadConfig({ config }, { LAKEMERGE_CATALOG__A__TYPE: "hive" })).rejects.toThrow(/type/);
  });

  test("on a host that is not Microsoft's gets no credentials of the user's", async () => {
    await expect(open("acct.dfs.example.test", { credential })).rejects.toThrow(/no host of Azure's/);
    await expect(open(HOST, { credential }, { endpoint: "https://example.test" })).rejects.toThrow(
      /gives no credentials/,
    );
  });

  test("must be named somewhere, and a broken connection string is not quoted", () => {
    expect(() => new Accounts(sdk, {}, {}, {}).containerOf("c")).toThrow(/names no storage account/);
    expect(() => new Accounts(sdk, { connectionString: "AccountKey=secret" })).toThrow(
      /^Azure's connection string needs[^=]*$/,
    );
  });
});

test("GCS sends the user's token to no endpoint of a catalog's", async () => {
  await expect(findService({ token: "own" }, { endpoint: "https://example.test" }, {})).rejects.toThrow(
    /gives no token/,
  );
  const service = await findService({ token: "own", endpoint: "http://127.0.0.1:1/storage/v1/" }, {}, {});
  expect([service.url, await service.token()]).toEqual(["http://127.0.0.1:1", "own"]);
  expect(() => accessOf({ "gcs.encryption-key": "k" }, "gs://b/t")).toThrow(/gcs.encryption-key/);
});
