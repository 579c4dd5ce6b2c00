// The storages and catalogs that a table can be in, and how each engine reaches it there.
import path from "node:path";
import { inspect } from "node:util";
import { expect, inject, onTestFinished } from "vitest";
import { connectWith } from "../../src/api/lake.js";
import type { CatalogOptions, ConnectOptions, CreateTableOptions, Lake, Row } from "../../src/index.js";
import { rejectionOf } from "../../test/support/tables.js";
import { ACCOUNT_KEY } from "../servers/azurite.js";
import { BUCKET, ROOT_KEYS } from "../servers/minio.js";
import { PG_PASSWORD, PG_USER } from "../servers/postgres.js";
import { startProxy } from "../servers/proxy.js";
import { s3Properties } from "../servers/rest-catalog.js";
import { request, spark } from "./peers.js";
import { byId } from "./shared-table.js";
import { AZURITE, FAKE_GCS, GCS_TOKEN, MINIO, servers, type Store, storeOf, STORES } from "./stores.js";

export { minio, objectsIn, putObject, S3, servers } from "./stores.js";

const SQLITE_FILE = path.join(inject("warehouse"), "catalog.db");

export const CATALOGS = {
  rest: { uri: servers.rest },
  // As SQLAlchemy spells it.
  postgres: { uri: servers.postgres.replace(":", "+psycopg2:"), warehouse: `s3://${BUCKET}/postgres` },
  sqlite: { uri: `sqlite:///${SQLITE_FILE}`, warehouse: path.join(inject("warehouse"), "sqlite") },
  nessie: { uri: servers.nessie },
  main: { type: "unity", uri: servers.unity, token: "unity-token-of-the-tests" },
} satisfies Record<string, CatalogOptions>;

export type CatalogName = keyof typeof CATALOGS;

export const CONNECT: ConnectOptions = Object.assign(
  { catalogs: CATALOGS },
  ...STORES.map((store) => store.options()),
);

export const DELTA_RS_S3 = MINIO.deltaRs;
export const PYICEBERG_S3 = MINIO.pyIceberg;

export interface Place {
  readonly label: string;
  readonly format: CreateTableOptions["format"];
  readonly catalog?: CatalogName;
  /** Of a table without a catalog. By default MinIO. */
  readonly store?: Store;
}

export const S3_PLACES: readonly Place[] = [
  { label: "Iceberg on S3", format: "iceberg" },
  { label: "Delta on S3", format: "delta" },
];
export const OTHER_CLOUD_PLACES = [
  { label: "Iceberg on Azure", format: "iceberg", store: AZURITE },
  { label: "Delta on Azure", format: "delta", store: AZURITE },
  { label: "Delta on GCS", format: "delta", store: FAKE_GCS },
  { label: "Iceberg on GCS", format: "iceberg", store: FAKE_GCS },
] as const;
/** It shows only the newest snapshot, and deletes files itself. */
export const NESSIE_PLACE: Place = { label: "Nessie", format: "iceberg", catalog: "nessie" };
export const UNITY_PLACE: Place = { label: "Unity Catalog", format: "delta", catalog: "main" };
export const CATALOG_PLACES = [
  { label: "a REST catalog", format: "iceberg", catalog: "rest" },
  { label: "a PostgreSQL catalog", format: "iceberg", catalog: "postgres" },
  { label: "a SQLite catalog", format: "iceberg", catalog: "sqlite" },
] as const;

/** It shares no commit queue with the others, as if it were in a process of its own. */
export async function remoteLake(options: ConnectOptions = {}) {
  const lake = await connectWith({ threads: 2, ...CONNECT, ...options }, { writerGroup: {} });
  onTestFinished(() => lake.close());
  return lake;
}

/** Neither the error nor anything that hangs on it shows a secret. */
export async function failureOf(call: Promise<unknown>, ...secrets: string[]) {
  const error = await rejectionOf(call);
  const shown = inspect(error, { depth: 10, showHidden: true });
  for (const secret of [
    ROOT_KEYS.secretAccessKey,
    PG_PASSWORD,
    ACCOUNT_KEY,
    GCS_TOKEN,
    CATALOGS.main.token,
    ...secrets,
  ])
    expect(shown).not.toContain(secret);
  return `${(error as { code?: string }).code}: ${error.message}`;
}

