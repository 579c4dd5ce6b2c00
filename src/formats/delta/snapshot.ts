import { damagedFile } from "../../errors.js";
import type { ChangeSet, CommitOutcome } from "../../table/change-set.js";
import { FileGroup, FILES_PER_GROUP, GROUPED_FROM_FILES, filterBySummary } from "../../table/file-groups.js";
import type { SummaryFilter } from "../../table/files.js";
import type { Revision } from "../../table/revision.js";
import {
  type FileListing,
  readLayoutOf,
  type Snapshot,
  type WriteIntent,
  type WriteLayout,
} from "../../table/snapshot.js";
import { chunked } from "../../util/collections.js";
import { toBigInt } from "../../util/json.js";
import type { AddFile } from "./actions.js";
import { clusteringLayout } from "./clustering.js";
import { type CommitBase, commitChanges } from "./commit.js";
import { DeltaFile } from "./data-file.js";
import { planExpiry } from "./expiry.js";
import { readerNeeds } from "./features.js";
import { dataFolder } from "./file-layout.js";
import { noSnapshotIds } from "./history.js";
import type { DeltaLog } from "./log.js";
import type { Logged, LogState } from "./log-state.js";
import { fingerprintsIn, offsetsIn } from "./marks.js";
import { entriesWithRemnants } from "./remnants.js";
import { replacementOf } from "./replace.js";
import { planRestore } from "./restore.js";
import { reviseShape, widens } from "./revise.js";
import { hasExpired } from "./settings.js";
import type { TableShape } from "./table-shape.js";
import { hasStaleOffsets } from "./txn-rewind.js";
import { writeLayout } from "./write-rules.js";

/** Shared by the snapshots of one shape, so that a file's statistics are parsed once. */
export type FileCache = WeakMap<Logged<AddFile>, DeltaFile>;

/** Files that are in the cache have been live together before, so only a new one can be another's twin. */
function liveFilesOf(state: LogState, shape: TableShape, cache: FileCache): DeltaFile[] {
  const fresh = new Map<string, DeltaFile>();
  const files = Array.from(state.files.values(), (logged) => {
    const known = cache.get(logged);
    if (known) return known;
    const file = new DeltaFile(shape, logged);
    fresh.set(file.location, file);
    return file;
  });
  const twinOf = (file: DeltaFile): DeltaFile => fresh.get(file.location) ?? file;
  const superseded = fresh.size < files.length ? files.find((file) => twinOf(file) !== file) : undefined;
  if (superseded) {
    const { logged, path } = twinOf(superseded);
    throw damagedFile(logged.source, `it adds ${path}, which is still live with another deletion vector`);
  }
  for (const file of fresh.values()) cache.set(file.logged, file);
  return files;
}

/** Groups outlive snapshots. One that has lost files only has wider ranges than it need have. */
async function inKeptGroups(
  files: readonly DeltaFile[],
  filter: SummaryFilter,
): Promise<readonly DeltaFile[]> {
  if (files.length < GROUPED_FROM_FILES) return files;
  for (const run of chunked(
    files.filter((file) => !file.group),
    FILES_PER_GROUP,
  )) {
    const group =
      run.length === FILES_PER_GROUP ? new FileGroup(run, (file, leaf) => file.columnRange(leaf)) : undefined;
    for (const file of run) file.group = group;
  }
  const groups = new Map<FileGroup<DeltaFile>, number>();
  for (const { group } of files) if (group) groups.set(group, (groups.get(group) ?? 0) + 1);
  // One that is mostly gone would keep its removed files in memory.
  for (const [{ members }, live] of groups)
    if (live < members.length / 2) for (const file of members) file.group = undefined;
  // What is left is ruled out. Another statement may make further groups meanwhile.
  for (const group of await filterBySummary(filter, [...groups.keys()], (one) => one)) groups.delete(group);
  return files.filter(({ group }) => !group || !groups.has(group));
}

/** `revisedAs` names the revision, if `shape` is not yet the one that `state` has. */
export function deltaSnapshot(
  log: DeltaLog,
  state: LogState,
  shape: TableShape,
  cache: FileCache,
  revisedAs?: string,
  replaces?: CommitBase["replaces"],
): Snapshot {
  const { metadata, protocol } = shape;
  let filesByPath: Map<string, DeltaFile> | undefined;
  let listed: readonly DeltaFile[] | undefined;
  const list = (): readonly DeltaFile[] => (listed ??= liveFilesOf(state, shape, cache));
  const liveFiles = (): Map<string, DeltaFile> =>
    (filesByPath ??= new Map(list().map((file) => [file.path, file])));
  const base = { log, state, shape, liveFiles, revisedAs, replaces };
  return {
    ...readLayoutOf(shape),
    format: "delta",
    location: state.root,
    name: log.keeper.name,
    tableId: metadata.id,
    version: state.version,
    snapshotId: undefined,
    stateId: `${metadata.id}:${state.version}:${state.entryDigest ?? ""}`,
    writeRulesId: shape.writeRulesId,
    edition: {
      protocol: { minReaderVersion: protocol.minReaderVersion, minWriterVersion: protocol.minWriterVersion },
    },
    readerNeeds: readerNeeds(protocol),
    partitioning: shape.partitioning,
    properties: shape.properties,
    key: shape.key.map(({ name }) => name),
    indexKey: shape.indexKey,
    checks: shape.checks,
    identityMarks: shape.identityMarks,
    branch: undefined,
    branches: [],
    refs: [],

    async listFiles(filter?: SummaryFilter): Promise<FileListing> {
      const files = list();
      const near = filter ? await inKeptGroups(files, filter) : files;
      return { files: await filterBySummary(filter, near, (file) => file), total: files.length };
    },

    txnVersion(appId: string): bigint | undefined {
      const transaction = state.transactions.get(appId);
      if (!transaction || hasExpired(shape.properties, transaction, log.context.ambient.nowMs()))
        return undefined;
      return toBigInt(transaction.version);
    },

    offsets: (appId) => offsetsIn(state, appId),

    fingerprints: (appId) => fingerprintsIn(state, appId),

    hasStaleOffsets: (appId) => hasStaleOffsets(log, state, appId),

    widens: (from, to) => widens(shape, from, to),

    revised(revision: Revision): Snapshot {
      if (revision.replacement) {
        const next = replacementOf(base, revision.replacement, revision.seed);
        return deltaSnapshot(
          log,
          next.state,
          next.shape,
          new WeakMap(),
          "CREATE OR REPLACE TABLE AS SELECT",
          next.actions,
        );
      }
      const revised = reviseShape(shape, state, revision);
      return deltaSnapshot(log, state, revised.shape, new WeakMap(), revised.operation);
    },

    layoutFor(intent: WriteIntent): WriteLayout {
      log.assertAllowed(intent.operation === "COMPACT" ? "compaction" : "write");
      return {
        ...writeLayout(shape, intent),
        ...clusteringLayout(state, shape),
        folder: dataFolder(shape, `${metadata.id}:${state.version}`),
      };
    },

    commit: (changes: ChangeSet): Promise<CommitOutcome> => commitChanges(base, changes),

    async restoring(past) {
      if (!("version" in past)) throw noSnapshotIds();
      return planRestore(base, await log.at(past.version));
    },

    ownFolders: () => [state.root],

    remnants: () => entriesWithRemnants(base),

    planExpiry: (retention) => planExpiry(base, retention),
  };
}
