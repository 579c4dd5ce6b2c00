// Turns a change set into the next entry of the log.
import { invariant, missingFile } from "../../errors.js";
import type { ChangeSet, CommitOutcome } from "../../table/change-set.js";
import { type Action, propertiesOf, withActionCount } from "./actions.js";
import { describeChanges } from "./commit-info.js";
import { VectorFile } from "./deletion-vectors.js";
import { allowsVectors, timestampKey, usesInCommitTimestamps } from "./features.js";
import { backfillActions, fileActions, type FileBase, withoutNulls } from "./file-actions.js";
import type { DeltaLog } from "./log.js";
import { commitLocation } from "./log-files.js";
import { offsetActions, refuseExpiringOffsets } from "./marks.js";
import { printSchema } from "./print-schema.js";
import { assignsRowIds, withRowIds } from "./row-tracking.js";
import { isCheckpointDue, writeCheckpoint } from "./write-checkpoint.js";
import { writeLayout } from "./write-rules.js";

/** The version that a commit builds on. */
export interface CommitBase extends FileBase {
  readonly log: DeltaLog;
  /** Names the revision, if `shape` is not yet the one that `state` has. */
  readonly revisedAs: string | undefined;
  /** Present if the table is replaced: the actions that take its old files away. */
  readonly replaces?: (nowMs: number) => Action[];
}

function wasStamped({ state }: CommitBase): boolean {
  return usesInCommitTimestamps(state.protocol, propertiesOf(state.metadata.action));
}

async function inCommitTimestampAfter(base: CommitBase, nowMs: number): Promise<number | undefined> {
  const { log, state, shape } = base;
  if (!usesInCommitTimestamps(shape.protocol, shape.properties)) return undefined;
  const previous = commitLocation(state.root, state.version);
  if (state.entryDigest === undefined) throw missingFile(previous);
  const previousMs = wasStamped(base)
    ? state.inCommitTimestamp
    : (await log.context.storage.stat(previous))?.modifiedMs;
  return Math.max(nowMs, (previousMs ?? 0) + 1);
}

function shapeActions(
  base: CommitBase,
  identityMarks: ChangeSet["identityMarks"],
  stamp: number | undefined,
): Action[] {
  const { state, shape } = base;
  let { metadata } = shape;
  if (identityMarks.size > 0)
    metadata = { ...metadata, schemaString: printSchema(shape.schema, { base: shape, identityMarks }) };
  if (stamp !== undefined && !wasStamped(base)) {
    const configuration = {
      ...metadata.configuration,
      [timestampKey(shape.protocol, "delta.inCommitTimestampEnablementVersion")]: String(state.version + 1),
      [timestampKey(shape.protocol, "delta.inCommitTimestampEnablementTimestamp")]: String(stamp),
    };
    metadata = { ...metadata, configuration };
  }
  return [
    ...(shape.protocol === state.protocol ? [] : [{ protocol: shape.protocol }]),
    ...(metadata === state.metadata.action ? [] : [{ metaData: withoutNulls(metadata) }]),
  ];
}

/** What a commit holds beside what every commit must. */
export interface EntryDraft {
  readonly info: Readonly<Record<string, unknown>>;
  readonly actions: readonly Action[];
  readonly keepsRowIds: boolean;
  readonly identityMarks?: ChangeSet["identityMarks"];
  readonly vectors?: VectorFile;
}

export async function commitEntry(
  base: CommitBase,
  nowMs: number,
  draft: EntryDraft,
): Promise<CommitOutcome> {
  const { log, state, shape } = base;
  const { vectors, identityMarks = new Map() } = draft;
  log.assertAllowed("write");
  const stamp = await inCommitTimestampAfter(base, nowMs);
  const tracksRows = assignsRowIds(shape.protocol, shape.properties);
  const commitInfo = {
    inCommitTimestamp: stamp,
    timestamp: stamp ?? nowMs,
    ...draft.info,
    tags: tracksRows ? { "delta.rowTracking.preserved": String(draft.keepsRowIds) } : undefined,
  };
  const actions: Action[] = [
    // First, since readers of in-commit timestamps look no further.
    { commitInfo },
    ...shapeActions(base, identityMarks, stamp),
    ...(tracksRows ? withRowIds(state, draft.actions) : draft.actions),
  ];

  const version = state.version + 1;
  return log.keeper.claim({
    base: state,
    actions: withActionCount(actions),
    async follows() {
      const [follows] = await Promise.all([
        state.entryDigest === undefined || log.holds(state),
        log.externalStore.assertAbsent(),
      ]);
      return follows;
    },
    async prepare(files) {
      if (vectors?.isEmpty === false) await files.write(vectors.location, vectors.bytes());
    },
    async afterPublishing() {
      if (isCheckpointDue(shape, version)) await writeCheckpoint(log.context, await log.at(version));
    },
  });
}

export async function commitChanges(base: CommitBase, changes: ChangeSet): Promise<CommitOutcome> {
  const { log, state, shape, revisedAs, replaces } = base;
  const { ambient } = log.context;
  const { operation, txn, offsets, counts, identityMarks } = changes;
  const changesRows = changes.masked.length + changes.removed.length > 0;
  const { changeFolder } = writeLayout(shape, { operation, changesRows, mode: undefined });
  const movesRows = counts.updated + counts.copied > 0;
  invariant(
    changes.changeFiles.length > 0 === (movesRows && changeFolder !== undefined),
    "a commit has change files exactly when its feed cannot be derived",
  );

  const nowMs = ambient.nowMs();
  const vectors = new VectorFile(log.root, ambient.uuid());
  const files =
    operation === "ALTER" && shape.lineage
      ? backfillActions(base)
      : fileActions(base, changes, vectors, nowMs);
  invariant(
    vectors.isEmpty || allowsVectors(shape.protocol, shape.properties),
    "only a table with deletion vectors gets one",
  );
  if (offsets) refuseExpiringOffsets(shape.properties);
  return commitEntry(base, nowMs, {
    info: {
      ...describeChanges(changes, state.version, revisedAs),
      ...(replaces && { operation: revisedAs, operationParameters: {} }),
    },
    actions: [
      ...(txn ? [{ txn: { appId: txn.appId, version: txn.version, lastUpdated: nowMs } }] : []),
      ...(offsets ? offsetActions(offsets, nowMs) : []),
      ...(replaces?.(nowMs) ?? []),
      ...files,
    ],
    keepsRowIds: shape.lineage !== undefined || !movesRows,
    identityMarks,
    vectors,
  });
}
