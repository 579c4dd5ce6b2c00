// INSERT … ON CONFLICT is a MERGE whose source is called `excluded`.
import { quoteName } from "../../duckdb/quote.js";
import { InvalidInputError } from "../../errors.js";
import { stageQuery } from "../../sources/staged.js";
import type { Action, Clause, Conflict, Statement } from "../../sql/tree.js";
import { type Field, requireNamed } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import type { Workspace } from "../workspace.js";
import { insertedRows } from "./inserted-rows.js";

const ALIAS = "excluded";

function copying(columns: readonly Field[]): Action {
  return {
    kind: "assign",
    assignments: columns.map(({ name }) => ({ target: [name], value: `${ALIAS}.${quoteName(name)}` })),
  };
}

export async function conflictAsMerge(
  context: Workspace,
  statement: Statement,
  { key: named, update }: Conflict,
  table: Snapshot,
): Promise<Statement> {
  const { session } = context;
  const key = (named.length > 0 ? named : table.key).map((name) =>
    requireNamed(table.schema, name, "The table"),
  );
  if (key.length === 0)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      "The table has no PRIMARY KEY, so ON CONFLICT must list the columns of a key",
    );
  const { query, given, label } = await insertedRows(context, statement, table);
  const rows = await session.materialize("inserted", query);
  const names = key.map(({ name }) => quoteName(name));
  // A key with a NULL conflicts with none.
  const isRepeat = `${names.map((name) => `${name} IS NOT NULL`).join(" AND ")} AND row_number() OVER (PARTITION BY ${names.join(", ")} ORDER BY ${SOURCE_ROW}) > 1`;
  const [repeated] = update
    ? await session.rows<{ key: string }>(
        `SELECT concat_ws(', ', ${names.join(", ")}) AS key FROM ${rows} QUALIFY ${isRepeat} LIMIT 1`,
      )
    : [];
  if (repeated)
    throw new InvalidInputError(
      "DUPLICATE_KEY",
      `The key (${repeated.key}) is in ${label} more than once, so it is not clear which row is to update the table`,
    );
  const source = await stageQuery(
    session,
    `SELECT * EXCLUDE (${SOURCE_ROW}) FROM ${rows} QUALIFY NOT (${isRepeat}) ORDER BY ${SOURCE_ROW}`,
    label,
  );
  const updates: Clause[] = update
    ? [
        {
          kind: "matched",
          condition: update.condition,
          action: update.action.kind === "assign" ? update.action : copying(given),
        },
      ]
    : [];
  return {
    ...statement,
    operation: "MERGE",
    source: { input: { kind: "staged", source }, alias: ALIAS },
    on: names.map((name) => `${quoteName(statement.targetAlias)}.${name} = ${ALIAS}.${name}`).join(" AND "),
    clauses: [...updates, { kind: "notMatched", action: copying(given) }],
    targetNames: table.schema.map(({ name }) => name),
    conflict: undefined,
  };
}
