import { readDeleted } from "../engine/deleted-rows.js";
import { readFooter, withFooter } from "../engine/footers.js";
import { quoteText } from "../engine/quote.js";
import { toScanFile } from "../engine/scan.js";
import type { Session } from "../engine/session.js";
import { sqlType } from "../engine/types.js";
import type { Storage } from "../storage/storage.js";
import { mapConcurrently, sum } from "../table/collections.js";
import { partitionText } from "../table/partitioning.js";
import type { Field } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import type { TableDescription } from "./types.js";

function filledBy({ identity, generatedAs, defaultExpression, writeDefault }: Field): string | undefined {
  if (identity) {
    const { allowsExplicit, start, step } = identity;
    return `GENERATED ${allowsExplicit ? "BY DEFAULT" : "ALWAYS"} AS IDENTITY (START WITH ${start} INCREMENT BY ${step})`;
  }
  if (generatedAs !== undefined) return `GENERATED ALWAYS AS (${generatedAs})`;
  const value = writeDefault === undefined ? defaultExpression : quoteText(writeDefault);
  return value === undefined ? undefined : `DEFAULT ${value}`;
}

function describeColumn(column: Field): TableDescription["columns"][number] {
  const { name, type, required, textLength, comment } = column;
  const filling = filledBy(column);
  return {
    name,
    type: textLength
      ? `${textLength.isPadded ? "CHAR" : "VARCHAR"}(${textLength.limit})`
      : (column.storedAs?.toUpperCase() ?? sqlType(type)),
    nullable: !required,
    ...(filling !== undefined && { filledBy: filling }),
    ...(comment !== undefined && { comment }),
  };
}

export async function describeSnapshot(
  session: Session,
  storage: Storage,
  snapshot: Snapshot,
): Promise<TableDescription> {
  const { format, name, location, formatVersion, version, snapshotId } = snapshot;
  const { files } = await snapshot.listFiles();
  const recordCounts = await mapConcurrently(
    files,
    async (file) => file.recordCount ?? (await readFooter(storage, snapshot, toScanFile(file))).recordCount,
  );
  // Delete files may overlap, or name rows of other files, so only reading them gives a count.
  const listed = await mapConcurrently(
    files.filter(({ deleteFiles }) => deleteFiles.length > 0).map(toScanFile),
    async (file) => withFooter(file, await readFooter(storage, snapshot, file)),
  );
  const deletedRows =
    sum(await readDeleted({ session, storage }, snapshot, listed), ({ size }) => size) +
    sum(files, ({ vector, deleteFiles }) => (deleteFiles.length > 0 ? 0 : (vector?.cardinality ?? 0)));
  return {
    format,
    ...(name === undefined ? {} : { name }),
    location,
    formatVersion,
    version,
    ...(snapshotId === undefined ? {} : { snapshotId }),
    columns: snapshot.schema.map(describeColumn),
    key: snapshot.key,
    branches: snapshot.branches,
    partitionBy: snapshot.partitioning.map(partitionText),
    properties: Object.fromEntries(snapshot.properties),
    rows: sum(recordCounts, Number) - deletedRows,
    deletedRows,
    files: files.length,
    deletionVectors: files.filter((file) => file.vector).length,
    deleteFiles: new Set(listed.flatMap(({ deleteFiles }) => deleteFiles.map((file) => file.location))).size,
    sizeBytes: sum(files, (file) => file.sizeBytes),
  };
}
