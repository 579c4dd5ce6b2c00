// Carries out the statements that change something.
import { isDeepStrictEqual } from "node:util";
import { InputNames } from "../../bind/query/input-names.js";
import type { CallScope } from "../../bind/workspace.js";
import { inCatalog, inFolder } from "../../catalogs/locators.js";
import { printName, tableNameOf } from "../../catalogs/table-names.js";
import { InvalidInputError, invalidOption, UnsupportedFeatureError } from "../../errors.js";
import { compact } from "../../maintenance/compact.js";
import { restore } from "../../maintenance/restore.js";
import { vacuum } from "../../maintenance/vacuum.js";
import type {
  CatalogCommand,
  Command,
  CreateTableCommand,
  MaintenanceCommand,
  ReadCommand,
} from "../../sql/command.js";
import { storageLocation } from "../../storage/locations.js";
import { childrenOf, type Field, withChildren } from "../../table/schema.js";
import type { TableStore } from "../../table/snapshot.js";
import type { VersionSelector } from "../../table/versions.js";
import { idleResult, type WriteResult } from "../../write/result.js";
import { onBranch } from "../arguments.js";
import { makeTable } from "../create.js";
import { dropNamespace, dropPlace, hasNamespace, renameTable } from "../names.js";
import { columnNamesOf } from "../queries.js";
import type { Runner } from "../runner.js";
import type { WriteOptions } from "../types/writing.js";
import type { SqlSession, StatementContext } from "./session.js";
import { namespaceAt } from "./show.js";

export type ChangeCommand = Exclude<Command, ReadCommand>;

interface Call {
  readonly runner: Runner;
  readonly scope: CallScope;
  readonly options: WriteOptions;
}

/** By option: the statements beside writes that honour it. Any other would change more than its caller expects. */
const HONOURED_BY: Readonly<Partial<Record<keyof WriteOptions, readonly Command["kind"][]>>> = {
  dryRun: ["optimize", "vacuum", "restore", "refresh", "createView", "dropView", "use", "set"],
  txn: [],
  branch: ["optimize", "restore", "refresh", "createView", "dropView", "use", "set"],
};

export function checkHonoured(command: ChangeCommand, options: WriteOptions): void {
  if (command.kind === "write") return;
  const name = (["dryRun", "txn", "branch"] as const).find(
    (option) => options[option] && !HONOURED_BY[option]?.includes(command.kind),
  );
  const takesRows =
    command.kind === "dropTable" ||
    command.kind === "restore" ||
    (command.kind === "createTable" && command.ifExists === "replace");
  const refused = name ?? (takesRows && options.maxDeleted !== undefined ? "maxDeleted" : undefined);
  if (refused) throw invalidOption(`The option "${refused}" does not apply to this statement`);
}

function namesOf({ runner: { services }, scope }: Call): InputNames {
  const { catalog, namespace, namedInputs = [] } = scope;
  const bindings = namedInputs.map(([name, input]) => ({ name, input }));
  return new InputNames({
    ...services,
    bindings,
    namespace,
    defaultCatalog: catalog === undefined ? undefined : services.catalogs.nameOf(catalog),
  });
}

async function locatorOf(call: Call, command: CreateTableCommand): ReturnType<typeof inCatalog> {
  const { services } = call.runner;
  const at = namesOf(call).placeOf(command.table);
  if ("catalog" in at) return inCatalog(services, at.catalog, at.table, command);
  if (command.location !== undefined)
    throw invalidOption(
      "LOCATION needs a name in a catalog. A table in a folder is named by its quoted location",
    );
  const format = command.format ?? at.format ?? (await services.tables.find(at.location))?.format;
  if (!format) throw invalidOption("Say which format the table is to have: USING iceberg or USING delta");
  if ((at.format ?? format) !== format)
    throw invalidOption(`The table is named as ${String(at.format)}, but is USING ${format}`);
  return { place: inFolder(services, at.location, format), format };
}

/** For Iceberg, Spark takes VARCHAR(n) and CHAR(n) for STRING. */
function withoutLength(field: Field): Field {
  return withChildren({ ...field, textLength: undefined }, childrenOf(field.type).map(withoutLength));
}

async function create(call: Call, command: CreateTableCommand): Promise<WriteResult> {
  const { runner, scope, options } = call;
  const { ifExists, columns: given, query, partitionBy, clusterBy, properties, location } = command;
  const { place, format } = await locatorOf(call, command);
  const dropsLengths = given && command.isSpark && format === "iceberg";
  const columns = dropsLengths ? { ...given, schema: given.schema.map(withoutLength) } : given;
  const there = command.mustExist
    ? await place.open()
    : ifExists === "replace" && location !== undefined
      ? await place.find()
      : undefined;
  if (
    there &&
    location !== undefined &&
    (await runner.services.storage.canonical(storageLocation(location))) !== there.location
  )
    throw new UnsupportedFeatureError(
      `Replacing ${there.name ?? there.location} by a table at another LOCATION is not supported`,
    );
  const { store, result } = await makeTable(runner, place, {
    ...{ format, columns, partitionBy, clusterBy, properties, scope, isAtomic: true },
    input: query === undefined ? undefined : { kind: "query", sql: query },
    ifNotExists: ifExists === "keep",
    replace: ifExists === "replace",
    settings: {
      onProgress: options.onProgress,
      allowEmpty: options.allowEmpty,
      onConflict: options.onConflict,
    },
  });
  return result ?? idleResult((await store.snapshot()).version);
}

