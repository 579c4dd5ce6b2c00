// Row groups that one query can encode. Each query has a cost of its own, and keeps more threads busy the more groups it has.
import { MAX_PATCHED_ROWS } from "./group-rows.js";
import type { PlannedGroup } from "./original.js";

const MAX_RUN_GROUPS = 16;
/** DuckDB ends a row group only after a whole vector. */
const MIN_GROUP_ROWS = 2048;

interface Run {
  readonly groups: PlannedGroup[];
  updated: number;
}

/** The groups of a run keep all their rows, and encode the same columns. All but the last have as many rows as the first. */
export function groupRuns(planned: readonly PlannedGroup[]): PlannedGroup[][] {
  const runs: Run[] = [];
  const open = new Map<string, Run>();
  for (const own of planned) {
    const { group, copies, dropped, updated } = own;
    const columns = copies.map((chunks) => Number(!chunks)).join("");
    const before = dropped.length === 0 ? open.get(columns) : undefined;
    const rows = before?.groups[0]?.group.rows ?? group.rows;
    const fits = before && group.rows <= rows && before.updated + updated.length <= MAX_PATCHED_ROWS;
    const run = fits ? before : { groups: [], updated: 0 };
    if (!fits) runs.push(run);
    run.groups.push(own);
    run.updated += updated.length;
    if (dropped.length > 0) continue;
    const mayGrow =
      (!fits || group.rows === rows) && group.rows >= MIN_GROUP_ROWS && run.groups.length < MAX_RUN_GROUPS;
    if (mayGrow) open.set(columns, run);
    else open.delete(columns);
  }
  return runs.map(({ groups }) => groups);
}
