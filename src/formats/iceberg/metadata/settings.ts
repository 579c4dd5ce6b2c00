// The table properties that we interpret.
import type { Operation } from "../../../table/change-set.js";
import {
  booleanProperty,
  choiceProperty,
  integerProperty,
  invalidProperty,
  type Properties,
} from "../../../table/properties.js";
import type { WriteMode } from "../../../table/snapshot.js";
import { AVRO_COMPRESSIONS, type AvroCompression } from "../manifests/avro-compression.js";
import { REFUSED } from "./table-properties.js";

/** How many code points or bytes of a bound to keep, unless there are to be no bounds. */
export type MetricsMode = "none" | "counts" | number;

export interface WriteSettings {
  readonly modes: Readonly<Record<Operation, WriteMode>>;
  readonly dataPath: string | undefined;
  /** The property that gives it, which has had three names. */
  readonly dataPathKey: string;
  readonly hashesPaths: boolean;
  /** Whether the end of a path's hash is a folder, as against the start of the file's name. */
  readonly hashIsFolder: boolean;
  readonly metadataPath: string | undefined;
  readonly compression: string;
  /** Of position delete files. */
  readonly deleteCompression: string;
  readonly compressionLevel: number | undefined;
  readonly targetFileSizeBytes: number;
  readonly gzipsMetadata: boolean;
  readonly metadataLogLength: number;
  /** Whether a commit deletes the metadata files that the log no longer names. */
  readonly deletesOldMetadata: boolean;
  readonly manifestCompression: AvroCompression;
  /** From how many manifests of one kind on the small ones are merged. */
  readonly manifestsToMerge: number;
  readonly manifestTargetBytes: number;
  readonly defaultMetrics: MetricsMode;
  /** How many leading columns take the default. */
  readonly columnsWithMetrics: number;
  /** By dotted column name. */
  readonly columnMetrics: readonly (readonly [string, MetricsMode])[];
}

export const NEW_TABLE_PROPERTIES: Properties = new Map([
  ["write.merge.mode", "merge-on-read"],
  ["write.update.mode", "merge-on-read"],
  ["write.delete.mode", "merge-on-read"],
  ["write.parquet.compression-codec", "zstd"],
  // Each metadata file lists every snapshot, so together they would grow with the square of the commits.
  ["write.metadata.delete-after-commit.enabled", "true"],
]);

const CODECS = ["zstd", "snappy", "gzip", "brotli", "lz4", "lz4_raw", "uncompressed"];
const DATA_PATH = "write.data.path";
const LEVEL = "write.parquet.compression-level";
const DEFAULT_METRICS = "write.metadata.metrics.default";
export const COLUMN_STATISTICS = "write.parquet.stats-enabled.column.";
export const COLUMN_METRICS = "write.metadata.metrics.column.";

function manifestCompression(properties: Properties): AvroCompression {
  const level = "write.manifest.compression-level";
  return {
    name: choiceProperty(properties, "write.manifest.compression-codec", AVRO_COMPRESSIONS, "gzip"),
    level: properties.has(level) ? integerProperty(properties, level, -1, -1) : undefined,
  };
}

function metricsMode(properties: Properties, key: string): MetricsMode {
  const text = (properties.get(key) ?? "truncate(16)").toLowerCase();
  if (text === "none" || text === "counts") return text;
  if (text === "full") return Number.MAX_SAFE_INTEGER;
  const [, length] = /^truncate\(([1-9]\d*)\)$/.exec(text) ?? [];
  if (length) return Number(length);
  throw invalidProperty(key, text, "none, counts, truncate(n) or full");
}

function columnMetrics(properties: Properties): [string, MetricsMode][] {
  const columnsWith = (prefix: string): string[] =>
    [...properties.keys()].filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const modes = new Map(
    columnsWith(COLUMN_METRICS)
      .sort()
      .map((name) => [name, metricsMode(properties, COLUMN_METRICS + name)]),
  );
  // Java takes a file's bounds from its Parquet statistics. DuckDB always writes those, but we can leave them unrecorded.
  for (const name of columnsWith(COLUMN_STATISTICS))
    if (!booleanProperty(properties, COLUMN_STATISTICS + name, true)) modes.set(name, "none");
  return [...modes];
}

