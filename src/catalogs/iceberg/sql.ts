// The two tables that Java's JdbcCatalog and PyIceberg's SqlCatalog keep.
import { resolve } from "node:path";
import { CommitUnknownError, messageOf, present } from "../../errors.js";
import type { FormatContext } from "../../formats/format.js";
import { metadataFolder } from "../../formats/iceberg/commit/write-layout.js";
import {
  type MetadataJson,
  parseMetadata,
  type TableMetadata,
} from "../../formats/iceberg/metadata/metadata.js";
import {
  decodeMetadata,
  encodeMetadata,
  type MetadataFile,
} from "../../formats/iceberg/metadata/metadata-file.js";
import { TablePaths } from "../../formats/iceberg/metadata/table-paths.js";
import { storageLocation } from "../../storage/locations.js";
import { maxAttempts, waitToRetry } from "../../storage/network.js";
import { OwnedFiles } from "../../storage/owned-files.js";
import { readTableFile, recordedUri, UnclearWriteError } from "../../storage/storage.js";
import type { CatalogOptions, Namespace, TableName } from "../catalog.js";
import { asUnknown, badCatalog, namespaceNotFound } from "../refusals.js";
import { qualifiedName } from "../table-names.js";
import type { CatalogClient, LoadedTable, CommitRequest, CommitReply, Staged } from "./client.js";
import type { Database, StatementResult } from "./database.js";
import { holdsMetadata, refuseOccupied } from "./occupied.js";

type SqlOptions = CatalogOptions & { readonly uri: string; readonly folder: string };
type Rows = StatementResult["rows"];

const LAYOUT = [
  `CREATE TABLE IF NOT EXISTS iceberg_tables (
    catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
    metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
    PRIMARY KEY (catalog_name, table_namespace, table_name))`,
  `CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
    catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
    property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
    PRIMARY KEY (catalog_name, namespace, property_key))`,
];

const IN_NAMESPACE = "catalog_name = $1 AND table_namespace = $2";
const IS_TABLE = `${IN_NAMESPACE} AND table_name = $3`;

/** The older layout has no `iceberg_type`, so rows are read whole and views are left out here. */
function onlyTables(rows: Rows): Rows {
  return rows.filter((row) => (row.iceberg_type ?? "TABLE") === "TABLE");
}

async function openDatabase(catalog: string, { uri, password, folder }: SqlOptions): Promise<Database> {
  return /^(jdbc:)?sqlite/i.test(uri)
    ? (await import("./sqlite.js")).openSqlite(catalog, uri, folder)
    : (await import("./postgres.js")).openPostgres(catalog, uri, password);
}

export class SqlClient implements CatalogClient {
  readonly #options: SqlOptions;
  #database: Promise<Database> | undefined;

  constructor(
    private readonly context: FormatContext,
    private readonly catalog: string,
    options: SqlOptions,
  ) {
    this.#options = options;
  }

  async load({ namespace, name }: TableName): Promise<LoadedTable | undefined> {
    const rows = await this.#select(`SELECT * FROM iceberg_tables WHERE ${IS_TABLE}`, namespace, name);
    const path = onlyTables(rows)[0]?.metadata_location;
    if (!path) return undefined;
    const location = storageLocation(path);
    return {
      path,
      digest: path,
      read: async () => decodeMetadata(location, await readTableFile(this.context.storage, location)),
    };
  }

