// Turns a change set into a snapshot and its files, in memory, so that all can be written at once.
import { createHash } from "node:crypto";
import { decoding, invariant, present } from "../../errors.js";
import type { Ambient } from "../../table/ambient.js";
import type { ChangeSet } from "../../table/change-set.js";
import { groupBy, mapConcurrently, packed, smallestTier } from "../../table/collections.js";
import type { NewFile } from "../../table/files.js";
import { type ParquetCodec, POSITION_DELETE_IDS } from "../../table/parquet-codec.js";
import type { Positions } from "../../table/positions.js";
import type { IcebergDataFile } from "./data-file.js";
import type { TrackedEntry } from "./delete-index.js";
import { countEntries, encodeManifest, type Entry, isLive, partitionRecord, Status } from "./manifest.js";
import type { ManifestCache } from "./manifest-cache.js";
import {
  checkedForCarrying,
  Content,
  encodeManifestList,
  liveFileCount,
  type Manifest,
  ManifestContent,
} from "./manifest-list.js";
import type { SnapshotJson } from "./metadata.js";
import { metricsRecorder, summarizePartitions } from "./metrics.js";
import type { Spec } from "./partition-spec.js";
import { encodePuffin } from "./puffin.js";
import { writeSettings } from "./settings.js";
import { manifestSummary, type PartitionedFile, snapshotSummary } from "./snapshot-summary.js";
import type { TableState } from "./table-state.js";
import { dataFolder, metadataFolder } from "./write-layout.js";

export interface DraftBase {
  readonly state: TableState;
  readonly manifests: readonly Manifest[];
  readonly cache: ManifestCache;
  readonly parquet: ParquetCodec;
  readonly fileAt: (path: string) => IcebergDataFile;
  /** They go too. */
  readonly idleDeletes: readonly TrackedEntry[];
}

interface Mask {
  readonly target: PartitionedFile;
  readonly positions: Positions;
}

/** One attempt's snapshot. Nothing of it is reused by the next. */
export class SnapshotDraft {
  /** What must be durable before the snapshot is committed. */
  readonly files: { readonly location: string; readonly bytes: Uint8Array }[] = [];
  readonly #uuid: string;
  readonly #id: bigint;
  readonly #sequenceNumber: bigint;

  constructor(
    private readonly base: DraftBase,
    ambient: Ambient,
  ) {
    this.#uuid = ambient.uuid();
    this.#id = createHash("sha256").update(this.#uuid).digest().readBigUInt64BE() >> 1n;
    this.#sequenceNumber = base.state.metadata.lastSequenceNumber + 1n;
  }

