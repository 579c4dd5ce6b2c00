// Where a table is or will be, whichever keeps it.
import { invalidOption } from "../errors.js";
import type { TableDefinition } from "../table/definition.js";
import type { FirstLoad, TableFormat, TableStore } from "../table/snapshot.js";
import type { TableName } from "./catalog.js";
import type { Catalogs } from "./catalogs.js";
import type { Tables } from "./tables.js";

/** A folder, or a name in a catalog. */
export interface TableLocator {
  find(): Promise<TableStore | undefined>;
  open(): Promise<TableStore>;
  /** Returns false if there is a table already. */
  create(definition: TableDefinition, load?: FirstLoad): Promise<boolean>;
}

export function inFolder(
  { tables }: { readonly tables: Tables },
  location: string,
  format: TableFormat,
): TableLocator {
  return {
    find: () => tables.find(location, { preferred: format }),
    open: () => tables.open(location, { preferred: format }),
    create: (definition, load) => tables.create(location, format, definition, load),
  };
}

export async function inCatalog(
  { catalogs }: { readonly catalogs: Catalogs },
  name: string,
  table: TableName,
  { format: given, location }: { readonly format?: TableFormat; readonly location?: string },
): Promise<{ place: TableLocator; format: TableFormat }> {
  const catalog = await catalogs.open(name);
  const { format } = catalog;
  if ((given ?? format) !== format)
    throw invalidOption(`The catalog "${name}" holds only tables of the format "${format}"`);
  const place: TableLocator = {
    find: () => catalog.find(table),
    open: () => catalogs.openTable(name, table),
    create: (definition, load) => catalog.create(table, definition, location, load),
  };
  return { place, format };
}
