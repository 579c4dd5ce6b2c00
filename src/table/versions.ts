/** Names a commit, or a moment between commits. */
export type CommitSelector =
  { readonly version: number } | { readonly timestampMs: number } | { readonly snapshotId: bigint };

/** Names a past state of a table. */
export type VersionSelector = CommitSelector | { readonly tag: string };

/** Versions count commits, so a number far from zero is one of Iceberg's random snapshot ids, as in Spark. */
export function isSnapshotId(number: bigint): boolean {
  return number > 2n ** 32n || number < -(2n ** 32n);
}
