// What it takes to connect, and to open or create a table.
import type { CatalogOptions } from "../../catalogs/catalog.js";
import type { KmsOption } from "../../kms/options.js";
import type { AzureOptions } from "../../storage/azure/options.js";
import type { GcsOptions } from "../../storage/gcs/options.js";
import type { S3Options } from "../../storage/s3/options.js";
import type { TableFormat } from "../../table/snapshot.js";
import type { Progress } from "../../tasks/progress.js";
import type { DialectOptions, Source } from "./values.js";

/** How `lake.openTable` finds a table's files. */
export interface OpenTableOptions {
  /** Takes the files of a copied or moved Iceberg table from its folder, and not from the location that it records. */
  readonly allowMoved?: boolean;
  /** The table's format. It must be given for a folder that holds the metadata of both. */
  readonly format?: TableFormat;
}

/** A lake's resources, and how it reaches object stores and catalogs. */
export interface ConnectOptions extends OpenTableOptions, DialectOptions {
  /** The format to take wherever a folder holds the metadata of both. Other tables open as what they are. */
  readonly format?: TableFormat;
  /** Such as `"2GB"`. Past it, work spills to `tempDir`. By default 80% of the machine's memory. */
  readonly memoryLimit?: string;
  /** Memory, beside `memoryLimit`, for the keys of tables that are upserted again and again. By default a quarter of it. */
  readonly keyIndexSize?: string;
  /** How much of the GPU's memory may hold keys, with `device: "gpu"`. By default `"2GB"`. */
  readonly gpuMemory?: string;
  /** By default one for each core. */
  readonly threads?: number;
  /** By default the system's temporary folder. */
  readonly tempDir?: string;
  /** How much of `tempDir` may hold parts of remote files. By default `"10GB"`, or half of what is free. */
  readonly cacheSize?: string;
  readonly s3?: S3Options;
  readonly azure?: AzureOptions;
  readonly gcs?: GcsOptions;
  /** The key service of encrypted Iceberg tables. */
  readonly kms?: KmsOption;
  /** By name. They add to those of the environment and the config file. */
  readonly catalogs?: Readonly<Record<string, CatalogOptions>>;
  /** A JSON file with `dialect`, `catalogs`, `s3`, `azure`, `gcs`, `kms` and `mirrors`. By default `LAKEMERGE_CONFIG`, or `~/.config/lakemerge/config.json`. */
  readonly config?: string;
}

/** A new table. It needs `schema`, `from` or both. */
export interface CreateTableOptions extends DialectOptions {
  readonly format: TableFormat;
  /** Column definitions, such as `"id BIGINT NOT NULL, name VARCHAR"`. */
  readonly schema?: string;
  /** Rows to load. Without `schema` they also give the columns. */
  readonly from?: Source;
  /** Columns and, for Iceberg, transforms such as `"day(ts)"` or `"bucket(16, id)"`. */
  readonly partitionBy?: readonly string[];
  /** Iceberg's format version: 2, 3 (the default), or 4, which is experimental. */
  readonly formatVersion?: number;
  readonly properties?: Readonly<Record<string, string>>;
  /** Makes Delta keep a change feed. Iceberg always has one. */
  readonly changeFeed?: boolean;
  /** Delta: the columns by which other engines are to cluster the rows. */
  readonly clusterBy?: readonly string[];
  /** The columns of the key index inside each data file. By default the `PRIMARY KEY`, and `[]` for no index. */
  readonly indexBy?: readonly string[];
  /** Opens the table if it exists. It then loads `from` only if the table's first load was cut off. */
  readonly ifNotExists?: boolean;
  /** Replaces any table that is there, in one commit. Its history and properties stay. */
  readonly replace?: boolean;
  /** Hears of the load of `from`. */
  readonly onProgress?: (progress: Progress) => void;
  readonly signal?: AbortSignal;
}

/** A new table in a catalog. */
export interface CatalogTableOptions extends Omit<CreateTableOptions, "format"> {
  /** By default the catalog's, which holds no other. */
  readonly format?: TableFormat;
  /** By default the catalog chooses. In Unity Catalog it makes the table an external one. */
  readonly location?: string;
}
