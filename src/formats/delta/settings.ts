// The table properties that we interpret. Each reader throws if its value is malformed.
import type { Check } from "../../table/definition.js";
import { INDEX_BY, PRIMARY_KEY } from "../../table/index-key.js";
import {
  booleanProperty,
  choiceProperty,
  integerProperty,
  invalidProperty,
  type Properties,
} from "../../table/properties.js";
import type { SetTransaction } from "./actions.js";

export type MappingMode = "none" | "name" | "id";

export const CHECK_PREFIX = /^delta\.constraints\./i;
export const MAX_COLUMN_ID = "delta.columnMapping.maxColumnId";
export const STATS_COLUMNS = "delta.dataSkippingStatsColumns";
export const LOG_RETENTION = "delta.logRetentionDuration";
export const CHECKPOINT_RETENTION = "delta.checkpointRetentionDuration";
export const STRING_PREFIX_LENGTH = 32;

const SECOND_MS = 1000;
const DAY_MS = 86_400 * SECOND_MS;
const UNIT_MS = new Map([
  ["microsecond", 0.001],
  ["millisecond", 1],
  ["second", SECOND_MS],
  ["minute", 60 * SECOND_MS],
  ["hour", 3600 * SECOND_MS],
  ["day", DAY_MS],
  ["week", 7 * DAY_MS],
]);

export function isOn(properties: Properties, key: string): boolean {
  return booleanProperty(properties, key, false);
}

export function durationMs(properties: Properties, key: string, fallbackMs: number): number {
  const value = properties.get(key);
  if (value === undefined) return fallbackMs;
  const terms = value
    .trim()
    .toLowerCase()
    .replace(/^interval\s+/, "");
  let total = 0;
  for (const term of terms.split(/(?<=[a-z])\s+/)) {
    const [, amount, unit = ""] = /^(\d+)\s+([a-z]+?)s?$/.exec(term) ?? [];
    total += Number(amount) * (UNIT_MS.get(unit) ?? NaN);
  }
  if (Number.isNaN(total)) throw invalidProperty(key, value, 'a duration such as "interval 7 days"');
  return total;
}

export function mappingMode(properties: Properties): MappingMode {
  return choiceProperty(properties, "delta.columnMapping.mode", ["none", "name", "id"], "none");
}

export function checkpointInterval(properties: Properties): number {
  return integerProperty(properties, "delta.checkpointInterval", 10, 1);
}

export function checkpointPolicy(properties: Properties): "classic" | "v2" {
  return choiceProperty(properties, "delta.checkpointPolicy", ["classic", "v2"], "classic");
}

/** A table that only turns JSON off still wants its statistics, as in Spark. */
export function checkpointStatsForms(properties: Properties): { asJson: boolean; asStruct: boolean } {
  const asJson = booleanProperty(properties, "delta.checkpoint.writeStatsAsJson", true);
  return { asJson, asStruct: booleanProperty(properties, "delta.checkpoint.writeStatsAsStruct", !asJson) };
}

/** The older name counts only in the absence of the newer. */
export function keepsChangeFeed(properties: Properties): boolean {
  const key = "delta.enableChangeDataFeed";
  return isOn(properties, properties.has(key) ? key : "delta.enableChangeDataCapture");
}

export function cleansLog(properties: Properties): boolean {
  return booleanProperty(properties, "delta.enableExpiredLogCleanup", true);
}

/** Whether the table has forgotten a job's version. Our own marks are no job's, and stay. */
export function hasExpired(
  properties: Properties,
  { appId, lastUpdated }: SetTransaction,
  nowMs: number,
): boolean {
  const retentionMs = durationMs(properties, "delta.setTransactionRetentionDuration", Infinity);
  return (lastUpdated ?? Infinity) <= nowMs - retentionMs && !appId.startsWith("lakemerge.");
}

export function randomPrefixLength(properties: Properties): number {
  return integerProperty(properties, "delta.randomPrefixLength", 2, 1);
}

export function stringPrefixLength(properties: Properties): number {
  return integerProperty(properties, "delta.dataSkippingStringPrefixLength", STRING_PREFIX_LENGTH);
}

export function tombstoneRetentionMs(properties: Properties): number {
  return durationMs(properties, "delta.deletedFileRetentionDuration", 7 * DAY_MS);
}

export function logRetentionMs(properties: Properties): number {
  return durationMs(properties, LOG_RETENTION, 30 * DAY_MS);
}

export function targetFileSizeBytes(properties: Properties): number {
  const key = "delta.targetFileSize";
  const value = properties.get(key) ?? "256mb";
  const [, amount, unit] = /^([1-9]\d*)([kmgt])?b?$/.exec(value.trim().toLowerCase()) ?? [];
  const bytes = Number(amount) * 1024 ** (unit === undefined ? 0 : "kmgt".indexOf(unit) + 1);
  if (!Number.isSafeInteger(bytes))
    throw invalidProperty(key, value, 'a size such as "134217728" or "128mb"');
  return bytes;
}

export function compression(properties: Properties, fallback = "zstd"): string {
  const codecs = ["zstd", "snappy", "gzip", "lz4", "lz4_raw", "uncompressed", "none"];
  const codec = choiceProperty(properties, "delta.parquet.compression.codec", codecs, fallback);
  return { lz4: "lz4_raw", none: "uncompressed" }[codec] ?? codec;
}

/** How many of the leading columns get statistics. */
export function indexedColumnCount(properties: Properties): number {
  const count = integerProperty(properties, "delta.dataSkippingNumIndexedCols", 32, -1);
  return count === -1 ? Infinity : count;
}

/** The paths of the columns that get statistics, if the table names them. */
export function statsColumnPaths(properties: Properties): string[][] | undefined {
  const value = properties.get(STATS_COLUMNS);
  if (value === undefined) return undefined;
  const columns = value.match(/(?:`[^`]*`|[^,`])+/g) ?? [];
  return columns
    .map((column) => column.match(/(?:`[^`]*`)+|[^.`\s]+/g) ?? [])
    .filter((names) => names.length > 0)
    .map((names) => names.map((name) => name.replace(/^`|`$/g, "").replaceAll("``", "`")));
}

const WRITE_RULES = new Set([
  "delta.appendOnly",
  "delta.columnMapping.mode",
  "delta.enableChangeDataCapture",
  "delta.enableChangeDataFeed",
  "delta.enableDeletionVectors",
  "delta.enableRowTracking",
  "delta.enableTypeWidening",
  MAX_COLUMN_ID,
  "delta.rowTrackingSuspended",
  "delta.universalFormat.enabledFormats",
]);

/** Whether a change of the property can make rows or files that are already written invalid. */
export function bearsOnWrites(key: string): boolean {
  return (
    WRITE_RULES.has(key) ||
    key === INDEX_BY ||
    key === PRIMARY_KEY ||
    /^delta\.(constraints\.|rowTracking\.|enableIceberg)/i.test(key)
  );
}

export function constraintsIn(properties: Properties): Check[] {
  return [...properties]
    .filter(([key]) => CHECK_PREFIX.test(key))
    .map(([key, expression]) => ({ name: key.replace(CHECK_PREFIX, ""), expression }));
}
