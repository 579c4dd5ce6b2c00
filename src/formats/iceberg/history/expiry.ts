// Which snapshots go, and what each refers to.
import { isMissingFile, present, UnsupportedFeatureError } from "../../../errors.js";
import { throwIfCallAborted } from "../../../storage/call-signal.js";
import { readIfPresent, type Storage } from "../../../storage/storage.js";
import type { Inventory, OldMetadata, Retention, StoredFile } from "../../../table/expiry.js";
import { booleanProperty, integerProperty } from "../../../table/properties.js";
import { mapConcurrently } from "../../../util/collections.js";
import { type JsonNumber, optionalBigInt, toBigInt } from "../../../util/json.js";
import { metadataFolder } from "../commit/write-layout.js";
import { isVector } from "../manifests/delete-index.js";
import { isLive } from "../manifests/manifest.js";
import type { ManifestCache } from "../manifests/manifest-cache.js";
import { Content, type Manifest } from "../manifests/manifest-list.js";
import {
  ancestry,
  branchNames,
  MAIN_BRANCH,
  type MetadataJson,
  metadataLog,
  type SnapshotRecord,
  type TableMetadata,
} from "../metadata/metadata.js";
import { decodeMetadata, type MetadataFile } from "../metadata/metadata-file.js";

const WEEK_MS = 7 * 86_400_000;
const STATISTICS = ["statistics", "partition-statistics"] as const;
const VERSION_FILE = /\/v?(\d+)[-.][^/]*metadata\.json(\.gz)?$/;

interface StatisticsJson {
  readonly "snapshot-id": JsonNumber;
  readonly "statistics-path": string;
}

function statisticsIn(json: MetadataJson, kind: (typeof STATISTICS)[number]): StatisticsJson[] {
  return Array.isArray(json[kind]) ? (json[kind] as StatisticsJson[]) : [];
}

/** The branches and tags whose snapshot is older than they may be. */
export function agedRefs({ json, properties, snapshots }: TableMetadata, nowMs: number): string[] {
  const usualMs = integerProperty(properties, "history.expire.max-ref-age-ms", Infinity, 1);
  return Object.entries(json.refs ?? {}).flatMap(([name, ref]) => {
    const maxMs = Number(optionalBigInt((ref as Record<string, unknown>)["max-ref-age-ms"]) ?? usualMs);
    const snapshot = snapshots.get(toBigInt(ref["snapshot-id"]));
    return name !== MAIN_BRANCH && snapshot && nowMs - snapshot.timestampMs > maxMs ? [name] : [];
  });
}

export function collectsGarbage({ properties }: TableMetadata): boolean {
  return booleanProperty(properties, "gc.enabled", true);
}

export function keptSnapshots(metadata: TableMetadata, retention: Retention): Set<bigint> {
  const { properties, json } = metadata;
  if (!collectsGarbage(metadata))
    throw new UnsupportedFeatureError(
      "Vacuum is refused, since the table has gc.enabled=false: its files may be another's too",
    );
  const { nowMs, retainMs = integerProperty(properties, "history.expire.max-snapshot-age-ms", WEEK_MS) } =
    retention;
  const versions = Math.max(
    retention.versions,
    integerProperty(properties, "history.expire.min-snapshots-to-keep", 1),
  );
  const kept = new Set(Object.values(json.refs ?? {}).map((ref) => toBigInt(ref["snapshot-id"])));
  for (const branch of branchNames(metadata)) {
    const own = (json.refs?.[branch] ?? {}) as Record<string, unknown>;
    const count = Math.max(versions, Number(optionalBigInt(own["min-snapshots-to-keep"]) ?? 0));
    const ageMs = Math.max(retainMs, Number(optionalBigInt(own["max-snapshot-age-ms"]) ?? 0));
    const line = ancestry(metadata, branch);
    // One was current until the next was made. The head is kept by the count.
    const wasCurrent = (index: number): boolean =>
      ageMs > 0 && present(line[index - 1]).timestampMs > nowMs - ageMs;
    // Writers' clocks may disagree, and that must leave no gap in the history.
    const oldest = line.findLastIndex(
      ({ timestampMs }, index) =>
        index < count || wasCurrent(index) || (retainMs > 0 && timestampMs > nowMs - retainMs),
    );
    for (const { id } of line.slice(0, oldest + 1)) kept.add(id);
  }
  if (retainMs === 0) return kept;
  // Those that are staged, or that a restore has left behind.
  for (const { id, timestampMs } of metadata.snapshots.values())
    if (timestampMs > nowMs - retainMs) kept.add(id);
  for (const [index, { id }] of metadata.snapshotLog.entries())
    if ((metadata.snapshotLog[index + 1]?.timestampMs ?? Infinity) > nowMs - retainMs) kept.add(id);
  return kept;
}

