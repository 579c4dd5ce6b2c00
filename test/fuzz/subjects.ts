// The tables whose files are mutated. Each has had one append and one delete before `convert`.
import type { CreateTableOptions } from "../../src/index.js";
import { addCompactedLog, addV2Checkpoint, inlineVector } from "./delta-layouts.js";
import {
  addEqualityDelete,
  gzipMetadata,
  keepManifestsInParquet,
  recompressAvro,
} from "./iceberg-layouts.js";

interface Subject extends Pick<CreateTableOptions, "format" | "formatVersion" | "properties"> {
  readonly convert?: (location: string) => Promise<void>;
  /** Of the rows that are left, if `convert` deletes more. */
  readonly alsoDeleted?: number;
  /** Files in which damage may pass for other content. */
  readonly unguarded: readonly RegExp[];
  /** Files that have a checksum or are not read, so that a wrong row is a fault too. */
  readonly guarded?: readonly RegExp[];
}

const LIST = /snap-.*\.avro$/;
const MANIFEST = /-m\d+\.avro$/;

export const SUBJECTS: Record<string, Subject> = {
  "Iceberg with snappy and uncompressed Avro": {
    format: "iceberg",
    async convert(location) {
      await recompressAvro(location, LIST, "snappy");
      await recompressAvro(location, MANIFEST, "null");
    },
    unguarded: [/v3\.metadata\.json$/, LIST, MANIFEST],
    guarded: [/\.puffin$/],
  },
  "Iceberg v2 with equality deletes and zstd Avro": {
    format: "iceberg",
    formatVersion: 2,
    async convert(location) {
      await addEqualityDelete(location);
      await recompressAvro(location, /equality-m0/, "zstandard");
      await recompressAvro(location, LIST, "null");
    },
    alsoDeleted: 1,
    unguarded: [
      /deletes\.parquet$/,
      /equality\.parquet$/,
      /equality-m0/,
      /\d-m\d+\.avro$|[a-f]-m\d+\.avro$/,
      LIST,
    ],
  },
  "Iceberg v4 with Parquet manifests and gzip metadata": {
    format: "iceberg",
    formatVersion: 4,
    async convert(location) {
      await keepManifestsInParquet(location);
      await gzipMetadata(location);
    },
    unguarded: [/-m\d+\.parquet$/],
    guarded: [/v3\.gz\.metadata\.json$/],
  },
  "Delta with a compacted log": {
    format: "delta",
    convert: addCompactedLog,
    unguarded: [/0\.json$/, /2\.json$/, /part-.*\.parquet$/],
    guarded: [/\.bin$/, /compacted\.json$/],
  },
  "Delta with a checkpoint": {
    format: "delta",
    // The write makes a checkpoint too.
    properties: { "delta.checkpointInterval": "1" },
    unguarded: [/2\.checkpoint\.parquet$/],
  },
  "Delta with a v2 checkpoint and an inline vector": {
    format: "delta",
    async convert(location) {
      await inlineVector(location);
      await addV2Checkpoint(location);
    },
    unguarded: [/checkpoint\..*\.json$/, /_sidecars/, /2\.json$/],
  },
};
