import { settleDefault } from "../bind/defaults.js";
import { checkLoad } from "../bind/load-check.js";
import { ruledColumns } from "../bind/row-rules.js";
import { openWorkspace, type Workspace } from "../bind/workspace.js";
import { checksAmong } from "../catalogs/tables.js";
import { checkCommitProperties } from "../commit/commit-properties.js";
import { holdsTemporal } from "../duckdb/moment-range.js";
import { InvalidInputError, invalidOption, present } from "../errors.js";
import { tableTypesOf, typeSource } from "../sources/typing/typed.js";
import { type Columns, finishSchema, namesOf, parseColumns, resolvePath } from "../sql/ddl.js";
import { Parameters } from "../sql/parameters.js";
import { parsePartitioning } from "../sql/partition-by.js";
import type { Input } from "../sql/tree.js";
import { checkColumnLists, indexableNames } from "../table/index-key.js";
import { type Field, findNamed, holdsVariant, newField, type Schema } from "../table/schema.js";
import type { TableDefinition, TableStore } from "../table/snapshot.js";
import { Write } from "../write/write.js";
import { toInput } from "./arguments.js";
import {
  awaitedLoad,
  checkSameLoad,
  columnsDigest,
  isLoaded,
  loadStatement,
  PENDING_LOAD,
} from "./first-load.js";
import { type Runner, scopeOf } from "./runner.js";
import type { CreateTableOptions } from "./types/opening.js";

async function schemaOfSource({ session, inputs }: Workspace, input: Input): Promise<Schema> {
  const typed = await typeSource(session, await inputs.stage(input));
  const types = await tableTypesOf(session, typed, typed.columns);
  return finishSchema(
    typed.columns.map(({ name }, index) => newField(name, types[index] ?? { kind: "string" })),
  );
}

async function definedColumns({ session }: Workspace, definitions: string): Promise<Columns> {
  const columns = parseColumns(definitions);
  const schema: Field[] = [];
  for (const column of columns.schema) schema.push(await settleDefault(session, column));
  return { ...columns, schema };
}

/** A folder, or a name in a catalog. */
export interface TableLocator {
  find(): Promise<TableStore | undefined>;
  open(): Promise<TableStore>;
  /** Returns false if there is a table already. */
  create(definition: TableDefinition): Promise<boolean>;
}

interface ExistingTable {
  readonly store: TableStore;
  /** See `awaitedLoad`. */
  readonly awaited: string | undefined;
}

async function definitionOf(
  workspace: Workspace,
  options: CreateTableOptions,
  input: Input | undefined,
): Promise<TableDefinition> {
  const { format, formatVersion, partitionBy = [], clusterBy = [], changeFeed = false } = options;
  const { session, inputs } = workspace;
  const properties = new Map(Object.entries(options.properties ?? {}));
  const { schema, key, checks } =
    options.schema === undefined
      ? { schema: await schemaOfSource(workspace, present(input)), key: [], checks: [] }
      : await definedColumns(workspace, options.schema);
  const partitioning = parsePartitioning(schema, partitionBy);
  const rules = { schema, checks: [...checks, ...(await checksAmong(format, properties))] };
  // We create no rule that we could not then enforce.
  ruledColumns(rules);
  checkCommitProperties(properties);
  checkColumnLists(properties);
  const indexBy = options.indexBy && indexableNames(schema, options.indexBy);
  // Copied from another table, it would say nothing of this one.
  properties.delete(PENDING_LOAD);
  if (input) {
    session.makesVariants = schema.some(holdsVariant);
    const staged = await inputs.stage(input, { tableColumns: schema.map(({ name }) => name) });
    // Columns that have the source's own types refuse nothing but typed moments that are out of range.
    const mayRefuse = ({ name, type }: Field): boolean =>
      holdsTemporal(type) && !findNamed(staged.columns, name)?.guess;
    const doubtful =
      options.schema !== undefined || rules.checks.length > 0 ? schema : schema.filter(mayRefuse);
    if (doubtful.length > 0) await checkLoad(session, staged, { ...rules, schema: doubtful });
    if ((await session.count(staged.table)) > 0) properties.set(PENDING_LOAD, columnsDigest(schema));
  }
  const clusterPaths = clusterBy.map((name) => resolvePath(schema, namesOf(schema, name)));
  return {
    schema,
    partitioning,
    formatVersion,
    changeFeed,
    key,
    indexBy,
    checks,
    clusterBy: clusterPaths,
    properties,
  };
}

/** The table that is there already, and the load that it waits for, if this call has rows for it. */
async function existing(
  place: TableLocator,
  { format, from, ifNotExists }: CreateTableOptions,
): Promise<ExistingTable> {
  const store = await place.open();
  if (ifNotExists && store.format === format)
    return { store, awaited: from === undefined ? undefined : await awaitedLoad(store) };
  throw new InvalidInputError(
    "TABLE_EXISTS",
    `There is a table (${store.format}) at ${store.name ?? store.location} already`,
  );
}

export async function createTable(
  runner: Runner,
  place: TableLocator,
  options: CreateTableOptions,
): Promise<TableStore> {
  const { from, onProgress } = options;
  if (options.schema === undefined && from === undefined)
    throw invalidOption("A new table needs a schema, or rows to load");
  const found = (await place.find()) && (await existing(place, options));
  if (found && found.awaited === undefined) return found.store;

  const parameters = new Parameters();
  const input = from === undefined ? undefined : toInput(from, parameters);
  const workspace = await openWorkspace(runner.services, scopeOf(options, parameters), []);
  try {
    const definition = await definitionOf(workspace, options, input);
    const { store, awaited } =
      found ??
      ((await place.create(definition))
        ? { store: await place.open(), awaited: definition.properties.get(PENDING_LOAD) }
        : await existing(place, options));
    if (input && awaited !== undefined) {
      checkSameLoad(store, awaited, definition.schema);
      const load = { workspace, store, statement: loadStatement(input) };
      await new Write(runner.services, load, { onProgress, isDoneIn: isLoaded }).run();
    }
    return store;
  } catch (error) {
    throw await workspace.inputs.blame(error);
  } finally {
    await workspace.session.close();
  }
}
