// The delete files of a snapshot that is being drafted.
import { present } from "../../../errors.js";
import { locationIn } from "../../../table/file-placement.js";
import { POSITION_DELETE_IDS } from "../../../table/parquet-codec.js";
import type { Positions } from "../../../table/positions.js";
import { Content } from "../manifests/manifest-list.js";
import { writeSettings } from "../metadata/settings.js";
import type { DraftContext } from "./draft-manifests.js";
import { encodePuffin } from "./puffin.js";
import type { PartitionedFile } from "./snapshot-summary.js";
import { dataPlacement } from "./write-layout.js";

export interface Mask {
  readonly target: PartitionedFile;
  readonly positions: Positions;
}

/** Each vector goes under the spec and partition of its data file, not under the table's current ones. */
export function addVectors(
  { state, uuid, addFile }: DraftContext,
  masks: readonly Mask[],
): PartitionedFile[] {
  if (masks.length === 0) return [];
  const { bytes, blobs } = encodePuffin(
    masks.map((mask) => ({ ...mask, dataPath: mask.target.file.file_path })),
  );
  const { path, sizeBytes, keyMetadata } = addFile(
    locationIn(dataPlacement(state), `${uuid}-deletes.puffin`),
    bytes,
  );
  return blobs.map(({ vector: { target, positions, dataPath }, offset, length }) => ({
    spec: target.spec,
    file: {
      content: Content.POSITION_DELETES,
      file_path: path,
      file_format: "PUFFIN",
      partition: target.file.partition,
      record_count: BigInt(positions.size),
      file_size_in_bytes: sizeBytes,
      key_metadata: keyMetadata,
      referenced_data_file: dataPath,
      content_offset: BigInt(offset),
      content_size_in_bytes: BigInt(length),
    },
  }));
}

/** Version 2's stand-in for a vector: a file for one data file, with all its deleted rows. */
export async function addPositionFiles(
  { state, parquet, uuid, addFile }: DraftContext,
  masks: readonly Mask[],
): Promise<PartitionedFile[]> {
  if (masks.length === 0) return [];
  const files = await parquet.encodePositions(
    masks.map(({ target, positions }) => ({ path: target.file.file_path, positions })),
    writeSettings(state.metadata.properties).deleteCompression,
  );
  const placement = dataPlacement(state);
  return masks.map(({ target, positions }, index) => {
    const bytes = present(files[index]);
    // Readers that do not know `referenced_data_file` tell the scope from these.
    const bounds = [{ key: POSITION_DELETE_IDS.file_path, value: Buffer.from(target.file.file_path) }];
    return {
      spec: target.spec,
      file: {
        content: Content.POSITION_DELETES,
        file_path: addFile(locationIn(placement, `${uuid}-${index}-deletes.parquet`), bytes).path,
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
