// What Unity Catalog says of a table.
import { damagedFile, UnsupportedFeatureError } from "../../errors.js";
import { type LogTail, stagedFolder } from "../../formats/delta/log-files.js";
import { storageLocation } from "../../storage/locations.js";
import type { TableName } from "../catalog.js";
import type { RestResponse } from "../http/transport.js";
import { qualifiedName } from "../table-names.js";
import { objectIn, objectsIn, type UnityApi } from "./api.js";

export interface TableInfo {
  readonly id: string;
  /** As storage spells it. */
  readonly location: string;
  /** Undefined unless it is catalog-managed. */
  readonly tail: LogTail | undefined;
  readonly isExternal: boolean;
  /** The kinds of maintenance that a catalog-managed table's clients may do. */
  readonly allowed: readonly unknown[];
}

export function folderOf(uri: string): string {
  const location = storageLocation(uri).replace(/\/+$/, "");
  // It is a URI, as Java's are.
  return /^file:/i.test(uri) ? decodeURIComponent(location) : location;
}

function tailOf(name: string, location: string, json: RestResponse["json"]): LogTail {
  const { "latest-table-version": newest, commits } = json;
  const listed = objectsIn(commits).toSorted((a, b) => Number(a.version) - Number(b.version));
  const isSound =
    typeof newest === "number" &&
    listed.every(
      ({ version, "file-name": file }, place) =>
        version === newest - listed.length + 1 + place && /^\d{20}\.[\w-]+\.json$/.test(String(file)),
    );
  if (!isSound)
    throw damagedFile(`The catalog's record of ${name}`, "its commits do not lead up to its newest version");
  const staged = listed.map(
    (commit) => [Number(commit.version), `${stagedFolder(location)}/${String(commit["file-name"])}`] as const,
  );
  return { newest, staged: new Map(staged) };
}

/** From the answer to a load, a create or a commit. Undefined if it is none. */
export function tableInfoOf(name: string, json: RestResponse["json"]): TableInfo | undefined {
  const { "table-uuid": id, location: uri, properties, "table-type": type } = objectIn(json.metadata);
  if (typeof id !== "string" || typeof uri !== "string") return undefined;
  const location = folderOf(uri);
  const isManaged = objectIn(properties)["delta.feature.catalogManaged"] === "supported";
  const allowed = json["allowed-maintenance-operations"];
  return {
    id,
    location,
    tail: isManaged ? tailOf(name, location, json) : undefined,
    isExternal: type === "EXTERNAL",
    allowed: Array.isArray(allowed) ? allowed : [],
  };
}

function olderInfoOf(name: string, json: RestResponse["json"]): TableInfo {
  const { table_id: id, storage_location: uri, table_type: type, data_source_format: format } = json;
  if (format !== "DELTA" || typeof uri !== "string" || !["MANAGED", "EXTERNAL"].includes(String(type))) {
    const kind = [type, format].filter((word) => typeof word === "string").join(", ");
    throw new UnsupportedFeatureError(
      `Only Delta tables are supported through Unity Catalog, and ${name} is none (${kind})`,
    );
  }
  return {
    id: String(id),
    location: folderOf(uri),
    tail: undefined,
    isExternal: type === "EXTERNAL",
    allowed: [],
  };
}

/** Undefined if there is no such table. */
export async function loadTable(api: UnityApi, table: TableName): Promise<TableInfo | undefined> {
  const name = qualifiedName(api.name, table);
  let answer = (await api.hasDeltaApi()) ? await api.call(api.tableRoute(table)) : undefined;
  if (answer?.status === 200) {
    const info = tableInfoOf(name, answer.json);
    if (info) return info;
  } else if (!answer || objectIn(answer.json.error).type === "UnsupportedTableFormatException") {
    answer = await api.call(["tables", [api.catalogName, ...table.namespace, table.name].join(".")]);
    if (answer.status === 200) return olderInfoOf(name, answer.json);
  }
  if (answer.status === 404) return undefined;
  throw api.transport.failure(`load ${name}`, answer);
}
