// How an UPDATE or INSERT clause makes its row.
import { raiseSql } from "../duckdb/failures.js";
import { helperName, quoteName, quoteText } from "../duckdb/quote.js";
import { packStruct, storedValue } from "../duckdb/strict-cast.js";
import { engineType, NULL_TYPE, sqlType } from "../duckdb/types.js";
import { InvalidInputError, present } from "../errors.js";
import type { StagedColumn } from "../sources/staged.js";
import { namesOf, resolvePath } from "../sql/ddl.js";
import { translateAssignment } from "../sql/spark/translate.js";
import { type Action, type ColumnPath, outlineOf, type SqlExpression, type Statement } from "../sql/tree.js";
import {
  dottedName,
  type Field,
  fillsItself,
  findNamed,
  foldName,
  holdsVariant,
  isPrimitive,
  requireNamed,
  type Schema,
} from "../table/schema.js";
import type { TableFormat } from "../table/snapshot.js";
import type { RowRecipe } from "../tasks/plan.js";
import { defaultSql } from "./defaults.js";
import type { Expressions } from "./expressions.js";
import type { Scope } from "./scope.js";
import type { BoundSource } from "./source.js";
import { fromSource, type Setting, starSettings } from "./star.js";
import { assignmentRules, checkValueCount } from "./values.js";
import { exactTwinOf, exactValue, type OldValue, unlessTyped } from "./variant-values.js";

export interface RecipeContext {
  readonly expressions: Expressions;
  readonly scope: Scope;
  readonly schema: Schema;
  readonly targetAlias: string;
  readonly source: BoundSource | undefined;
  /** See `Plan.sequences`. */
  readonly sequences: ReadonlyMap<number, string>;
  readonly format: TableFormat;
  readonly statement: Pick<Statement, "isSpark" | "evolvesSchema">;
}

export interface BoundRecipe {
  readonly recipe: RowRecipe;
  readonly targetColumns: Schema;
  readonly sourceColumns: readonly string[];
  /** The columns that it sets, wholly or in part. */
  readonly assigned: Schema;
  /** Those of the target that their values read. */
  readonly readByValues: Schema;
}

/** The names of what is assigned, without the target's alias. */
export function assignedNames(schema: Schema, targetAlias: string, target: ColumnPath): readonly string[] {
  const names = namesOf(schema, target);
  const [first = "", second] = names;
  const isQualified =
    second !== undefined &&
    foldName(first) === foldName(targetAlias) &&
    (findNamed(schema, second) ?? !findNamed(schema, first));
  return isQualified ? names.slice(1) : names;
}

function cameAsText({ wasText, textColumn }: StagedColumn): boolean {
  return wasText === true || textColumn !== undefined;
}

/** For a setting that takes one of the source's columns as it is. */
function withSparkCast(
  { source, statement, format }: RecipeContext,
  setting: Setting,
  isByPosition: boolean,
): Setting {
  const field = present(setting.path.at(-1));
  const column = findNamed(source?.columns ?? [], setting.sourceColumns[0] ?? "");
  const mayLackFields = statement.evolvesSchema === true && !isPrimitive(field.type);
  if (!statement.isSpark || !column || cameAsText(column) || setting.holdsOldValues || mayLackFields)
    return setting;
  const sql = translateAssignment(setting.value, field, assignmentRules(format, field, isByPosition));
  return sql === undefined
    ? setting
    : { ...setting, value: { sql: `CAST(${sql} AS ${sqlType(field.type)})`, type: engineType(field.type) } };
}

