// The data files that a snapshot added, removed or gave other deletes.
import { decoding, present } from "../../../errors.js";
import { singleValueRange, intersect } from "../../../table/bounds.js";
import { changesExpired, type FileChange } from "../../../table/feed.js";
import { deletesId, hasDeletes } from "../../../table/files.js";
import { compareScalars } from "../../../table/scalar.js";
import { mapConcurrently } from "../../../util/collections.js";
import { primitiveText } from "../../../util/json.js";
import { IcebergDataFile } from "../manifests/data-file.js";
import { DeleteIndex, targetOf, type TrackedEntry } from "../manifests/delete-index.js";
import { identityOf, isLive, partitionValue, Status } from "../manifests/manifest.js";
import type { ManifestCache } from "../manifests/manifest-cache.js";
import { listsDeletes, liveFileCount, type Manifest } from "../manifests/manifest-list.js";
import { manifestSummary } from "../manifests/metrics.js";
import type { SnapshotRecord } from "../metadata/metadata.js";
import type { TableState } from "../metadata/table-state.js";

interface ManifestDifference {
  /** The entries that are live on one side, of the manifests that the sides do not share. */
  readonly before: readonly TrackedEntry[];
  readonly after: readonly TrackedEntry[];
  readonly shared: readonly Manifest[];
}

function isData({ manifest }: TrackedEntry): boolean {
  return !listsDeletes(manifest);
}

function missingFrom(others: readonly TrackedEntry[], entries: readonly TrackedEntry[]): TrackedEntry[] {
  const known = new Set(others.map(({ entry }) => identityOf(entry)));
  return entries.filter(({ entry }) => !known.has(identityOf(entry)));
}

export class SnapshotFiles {
  constructor(
    private readonly cache: ManifestCache,
    private readonly state: TableState,
  ) {}

