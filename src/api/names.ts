// Dropping and renaming tables and namespaces, for SQL and for the library.
import type { Namespace, TableCatalog, TableName } from "../catalogs/catalog.js";
import type { TablePlace } from "../catalogs/catalogs.js";
import { namespaceNotFound } from "../catalogs/refusals.js";
import { printName, qualifiedName } from "../catalogs/table-names.js";
import { InvalidInputError, tableExists } from "../errors.js";
import { dropTable } from "../maintenance/drop.js";
import type { DropOptions, DropResult } from "../maintenance/types.js";
import type { WriteServices } from "../write/request.js";

export async function dropPlace(
  services: WriteServices,
  place: TablePlace,
  { purge = false, ifExists }: DropOptions,
): Promise<DropResult> {
  const { catalogs } = services;
  const store = await catalogs.openPlace(place).catch((error: unknown) => {
    if (ifExists && error instanceof InvalidInputError && error.code === "TABLE_NOT_FOUND") return undefined;
    throw error;
  });
  if (!store) return { filesDeleted: 0, bytesDeleted: 0, filesLeft: [] };
  if (!("catalog" in place)) return dropTable(services, store, undefined, purge);
  const catalog = await catalogs.open(place.catalog);
  const ownsFiles = (await catalog.ownsFiles?.(place.table)) ?? false;
  return dropTable(
    services,
    store,
    { ownsFiles, drop: (purges) => catalog.drop(place.table, purges) },
    purge,
  );
}

export async function renameTable(
  { catalogs }: WriteServices,
  catalog: string,
  table: TableName,
  to: TableName,
): Promise<void> {
  await catalogs.openTable(catalog, table);
  if (await (await catalogs.open(catalog)).rename(table, to)) return;
  await catalogs.openTable(catalog, table);
  throw tableExists(qualifiedName(catalog, to));
}

export async function hasNamespace(catalog: TableCatalog, namespace: Namespace): Promise<boolean> {
  return catalog.tables(namespace).then(
    () => true,
    (error: unknown) => {
      if (error instanceof InvalidInputError && error.code === "NAMESPACE_NOT_FOUND") return false;
      throw error;
    },
  );
}

export async function dropNamespace(
  catalog: TableCatalog,
  name: string,
  namespace: Namespace,
  ifExists: boolean,
): Promise<void> {
  if (!(await hasNamespace(catalog, namespace))) {
    if (ifExists) return;
    throw namespaceNotFound(name, namespace);
  }
  const [content] = [
    ...(await catalog.tables(namespace)),
    ...(await catalog.namespaces(namespace)).map(printName),
  ];
  if (content !== undefined)
    throw new InvalidInputError(
      "NAMESPACE_NOT_EMPTY",
      `The namespace ${printName([name, ...namespace])} still has ${content}`,
    );
  await catalog.dropNamespace(namespace);
}
