// The one gate before a write: what the table asks of writers, and whether we can honour it.
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import { FEED_COLUMNS } from "../../table/feed.js";
import { findNamed } from "../../table/schema.js";
import type { WriteIntent, WriteLayout, WriteMode } from "../../table/snapshot.js";
import { allowsVectors, assertKnownToWriter } from "./features.js";
import { compression, isOn, targetFileSizeBytes } from "./settings.js";
import type { TableShape } from "./table-shape.js";

function* unhonouredProperties({ properties }: TableShape): Generator<string> {
  for (const [key, value] of properties) {
    if (/^delta\.enableIcebergCompatV\d+$/.test(key) && isOn(properties, key)) yield `icebergCompat (${key})`;
    if (key === "delta.universalFormat.enabledFormats" && value !== "") yield `UniForm (${key})`;
  }
}

function* unhonouredColumns(shape: TableShape): Generator<string> {
  const { notes, unclearLengths, partitioning, schema } = shape;
  for (const { name, metadata } of notes.values()) {
    if ("__COLLATIONS" in metadata) yield `a collation ("${name}")`;
  }
  for (const name of unclearLengths) yield `char or varchar lengths that do not fit the type ("${name}")`;
  if (partitioning.length === schema.length) yield "only partition columns";
}

function keepsChangeFiles({ schema, properties }: TableShape): boolean {
  if (!isOn(properties, "delta.enableChangeDataFeed")) return false;
  const reserved = FEED_COLUMNS.find((name) => findNamed(schema, name));
  if (reserved === undefined) return true;
  throw new InvalidInputError(
    "INVALID_SCHEMA",
    `The column name "${reserved}" is reserved in a Delta table with a change feed`,
  );
}

function modeOf({ root, protocol, properties }: TableShape, intent: WriteIntent): WriteMode {
  const { operation, mode, changesRows } = intent;
  if (changesRows && operation !== "COMPACT" && isOn(properties, "delta.appendOnly")) {
    throw new InvalidInputError(
      "APPEND_ONLY",
      `${root} is append-only (delta.appendOnly), so ${operation} cannot change its rows`,
    );
  }
  if (allowsVectors(protocol, properties)) return mode ?? "merge-on-read";
  if (mode !== "merge-on-read" || !changesRows) return "copy-on-write";
  throw new UnsupportedFeatureError(
    `Merge-on-read needs deletion vectors, which ${root} does not have. Set delta.enableDeletionVectors = true`,
  );
}

export function writeLayout(shape: TableShape, intent: WriteIntent): WriteLayout {
  assertKnownToWriter(shape.protocol);
  const unhonoured = [...unhonouredProperties(shape), ...unhonouredColumns(shape)];
  if (unhonoured.length > 0) {
    throw new UnsupportedFeatureError(
      `Writing to a Delta table with ${unhonoured.join(", ")} is not supported`,
    );
  }
  return {
    folder: shape.root,
    schema: shape.schema,
    partitioning: shape.partitioning,
    storesPartitionColumns: false,
    storesFieldIds: shape.mapping !== "none",
    lineage: shape.lineage,
    compression: compression(shape.properties),
    compressionLevel: undefined,
    targetFileSizeBytes: targetFileSizeBytes(shape.properties),
    mode: modeOf(shape, intent),
    changeFolder:
      keepsChangeFiles(shape) && intent.operation !== "COMPACT" ? `${shape.root}/_change_data` : undefined,
  };
}
