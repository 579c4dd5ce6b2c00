import type { Statement } from "../../sql/tree.js";
import type { Snapshot } from "../../table/snapshot.js";
import type { Workspace } from "../workspace.js";
import { withJoinedSource } from "./joined-source.js";
import { conflictAsMerge } from "./on-conflict.js";
import { withPartitions } from "./partitions.js";

/** The same statement with one source and plain clauses, where that depends on the table. */
export async function lowered(context: Workspace, given: Statement, table: Snapshot): Promise<Statement> {
  const { joined, partitions, conflict } = given;
  if (joined !== undefined) return withJoinedSource(context, given, joined, table);
  const statement = partitions ? await withPartitions(context, given, partitions, table) : given;
  return conflict ? conflictAsMerge(context, statement, conflict, table) : statement;
}
