// What `SET *` and `INSERT *` assign: each column from the source's of its name.
import { raiseSql } from "../engine/failures.js";
import { helperName, quoteName, quoteText } from "../engine/quote.js";
import type { StagedColumn } from "../engine/sources/staged.js";
import { packStruct, type TypedValue } from "../engine/strict-cast.js";
import { engineType, TEXT } from "../engine/types.js";
import { InvalidInputError } from "../errors.js";
import { type DataType, type Field, fillsItself, findNamed, foldName, type Schema } from "../table/schema.js";
import { defaultSql } from "./defaults.js";

/** The source's column that says whether a delete of its key came before a partial row, which so starts afresh. */
export const IS_FRESH = helperName("is_fresh");

export interface StarSource {
  readonly alias: string;
  readonly label: string;
  /** Those that may be stored. */
  readonly storable: readonly StagedColumn[];
  /** What a column that the source lacks leads to: an error, one once a row needs it, or none. */
  readonly whenMissing: "fail" | "failLate" | "keep";
  /** By name: the types that struct columns came with, where the fields that they lack are to stay. */
  readonly givenTypes: ReadonlyMap<string, DataType>;
  /** Whether it has `IS_FRESH`. */
  readonly restartsRows: boolean;
  /** The table's flag. A row that has it counts as deleted, so none of its values are kept. */
  readonly softDelete: string | undefined;
  readonly mustKeep: readonly string[];
}

/** A value for a column or a field, and what it reads. */
export interface Setting {
  readonly path: readonly Field[];
  readonly value: TypedValue;
  readonly targetColumns: Schema;
  readonly sourceColumns: readonly string[];
}

export function fromSource(
  alias: string,
  path: readonly Field[],
  { name, type, textColumn }: StagedColumn,
): Setting {
  const keepsText = textColumn !== undefined && path.at(-1)?.type.kind === "string";
  return {
    path,
    value: keepsText
      ? { sql: textColumn, type: TEXT }
      : { sql: `${quoteName(alias)}.${quoteName(name)}`, type },
    targetColumns: [],
    sourceColumns: [name],
  };
}

/** The struct with its old values in the fields that `given` lacks; undefined if it lacks none. */
function withOldFields(
  value: string,
  old: string,
  type: DataType,
  given: DataType | undefined,
): string | undefined {
  if (type.kind !== "struct" || given?.kind !== "struct") return undefined;
  const member = (struct: string, index: number): string => `struct_extract_at(${struct}, ${index + 1})`;
  const kept = type.fields.map((field, index) => {
    const own = findNamed(given.fields, field.name);
    return own
      ? withOldFields(member(value, index), member(old, index), field.type, own.type)
      : member(old, index);
  });
  if (kept.every((sql) => sql === undefined)) return undefined;
  const packed = packStruct(type.fields, (_, index) => kept[index] ?? member(value, index));
  return `CASE WHEN ${value} IS NOT NULL THEN ${packed} END`;
}

/** `targetAlias` is absent for an insert. A column that gets no setting keeps its value, or takes its default. */
export function starSettings(source: StarSource, schema: Schema, targetAlias: string | undefined): Setting[] {
  const { storable, whenMissing } = source;
  const isNeeded = (field: Field): boolean =>
    !fillsItself(field) &&
    field.storedAs !== "void" &&
    (whenMissing !== "keep" || (targetAlias === undefined && field.required));
  const missing = schema.filter((field) => isNeeded(field) && !findNamed(storable, field.name));
  const message =
    `${targetAlias === undefined ? "An insert" : "An update"} needs every ${whenMissing === "keep" ? "NOT NULL " : ""}column of the table, ` +
    `but ${missing.map(({ name }) => `"${name}"`).join(", ")} is not among those of ${source.label}: ${storable.map(({ name }) => name).join(", ")}`;
  if (missing.length > 0 && whenMissing === "fail") throw new InvalidInputError("MISSING_COLUMN", message);

  const flags = schema.filter(({ name }) => name === source.softDelete);
  const isFresh = [
    ...(source.restartsRows ? [IS_FRESH] : []),
    ...flags.flatMap(({ name }) =>
      targetAlias === undefined ? [] : `${quoteName(targetAlias)}.${quoteName(name)}`,
    ),
  ].join(" OR ");

  return schema.flatMap((field): Setting[] => {
    const column = findNamed(storable, field.name);
    const isComputed = field.generatedAs !== undefined || field.identity !== undefined;
    const old =
      targetAlias === undefined || isComputed
        ? undefined
        : `${quoteName(targetAlias)}.${quoteName(field.name)}`;
    const mustKeep = source.mustKeep.some((name) => foldName(name) === foldName(field.name));
    const afresh = (): string =>
      mustKeep
        ? raiseSql(
            "INVALID_VALUE",
            quoteText(
              `The value of "${field.name}" is unavailable, and the table has no row of this key to keep it from`,
            ),
          )
        : defaultSql(field);
    const absent = (): string => {
      if (old === undefined) return afresh();
      return isFresh ? `CASE WHEN ${isFresh} THEN ${afresh()} ELSE ${old} END` : old;
    };
    const setting = (sql: string, type = engineType(field.type)): Setting => ({
      path: [field],
      value: { sql, type },
      targetColumns: old === undefined ? [] : [field, ...flags],
      sourceColumns: column ? [column.name] : [],
    });
    if (missing.includes(field))
      return [{ ...setting(raiseSql("MISSING_COLUMN", quoteText(message)), TEXT), targetColumns: [] }];
    if (!column) return (old === undefined ? mustKeep : isFresh) ? [setting(absent())] : [];

    const plain = fromSource(source.alias, [field], column);
    const given = source.givenTypes.get(column.name);
    const merged =
      old === undefined ? undefined : withOldFields(plain.value.sql, absent(), field.type, given);
    if (column.givenColumn === undefined) return [merged === undefined ? plain : setting(merged)];
    return [
      setting(`CASE WHEN ${column.givenColumn} THEN ${merged ?? plain.value.sql} ELSE ${absent()} END`),
    ];
  });
}
