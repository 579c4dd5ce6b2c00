import { quoteText } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { sqlType } from "../duckdb/types.js";
import { LakemergeError } from "../errors.js";
import type { Storage } from "../storage/storage.js";
import type { DataFile } from "../table/files.js";
import { partitionText } from "../table/partitioning.js";
import type { RowOrder } from "../table/row-order.js";
import { type Field, holdsVariant } from "../table/schema.js";
import type { Snapshot, WriteLayout } from "../table/snapshot.js";
import { sum } from "../util/collections.js";
import { compactionGroups, compactionLayout, DEFAULT_DELETED_SHARE } from "./bin-packing.js";
import { indexedAmong } from "./index-coverage.js";
import { type MeasuredFile, measureFiles } from "./measure.js";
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
      : (column.storedAs?.toUpperCase() ?? (type.kind === "fixed" ? `FIXED(${type.length})` : sqlType(type))),
    nullable: !required,
    ...(filling !== undefined && { filledBy: filling }),
    ...(comment !== undefined && { comment }),
  };
}

/** Undefined for a table that we cannot compact. */
function layoutOf(snapshot: Snapshot): WriteLayout | undefined {
  try {
    return compactionLayout(snapshot);
  } catch (error) {
    if (error instanceof LakemergeError) return undefined;
    throw error;
  }
}

function orderOf(order: RowOrder | undefined): Pick<TableDescription, "sortBy" | "clusterBy"> {
  if (!order) return {};
  if (order.kind === "zorder")
    return { clusterBy: order.leaves.map(({ path }) => path.map(({ name }) => name).join(".")) };
  const sortBy = order.fields.map(
    (field) =>
      `${partitionText(field)} ${field.isDescending ? "DESC" : "ASC"} NULLS ${field.hasNullsFirst ? "FIRST" : "LAST"}`,
  );
  return { sortBy };
}

function readerNeedsOf({ format, readerNeeds, schema }: Snapshot, files: readonly DataFile[]): string[] {
  if (format === "delta") return [...readerNeeds];
  const deletes = files.flatMap(({ deleteFiles }) => deleteFiles);
  const used = {
    "deletion vectors": files.some(({ vector }) => vector),
    "position deletes": deletes.some(({ equalityFields }) => !equalityFields),
    "equality deletes": deletes.some(({ equalityFields }) => equalityFields),
    variants: schema.some(holdsVariant),
  };
  return [...readerNeeds, ...Object.entries(used).flatMap(([name, isUsed]) => (isUsed ? [name] : []))];
}

function healthOf(
  snapshot: Snapshot,
  files: readonly MeasuredFile[],
  indexed: ReadonlySet<DataFile>,
): TableDescription["health"] {
  const sizes = files.map((file) => file.sizeBytes).sort((a, b) => a - b);
  const { targetFileSizeBytes: targetBytes, order } = layoutOf(snapshot) ?? {};
  const policy = {
    deletedShare: DEFAULT_DELETED_SHARE,
    purges: false,
    sorts: false,
    clusters: order?.kind === "zorder",
    isIncremental: true,
  };
  const rows = sum(files, (file) => file.recordCount);
  const indexedRows = sum(files, ({ file, recordCount }) => (indexed.has(file) ? recordCount : 0));
  return {
    smallestFileBytes: sizes[0] ?? 0,
    medianFileBytes: sizes[sizes.length >> 1] ?? 0,
    largestFileBytes: sizes.at(-1) ?? 0,
    deletedShare: sum(files, (file) => file.deletedRows) / (rows || 1),
    ...(snapshot.indexKey.length > 0 && { indexedShare: rows === 0 ? 1 : indexedRows / rows }),
    filesToCompact:
      targetBytes === undefined ? 0 : compactionGroups(files, { ...policy, targetBytes }).flat().length,
  };
}

export async function describeSnapshot(
  session: Session,
  storage: Storage,
  snapshot: Snapshot,
): Promise<TableDescription> {
  const { format, name, location, edition, version, snapshotId } = snapshot;
  const { files } = await snapshot.listFiles();
  const measured = await measureFiles({ session, storage }, snapshot, files);
  const deletedRows = sum(measured, (file) => file.deletedRows);
  return {
    format,
    ...(name === undefined ? {} : { name }),
    location,
    ...edition,
    readerNeeds: readerNeedsOf(snapshot, files),
    version,
    ...(snapshotId === undefined ? {} : { snapshotId }),
    columns: snapshot.schema.map(describeColumn),
    key: snapshot.key,
    indexBy: snapshot.indexKey.map((column) => column.name),
    branches: snapshot.branches,
    tags: snapshot.refs.flatMap((ref) => (ref.type === "tag" ? ref.name : [])),
    partitionBy: snapshot.partitioning.map(partitionText),
    ...orderOf(layoutOf(snapshot)?.order),
    properties: Object.fromEntries(snapshot.properties),
    rows: sum(measured, (file) => file.recordCount) - deletedRows,
    deletedRows,
    files: files.length,
    deletionVectors: files.filter((file) => file.vector).length,
    deleteFiles: new Set(files.flatMap(({ deleteFiles }) => deleteFiles.map((file) => file.location))).size,
    sizeBytes: sum(files, (file) => file.sizeBytes),
    health: healthOf(
      snapshot,
      measured,
      await indexedAmong({ session, storage }, snapshot, files, { verifies: false }),
    ),
  };
}
