import { damagedFile, decoding, InvalidInputError, invariant, present, withReferrer } from "../../errors.js";
import type { ChangeSet, CommitOutcome } from "../../table/change-set.js";
import type { Expiry, Retention } from "../../table/expiry.js";
import { GROUPED_FROM_FILES, filterBySummary } from "../../table/file-groups.js";
import type { SummaryFilter } from "../../table/files.js";
import type { Revision } from "../../table/revision.js";
import {
  type FileListing,
  readLayoutOf,
  type Restoration,
  type Snapshot,
  type WriteIntent,
  type WriteLayout,
} from "../../table/snapshot.js";
import type { VersionSelector } from "../../table/versions.js";
import { mapConcurrently, sum } from "../../util/collections.js";
import { printJson, toBigInt } from "../../util/json.js";
import type { FormatContext } from "../format.js";
import { METADATA_NAME } from "../two-formats.js";
import { isPromotion, reviseMetadata } from "./commit/revise.js";
import { SnapshotDraft } from "./commit/snapshot-draft.js";
import { checkWritable, dataFolder, metadataFolder, writeLayout } from "./commit/write-layout.js";
import { checkEncryptable, encryptionOf } from "./encryption/settings.js";
import { storeManifestListKey } from "./encryption/table-keys.js";
import {
  agedRefs,
  collectsGarbage,
  inventoryOf,
  retainSnapshots,
  keptSnapshots,
  oldMetadataOf,
} from "./history/expiry.js";
import { orphanTest } from "./history/orphans.js";
import { manifestsWithRemnants } from "./history/remnants.js";
import { refuseLostColumns } from "./history/restorable.js";
import { restorePath } from "./history/restore-path.js";
import { txnsAt, txnSummary } from "./history/txn-rewind.js";
import { IcebergDataFile } from "./manifests/data-file.js";
import { DeleteIndex, isVector, type TrackedEntry } from "./manifests/delete-index.js";
import type { ManifestCache } from "./manifests/manifest-cache.js";
import { listsDeletes, liveFileCount, type Manifest } from "./manifests/manifest-list.js";
import { manifestSummary } from "./manifests/metrics.js";
import { isOwnProperty, txnPrefix, withHead, withoutRef } from "./metadata/branches.js";
import {
  branchNames,
  type EncryptedKeyJson,
  MAIN_BRANCH,
  type MetadataJson,
  parseMetadata,
  type SnapshotJson,
} from "./metadata/metadata.js";
import type { MetadataFile, MetadataKeeper } from "./metadata/metadata-file.js";
import { nextMetadata } from "./metadata/metadata-updates.js";
import { advanceOffsets, fingerprintsIn, hasStaleOffsets, offsetsAt, offsetsIn } from "./metadata/offsets.js";
import { refsOf } from "./metadata/rest-updates.js";
import { writeRuleProperties } from "./metadata/settings.js";
import { defaultOrderId } from "./metadata/sort-order.js";
import { TablePaths } from "./metadata/table-paths.js";
import { TableState } from "./metadata/table-state.js";

/** What the snapshots of one table share. */
export interface TableParts extends FormatContext {
  readonly branch: string;
  readonly keeper: MetadataKeeper;
  readonly cache: ManifestCache;
}

/** The version that is read, or that a commit builds on. */
interface SnapshotBase extends TableParts {
  readonly file: MetadataFile;
  /** With the revision applied, if there is one. */
  readonly state: TableState;
  /** By path, so that a commit need not read the manifests that a listing pruned. */
  readonly listed: Map<string, IcebergDataFile>;
}

const METADATA_ONLY: WriteIntent = { operation: "ALTER", changesRows: false, mode: undefined };

async function manifestsOf({ state, cache, file }: SnapshotBase): Promise<readonly Manifest[]> {
  if (!state.snapshot) return [];
  return cache.manifestsOf(state.snapshot, state.metadata).catch((error: unknown) => {
    throw withReferrer(error, file.location);
  });
}

/** Entries that `filter` would rule out may be left out. */
async function liveEntries(
  cache: ManifestCache,
  manifests: readonly Manifest[],
  filter?: SummaryFilter,
): Promise<TrackedEntry[]> {
  const groups = await mapConcurrently(manifests, async (manifest) =>
    (await cache.groupsOf(manifest)).map((group) => ({ manifest, group })),
  );
  const isLarge = sum(manifests, liveFileCount) >= GROUPED_FROM_FILES;
  const kept = await filterBySummary(isLarge ? filter : undefined, groups.flat(), ({ group }) => group);
  return kept.flatMap(({ manifest, group }) => group.members.map((entry) => ({ manifest, entry })));
}

