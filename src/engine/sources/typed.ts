import { present } from "../../errors.js";
import { type Field, newField } from "../../table/schema.js";
import { quoteText } from "../quote.js";
import type { Session } from "../session.js";
import { isSameType, strictCast } from "../strict-cast.js";
import { isNullType, NULL_TYPE } from "../types.js";
import { inferTypes } from "./infer.js";
import type { StagedColumn, StagedSource } from "./staged.js";

/**
 * Gives every column its final type: that of the field which `fieldFor` names, or else the one
 * that it came with or that its text suggests. The staged source stays as it is, for another binding.
 */
export async function typeSource(
  session: Session,
  staged: StagedSource,
  fieldFor: (column: StagedColumn) => Field | undefined,
): Promise<StagedSource> {
  const nonEmpty = (index: number): string => (staged.emptyIsNull ? `nullif(c${index}, '')` : `c${index}`);
  const columns = staged.columns.map((column, index) => ({ ...column, index, field: fieldFor(column) }));
  const unknown = columns.filter(({ field, guess }) => !field && (guess === "any" || guess === "moments"));
  const inferred = await inferTypes(
    session,
    staged.table,
    unknown.map(({ index, guess }) => ({
      column: `c${index}`,
      value: nonEmpty(index),
      momentsOnly: guess === "moments",
    })),
  );
  const origin = `concat(' (row ', rowid + 1, ${quoteText(` of ${staged.label})`)})`;
  const conversions = columns.map((column): { cast?: string; isNull: boolean } => {
    const guess = inferred[unknown.indexOf(column)] ?? column.guess;
    const field = column.field ?? (typeof guess === "object" ? newField(column.name, guess) : undefined);
    if (!field) return { isNull: isNullType(column.type) || guess === "null" };
    if (isSameType(column.type, field.type)) return { isNull: false };
    const value = {
      sql: field.type.kind === "binary" ? `c${column.index}` : nonEmpty(column.index),
      type: column.type,
    };
    return { cast: strictCast(value, field, { path: [field.name], origin }), isNull: false };
  });

  let { table } = staged;
  let types = staged.columns.map((column) => column.type);
  if (conversions.some(({ cast }) => cast !== undefined)) {
    const values = conversions.map(({ cast }, index) => `${cast ?? `c${index}`} AS c${index}`);
    table = await session.materialize("typed", `SELECT ${values.join(", ")} FROM ${table}`);
    types = (await session.columns(`FROM ${table}`)).map((column) => column.type);
  }
  return {
    table,
    label: staged.label,
    columns: columns.map(({ name }, index) => ({
      name,
      type: conversions[index]?.isNull ? NULL_TYPE : present(types[index]),
    })),
  };
}
