// SHOW and DESCRIBE.
import type { CallScope, Workspace } from "../../bind/workspace.js";
import type { Namespace, TableCatalog } from "../../catalogs/catalog.js";
import type { Catalogs } from "../../catalogs/catalogs.js";
import { printName } from "../../catalogs/table-names.js";
import { invalidOption } from "../../errors.js";
import { describeSnapshot } from "../../maintenance/describe.js";
import type { ShowCommand } from "../../sql/command.js";
import { columnValue } from "../../sql/spark/queries/columns.js";
import { catalogText } from "../../sql/spark/types.js";
import { mapConcurrently } from "../../util/collections.js";
import type { Row } from "../types/values.js";

/** With a default catalog, the parts name a catalog only if they start with one. */
export async function namespaceAt(
  catalogs: Catalogs,
  { catalog: current, namespace: used = [] }: CallScope,
  parts: readonly string[],
): Promise<{ name: string; catalog: TableCatalog; namespace: Namespace }> {
  const [first, ...rest] = parts;
  const namesCatalog = first !== undefined && (current === undefined || catalogs.has(first));
  const name = namesCatalog ? first : current;
  if (name === undefined)
    throw invalidOption("Name a catalog: write catalog.namespace, or give catalog (--catalog)");
  return {
    name,
    catalog: await catalogs.open(name),
    namespace: namesCatalog ? rest : first === undefined ? used : parts,
  };
}

/** Spark's pattern, in which `*` is any text and `|` parts choices. */
function matcher(pattern = "*"): (name: string) => boolean {
  const choices = pattern
    .toLowerCase()
    .split("|")
    .map((choice) => choice.trim().split("*"));
  return (name) =>
    choices.some(([first = "", ...rest]) => {
      const text = name.toLowerCase();
      const last = rest.pop();
      if (last === undefined) return text === first;
      const end = rest.reduce(
        (at, piece) => (at < 0 || !text.includes(piece, at) ? -1 : text.indexOf(piece, at) + piece.length),
        first.length,
      );
      return text.startsWith(first) && text.endsWith(last) && end >= 0 && end <= text.length - last.length;
    });
}

async function listing(
  catalogs: Catalogs,
  scope: CallScope,
  command: Extract<ShowCommand, { parts: unknown }>,
  views: readonly string[],
): Promise<Row[]> {
  const matches = matcher(command.like);
  if (command.kind === "showNamespaces") {
    const { catalog, namespace } = await namespaceAt(catalogs, { ...scope, namespace: [] }, command.parts);
    return (await catalog.namespaces(namespace))
      .map(printName)
      .filter(matches)
      .sort()
      .map((name) => ({ namespace: name }));
  }
  const extended = (information = "Type: VIEW\n"): Row => (command.isExtended ? { information } : {});
  const temporary = views
    .filter(matches)
    .map((tableName) => ({ namespace: "", tableName, isTemporary: true, ...extended() }));
  if (command.parts.length === 0 && !scope.namespace) {
    if (scope.catalog === undefined) return temporary;
    throw invalidOption("Name a namespace: SHOW TABLES IN sales");
  }
  const { catalog, namespace } = await namespaceAt(catalogs, scope, command.parts);
  const names = (await catalog.tables(namespace)).filter(matches).sort();
  const rows = await mapConcurrently(names, async (tableName) => {
    const store = command.isExtended ? await catalog.find({ namespace, name: tableName }) : undefined;
    const information = store && `Provider: ${store.format}\nLocation: ${store.location}\n`;
    return { namespace: printName(namespace), tableName, isTemporary: false, ...extended(information) };
  });
  return [...rows, ...temporary];
}

export async function shownRows(
  { session, inputs, storage }: Workspace,
  catalogs: Catalogs,
  scope: CallScope,
  command: ShowCommand,
  views: readonly string[],
): Promise<Row[]> {
  if ("parts" in command) return listing(catalogs, scope, command, views);
  const { table } = command;
  if (command.kind === "describe" && command.what === "columns") {
    const columns = (await inputs.tablesOf({ tables: [table], outline: "NULL" })).get(table) ?? [];
    return columns.map((column) => ({
      col_name: column.name,
      data_type: catalogText(columnValue("", column).type),
      comment: ("comment" in column ? column.comment : undefined) ?? null,
    }));
  }
  const store = await inputs.names.resolveTarget(table);
  if (command.kind === "history")
    return (await store.history(command.limit ?? Infinity)).map((entry) => ({ ...entry }));
  const snapshot = await store.snapshot();
  if (command.what === "detail") return [{ ...(await describeSnapshot(session, storage, snapshot)) }];
  return [...snapshot.properties].sort().map(([key, value]) => ({ key, value }));
}