  async changedBy(snapshot: SnapshotRecord): Promise<FileChange[]> {
    const parent =
      snapshot.parentId === undefined ? undefined : this.state.metadata.snapshots.get(snapshot.parentId);
    const { before, after, shared } = await (parent
      ? this.#against(parent, snapshot)
      : this.#alone(snapshot));
    const touched = [...missingFrom(after, before), ...missingFrom(before, after)];
    const byPath = await this.#concerned(touched, [...before, ...after], shared);
    const [dataBefore, dataAfter] = [this.#byDataPath(before), this.#byDataPath(after)];
    const unlisted = [...byPath].filter(([path]) => !dataBefore.has(path) && !dataAfter.has(path));
    for (const [path, tracked] of await this.#findData(shared, new Map(unlisted))) {
      dataBefore.set(path, tracked);
      dataAfter.set(path, tracked);
    }

    // No delete of an earlier commit applies to a file of this one.
    const older = [...byPath.keys()]
      .flatMap((path) => dataBefore.get(path) ?? dataAfter.get(path) ?? [])
      .filter(({ entry }) => entry.sequence_number < snapshot.sequenceNumber);
    const standing = await this.#liveEntries(
      shared.filter((manifest) => listsDeletes(manifest) && this.#mayBearOn(manifest, older)),
    );
    const side = (
      data: ReadonlyMap<string, TrackedEntry>,
      entries: readonly TrackedEntry[],
    ): ((path: string) => IcebergDataFile | undefined) => {
      const deletes = new DeleteIndex(this.state, [
        ...standing,
        ...entries.filter((tracked) => !isData(tracked)),
      ]);
      return (path) => {
        const found = data.get(path);
        return found && new IcebergDataFile(this.state, found, deletes);
      };
    };
    const [fileBefore, fileAfter] = [side(dataBefore, before), side(dataAfter, after)];
    return [...byPath.keys()]
      .map((path) => ({ before: fileBefore(path), after: fileAfter(path) }))
      .filter(({ before: old, after: now }) =>
        old && now ? deletesId(old) !== deletesId(now) : (old ?? now),
      );
  }

  #pathOf(tracked: TrackedEntry): string | undefined {
    return isData(tracked)
      ? this.state.paths.comparable(tracked.entry.data_file.file_path)
      : targetOf(this.state, tracked);
  }

  #byDataPath(entries: readonly TrackedEntry[]): Map<string, TrackedEntry> {
    return new Map(entries.filter(isData).map((tracked) => [present(this.#pathOf(tracked)), tracked]));
  }

  /** By the path of each data file that the entries concern: an entry in its partition. */
  async #concerned(
    touched: readonly TrackedEntry[],
    listed: readonly TrackedEntry[],
    shared: readonly Manifest[],
  ): Promise<Map<string, TrackedEntry>> {
    const wide = touched.filter((tracked) => this.#pathOf(tracked) === undefined);
    const near = shared.filter((manifest) => !listsDeletes(manifest) && this.#mayBearOn(manifest, wide));
    const index = new DeleteIndex(this.state, wide);
    const reached = [...listed.filter(isData), ...(await this.#liveEntries(near))].filter((data) =>
      hasDeletes({ path: "", ...index.of(data) }),
    );
    const named = [...touched.filter((tracked) => !wide.includes(tracked)), ...reached];
    return new Map(named.map((tracked) => [present(this.#pathOf(tracked)), tracked]));
  }

  async #against(parent: SnapshotRecord, snapshot: SnapshotRecord): Promise<ManifestDifference> {
    const pathsOf = (manifests: readonly Manifest[]): Set<string> =>
      new Set(manifests.map((manifest) => manifest.manifest_path));
    const earlier = await this.cache.manifestsOf(parent, this.state.metadata);
    const later = await this.cache.listOf(snapshot, this.state.metadata);
    const [earlierPaths, laterPaths] = [pathsOf(earlier), pathsOf(later)];
    return {
      before: await this.#liveEntries(earlier.filter((manifest) => !laterPaths.has(manifest.manifest_path))),
      after: await this.#liveEntries(later.filter((manifest) => !earlierPaths.has(manifest.manifest_path))),
      // As the parent lists them: the row ids that an upgrade hands out did not exist before it.
      shared: earlier.filter((manifest) => laterPaths.has(manifest.manifest_path)),
    };
  }

  /** Without a parent, the snapshot's own entries must tell what it did. */
  async #alone(snapshot: SnapshotRecord): Promise<ManifestDifference> {
    const manifests = await this.cache.manifestsOf(snapshot, this.state.metadata);
    const isOwn = (manifest: Manifest): boolean => manifest.added_snapshot_id === snapshot.id;
    const entries = await this.#entries(manifests.filter(isOwn));
    const having = (status: number): TrackedEntry[] =>
      entries.filter(({ entry }) => entry.status === status && entry.snapshot_id === snapshot.id);
    const [added, deleted] = [having(Status.ADDED), having(Status.DELETED)];
    const { summary } = snapshot.json;
    const counted = (name: string): number => Number(primitiveText(summary?.[name]) ?? 0);
    // A writer may drop a whole manifest, and mark none of its entries.
    const isComplete =
      counted("deleted-data-files") + counted("removed-delete-files") === deleted.length &&
      (snapshot.parentId === undefined ||
        counted("added-data-files") + counted("added-delete-files") === added.length);
    if (!isComplete)
      throw changesExpired(
        this.state.location,
        `in version ${snapshot.sequenceNumber}`,
        "the snapshot before it is gone",
      );
    const after = entries.filter(({ entry }) => isLive(entry));
    return {
      before: [...missingFrom(added, after), ...deleted],
      after,
      shared: manifests.filter((manifest) => !isOwn(manifest)),
    };
  }

  /** The data files of the vectors. Manifests are read one by one, until all are found. */
  async #findData(
    shared: readonly Manifest[],
    vectors: Map<string, TrackedEntry>,
  ): Promise<Map<string, TrackedEntry>> {
    const found = new Map<string, TrackedEntry>();
    for (const manifest of shared) {
      if (vectors.size === 0) break;
      if (listsDeletes(manifest) || !this.#mayBearOn(manifest, [...vectors.values()])) continue;
      for (const tracked of await this.#liveEntries([manifest])) {
        const path = present(this.#pathOf(tracked));
        if (vectors.delete(path)) found.set(path, tracked);
      }
    }
    return found;
  }

  /** Whether the manifest may list a file in the partition of one of the entries. */
  #mayBearOn(manifest: Manifest, entries: readonly TrackedEntry[]): boolean {
    const spec = this.state.specOf(manifest);
    const ranges = manifestSummary(manifest, spec).partitionRanges();
    return entries.some(({ manifest: home, entry }) => {
      if (home.partition_spec_id !== spec.id) return true;
      return spec.fields.every((specField) => {
        const range = ranges.find(({ field }) => field === specField.field)?.range;
        if (!range) return true;
        const value = decoding(this.state.paths.locate(home.manifest_path), () =>
          partitionValue(entry.data_file, specField),
        );
        const { lower, upper, mayBeNull, mayBeSet } = intersect(range, singleValueRange(value));
        return (
          mayBeNull ||
          (mayBeSet && (lower === undefined || upper === undefined || compareScalars(lower, upper) <= 0))
        );
      });
    });
  }

  async #liveEntries(manifests: readonly Manifest[]): Promise<TrackedEntry[]> {
    const entries = await this.#entries(manifests.filter((manifest) => liveFileCount(manifest) > 0));
    return entries.filter(({ entry }) => isLive(entry));
  }

  async #entries(manifests: readonly Manifest[]): Promise<TrackedEntry[]> {
    const entries = await mapConcurrently(manifests, async (manifest) =>
      (await this.cache.entriesOf(manifest)).map((entry) => ({ manifest, entry })),
    );
    return entries.flat();
  }
}