  async propose(
    table: TableName,
    base: MetadataFile,
    next: TableMetadata,
    files: OwnedFiles,
  ): Promise<CommitRequest> {
    const path = await this.#writeMetadata(next, base.number + 1, files);
    const send = async (): Promise<CommitReply> => {
      try {
        const outcome = await this.#run(
          `UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4
           WHERE ${IS_TABLE} AND metadata_location = $4`,
          [table.namespace.join("."), table.name, base.path, path],
        );
        return outcome?.changed
          ? { status: "applied" }
          : { status: "refused", reason: "its row was not updated" };
      } catch (error) {
        if (error instanceof UnclearWriteError) return { status: "unclear", reason: error.message };
        throw error;
      }
    };
    return { path, send };
  }

  async create(table: TableName, first: MetadataJson, location: string | undefined): Promise<boolean> {
    return this.#register(table, (await this.stage(table, first, location)).metadata);
  }

  async stage(table: TableName, first: MetadataJson, location: string | undefined): Promise<Staged> {
    const metadata = parseMetadata({ ...first, location: location ?? (await this.#freeLocation(table)) });
    return { metadata, publish: (json) => this.#register(table, parseMetadata(json)) };
  }

  async #freeLocation(table: TableName): Promise<string> {
    const { storage, ambient } = this.context;
    const usual = await this.#defaultLocation(table);
    await refuseOccupied(storage, usual, false);
    return (await holdsMetadata(storage, usual)) ? `${usual}-${ambient.uuid()}` : usual;
  }

  async drop({ namespace, name }: TableName): Promise<void> {
    // The namespace may have had no row of its own.
    await this.#addNamespace(namespace);
    await this.#run(`DELETE FROM iceberg_tables WHERE ${IS_TABLE}`, [namespace.join("."), name]).catch(
      asUnknown,
    );
  }

  async rename({ namespace, name }: TableName, to: TableName): Promise<boolean> {
    await this.#namespacesFrom(to.namespace);
    await this.#addNamespace(namespace);
    const outcome = await this.#run(
      `UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE ${IS_TABLE}
       AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $6 AND table_name = $7)`,
      [namespace.join("."), name, to.namespace.join("."), to.name, to.namespace.join("."), to.name],
    ).catch(asUnknown);
    return Boolean(outcome?.changed);
  }

  async dropNamespace(namespace: Namespace): Promise<void> {
    await this.#run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2", [
      namespace.join("."),
    ]).catch(asUnknown);
  }

  async #register(table: TableName, metadata: TableMetadata): Promise<boolean> {
    const files = new OwnedFiles(this.context.storage);
    try {
      const path = await this.#writeMetadata(metadata, 0, files);
      await this.createNamespace(table.namespace);
      const isCreated = await this.#insertTable(table, path, metadata).catch((cause: unknown) => {
        files.release();
        const name = qualifiedName(this.catalog, table);
        if (!(cause instanceof UnclearWriteError)) throw cause;
        throw new CommitUnknownError(`${name} may or may not have been created. ${messageOf(cause)}`, {
          cause,
        });
      });
      if (isCreated) files.release();
      return isCreated;
    } finally {
      await files.discard();
    }
  }

  async createNamespace(namespace: Namespace): Promise<void> {
    const name = namespace.join(".");
    // Asked first, since one who may add rows need not be allowed to create tables.
    const names = await this.#namespaceNames();
    if (names?.includes(name)) return;
    const database = await this.#open();
    for (const statement of names ? [] : LAYOUT) await retryUnclearWrites(() => database.run(statement, []));
    await this.#addNamespace(namespace);
  }

  async #addNamespace(namespace: Namespace): Promise<void> {
    await retryUnclearWrites(() =>
      this.#run(
        `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
         VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`,
        [namespace.join(".")],
      ),
    );
  }

  async namespaces(parent: Namespace): Promise<Namespace[]> {
    const below = await this.#namespacesFrom(parent);
    const children = below
      .filter(({ length }) => length > parent.length)
      .map((parts) => parts.slice(0, parent.length + 1));
    return [...new Map(children.map((parts) => [parts.join("."), parts])).values()];
  }

  async tables(namespace: Namespace): Promise<string[]> {
    const rows = await this.#select(`SELECT * FROM iceberg_tables WHERE ${IN_NAMESPACE}`, namespace);
    if (rows.length === 0) await this.#namespacesFrom(namespace);
    return onlyTables(rows).flatMap((row) => row.table_name ?? []);
  }

  async close(): Promise<void> {
    await (await this.#database)?.close();
  }

  #open(): Promise<Database> {
    return (this.#database ??= openDatabase(this.catalog, this.#options));
  }

  /** `$1` is the catalog's name. */
  async #run(statement: string, values: readonly string[]): Promise<StatementResult | undefined> {
    return (await this.#open()).run(statement, [this.#options.catalogName ?? this.catalog, ...values]);
  }

  /** No rows if the database has no catalog yet. */
  async #select(statement: string, namespace: Namespace, ...values: string[]): Promise<Rows> {
    return (await this.#run(statement, [namespace.join("."), ...values]))?.rows ?? [];
  }

  /** Undefined if the database has no catalog yet. A table implies its namespace. */
  async #namespaceNames(): Promise<string[] | undefined> {
    const outcome = await this.#run(
      `SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1
       UNION SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1`,
      [],
    );
    return outcome?.rows.flatMap((row) => row.namespace ?? []);
  }

  async #namespacesFrom(parent: Namespace): Promise<Namespace[]> {
    const names = (await this.#namespaceNames()) ?? [];
    const prefix = parent.map((part) => `${part}.`).join("");
    const below = names.filter((name) => name !== "" && `${name}.`.startsWith(prefix));
    if (below.length === 0 && parent.length > 0) throw namespaceNotFound(this.catalog, parent);
    return below.map((name) => name.split("."));
  }

  async #defaultLocation({ namespace, name }: TableName): Promise<string> {
    const [row] = await this.#select(
      `SELECT property_value FROM iceberg_namespace_properties
       WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'`,
      namespace,
    );
    const own = row?.property_value;
    const root = own ?? this.#options.warehouse;
    if (!root) throw badCatalog(this.catalog, "has no warehouse, so a new table needs a location");
    const whole = /^\w{2,}:/.test(root) ? root : resolve(this.#options.folder, root);
    return [await recordedUri(this.context.storage, whole), ...(own ? [] : namespace), name].join("/");
  }

  async #writeMetadata(metadata: TableMetadata, number: number, files: OwnedFiles): Promise<string> {
    const paths = new TablePaths(storageLocation(present(metadata.location)), metadata);
    const { bytes, extension } = encodeMetadata(metadata.json, metadata.properties);
    const name = `${String(number).padStart(5, "0")}-${this.context.ambient.uuid()}${extension}`;
    const location = `${metadataFolder({ metadata, paths })}/${name}`;
    await files.write(location, bytes);
    return paths.record(location);
  }

  async #insertTable(table: TableName, path: string, { json }: TableMetadata): Promise<boolean> {
    const values = [table.namespace.join("."), table.name, path];
    const insert = (column: string, value: string): Promise<StatementResult | undefined> =>
      retryUnclearWrites(() =>
        this.#run(
          `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location${column})
           VALUES ($1, $2, $3, $4${value}) ON CONFLICT DO NOTHING`,
          values,
        ),
      );
    const outcome = await insert(", iceberg_type", ", 'TABLE'").catch((error: unknown) => {
      if (!messageOf(error).includes("iceberg_type")) throw error;
      return insert("", "");
    });
    // A try whose reply was lost may have made the row.
    return (
      Boolean(outcome?.changed) ||
      (await (await this.load(table))?.read())?.json["table-uuid"] === json["table-uuid"]
    );
  }
}

/** For a statement that may run twice. */
async function retryUnclearWrites<T>(run: () => Promise<T>): Promise<T> {
  let unclear: UnclearWriteError | undefined;
  for (let tries = 1; ; tries++) {
    try {
      return await run();
    } catch (error) {
      if (error instanceof UnclearWriteError) unclear = error;
      if (error !== unclear || tries === maxAttempts(true)) throw unclear ?? error;
      await waitToRetry(tries);
    }
  }
}
