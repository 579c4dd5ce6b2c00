import type { Namespace, TableCatalog } from "../catalogs/catalog.js";
import { parseName, printName, tableNameOf } from "../catalogs/table-names.js";
import { invalidOption } from "../errors.js";
import { createTable } from "./create.js";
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
    const store = await this.#using((catalog) => {
      const { format } = catalog;
      if ((options.format ?? format) !== format)
        throw invalidOption(`The catalog "${this.name}" holds only tables of the format "${format}"`);
      return createTable(
        this.#runner,
        {
          find: () => catalog.find(table),
          open: () => this.#runner.services.catalogs.openTable(this.name, table),
          create: (definition) => catalog.create(table, definition, options.location),
        },
        { ...options, format },
      );
    });
    return new Table(this.#runner, store);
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
