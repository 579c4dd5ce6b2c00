import { checkCommitProperties } from "../commit/commit-properties.js";
import { typeSource } from "../engine/sources/typed.js";
import { tableTypeOf } from "../engine/types.js";
import { InvalidInputError, present } from "../errors.js";
import { checksAmong } from "../formats/tables.js";
import { type Columns, finishSchema, namesOf, parseColumns, resolvePath } from "../statement/ddl.js";
import { settleDefault } from "../statement/defaults.js";
import { Parameters } from "../statement/parameters.js";
import { insertStatement } from "../statement/parser.js";
import { parsePartitioning } from "../statement/partition-by.js";
import { rehearseLoad } from "../statement/rehearsal.js";
import { ruledColumns } from "../statement/row-rules.js";
import type { Input } from "../statement/tree.js";
import { type Field, newField, type Schema } from "../table/schema.js";
import type { TableDefinition, TableStore } from "../table/snapshot.js";
import { toInput } from "./arguments.js";
import type { Runner, Workspace } from "./runner.js";
import type { CreateTableOptions } from "./types/opening.js";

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
    onProgress,
  } = options;
  const properties = new Map(Object.entries(options.properties ?? {}));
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
    const rules = { schema, checks: [...checks, ...(await checksAmong(format, properties))] };
    // We create no rule that we could not then enforce.
    ruledColumns(rules);
    checkCommitProperties(properties);
    if (input && (options.schema !== undefined || rules.checks.length > 0))
      await rehearseLoad(session, await inputs.stage(input), rules);
    if (
      !(await place.create({
        schema,
        partitioning,
        formatVersion,
        changeFeed,
        key,
        checks,
        clusterBy: clusterBy.map((name) => resolvePath(schema, namesOf(schema, name))),
        properties,
      }))
    )
      return await existing();
    const store = await place.open();
    if (input)
      await runner.executeIn(workspace, store, insertStatement(input, { kind: "star" }), { onProgress });
    return store;
  } catch (error) {
    throw await inputs.blame(error);
  } finally {
    await session.close();
  }
}
