// What other writers did to the files that a statement depends on. It compares states, and trusts no label.
import { toScanFile } from "../engine/scan.js";
import { present } from "../errors.js";
import type { Storage } from "../storage/storage.js";
import { readVector } from "../storage/vectors.js";
import { mapConcurrently } from "../table/collections.js";
import type { Positions } from "../table/positions.js";
import type { Candidate, Unprobed } from "./candidate.js";
import type { Pruned } from "./prune.js";

export interface SnapshotDiff {
  /** Files whose touch entries stand, now as the new snapshot has them. */
  readonly unchanged: Candidate[];
  /** Files whose vector grew, with the positions that it gained. */
  readonly grown: { readonly candidate: Candidate; readonly newlyDeleted: Positions }[];
  /** Files that are gone, or whose entries must be found again. */
  readonly dropped: Candidate[];
  /** Files that are new, or whose deleted rows came back. The latter keep their id. */
  readonly unprobed: Unprobed[];
}

export async function diffSnapshots(
  storage: Storage,
  before: readonly Candidate[],
  after: Pruned,
  nextId: () => number,
): Promise<SnapshotDiff> {
  const diff: SnapshotDiff = { unchanged: [], grown: [], dropped: [], unprobed: [] };
  const leftOver = new Map(before.map((candidate) => [candidate.file.path, candidate]));
  const revectored: Candidate[] = [];
  for (const { file, verdict } of after.kept) {
    const old = leftOver.get(file.path);
    const widens =
      old &&
      ((verdict.mayMatch && !old.verdict.mayMatch) ||
        (verdict.mayBeTakenUnmatched && !old.verdict.mayBeTakenUnmatched));
    if (!old || widens || old.file.firstRowId !== file.firstRowId) {
      diff.unprobed.push({ id: nextId(), file, verdict });
      continue;
    }
    leftOver.delete(file.path);
    (old.file.vector?.id === file.vector?.id || !old.deleted ? diff.unchanged : revectored).push({
      ...old,
      file,
    });
  }
  diff.dropped.push(...leftOver.values());

  await mapConcurrently(revectored, async (candidate) => {
    const base = present(candidate.deleted);
    const theirs = await readVector(storage, {
      ...toScanFile(candidate.file),
      recordCount: candidate.recordCount,
    });
    if (theirs.contains(base)) {
      diff.grown.push({
        candidate: { ...candidate, deleted: theirs, acting: candidate.acting.minus(theirs) },
        newlyDeleted: theirs.minus(base),
      });
    } else {
      diff.dropped.push(candidate);
      diff.unprobed.push(candidate);
    }
  });
  return diff;
}
