// The manifests of a snapshot that is being drafted.
import { decoding } from "../../../errors.js";
import type { ParquetCodec } from "../../../table/parquet-codec.js";
import { groupBy, mapConcurrently, packed, smallestTier } from "../../../util/collections.js";
import { boundsValues } from "../history/remnants.js";
import type { AvroCodec } from "../manifests/avro-compression.js";
import type { TrackedEntry } from "../manifests/delete-index.js";
import {
  countEntries,
  encodeManifest,
  type Entry,
  identityOf,
  isLive,
  Status,
} from "../manifests/manifest.js";
import type { ManifestCache } from "../manifests/manifest-cache.js";
import {
  checkedForCarrying,
  liveFileCount,
  type Manifest,
  ManifestContent,
} from "../manifests/manifest-list.js";
import { summarizePartitions } from "../manifests/metrics.js";
import type { Spec } from "../metadata/partition-spec.js";
import { writeSettings } from "../metadata/settings.js";
import type { TableState } from "../metadata/table-state.js";
import type { PartitionedFile } from "./snapshot-summary.js";
import { metadataFolder } from "./write-layout.js";

export interface DraftContext {
  readonly state: TableState;
  /** The parent's. */
  readonly manifests: readonly Manifest[];
  readonly cache: ManifestCache;
  readonly parquet: ParquetCodec;
  readonly id: bigint;
  readonly sequenceNumber: bigint;
  readonly uuid: string;
  readonly codec: AvroCodec;
  readonly addFile: (location: string, plain: Uint8Array) => RecordedFile;
}

/** What metadata records of a file. */
export interface RecordedFile {
  readonly path: string;
  readonly sizeBytes: bigint;
  readonly keyMetadata: Buffer | undefined;
}

export class DraftManifests {
  #written = 0;

  constructor(private readonly draft: DraftContext) {}

  add(files: readonly PartitionedFile[], content: number): Manifest[] {
    return [...groupBy(files, ({ spec }) => spec)].map(([spec, group]) => {
      const entries = group.map(({ file }) => ({
        status: Status.ADDED,
        snapshot_id: this.draft.id,
        sequence_number: this.draft.sequenceNumber,
        file_sequence_number: this.draft.sequenceNumber,
        data_file: file,
      }));
      return this.#addManifest(entries, content, spec);
    });
  }

  /** The parent's manifests. Only the replaced, and small ones once there are many, are written again. */
  async carry(retired: readonly TrackedEntry[], replaced: readonly Manifest[]): Promise<Manifest[]> {
    const { state, manifests, cache } = this.draft;
    const retiredByManifest = groupBy(retired, ({ manifest }) => manifest.manifest_path);
    const replacedPaths = new Set(replaced.map((manifest) => manifest.manifest_path));
    const live = manifests.filter((manifest) => liveFileCount(manifest) > 0);
    const bins = this.#binsOf(live);
    const carried = await mapConcurrently(live, async (manifest): Promise<Manifest[]> => {
      const bin = bins.get(manifest) ?? [manifest];
      if (bin[0] !== manifest) return [];
      if (bin.length === 1 && !replacedPaths.has(manifest.manifest_path))
        return [checkedForCarrying(manifest)];
      const entries = await mapConcurrently(bin, async (own) => {
        const gone = new Set(retiredByManifest.get(own.manifest_path)?.map(({ entry }) => identityOf(entry)));
        return (await cache.entriesOf(own))
          .filter(isLive)
          .map((entry) =>
            gone.has(identityOf(entry))
              ? asDeleted(entry, this.draft.id)
              : { ...entry, status: Status.EXISTING },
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
    const { manifestsToMerge, manifestTargetBytes } = writeSettings(this.draft.state.metadata.properties);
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
    const { state } = this.draft;
    const bytes = encodeManifest(entries, content, spec, state.metadata, this.draft.codec);
    const file = this.draft.addFile(
      `${metadataFolder(state)}/${this.draft.uuid}-m${this.#written++}.avro`,
      bytes,
    );
    return {
      manifest_path: file.path,
      manifest_length: file.sizeBytes,
      key_metadata: file.keyMetadata,
      partition_spec_id: spec.id,
      content,
      sequence_number: this.draft.sequenceNumber,
      min_sequence_number: entries
        .filter(isLive)
        .reduce(
          (lowest, { sequence_number: own }) => (own < lowest ? own : lowest),
          this.draft.sequenceNumber,
        ),
      added_snapshot_id: this.draft.id,
      ...countEntries(entries),
      // Deleted entries count too: Java's conflict checks find them through the summaries.
      partitions: summarizePartitions(
        entries.map((entry) => entry.data_file),
        spec,
      ),
    };
  }
}

/** Without bounds that are values of rows, which may have been erased. */
function asDeleted(entry: Entry, snapshotId: bigint): Entry {
  const { data_file: file } = entry;
  const bare = boundsValues(entry) ? { ...file, lower_bounds: null, upper_bounds: null } : file;
  return { ...entry, status: Status.DELETED, snapshot_id: snapshotId, data_file: bare };
}

/** Reserves ids for each data manifest that has none, which after an upgrade includes the old ones. */
export function assignRowIds(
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
