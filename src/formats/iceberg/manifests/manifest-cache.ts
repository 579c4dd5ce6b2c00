import { damagedFile, decoding, UnsupportedFeatureError, withReferrer } from "../../../errors.js";
import { readTableFile } from "../../../storage/storage.js";
import type { ValueRange } from "../../../table/bounds.js";
import { FileGroup, FILES_PER_GROUP } from "../../../table/file-groups.js";
import { asBuffer } from "../../../table/scalar.js";
import type { Leaf } from "../../../table/schema.js";
import { chunked, getOrCreate, mapConcurrently } from "../../../util/collections.js";
import type { FormatContext } from "../../format.js";
import { plaintextOf } from "../encryption/key-metadata.js";
import { manifestListKey } from "../encryption/table-keys.js";
import type { SnapshotRecord, TableMetadata } from "../metadata/metadata.js";
import {
  countEntries,
  decodeManifest,
  type Entry,
  inheritedEntries,
  isLive,
  specIdInHeader,
} from "./manifest.js";
import {
  decodeManifestList,
  hasCounts,
  type ListedManifest,
  liveFileCount,
  type Manifest,
  VERSION_1_DEFAULTS,
} from "./manifest-list.js";
import { columnRange } from "./metrics.js";
import { storedEntriesOf } from "./parquet-manifest.js";

function rangeOfEntry(entry: Entry, leaf: Leaf): ValueRange {
  return columnRange(entry.data_file, leaf);
}

/** An upgrade gives an old manifest row ids, which its entries then inherit. */
function keyOf(manifest: ListedManifest): string {
  return `${manifest.first_row_id ?? ""}:${manifest.manifest_path}`;
}

/** Reads manifest lists and manifests, and keeps those of the snapshot that was last asked for. */
export class ManifestCache {
  #list: { readonly path: string | undefined; readonly manifests: readonly Manifest[] } | undefined;
  readonly #entries = new Map<string, readonly Entry[]>();
  readonly #groups = new WeakMap<readonly Entry[], readonly FileGroup<Entry>[]>();

  constructor(
    private readonly context: Pick<FormatContext, "storage" | "parquet" | "kms">,
    private readonly locate: (path: string) => string,
  ) {}

  /** An empty cache on the same storage. */
  fresh(): ManifestCache {
    return new ManifestCache(this.context, this.locate);
  }

  async manifestsOf(snapshot: SnapshotRecord, table: TableMetadata): Promise<readonly Manifest[]> {
    const manifests = await this.listOf(snapshot, table);
    const kept = new Set(manifests.map(keyOf));
    for (const key of this.#entries.keys()) if (!kept.has(key)) this.#entries.delete(key);
    return manifests;
  }

  /** Like `manifestsOf`, but the entries of other snapshots' manifests stay. */
  async listOf(snapshot: SnapshotRecord, table: TableMetadata): Promise<readonly Manifest[]> {
    const path = snapshot.json["manifest-list"];
    if (path !== undefined && this.#list?.path === path) return this.#list.manifests;
    const listed = await (path === undefined
      ? this.#readInline(snapshot)
      : this.#readList(path, snapshot, table));
    const manifests = await mapConcurrently(listed, async (manifest) =>
      hasCounts(manifest) ? manifest : { ...manifest, ...countEntries(await this.entriesOf(manifest)) },
    );
    this.#list = { path, manifests };
    return manifests;
  }

  async entriesOf(manifest: ListedManifest): Promise<readonly Entry[]> {
    const cached = this.#entries.get(keyOf(manifest));
    if (cached) return cached;
    const entries = await this.#readEntries(manifest).catch((error: unknown) => {
      throw withReferrer(error, manifest.listedIn);
    });
    this.#entries.set(keyOf(manifest), entries);
    return entries;
  }

  /** The live entries, in runs. */
  async groupsOf(manifest: ListedManifest): Promise<readonly FileGroup<Entry>[]> {
    const entries = await this.entriesOf(manifest);
    return getOrCreate(this.#groups, entries, () =>
      chunked(entries.filter(isLive), FILES_PER_GROUP).map((run) => new FileGroup(run, rangeOfEntry)),
    );
  }

  async #readEntries(manifest: ListedManifest): Promise<readonly Entry[]> {
    const location = this.locate(manifest.manifest_path);
    const isParquet = location.endsWith(".parquet");
    if (isParquet && manifest.key_metadata)
      throw new UnsupportedFeatureError(`Encrypted manifests in Parquet are not supported: ${location}`);
    const stored = await readTableFile(this.context.storage, location);
    const bytes = plaintextOf(location, manifest.key_metadata, stored);
    const records = isParquet ? await this.context.parquet.readRecords(location) : undefined;
    const entries = decoding(location, () =>
      records
        ? inheritedEntries(storedEntriesOf(records, location), manifest)
        : decodeManifest(bytes, manifest),
    );
    // Avro cut between blocks is still valid. Some writers misstate a length or a count, so it takes both.
    const lacksEntries = hasCounts(manifest) && entries.filter(isLive).length < liveFileCount(manifest);
    if (lacksEntries && stored.length < manifest.manifest_length)
      throw damagedFile(location, "it is cut short");
    return entries;
  }

  async #readList(path: string, { json }: SnapshotRecord, table: TableMetadata): Promise<ListedManifest[]> {
    const { storage, kms } = this.context;
    const location = this.locate(path);
    const keyMetadata = json["key-id"]
      ? await manifestListKey(kms, table.json, json["key-id"], location)
      : undefined;
    const bytes = plaintextOf(location, keyMetadata, await readTableFile(storage, location));
    if (asBuffer(bytes).toString("latin1", 0, 4) === "PAR1")
      throw new UnsupportedFeatureError(`Iceberg manifest lists in Parquet are not supported: ${location}`);
    const manifests = decoding(location, () => decodeManifestList(bytes));
    if (manifests.length === 0 && Number(json.summary?.["total-data-files"]) > 0) {
      throw damagedFile(location, "it lists no manifest, though its snapshot has data files");
    }
    return manifests.map((manifest) => ({ ...manifest, listedIn: location }));
  }

  #readInline(snapshot: SnapshotRecord): Promise<ListedManifest[]> {
    return mapConcurrently(snapshot.json.manifests ?? [], async (path) => {
      const location = this.locate(path);
      const bytes = await readTableFile(this.context.storage, location);
      return {
        ...VERSION_1_DEFAULTS,
        manifest_path: path,
        manifest_length: BigInt(bytes.length),
        partition_spec_id: decoding(location, () => specIdInHeader(bytes)),
        added_snapshot_id: snapshot.id,
      };
    });
  }
}
