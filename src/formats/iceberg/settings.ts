// The table properties that we interpret.
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import type { Operation } from "../../table/change-set.js";
import { booleanProperty, choiceProperty, integerProperty } from "../../table/properties.js";
import type { MappedName, WriteMode } from "../../table/snapshot.js";

type Properties = ReadonlyMap<string, string>;

/** How many code points or bytes of a bound to keep, unless there are to be no bounds. */
export type MetricsMode = "none" | "counts" | number;

export interface WriteSettings {
  readonly modes: Readonly<Record<Operation, WriteMode>>;
  readonly dataPath: string | undefined;
  readonly metadataPath: string | undefined;
  readonly compression: string;
  readonly compressionLevel: number | undefined;
  readonly targetFileSizeBytes: number;
  readonly gzipsMetadata: boolean;
  readonly metadataLogLength: number;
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
]);

const CODECS = ["zstd", "snappy", "gzip", "brotli", "lz4", "lz4_raw", "uncompressed"];
const LEVEL = "write.parquet.compression-level";
const DEFAULT_METRICS = "write.metadata.metrics.default";
export const COLUMN_METRICS = "write.metadata.metrics.column.";

function refuseProperty(properties: Properties, key: string, feature: string): void {
  if (properties.has(key)) {
    throw new UnsupportedFeatureError(`${feature} is not supported, and the table has the property ${key}`);
  }
}

interface MappedJson {
  readonly "field-id"?: number | null;
  readonly names: readonly string[];
  readonly fields?: readonly MappedJson[] | null;
}

export function nameMappingOf(properties: Properties): MappedName[] | undefined {
  const text = properties.get("schema.name-mapping.default");
  const parse = (list: readonly MappedJson[]): MappedName[] =>
    list.map(({ "field-id": id, names, fields }) => ({
      id: id ?? undefined,
      names: [...names],
      fields: parse(fields ?? []),
    }));
  return text === undefined ? undefined : parse(JSON.parse(text) as MappedJson[]);
}

export function checkReadable(properties: Properties): void {
  refuseProperty(properties, "encryption.key-id", "Iceberg encryption");
}

function metricsMode(properties: Properties, key: string): MetricsMode {
  const text = (properties.get(key) ?? "truncate(16)").toLowerCase();
  if (text === "none" || text === "counts") return text;
  if (text === "full") return Number.MAX_SAFE_INTEGER;
  const [, length] = /^truncate\(([1-9]\d*)\)$/.exec(text) ?? [];
  if (length) return Number(length);
  throw new InvalidInputError(
    "INVALID_OPTION",
    `The table property ${key} is "${text}", but must be none, counts, truncate(n) or full`,
  );
}

export function writeSettings(properties: Properties): WriteSettings {
  const mode = (key: string): WriteMode =>
    choiceProperty(properties, key, ["merge-on-read", "copy-on-write"], "copy-on-write");
  const codec = choiceProperty(properties, "write.parquet.compression-codec", CODECS, "zstd");
  const inferredColumns = integerProperty(
    properties,
    "write.metadata.metrics.max-inferred-column-defaults",
    100,
  );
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
    dataPath: properties.get("write.data.path"),
    metadataPath: properties.get("write.metadata.path"),
    compression: codec === "lz4" ? "lz4_raw" : codec,
    // DuckDB takes a level for no other codec.
    compressionLevel:
      codec === "zstd" && properties.has(LEVEL)
        ? Math.min(22, integerProperty(properties, LEVEL, 0, -7))
        : undefined,
    targetFileSizeBytes: integerProperty(properties, "write.target-file-size-bytes", 512 * 2 ** 20, 1),
    gzipsMetadata:
      choiceProperty(properties, "write.metadata.compression-codec", ["none", "gzip"], "none") === "gzip",
    metadataLogLength: Math.max(1, integerProperty(properties, "write.metadata.previous-versions-max", 100)),
    // Lower than Java's 100, since each one is a request for a reader that starts cold.
    manifestsToMerge: booleanProperty(properties, "commit.manifest-merge.enabled", true)
      ? integerProperty(properties, "commit.manifest.min-count-to-merge", 20)
      : Infinity,
    manifestTargetBytes: integerProperty(properties, "commit.manifest.target-size-bytes", 8 * 2 ** 20, 1),
    defaultMetrics: metricsMode(properties, DEFAULT_METRICS),
    columnsWithMetrics: properties.has(DEFAULT_METRICS) ? Number.MAX_SAFE_INTEGER : inferredColumns,
    columnMetrics: [...properties.keys()]
      .filter((key) => key.startsWith(COLUMN_METRICS))
      .sort()
      .map((key) => [key.slice(COLUMN_METRICS.length), metricsMode(properties, key)]),
  };
}

const WRITE_RULE =
  /^write\.((merge|update|delete)\.mode|data\.path|parquet\.compression-codec|target-file-size-bytes|metadata\.(path|metrics\..*))$/;

/** The properties that decide whether and how rows are written, in a fixed order and not yet validated. */
export function writeRuleProperties(properties: Properties): [string, string][] {
  return [...properties].filter(([key]) => WRITE_RULE.test(key)).sort(([a], [b]) => (a < b ? -1 : 1));
}