export function retainSnapshots(
  { json, snapshotLog }: TableMetadata,
  kept: ReadonlySet<bigint>,
): MetadataJson {
  const isKept = (entry: { readonly "snapshot-id": JsonNumber }): boolean =>
    kept.has(toBigInt(entry["snapshot-id"]));
  const statistics = STATISTICS.filter((kind) => kind in json).map(
    (kind) => [kind, statisticsIn(json, kind).filter(isKept)] as const,
  );
  const snapshots = json.snapshots?.filter(isKept);
  const unusedKeys = new Set(json.snapshots?.map((snapshot) => snapshot["key-id"]));
  snapshots?.forEach((snapshot) => unusedKeys.delete(snapshot["key-id"]));
  return {
    ...json,
    ...Object.fromEntries(statistics),
    snapshots,
    "encryption-keys": json["encryption-keys"]?.filter((key) => !unusedKeys.has(key["key-id"])),
    // With a gap in it, the log would give a moment the wrong snapshot.
    "snapshot-log": json["snapshot-log"]?.slice(snapshotLog.findLastIndex(({ id }) => !kept.has(id)) + 1),
  };
}

function unlessMissing(error: unknown): never[] {
  if (isMissingFile(error)) return [];
  throw error;
}

export async function inventoryOf(
  { metadata, paths }: MetadataFile,
  cache: ManifestCache,
  kept: ReadonlySet<bigint>,
): Promise<Inventory> {
  const sideFiles = new Set<string>();
  const seen = new Set<string>();
  const referredBy = async (snapshots: readonly SnapshotRecord[], areKept: boolean): Promise<Set<string>> => {
    // An earlier vacuum may have stopped halfway through the expired ones.
    const read = <T>(reading: Promise<readonly T[]>): Promise<readonly T[]> =>
      areKept ? reading : reading.catch(unlessMissing);
    const ids = new Set(snapshots.map(({ id }) => id));
    const statistics = STATISTICS.flatMap((kind) => statisticsIn(metadata.json, kind))
      .filter(
        (file) =>
          ids.has(toBigInt(file["snapshot-id"])) ||
          (areKept && !metadata.snapshots.has(toBigInt(file["snapshot-id"]))),
      )
      .map((file) => file["statistics-path"]);
    const found = new Set([...statistics, ...snapshots.flatMap(({ json }) => json["manifest-list"] ?? [])]);
    if (areKept) for (const path of statistics) sideFiles.add(path);
    const manifests: Manifest[] = [];
    // Each read has a cache of its own, so that no entries stay in memory.
    await mapConcurrently(snapshots, async (snapshot) => {
      throwIfCallAborted();
      for (const manifest of await read(cache.fresh().listOf(snapshot, metadata))) {
        if (!seen.has(manifest.manifest_path)) manifests.push(manifest);
        seen.add(manifest.manifest_path);
      }
    });
    await mapConcurrently(manifests, async (manifest) => {
      throwIfCallAborted();
      found.add(manifest.manifest_path);
      for (const { data_file: file } of (await read(cache.fresh().entriesOf(manifest))).filter(isLive)) {
        found.add(file.file_path);
        if (areKept && file.content !== Content.DATA && !isVector(file)) sideFiles.add(file.file_path);
      }
    });
    return new Set(Array.from(found, (path) => paths.locate(path)));
  };
  const snapshotsThat = (areKept: boolean): SnapshotRecord[] =>
    [...metadata.snapshots.values()].filter(({ id }) => kept.has(id) === areKept);
  const needed = await referredBy(snapshotsThat(true), true);
  return {
    needed,
    expired: await referredBy(snapshotsThat(false), false),
    sideFiles: Array.from(sideFiles, (path) => paths.locate(path)),
  };
}

/** The metadata files before those that the table's log names. They hold no values of rows. */
export async function oldMetadataOf(
  storage: Storage,
  file: MetadataFile,
  isInCatalog: boolean,
  stored: readonly StoredFile[],
  agedBeforeMs: number,
): Promise<OldMetadata> {
  const { metadata } = file;
  const folder = `${await storage.canonical(metadataFolder(file))}/`;
  const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
  const numberOf = (path: string): number => Number(VERSION_FILE.exec(path)?.[1]);
  const logged = [file.path, ...metadataLog(metadata).map(({ path }) => path)];
  const names = new Set(logged.map(nameOf));
  const unlogged = stored
    .filter(
      ({ location }) =>
        location === folder + nameOf(location) && VERSION_FILE.test(location) && !names.has(nameOf(location)),
    )
    .sort((a, b) => numberOf(a.location) - numberOf(b.location));
  const firstYoung = unlogged.findIndex(
    ({ location, modifiedMs }) => modifiedMs > agedBeforeMs || numberOf(location) > file.number,
  );
  const removable = firstYoung < 0 ? unlogged : unlogged.slice(0, firstYoung);
  // A table that is renamed stays in its folder, and the next of its old name moves in beside it. Such a table has
  // a file that is to be deleted, or one that breaks the run of numbers: at its end, by a gap or by a repeat.
  const numberAt = (index: number): number => numberOf(unlogged[index]?.location ?? "");
  const suspects = isInCatalog
    ? unlogged.filter(
        (_, index) =>
          index < removable.length ||
          numberAt(index - 1) !== numberAt(index) - 1 ||
          numberAt(index + 1) !== numberAt(index) + 1,
      )
    : [];
  const ids = await mapConcurrently(suspects, async ({ location }) => {
    const bytes = await readIfPresent(storage, location);
    return (bytes ? decodeMetadata(location, bytes) : metadata).json["table-uuid"];
  });
  const isShared = ids.some((id) => id !== metadata.json["table-uuid"]);
  return { removable: isShared ? [] : removable, waiting: [], held: [], isShared };
}
