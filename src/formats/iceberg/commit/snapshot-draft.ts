// Turns a change set into a snapshot and its files, in memory, so that all can be written at once.
import { createHash } from "node:crypto";
import { invariant } from "../../../errors.js";
import type { ChangeSet } from "../../../table/change-set.js";
import type { NewFile } from "../../../table/files.js";
import type { Ambient } from "../../../util/ambient.js";
import { encodeKeyMetadata, storedForm } from "../encryption/key-metadata.js";
import { encryptionOf } from "../encryption/settings.js";
import { loadAvroCodec } from "../manifests/avro-compression.js";
import type { IcebergDataFile } from "../manifests/data-file.js";
import type { TrackedEntry } from "../manifests/delete-index.js";
import { identityOf, partitionRecord } from "../manifests/manifest.js";
import { Content, encodeManifestList, type Manifest, ManifestContent } from "../manifests/manifest-list.js";
import { metricsRecorder } from "../manifests/metrics.js";
import type { SnapshotJson } from "../metadata/metadata.js";
import { writeSettings } from "../metadata/settings.js";
import { defaultOrderId } from "../metadata/sort-order.js";
import { addPositionFiles, addVectors, type Mask } from "./draft-deletes.js";
import { assignRowIds, type DraftContext, DraftManifests, type RecordedFile } from "./draft-manifests.js";
import { manifestSummary, type PartitionedFile, snapshotSummary } from "./snapshot-summary.js";
import { metadataFolder } from "./write-layout.js";

export interface DraftBase extends Pick<DraftContext, "state" | "manifests" | "cache" | "parquet"> {
  readonly fileAt: (path: string) => IcebergDataFile;
  /** They go too. */
  readonly danglingDeletes: readonly TrackedEntry[];
  /** They are written again, without the entries of removed files. */
  readonly withRemnants: readonly Manifest[];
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

  /** With the key metadata of its manifest list, if that is encrypted. */
  async build(changes: ChangeSet, timeMs: number): Promise<{ snapshot: SnapshotJson; listKey?: Buffer }> {
    const { state, fileAt } = this.base;
    const { metadata, snapshot: parent } = state;
    const describe = this.#newFileDescriber();
    const copies = changes.removed.flatMap(({ file, copies: own }) => {
      const original = this.#partitioned(fileAt(file.path));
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
    const draft = {
      ...this.base,
      id: this.#id,
      sequenceNumber: this.#sequenceNumber,
      uuid: this.#uuid,
      codec: await loadAvroCodec(writeSettings(metadata.properties).manifestCompression),
      addFile: this.#addFile.bind(this),
    };
    const vectors = hasLineage ? addVectors(draft, masks) : await addPositionFiles(draft, masks);
    const dataFiles = written.map(({ target }) => target);
    const touched = [...changes.masked, ...changes.removed].map(({ file }) => fileAt(file.path));
    invariant(new Set(touched).size === touched.length, "a commit changes each data file once");
    const deletes = [...touched.flatMap((file) => file.ownDeletes), ...this.base.danglingDeletes];
    const retired: TrackedEntry[] = [
      ...changes.removed.map(({ file }) => fileAt(file.path)),
      ...new Map(deletes.map((tracked) => [identityOf(tracked.entry), tracked])).values(),
    ];
    const drafted = new DraftManifests(draft);
    const replaced = [...retired.map(({ manifest }) => manifest), ...this.base.withRemnants];
    const listed = [
      ...drafted.add(dataFiles, ManifestContent.DATA),
      ...drafted.add(vectors, ManifestContent.DELETES),
      ...(await drafted.carry(retired, replaced)),
    ];
    const { manifests, addedRows } = hasLineage
      ? assignRowIds(metadata.nextRowId, listed)
      : { manifests: listed, addedRows: undefined };
    const list = encodeManifestList(
      manifests,
      {
        "snapshot-id": String(this.#id),
        "parent-snapshot-id": String(parent?.id ?? null),
        "sequence-number": String(this.#sequenceNumber),
        ...(hasLineage && { "first-row-id": String(metadata.nextRowId) }),
        "format-version": String(metadata.formatVersion),
      },
      draft.codec,
    );
    const removed = retired.map((tracked) => this.#partitioned(tracked));
    const listFile = this.#addFile(`${metadataFolder(state)}/snap-${this.#id}-1-${this.#uuid}.avro`, list);
    const snapshot = {
      "sequence-number": this.#sequenceNumber,
      "snapshot-id": this.#id,
      ...(parent && { "parent-snapshot-id": parent.id }),
      "timestamp-ms": timeMs,
      summary: {
        ...snapshotSummary(changes, parent, [...dataFiles, ...vectors], removed),
        ...manifestSummary(this.#id, manifests, replaced),
      },
      "manifest-list": listFile.path,
      "schema-id": metadata.currentSchema["schema-id"],
      ...(hasLineage && { "first-row-id": metadata.nextRowId, "added-rows": addedRows }),
    };
    return { snapshot, listKey: listFile.keyMetadata };
  }

  #addFile(location: string, plain: Uint8Array): RecordedFile {
    const { paths, metadata } = this.base.state;
    const { bytes, keyMetadata } = storedForm(plain, encryptionOf(metadata.properties)?.keyBytes);
    this.files.push({ location, bytes });
    return { path: paths.record(location), sizeBytes: BigInt(bytes.length), keyMetadata };
  }

  #partitioned({ manifest, entry }: TrackedEntry): PartitionedFile {
    return { spec: this.base.state.specOf(manifest), file: entry.data_file };
  }

  /** A copy keeps the spec, the partition and the order of its original. */
  #newFileDescriber(): (file: NewFile, original?: PartitionedFile) => PartitionedFile {
    const { state } = this.base;
    const spec = state.defaultSpec;
    const metricsOf = metricsRecorder(state.schema, writeSettings(state.metadata.properties));
    const isEncrypted = encryptionOf(state.metadata.properties) !== undefined;
    const computed = spec.fields.filter(({ field }) => field);
    const orderId = ({ isOrdered }: NewFile, original?: PartitionedFile): number | null | undefined => {
      if (isOrdered === undefined) return original?.file.sort_order_id;
      return isOrdered ? defaultOrderId(state.metadata) : undefined;
    };
    return (file, original) => {
      invariant(
        original ?? file.partition.length === computed.length,
        "a new file has one value for each partition field",
      );
      invariant(isEncrypted === (file.key !== undefined), "a new file is encrypted if its table is");
      return {
        spec: original?.spec ?? spec,
        file: {
          content: Content.DATA,
          file_path: state.paths.record(file.location),
          file_format: "PARQUET",
          partition:
            original?.file.partition ??
            partitionRecord(spec, (field) => file.partition[computed.indexOf(field)] ?? null),
          sort_order_id: orderId(file, original),
          record_count: BigInt(file.recordCount),
          file_size_in_bytes: BigInt(file.sizeBytes),
          key_metadata: file.key && encodeKeyMetadata(file.key, file.sizeBytes),
          ...metricsOf(file),
        },
      };
    };
  }
}
