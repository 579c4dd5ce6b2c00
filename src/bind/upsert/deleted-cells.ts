// A row that deletes its key is never stored, so most of its cells need not fit the table.
import type { Session } from "../../duckdb/session.js";
import { descendants, parseExpressions } from "../../duckdb/syntax.js";
import type { StagedSource } from "../../sources/staged.js";
import { type FieldChoice, typeSource } from "../../sources/typing/typed.js";
import { outlineOf, type UpsertRule } from "../../sql/tree.js";
import { findNamed, newField } from "../../table/schema.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import { Expressions } from "../expressions.js";
import type { Inputs } from "../query/inputs.js";
import { Scope } from "../scope.js";
import { numberedQuery, relationOf } from "./upsert-rows.js";

/** The source with NULL in those cells of its `deleteWhen` rows that decide nothing. */
export async function withoutDeletedCells(
  { session, inputs, alias }: { session: Session; inputs: Inputs; alias: string },
  staged: StagedSource,
  fieldFor: FieldChoice,
  { key, orderBy, deleteWhen = "false" }: UpsertRule,
): Promise<StagedSource> {
  const nodes = (await parseExpressions(session, [outlineOf(deleteWhen)])).flatMap((node) =>
    descendants(node),
  );
  const decisive = [...key, ...orderBy, ...nodes.flatMap((node) => node.column_names ?? [])].map((name) => ({
    name,
  }));
  const idle = staged.columns.filter(
    (column) => column.guess && fieldFor(column) && !findNamed(decisive, column.name),
  );
  const columns = staged.columns.map((column) =>
    idle.includes(column) ? { ...column, unsafeIntegers: [] } : column,
  );
  const typed = await typeSource(session, { ...staged, columns }, (column) =>
    findNamed(idle, column.name) ? newField(column.name, { kind: "string" }) : fieldFor(column),
  );
  const relation = relationOf(numberedQuery(typed), alias);
  const scope = new Scope(undefined, { alias, columns: typed.columns });
  const condition = await new Expressions(session, inputs, relation).condition(deleteWhen, scope);
  const cells = staged.columns.map((column, index) =>
    idle.includes(column) ? `CASE WHEN NOT deletes THEN c${index} END AS c${index}` : `c${index}`,
  );
  const marks = staged.columns.flatMap(({ givenColumn }) => givenColumn ?? []);
  const table = await session.materialize(
    "source",
    `SELECT ${[...cells, ...marks].join(", ")} FROM ${staged.table} given
     JOIN (SELECT ${SOURCE_ROW}, CASE WHEN ${condition.sql} THEN true ELSE false END AS deletes FROM ${relation})
       ON ${SOURCE_ROW} = given.rowid ORDER BY given.rowid`,
  );
  return { ...staged, table };
}