async function fromExpressions(
  context: RecipeContext,
  paths: readonly Field[][],
  given: readonly SqlExpression[],
): Promise<Setting[]> {
  const { expressions, scope, source, format } = context;
  // A column that came as text is read by its field's type, in any dialect.
  const isText = (sql: SqlExpression): boolean => {
    const name =
      typeof sql !== "string" && sql.node.kind === "name"
        ? scope.sourceColumn({ column_names: [...sql.node.parts] })
        : undefined;
    const column = findNamed(source?.columns ?? [], name ?? "");
    return column !== undefined && cameAsText(column);
  };
  const resolved: string[] = [];
  for (const [index, sql] of given.entries()) {
    const field = present(paths[index]?.at(-1));
    resolved.push(
      await expressions.assignedSql(
        isText(sql) ? outlineOf(sql) : sql,
        scope,
        field,
        assignmentRules(format, field, false),
      ),
    );
  }
  return (await expressions.values(resolved, scope)).map((value, index) => {
    const path = present(paths[index]);
    const plain = findNamed(context.source?.columns ?? [], scope.sourceColumn(value.node) ?? "");
    if (plain) return fromSource(present(context.source).alias, path, plain);
    return {
      path,
      value,
      targetColumns: scope.targetColumns(value.node),
      sourceColumns: scope.sourceColumns(value.node),
    };
  });
}

export async function settingsOf(
  context: RecipeContext,
  action: Action,
  isInsert: boolean,
): Promise<Setting[]> {
  const { schema, source, targetAlias } = context;
  const alias = source?.alias ?? "";
  const stored = (settings: Setting[], isByPosition = false): Setting[] =>
    settings.map((setting) => withSparkCast(context, setting, isByPosition));
  switch (action.kind) {
    case "delete":
    case "none":
      return [];
    case "star":
      if (!source || !context.scope.source)
        throw new InvalidInputError("INVALID_STATEMENT", "SET * needs a source row");
      return stored(starSettings(source, schema, isInsert ? undefined : targetAlias));
    case "byName":
      return stored(
        present(source).storable.map((column) =>
          fromSource(alias, [requireNamed(schema, column.name, "The table")], column),
        ),
      );
    case "assign": {
      if (action.assignments.length === 0)
        throw new InvalidInputError("INVALID_STATEMENT", "No column is assigned");
      const paths = action.assignments.map(({ target }) =>
        resolvePath(schema, assignedNames(schema, targetAlias, target)),
      );
      return fromExpressions(
        context,
        paths,
        action.assignments.map(({ value }) => value),
      );
    }
    case "byPosition": {
      const fields = action.columns?.map((name) => requireNamed(schema, name, "The table")) ?? schema;
      checkValueCount((action.values ?? present(source).columns).length, fields);
      if (action.values)
        return fromExpressions(
          context,
          fields.map((field) => [field]),
          action.values,
        );
      return stored(
        fields.map((field, index) => fromSource(alias, [field], present(source?.columns[index]))),
        true,
      );
    }
  }
}

/** The new value of a field, from the settings at or below it and from its old value. */
function fieldValue(path: readonly Field[], settings: readonly Setting[], old: () => string): string {
  const field = present(path.at(-1));
  const site = { path: path.map(({ name }) => name) };
  const own = settings.filter((setting) => setting.path[path.length - 1]?.id === field.id);
  const whole = own.find((setting) => setting.path.length === path.length);
  if (whole && own.length > 1)
    throw new InvalidInputError("INVALID_STATEMENT", `"${dottedName(path)}" is assigned more than once`);
  if (whole)
    return storedValue(whole.value, field, { ...site, skipsRanges: whole.holdsOldValues ?? whole.wasText });
  if (own.length > 0 && field.type.kind === "struct") {
    return packStruct(field.type.fields, (inner, index) =>
      fieldValue([...path, inner], own, () => `struct_extract_at(${old()}, ${index + 1})`),
    );
  }
  // Setting one field of a NULL struct leaves the others NULL, which they may not be allowed to be.
  return path.length > 1 && field.required
    ? `coalesce(${old()}, ${storedValue({ sql: "NULL", type: NULL_TYPE }, field, site)})`
    : old();
}

