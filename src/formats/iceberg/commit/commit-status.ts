// Whether later versions of a table descend from a metadata file that we created.
import { isLive } from "../manifests/manifest.js";
import type { ManifestCache } from "../manifests/manifest-cache.js";
import { metadataLog, type SnapshotRecord, type TableMetadata } from "../metadata/metadata.js";
import type { MetadataFile } from "../metadata/metadata-file.js";
import { showsChanges } from "../metadata/rest-updates.js";

export type CommitStatus = "committed" | "overtaken" | "unknown";

/**
 * What a later version says of a commit. "overtaken": it is not there, and can no longer take effect.
 * "absent": it is not there, but a request that is still under way might yet put it there.
 */
export type CommitEvidence = "present" | "overtaken" | "absent" | "none";

/** Only one snapshot gets each sequence number. Where none has ours, ours may have come and expired. */
export function evidenceFromSnapshots(
  ours: SnapshotRecord,
  { snapshots, lastSequenceNumber }: TableMetadata,
): CommitEvidence {
  if (snapshots.has(ours.id)) return "present";
  if (lastSequenceNumber < ours.sequenceNumber) return "absent";
  return [...snapshots.values()].some((other) => other.sequenceNumber === ours.sequenceNumber)
    ? "overtaken"
    : "none";
}

/** For a table that no longer lists the snapshot with our number. Its manifests and their entries still say who added them. */
export async function evidenceFromManifests(
  ours: SnapshotRecord,
  newest: TableMetadata,
  cache: ManifestCache,
): Promise<CommitEvidence> {
  const number = BigInt(ours.sequenceNumber);
  const judged = (snapshotId: bigint): CommitEvidence => (snapshotId === ours.id ? "present" : "overtaken");
  const later = [...newest.snapshots.values()].filter(({ sequenceNumber }) => sequenceNumber > number);
  const [next] = later.sort((a, b) => a.sequenceNumber - b.sequenceNumber);
  const manifests = next ? await cache.listOf(next, newest) : [];
  const added = manifests.find((manifest) => manifest.sequence_number === number);
  if (added) return judged(added.added_snapshot_id);
  for (const manifest of manifests) {
    if (manifest.sequence_number < number || manifest.min_sequence_number > number) continue;
    // A removed entry names the snapshot that removed it.
    const entry = (await cache.entriesOf(manifest)).find(
      (own) => isLive(own) && own.file_sequence_number === number,
    );
    if (entry) return judged(entry.snapshot_id);
  }
  return "none";
}

/** Whether the version after ours logs a file of our name that was made at another time. */
export function followsAnother(next: TableMetadata, ours: MetadataFile): boolean {
  const { path, timestampMs } = metadataLog(next).at(-1) ?? {};
  return path === ours.path && timestampMs !== ours.metadata.lastUpdatedMs;
}

/** `next` is the version after ours, unless that is gone. */
export function checkCommitStatus(
  newest: TableMetadata,
  next: TableMetadata | undefined,
  base: TableMetadata,
  ours: MetadataFile,
): CommitStatus {
  if (newest.json["table-uuid"] !== ours.metadata.json["table-uuid"]) return "unknown";
  const snapshot = [...ours.metadata.snapshots.values()].find(({ id }) => !base.snapshots.has(id));
  const evidence = snapshot ? evidenceFromSnapshots(snapshot, newest) : "none";
  if (evidence === "present") return "committed";
  if (evidence !== "none" || (next && followsAnother(next, ours))) return "overtaken";
  // A change of metadata alone bears no id, so it is known by its effect.
  return !snapshot && showsChanges(newest, base, ours.metadata) ? "committed" : "unknown";
}
