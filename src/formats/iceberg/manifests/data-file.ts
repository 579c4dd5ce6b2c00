import { damagedFile, decoding } from "../../../errors.js";
import { singleValueRange, type ValueRange } from "../../../table/bounds.js";
import type { FileKey } from "../../../table/file-key.js";
import type { DataFile, DeleteFile, VectorLocation } from "../../../table/files.js";
import type { PartitionField } from "../../../table/partitioning.js";
import type { OrderMark } from "../../../table/row-order.js";
import type { Scalar } from "../../../table/scalar.js";
import type { Leaf } from "../../../table/schema.js";
import { printJson } from "../../../util/json.js";
import { fileKeyOf } from "../encryption/key-metadata.js";
import type { Spec } from "../metadata/partition-spec.js";
import { defaultOrderId, UNSORTED } from "../metadata/sort-order.js";
import type { TableState } from "../metadata/table-state.js";
import { type DeleteIndex, refuseUnreadable, type TrackedEntry } from "./delete-index.js";
import { type Entry, partitionValue } from "./manifest.js";
import { Content, type Manifest } from "./manifest-list.js";
import { columnRange } from "./metrics.js";

export class IcebergDataFile implements DataFile, TrackedEntry {
  readonly path: string;
  readonly location: string;
  readonly key: FileKey | undefined;
  readonly listedIn: string;
  readonly sizeBytes: number;
  readonly recordCount: number;
  readonly vector: VectorLocation | undefined;
  readonly deleteFiles: readonly DeleteFile[];
  /** See `TrackedDeletes.own`. */
  readonly ownDeletes: readonly TrackedEntry[];
  readonly manifest: Manifest;
  readonly entry: Entry;
  readonly spec: Spec;
  readonly firstRowId: bigint | undefined;
  readonly rowVersion: bigint | undefined;

  constructor(
    private readonly state: TableState,
    tracked: TrackedEntry,
    deletes: DeleteIndex,
  ) {
    const { manifest, entry } = tracked;
    const file = entry.data_file;
    this.listedIn = state.paths.locate(manifest.manifest_path);
    if (file.content !== Content.DATA)
      throw damagedFile(this.listedIn, "it lists a delete file among its data files");
    refuseUnreadable(file, "data");
    this.manifest = manifest;
    this.entry = entry;
    this.spec = state.specOf(manifest);
    this.path = state.paths.absolute(file.file_path);
    this.location = state.paths.locate(file.file_path);
    this.key = fileKeyOf(this.location, file.key_metadata);
    this.sizeBytes = Number(file.file_size_in_bytes);
    this.recordCount = Number(file.record_count);
    ({ vector: this.vector, deleteFiles: this.deleteFiles, own: this.ownDeletes } = deletes.of(tracked));
    this.firstRowId = file.first_row_id ?? undefined;
    this.rowVersion = this.firstRowId === undefined ? undefined : entry.sequence_number;
  }

  partitionRanges(): { field: PartitionField; range: ValueRange }[] {
    return this.#partition().map(({ field, value }) => ({ field, range: singleValueRange(value) }));
  }

  columnRange(leaf: Leaf): ValueRange {
    return columnRange(this.entry.data_file, leaf);
  }

  partitionId(): string {
    // Under a transform that we do not know, no two files can be shown to share a partition.
    if (this.spec.fields.some(({ type }) => !type)) return printJson([this.path]);
    const values = decoding(this.listedIn, () =>
      this.spec.fields.map((field) => partitionValue(this.entry.data_file, field)),
    );
    // JSON has no NaN, and one zero.
    return printJson([
      this.spec.id,
      ...values.map((value) => (typeof value === "number" ? [String(value), Object.is(value, -0)] : value)),
    ]);
  }

  orderMark(): OrderMark {
    const id = this.entry.data_file.sort_order_id ?? UNSORTED;
    return id !== UNSORTED && id === defaultOrderId(this.state.metadata) ? "ordered" : "none";
  }

  constants(): ReadonlyMap<number, Scalar | null> {
    return new Map(
      this.#partition()
        .filter(({ field }) => field.transform.kind === "identity" && field.source.path.length === 1)
        .map(({ field, value }) => [field.source.field.id, value]),
    );
  }

  #partition(): { field: PartitionField; value: Scalar | null }[] {
    return decoding(this.listedIn, () =>
      this.spec.fields.flatMap((specField) =>
        specField.field
          ? [{ field: specField.field, value: partitionValue(this.entry.data_file, specField) }]
          : [],
      ),
    );
  }
}