  async build(changes: ChangeSet, timeMs: number): Promise<SnapshotJson> {
    const { state, fileAt } = this.base;
    const { metadata, snapshot: parent } = state;
    const describe = this.#newFileDescriber();
    const copies = changes.removed.flatMap(({ file, copies: own }) => {
      const { spec, file: stored } = this.#partitioned(fileAt(file.path));
      // Sorted files that are put together are no longer sorted.
      const original = {
        spec,
        file: changes.operation === "COMPACT" ? { ...stored, sort_order_id: undefined } : stored,
      };
      return own.map((copy) => ({ target: describe(copy, original), positions: copy.withdrawn }));
    });
    const written = [
      ...changes.added.map((file) => ({ target: describe(file), positions: file.withdrawn })),
      ...copies,
    ];
    const masks = [
      ...changes.masked.map(({ file, deleted }) => ({
        target: this.#partitioned(fileAt(file.path)),
        positions: deleted,
      })),
      ...written.filter((mask): mask is Mask => Boolean(mask.positions?.size)),
    ];
    const hasLineage = metadata.formatVersion >= 3;
    const vectors = hasLineage ? this.#addVectors(masks) : await this.#addPositionFiles(masks);
    const dataFiles = written.map(({ target }) => target);
    const touched = [...changes.masked, ...changes.removed].map(({ file }) => fileAt(file.path));
    invariant(new Set(touched).size === touched.length, "a commit changes each data file once");
    const deletes = [...touched.flatMap((file) => file.ownDeletes), ...this.base.idleDeletes];
    const retired: TrackedEntry[] = [
      ...changes.removed.map(({ file }) => fileAt(file.path)),
      ...new Map(deletes.map((tracked) => [identityOf(tracked.entry), tracked])).values(),
    ];
    const listed = [
      ...this.#addManifests(dataFiles, ManifestContent.DATA),
      ...this.#addManifests(vectors, ManifestContent.DELETES),
      ...(await this.#carryManifests(retired)),
    ];
    const { manifests, addedRows } = hasLineage
      ? assignRowIds(metadata.nextRowId, listed)
      : { manifests: listed, addedRows: undefined };
    const list = encodeManifestList(manifests, {
      "snapshot-id": String(this.#id),
      "parent-snapshot-id": String(parent?.id ?? null),
      "sequence-number": String(this.#sequenceNumber),
      ...(hasLineage && { "first-row-id": String(metadata.nextRowId) }),
      "format-version": String(metadata.formatVersion),
    });
    const removed = retired.map((tracked) => this.#partitioned(tracked));
    return {
      "sequence-number": this.#sequenceNumber,
      "snapshot-id": this.#id,
      ...(parent && { "parent-snapshot-id": parent.id }),
      "timestamp-ms": timeMs,
      summary: {
        ...snapshotSummary(changes, parent, [...dataFiles, ...vectors], removed),
        ...manifestSummary(
          this.#id,
          manifests,
          retired.map(({ manifest }) => manifest),
        ),
      },
      "manifest-list": this.#addFile(`${metadataFolder(state)}/snap-${this.#id}-1-${this.#uuid}.avro`, list),
      "schema-id": metadata.currentSchema["schema-id"],
      ...(hasLineage && { "first-row-id": metadata.nextRowId, "added-rows": addedRows }),
    };
  }

  #addFile(location: string, bytes: Uint8Array): string {
    this.files.push({ location, bytes });
    return this.base.state.paths.record(location);
  }

  #partitioned({ manifest, entry }: TrackedEntry): PartitionedFile {
    return { spec: this.base.state.specOf(manifest), file: entry.data_file };
  }

  /** A copy keeps the spec, the partition and the order of its original. */
  #newFileDescriber(): (file: NewFile, original?: PartitionedFile) => PartitionedFile {
    const { state } = this.base;
    const spec = state.defaultSpec;
    const metricsOf = metricsRecorder(state.schema, writeSettings(state.metadata.properties));
    const computed = spec.fields.filter(({ field }) => field);
    return (file, original) => {
      invariant(
        original ?? file.partition.length === computed.length,
        "a new file has one value for each partition field",
      );
      return {
        spec: original?.spec ?? spec,
        file: {
          content: Content.DATA,
          file_path: state.paths.record(file.location),
          file_format: "PARQUET",
          partition:
            original?.file.partition ??
            partitionRecord(spec, (field) => file.partition[computed.indexOf(field)] ?? null),
          sort_order_id: original?.file.sort_order_id,
          record_count: BigInt(file.recordCount),
          file_size_in_bytes: BigInt(file.sizeBytes),
          ...metricsOf(file),
        },
      };
    };
  }

  /** Each vector goes under the spec and partition of its data file, not under the table's current ones. */
  #addVectors(masks: readonly Mask[]): PartitionedFile[] {
    if (masks.length === 0) return [];
    const { bytes, blobs } = encodePuffin(
      masks.map((mask) => ({ ...mask, dataPath: mask.target.file.file_path })),
    );
    const path = this.#addFile(`${dataFolder(this.base.state)}/${this.#uuid}-deletes.puffin`, bytes);
    return blobs.map(({ vector: { target, positions, dataPath }, offset, length }) => ({
      spec: target.spec,
      file: {
        content: Content.POSITION_DELETES,
        file_path: path,
        file_format: "PUFFIN",
        partition: target.file.partition,
        record_count: BigInt(positions.size),
        file_size_in_bytes: BigInt(bytes.length),
        referenced_data_file: dataPath,
        content_offset: BigInt(offset),
        content_size_in_bytes: BigInt(length),
      },
    }));
  }

