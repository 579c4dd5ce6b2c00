// Which `delta.*` properties a new table may have: only those that we honour.
import { UnsupportedFeatureError } from "../../errors.js";
import { booleanProperty } from "../../table/properties.js";
import {
  checkpointInterval,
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
  ["delta.enableChangeDataFeed", onlyFlag(false)],
  ["delta.enableDeletionVectors", isOn],
  ["delta.enableInCommitTimestamps", isOn],
  ["delta.enableRowTracking", onlyFlag(false)],
  ["delta.enableTypeWidening", onlyFlag(false)],
  ["delta.isolationLevel", onlyText("Serializable")],
  ["delta.targetFileSize", targetFileSizeBytes],
  // These two bind only the engines that clean up the log, and we delete none of it.
  ["delta.enableExpiredLogCleanup", isOn],
  ["delta.logRetentionDuration", (properties, key) => durationMs(properties, key, 0)],
]);

export function validateNewProperties(properties: Properties): void {
  for (const key of properties.keys()) {
    if (!/^delta\./i.test(key)) continue;
    const validate = VALIDATORS.get(key);
    if (!validate) throw unsupported(properties, key);
    validate(properties, key);
  }
}
