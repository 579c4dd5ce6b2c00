import { readFooter } from "../engine/footers.js";
import { toScanFile } from "../engine/scan.js";
import { sqlType } from "../engine/types.js";
import type { Storage } from "../storage/storage.js";
import { mapConcurrently, sum } from "../table/collections.js";
import { partitionText } from "../table/partitioning.js";
import type { Snapshot } from "../table/snapshot.js";
import type { TableDescription } from "./types.js";

export async function describeSnapshot(storage: Storage, snapshot: Snapshot): Promise<TableDescription> {
  const { format, location, formatVersion, version, snapshotId } = snapshot;
  const { files } = await snapshot.listFiles();
  const recordCounts = await mapConcurrently(
    files,
    async (file) => file.recordCount ?? (await readFooter(storage, snapshot, toScanFile(file))).recordCount,
  );
  const deletedRows = sum(files, (file) => file.vector?.cardinality ?? 0);
  return {
    format,
    location,
    formatVersion,
    version,
    ...(snapshotId === undefined ? {} : { snapshotId }),
    columns: snapshot.schema.map(({ name, type, required }) => ({
      name,
      type: sqlType(type),
      nullable: !required,
    })),
    partitionBy: snapshot.partitioning.map(partitionText),
    properties: Object.fromEntries(snapshot.properties),
    rows: sum(recordCounts, Number) - deletedRows,
    deletedRows,
    files: files.length,
    deletionVectors: files.filter((file) => file.vector).length,
    sizeBytes: sum(files, (file) => file.sizeBytes),
  };
}
