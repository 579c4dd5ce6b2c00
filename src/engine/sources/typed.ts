import { present } from "../../errors.js";
import { type DataType, type Field, newField } from "../../table/schema.js";
import { helperName, quoteText } from "../quote.js";
import type { Session } from "../session.js";
import { isSameType, strictCast } from "../strict-cast.js";
import { isNullType, NULL_TYPE, tableTypeOf } from "../types.js";
import { type Inference, inferTypes } from "./infer.js";
import type { StagedColumn, StagedSource, TypeGuess } from "./staged.js";

function candidatesFor(
  guess: TypeGuess | undefined,
  prefersDecimal: boolean,
): Inference["candidates"] | undefined {
  if (guess === "any" || guess === "moments") return guess;
  return prefersDecimal && typeof guess === "object" && guess.kind === "double" ? "numbers" : undefined;
}

/**
 * Gives every column its final type: that of the field which `fieldFor` names, or else the one
 * that it came with or that its text suggests. The staged source stays as it is, for another binding.
 * Without `fieldFor`, the types are those for a new table.
 */
export async function typeSource(
  session: Session,
  staged: StagedSource,
  fieldFor?: (column: StagedColumn) => Field | undefined,
): Promise<StagedSource> {
  const prefersDecimal = fieldFor !== undefined;
  const columns = staged.columns.map((given, index) => {
    const column = `c${index}`;
    const field = fieldFor?.(given);
    const value =
      staged.emptyIsNull && field?.type.kind !== "binary" && !field?.textLength
        ? `nullif(${column}, '')`
        : column;
    return {
      ...given,
      column,
      value,
      field,
      candidates: field ? undefined : candidatesFor(given.guess, prefersDecimal),
    };
  });
  const unknown = columns.filter(({ candidates }) => candidates);
  const inferences = unknown.map((column) => ({
    ...column,
    candidates: present(column.candidates),
    prefersDecimal,
  }));
  const inferred = await inferTypes(session, staged.table, inferences);

  const origin = `concat(' (row ', rowid + 1, ${quoteText(` of ${staged.label})`)})`;
  const conversions = columns.map((given) => {
    const { name, type, column, value, candidates } = given;
    const guess = inferred[unknown.indexOf(given)] ?? given.guess;
    const field = given.field ?? (typeof guess === "object" ? newField(name, guess) : undefined);
    const cast =
      field && (!isSameType(type, field.type) || field.textLength?.isPadded)
        ? strictCast({ sql: value, type }, field, { path: [field.name], origin })
        : undefined;
    const textColumn = cast && candidates ? helperName(`text_${column}`) : undefined;
    return {
      name,
      column,
      value,
      cast,
      textColumn,
      givenColumn: given.givenColumn,
      isNull: !field && (isNullType(type) || guess === "null"),
    };
  });

  let { table } = staged;
  let types = staged.columns.map((column) => column.type);
  if (conversions.some(({ cast }) => cast)) {
    const values = conversions.map(({ cast, column }) => `${cast ?? column} AS ${column}`);
    const texts = conversions.flatMap(({ textColumn, value }) =>
      textColumn ? [`${value} AS ${textColumn}`] : [],
    );
    const marks = conversions.flatMap(({ givenColumn }) => givenColumn ?? []);
    table = await session.materialize(
      "typed",
      `SELECT ${[...values, ...texts, ...marks].join(", ")} FROM ${table}`,
    );
    types = (await session.columns(`FROM ${table}`)).map((column) => column.type);
  }
  return {
    table,
    label: staged.label,
    columns: conversions.map(({ name, isNull, textColumn, givenColumn }, index) => ({
      name,
      textColumn,
      givenColumn,
      type: isNull ? NULL_TYPE : present(types[index]),
    })),
  };
}

/** The types in which a table would keep these columns. One that is all NULL has none. */
export async function tableTypesOf(
  session: Session,
  staged: StagedSource,
  columns: readonly StagedColumn[],
): Promise<(DataType | undefined)[]> {
  const unknown = columns.filter(({ guess }) => candidatesFor(guess, false));
  const inferences = unknown.map((given) => {
    const column = `c${staged.columns.indexOf(given)}`;
    const value = staged.emptyIsNull ? `nullif(${column}, '')` : column;
    return { column, value, candidates: present(candidatesFor(given.guess, false)), prefersDecimal: false };
  });
  const inferred = await inferTypes(session, staged.table, inferences);
  return columns.map((column) => {
    const guess = inferred[unknown.indexOf(column)] ?? column.guess;
    if (typeof guess === "object") return guess;
    return guess === "null" || isNullType(column.type) ? undefined : tableTypeOf(column.type, column.name);
  });
}
