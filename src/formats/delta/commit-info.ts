// The provenance of a commit, in Spark's shapes. It never holds SQL text, which may hold the user's data.
import type { ChangeSet } from "../../table/change-set.js";
import { sum } from "../../table/collections.js";

export const ENGINE_INFO = "lakemerge";

function metricsOf({ operation, added, masked, removed, counts }: ChangeSet): Record<string, number> {
  const addedBytes = sum(added, (file) => file.sizeBytes);
  const removedBytes = sum(removed, ({ file }) => file.sizeBytes);
  const vectorsUpdated = masked.filter(({ file }) => file.vector).length;
  const vectorsAdded = masked.length + added.filter((file) => file.withdrawn?.size).length;
  const vectorsRemoved = vectorsUpdated + removed.filter(({ file }) => file.vector).length;
  if (operation === "INSERT") {
    return { numFiles: added.length, numOutputRows: counts.inserted, numOutputBytes: addedBytes };
  }
  if (operation === "MERGE") {
    return {
      numTargetRowsInserted: counts.inserted,
      numTargetRowsUpdated: counts.updated,
      numTargetRowsDeleted: counts.deleted,
      numTargetRowsCopied: 0,
      numOutputRows: counts.inserted + counts.updated,
      numTargetFilesAdded: added.length,
      numTargetFilesRemoved: removed.length,
      numTargetBytesAdded: addedBytes,
      numTargetBytesRemoved: removedBytes,
      numTargetDeletionVectorsAdded: vectorsAdded,
      numTargetDeletionVectorsUpdated: vectorsUpdated,
      numTargetDeletionVectorsRemoved: vectorsRemoved,
    };
  }
  return {
    ...(operation === "UPDATE" ? { numUpdatedRows: counts.updated } : { numDeletedRows: counts.deleted }),
    numCopiedRows: 0,
    numAddedFiles: added.length,
    numRemovedFiles: removed.length,
    numAddedBytes: addedBytes,
    numRemovedBytes: removedBytes,
    numDeletionVectorsAdded: vectorsAdded,
    numDeletionVectorsUpdated: vectorsUpdated,
    numDeletionVectorsRemoved: vectorsRemoved,
  };
}

export function describeChanges(changes: ChangeSet, readVersion: number): Record<string, unknown> {
  const isInsert = changes.operation === "INSERT";
  return {
    operation: isInsert ? "WRITE" : changes.operation,
    operationParameters: isInsert ? { mode: "Append" } : {},
    readVersion,
    isolationLevel: "Serializable",
    isBlindAppend: !changes.readsTable,
    operationMetrics: Object.fromEntries(
      Object.entries(metricsOf(changes)).map(([name, count]) => [name, String(count)]),
    ),
    engineInfo: ENGINE_INFO,
    txnId: changes.commitId,
  };
}
