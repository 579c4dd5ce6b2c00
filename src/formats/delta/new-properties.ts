// Which `delta.*` properties a user may set: only those that we honour.
import { UnsupportedFeatureError } from "../../errors.js";
import { booleanProperty } from "../../table/properties.js";
import {
  CHECK_PREFIX,
  checkpointInterval,
  compression,
  durationMs,
  indexedColumnCount,
  isOn,
  mappingMode,
  type Properties,
  statsColumnPaths,
  targetFileSizeBytes,
  tombstoneRetentionMs,
} from "./settings.js";

type Validate = (properties: Properties, key: string) => unknown;

function unsupported(properties: Properties, key: string): UnsupportedFeatureError {
  return new UnsupportedFeatureError(
    `The table property ${key} = "${properties.get(key) ?? ""}" is not supported`,
  );
}

function onlyFlag(allowed: boolean): Validate {
  return (properties, key) => {
    if (booleanProperty(properties, key, allowed) !== allowed) throw unsupported(properties, key);
  };
}

function onlyText(allowed: string): Validate {
  return (properties, key) => {
    if (properties.get(key) !== allowed) throw unsupported(properties, key);
  };
}

const VALIDATORS = new Map<string, Validate>([
  ["delta.appendOnly", isOn],
  ["delta.checkpoint.writeStatsAsJson", onlyFlag(true)],
  ["delta.checkpoint.writeStatsAsStruct", onlyFlag(false)],
  ["delta.checkpointInterval", checkpointInterval],
  ["delta.checkpointPolicy", onlyText("classic")],
  ["delta.columnMapping.mode", mappingMode],
  ["delta.dataSkippingNumIndexedCols", indexedColumnCount],
  ["delta.dataSkippingStatsColumns", statsColumnPaths],
  ["delta.deletedFileRetentionDuration", tombstoneRetentionMs],
  ["delta.enableChangeDataFeed", isOn],
  ["delta.enableDeletionVectors", isOn],
  ["delta.enableInCommitTimestamps", isOn],
  ["delta.enableRowTracking", isOn],
  ["delta.enableTypeWidening", isOn],
  ["delta.isolationLevel", onlyText("Serializable")],
  ["delta.parquet.compression.codec", compression],
  ["delta.targetFileSize", targetFileSizeBytes],
  // These two bind only the engines that clean up the log, and we delete none of it.
  ["delta.enableExpiredLogCleanup", isOn],
  ["delta.logRetentionDuration", (properties, key) => durationMs(properties, key, 0)],
]);

const FEATURE_PREFIX = "delta.feature.";

/** Those that a table may be given before it uses them. */
const OFFERED_FEATURES = [
  "allowColumnDefaults",
  "appendOnly",
  "changeDataFeed",
  "checkConstraints",
  "columnMapping",
  "deletionVectors",
  "domainMetadata",
  "generatedColumns",
  "identityColumns",
  "inCommitTimestamp",
  "invariants",
  "rowTracking",
  "timestampNtz",
  "typeWidening",
];

/** Without them, the table's files would be misread. */
const INDISPENSABLE = /^delta\.(columnMapping\.|rowTracking\.|inCommitTimestampEnablement)/;

/** Checks what is set, or removed with null. `delta.feature.*` is not stored, but asks for a feature. */
export function readPropertyChanges(given: ReadonlyMap<string, string | null>): {
  changes: Map<string, string | null>;
  features: string[];
} {
  const changes = new Map<string, string | null>();
  const features: string[] = [];
  for (const [key, value] of given) {
    const feature = key.startsWith(FEATURE_PREFIX) ? key.slice(FEATURE_PREFIX.length) : undefined;
    if (value === null) {
      if (INDISPENSABLE.test(key) || feature !== undefined)
        throw new UnsupportedFeatureError(`Removing the table property ${key} is not supported`);
    } else if (feature !== undefined && OFFERED_FEATURES.includes(feature) && value === "supported") {
      features.push(feature);
      continue;
    } else if (/^delta\./i.test(key) && !CHECK_PREFIX.test(key)) {
      const alone = new Map([[key, value]]);
      const validate = VALIDATORS.get(key);
      if (!validate) throw unsupported(alone, key);
      validate(alone, key);
    }
    changes.set(CHECK_PREFIX.test(key) ? key.toLowerCase() : key, value);
  }
  return { changes, features };
}
