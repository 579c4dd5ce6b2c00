// Spark SQL as DuckDB SQL. What is accepted gives Spark's value, or fails; the rest is refused.
import { helperName, quoteName } from "../../duckdb/quote.js";
import type { TypedValue } from "../../duckdb/strict-cast.js";
import { type Field, holdsVariant, repeatedName } from "../../table/schema.js";
import { assigned, type AssignmentRules } from "./assignment.js";
import { columnValue, type InputColumn, qualified } from "./queries/columns.js";
import { valueOf } from "./queries/expressions.js";
import { filterSql } from "./queries/filters.js";
import type { Column, Names, Translation } from "./queries/names.js";
import { queryRows } from "./queries/query.js";
import { invalid } from "./refusal.js";
import type { SparkExpression, SparkQuery } from "./syntax/tree.js";
import { isSameType, typeOfField } from "./types.js";

export type { AssignmentRules, InputColumn };

/** The columns of each of a fragment's `tables`. */
export type TableColumns = Translation["tables"];

/** A side of a write. */
export interface StatementRow {
  readonly alias: string;
  readonly columns: readonly InputColumn[];
  /** The columns whose bare names mean the other side's. */
  readonly yielding?: readonly InputColumn[];
}

export function newTranslation(tables: TableColumns, onUse?: Translation["onUse"]): Translation {
  let aliases = 0;
  return { tables, onUse, alias: () => helperName(`relation_${++aliases}`), query: queryRows };
}

function namesOf(rows: readonly StatementRow[], tables: TableColumns): Names {
  const columns = rows.flatMap(({ alias, columns: own, yielding }) =>
    own.map((column): Column => ({
      name: column.name,
      qualifier: alias,
      needsQualifier: yielding?.includes(column),
      isImplicit: "inherits" in column && column.inherits !== undefined,
      value: columnValue(qualified(quoteName(alias), column), column),
    })),
  );
  return { translation: newTranslation(tables), columns, isStatement: true };
}

export function translateQuery({ query, names }: SparkQuery, tables: TableColumns): string {
  const { sql, columns } = queryRows(query, namesOf([], tables), true);
  const repeated = names && repeatedName(columns.map(({ name }) => name));
  if (repeated !== undefined) invalid(`The query has two columns named "${repeated}"`);
  const unnamed = names === "given" && columns.find(({ isUnnamed }) => isUnnamed);
  return unnamed ? invalid(`Give the column ${unnamed.name} a name with AS`) : sql;
}

export function translateCondition(
  { node }: SparkExpression,
  rows: readonly StatementRow[],
  tables: TableColumns,
  isJoin: boolean,
): string {
  return filterSql(node, namesOf(rows, tables), isJoin);
}

/** SQL for the expression as the field would store it. */
export function translateValue(
  { node }: SparkExpression,
  rows: readonly StatementRow[],
  tables: TableColumns,
  field: Field,
  rules: AssignmentRules,
): string {
  return assigned(valueOf(node, namesOf(rows, tables)), typeOfField(field), rules).sql;
}

/** The same for a source's column. Undefined if Spark has nothing to convert. */
export function translateAssignment(
  { sql, type }: TypedValue,
  field: Field,
  rules: AssignmentRules,
): string | undefined {
  const [value, to] = [columnValue(sql, { name: field.name, type }), typeOfField(field)];
  // A source has a variant as text.
  const isAsIs =
    isSameType(value.type, to) || value.type.kind === "void" || to.kind === "opaque" || holdsVariant(field);
  return isAsIs ? undefined : assigned(value, to, rules).sql;
}
