import { damagedFile, decoding, UnsupportedFeatureError } from "../../errors.js";
import { localPath } from "../../storage/locations.js";
import { exactly, type ValueRange } from "../../table/bounds.js";
import type { DataFile, VectorPlace } from "../../table/files.js";
import type { PartitionField } from "../../table/partitioning.js";
import type { Scalar } from "../../table/scalar.js";
import type { Leaf } from "../../table/schema.js";
import { type ContentFile, type Entry, partitionValue } from "./manifest.js";
import { Content, type Manifest } from "./manifest-list.js";
import { columnRange } from "./metrics.js";
import type { Spec } from "./partition-spec.js";

/** An entry, and the manifest that must be rewritten to remove it. */
export interface TrackedEntry {
  readonly manifest: Manifest;
  readonly entry: Entry;
}

export interface TrackedVector extends TrackedEntry {
  readonly dataPath: string;
  readonly place: VectorPlace;
}

function refuse(feature: string, file: ContentFile): never {
  throw new UnsupportedFeatureError(`${feature} are not supported, and the table has one: ${file.file_path}`);
}

export function trackVector(manifest: Manifest, entry: Entry): TrackedVector {
  const file = entry.data_file;
  if (file.content === Content.EQUALITY_DELETES) refuse("Iceberg equality delete files", file);
  if (file.file_format.toUpperCase() !== "PUFFIN") refuse("Iceberg position delete files", file);
  if (file.key_metadata) refuse("Files under Iceberg encryption", file);
  const { referenced_data_file: dataPath, content_offset: offset, content_size_in_bytes: size } = file;
  if (typeof dataPath !== "string" || typeof offset !== "bigint" || typeof size !== "bigint" || offset < 0n) {
    throw damagedFile(
      localPath(manifest.manifest_path),
      "a deletion vector lacks its data file, offset or size",
    );
  }
  const content = { location: localPath(file.file_path), offset: Number(offset), frameLength: Number(size) };
  const place = { id: `${file.file_path}@${offset}`, cardinality: Number(file.record_count), content };
  return { manifest, entry, dataPath, place };
}

export class IcebergDataFile implements DataFile, TrackedEntry {
  readonly path: string;
  readonly location: string;
  readonly sizeBytes: number;
  readonly recordCount: number;
  readonly vector: VectorPlace | undefined;
  readonly firstRowId: bigint | undefined;
  readonly rowVersion: bigint | undefined;

  constructor(
    readonly manifest: Manifest,
    readonly entry: Entry,
    readonly spec: Spec,
    readonly trackedVector: TrackedVector | undefined,
  ) {
    const file = entry.data_file;
    if (file.content !== Content.DATA) {
      throw damagedFile(localPath(manifest.manifest_path), "it lists a delete file among its data files");
    }
    if (file.file_format.toUpperCase() !== "PARQUET")
      refuse(`${file.file_format.toUpperCase()} data files`, file);
    if (file.key_metadata) refuse("Files under Iceberg encryption", file);
    this.path = file.file_path;
    this.location = localPath(file.file_path);
    this.sizeBytes = Number(file.file_size_in_bytes);
    this.recordCount = Number(file.record_count);
    const isMasked = trackedVector && trackedVector.entry.sequence_number >= entry.sequence_number;
    this.vector = isMasked ? trackedVector.place : undefined;
    this.firstRowId = file.first_row_id ?? undefined;
    this.rowVersion = this.firstRowId === undefined ? undefined : entry.sequence_number;
  }

  partitionRanges(): { field: PartitionField; range: ValueRange }[] {
    return this.#partition().map(({ field, value }) => ({ field, range: exactly(value) }));
  }

  columnRange(leaf: Leaf): ValueRange {
    return columnRange(this.entry.data_file, leaf);
  }

  constants(): ReadonlyMap<number, Scalar | null> {
    return new Map(
      this.#partition()
        .filter(({ field }) => field.transform.kind === "identity" && field.source.path.length === 1)
        .map(({ field, value }) => [field.source.field.id, value]),
    );
  }

  #partition(): { field: PartitionField; value: Scalar | null }[] {
    return decoding(localPath(this.manifest.manifest_path), () =>
      this.spec.fields.flatMap((specField) =>
        specField.field
          ? [{ field: specField.field, value: partitionValue(this.entry.data_file, specField) }]
          : [],
      ),
    );
  }
}
