import type { Engine } from "../engine/engine.js";
import { blameFile, readFooters } from "../engine/footers.js";
import { toScanFile } from "../engine/scan.js";
import { sqlType } from "../engine/types.js";
import type { Storage } from "../storage/storage.js";
import { sum } from "../table/collections.js";
import type { DataFile } from "../table/files.js";
import { partitionText } from "../table/partitioning.js";
import type { Snapshot } from "../table/snapshot.js";
import type { TableDescription } from "./types.js";

async function physicalRows(
  engine: Engine,
  storage: Storage,
  snapshot: Snapshot,
  files: readonly DataFile[],
): Promise<number> {
  const uncounted = files.filter((file) => file.recordCount === undefined).map(toScanFile);
  const footers = await engine.withSession((session) =>
    readFooters(session, snapshot, uncounted).catch(async (error: unknown) => {
      throw await blameFile(error, { session, storage }, snapshot, uncounted);
    }),
  );
  return sum([...files, ...footers], (counted) => counted.recordCount ?? 0);
}

export async function describeSnapshot(
  engine: Engine,
  storage: Storage,
  snapshot: Snapshot,
): Promise<TableDescription> {
  const { format, location, formatVersion, version, snapshotId } = snapshot;
  const { files } = await snapshot.listFiles();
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
    rows: (await physicalRows(engine, storage, snapshot, files)) - deletedRows,
    deletedRows,
    files: files.length,
    deletionVectors: files.filter((file) => file.vector).length,
    sizeBytes: sum(files, (file) => file.sizeBytes),
  };
}
