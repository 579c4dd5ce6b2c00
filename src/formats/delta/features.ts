// What a table's protocol lists, and whether we know it.
import { UnsupportedFeatureError } from "../../errors.js";
import { integerProperty, type Properties } from "../../table/properties.js";
import type { Protocol } from "./actions.js";
import { isOn } from "./settings.js";

export const READER_FEATURES = new Set([
  "catalogManaged",
  "columnMapping",
  "deletionVectors",
  "timestampNtz",
  "typeWidening",
  "typeWidening-preview",
  "v2Checkpoint",
  "vacuumProtocolCheck",
  "variantShredding",
  "variantShredding-preview",
  "variantType",
  "variantType-preview",
]);

/** We know what each obliges a writer to. Some are still refused while they are in use. */
const WRITER_FEATURES = new Set([
  ...READER_FEATURES,
  "allowColumnDefaults",
  "appendOnly",
  "changeDataFeed",
  "checkConstraints",
  "checkpointProtection",
  "clustering",
  "collations",
  "collations-preview",
  "domainMetadata",
  "generatedColumns",
  "icebergCompatV1",
  "icebergCompatV2",
  "icebergCompatV3",
  "identityColumns",
  "inCommitTimestamp",
  "inCommitTimestamp-preview",
  "invariants",
  "rowTracking",
]);

function assertKnown(action: string, listed: readonly string[], known: ReadonlySet<string>): void {
  const unknown = listed.filter((feature) => !known.has(feature));
  if (unknown.length === 0) return;
  throw new UnsupportedFeatureError(
    `${action} a Delta table with the feature ${unknown.join(", ")} is not supported`,
  );
}

export function assertReadable({ minReaderVersion, readerFeatures, writerFeatures }: Protocol): void {
  if (minReaderVersion > 3)
    throw new UnsupportedFeatureError(`Delta reader version ${minReaderVersion} is not supported`);
  // Whichever list names it, the catalog may hold commits that the folder lacks.
  const catalogFeatures = (writerFeatures ?? []).filter((feature) => /^catalog(Managed|Owned)/.test(feature));
  assertKnown("Reading", [...new Set([...(readerFeatures ?? []), ...catalogFeatures])], READER_FEATURES);
}

export function isCatalogManaged({ readerFeatures, writerFeatures }: Protocol): boolean {
  return [readerFeatures, writerFeatures].some((listed) => listed?.includes("catalogManaged"));
}

/** What a reader must know beyond the first protocol. */
export function readerNeeds({ minReaderVersion, readerFeatures }: Protocol): string[] {
  return minReaderVersion === 2 ? ["columnMapping"] : (readerFeatures ?? []).toSorted();
}

export function assertKnownToWriter({ minWriterVersion, writerFeatures }: Protocol): void {
  if (minWriterVersion > 7)
    throw new UnsupportedFeatureError(`Delta writer version ${minWriterVersion} is not supported`);
  assertKnown("Writing to", writerFeatures ?? [], WRITER_FEATURES);
}

export function listsFeature({ writerFeatures }: Protocol, feature: string): boolean {
  return (writerFeatures ?? []).some((listed) => listed === feature || listed === `${feature}-preview`);
}

export function supportsColumnMapping(protocol: Protocol): boolean {
  return (
    protocol.minReaderVersion === 2 ||
    (protocol.readerFeatures ?? []).includes("columnMapping") ||
    listsFeature(protocol, "columnMapping")
  );
}

/** Under the preview of in-commit timestamps, its properties have the suffix too. */
export function timestampKey({ writerFeatures }: Protocol, key: string): string {
  const listed = writerFeatures ?? [];
  const isPreview = listed.includes("inCommitTimestamp-preview") && !listed.includes("inCommitTimestamp");
  return isPreview ? `${key}-preview` : key;
}

/** The name that suits the protocol, or else the one that the table has. */
function storedTimestampKey(protocol: Protocol, properties: Properties, key: string): string {
  return [timestampKey(protocol, key), `${key}-preview`].find((name) => properties.has(name)) ?? key;
}

export function usesInCommitTimestamps(protocol: Protocol, properties: Properties): boolean {
  return (
    listsFeature(protocol, "inCommitTimestamp") &&
    isOn(properties, storedTimestampKey(protocol, properties, "delta.enableInCommitTimestamps"))
  );
}

export function firstInCommitTimestampVersion(protocol: Protocol, properties: Properties): number {
  const key = storedTimestampKey(protocol, properties, "delta.inCommitTimestampEnablementVersion");
  return integerProperty(properties, key, 0);
}

/** The versions before this one may have a feature that was dropped. */
export function protectedBeforeVersion(protocol: Protocol, properties: Properties): number {
  const key = "delta.requireCheckpointProtectionBeforeVersion";
  return listsFeature(protocol, "checkpointProtection") ? integerProperty(properties, key, 0) : 0;
}

export function allowsVectors(protocol: Protocol, properties: Properties): boolean {
  return listsFeature(protocol, "deletionVectors") && isOn(properties, "delta.enableDeletionVectors");
}
