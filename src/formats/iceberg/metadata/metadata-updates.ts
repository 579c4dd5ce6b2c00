// The metadata documents that we write: a table's first, and the one after a commit.
import { present, UnsupportedFeatureError } from "../../../errors.js";
import type { Txn } from "../../../table/change-set.js";
import type { TableDefinition } from "../../../table/definition.js";
import { byFieldId, columnListText, INDEX_BY } from "../../../table/index-key.js";
import { allFields } from "../../../table/schema.js";
import type { Ambient } from "../../../util/ambient.js";
import { optionalBigInt, toBigInt } from "../../../util/json.js";
import { txnPrefix, withHead } from "./branches.js";
import { checkFitsVersion, VERSION_PROPERTY, writableVersion } from "./format-version.js";
import {
  DEFAULT_FORMAT_VERSION,
  type EncryptedKeyJson,
  MAIN_BRANCH,
  type MetadataJson,
  type SnapshotJson,
  type TableMetadata,
} from "./metadata.js";
import { FIRST_PARTITION_FIELD_ID, printSpec } from "./partition-spec.js";
import { keyFieldIds, printSchema } from "./print-schema.js";
import { NEW_TABLE_PROPERTIES, writeSettings } from "./settings.js";

export function refuseDeltaRules({ checks, clusterBy }: TableDefinition): void {
  if (checks.length > 0) throw new UnsupportedFeatureError("Iceberg has no CHECK constraints");
  if (clusterBy.length > 0)
    throw new UnsupportedFeatureError("Iceberg has no clustering columns; use partitionBy");
}

export function firstMetadata(uri: string, definition: TableDefinition, ambient: Ambient): MetadataJson {
  const { schema, partitioning } = definition;
  const properties = new Map([...NEW_TABLE_PROPERTIES, ...definition.properties]);
  const version = writableVersion(
    definition.formatVersion ?? properties.get(VERSION_PROPERTY) ?? DEFAULT_FORMAT_VERSION,
  );
  properties.delete(VERSION_PROPERTY);
  if (definition.indexBy) properties.set(INDEX_BY, columnListText(schema, definition.indexBy, byFieldId));
  checkFitsVersion(schema, version);
  refuseDeltaRules(definition);
  return {
    "format-version": version,
    "table-uuid": ambient.uuid(),
    location: uri,
    "last-sequence-number": 0,
    "last-updated-ms": ambient.nowMs(),
    "last-column-id": allFields(schema).reduce((last, field) => Math.max(last, field.id), 0),
    "current-schema-id": 0,
    schemas: [printSchema(0, schema, keyFieldIds(schema, definition.key))],
    "default-spec-id": 0,
    "partition-specs": [printSpec(partitioning, schema)],
    "last-partition-id": FIRST_PARTITION_FIELD_ID + partitioning.length - 1,
    "default-sort-order-id": 0,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    properties: Object.fromEntries(properties),
    ...(version >= 3 && { "next-row-id": 0 }),
    refs: {},
    snapshots: [],
    "snapshot-log": [],
    "metadata-log": [],
  };
}

export interface MetadataUpdate {
  /** It becomes the head of the branch. */
  readonly snapshot: SnapshotJson | undefined;
  /** Those that come with it. */
  readonly encryptionKeys?: readonly EncryptedKeyJson[];
  readonly branch: string;
  readonly txn: Txn | undefined;
  readonly timeMs: number;
}

function withSnapshot(
  { json, nextRowId, formatVersion }: TableMetadata,
  branch: string,
  snapshot: SnapshotJson,
): MetadataJson {
  return {
    ...withHead(json, branch, snapshot["snapshot-id"]),
    "last-sequence-number": snapshot["sequence-number"],
    ...(formatVersion >= 3 && { "next-row-id": nextRowId + toBigInt(present(snapshot["added-rows"])) }),
    snapshots: [...(json.snapshots ?? []), snapshot],
  };
}

export function nextMetadata(
  base: TableMetadata,
  basePath: string,
  { snapshot, encryptionKeys, branch, txn, timeMs }: MetadataUpdate,
): MetadataJson {
  const json = snapshot ? withSnapshot(base, branch, snapshot) : base.json;
  const metadataLog = [
    ...(json["metadata-log"] ?? []),
    { "timestamp-ms": base.lastUpdatedMs, "metadata-file": basePath },
  ];
  const mainId = optionalBigInt(json.refs?.[MAIN_BRANCH]?.["snapshot-id"]);
  const movesMain = mainId !== undefined && mainId !== base.snapshotLog.at(-1)?.id;
  return {
    ...json,
    ...(encryptionKeys && { "encryption-keys": [...(json["encryption-keys"] ?? []), ...encryptionKeys] }),
    "last-updated-ms": timeMs,
    properties: { ...json.properties, ...(txn && { [txnPrefix(branch) + txn.appId]: String(txn.version) }) },
    "snapshot-log": [
      ...(json["snapshot-log"] ?? []),
      ...(movesMain ? [{ "timestamp-ms": timeMs, "snapshot-id": mainId }] : []),
    ],
    "metadata-log": metadataLog.slice(-writeSettings(base.properties).metadataLogLength),
  };
}
