// Whether we may write to a table, and how its new data files must look.
import path from "node:path";
import { UnsupportedFeatureError } from "../../../errors.js";
import { checkNameable, isRemote } from "../../../storage/locations.js";
import type { Placement } from "../../../table/file-placement.js";
import type { WriteIntent, WriteLayout } from "../../../table/snapshot.js";
import { splicingOf } from "../../../table/splicing.js";
import { encryptionOf } from "../encryption/settings.js";
import { checkBloomFilters, parquetTuning } from "../metadata/parquet-settings.js";
import { writeSettings } from "../metadata/settings.js";
import { defaultOrder, placingIdsOf } from "../metadata/sort-order.js";
import { refuseProperties } from "../metadata/table-properties.js";
import type { TableState } from "../metadata/table-state.js";

export function checkWritable(state: TableState, changesRows: boolean): void {
  if (state.metadata.formatVersion < 2) {
    throw new UnsupportedFeatureError(
      `Writing to Iceberg format version 1 is not supported. Upgrade ${state.location} with alter's formatVersion (--format-version 2)`,
    );
  }
  refuseProperties(state.metadata.properties, "commit");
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

type LocatedMetadata = Pick<TableState, "metadata" | "paths">;

function folderFor(
  { paths }: LocatedMetadata,
  kind: "data" | "metadata",
  key: string,
  given: string | undefined,
): string {
  if (given === undefined) return `${paths.folder}/${kind}`;
  const folder = paths.locate(`${given}/`);
  if (!isRemote(folder) && !path.isAbsolute(folder))
    throw new UnsupportedFeatureError(`A relative ${key} is not supported: ${given}`);
  // Asked now, since a moved table must refuse before it writes beside its original.
  paths.record(folder);
  return isRemote(folder) ? folder.replace(/\/+$/, "") : path.resolve(folder);
}

export function dataFolder(table: LocatedMetadata): string {
  const { dataPathKey, dataPath } = writeSettings(table.metadata.properties);
  return folderFor(table, "data", dataPathKey, dataPath);
}

/** As Java's location providers place a file that has no partition folder. */
export function dataPlacement(table: LocatedMetadata): Placement {
  const { hashesPaths, hashIsFolder, dataPath } = writeSettings(table.metadata.properties);
  const [folder, { root }] = [dataFolder(table), table.paths];
  if (!hashesPaths) return { folder };
  if (
    dataPath === undefined ||
    dataPath.startsWith(root) ||
    `${folder}/`.startsWith(`${table.paths.folder}/`)
  )
    return { folder, hashedPaths: { infix: hashIsFolder ? "/" : "-" } };
  // Several tables may share that folder, so the names of this one's database and table follow the hash.
  const names = root
    .replace(/^\w+:(\/\/[^/]*)?/, "")
    .split("/")
    .filter(Boolean);
  return { folder, hashedPaths: { infix: ["", ...names.slice(-2), ""].join("/") } };
}

export function metadataFolder(table: LocatedMetadata): string {
  return folderFor(
    table,
    "metadata",
    "write.metadata.path",
    writeSettings(table.metadata.properties).metadataPath,
  );
}

export function writeLayout(state: TableState, { operation, changesRows, mode }: WriteIntent): WriteLayout {
  checkWritable(state, changesRows);
  const { properties, formatVersion } = state.metadata;
  const { modes, compression, compressionLevel, targetFileSizeBytes } = writeSettings(properties);
  const placement = dataPlacement(state);
  // An alter, a vacuum and a restore write no rows, and an alter can remove what stands in the way.
  if (operation !== "ALTER") {
    const masks = changesRows && formatVersion < 3 && (mode ?? modes[operation]) === "merge-on-read";
    refuseProperties(properties, masks ? "write delete files" : "write files");
    checkBloomFilters(properties, state.schema);
    checkNameable(placement.folder);
  }
  return {
    ...placement,
    tuning: parquetTuning(properties, state.schema),
    schema: state.schema,
    partitioning: state.partitioning,
    storesPartitionColumns: true,
    storesFieldIds: true,
    indexKey: state.indexKey,
    order:
      operation === "ALTER" || operation === "DELETE"
        ? undefined
        : defaultOrder(state.metadata, state.schema),
    placingIds: placingIdsOf(state.metadata),
    lineage: state.lineage,
    compression,
    compressionLevel,
    splices: operation === "ALTER" ? "never" : splicingOf(properties, "write.parquet.compression-codec"),
    targetFileSizeBytes,
    dataKeyBytes: encryptionOf(properties)?.keyBytes,
    mode: mode ?? modes[operation],
    changeFolder: undefined,
  };
}
