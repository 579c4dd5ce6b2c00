// Whether we may write to a table, and how its new data files must look.
import { UnsupportedFeatureError } from "../../errors.js";
import { allFields } from "../../table/schema.js";
import type { WriteIntent, WriteLayout } from "../../table/snapshot.js";
import { WRITTEN_FORMAT_VERSION } from "./metadata.js";
import { writeSettings } from "./settings.js";
import type { TableState } from "./table-state.js";

export function checkWritable(state: TableState, changesRows: boolean): void {
  const { formatVersion } = state.metadata;
  if (formatVersion !== WRITTEN_FORMAT_VERSION) {
    throw new UnsupportedFeatureError(
      `Writing to Iceberg format version ${formatVersion} is not supported; upgrade ${state.location} to version 3`,
    );
  }
  const fixed = allFields(state.schema).find((field) => field.type.kind === "fixed");
  if (fixed) throw new UnsupportedFeatureError(`Writing the fixed column "${fixed.name}" is not supported`);
  const unknown =
    state.defaultSpec.fields.find(({ field, transform }) => !field && transform !== "void") ??
    // A deletion vector is recorded under its data file's spec, which may be any of the table's.
    state.specs.flatMap((spec) => spec.fields).find(({ type }) => changesRows && !type);
  if (unknown) {
    throw new UnsupportedFeatureError(
      `Writing under the partition transform ${unknown.transform} of "${unknown.name}" is not supported`,
    );
  }
}

export function dataFolder({ location, metadata }: TableState): string {
  return writeSettings(metadata.properties).dataFolder ?? `${location}/data`;
}

export function writeLayout(state: TableState, { operation, changesRows, mode }: WriteIntent): WriteLayout {
  checkWritable(state, changesRows);
  const { modes, compression, compressionLevel, targetFileSizeBytes } = writeSettings(
    state.metadata.properties,
  );
  return {
    folder: dataFolder(state),
    schema: state.schema,
    partitioning: state.partitioning,
    storesPartitionColumns: true,
    storesFieldIds: true,
    lineage: state.lineage,
    compression,
    compressionLevel,
    targetFileSizeBytes,
    mode: mode ?? modes[operation],
    changeFolder: undefined,
  };
}
