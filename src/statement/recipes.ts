// How an UPDATE or INSERT clause makes its row.
import { raiseSql } from "../engine/failures.js";
import { castText } from "../engine/literals.js";
import { helperName, quoteName, quoteText } from "../engine/quote.js";
import type { StagedColumn } from "../engine/sources/staged.js";
import { packStruct, storedValue, type TypedValue } from "../engine/strict-cast.js";
import { NULL_TYPE, sqlType, TEXT } from "../engine/types.js";
import { InvalidInputError, present } from "../errors.js";
import type { RowRecipe } from "../executors/plan.js";
import { type Field, findNamed, foldName, requireNamed, type Schema } from "../table/schema.js";
import { resolvePath } from "./ddl.js";
import type { Expressions } from "./expressions.js";
import type { Scope } from "./scope.js";
import type { Action, Assignment } from "./tree.js";
import { checkValueCount, orDefault } from "./values.js";

export interface RecipeContext {
  readonly expressions: Expressions;
  readonly scope: Scope;
  readonly schema: Schema;
  readonly targetAlias: string;
  readonly source:
    { readonly alias: string; readonly columns: readonly StagedColumn[]; readonly label: string } | undefined;
  /** Whether a column that `*` lacks is an error only once a row needs it. */
  readonly defersMissing: boolean;
}

export interface BoundRecipe {
  readonly recipe: RowRecipe;
  readonly targetColumns: Schema;
  readonly sourceColumns: readonly string[];
}

interface Setting {
  readonly path: readonly Field[];
  readonly value: TypedValue;
  readonly targetColumns: Schema;
  readonly sourceColumns: readonly string[];
}

function pathText(path: readonly Field[]): string {
  return path.map((field) => field.name).join(".");
}

function assignedPath({ schema, targetAlias }: RecipeContext, target: Assignment["target"]): Field[] {
  const names =
    typeof target !== "string" ? target : findNamed(schema, target) ? [target] : target.split(".");
  const [first = "", second] = names;
  const isQualified =
    second !== undefined &&
    foldName(first) === foldName(targetAlias) &&
    (findNamed(schema, second) ?? !findNamed(schema, first));
  return resolvePath(schema, isQualified ? names.slice(1) : names);
}

function fromSource(
  { source }: RecipeContext,
  path: readonly Field[],
  { name, type, textColumn }: StagedColumn,
): Setting {
  const sql = `${quoteName(present(source).alias)}.${quoteName(name)}`;
  const keepsText = textColumn !== undefined && path.at(-1)?.type.kind === "string";
  return {
    path,
    value: keepsText ? { sql: textColumn, type: TEXT } : { sql, type },
    targetColumns: [],
    sourceColumns: [name],
  };
}

async function fromExpressions(
  context: RecipeContext,
  paths: readonly Field[][],
  texts: readonly string[],
): Promise<Setting[]> {
  const { expressions, scope } = context;
  const resolved = texts.map((text, index) => orDefault(text, present(paths[index]?.at(-1))));
  return (await expressions.values(resolved, scope)).map((value, index) => {
    const path = present(paths[index]);
    const plain = findNamed(context.source?.columns ?? [], scope.sourceColumn(value.node) ?? "");
    if (plain) return fromSource(context, path, plain);
    return {
      path,
      value,
      targetColumns: scope.targetColumns(value.node),
      sourceColumns: scope.sourceColumns(value.node),
    };
  });
}

function starSettings(context: RecipeContext, isInsert: boolean): Setting[] {
  const { schema, source } = context;
  if (!source || !context.scope.source)
    throw new InvalidInputError("INVALID_STATEMENT", "SET * needs a source row");
  const missing = schema.filter(
    (field) => !findNamed(source.columns, field.name) && field.writeDefault === undefined,
  );
  const message =
    `${isInsert ? "An insert" : "An update"} needs every column of the table, but ${missing.map(({ name }) => `"${name}"`).join(", ")} ` +
    `is not among those of ${source.label}: ${source.columns.map(({ name }) => name).join(", ")}`;
  if (missing.length > 0 && !context.defersMissing) throw new InvalidInputError("MISSING_COLUMN", message);
  return schema.flatMap((field): Setting[] => {
    const column = findNamed(source.columns, field.name);
    if (column) return [fromSource(context, [field], column)];
    const value = { sql: raiseSql("MISSING_COLUMN", quoteText(message)), type: TEXT };
    return missing.includes(field) ? [{ path: [field], value, targetColumns: [], sourceColumns: [] }] : [];
  });
}

async function settingsOf(
  context: RecipeContext,
  action: Exclude<Action, { kind: "delete" }>,
  isInsert: boolean,
): Promise<Setting[]> {
  const { schema, source } = context;
  switch (action.kind) {
    case "star":
      return starSettings(context, isInsert);
    case "byName":
      return present(source).columns.map((column) =>
        fromSource(context, [requireNamed(schema, column.name, "The table")], column),
      );
    case "assign": {
      if (action.assignments.length === 0)
        throw new InvalidInputError("INVALID_STATEMENT", "No column is assigned");
      const paths = action.assignments.map(({ target }) => assignedPath(context, target));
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
      return fields.map((field, index) => fromSource(context, [field], present(source?.columns[index])));
    }
  }
}

/** The new value of a field, from the settings at or below it and from its old value. */
function fieldValue(path: readonly Field[], settings: readonly Setting[], old: () => string): string {
  const field = present(path.at(-1));
  const site = { path: path.map(({ name }) => name) };
  const own = settings.filter((setting) => setting.path[path.length - 1] === field);
  const whole = own.find((setting) => setting.path.length === path.length);
  if (whole && own.length > 1)
    throw new InvalidInputError("INVALID_STATEMENT", `"${pathText(path)}" is assigned more than once`);
  if (whole) return storedValue(whole.value, field, site);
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

export async function bindRecipe(
  context: RecipeContext,
  action: Exclude<Action, { kind: "delete" }>,
  clause: { index: number; isInsert: boolean },
): Promise<BoundRecipe> {
  const inputs = new Map<string, { name: string; sql: string }>();
  const input = (key: string, sql: string): string => {
    const known = inputs.get(key) ?? { name: helperName(`value_${clause.index}_${inputs.size}`), sql };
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
      `An insert sets whole columns, not "${pathText(nested.path)}"`,
    );

  const keptColumns: Field[] = [];
  const oldValue = (column: Field): string => {
    if (!clause.isInsert) {
      keptColumns.push(column);
      return input(`old ${column.id}`, `${quoteName(context.targetAlias)}.${quoteName(column.name)}`);
    }
    if (column.required && column.writeDefault === undefined) {
      throw new InvalidInputError(
        "MISSING_COLUMN",
        `An insert must give "${column.name}", which is ${sqlType(column.type)} NOT NULL`,
      );
    }
    return castText(column.writeDefault, column.type);
  };
  const columns = context.schema.map((column) => fieldValue([column], settings, () => oldValue(column)));
  return {
    recipe: { inputs: [...inputs.values()], columns },
    targetColumns: [...keptColumns, ...settings.flatMap((setting) => setting.targetColumns)],
    sourceColumns: settings.flatMap((setting) => setting.sourceColumns),
  };
}
