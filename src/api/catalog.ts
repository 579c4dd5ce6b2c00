import type { Namespace, TableCatalog } from "../catalogs/catalog.js";
import { inCatalog } from "../catalogs/locators.js";
import { parseName, printName, tableNameOf } from "../catalogs/table-names.js";
import type { DropOptions, DropResult } from "../maintenance/types.js";
import { createTable } from "./create.js";
import { dropNamespace, dropPlace, renameTable } from "./names.js";
import { checkOptions } from "./options.js";
import type { Runner } from "./runner.js";
import { Table } from "./table.js";
import type { CatalogTableOptions } from "./types/opening.js";
import type { Row } from "./types/values.js";

/** An Iceberg or a Unity catalog. Its tables are named `namespace.table`, with double quotes around a part that holds a dot. */
export class Catalog {
  readonly name: string;
  readonly #runner: Runner;

  /** @internal */
  constructor(runner: Runner, name: string) {
    this.name = runner.services.catalogs.nameOf(name);
    this.#runner = runner;
  }

  /** Opens `namespace.table`. */
  async openTable<T extends object = Row>(name: string): Promise<Table<T>> {
    const table = tableNameOf(parseName(name));
    const { catalogs } = this.#runner.services;
    return this.#runner.track(async () => {
      const store = await catalogs.openTable(this.name, table);
      await store.snapshot();
      return new Table<T>(this.#runner, store);
    });
  }

  /** Creates a table, and its namespace if need be, and loads `from` into it. */
  async createTable<T extends object = Row>(name: string, options: CatalogTableOptions): Promise<Table<T>> {
    checkOptions("a catalog's createTable", options);
    const table = tableNameOf(parseName(name));
    const store = await this.#runner.track(async () => {
      const { place, format } = await inCatalog(this.#runner.services, this.name, table, options);
      return createTable(this.#runner, place, { ...options, format });
    }, options.signal);
    return new Table(this.#runner, store);
  }

  /** Takes a table out of the catalog. Its files stay, unless `purge` is given. */
  async dropTable(name: string, options: DropOptions = {}): Promise<DropResult> {
    checkOptions("dropTable", options);
    const place = { catalog: this.name, table: tableNameOf(parseName(name)) };
    return this.#runner.track(() => dropPlace(this.#runner.services, place, options));
  }

  /** Both names are `namespace.table`. The files stay where they are. */
  async renameTable(name: string, newName: string): Promise<void> {
    const [table, to] = [tableNameOf(parseName(name)), tableNameOf(parseName(newName))];
    await this.#runner.track(() => renameTable(this.#runner.services, this.name, table, to));
  }

  /** Drops a namespace, which must be empty, and does nothing if there is none. */
  async dropNamespace(name: string): Promise<void> {
    const namespace = parseName(name);
    await this.#using((catalog) => dropNamespace(catalog, this.name, namespace, true));
  }

  /** Creates a namespace, and does nothing if it exists. */
  async createNamespace(name: string): Promise<void> {
    const namespace = parseName(name);
    await this.#using((catalog) => catalog.createNamespace(namespace));
  }

  /** The namespaces directly in `parent`, or at the top, with their whole names. */
  async listNamespaces(parent?: string): Promise<string[]> {
    const namespace: Namespace = parent === undefined ? [] : parseName(parent);
    return (await this.#using((catalog) => catalog.namespaces(namespace))).map(printName).sort();
  }

  /** The tables of one namespace, with the names that `openTable` takes. */
  async listTables(namespace: string): Promise<string[]> {
    const parts = parseName(namespace);
    return (await this.#using((catalog) => catalog.tables(parts)))
      .map((name) => printName([...parts, name]))
      .sort();
  }

  #using<T>(work: (catalog: TableCatalog) => Promise<T>): Promise<T> {
    return this.#runner.track(async () => work(await this.#runner.services.catalogs.open(this.name)));
  }
}