/** `given` is NULL where the statement gives no value. */
function identityValue(column: Field, given: string, row: { old: string } | { sequence: string }): string {
  const refusal = (words: string): string =>
    raiseSql(
      "INVALID_VALUE",
      quoteText(`The identity column "${column.name}" ${words}, but is given `),
      given,
    );
  if ("old" in row)
    return `CASE WHEN ${given} <> ${row.old} THEN ${refusal("cannot be updated")} ELSE ${row.old} END`;
  const explicit = column.identity?.allowsExplicit ? given : refusal("is GENERATED ALWAYS");
  return `CASE WHEN ${given} IS NULL THEN nextval(${quoteText(row.sequence)}) ELSE ${explicit} END`;
}

const inputPrefix = (clause: number): string => helperName(`value_${clause}_`);

/** Equal for two clauses exactly if they make their rows alike. */
export function recipeText(clause: number, recipe: RowRecipe): string {
  return JSON.stringify(recipe).replaceAll(inputPrefix(clause), inputPrefix(0));
}

export async function bindRecipe(
  context: RecipeContext,
  action: Exclude<Action, { kind: "delete" }>,
  clause: { index: number; isInsert: boolean },
): Promise<BoundRecipe> {
  const inputs = new Map<string, RowRecipe["inputs"][number]>();
  const input = (key: string, sql: string, keeps?: number): string => {
    const known = inputs.get(key) ?? { name: `${inputPrefix(clause.index)}${inputs.size}`, sql, keeps };
    inputs.set(key, known);
    return known.name;
  };
  const settings = (await settingsOf(context, action, clause.isInsert)).map((setting, index) => {
    const { sql, type } = setting.value;
    return { ...setting, value: { sql: input(`new ${index}`, sql), type } };
  });
  const nested = settings.find(({ path }) => path.length > 1);
  if (clause.isInsert && nested)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `An insert sets whole columns, not "${dottedName(nested.path)}"`,
    );

  const keptColumns: Field[] = [];
  const oldInput = ({ id, name }: Field): string =>
    input(`old ${name}`, `${quoteName(context.targetAlias)}.${quoteName(name)}`, id);
  const oldValue = (column: Field): string => {
    if (!clause.isInsert) {
      keptColumns.push(column);
      return oldInput(column);
    }
    if (column.required && !fillsItself(column) && action.kind !== "none") {
      throw new InvalidInputError(
        "MISSING_COLUMN",
        `An insert must give "${column.name}", which is ${sqlType(column.type)} NOT NULL`,
      );
    }
    const value = { sql: defaultSql(column), type: engineType(column.type) };
    return fillsItself(column) ? storedValue(value, column, { path: [column.name] }) : value.sql;
  };
  const valueOf = (column: Field): string => {
    if (column.generatedAs === undefined && !column.identity)
      return fieldValue([column], settings, () => oldValue(column));
    const given = fieldValue([{ ...column, required: false }], settings, () => defaultSql(column));
    if (!column.identity) return given;
    const sequence = context.sequences.get(column.id);
    return identityValue(
      column,
      given,
      clause.isInsert ? { sequence: present(sequence) } : { old: oldValue(column) },
    );
  };
  const assigned = [...new Set(settings.map(({ path }) => present(path[0])))];
  const readByValues = settings.flatMap((setting) => setting.targetColumns);
  const columns = context.schema.map((column) => {
    const value = valueOf(column);
    if (!holdsVariant(column)) return value;
    const old = (): OldValue => ({ json: oldInput(column), exact: oldInput(exactTwinOf(column)) });
    const isKept = keptColumns.includes(column);
    if (isKept && !assigned.includes(column)) return old().exact;
    const read = new Set(settings.flatMap((own) => (own.path[0] === column ? own.targetColumns : [])));
    return [...read]
      .filter((other) => other !== column && holdsVariant(other))
      .reduce(
        (sql, other) => unlessTyped(sql, oldInput(exactTwinOf(other)), other),
        exactValue(value, column, isKept || read.has(column) ? old() : undefined),
      );
  });
  return {
    recipe: { inputs: [...inputs.values()], columns },
    assigned,
    readByValues,
    targetColumns: [...keptColumns, ...readByValues],
    sourceColumns: settings.flatMap((setting) => setting.sourceColumns),
  };
}
