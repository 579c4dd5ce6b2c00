// What each kind of catalog must do. The rest is the same for all.
import type { LakemergeError } from "../../errors.js";
import type { MetadataJson, TableMetadata } from "../../formats/iceberg/metadata/metadata.js";
import type { MetadataFile } from "../../formats/iceberg/metadata/metadata-file.js";
import type { StagedTable } from "../../formats/iceberg/metadata/unborn.js";
import type { OwnedFiles } from "../../storage/owned-files.js";
import type { TableCatalog, TableName } from "../catalog.js";
import type { StorageConfig } from "../grants.js";

export interface LoadedTable {
  /** Of its metadata file. A REST catalog may keep none. */
  readonly path: string | undefined;
  /** Differs between any two versions. */
  readonly digest: string;
  readonly storageConfig?: StorageConfig;
  read(): Promise<TableMetadata>;
}

export type CommitReply =
  | { readonly status: "applied" }
  /** `error` is for the user, unless the table turns out to have changed. */
  | { readonly status: "refused"; readonly reason: string; readonly error?: LakemergeError }
  | { readonly status: "unclear"; readonly reason: string };

/** One commit. It may be sent again, since it holds only while the table is as it was. */
export interface CommitRequest {
  /** Of the metadata file, if it is we who write it. */
  readonly path?: string;
  /** A throw means that this try had no effect. */
  send(): Promise<CommitReply>;
}

/** Whether the table is ours and not another writer's. Or the location to give, if the catalog chooses none. */
export type CreateReply = boolean | { readonly location: string };

export interface Staged extends StagedTable {
  readonly storageConfig?: StorageConfig;
}

export interface CatalogClient extends Omit<TableCatalog, "format" | "find" | "create"> {
  /** For new tables, where the catalog's usual readers lack our own default. */
  readonly formatVersion?: number;
  /** With `renews`, credentials are asked for even if the table is unchanged. */
  load(table: TableName, renews?: boolean): Promise<LoadedTable | undefined>;
  propose(
    table: TableName,
    base: MetadataFile,
    next: TableMetadata,
    files: OwnedFiles,
  ): Promise<CommitRequest>;
  /** Without a `location` the catalog chooses one, whatever `first` says. */
  create(table: TableName, first: MetadataJson, location: string | undefined): Promise<CreateReply>;
  /** The like, for a table that appears only with its first commit. Undefined if the catalog stages none. */
  stage(
    table: TableName,
    first: MetadataJson,
    location: string | undefined,
  ): Promise<Staged | Exclude<CreateReply, true> | undefined>;
}
