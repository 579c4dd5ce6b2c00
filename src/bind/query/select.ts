import type { ResultChunk } from "../../duckdb/result-chunk.js";
import type { Session } from "../../duckdb/session.js";
import { descendants, parseQueries, printQuery, type SyntaxNode, tableNames } from "../../duckdb/syntax.js";
import { present } from "../../errors.js";
import type { SqlQuery } from "../../sql/tree.js";
import { hasDeletes } from "../../table/files.js";
import type { Predicate } from "../../table/predicate.js";
import type { Snapshot } from "../../table/snapshot.js";
import { checkConstants } from "../constants.js";
import { predicateOf } from "../predicates.js";
import { Scope } from "../scope.js";
import { volatileFunction } from "../volatility.js";
import type { Inputs } from "./inputs.js";

/** The query's table, if it has no other and takes its rows as they are. */
function loneTable(query: SyntaxNode): SyntaxNode | undefined {
  const { from_table: table } = query;
  const isPlain =
    table?.type === "BASE_TABLE" &&
    !table.column_name_alias?.length &&
    !table.sample &&
    !query.sample &&
    !query.cte_map?.map.length;
  return isPlain && tableNames(query).length === 1 ? table : undefined;
}

/** For a query of one table, whose WHERE therefore says which of its files can matter. */
function narrowing(
  session: Session,
  { mayCollate }: Inputs,
  whole: SyntaxNode,
): ((snapshot: Snapshot) => Promise<Predicate>) | undefined {
  if (tableNames(whole).length !== 1 || whole.cte_map?.map.length) return undefined;
  const inner = whole.from_table?.type === "SUBQUERY" ? whole.from_table.subquery?.node : undefined;
  const query = inner ?? whole;
  const { where_clause: where } = query;
  const table = loneTable(query);
  if (!table || !where) return undefined;
  return async ({ schema }) => {
    const scope = new Scope(
      { alias: table.alias === "" ? present(table.table_name) : present(table.alias), columns: schema },
      undefined,
    );
    const context = { session, scope, mayCollate, isSettled: () => false };
    await checkConstants(context, where);
    return predicateOf(context, where);
  };
}

/** The most rows of a query that can run on one part of its table after another. Undefined for any other query. */
function rowByRowLimit(query: SyntaxNode): number | undefined {
  const { modifiers: [modifier, another] = [], select_list: columns = [] } = query;
  const isRowByRow =
    loneTable(query) &&
    !(query.group_sets?.length || query.having || query.qualify) &&
    query.aggregate_handling === "STANDARD_HANDLING" &&
    // Any function might be an aggregate.
    columns.flatMap((column) => descendants(column)).every((node) => node.function_name === undefined) &&
    descendants(query).every((node) => node.class !== "SUBQUERY" && node.class !== "WINDOW");
  if (!isRowByRow || another) return undefined;
  if (!modifier) return Infinity;
  const { limit, offset, limit_type: unit } = modifier;
  return unit === "ROW_COUNT" && !offset && limit?.literal?.kind === "INTEGER"
    ? Number(limit.literal.text)
    : undefined;
}

export interface PreparedSelect {
  readonly text: string;
  /** Whether running it again gives the same rows in the same order. */
  readonly repeatsOrder: boolean;
  chunks(): AsyncGenerator<ResultChunk>;
}

/** Checks that the text is one query, and makes ready what it reads. */
export async function prepareSelect(
  session: Session,
  inputs: Inputs,
  sql: SqlQuery,
  { isOnlyExplained }: { readonly isOnlyExplained: boolean },
): Promise<PreparedSelect> {
  const written = await inputs.toDuckDb(sql);
  const query = present((await parseQueries(session, [written]))[0]);
  const limit = rowByRowLimit(query);
  const exposed = await inputs.expose(query, {
    runsOnce: true,
    narrow: narrowing(session, inputs, query),
    isRowByRow: limit !== undefined,
    returnsAllRows: limit === Infinity && !query.where_clause && !isOnlyExplained,
    postponesFetching: isOnlyExplained || limit !== undefined,
  });
  const text = exposed.isChanged ? await printQuery(session, query) : written;
  return {
    text,
    // Deleted rows are dropped by a join, which keeps no order.
    repeatsOrder:
      limit !== undefined &&
      !volatileFunction(query) &&
      !inputs.scans.some(({ files }) => files.some(hasDeletes)),
    async *chunks() {
      let [left, hasParts] = [limit ?? Infinity, false];
      for await (const rows of exposed.eachPart(() => session.results(text))) {
        hasParts = true;
        yield rows.length > left ? rows.slice(0, left) : rows;
        if ((left -= rows.length) <= 0) return;
      }
      // The view is still empty, and gives the columns.
      if (!hasParts) yield* session.results(text);
    },
  };
}