  /** Version 2's stand-in for a vector: a file for one data file, with all its deleted rows. */
  async #addPositionFiles(masks: readonly Mask[]): Promise<PartitionedFile[]> {
    if (masks.length === 0) return [];
    const { parquet, state } = this.base;
    const files = await parquet.encodePositions(
      masks.map(({ target, positions }) => ({ path: target.file.file_path, positions })),
    );
    return masks.map(({ target, positions }, index) => {
      const bytes = present(files[index]);
      // Readers that do not know `referenced_data_file` tell the scope from these.
      const bounds = [{ key: POSITION_DELETE_IDS.file_path, value: Buffer.from(target.file.file_path) }];
      return {
        spec: target.spec,
        file: {
          content: Content.POSITION_DELETES,
          file_path: this.#addFile(`${dataFolder(state)}/${this.#uuid}-${index}-deletes.parquet`, bytes),
          file_format: "PARQUET",
          partition: target.file.partition,
          record_count: BigInt(positions.size),
          file_size_in_bytes: BigInt(bytes.length),
          referenced_data_file: target.file.file_path,
          lower_bounds: bounds,
          upper_bounds: bounds,
        },
      };
    });
  }

  #addManifests(files: readonly PartitionedFile[], content: number): Manifest[] {
    return [...groupBy(files, ({ spec }) => spec)].map(([spec, group]) => {
      const entries = group.map(({ file }) => ({
        status: Status.ADDED,
        snapshot_id: this.#id,
        sequence_number: this.#sequenceNumber,
        file_sequence_number: this.#sequenceNumber,
        data_file: file,
      }));
      return this.#addManifest(entries, content, spec);
    });
  }

  /** The parent's manifests. Only those that hold a retired entry, and small ones once there are many, are written again. */
  async #carryManifests(retired: readonly TrackedEntry[]): Promise<Manifest[]> {
    const { state, manifests, cache } = this.base;
    const retiredByManifest = groupBy(retired, ({ manifest }) => manifest.manifest_path);
    const live = manifests.filter((manifest) => liveFileCount(manifest) > 0);
    const bins = this.#binsOf(live);
    const carried = await mapConcurrently(live, async (manifest): Promise<Manifest[]> => {
      const bin = bins.get(manifest) ?? [manifest];
      if (bin[0] !== manifest) return [];
      if (bin.length === 1 && !retiredByManifest.has(manifest.manifest_path))
        return [checkedForCarrying(manifest)];
      const entries = await mapConcurrently(bin, async (own) => {
        const gone = new Set(retiredByManifest.get(own.manifest_path)?.map(({ entry }) => identityOf(entry)));
        return (await cache.entriesOf(own))
          .filter(isLive)
          .map((entry) =>
            gone.has(identityOf(entry)) ? asDeleted(entry, this.#id) : { ...entry, status: Status.EXISTING },
          );
      });
      // A field that no read looks at may first prove malformed when it is written again.
      const origins = bin.map((own) => state.paths.locate(own.manifest_path)).join(" or ");
      return [
        decoding(origins, () => this.#addManifest(entries.flat(), manifest.content, state.specOf(manifest))),
      ];
    });
    return carried.flat();
  }

  /** For each manifest that is merged, all those that it is merged with, in their order. */
  #binsOf(live: readonly Manifest[]): Map<Manifest, Manifest[]> {
    const { manifestsToMerge, manifestTargetBytes } = writeSettings(this.base.state.metadata.properties);
    const bytesOf = (manifest: Manifest): number => Number(manifest.manifest_length);
    const bins = [
      ...groupBy(live, ({ content, partition_spec_id: id }) => `${content}:${id}`).values(),
    ].flatMap((alike) => {
      const small = alike.filter((manifest) => bytesOf(manifest) < manifestTargetBytes / 2);
      // By entries, since a small manifest is mostly its header.
      const tier = new Set(small.length >= manifestsToMerge ? smallestTier(small, liveFileCount) : []);
      return packed(
        alike.filter((manifest) => tier.has(manifest)),
        bytesOf,
        manifestTargetBytes,
      );
    });
    return new Map(bins.flatMap((bin) => bin.map((manifest) => [manifest, bin])));
  }

  #addManifest(entries: readonly Entry[], content: number, spec: Spec): Manifest {
    const { state } = this.base;
    const bytes = encodeManifest(entries, content, spec, state.metadata);
    return {
      manifest_path: this.#addFile(
        `${metadataFolder(state)}/${this.#uuid}-m${this.files.length}.avro`,
        bytes,
      ),
      manifest_length: BigInt(bytes.length),
      partition_spec_id: spec.id,
      content,
      sequence_number: this.#sequenceNumber,
      min_sequence_number: entries
        .filter(isLive)
        .reduce((lowest, { sequence_number: own }) => (own < lowest ? own : lowest), this.#sequenceNumber),
      added_snapshot_id: this.#id,
      ...countEntries(entries),
      // Deleted entries count too: Java's conflict checks find them through the summaries.
      partitions: summarizePartitions(
        entries.map((entry) => entry.data_file),
        spec,
      ),
    };
  }
}

/** One Puffin file holds many vectors, so a path alone does not tell entries apart. */
function identityOf({ data_file: file }: Entry): string {
  return `${file.content_offset ?? ""}@${file.file_path}`;
}

/** Without its bounds, which are values of rows that may have been erased. A position delete file's are paths. */
function asDeleted(entry: Entry, snapshotId: bigint): Entry {
  const { data_file: file } = entry;
  const bare =
    file.content === Content.POSITION_DELETES ? file : { ...file, lower_bounds: null, upper_bounds: null };
  return { ...entry, status: Status.DELETED, snapshot_id: snapshotId, data_file: bare };
}

/** Reserves ids for each data manifest that has none, which after an upgrade includes the old ones. */
function assignRowIds(
  firstRowId: bigint,
  unassigned: readonly Manifest[],
): { manifests: Manifest[]; addedRows: bigint } {
  let addedRows = 0n;
  const manifests = unassigned.map((manifest) => {
    if (manifest.content !== ManifestContent.DATA || typeof manifest.first_row_id === "bigint")
      return manifest;
    const assigned = { ...manifest, first_row_id: firstRowId + addedRows };
    addedRows += manifest.added_rows_count + manifest.existing_rows_count;
    return assigned;
  });
  return { manifests, addedRows };
}
