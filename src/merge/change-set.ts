import { invariant, present } from "../errors.js";
import { liveRowCount } from "../executors/staged-output.js";
import type { ChangeSet, MaskedFile } from "../table/change-set.js";
import { sum } from "../table/collections.js";
import type { NewFile } from "../table/files.js";
import { actingRows, type Candidate } from "./candidate.js";

export type FileChanges = Pick<ChangeSet, "added" | "masked" | "removed" | "counts">;

function maskedFile(candidate: Candidate): MaskedFile {
  const { file, recordCount } = candidate;
  const base = present(candidate.base, `the earlier vector of ${file.path}`);
  const acting = actingRows(candidate);
  const united = base.union(acting);
  invariant(
    base.size === (file.vector?.cardinality ?? 0),
    `the vector that is superseded is the one that ${file.path} has`,
  );
  invariant(
    united.size === base.size + acting.size,
    `the new vector of ${file.path} holds the old one and only live rows beside it`,
  );
  invariant(united.maximum < recordCount, `the new vector lies within ${file.path}`);
  return { file, recordCount, deleted: united };
}

/** Decides for each touched file whether to mask or to drop it. */
export function fileChanges(
  candidates: readonly Candidate[],
  added: readonly NewFile[],
  inserted: number,
): FileChanges {
  const updated = sum(candidates, ({ rows }) => rows.updated.size);
  const counts = { inserted, updated, deleted: sum(candidates, ({ rows }) => rows.deleted.size) };
  const touched = candidates.filter((candidate) => actingRows(candidate).size > 0).map(maskedFile);
  const isEmptied = ({ deleted, recordCount }: MaskedFile): boolean => deleted.size === recordCount;
  return {
    added,
    masked: touched.filter((file) => !isEmptied(file)),
    removed: touched.filter(isEmptied),
    counts,
  };
}

/** The last look before a commit. */
export function checkBalance({ added, masked, removed, counts }: FileChanges): void {
  const touched = [...masked, ...removed];
  const paths = [...touched.map(({ file }) => file.path), ...added.map((file) => file.location)];
  invariant(new Set(paths).size === paths.length, "each file is changed once");
  invariant(counts.inserted >= 0 && counts.deleted >= 0, "no count is negative");
  invariant(
    sum(added, liveRowCount) === counts.inserted + counts.updated,
    "the new files hold the inserted and the updated rows",
  );
  invariant(
    sum(touched, ({ file, deleted }) => deleted.size - (file.vector?.cardinality ?? 0)) ===
      counts.deleted + counts.updated,
    "the vectors gain the deleted and the updated rows",
  );
}
