import type { Plan } from "../executors/plan.js";
import type { Operation } from "../table/change-set.js";

/** What binding a statement to one snapshot yields. */
export interface BoundStatement {
  readonly operation: Operation;
  readonly plan: Plan;
  /** Whether its source or a subquery read the target, so that any change to it means binding again. */
  readonly readsOwnTarget: boolean;
  readonly ignoredColumns: readonly string[];
  /** Words for a source row's key, for an error. */
  describeKey(sourceRow: bigint): Promise<string>;
}
