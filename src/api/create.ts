import { settleDefault } from "../bind/defaults.js";
import { checkLoad } from "../bind/load-check.js";
import { ruledColumns } from "../bind/row-rules.js";
import { type CallScope, openWorkspace, sqlOf, type Workspace } from "../bind/workspace.js";
import type { TableLocator } from "../catalogs/locators.js";
import { checksAmong } from "../catalogs/tables.js";
import { checkCommitProperties } from "../commit/commit-properties.js";
import { holdsTemporal } from "../duckdb/moment-range.js";
import { ConflictError, InvalidInputError, invalidOption, present } from "../errors.js";
import { tableTypesOf, typeSource } from "../sources/typing/typed.js";
import { type Columns, finishSchema, namesOf, parseColumns, resolvePath } from "../sql/ddl.js";
import { parsePartitioning } from "../sql/partition-by.js";
import { insertStatement } from "../sql/shapes.js";
import type { Input } from "../sql/tree.js";
import type { TableDefinition } from "../table/definition.js";
import { checkColumnLists, indexableNames } from "../table/index-key.js";
import { MASTER_KEY_ID } from "../table/properties.js";
import { type Field, findNamed, holdsVariant, newField, type Schema } from "../table/schema.js";
import type { TableStore } from "../table/snapshot.js";
import type { WriteSettings } from "../write/request.js";
import type { WriteResult } from "../write/result.js";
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
import type { Runner } from "./runner.js";
import type { CreateTableOptions } from "./types/opening.js";

async function schemaOfSource({ session, inputs }: Workspace, input: Input): Promise<Schema> {
  const typed = await typeSource(session, await inputs.stage(input, { addsColumns: true }));
  const types = await tableTypesOf(session, typed, typed.columns);
  return finishSchema(
    typed.columns.map(({ name }, index) => newField(name, types[index] ?? { kind: "string" })),
  );
}

async function definedColumns({ session }: Workspace, columns: Columns): Promise<Columns> {
  const schema: Field[] = [];
  for (const column of columns.schema) schema.push(await settleDefault(session, column));
  return { ...columns, schema };
}

/** A table to make, as SQL or the library describes it. */
export interface NewTable extends Omit<CreateTableOptions, "schema" | "from"> {
  readonly columns: Columns | undefined;
  readonly input: Input | undefined;
  readonly scope: CallScope;
  /** Whether the table and its rows appear in one commit. */
  readonly isAtomic?: boolean;
  readonly settings?: WriteSettings;
}

export interface Creation {
  readonly store: TableStore;
  /** Present if rows were loaded. */
  readonly result?: WriteResult;
}

interface ExistingTable {
  readonly store: TableStore;
  /** See `awaitedLoad`. */
  readonly awaited: string | undefined;
}

async function definitionOf(workspace: Workspace, options: NewTable): Promise<TableDefinition> {
  const {
    input,
    columns,
    format,
    formatVersion,
    partitionBy = [],
    clusterBy = [],
    changeFeed = false,
  } = options;
  const { session, inputs } = workspace;
  const properties = new Map(Object.entries(options.properties ?? {}));
  const { schema, key, checks } =
    columns === undefined
      ? { schema: await schemaOfSource(workspace, present(input)), key: [], checks: [] }
      : await definedColumns(workspace, columns);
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
    const staged = await inputs.stage(input, {
      tableColumns: schema.map(({ name }) => name),
      addsColumns: true,
    });
    // Columns that have the source's own types refuse nothing but typed moments that are out of range.
    const mayRefuse = ({ name, type }: Field): boolean =>
      holdsTemporal(type) && !findNamed(staged.columns, name)?.guess;
    const doubtful = columns !== undefined || rules.checks.length > 0 ? schema : schema.filter(mayRefuse);
    if (doubtful.length > 0) await checkLoad(session, staged, { ...rules, schema: doubtful }, key);
    if (!options.isAtomic && (await session.count(staged.table)) > 0)
      properties.set(PENDING_LOAD, columnsDigest(schema));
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
  { format, input, ifNotExists, properties }: NewTable,
): Promise<ExistingTable> {
  const store = await place.open();
  const masterKeyId = ifNotExists ? properties?.[MASTER_KEY_ID] : undefined;
  if (masterKeyId !== undefined && masterKeyId !== (await store.snapshot()).properties.get(MASTER_KEY_ID))
    throw new InvalidInputError(
      "TABLE_EXISTS",
      `There is a table at ${store.name ?? store.location} already, and it is not encrypted by this ${MASTER_KEY_ID}`,
    );
  if (ifNotExists && store.format === format)
    return { store, awaited: input === undefined ? undefined : await awaitedLoad(store) };
  throw new InvalidInputError(
    "TABLE_EXISTS",
    `There is a table (${store.format}) at ${store.name ?? store.location} already`,
  );
}

