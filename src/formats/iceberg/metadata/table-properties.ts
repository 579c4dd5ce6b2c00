// Every property in Iceberg's TableProperties is honoured, refused by name, or has no bearing on a write of ours.
// A name that ends in a dot is followed by a column's.
import { invalidOption, UnsupportedFeatureError } from "../../../errors.js";
import { asksForEncryption, type Properties } from "../../../table/properties.js";

export const HONOURED: readonly string[] = [
  "format-version",
  "schema.name-mapping.default",
  "encryption.data-key-length",
  "encryption.key-id",
  "gc.enabled",
  "history.expire.max-ref-age-ms",
  "history.expire.max-snapshot-age-ms",
  "history.expire.min-snapshots-to-keep",
  "commit.retry.max-wait-ms",
  "commit.retry.min-wait-ms",
  "commit.retry.num-retries",
  "commit.retry.total-timeout-ms",
  "commit.manifest-merge.enabled",
  "commit.manifest.min-count-to-merge",
  "commit.manifest.target-size-bytes",
  "write.delete.mode",
  "write.delete.parquet.compression-codec",
  "write.merge.mode",
  "write.update.mode",
  "write.target-file-size-bytes",
  "write.data.path",
  "write.folder-storage.path",
  "write.object-storage.enabled",
  "write.object-storage.partitioned-paths",
  "write.object-storage.path",
  "write.manifest.compression-codec",
  "write.manifest.compression-level",
  "write.metadata.compression-codec",
  "write.metadata.delete-after-commit.enabled",
  "write.metadata.metrics.column.",
  "write.metadata.metrics.default",
  "write.metadata.metrics.max-inferred-column-defaults",
  "write.metadata.path",
  "write.metadata.previous-versions-max",
  "write.parquet.bloom-filter-enabled.column.",
  "write.parquet.bloom-filter-fpp.column.",
  "write.parquet.bloom-filter-max-bytes",
  "write.parquet.compression-codec",
  "write.parquet.compression-level",
  "write.parquet.dict-size-bytes",
  "write.parquet.page-size-bytes",
  "write.parquet.row-group-size-bytes",
  "write.parquet.stats-enabled.column.",
];

/** What a call does, each step taking in those before it. */
const USES = ["commit", "write files", "write delete files"] as const;
export type TableUse = (typeof USES)[number];

interface PropertyRefusal {
  readonly feature: string;
  /** The first use that it stops. */
  readonly stops: TableUse;
  /** The values that ask for what we do anyway. */
  readonly unless?: RegExp;
}

export const REFUSED: Readonly<Record<string, PropertyRefusal>> = {
  // Not among TableProperties. Delta would overwrite our commit with its next one.
  "delta-version": { feature: "Writing to UniForm's copy of a Delta table", stops: "commit" },
  "write.location-provider.impl": { feature: "Placing files by a Java class", stops: "write files" },
  "write.format.default": {
    feature: "Writing data files other than Parquet",
    stops: "write files",
    unless: /^parquet$/i,
  },
  "write.delete.format.default": {
    feature: "Writing delete files other than Parquet",
    stops: "write delete files",
    unless: /^parquet$/i,
  },
};

/** Java shows these beside the properties, and stores none of them. */
export const RESERVED: readonly string[] = [
  "uuid",
  "snapshot-count",
  "current-snapshot-id",
  "current-snapshot-summary",
  "current-snapshot-timestamp-ms",
  "current-schema",
  "default-partition-spec",
  "default-sort-order",
];

const under = (prefix: string, names: string): string[] => names.split(" ").map((name) => prefix + name);

