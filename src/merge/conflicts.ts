// When a lost race is the caller's to handle.
import { ConflictError } from "../errors.js";
import type { Plan } from "../executors/plan.js";
import type { Positions } from "../table/positions.js";
import { booleanProperty } from "../table/properties.js";
import type { Snapshot } from "../table/snapshot.js";
import type { Candidate } from "./candidate.js";
import type { Pruned } from "./prune.js";

const MERGE_VECTORS = "commit.row-level.concurrent-dv-merge.enabled";
const SHOWN_POSITIONS = 10;

/** Rows of one file that left or joined the touch set. */
export interface TouchChange {
  readonly kind: "lost" | "gained";
  readonly path: string;
  readonly positions: Positions;
}

/** Under `onConflict: "fail"`. Deletes commute, so rows that another writer deleted first are no conflict. */
export function refuseTouchChanges(snapshot: Snapshot, plan: Plan, changes: readonly TouchChange[]): void {
  const onlyDeletes = plan.clauses.every((clause) => !clause.recipe);
  const conflict = changes.find((change) => change.kind === "gained" || !onlyDeletes);
  if (!conflict) return;
  const { kind, path, positions } = conflict;
  const shown =
    positions.toArray().slice(0, SHOWN_POSITIONS).join(", ") +
    (positions.size > SHOWN_POSITIONS ? ", …" : "");
  throw new ConflictError(
    "ROW_CONFLICT",
    `Another writer ${kind === "lost" ? "changed or deleted" : "added"} ${positions.size} row(s) of ${snapshot.location} ` +
      `that this statement matches: position(s) ${shown} of ${path}. Nothing was committed`,
  );
}

/** For a statement that adds data files, where the table forbids uniting its vectors with another writer's. */
export function refuseVectorMerge(next: Snapshot, before: readonly Candidate[], after: Pruned): void {
  if (booleanProperty(next.properties, MERGE_VECTORS, true)) return;
  const ours = new Map(
    before.filter((candidate) => candidate.acting.size > 0).map(({ file }) => [file.path, file]),
  );
  const shared = after.kept.find(
    ({ file }) => file.vector && ours.has(file.path) && ours.get(file.path)?.vector?.id !== file.vector.id,
  );
  if (!shared) return;
  throw new ConflictError(
    "VECTOR_CONFLICT",
    `Another writer also deleted rows of ${shared.file.path}, and ${next.location} has ${MERGE_VECTORS}=false. Nothing was committed`,
  );
}