async function listFiles(base: SnapshotBase, filter?: SummaryFilter): Promise<FileListing> {
  const { state, cache } = base;
  const live = (await manifestsOf(base)).filter((manifest) => liveFileCount(manifest) > 0);
  const data = live.filter((manifest) => !listsDeletes(manifest));
  const deletes = new DeleteIndex(state, await liveEntries(cache, live.filter(listsDeletes)));
  const isPartitioned = data.some((manifest) => state.specOf(manifest).fields.length > 0);
  const relevant = await filterBySummary(isPartitioned ? filter : undefined, data, (manifest) =>
    manifestSummary(manifest, state.specOf(manifest)),
  );
  const files = new Map<string, IcebergDataFile>();
  for (const tracked of await liveEntries(cache, relevant, filter)) {
    const file = new IcebergDataFile(state, tracked, deletes);
    if (files.has(file.path)) throw damagedFile(file.listedIn, `it lists ${file.path} a second time`);
    files.set(file.path, file);
    base.listed.set(file.path, file);
  }
  return {
    files: await filterBySummary(filter, [...files.values()], (file) => file),
    total: sum(data, liveFileCount),
  };
}

/** The delete files that will apply to no data file. They would stay for good, with the values that they name. */
async function danglingDeletesWithout(base: SnapshotBase, removed: string[]): Promise<TrackedEntry[]> {
  const deletes = await liveEntries(base.cache, (await manifestsOf(base)).filter(listsDeletes));
  const entries = deletes.filter(({ entry }) => !isVector(entry.data_file));
  if (entries.length === 0) return [];
  const gone = new Set(removed);
  const staying = (await listFiles(base)).files.filter(({ path }) => !gone.has(path));
  const used = new Set(staying.flatMap(({ deleteFiles }) => deleteFiles.map(({ location }) => location)));
  return entries.filter(({ entry }) => !used.has(base.state.paths.locate(entry.data_file.file_path)));
}

async function remnantsOf(base: SnapshotBase): Promise<string[]> {
  const manifests = await manifestsWithRemnants(base.cache, await manifestsOf(base));
  return [
    ...manifests.map((manifest) => manifest.manifest_path),
    ...(await danglingDeletesWithout(base, [])).map(({ entry }) => entry.data_file.file_path),
  ].map((path) => base.state.paths.locate(path));
}

function checkCommittable({ keeper, state, kms }: SnapshotBase): void {
  keeper.checkWritable(state.metadata);
  checkEncryptable(keeper.name ?? state.location, state.metadata, kms);
}

function layoutFor(base: SnapshotBase, intent: WriteIntent): WriteLayout {
  checkCommittable(base);
  return writeLayout(base.state, intent);
}

/** Java refuses a log that runs backwards, and time travel needs the times apart. */
function nextTimeMs({ ambient, state }: SnapshotBase): number {
  return Math.max(ambient.nowMs(), state.metadata.lastUpdatedMs + 1);
}