export async function proxyTo(target: string) {
  const proxy = await startProxy(target);
  onTestFinished(() => proxy.close());
  return proxy;
}

let count = 0;

export function freshName() {
  return `t${++count}_${process.pid}`;
}

/** As PyIceberg or delta-rs reads the table in a folder of an object store. */
export function peerRowsAt(location: string, format: Place["format"]) {
  const { deltaRs, pyIceberg: properties } = storeOf(location)!;
  return format === "delta"
    ? request("deltaRs", { location, storage_options: deltaRs })
    : request("pyIceberg", { location, properties });
}

export function pyIceberg(catalog: CatalogName, action: string, table: string, rows?: object[]) {
  const properties = { ...CATALOGS[catalog], ...PYICEBERG_S3, type: catalog === "rest" ? "rest" : "sql" };
  return request("pyIcebergCatalog", { catalog, properties, table, action, rows });
}

const inSpark = new Map<CatalogName, Promise<void>>();

async function defineInSpark(catalog: CatalogName) {
  if (catalog === "main") {
    await spark(`SET spark.sql.catalog.main = io.unitycatalog.spark.UCSingleCatalog`);
    for (const key of ["uri", "token"] as const)
      await spark(`SET spark.sql.catalog.main.${key} = ${CATALOGS.main[key]}`);
    return;
  }
  const { host, pathname } = new URL(servers.postgres);
  const own = {
    rest: { type: "rest" },
    nessie: { type: "rest" },
    postgres: {
      type: "jdbc",
      uri: `jdbc:postgresql://${host}${pathname}`,
      "jdbc.user": PG_USER,
      "jdbc.password": PG_PASSWORD,
    },
    sqlite: {
      type: "jdbc",
      uri: `jdbc:sqlite:${SQLITE_FILE}`,
      "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
    },
  }[catalog];
  const s3 = { "io-impl": "org.apache.iceberg.aws.s3.S3FileIO", ...s3Properties(servers.s3) };
  await spark(`SET spark.sql.catalog.${catalog} = org.apache.iceberg.spark.SparkCatalog`);
  for (const [key, value] of Object.entries({
    ...CATALOGS[catalog],
    ...s3,
    "cache-enabled": "false",
    ...own,
  }))
    await spark(`SET \`spark.sql.catalog.${catalog}.${key}\` = ${value}`);
}

export async function sparkWith(catalog: CatalogName, statement: string) {
  if (!inSpark.has(catalog)) inSpark.set(catalog, defineInSpark(catalog));
  await inSpark.get(catalog);
  return spark(statement);
}

/** A fresh name for a table in a place. */
export class PlacedTable {
  /** For `createTable` and `openTable`. */
  readonly name: string;
  readonly sql: string;

  constructor(readonly place: Place) {
    // With what must be escaped in a request, and what must not be decoded in a log.
    this.name = place.catalog
      ? `shop.${freshName()}`
      : `${(place.store ?? MINIO).root}/by-path/a+b=é/${freshName()}`;
    this.sql = place.catalog ? `${place.catalog}.${this.name}` : `'${this.name}'`;
  }

  create(lake: Lake, options: Omit<CreateTableOptions, "format">) {
    const { catalog, format } = this.place;
    return catalog
      ? lake.catalog(catalog).createTable(this.name, options)
      : lake.createTable(this.name, { ...options, format });
  }

  open(lake: Lake) {
    return (this.place.catalog ? lake.catalog(this.place.catalog) : lake).openTable(this.name);
  }

  /** As PyIceberg or delta-rs reads them. Only Spark reads a catalog-managed table. */
  async peerRows(): Promise<Row[]> {
    const { catalog, format } = this.place;
    if (catalog === "main") return byId(await sparkWith(catalog, `SELECT * FROM ${this.sql}`));
    if (catalog === "nessie") {
      // Nessie would have PyIceberg sign through a library that is not installed.
      const answer = await fetch(
        `${servers.nessie}/v1/main/namespaces/${this.name.replace(".", "/tables/")}`,
      );
      return byId(await peerRowsAt((await answer.json())["metadata-location"], format));
    }
    return byId(await (catalog ? pyIceberg(catalog, "read", this.name) : peerRowsAt(this.name, format)));
  }
}
