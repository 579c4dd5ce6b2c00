// The metadata documents that we write: a table's first, and the one after a commit.
import { UnsupportedFeatureError } from "../../errors.js";
import type { Ambient } from "../../table/ambient.js";
import type { Txn } from "../../table/change-set.js";
import { toBigInt } from "../../table/json.js";
import { allFields } from "../../table/schema.js";
import type { TableDefinition } from "../../table/snapshot.js";
import {
  type MetadataJson,
  type SnapshotJson,
  type TableMetadata,
  WRITTEN_FORMAT_VERSION,
} from "./metadata.js";
import { FIRST_PARTITION_FIELD_ID, printSpec } from "./partition-spec.js";
import { printStruct } from "./schema-json.js";
import { NEW_TABLE_PROPERTIES, TXN_PREFIX, writeSettings } from "./settings.js";

export function firstMetadata(location: string, definition: TableDefinition, ambient: Ambient): MetadataJson {
  const { schema, partitioning } = definition;
  const properties = new Map([...NEW_TABLE_PROPERTIES, ...definition.properties]);
  // Spark's users name the version as a property, which is not stored as one.
  for (const version of [definition.formatVersion, properties.get("format-version")]) {
    if (version !== undefined && Number(version) !== WRITTEN_FORMAT_VERSION) {
      throw new UnsupportedFeatureError(
        `Creating a table of Iceberg format version ${version} is not supported; use 3`,
      );
    }
  }
  properties.delete("format-version");
  return {
    "format-version": WRITTEN_FORMAT_VERSION,
    "table-uuid": ambient.uuid(),
    location: `file://${location}`,
    "last-sequence-number": 0,
    "last-updated-ms": ambient.nowMs(),
    "last-column-id": allFields(schema).reduce((last, field) => Math.max(last, field.id), 0),
    "current-schema-id": 0,
    schemas: [{ "schema-id": 0, ...printStruct(schema) }],
    "default-spec-id": 0,
    "partition-specs": [printSpec(partitioning, schema)],
    "last-partition-id": FIRST_PARTITION_FIELD_ID + partitioning.length - 1,
    "default-sort-order-id": 0,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    properties: Object.fromEntries(properties),
    "next-row-id": 0,
    refs: {},
    snapshots: [],
    "snapshot-log": [],
    "metadata-log": [],
  };
}

export interface MetadataUpdate {
  /** It becomes the head of the main branch. */
  readonly snapshot: SnapshotJson;
  readonly txn: Txn | undefined;
}

export function nextMetadata(
  base: TableMetadata,
  basePath: string,
  { snapshot, txn }: MetadataUpdate,
): MetadataJson {
  const { json } = base;
  const { "snapshot-id": id, "timestamp-ms": time } = snapshot;
  const metadataLog = [
    ...(json["metadata-log"] ?? []),
    { "timestamp-ms": base.lastUpdatedMs, "metadata-file": basePath },
  ];
  return {
    ...json,
    "last-sequence-number": snapshot["sequence-number"],
    "last-updated-ms": time,
    "next-row-id": base.nextRowId + toBigInt(snapshot["added-rows"] ?? 0),
    // A property outlives the snapshot that set it, which a summary does not.
    properties: { ...json.properties, ...(txn && { [TXN_PREFIX + txn.appId]: String(txn.version) }) },
    "current-snapshot-id": id,
    refs: { ...json.refs, main: { ...json.refs?.main, "snapshot-id": id, type: "branch" } },
    snapshots: [...(json.snapshots ?? []), snapshot],
    "snapshot-log": [...(json["snapshot-log"] ?? []), { "timestamp-ms": time, "snapshot-id": id }],
    "metadata-log": metadataLog.slice(-writeSettings(base.properties).metadataLogLength),
  };
}