function commitChanges(base: SnapshotBase, changes: ChangeSet, revision?: Revision): Promise<CommitOutcome> {
  const { keeper, cache, ambient, parquet, kms, branch, file, state, listed } = base;
  const touched = [...changes.masked, ...changes.removed].map((change) => change.file.path);
  checkCommittable(base);
  checkWritable(state, touched.length > 0);
  const timeMs = nextTimeMs(base);
  const { json, properties } = state.metadata;
  const encryption = encryptionOf(properties);
  // By a digest in the plain metadata, anyone could check a guess at an event.
  const moved =
    changes.offsets && encryption ? { ...changes.offsets, fingerprints: undefined } : changes.offsets;
  const offsets = moved && advanceOffsets(properties, moved);
  const metadata = offsets
    ? { ...state.metadata, json: { ...json, properties: Object.fromEntries(offsets.properties) } }
    : state.metadata;
  const next = (
    snapshot: SnapshotJson | undefined,
    head = branch,
    encryptionKeys?: EncryptedKeyJson[],
  ): MetadataJson =>
    nextMetadata(metadata, file.path, { snapshot, encryptionKeys, branch: head, txn: changes.txn, timeMs });
  // A branch must point at a snapshot, so one of an empty table gets an empty snapshot.
  const { kind, name } = revision?.ref ?? {};
  const emptyBranch = kind === "create" && !state.snapshot ? name : undefined;
  return keeper.swap(file, branch, async (owned) => {
    if (changes.operation === "ALTER" && emptyBranch === undefined) return next(undefined);
    if (touched.some((path) => !listed.has(path))) await listFiles(base);
    const fileAt = (path: string): IcebergDataFile => present(listed.get(path), `the changed file ${path}`);
    const manifests = await manifestsOf(base);
    const compacts = changes.operation === "COMPACT";
    const danglingDeletes = compacts ? await danglingDeletesWithout(base, touched) : [];
    const withRemnants = compacts ? await manifestsWithRemnants(cache, manifests) : [];
    const draft = new SnapshotDraft(
      { state, manifests, cache, parquet, fileAt, danglingDeletes, withRemnants },
      ambient,
    );
    const { snapshot, listKey } = await draft.build(changes, timeMs);
    const keys =
      listKey &&
      (await storeManifestListKey(present(kms), json, present(encryption), {
        keyMetadata: listKey,
        nowMs: timeMs,
        table: keeper.name ?? state.location,
      }));
    await mapConcurrently(draft.files, ({ location, bytes }) => owned.write(location, bytes));
    const summary = {
      ...snapshot.summary,
      ...offsets?.summary,
      ...txnSummary(properties, branch, changes.txn),
    };
    return next({ ...snapshot, summary, "key-id": keys?.keyId }, emptyBranch, keys?.entries);
  });
}

function commitMetadata(base: SnapshotBase, json: MetadataJson): Promise<CommitOutcome> {
  const { keeper, branch, file } = base;
  const update = { snapshot: undefined, branch, txn: undefined, timeMs: nextTimeMs(base) };
  return keeper.swap(file, branch, () =>
    Promise.resolve(nextMetadata(parseMetadata(json), file.path, update)),
  );
}

/** It moves the branch back. A snapshot that added the old files again could lose them to Java's expiry. */
function planRestore(base: SnapshotBase, past: VersionSelector): Restoration {
  const { branch, file, state } = base;
  const { metadata } = state;
  layoutFor(base, METADATA_ONLY);
  const then = new TableState(file, past, branch);
  const { snapshot } = then;
  if (snapshot === state.snapshot) return { commit: undefined, unrewoundAppIds: [] };
  if (!snapshot)
    throw new InvalidInputError(
      "VERSION_NOT_FOUND",
      `Version 0 of ${state.location} has no snapshot to restore. Delete every row instead`,
    );
  refuseLostColumns(state, then);
  const path = restorePath(metadata, branch, snapshot);
  const { properties, unknown } = decoding(file.location, () =>
    txnsAt(
      branch === MAIN_BRANCH
        ? offsetsAt(metadata.properties, path, snapshot.sequenceNumber)
        : metadata.properties,
      branch,
      path,
    ),
  );
  const json = {
    ...withHead(metadata.json, branch, snapshot.id),
    properties: Object.fromEntries(properties),
  };
  return { commit: () => commitMetadata(base, json), unrewoundAppIds: unknown };
}

function planExpiry(base: SnapshotBase, retention: Retention): Expiry {
  const { cache, storage, keeper, file, state } = base;
  layoutFor(base, METADATA_ONLY);
  const whole = state.metadata;
  const expiredRefs = agedRefs(whole, retention.nowMs);
  const metadata = expiredRefs.length > 0 ? parseMetadata(expiredRefs.reduce(withoutRef, whole.json)) : whole;
  // Nessie keeps one snapshot, and collects the files itself, so nothing is asked that the property forbids.
  const isCollected =
    keeper.name !== undefined &&
    whole.snapshots.size <= 1 &&
    expiredRefs.length === 0 &&
    !collectsGarbage(whole);
  const kept = isCollected ? new Set(whole.snapshots.keys()) : keptSnapshots(metadata, retention);
  const expiredVersions = [...metadata.snapshots.keys()].filter((id) => !kept.has(id)).length;
  return {
    expiredVersions,
    keptVersions: Math.max(0, metadata.snapshots.size - expiredVersions - 1),
    refs: Object.keys(metadata.json.refs ?? {}).filter((name) => name !== MAIN_BRANCH),
    expiredRefs,
    commit:
      expiredVersions + expiredRefs.length > 0
        ? async () => {
            // Without its keys, the files of the expired snapshots could never be found.
            if (state.snapshot?.json["key-id"]) await manifestsOf({ ...base, cache: cache.fresh() });
            return commitMetadata(base, retainSnapshots(metadata, kept));
          }
        : undefined,
    ...(isCollected && { leftToCatalog: "the table has gc.enabled=false" }),
    inventory: () => inventoryOf(file, cache, kept),
    mayBeOrphan: orphanTest(state),
    isVersionFile: (location, folders) =>
      folders.includes(location.slice(0, location.lastIndexOf("/"))) &&
      (METADATA_NAME.test(location) || location.endsWith("/version-hint.text")),
    oldMetadata: (stored, agedBeforeMs) =>
      oldMetadataOf(storage, file, keeper.name !== undefined, stored, agedBeforeMs),
  };
}

