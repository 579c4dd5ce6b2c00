// Conditions that hold only for rows whose columns equal those of some row of a relation: IN over several columns, and EXISTS.
import type { Session } from "../duckdb/session.js";
import { descendants, printExpressions, printQuery, type SyntaxNode } from "../duckdb/syntax.js";
import { sqlType } from "../duckdb/types.js";
import { findNamed, foldName, type Leaf } from "../table/schema.js";
import type { Scope } from "./scope.js";
import { volatileFunction } from "./volatility.js";

export interface SemiJoin {
  /** The outer row's side. */
  readonly columns: readonly SyntaxNode[];
  /** It has a column for each, in their order. */
  readonly query: string;
}

/** The members of `(a, b)`. */
export function tupleItems(node: SyntaxNode | undefined): SyntaxNode[] | undefined {
  return node?.function_name === "row" ? node.arguments?.map(({ expression }) => expression) : undefined;
}

/** SQL that gives a row for each item of an IN list. */
export async function listedValues(
  session: Session,
  items: readonly SyntaxNode[],
  column: Leaf | undefined,
): Promise<string> {
  const values = (await printExpressions(session, items)).join(", ");
  if (!column || column.type.kind === "string") return `unnest([${values}])`;
  // IN compares in a type that the column shares. Without it, the list ('19.99', 5) would be one of integers.
  return `unnest([CAST(NULL AS ${sqlType(column.type)}), ${values}][2:])`;
}

/** For `(a, b) IN (SELECT …)`, whose query has been run beforehand. */
export async function tupleInQuery(session: Session, node: SyntaxNode): Promise<SemiJoin | undefined> {
  const columns = tupleItems(node.child);
  if (!columns || !node.subquery) return undefined;
  const query = await printQuery(session, node.subquery.node);
  return (await session.columns(query)).length === columns.length ? { columns, query } : undefined;
}

/** For `(a, b) IN ((1, 2), …)`, whose items are constants. */
export async function tupleInList(
  session: Session,
  scope: Scope,
  [subject, ...items]: readonly SyntaxNode[],
): Promise<SemiJoin | undefined> {
  const columns = tupleItems(subject);
  const rows = items.map((item) => tupleItems(item) ?? []);
  if (!columns || rows.some((row) => row.length !== columns.length)) return undefined;
  const lists: string[] = [];
  for (const [place, column] of columns.entries())
    lists.push(
      await listedValues(
        session,
        rows.flatMap((row) => row[place] ?? []),
        scope.leaf(column),
      ),
    );
  return { columns, query: `SELECT ${lists.join(", ")}` };
}

/** Whether it has a row only if its WHERE takes one of a table, which is the same each time that it runs. */
function isPlainFilter(query: SyntaxNode): boolean {
  const { select_list: selected = [], modifiers = [], group_sets: groups = [], cte_map: named } = query;
  // A join that lost its correlated terms could be a cross product.
  return (
    query.from_table?.type === "BASE_TABLE" &&
    selected.every(
      (column) => !column.alias && ["CONSTANT", "STAR", "COLUMN_REF"].includes(column.class ?? ""),
    ) &&
    modifiers.every(({ type }) => type === "LIMIT_MODIFIER") &&
    groups.length + (named?.map.length ?? 0) === 0 &&
    query.aggregate_handling === "STANDARD_HANDLING" &&
    !(query.having ?? query.qualify ?? volatileFunction(query)) &&
    !descendants(query).some(({ type, sample }) => type === "SUBQUERY" || Boolean(sample))
  );
}

export function conjunctsOf(node: SyntaxNode | null | undefined): SyntaxNode[] {
  if (!node) return [];
  return node.type === "CONJUNCTION_AND" ? (node.children ?? []).flatMap(conjunctsOf) : [node];
}

/** For `EXISTS (SELECT 1 FROM other WHERE other.id = t.id)`. A subquery reaches the outer row only through an alias. */
export async function correlatedExists(
  session: Session,
  scope: Scope,
  query: SyntaxNode,
): Promise<SemiJoin | undefined> {
  const aliases = [scope.target, scope.source].flatMap((relation) =>
    relation ? { name: relation.alias } : [],
  );
  const isAlias = (name: string | undefined): boolean => findNamed(aliases, name ?? "") !== undefined;
  const mentionsOuter = (node: SyntaxNode): boolean =>
    descendants(node).some(({ column_names: names, alias, table_name: table }) =>
      [names?.[0], alias === "" ? table : alias].some(isAlias),
    );
  const { from_table: from } = query;
  if (!from || !isPlainFilter(query) || mentionsOuter(from)) return undefined;
  const terms = conjunctsOf(query.where_clause);
  const pairs = terms.flatMap(({ type, left, right }) => {
    if (type !== "COMPARE_EQUAL" || !left || !right) return [];
    const [outer, inner] = mentionsOuter(left) ? [left, right] : [right, left];
    const isTarget = foldName(outer.column_names?.[0] ?? "") === foldName(scope.target?.alias ?? "");
    return isTarget && scope.leaf(outer) && !mentionsOuter(inner) ? [{ outer, inner }] : [];
  });
  if (pairs.length === 0) return undefined;
  const star = [{ class: "STAR", type: "STAR" }];
  const own = await session.columns(
    await printQuery(session, { ...query, select_list: star, where_clause: null, modifiers: [] }),
  );
  // A struct of that name would hide the outer row.
  if (own.some(({ name }) => isAlias(name))) return undefined;
  const filters = await printExpressions(
    session,
    terms.filter((term) => !mentionsOuter(term)),
  );
  const selected = pairs.map(({ inner }) => ({ ...inner, alias: "" }));
  const rows = await printQuery(session, {
    ...query,
    select_list: selected,
    where_clause: null,
    modifiers: [],
  });
  return {
    columns: pairs.map(({ outer }) => outer),
    query: `${rows} WHERE ${filters.join(" AND ") || "true"}`,
  };
}
