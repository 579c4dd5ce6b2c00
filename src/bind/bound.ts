import type { StorableRows } from "../sources/blame-cell.js";
import type { Operation } from "../table/change-set.js";
import type { Revision } from "../table/revision.js";
import type { Snapshot } from "../table/snapshot.js";
import type { Plan } from "../tasks/plan.js";

/** What binding a statement to one snapshot yields. */
export interface BoundStatement {
  readonly operation: Operation;
  readonly plan: Plan;
  /** As in `Statement`. */
  readonly returning: string | undefined;
  /** Committed with the rows. The plan is bound to the table as this leaves it. */
  readonly revision: Revision | undefined;
  /** Those that the revision adds, widens, renames or drops. */
  readonly changedColumns: readonly string[];
  readonly sourceRows: number;
  /** About how many rows it writes, if anyone is told of its progress. */
  readonly expectedRows: number;
  /** Whether its source or a subquery read the target, so that any change to it means binding again. */
  readonly readsOwnTarget: boolean;
  /** A file without even a header that it has read, unless that is allowed. It must then delete nothing. */
  readonly blankFile: string | undefined;
  readonly ignoredColumns: readonly string[];
  /** Where to look for the cell behind an error. */
  readonly storableRows: StorableRows | undefined;
  /** Words for a source row's key, for an error. */
  describeKey(sourceRow: bigint): Promise<string>;
}

/** The state of the table that the statement works on. */
export function asRevised(snapshot: Snapshot, { revision }: Pick<BoundStatement, "revision">): Snapshot {
  return revision ? snapshot.revised(revision) : snapshot;
}
