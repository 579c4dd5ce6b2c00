import type { TableDefinition } from "../table/definition.js";
import type { FirstLoad, TableFormat, TableStore } from "../table/snapshot.js";

/** An Iceberg catalog, whose `uri` says which kind, or Unity Catalog. */
export interface CatalogOptions {
  /** By default `"iceberg"`. */
  readonly type?: "iceberg" | "unity";
  /** `https://…` for REST and Unity; `sqlite:///catalog.db` or `postgresql://…` for SQL. It may come from the environment instead. */
  readonly uri?: string;
  /** REST: which of the server's warehouses. SQL: the folder for new tables. */
  readonly warehouse?: string;
  /** REST and Unity: a bearer token. */
  readonly token?: string;
  /** REST and Unity: OAuth2 client credentials. */
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** By default the catalog's own `v1/oauth/tokens`. */
  readonly tokenUri?: string;
  /** By default `"catalog"`, or `"PRINCIPAL_ROLE:ALL"` if the server calls that invalid. */
  readonly scope?: string;
  /** REST: signs requests with AWS credentials, for `"glue"` or `"s3tables"`. */
  readonly signingName?: string;
  /** By default the one in the host's name, or else AWS's usual setting. */
  readonly signingRegion?: string;
  /** REST and Unity: sent with every request. */
  readonly headers?: Readonly<Record<string, string>>;
  /** SQL and Unity: the catalog's name on the server, which other engines must share. By default its name here. */
  readonly catalogName?: string;
  /** PostgreSQL: in the place of one in the URI. */
  readonly password?: string;
}

export type Namespace = readonly string[];

export interface TableName {
  readonly namespace: Namespace;
  readonly name: string;
}

/** The tables of one catalog. */
export interface TableCatalog {
  /** That of all its tables. */
  readonly format: TableFormat;
  /** Undefined if there is no such table. */
  find(table: TableName): Promise<TableStore | undefined>;
  /** Makes the namespace too. Returns false if there is a table already. Without `load`, the table is empty. */
  create(
    table: TableName,
    definition: TableDefinition,
    location: string | undefined,
    load?: FirstLoad,
  ): Promise<boolean>;
  /** Whether dropping the table makes the catalog delete its files. */
  ownsFiles?(table: TableName): Promise<boolean>;
  /** Succeeds if it is gone. With `purges`, the catalog is asked to delete the files. */
  drop(table: TableName, purges: boolean): Promise<void>;
  /** Returns false if the new name is taken. */
  rename(table: TableName, to: TableName): Promise<boolean>;
  /** It must be there, and empty. */
  dropNamespace(namespace: Namespace): Promise<void>;
  /** Succeeds if it exists. */
  createNamespace(namespace: Namespace): Promise<void>;
  /** Those directly in `parent`, each with its whole name. */
  namespaces(parent: Namespace): Promise<Namespace[]>;
  tables(namespace: Namespace): Promise<string[]>;
  close(): Promise<void>;
}
