// Names and settings of catalogs, on SQLite, which needs no server. The servers and the peers are in interop/.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, rename, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect, promisify } from "node:util";
import Libsql from "libsql";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/api/config.js";
import { InvalidInputError, sql, UnsupportedFeatureError } from "../../src/index.js";
import { describeInFullRun } from "../support/full-run.js";
import { listFiles, tempFolder, tempLake } from "../support/lake.js";
import { collect, expectError, fileWith, rejectionOf } from "../support/tables.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

async function sqliteCatalog() {
  const folder = await tempFolder();
  const options = { uri: `sqlite:///${join(folder, "catalog.db")}`, warehouse: join(folder, "warehouse") };
  const lake = await tempLake({ catalogs: { prod: options } });
  return { folder, options, lake, catalog: lake.catalog("PROD") };
}

describe("a name in SQL", () => {
  test("is a catalog's table only where a table can stand", async () => {
    const { lake, catalog } = await sqliteCatalog();
    const schema = "id INT, shop STRUCT(orders INT), ts TIMESTAMP, name VARCHAR";
    await catalog.createTable("shop.orders", { schema });
    await catalog.createTable('shop.eu."a.b c"', { from: [{ id: 2 }] });
    await lake.execute(
      "INSERT INTO prod.shop.orders (id, shop, ts, name) VALUES (1, {orders: 5}, '2026-01-01', ' x')",
    );
    await lake.execute(
      `MERGE INTO prod.shop.orders USING prod.shop.eu.\`a.b c\` ON orders.id = "a.b c".id
      WHEN NOT MATCHED THEN INSERT (id) VALUES ("a.b c".id)`,
      { dialect: "duckdb" },
    );
    await lake.execute(
      "UPDATE prod.shop.orders prod SET prod.shop.orders = prod.shop.orders + 1 WHERE id = 1",
    );
    const values = async (text: string, options = {}) =>
      (await lake.query(text, options)).flatMap(Object.values);
    expect(
      await values(`SELECT prod.shop.orders, extract(year FROM prod.ts), trim(BOTH FROM prod.name), 1 IS DISTINCT FROM prod.shop.orders
        FROM prod.shop.orders AS prod WHERE id = 1 ORDER BY prod.id, prod.shop.orders`),
    ).toEqual([6, 2026n, "x", true]);
    expect(
      await values(
        `SELECT count(*) FROM (prod.shop.orders JOIN prod.shop.eu."a.b c" USING (id)), prod.shop.orders b
        JOIN prod.shop.orders VERSION AS OF 1 c ON coalesce(b.id, b.shop.orders) = c.id, shop.orders d, shop.eu."a.b c" e`,
        { catalog: "prod" },
      ),
    ).toEqual([2n]);
    expect(await values("SELECT orders.id FROM prod.shop.orders VERSION AS OF 1")).toEqual([1]);
    expect(await values("SELECT count(*) >= 0 FROM information_schema.tables")).toEqual([true]);
    const orders = await catalog.openTable("shop.orders");
    await orders.delete({ where: sql`id IN (FROM prod.shop.eu."a.b c")` });
    expect(await collect(orders.scan({ columns: ["id"] }))).toEqual([{ id: 1 }]);
    expect([orders.name, await catalog.listTables("shop.eu")]).toEqual([
      "prod.shop.orders",
      ['shop.eu."a.b c"'],
    ]);
  });

  test("that is the target's makes a lost race run the statement again", async () => {
    const { lake, catalog } = await sqliteCatalog();
    const table = await catalog.createTable("a.t", { from: [{ id: 1 }] });
    const staged = await lake.stage("INSERT INTO t SELECT max(id) + 1 FROM prod.a.t", {
      tables: { t: table },
    });
    await table.append([{ id: 5 }]);
    await staged.commit();
    expect(await lake.query("SELECT max(id) AS id FROM prod.a.t")).toEqual([{ id: 6n }]);
  });
});

