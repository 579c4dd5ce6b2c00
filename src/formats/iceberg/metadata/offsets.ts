// A stream's offsets are a table property. Each snapshot that moves them says from where, so that a restore can go back.
import { UnsupportedFeatureError } from "../../../errors.js";
import type { Fingerprint, Fingerprints, Offsets, OffsetsUpdate } from "../../../table/change-set.js";
import type { Properties } from "../../../table/properties.js";
import { primitiveText } from "../../../util/json.js";
import type { RestorePath } from "../history/restore-path.js";
import { ancestry, type SnapshotRecord, type TableMetadata } from "./metadata.js";

const PROPERTY_PREFIX = "lakemerge.offsets.";
const FINGERPRINTS_PREFIX = "lakemerge.fingerprints.";
const SUMMARY_KEY = "lakemerge.offsets";

/** With its offset, since an older release moves that and leaves the fingerprint behind. */
type StoredFingerprint = Fingerprint & { readonly offset: string };

type PartitionMove = readonly [
  partition: string,
  before: string | null,
  after: string,
  digestBefore?: number | null,
  digestAfter?: number | null,
];

interface OffsetsChange {
  readonly appId: string;
  readonly partitions: readonly PartitionMove[];
}

function entriesIn<T>(properties: Properties, key: string): Map<string, T> {
  return new Map(Object.entries(JSON.parse(properties.get(key) ?? "{}") as Record<string, T>));
}

export function offsetsIn(properties: Properties, appId: string): Offsets {
  const stored = entriesIn<string>(properties, PROPERTY_PREFIX + appId);
  return new Map(Array.from(stored, ([partition, offset]) => [partition, BigInt(offset)]));
}

export function fingerprintsIn(properties: Properties, appId: string): Fingerprints {
  const offsets = entriesIn<string>(properties, PROPERTY_PREFIX + appId);
  const stored = entriesIn<StoredFingerprint>(properties, FINGERPRINTS_PREFIX + appId);
  return new Map([...stored].filter(([partition, { offset }]) => offset === offsets.get(partition)));
}

/** A partition keeps its topic unless `fresh` names one, so that snapshots need not repeat it. */
function applyOffsetsChange(
  properties: Properties,
  { appId, partitions }: OffsetsChange,
  direction: "back" | "forward",
  fresh?: Fingerprints,
): Properties {
  const offsets = entriesIn<string>(properties, PROPERTY_PREFIX + appId);
  const fingerprints = entriesIn<StoredFingerprint>(properties, FINGERPRINTS_PREFIX + appId);
  for (const [partition, before, after, digestBefore, digestAfter] of partitions) {
    const [offset, digest] = direction === "back" ? [before, digestBefore] : [after, digestAfter];
    const topic = (fresh ?? fingerprints).get(partition)?.topic;
    if (offset === null) offsets.delete(partition);
    else offsets.set(partition, offset);
    if (offset === null || typeof digest !== "number") fingerprints.delete(partition);
    else fingerprints.set(partition, { offset, digest, topic });
  }
  return new Map(properties)
    .set(PROPERTY_PREFIX + appId, JSON.stringify(Object.fromEntries(offsets)))
    .set(FINGERPRINTS_PREFIX + appId, JSON.stringify(Object.fromEntries(fingerprints)));
}

export function advanceOffsets(
  properties: Properties,
  { appId, offsets, fingerprints }: OffsetsUpdate,
): { properties: Properties; summary: Record<string, string> } {
  const [before, fingerprintsBefore] = [offsetsIn(properties, appId), fingerprintsIn(properties, appId)];
  const partitions = Array.from(offsets, ([name, after]): PartitionMove => [
    name,
    before.get(name)?.toString() ?? null,
    String(after),
    fingerprintsBefore.get(name)?.digest ?? null,
    fingerprints?.get(name)?.digest ?? null,
  ]);
  return {
    properties: applyOffsetsChange(properties, { appId, partitions }, "forward", fingerprints),
    summary: { [SUMMARY_KEY]: JSON.stringify({ appId, partitions }) },
  };
}

/** Another engine's rollback moves the branch, and leaves the properties. */
export function hasStaleOffsets(metadata: TableMetadata, appId: string): boolean {
  const movesOf = ({ json }: SnapshotRecord): readonly PartitionMove[] => {
    const change = JSON.parse(primitiveText(json.summary?.[SUMMARY_KEY]) ?? "{}") as Partial<OffsetsChange>;
    return (change.appId === appId && change.partitions) || [];
  };
  const [line, offsets] = [ancestry(metadata), offsetsIn(metadata.properties, appId)];
  // Without one, the rest of the line has expired, and a tag may keep an older move.
  const kept = (line.find((snapshot) => movesOf(snapshot).length > 0) ?? line.at(-1))?.sequenceNumber ?? -1;
  return [...metadata.snapshots.values()]
    .filter(({ sequenceNumber }) => sequenceNumber > kept)
    .flatMap(movesOf)
    .some(([partition, , after]) => offsets.get(partition) === BigInt(after));
}

/** The properties with the offsets that the snapshot `version` had, which is at the end of the path. */
export function offsetsAt(
  properties: Properties,
  path: RestorePath | undefined,
  version: number,
): Properties {
  if (![...properties.keys()].some((key) => key.startsWith(PROPERTY_PREFIX))) return properties;
  if (!path) {
    throw new UnsupportedFeatureError(
      `Restoring version ${version} is not supported: the snapshots since have expired, and with them its stream offsets`,
    );
  }
  const apply =
    (direction: "back" | "forward") =>
    (state: Properties, { json }: SnapshotRecord) => {
      const text = primitiveText(json.summary?.[SUMMARY_KEY]);
      return text === undefined
        ? state
        : applyOffsetsChange(state, JSON.parse(text) as OffsetsChange, direction);
    };
  return path.redone.reduce(apply("forward"), path.undone.reduce(apply("back"), properties));
}