/** By reason. */
export const NO_BEARING: Readonly<Record<string, readonly string[]>> = {
  "It only describes the table.": ["comment", "identifier-fields.rely"],
  "It steers how Java's engines read.": [
    ...under("read.", "data-planning-mode delete-planning-mode"),
    ...under(
      "read.split.",
      "target-size metadata-target-size planning-lookback open-file-cost adaptive-size.enabled",
    ),
    ...under("read.parquet.vectorization.", "enabled batch-size"),
    ...under("read.orc.vectorization.", "enabled batch-size"),
  ],
  "It is about ORC or Avro data files, or shredded variants, none of which we write.": [
    ...["write.", "write.delete."].flatMap((prefix) => [
      ...under(`${prefix}avro.`, "compression-codec compression-level"),
      ...under(
        `${prefix}orc.`,
        "stripe-size-bytes block-size-bytes vectorized.batch-size compression-codec compression-strategy",
      ),
    ]),
    ...under("write.orc.bloom.filter.", "columns fpp"),
    ...under("write.parquet.", "shred-variants variant-inference-buffer-size"),
  ],
  "It steers one engine's own jobs. Ours take options for the like, such as evolveSchema.": [
    ...under(
      "write.spark.",
      "fanout.enabled accept-any-schema auto-schema-evolution.enabled advisory-partition-size-bytes",
    ),
    "write.upsert.enabled",
  ],
  "It says how rows are shuffled to a cluster's tasks. Each of our files holds one partition in any mode.":
    under(
      "write.",
      "distribution-mode delete.distribution-mode update.distribution-mode merge.distribution-mode",
    ),
  "Our commits are always serializable, which meets either level.": under(
    "write.",
    "delete.isolation-level update.isolation-level merge.isolation-level",
  ),
  "It only lets a Spark session stage its writes. A session that names no wap.id or wap.branch commits as we do.":
    ["write.wap.enabled"],
  "It paces Java's search for a commit whose reply was lost. We send ours again until it is answered.": under(
    "commit.status-check.",
    "num-retries min-wait-ms max-wait-ms total-timeout-ms",
  ),
  "It is for the Hive metastore, to which we do not commit.": under("engine.hive.", "enabled lock-enabled"),
  "It is for format version 1, which we do not write.": ["compatibility.snapshot-id-inheritance.enabled"],
  "It allows optional lines in a snapshot's summary, which claims them only where it has them.": [
    "write.summary.partition-limit",
  ],
  "It helps Java guess a size that DuckDB measures: a row group's bytes, or a Bloom filter's distinct values.":
    [
      ...under(
        "write.parquet.",
        "row-group-check-min-record-count row-group-check-max-record-count row-group-size-track-uncompressed bloom-filter-ndv.column. bloom-filter-adaptive-enabled",
      ),
      ...under("write.delete.parquet.", "row-group-check-min-record-count row-group-check-max-record-count"),
    ],
  "It picks among encodings that each page names for itself. Ours are those that every reader takes.": [
    ...under("write.parquet.", "page-version page-row-limit dict-encoding-enabled.column."),
    ...under("write.delete.parquet.", "page-version page-row-limit compression-level"),
  ],
  "It splits or joins delete files. Each of ours has one data file's positions, and is read whole.": [
    ...under("write.delete.", "granularity target-file-size-bytes"),
    ...under("write.delete.parquet.", "row-group-size-bytes page-size-bytes dict-size-bytes"),
  ],
};

export function refuseProperties(properties: Properties, use: TableUse): void {
  for (const [key, { feature, stops, unless }] of Object.entries(REFUSED)) {
    const value = properties.get(key);
    if (value === undefined || unless?.test(value) || USES.indexOf(use) < USES.indexOf(stops)) continue;
    throw new UnsupportedFeatureError(`${feature} is not supported, and the table has the property ${key}`);
  }
}

/** For those that `create` or `alter` is given. We store none that we would then refuse. */
export function checkNewProperties(properties: Properties): void {
  refuseProperties(properties, "write delete files");
  // A misspelt one would leave the table in the clear.
  const misspelt = [...properties.keys()].find((key) => asksForEncryption(key) && !HONOURED.includes(key));
  if (misspelt !== undefined)
    throw invalidOption(
      `${misspelt} is no table property. Encryption has encryption.key-id and encryption.data-key-length`,
    );
  const reserved = RESERVED.find((key) => properties.has(key));
  if (reserved !== undefined)
    throw invalidOption(`The table property ${reserved} is reserved by Iceberg, and cannot be set`);
}