test("bad names are refused, and leave nothing behind", async () => {
  const { folder, lake, catalog } = await sqliteCatalog();
  const create = (name: string, options = {}) => catalog.createTable(name, { schema: "id INT", ...options });
  for (const [call, code, cause] of [
    [() => create("orders"), "INVALID_OPTION", /lacks a namespace/],
    [() => create('"..".orders'), "INVALID_OPTION", /no name in a catalog/],
    [() => create("a.b/../../c"), "INVALID_OPTION", /no name/],
    [() => create('a."b'), "INVALID_OPTION", /no name such as/],
    [() => create("a.b", { format: "delta" }), "INVALID_OPTION", /"iceberg"/],
    [() => catalog.openTable("a.b"), "TABLE_NOT_FOUND", /prod\.a\.b/],
    [() => catalog.listTables("a"), "NAMESPACE_NOT_FOUND", /prod\.a/],
    [() => lake.query("FROM test.a.b"), "CATALOG_NOT_FOUND", /"test".*are: prod/],
    [() => lake.query("FROM a.b"), "TABLE_NOT_FOUND", /names no catalog/],
    [() => lake.execute('DELETE FROM prod."a/b".c'), "INVALID_OPTION", /no name in a catalog/],
    [
      () => lake.execute("DELETE FROM prod.a.b VERSION AS OF 1"),
      "INVALID_STATEMENT",
      /"prod\.a\.b VERSION AS OF 1" is not one/,
    ],
  ] as const)
    expectError(await rejectionOf(call()), InvalidInputError, code, cause);
  expect(await listFiles(folder)).toEqual([]);
});

test("a table's files go where its location and properties say, and its folder is not opened by path", async () => {
  const { folder, lake, catalog } = await sqliteCatalog();
  const properties = {
    "write.metadata.path": join(folder, "meta"),
    "write.metadata.compression-codec": "gzip",
  };
  await catalog.createTable("a.apart", { from: [{ id: 1 }], location: join(folder, "here"), properties });
  const plain = await catalog.createTable("a.plain", { schema: "id INT" });
  expect(
    (await listFiles(folder))
      .map((name) => name.replace(/[\da-f]{8}-[\da-f-]{27}|(?<=snap-)\d+/g, "*"))
      .sort(),
  ).toEqual([
    "catalog.db",
    "here/data/part-*-0.parquet",
    "meta/*-m0.avro",
    "meta/00000-*.gz.metadata.json",
    "meta/00001-*.gz.metadata.json",
    "meta/snap-*-1-*.avro",
    "warehouse/a/plain/metadata/00000-*.metadata.json",
  ]);
  expectError(
    await rejectionOf(lake.openTable(plain.location)),
    UnsupportedFeatureError,
    "UNSUPPORTED_FEATURE",
    /belongs to a catalog/,
  );
  const byPath = lake.createTable(join(folder, "t"), { format: "iceberg", schema: "id INT", properties });
  expectError(await rejectionOf(byPath), UnsupportedFeatureError, "UNSUPPORTED_FEATURE", /needs a catalog/);
  expect(existsSync(join(folder, "t"))).toBe(false);
  const { location } = await lake.createTable(join(folder, "warehouse/a/taken"), {
    format: "iceberg",
    schema: "id INT",
  });
  for (const [name, place] of [
    ["a.taken", undefined],
    ["a.other", location],
    ["a.twin", plain.location],
  ])
    expectError(
      await rejectionOf(catalog.createTable(name!, { schema: "id INT", location: place })),
      InvalidInputError,
      "TABLE_EXISTS",
    );
});