/** From parsed values, since each engine spells the same schema and spec in its own way. */
function writeRulesIdOf({ metadata, schema, key, indexKey, nameMapping, defaultSpec }: TableState): string {
  return printJson([
    metadata.formatVersion,
    metadata.json["last-column-id"],
    schema,
    key,
    indexKey.map(({ id }) => id),
    nameMapping,
    defaultSpec.id,
    defaultSpec.fields.map(({ id, transform, field }) => [id, transform, field?.source.field.id]),
    defaultOrderId(metadata),
    writeRuleProperties(metadata.properties),
  ]);
}

export function icebergSnapshot(
  table: TableParts,
  file: MetadataFile,
  at?: VersionSelector,
  revision?: Revision,
): Snapshot {
  const { branch } = table;
  let state = new TableState(file, at, branch);
  if (revision) {
    const metadata = parseMetadata(reviseMetadata(state, revision));
    const paths = new TablePaths(state.location, metadata, file.paths.isMoved);
    state = new TableState({ ...file, metadata, paths }, at, branch);
  }
  const { location, metadata, snapshot } = state;
  const base: SnapshotBase = { ...table, file, state, listed: new Map() };
  return {
    ...readLayoutOf(state),
    format: "iceberg",
    location,
    name: table.keeper.name,
    tableId: metadata.json["table-uuid"] ?? state.paths.root,
    version: snapshot?.sequenceNumber ?? 0,
    snapshotId: snapshot?.id,
    stateId: `${file.digest}:${snapshot?.id ?? ""}`,
    writeRulesId: writeRulesIdOf(state),
    edition: { formatVersion: metadata.formatVersion },
    readerNeeds: metadata.formatVersion > 2 ? [`format version ${metadata.formatVersion}`] : [],
    partitioning: state.partitioning,
    properties: new Map([...metadata.properties].filter(([key]) => !isOwnProperty(key))),
    key: state.key,
    indexKey: state.indexKey,
    checks: [],
    identityMarks: new Map(),
    branch,
    branches: branchNames(metadata),
    refs: Object.entries(refsOf(metadata)).map(([name, ref]) => ({
      name,
      type: ref.type,
      snapshotId: toBigInt(ref["snapshot-id"]),
    })),
    listFiles: (filter) => listFiles(base, filter),
    txnVersion(appId) {
      const text = metadata.properties.get(txnPrefix(branch) + appId);
      return text === undefined ? undefined : decoding(file.location, () => BigInt(text));
    },
    offsets: (appId) => decoding(file.location, () => offsetsIn(metadata.properties, appId)),
    fingerprints: (appId) => decoding(file.location, () => fingerprintsIn(metadata.properties, appId)),
    hasStaleOffsets: (appId) => Promise.resolve(hasStaleOffsets(metadata, appId)),
    metadataBytes: () => Buffer.byteLength(printJson(metadata.json)),
    widens: isPromotion,
    revised: (next) => icebergSnapshot(table, file, undefined, next),
    layoutFor: (intent) => layoutFor(base, intent),
    async commit(changes) {
      invariant(!at, "a commit builds on the newest state, not on one from time travel");
      return commitChanges(base, changes, revision);
    },
    restoring: (past) => Promise.resolve(planRestore(base, past)),
    ownFolders: () => [location, dataFolder(state), metadataFolder(state)],
    remnants: () => remnantsOf(base),
    planExpiry: (retention) => Promise.resolve(planExpiry(base, retention)),
  };
}
