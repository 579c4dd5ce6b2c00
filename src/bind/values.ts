// INSERT … VALUES. As a query, DuckDB would give each column one type for all its rows, and lose
// digits on the way. Here each cell goes straight to its column's type.
import type { Session } from "../duckdb/session.js";
import { strictCast } from "../duckdb/strict-cast.js";
import { parseQueries } from "../duckdb/syntax.js";
import { InvalidInputError, present } from "../errors.js";
import { type AssignmentRules, translateValue } from "../sql/spark/translate.js";
import type { SqlExpression, ValuesList } from "../sql/tree.js";
import type { Field, Schema } from "../table/schema.js";
import type { TableFormat } from "../table/snapshot.js";
import { chunked, groupBy } from "../util/collections.js";
import { orDefault } from "./defaults.js";
import type { Inputs } from "./query/inputs.js";

const ROWS_PER_QUERY = 100;

export function assignmentRules(
  format: TableFormat,
  { name }: Field,
  isByPosition: boolean,
): AssignmentRules {
  return { castsText: format === "delta", isByPosition, owner: `"${name}"` };
}

export function checkValueCount(given: number, fields: Schema): void {
  if (given === fields.length) return;
  const names = fields.map(({ name }) => name).join(", ");
  throw new InvalidInputError(
    "INVALID_STATEMENT",
    `INSERT has ${given} value(s) for ${fields.length} column(s): ${names}`,
  );
}

/** A query for the rows, in the fields' types. */
export async function valuesQuery(
  session: Session,
  inputs: Inputs,
  { rows }: ValuesList,
  fields: Schema,
  format: TableFormat,
): Promise<string> {
  const tables = new Set(rows.flat().flatMap((cell) => (typeof cell === "string" ? [] : cell.tables)));
  const known = await inputs.tablesOf({ tables: [...tables], outline: "NULL" });
  const cellSql = (cell: SqlExpression, field: Field): string =>
    typeof cell === "string"
      ? orDefault(cell, field)
      : translateValue(cell, [], known, field, assignmentRules(format, field, true));
  const texts = rows.map((cells) => {
    checkValueCount(cells.length, fields);
    return cells.map((cell, index) => `(${cellSql(cell, present(fields[index]))})`).join(", ");
  });
  const typedRows = [];
  for (const group of chunked(texts, ROWS_PER_QUERY)) {
    const allCells = `SELECT ${group.join(", ")}`;
    for (const query of await parseQueries(session, [allCells])) await inputs.expose(query);
    const types = chunked(
      (await session.columns(allCells)).map(({ type }) => type),
      fields.length,
    );
    typedRows.push(...group.map((text, index) => ({ text, types: present(types[index]) })));
  }
  const names = fields.map((_, index) => `c${index}`).join(", ");
  const parts = [...groupBy(typedRows, ({ types }) => types.join(",")).values()].map((alike) => {
    const { types } = present(alike[0]);
    const casts = fields.map(
      (field, index) =>
        `${strictCast({ sql: `c${index}`, type: present(types[index]) }, field, { path: [field.name] })} AS c${index}`,
    );
    return `SELECT ${casts.join(", ")} FROM (VALUES ${alike.map(({ text }) => `(${text})`).join(", ")}) cells(${names})`;
  });
  return parts.join(" UNION ALL ");
}
