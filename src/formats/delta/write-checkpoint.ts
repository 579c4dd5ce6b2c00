// Classic single-file checkpoints, which every protocol allows.
import { printJson } from "../../table/json.js";
import { booleanProperty } from "../../table/properties.js";
import { type DataType, type Field, newField } from "../../table/schema.js";
import type { FormatContext } from "../format.js";
import { type Action, propertiesOf } from "./actions.js";
import { listsFeature } from "./features.js";
import { checkpointLocation, logFolder } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { checkpointInterval, isOn, tombstoneRetentionMs } from "./settings.js";
import type { TableShape } from "./table-shape.js";

function fieldsOf(types: Record<string, DataType>): Field[] {
  return Object.entries(types).map(([name, type]) => newField(name, type));
}

function struct(types: Record<string, DataType>): DataType {
  return { kind: "struct", fields: fieldsOf(types) };
}

const TEXT: DataType = { kind: "string" };
const INT: DataType = { kind: "int" };
const LONG: DataType = { kind: "long" };
const FLAG: DataType = { kind: "boolean" };
const TEXT_LIST: DataType = { kind: "list", element: newField("element", TEXT) };
const TEXT_MAP: DataType = { kind: "map", key: newField("key", TEXT, true), value: newField("value", TEXT) };

const FILE_FIELDS = {
  path: TEXT,
  partitionValues: TEXT_MAP,
  size: LONG,
  dataChange: FLAG,
  deletionVector: struct({
    storageType: TEXT,
    pathOrInlineDv: TEXT,
    offset: INT,
    sizeInBytes: INT,
    cardinality: LONG,
  }),
  baseRowId: LONG,
  defaultRowCommitVersion: LONG,
};

const CHECKPOINT_SCHEMA = fieldsOf({
  txn: struct({ appId: TEXT, version: LONG, lastUpdated: LONG }),
  add: struct({
    ...FILE_FIELDS,
    modificationTime: LONG,
    tags: TEXT_MAP,
    clusteringProvider: TEXT,
    stats: TEXT,
  }),
  remove: struct({ ...FILE_FIELDS, deletionTimestamp: LONG, extendedFileMetadata: FLAG }),
  metaData: struct({
    id: TEXT,
    name: TEXT,
    description: TEXT,
    format: struct({ provider: TEXT, options: TEXT_MAP }),
    schemaString: TEXT,
    partitionColumns: TEXT_LIST,
    configuration: TEXT_MAP,
    createdTime: LONG,
  }),
  protocol: struct({
    minReaderVersion: INT,
    minWriterVersion: INT,
    readerFeatures: TEXT_LIST,
    writerFeatures: TEXT_LIST,
  }),
  domainMetadata: struct({ domain: TEXT, configuration: TEXT, removed: FLAG }),
});

export function isCheckpointDue(shape: TableShape, version: number): boolean {
  return version % checkpointInterval(shape.properties) === 0 && allowsCheckpoints(shape);
}

/** Not if the table has rules for checkpoints that ours would break. */
export function allowsCheckpoints({ protocol, properties }: TableShape): boolean {
  return (
    !listsFeature(protocol, "checkpointProtection") &&
    !isOn(properties, "delta.checkpoint.writeStatsAsStruct") &&
    booleanProperty(properties, "delta.checkpoint.writeStatsAsJson", true)
  );
}

function* checkpointActions(state: LogState, nowMs: number): Generator<Action> {
  const metadata = state.metadata.action;
  const expiredBeforeMs = nowMs - tombstoneRetentionMs(propertiesOf(metadata));
  yield { protocol: state.protocol };
  // Other readers demand these fields, which a commit may leave out.
  yield {
    metaData: {
      ...metadata,
      format: { provider: "parquet", options: metadata.format?.options ?? {} },
      partitionColumns: metadata.partitionColumns ?? [],
      configuration: metadata.configuration ?? {},
    },
  };
  for (const txn of state.transactions.values()) yield { txn };
  for (const domainMetadata of state.domains.values()) yield { domainMetadata };
  for (const { action } of state.files.values()) {
    yield { add: { ...action, partitionValues: action.partitionValues ?? {}, dataChange: false } };
  }
  for (const remove of state.tombstones.values()) {
    if ((remove.deletionTimestamp ?? 0) > expiredBeforeMs) yield { remove: { ...remove, dataChange: false } };
  }
}

export async function writeCheckpoint(
  { storage, parquet, ambient }: FormatContext,
  state: LogState,
  { isNewest } = { isNewest: true },
): Promise<void> {
  const { root, version } = state;
  const rows = Array.from(checkpointActions(state, ambient.nowMs()), (action) => printJson(action));
  const bytes = await parquet.encode(CHECKPOINT_SCHEMA, rows);
  if (!(await storage.createIfAbsent(checkpointLocation(root, version), bytes)) || !isNewest) return;
  const hint = { version, size: rows.length, sizeInBytes: bytes.length, numOfAddFiles: state.files.size };
  await storage.replace(`${logFolder(root)}/_last_checkpoint`, Buffer.from(`${JSON.stringify(hint)}\n`));
}
