import { present, UnsupportedFeatureError } from "../../errors.js";
import type { FormatContext } from "../../formats/format.js";
import { checkNewTable, icebergStore } from "../../formats/iceberg/iceberg.js";
import { VERSION_PROPERTY } from "../../formats/iceberg/metadata/format-version.js";
import { firstMetadata } from "../../formats/iceberg/metadata/metadata-updates.js";
import type { TableMetadata } from "../../formats/iceberg/metadata/metadata.js";
import { unbornKeeper } from "../../formats/iceberg/metadata/unborn.js";
import { storageLocation } from "../../storage/locations.js";
import type { S3Options } from "../../storage/s3/options.js";
import { recordedUri } from "../../storage/storage.js";
import { MASTER_KEY_ID } from "../../table/properties.js";
import type { FirstLoad, TableStore } from "../../table/snapshot.js";
import { getOrCreate } from "../../util/collections.js";
import type { CatalogOptions, TableCatalog, TableName } from "../catalog.js";
import { Grants } from "../grants.js";
import { badCatalog } from "../refusals.js";
import { qualifiedName } from "../table-names.js";
import { CatalogEntry } from "./catalog-entry.js";
import type { CatalogClient, CreateReply, Staged } from "./client.js";
import { refuseOccupied } from "./occupied.js";
import { RestClient } from "./rest.js";
import { SqlClient } from "./sql.js";

interface OpenedTable {
  readonly entry: CatalogEntry;
  readonly store: TableStore;
}

/** What a catalog must not decide for itself. Nessie ignores the first two. */
interface Asked {
  readonly version: number | undefined;
  readonly uri: string | undefined;
  readonly masterKeyId: string | undefined;
}

function refuseOthers(
  name: string,
  metadata: TableMetadata,
  { version, uri, masterKeyId }: Asked,
  isCreated: boolean,
): void {
  const folder = storageLocation(present(metadata.location));
  const differences = [
    version !== undefined && version !== metadata.formatVersion && `format version ${metadata.formatVersion}`,
    uri !== undefined && storageLocation(uri).replace(/\/+$/, "") !== folder && `the location ${folder}`,
    masterKeyId !== undefined &&
      masterKeyId !== metadata.properties.get(MASTER_KEY_ID) &&
      `no such ${MASTER_KEY_ID}`,
  ].filter(Boolean);
  if (differences.length === 0) return;
  throw new UnsupportedFeatureError(
    `The catalog ${isCreated ? "has created" : "would create"} ${name} with ${differences.join(" and ")}, which is not what was asked for` +
      (isCreated ? ". It has no rows. Use it as it is, or drop it" : ""),
  );
}

function icebergCatalog(context: FormatContext, catalog: string, client: CatalogClient): TableCatalog {
  const opened = new Map<string, OpenedTable>();
  const find = async (table: TableName): Promise<OpenedTable | undefined> => {
    const name = qualifiedName(catalog, table);
    const entry = opened.get(name)?.entry ?? new CatalogEntry(context, client, table, name);
    if (!(await entry.load())) return undefined;
    return getOrCreate(opened, name, () => ({ entry, store: icebergStore(context, entry) }));
  };
  const loadStaged = async (table: TableName, staged: Staged, load: FirstLoad): Promise<boolean> => {
    const { storage } = context;
    const name = qualifiedName(catalog, table);
    const { location, properties } = staged.metadata;
    const folders = [location, properties.get("write.data.path"), properties.get("write.metadata.path")];
    // No table is there yet to ask for further credentials.
    if (staged.storageConfig)
      new Grants(storage, name, () => Promise.resolve()).update(folders, staged.storageConfig);
    await load(
      icebergStore(context, unbornKeeper(storage, storageLocation(present(location)), name, staged)),
    );
    opened.delete(name);
    return true;
  };
  const create: TableCatalog["create"] = async (table, definition, location, load) => {
    const { ambient, storage } = context;
    const uri = location === undefined ? undefined : await recordedUri(storage, location);
    const masterKeyId = definition.properties.get(MASTER_KEY_ID);
    // Encryption needs version 3.
    const isVersionAsked =
      (definition.formatVersion ?? masterKeyId ?? definition.properties.get(VERSION_PROPERTY)) !== undefined;
    const formatVersion = isVersionAsked ? definition.formatVersion : client.formatVersion;
    const json = firstMetadata(uri ?? "file:///unplaced", { ...definition, formatVersion }, ambient);
    await checkNewTable(context, storageLocation(json.location ?? ""), json, qualifiedName(catalog, table));
    if (uri !== undefined) await refuseOccupied(storage, uri, true);
    const asked = { version: isVersionAsked ? json["format-version"] : undefined, uri, masterKeyId };
    const staged = load && (await client.stage(table, json, uri));
    if (load && staged && "publish" in staged) {
      refuseOthers(qualifiedName(catalog, table), staged.metadata, asked, false);
      return loadStaged(table, staged, load);
    }
    const reply = (staged as CreateReply | undefined) ?? (await client.create(table, json, uri));
    if (typeof reply === "object") return create(table, definition, reply.location, load);
    const made = reply && (isVersionAsked || uri !== undefined || load) ? await find(table) : undefined;
    if (made) refuseOthers(made.entry.name, (await made.entry.newest()).metadata, asked, true);
    if (made) await load?.(made.store);
    return reply;
  };
  return {
    format: "iceberg",
    find: async (table) => (await find(table))?.store,
    create,
    drop: (table, purges) => client.drop(table, purges),
    rename: (table, to) => client.rename(table, to),
    dropNamespace: (namespace) => client.dropNamespace(namespace),
    createNamespace: (namespace) => client.createNamespace(namespace),
    namespaces: (parent) => client.namespaces(parent),
    tables: (namespace) => client.tables(namespace),
    close: () => client.close(),
  };
}

const REST_OPTIONS = [
  "token",
  "clientId",
  "clientSecret",
  "tokenUri",
  "scope",
  "signingName",
  "signingRegion",
  "headers",
] as const;
const SQL_OPTIONS = ["catalogName", "password"] as const;

export function openCatalog(
  context: FormatContext,
  name: string,
  options: CatalogOptions,
  s3: S3Options,
  folder: string,
): TableCatalog {
  const { uri = "" } = options;
  const isRest = /^https?:\/\//i.test(uri);
  if (!isRest && !/^(jdbc:)?(sqlite|postgres(ql)?)(\+\w+)?:/i.test(uri))
    throw badCatalog(name, "needs a uri that starts with https://, http://, sqlite: or postgresql://");
  const foreign = (isRest ? SQL_OPTIONS : REST_OPTIONS).find((option) => options[option] !== undefined);
  if (foreign) throw badCatalog(name, `is a ${isRest ? "REST" : "SQL"} catalog, which takes no ${foreign}`);
  const client = isRest
    ? new RestClient(context.ambient, name, { ...options, uri }, s3)
    : new SqlClient(context, name, { ...options, uri, folder });
  return icebergCatalog(context, name, client);
}