describe("settings", () => {
  test("of connect go before the environment's, and those before the file's", async () => {
    const file = {
      catalogs: { Prod: { uri: "file", token: "file", scope: "file" } },
      s3: { region: "file", pathStyle: true },
    };
    const env = {
      LAKEMERGE_CONFIG: await fileWith("config.json", `\uFEFF${JSON.stringify(file)}`),
      LAKEMERGE_CATALOG__PROD__TOKEN: "env",
      LAKEMERGE_CATALOG__PROD__SCOPE: "env",
      LAKEMERGE_CATALOG__MY_OWN__CLIENT_ID: "env",
    };
    expect(
      await loadConfig(
        { catalogs: { Prod: { scope: "given", uri: undefined } }, s3: { region: "given" } },
        env,
      ),
    ).toEqual({
      catalogs: [
        { name: "Prod", options: { uri: "file", token: "env", scope: "given" } },
        { name: "my_own", options: { clientId: "env" } },
      ],
      clouds: { s3: { region: "given", pathStyle: true }, gcs: {} },
      mirrors: {},
    });
  });

  test("that are wrong are named, and their secrets are not shown", async () => {
    const inFile = async (text: string) => loadConfig({ config: await fileWith("config.json", text) }, {});
    const uri = "https://127.0.0.1:1";
    const lake = await tempLake({
      catalogs: {
        bare: { token: "hunter2" },
        user: { uri: "https://me:hunter2@127.0.0.1:1" },
        both: { uri, token: "hunter2", clientSecret: "hunter2" },
        broken: { uri, token: "hunter2\nx" },
        mixed: { uri: "sqlite:///a.db", token: "hunter2" },
        memory: { uri: "sqlite:///:memory:" },
        slashed: { uri: "postgresql://127.0.0.1:1/hunter2@127.0.0.1/db" },
        unknown: { uri: "postgresql://127.0.0.1:1/db?targetServerType=primary" },
        split: { uri: "postgresql://127.0.0.1:1/db?password=a&hunter2" },
        unverifiable: { uri: "postgresql://127.0.0.1:1/db?sslmode=verify-ca" },
        mangled: { uri: "postgresql://me:hunter2/#@127.0.0.1:1/db" },
      },
    });
    const using = (name: string) => () => lake.catalog(name).listNamespaces();
    for (const [call, cause] of [
      [() => inFile('{"catalogs": {"a": {\n"token": hunter2}}}'), /config\.json is not valid JSON/],
      [() => inFile('{"catalogs": {"a": {"tokn": "hunter2"}}}'), /config\.json: "tokn" is not an option/],
      [() => inFile("null"), /must be an object/],
      [() => loadConfig({ config: "absent.json" }, {}), /Cannot read the config file.*absent\.json/],
      [() => loadConfig({}, { LAKEMERGE_CATALOG__A__TOKN: "hunter2" }), /A__TOKN names no option/],
      [() => loadConfig({ s3: { endpoint: "https://me:hunter2@host" } }, {}), /"endpoint" of s3/],
      [using("bare"), /"bare" needs a uri/],
      [using("user"), /without a user or password/],
      [using("both"), /only one of/],
      [using("broken"), /HTTP cannot carry/],
      [using("mixed"), /takes no token/],
      [using("memory"), /needs a file/],
      [using("slashed"), /special characters escaped/],
      [using("unknown"), /parameter "targetServerType" in its uri that is not supported/],
      [using("split"), /a parameter in its uri/],
      [using("unverifiable"), /needs a file in sslrootcert/],
      [using("mangled"), /special characters escaped/],
    ] as const) {
      const error = await rejectionOf(call());
      expectError(error, InvalidInputError, "INVALID_OPTION", cause);
      expect(inspect(error, { depth: 10 })).not.toContain("hunter2");
    }
    expect(inspect([lake, lake.catalog("both")], { depth: 10, showHidden: true })).not.toContain("hunter2");
  });
});

describeInFullRun("the CLI", () => {
  test("takes --catalog in every command", async () => {
    const { folder, options } = await sqliteCatalog();
    const [config, rows] = [join(folder, "config.json"), await fileWith("rows.csv", "id,name\n1,a\n2,b\n")];
    await writeFile(config, JSON.stringify({ catalogs: { prod: options } }));
    const run = async (...args: string[]) => {
      const { stdout } = await promisify(execFile)(process.execPath, [
        CLI,
        ...args,
        "--config",
        config,
        "--catalog",
        "prod",
        "--json",
      ]);
      return stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    };
    expect(await run("create", "shop.eu.orders", "--from", rows)).toMatchObject([
      { name: "prod.shop.eu.orders", rows: 2 },
    ]);
    expect(await run("upsert", "shop.eu.orders", rows, "--key", "id")).toMatchObject([{ updated: 2 }]);
    const tables = ["--table", "t=shop.eu.orders", "--table", `s=${rows}`];
    expect(await run("sql", "SELECT count(*) AS n FROM t, s, shop.eu.orders", ...tables)).toEqual([{ n: 8 }]);
    expect(await run("tables")).toEqual([{ table: "shop.eu.orders" }]);
  });
});

test("a vacuum spares a renamed table in its folder, though their version numbers interleave", async () => {
  const { folder, catalog } = await sqliteCatalog();
  await (await catalog.createTable("s.orders", { schema: "id INT" })).append([{ id: 1 }]);
  const database = new Libsql(join(folder, "catalog.db"));
  database.exec("UPDATE iceberg_tables SET table_name = 'renamed'");
  database.close();
  for (const name of await listFiles(join(folder, "warehouse")))
    await utimes(join(folder, "warehouse", name), 0, 0);
  const properties = {
    "write.metadata.previous-versions-max": "1",
    "write.metadata.delete-after-commit.enabled": "false",
  };
  // As other engines do, which do not look whether the folder is taken.
  const [own, aside] = [join(folder, "warehouse/s/orders"), join(folder, "aside")];
  await rename(own, aside);
  const table = await catalog.createTable("s.orders", { schema: "id INT", properties });
  await cp(aside, own, { recursive: true, preserveTimestamps: true });
  for (const id of [2, 3, 4, 5]) await table.append([{ id }]);
  for (const options of [{}, { orphanGrace: "0" }])
    expect(await table.vacuum(options)).toMatchObject({
      filesDeleted: 0,
      leftovers: expect.arrayContaining([expect.objectContaining({ kind: "sharedFolder" })]),
    });
  expect(await (await catalog.openTable("s.renamed")).describe()).toMatchObject({ rows: 1 });
});