export function writeSettings(properties: Properties): WriteSettings {
  const mode = (key: string): WriteMode =>
    choiceProperty(properties, key, ["merge-on-read", "copy-on-write"], "copy-on-write");
  const codec = choiceProperty(properties, "write.parquet.compression-codec", CODECS, "zstd");
  const deleteCodec = choiceProperty(properties, "write.delete.parquet.compression-codec", CODECS, codec);
  const inferredColumns = integerProperty(
    properties,
    "write.metadata.metrics.max-inferred-column-defaults",
    100,
  );
  const hashesPaths = booleanProperty(properties, "write.object-storage.enabled", false);
  const dataPathKeys = [
    DATA_PATH,
    ...(hashesPaths ? ["write.object-storage.path"] : []),
    "write.folder-storage.path",
  ];
  const dataPathKey = dataPathKeys.find((key) => properties.has(key)) ?? DATA_PATH;
  return {
    modes: {
      MERGE: mode("write.merge.mode"),
      UPDATE: mode("write.update.mode"),
      DELETE: mode("write.delete.mode"),
      OVERWRITE: mode("write.delete.mode"),
      INSERT: mode("write.merge.mode"),
      ALTER: mode("write.merge.mode"),
      COMPACT: "copy-on-write",
    },
    dataPath: properties.get(dataPathKey),
    dataPathKey,
    hashesPaths,
    hashIsFolder: booleanProperty(properties, "write.object-storage.partitioned-paths", true),
    metadataPath: properties.get("write.metadata.path"),
    compression: codec === "lz4" ? "lz4_raw" : codec,
    deleteCompression: deleteCodec === "lz4" ? "lz4_raw" : deleteCodec,
    // DuckDB takes a level for no other codec.
    compressionLevel:
      codec === "zstd" && properties.has(LEVEL)
        ? Math.min(22, integerProperty(properties, LEVEL, 0, -7))
        : undefined,
    targetFileSizeBytes: integerProperty(properties, "write.target-file-size-bytes", 512 * 2 ** 20, 1),
    gzipsMetadata:
      choiceProperty(properties, "write.metadata.compression-codec", ["none", "gzip"], "none") === "gzip",
    metadataLogLength: Math.max(1, integerProperty(properties, "write.metadata.previous-versions-max", 100)),
    deletesOldMetadata: booleanProperty(properties, "write.metadata.delete-after-commit.enabled", false),
    manifestCompression: manifestCompression(properties),
    // Lower than Java's 100, since each one is a request for a reader that starts cold.
    manifestsToMerge: booleanProperty(properties, "commit.manifest-merge.enabled", true)
      ? integerProperty(properties, "commit.manifest.min-count-to-merge", 20)
      : Infinity,
    manifestTargetBytes: integerProperty(properties, "commit.manifest.target-size-bytes", 8 * 2 ** 20, 1),
    defaultMetrics: metricsMode(properties, DEFAULT_METRICS),
    columnsWithMetrics: properties.has(DEFAULT_METRICS) ? Number.MAX_SAFE_INTEGER : inferredColumns,
    columnMetrics: columnMetrics(properties),
  };
}

const WRITE_RULE =
  /^write\.((merge|update|delete)\.mode|(data|folder-storage)\.path|object-storage\..*|parquet\.(compression-codec|(bloom-filter|stats)-enabled\..*)|target-file-size-bytes|metadata\.(path|metrics\..*))$/;

/** The properties that decide whether and how rows are written, in a fixed order and not yet validated. */
export function writeRuleProperties(properties: Properties): [string, string][] {
  return [...properties]
    .filter(([key]) => WRITE_RULE.test(key) || key.startsWith("encryption.") || Object.hasOwn(REFUSED, key))
    .sort(([a], [b]) => (a < b ? -1 : 1));
}
