import type { Session } from "../engine/session.js";
import { parseQueries, printQuery, type SyntaxNode, tableNames } from "../engine/syntax.js";
import { present } from "../errors.js";
import type { Predicate } from "../table/predicate.js";
import type { Snapshot } from "../table/snapshot.js";
import type { Inputs } from "./inputs.js";
import { predicateOf } from "./predicates.js";
import { Scope } from "./scope.js";

/** For a query of one table, whose WHERE therefore says which of its files can matter. */
function narrowing(
  session: Session,
  { mayCollate }: Inputs,
  query: SyntaxNode,
): ((snapshot: Snapshot) => Promise<Predicate>) | undefined {
  const { from_table: table, where_clause: where } = query;
  const isPlain =
    table?.type === "BASE_TABLE" &&
    !table.column_name_alias?.length &&
    !table.sample &&
    !query.sample &&
    !query.cte_map?.map.length;
  if (!isPlain || !where || tableNames(query).length !== 1) return undefined;
  return ({ schema }) => {
    const scope = new Scope(
      { alias: table.alias === "" ? present(table.table_name) : present(table.alias), columns: schema },
      undefined,
    );
    return predicateOf({ session, scope, mayCollate, isSettled: () => false }, where);
  };
}

/** Checks that the text is one query, and makes ready all that it reads. Returns the text to run. */
export async function prepareSelect(session: Session, inputs: Inputs, text: string): Promise<string> {
  const query = present((await parseQueries(session, [text]))[0]);
  const isChanged = await inputs.expose(query, { runsOnce: true, narrow: narrowing(session, inputs, query) });
  return isChanged ? printQuery(session, query) : text;
}