async function changeNames(call: Call, command: CatalogCommand): Promise<WriteResult> {
  const { services } = call.runner;
  if ("parts" in command) {
    const { name, catalog, namespace } = await namespaceAt(services.catalogs, call.scope, command.parts);
    if (namespace.length === 0) throw invalidOption(`"${name}" is a catalog. Name a namespace in it`);
    if (command.kind === "dropNamespace") await dropNamespace(catalog, name, namespace, command.isOptional);
    else if (command.isOptional || !(await hasNamespace(catalog, namespace)))
      await catalog.createNamespace(namespace);
    else
      throw new InvalidInputError(
        "NAMESPACE_EXISTS",
        `There is a namespace ${printName([name, ...namespace])} already`,
      );
    return idleResult();
  }
  const place = namesOf(call).placeOf(command.table);
  if (command.kind === "dropTable")
    return idleResult(
      0,
      await dropPlace(services, place, { purge: command.purges, ifExists: command.isOptional }),
    );
  if (!("catalog" in place))
    throw new UnsupportedFeatureError(
      "Renaming a table in a folder is not supported, since its folder is its name",
    );
  const [first = "", ...rest] = command.to;
  const namesCatalog = rest.length > 1 && services.catalogs.has(first);
  if (namesCatalog && services.catalogs.nameOf(first) !== place.catalog)
    throw new UnsupportedFeatureError("Moving a table to another catalog is not supported");
  const to = tableNameOf(
    rest.length === 0 ? [...place.table.namespace, first] : namesCatalog ? rest : command.to,
  );
  await renameTable(services, place.catalog, place.table, to);
  return idleResult();
}

/** Spark's RESTORE brings back a Delta table's columns and properties too. */
async function refuseOtherDefinition(store: TableStore, at: VersionSelector): Promise<void> {
  const [now, past] = [await store.snapshot(), await store.snapshot(at)];
  const isSame = isDeepStrictEqual([now.schema, now.properties], [past.schema, past.properties]);
  if (now.format === "iceberg" || isSame) return;
  throw new UnsupportedFeatureError(
    `The table's columns or properties have changed since version ${past.version}, and lakemerge cannot restore those as Spark does. With dialect "duckdb", RESTORE brings back the rows alone`,
  );
}

async function maintain(call: Call, command: MaintenanceCommand): Promise<WriteResult> {
  const { services } = call.runner;
  const { signal, dryRun, executor, onProgress } = call.options;
  const store = onBranch(await namesOf(call).resolveTarget(command.table), call.options);
  if (command.kind === "refresh") return idleResult((await store.snapshot()).version);
  if (command.kind === "restore" && command.isSpark) await refuseOtherDefinition(store, command.at);
  const report = await (command.kind === "optimize"
    ? compact(services, store, {
        where: command.where,
        zorderBy: command.zorderBy,
        purge: command.purge,
        signal,
        dryRun,
        executor,
        onProgress,
      })
    : command.kind === "vacuum"
      ? vacuum(services, store, {
          retain: command.retain,
          dryRun: command.dryRun || dryRun,
          signal,
        })
      : restore(services, store, command.at, { signal, dryRun }));
  return idleResult(report.version, report);
}

export async function runChange(
  runner: Runner,
  session: SqlSession,
  command: ChangeCommand,
  context: StatementContext,
  given: WriteOptions,
): Promise<WriteResult> {
  checkHonoured(command, given);
  const options = session.optionsOf(given);
  if (command.kind === "write") return runner.execute(options, () => session.writeOf(command, context));
  return runner.track(async () => {
    const { catalogs } = runner.services;
    if (command.kind === "createView") {
      // It is bound now, beside itself, so that a faulty or recursive one fails here.
      const trial = session.copy();
      trial.apply(command, context, catalogs);
      const columns = await columnNamesOf(runner, trial.scopeOf(context), command.sql);
      session.apply({ ...command, columns }, context, catalogs);
      return idleResult();
    }
    if (command.kind === "dropView" || command.kind === "use" || command.kind === "set") {
      session.apply(command, context, catalogs);
      return idleResult();
    }
    if (
      session.settings.userMetadata !== undefined &&
      ["createTable", "optimize", "restore"].includes(command.kind)
    )
      throw new UnsupportedFeatureError("The setting userMetadata is not supported for this statement");
    const call = { runner, scope: session.scopeOf(context), options };
    if (command.kind === "createTable") return create(call, command);
    return "parts" in command || command.kind === "dropTable" || command.kind === "renameTable"
      ? changeNames(call, command)
      : maintain(call, command);
  }, options.signal);
}
