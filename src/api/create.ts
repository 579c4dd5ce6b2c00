import { quoteName } from "../engine/quote.js";
import { blameCell } from "../engine/sources/blame-cell.js";
import { typeSource } from "../engine/sources/typed.js";
import { storedValue } from "../engine/strict-cast.js";
import { tableTypeOf } from "../engine/types.js";
import { InvalidInputError, present } from "../errors.js";
import { SOURCE_ROW } from "../executors/plan.js";
import { checkCommitProperties } from "../merge/commit-properties.js";
import { type Columns, finishSchema, namesOf, parseColumns, resolvePath } from "../statement/ddl.js";
import { defaultSql, settleDefault } from "../statement/defaults.js";
import { Parameters } from "../statement/parameters.js";
import { insertStatement } from "../statement/parser.js";
import { parsePartitioning } from "../statement/partition-by.js";
import { rowSteps, type Ruled, ruledColumns } from "../statement/row-rules.js";
import type { Input } from "../statement/tree.js";
import { numberedQuery } from "../statement/upsert-rows.js";
import type { Check } from "../table/revision.js";
import { type Field, fillsItself, findNamed, newField, type Schema } from "../table/schema.js";
import type { TableDefinition, TableStore } from "../table/snapshot.js";
import { toInput } from "./arguments.js";
import type { Runner, Workspace } from "./runner.js";
import type { CreateTableOptions } from "./types.js";

async function schemaOfSource({ session, inputs }: Workspace, input: Input): Promise<Schema> {
  const { columns } = await typeSource(session, await inputs.stage(input));
  return finishSchema(columns.map(({ name, type }) => newField(name, tableTypeOf(type, name))));
}

async function definedColumns({ session }: Workspace, definitions: string): Promise<Columns> {
  const columns = parseColumns(definitions);
  const schema: Field[] = [];
  for (const column of columns.schema) schema.push(await settleDefault(session, column));
  return { ...columns, schema };
}

/** Delta's users may also give a constraint as the property that stores it. */
function checksAmong({ format, properties = {} }: CreateTableOptions): Check[] {
  return Object.entries(format === "delta" ? properties : {}).flatMap(([key, expression]) => {
    const name = /^delta\.constraints\.(.*)$/is.exec(key)?.[1];
    return name === undefined ? [] : [{ name, expression }];
  });
}

/** Makes every row once, so that bad input is found before there is a table to leave behind. */
async function rehearseLoad({ session, inputs }: Workspace, input: Input, table: Ruled): Promise<void> {
  const { schema } = table;
  const staged = await inputs.stage(input);
  if (staged.columns.length === 0) return;
  const typed = await typeSource(session, staged, ({ name, guess }) =>
    guess ? findNamed(schema, name) : undefined,
  );
  const stored = schema.map((field) => {
    const column = findNamed(typed.columns, field.name);
    if (!column && !fillsItself(field))
      throw new InvalidInputError(
        "MISSING_COLUMN",
        `"${field.name}" is not among the columns of ${staged.label}`,
      );
    if (!column) return field.identity ? String(field.identity.start) : defaultSql(field);
    const value = { sql: `c${typed.columns.indexOf(column)}`, type: column.type };
    const isComputed = field.generatedAs !== undefined || field.identity;
    return storedValue(value, isComputed ? { ...field, required: false } : field, { path: [field.name] });
  });
  const names = schema.map(({ name }) => quoteName(name)).join(", ");
  const rows = [stored, ...rowSteps(table, [])].reduce(
    (from, step) => `(SELECT ${step.join(", ")} FROM ${from}) step(${names})`,
    typed.table,
  );
  await session.run(`SELECT max(hash(${names})) FROM ${rows}`).catch(async (error: unknown) => {
    throw await blameCell(error, session, {
      source: typed,
      schema,
      from: `(${numberedQuery(typed)})`,
      row: SOURCE_ROW,
    });
  });
}

/** A folder, or a name in a catalog. */
export interface TablePlace {
  find(): Promise<TableStore | undefined>;
  open(): Promise<TableStore>;
  /** Returns false if there is a table already. */
  create(definition: TableDefinition): Promise<boolean>;
}

export async function createTable(
  runner: Runner,
  place: TablePlace,
  options: CreateTableOptions,
): Promise<TableStore> {
  const {
    format,
    formatVersion,
    from,
    partitionBy = [],
    clusterBy = [],
    changeFeed = false,
    properties = {},
  } = options;
  const existing = async (): Promise<TableStore> => {
    const store = await place.open();
    if (options.ifNotExists && store.format === format) return store;
    throw new InvalidInputError(
      "TABLE_EXISTS",
      `There is a table (${store.format}) at ${store.name ?? store.location} already`,
    );
  };
  if (options.schema === undefined && from === undefined)
    throw new InvalidInputError("INVALID_OPTION", "A new table needs a schema, or rows to load");
  if (await place.find()) return existing();

  const parameters = new Parameters();
  const input = from === undefined ? undefined : toInput(from, parameters);
  const workspace = await runner.open(options, parameters, []);
  const { session, inputs } = workspace;
  try {
    const { schema, key, checks } =
      options.schema === undefined
        ? { schema: await schemaOfSource(workspace, present(input)), key: [], checks: [] }
        : await definedColumns(workspace, options.schema);
    const partitioning = parsePartitioning(schema, partitionBy);
    const rules = { schema, checks: [...checks, ...checksAmong(options)] };
    // We create no rule that we could not then enforce.
    ruledColumns(rules);
    checkCommitProperties(new Map(Object.entries(properties)));
    if (input && (options.schema !== undefined || rules.checks.length > 0))
      await rehearseLoad(workspace, input, rules);
    if (
      !(await place.create({
        schema,
        partitioning,
        formatVersion,
        changeFeed,
        key,
        checks,
        clusterBy: clusterBy.map((name) => resolvePath(schema, namesOf(schema, name))),
        properties: new Map(Object.entries(properties)),
      }))
    )
      return await existing();
    const store = await place.open();
    if (input) await runner.executeIn(workspace, store, insertStatement(input, { kind: "star" }));
    return store;
  } catch (error) {
    throw await inputs.blame(error);
  } finally {
    await session.close();
  }
}
