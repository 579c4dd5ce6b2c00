// Turns a change set into the next entry of the log.
import { invariant, missingFile, present } from "../../errors.js";
import { claimVersion } from "../../storage/claim-version.js";
import type { ChangeSet, CommitOutcome, MaskedFile } from "../../table/change-set.js";
import type { Action, AddFile, RemoveFile } from "./actions.js";
import { describeChanges } from "./commit-info.js";
import type { DeltaFile } from "./data-file.js";
import { VectorFile } from "./deletion-vectors.js";
import { usesInCommitTimestamps } from "./features.js";
import { logEntryClaim } from "./log-entry-claim.js";
import { commitLocation } from "./log-files.js";
import type { LogState } from "./log-state.js";
import type { DeltaLog } from "./log.js";
import { printPartitionValues } from "./partition-values.js";
import { loggedPath } from "./paths.js";
import type { TableShape } from "./table-shape.js";
import { isCheckpointDue, writeCheckpoint } from "./write-checkpoint.js";
import { writeLayout } from "./write-rules.js";
import { indexedFieldIds, newFileStats, widenedStats } from "./write-stats.js";

/** The version that a commit builds on. */
export interface CommitBase {
  readonly log: DeltaLog;
  readonly state: LogState;
  readonly shape: TableShape;
  /** By logged path. */
  readonly liveFiles: () => ReadonlyMap<string, DeltaFile>;
}

/** An add that came from a checkpoint has nulls where a commit has no field. */
function withoutNulls<T extends object>(action: T): T {
  return Object.fromEntries(Object.entries(action).filter(([, value]) => value !== null)) as T;
}

function liveAdd(base: CommitBase, { file }: MaskedFile): AddFile {
  const live = present(base.liveFiles().get(file.path), `the changed file ${file.path}`);
  invariant(live.vector?.id === file.vector?.id, "a changed file has the vector that the snapshot gives it");
  const { action } = live.logged;
  return withoutNulls({
    ...action,
    deletionVector: action.deletionVector && withoutNulls(action.deletionVector),
  });
}

/** With the extended metadata, without which Spark cannot derive a change feed. */
function removalOf(add: AddFile, nowMs: number): RemoveFile {
  const { path, partitionValues, size, tags, deletionVector, baseRowId, defaultRowCommitVersion } = add;
  return {
    path,
    deletionTimestamp: nowMs,
    dataChange: true,
    extendedFileMetadata: true,
    partitionValues: partitionValues ?? {},
    size,
    tags,
    deletionVector,
    baseRowId,
    defaultRowCommitVersion,
  };
}

function fileActions(base: CommitBase, changes: ChangeSet, vectors: VectorFile, nowMs: number): Action[] {
  const { shape } = base;
  const indexed = indexedFieldIds(shape);
  const removed = changes.removed.map((change): Action => ({
    remove: removalOf(liveAdd(base, change), nowMs),
  }));
  const masked = changes.masked.flatMap((change): Action[] => {
    const add = liveAdd(base, change);
    const stats = widenedStats(add, change.recordCount);
    return [
      { remove: removalOf(add, nowMs) },
      { add: { ...add, dataChange: true, stats, deletionVector: vectors.add(change.deleted) } },
    ];
  });
  const added = changes.added.map((file): Action => ({
    add: {
      path: loggedPath(shape.root, file.location),
      partitionValues: printPartitionValues(shape.partitioning, file.partition),
      size: file.sizeBytes,
      modificationTime: nowMs,
      dataChange: true,
      stats: newFileStats(shape, indexed, file),
      deletionVector: file.withdrawn?.size ? vectors.add(file.withdrawn) : undefined,
    },
  }));
  return [...removed, ...masked, ...added];
}

function timestamps({ state, shape }: CommitBase, nowMs: number): Record<string, number> {
  if (!usesInCommitTimestamps(shape.protocol, shape.properties)) return { timestamp: nowMs };
  if (state.entryDigest === undefined) throw missingFile(commitLocation(state.root, state.version));
  const timestamp = Math.max(nowMs, (state.inCommitTimestamp ?? 0) + 1);
  return { inCommitTimestamp: timestamp, timestamp };
}

export async function commitChanges(base: CommitBase, changes: ChangeSet): Promise<CommitOutcome> {
  const { log, state, shape } = base;
  const { storage, ambient } = log.context;
  const { operation, txn } = changes;
  const changesRows = changes.masked.length + changes.removed.length > 0;
  const layout = writeLayout(shape, state, { operation, changesRows, mode: undefined });

  const nowMs = ambient.nowMs();
  const vectors = new VectorFile(log.root, ambient.uuid());
  const actions: Action[] = [
    // First, since readers of in-commit timestamps look no further.
    { commitInfo: { ...timestamps(base, nowMs), ...describeChanges(changes, state.version) } },
    ...(txn ? [{ txn: { appId: txn.appId, version: txn.version, lastUpdated: nowMs } }] : []),
    ...fileActions(base, changes, vectors, nowMs),
  ];
  invariant(vectors.isEmpty || layout.allowsVectors, "only a table with deletion vectors gets one");

  // If the table was made anew or its log cleaned up, the next number can be free and yet not follow ours.
  if (state.entryDigest !== undefined && !(await log.holds(state))) return { status: "lost" };
  const version = state.version + 1;
  return claimVersion(storage, async (files) => {
    if (!vectors.isEmpty) await files.write(vectors.location, vectors.bytes());
    return {
      ...logEntryClaim(storage, log.root, version, actions),
      afterCommit: async () => {
        if (isCheckpointDue(shape, version)) await writeCheckpoint(log.context, await log.at(version));
      },
    };
  });
}
