// Whether we may write to a table, and how its new data files must look.
import path from "node:path";
import { UnsupportedFeatureError } from "../../errors.js";
import { isOnS3 } from "../../storage/locations.js";
import type { WriteIntent, WriteLayout } from "../../table/snapshot.js";
import { writeSettings } from "./settings.js";
import type { TableState } from "./table-state.js";

export function checkWritable(state: TableState, changesRows: boolean): void {
  if (state.metadata.formatVersion < 2) {
    throw new UnsupportedFeatureError(
      `Writing to Iceberg format version 1 is not supported. Upgrade ${state.location} with alter's formatVersion (--format-version 2)`,
    );
  }
  state.checkCounters();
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

type Placed = Pick<TableState, "metadata" | "paths">;

function folderFor({ paths }: Placed, kind: "data" | "metadata", given: string | undefined): string {
  if (given === undefined) return `${paths.folder}/${kind}`;
  const folder = paths.locate(`${given}/`);
  if (!isOnS3(folder) && !path.isAbsolute(folder))
    throw new UnsupportedFeatureError(`A relative write.${kind}.path is not supported: ${given}`);
  // Asked now, since a moved table must refuse before it writes beside its original.
  paths.record(folder);
  return isOnS3(folder) ? folder.replace(/\/+$/, "") : path.resolve(folder);
}

export function dataFolder(table: Placed): string {
  return folderFor(table, "data", writeSettings(table.metadata.properties).dataPath);
}

export function metadataFolder(table: Placed): string {
  return folderFor(table, "metadata", writeSettings(table.metadata.properties).metadataPath);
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
