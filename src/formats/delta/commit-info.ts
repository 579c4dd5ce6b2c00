// The provenance of a commit, in Spark's shapes. It never holds SQL text, which may hold the user's data.
import { type ChangeSet, newDataFiles, type Operation } from "../../table/change-set.js";
import { sum } from "../../util/collections.js";

export const ENGINE_INFO = "lakemerge";

function metricsOf(changes: ChangeSet): Record<string, number> {
  const { operation, masked, removed, changeFiles, counts, metrics } = changes;
  const added = newDataFiles(changes);
  const addedBytes = sum(added, (file) => file.sizeBytes);
  const removedBytes = sum(removed, ({ file }) => file.sizeBytes);
  const vectorsUpdated = masked.filter(({ file }) => file.vector).length;
  const vectorsAdded = masked.length + added.filter((file) => file.withdrawn?.size).length;
  const vectorsRemoved = vectorsUpdated + removed.filter(({ file }) => file.vector).length;
  const numOutputRows = counts.inserted + counts.updated + counts.copied;
  const written = { numFiles: added.length, numOutputRows, numOutputBytes: addedBytes };
  const removal = {
    numCopiedRows: counts.copied,
    numRemovedFiles: removed.length,
    numRemovedBytes: removedBytes,
    numAddedChangeFiles: changeFiles.length,
  };
  const vectors = {
    numDeletionVectorsAdded: vectorsAdded,
    numDeletionVectorsUpdated: vectorsUpdated,
    numDeletionVectorsRemoved: vectorsRemoved,
  };
  const times = {
    executionTimeMs: metrics.sourceMs + metrics.scanMs + metrics.rewriteMs,
    scanTimeMs: metrics.scanMs,
    rewriteTimeMs: metrics.rewriteMs,
  };
  const rewrite = {
    ...removal,
    ...vectors,
    numAddedFiles: added.length,
    numAddedBytes: addedBytes,
    ...times,
  };
  switch (operation) {
    case "ALTER":
      return {};
    case "COMPACT":
      return {
        numRemovedFiles: removed.length,
        numRemovedBytes: removedBytes,
        numAddedFiles: added.length,
        numAddedBytes: addedBytes,
        numDeletionVectorsRemoved: vectorsRemoved,
      };
    case "INSERT":
      return written;
    case "OVERWRITE":
      return { ...written, ...removal, numDeletedRows: counts.deleted };
    case "UPDATE":
      return { numUpdatedRows: counts.updated, ...rewrite };
    case "DELETE":
      return { numDeletedRows: counts.deleted, ...rewrite };
    case "MERGE":
      return {
        numSourceRows: metrics.sourceRows,
        numTargetRowsInserted: counts.inserted,
        numTargetRowsUpdated: counts.updated,
        numTargetRowsMatchedUpdated: counts.updated - metrics.updatedUnmatched,
        numTargetRowsNotMatchedBySourceUpdated: metrics.updatedUnmatched,
        numTargetRowsDeleted: counts.deleted,
        numTargetRowsMatchedDeleted: counts.deleted - metrics.deletedUnmatched,
        numTargetRowsNotMatchedBySourceDeleted: metrics.deletedUnmatched,
        numTargetRowsCopied: counts.copied,
        numOutputRows,
        numTargetFilesAdded: added.length,
        numTargetFilesRemoved: removed.length,
        numTargetBytesAdded: addedBytes,
        numTargetBytesRemoved: removedBytes,
        numTargetChangeFilesAdded: changeFiles.length,
        numTargetDeletionVectorsAdded: vectorsAdded,
        numTargetDeletionVectorsUpdated: vectorsUpdated,
        numTargetDeletionVectorsRemoved: vectorsRemoved,
        materializeSourceTimeMs: metrics.sourceMs,
        ...times,
      };
  }
}

export function describeCommit(
  operation: string | undefined,
  commitId: string,
  readVersion: number | undefined,
  metrics: Readonly<Record<string, number>>,
): Record<string, unknown> {
  return {
    operation,
    operationParameters: {},
    readVersion,
    isolationLevel: "Serializable",
    isBlindAppend: false,
    operationMetrics: Object.fromEntries(
      Object.entries(metrics).map(([name, count]) => [name, String(count)]),
    ),
    engineInfo: ENGINE_INFO,
    txnId: commitId,
  };
}

export function describeChanges(
  changes: ChangeSet,
  readVersion: number,
  revisedAs: string | undefined,
): Record<string, unknown> {
  const { operation } = changes;
  const mode = operation === "INSERT" ? "Append" : operation === "OVERWRITE" ? "Overwrite" : undefined;
  const names: Partial<Record<Operation, string>> = { ALTER: revisedAs, COMPACT: "OPTIMIZE" };
  const name = mode ? "WRITE" : operation in names ? names[operation] : operation;
  return {
    ...describeCommit(name, changes.commitId, readVersion, metricsOf(changes)),
    operationParameters: { mode },
    isBlindAppend: !changes.readsTable,
    userMetadata: changes.userMetadata,
  };
}
