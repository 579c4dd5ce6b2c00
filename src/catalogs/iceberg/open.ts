import { UnsupportedFeatureError } from "../../errors.js";
import type { FormatContext } from "../../formats/format.js";
import { checkNewTable, icebergStore } from "../../formats/iceberg/iceberg.js";
import { VERSION_PROPERTY } from "../../formats/iceberg/metadata/format-version.js";
import { firstMetadata } from "../../formats/iceberg/metadata/metadata-updates.js";
import { storageLocation } from "../../storage/locations.js";
import type { S3Options } from "../../storage/s3/options.js";
import { recordedUri } from "../../storage/storage.js";
import type { TableStore } from "../../table/snapshot.js";
import { getOrCreate } from "../../util/collections.js";
import type { CatalogOptions, TableCatalog, TableName } from "../catalog.js";
import { badCatalog } from "../refusals.js";
import { qualifiedName } from "../table-names.js";
import { CatalogEntry } from "./catalog-entry.js";
import type { CatalogClient } from "./client.js";
import { refuseOccupied } from "./occupied.js";
import { RestClient } from "./rest.js";
import { SqlClient } from "./sql.js";

interface OpenedTable {
  readonly entry: CatalogEntry;
  readonly store: TableStore;
}

/** Nessie ignores both. */
async function checkAsAsked(
  entry: CatalogEntry,
  version: number | undefined,
  uri: string | undefined,
): Promise<void> {
  const { metadata, paths } = await entry.newest();
  const differences = [
    version !== undefined && version !== metadata.formatVersion && `format version ${metadata.formatVersion}`,
    uri !== undefined &&
      storageLocation(uri).replace(/\/+$/, "") !== paths.folder &&
      `the location ${paths.folder}`,
  ].filter(Boolean);
  if (differences.length === 0) return;
  throw new UnsupportedFeatureError(
    `The catalog has created ${entry.name} with ${differences.join(" and ")}, which is not what was asked for. ` +
      "It has no rows. Use it as it is, or drop it with another tool",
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
  const create: TableCatalog["create"] = async (table, definition, location) => {
    const { ambient, storage } = context;
    const uri = location === undefined ? undefined : await recordedUri(storage, location);
    const isVersionAsked =
      definition.formatVersion !== undefined || definition.properties.has(VERSION_PROPERTY);
    const formatVersion = isVersionAsked ? definition.formatVersion : client.formatVersion;
    const json = firstMetadata(uri ?? "file:///unplaced", { ...definition, formatVersion }, ambient);
    checkNewTable(storageLocation(json.location ?? ""), json);
    if (uri !== undefined) await refuseOccupied(storage, uri, true);
    const reply = await client.create(table, json, uri);
    if (typeof reply === "object") return create(table, definition, reply.location);
    const made = reply && (isVersionAsked || uri !== undefined) ? await find(table) : undefined;
    if (made) await checkAsAsked(made.entry, isVersionAsked ? json["format-version"] : undefined, uri);
    return reply;
  };
  return {
    format: "iceberg",
    find: async (table) => (await find(table))?.store,
    create,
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
): TableCatalog {
  const { uri = "" } = options;
  const isRest = /^https?:\/\//i.test(uri);
  if (!isRest && !/^(jdbc:)?(sqlite|postgres(ql)?)(\+\w+)?:/i.test(uri))
    throw badCatalog(name, "needs a uri that starts with https://, http://, sqlite: or postgresql://");
  const foreign = (isRest ? SQL_OPTIONS : REST_OPTIONS).find((option) => options[option] !== undefined);
  if (foreign) throw badCatalog(name, `is a ${isRest ? "REST" : "SQL"} catalog, which takes no ${foreign}`);
  const client = isRest
    ? new RestClient(context.ambient, name, { ...options, uri }, s3)
    : new SqlClient(context, name, { ...options, uri });
  return icebergCatalog(context, name, client);
}
