// The one gate before a write: what the table asks of writers, and whether we can honour it.
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import type { WriteIntent, WriteLayout } from "../../table/snapshot.js";
import { allowsVectors, assertKnownToWriter, listsFeature } from "./features.js";
import type { LogState } from "./log-state.js";
import { isOn, targetFileSizeBytes } from "./settings.js";
import type { TableShape } from "./table-shape.js";

/** By the key in a field's metadata that puts the feature to use. */
const COLUMN_FEATURES = Object.entries({
  "delta.invariants": "an invariant",
  "delta.generationExpression": "a generated column",
  "delta.identity.start": "an identity column",
  CURRENT_DEFAULT: "a column default",
  __CHAR_VARCHAR_TYPE_STRING: "a char or varchar length",
  __COLLATIONS: "a collation",
});

function* unhonouredProperties({ properties }: TableShape): Generator<string> {
  for (const [key, value] of properties) {
    if (/^delta\.constraints\./i.test(key)) yield `a CHECK constraint (${key})`;
    if (/^delta\.enableIcebergCompatV\d+$/.test(key) && isOn(properties, key)) yield `icebergCompat (${key})`;
    if (key === "delta.universalFormat.enabledFormats" && value !== "") yield `UniForm (${key})`;
  }
  if (isOn(properties, "delta.enableChangeDataFeed")) yield "a change data feed (delta.enableChangeDataFeed)";
}

function* unhonouredColumns({ notes, voidColumns, partitioning, schema }: TableShape): Generator<string> {
  for (const { name, metadata } of notes.values()) {
    for (const [key, feature] of COLUMN_FEATURES) if (key in metadata) yield `${feature} ("${name}")`;
  }
  for (const name of voidColumns) yield `a void column ("${name}")`;
  for (const { source } of partitioning) {
    if (source.type.kind === "binary") yield `a binary partition column ("${source.field.name}")`;
  }
  if (partitioning.length === schema.length) yield "only partition columns";
}

function* unhonouredFeatures({ protocol, properties }: TableShape, { domains }: LogState): Generator<string> {
  // Once listed, it obliges writers to assign row ids, whether or not it is enabled.
  if (listsFeature(protocol, "rowTracking") && !isOn(properties, "delta.rowTrackingSuspended")) {
    yield "row tracking (rowTracking)";
  }
  const clustering = domains.get("delta.clustering")?.configuration;
  if (clustering !== undefined && !/"clusteringColumns"\s*:\s*\[\s*\]/.test(clustering)) yield "clustering";
}

function assertRowsMayChange(
  { root, protocol, properties }: TableShape,
  { operation, mode }: WriteIntent,
): void {
  if (isOn(properties, "delta.appendOnly")) {
    throw new InvalidInputError(
      "APPEND_ONLY",
      `${root} is append-only (delta.appendOnly), so ${operation} cannot change its rows`,
    );
  }
  if (mode === "copy-on-write") throw new UnsupportedFeatureError("The copy-on-write mode is not supported");
  if (!allowsVectors(protocol, properties)) {
    throw new UnsupportedFeatureError(
      `Changing rows of ${root} needs copy-on-write, which is not supported. ` +
        "Turn its deletion vectors on with delta.enableDeletionVectors = true",
    );
  }
}

export function writeLayout(shape: TableShape, state: LogState, intent: WriteIntent): WriteLayout {
  assertKnownToWriter(shape.protocol);
  const unhonoured = [
    ...unhonouredProperties(shape),
    ...unhonouredColumns(shape),
    ...unhonouredFeatures(shape, state),
  ];
  if (unhonoured.length > 0) {
    throw new UnsupportedFeatureError(
      `Writing to a Delta table with ${unhonoured.join(", ")} is not supported`,
    );
  }
  if (intent.changesRows) assertRowsMayChange(shape, intent);
  return {
    folder: shape.root,
    schema: shape.schema,
    partitioning: shape.partitioning,
    storesPartitionColumns: false,
    storesFieldIds: shape.mapping !== "none",
    rowIdField: undefined,
    compression: "zstd",
    targetFileSizeBytes: targetFileSizeBytes(shape.properties),
    allowsVectors: allowsVectors(shape.protocol, shape.properties),
  };
}