async function inWorkspace<T>(
  runner: Runner,
  { scope, input, settings: { onProgress } = {} }: NewTable,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  const workspace = await openWorkspace(runner.services, scope, sqlOf(input));
  workspace.session.onWork =
    onProgress &&
    ((done) => {
      onProgress({ phase: "bind", attempt: 1, work: done });
    });
  try {
    return await work(workspace);
  } catch (error) {
    throw await workspace.inputs.blame(error);
  } finally {
    await workspace.session.close();
  }
}

const NO_ROWS: Input = { kind: "rows", rows: [] };

async function replace(runner: Runner, store: TableStore, table: NewTable): Promise<Creation> {
  if (store.format !== table.format)
    throw invalidOption(
      `The table at ${store.name ?? store.location} is ${store.format}, and cannot be replaced by another format's`,
    );
  return inWorkspace(runner, table, async (workspace) => {
    // So that a query of the table itself is run again if another writer comes first.
    const inputs = workspace.inputs.against(await store.snapshot());
    const definition = await definitionOf({ ...workspace, inputs }, table);
    const statement = {
      ...insertStatement(table.input ?? NO_ROWS, { kind: "star" }),
      replacement: definition,
    };
    return {
      store,
      result: await new Write(runner.services, { workspace, store, statement }, table.settings ?? {}).run(),
    };
  });
}

async function createAtOnce(
  runner: Runner,
  place: TableLocator,
  table: NewTable,
  input: Input,
): Promise<Creation | undefined> {
  let result: WriteResult | undefined;
  const isCreated = await inWorkspace(runner, table, async (workspace) =>
    place.create(await definitionOf(workspace, table), async (store) => {
      const load = { workspace, store, statement: insertStatement(input, { kind: "star" }) };
      result = await new Write(runner.services, load, { ...table.settings, alwaysCommits: true }).run();
    }),
  ).catch(async (error: unknown) => {
    if (error instanceof InvalidInputError && error.code === "TABLE_EXISTS" && (await place.find()))
      return false;
    throw error;
  });
  return isCreated ? { store: await place.open(), result } : undefined;
}

function createThenLoad(
  runner: Runner,
  place: TableLocator,
  table: NewTable,
  found: ExistingTable | undefined,
): Promise<Creation> {
  return inWorkspace(runner, table, async (workspace) => {
    const definition = await definitionOf(workspace, table);
    const { store, awaited } =
      found ??
      ((await place.create(definition))
        ? { store: await place.open(), awaited: definition.properties.get(PENDING_LOAD) }
        : await existing(place, table));
    if (!table.input || awaited === undefined) return { store };
    checkSameLoad(store, awaited, definition.schema);
    const load = { workspace, store, statement: loadStatement(table.input) };
    return {
      store,
      result: await new Write(runner.services, load, { ...table.settings, isDoneIn: isLoaded }).run(),
    };
  });
}

export async function makeTable(runner: Runner, place: TableLocator, given: NewTable): Promise<Creation> {
  const table = { ...given, isAtomic: given.isAtomic ?? given.replace };
  const { input, isAtomic } = table;
  if (!table.columns && !input) throw invalidOption("A new table needs a schema, or rows to load");
  if (table.replace && table.ifNotExists) throw invalidOption("Give replace or ifNotExists, not both");
  const there = await place.find();
  if (there && table.replace) return replace(runner, there, table);
  const found = there && (await existing(place, table));
  if (found && found.awaited === undefined) return found;
  if (found || !isAtomic || !input) return createThenLoad(runner, place, table, found);
  const created = await createAtOnce(runner, place, table, input);
  if (created) return created;
  if (!table.replace) return existing(place, table);
  // The rows may have come from an iterator, which is used up.
  throw new ConflictError(
    "TABLE_CHANGED",
    "Another writer created the table meanwhile. Nothing was committed",
  );
}

export async function createTable(
  runner: Runner,
  place: TableLocator,
  options: CreateTableOptions,
): Promise<TableStore> {
  const { schema, from, onProgress, ...rest } = options;
  const parameters = runner.parameters(options);
  const input = from === undefined ? undefined : toInput(from, parameters);
  const columns = schema === undefined ? undefined : parseColumns(schema, parameters.dialect);
  const table = {
    ...rest,
    columns,
    input,
    scope: runner.scopeOf(options, parameters),
    settings: { onProgress },
  };
  return (await makeTable(runner, place, table)).store;
}
