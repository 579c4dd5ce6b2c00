// The storages and catalogs that a table can be in, and how each engine reaches it there.
import path from "node:path";
import { inspect } from "node:util";
import { ListObjectsV2Command, PutObjectCommand } from "@aws-sdk/client-s3";
import { expect, inject, onTestFinished } from "vitest";
import { connectWith } from "../../src/api/lake.js";
import type { CatalogOptions, ConnectOptions, CreateTableOptions, Lake, Row } from "../../src/index.js";
import { rejectionOf } from "../../test/support/tables.js";
import { BUCKET, REGION, ROOT_KEYS, s3Client } from "../servers/minio.js";
import { PG_PASSWORD, PG_USER } from "../servers/postgres.js";
import { startProxy } from "../servers/proxy.js";
import { s3Properties } from "../servers/rest-catalog.js";
import { request, spark } from "./peers.js";
import { byId } from "./shared-table.js";

export const servers = inject("servers");
export const minio = s3Client(servers.s3);

export const S3 = { endpoint: servers.s3, region: REGION, credentials: ROOT_KEYS };
const SQLITE_FILE = path.join(inject("warehouse"), "catalog.db");

export const CATALOGS = {
  rest: { uri: servers.rest },
  // As SQLAlchemy spells it.
  postgres: { uri: servers.postgres.replace(":", "+psycopg2:"), warehouse: `s3://${BUCKET}/postgres` },
  sqlite: { uri: `sqlite:///${SQLITE_FILE}`, warehouse: path.join(inject("warehouse"), "sqlite") },
} satisfies Record<string, CatalogOptions>;

export type CatalogName = keyof typeof CATALOGS;

export const CONNECT = { s3: S3, catalogs: CATALOGS };

export const DELTA_RS_S3 = {
  AWS_ENDPOINT_URL: servers.s3,
  AWS_ACCESS_KEY_ID: ROOT_KEYS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: ROOT_KEYS.secretAccessKey,
  AWS_REGION: REGION,
  AWS_ALLOW_HTTP: "true",
};

export const PYICEBERG_S3 = { ...s3Properties(servers.s3), "s3.region": REGION };

export interface Place {
  readonly label: string;
  readonly format: CreateTableOptions["format"];
  readonly catalog?: CatalogName;
}

export const S3_PLACES: readonly Place[] = [
  { label: "Iceberg on S3", format: "iceberg" },
  { label: "Delta on S3", format: "delta" },
];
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
  for (const secret of [ROOT_KEYS.secretAccessKey, PG_PASSWORD, ...secrets])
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

const keyOf = (location: string) => location.slice(`s3://${BUCKET}/`.length);

export async function putObject(location: string, Body: string | Uint8Array) {
  await minio.send(new PutObjectCommand({ Bucket: BUCKET, Key: keyOf(location), Body }));
  return location;
}

/** At most a thousand. */
export async function objectsIn(folder: string) {
  const { Contents = [] } = await minio.send(
    new ListObjectsV2Command({ Bucket: BUCKET, Prefix: `${keyOf(folder)}/` }),
  );
  return Contents.map(({ Key, Size }) => ({ key: String(Key), size: Number(Size) }));
}

export function pyIceberg(catalog: CatalogName, action: string, table: string, rows?: object[]) {
  const properties = { ...CATALOGS[catalog], ...PYICEBERG_S3, type: catalog === "rest" ? "rest" : "sql" };
  return request("pyIcebergCatalog", { catalog, properties, table, action, rows });
}

const inSpark = new Map<CatalogName, Promise<void>>();

async function defineInSpark(catalog: CatalogName) {
  const { host, pathname } = new URL(servers.postgres);
  const own = {
    rest: { type: "rest" },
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
    this.name = place.catalog ? `shop.${freshName()}` : `s3://${BUCKET}/by-path/a+b=é/${freshName()}`;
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

  /** As PyIceberg or delta-rs reads them. */
  async peerRows(): Promise<Row[]> {
    const { catalog, format } = this.place;
    const location = this.name;
    if (catalog) return byId(await pyIceberg(catalog, "read", location));
    return byId(
      await (format === "delta"
        ? request("deltaRs", { location, storage_options: DELTA_RS_S3 })
        : request("pyIceberg", { location, properties: PYICEBERG_S3 })),
    );
  }
}
