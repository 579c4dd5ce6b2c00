import { InvalidInputError } from "../errors.js";
import type { FormatContext } from "../formats/format.js";
import type { S3Options } from "../storage/s3/options.js";
import { findNamed } from "../table/schema.js";
import type { TableFormat, TableStore } from "../table/snapshot.js";
import { getOrCreate } from "../util/collections.js";
import { suggestion } from "../util/suggestion.js";
import type { CatalogOptions, TableCatalog, TableName } from "./catalog.js";
import { parseName, printName, qualifiedName, tableNameOf } from "./table-names.js";
import type { Tables } from "./tables.js";

export interface NamedCatalog {
  readonly name: string;
  readonly options: CatalogOptions;
}

/** Where a table is, or would be. */
export type TablePlace =
  | { readonly location: string; readonly format?: TableFormat }
  | { readonly catalog: string; readonly table: TableName };

/** A folder that has been deleted must not keep a lake from starting. */
function currentFolder(): string {
  try {
    return process.cwd();
  } catch {
    return ".";
  }
}

/** A lake's catalogs. Each is reached on first use. */
export class Catalogs {
  readonly #named: readonly NamedCatalog[];
  readonly #s3: S3Options;
  /** Relative paths count from here, whenever a catalog is first used. */
  readonly #folder = currentFolder();
  readonly #opened = new Map<string, Promise<TableCatalog>>();

  constructor(
    private readonly context: FormatContext,
    private readonly tables: Tables,
    named: readonly NamedCatalog[] = [],
    s3: S3Options = {},
  ) {
    this.#named = named;
    this.#s3 = s3;
  }

  /** Its name as it was defined, since case does not matter. */
  nameOf(given: string): string {
    return this.#find(given).name;
  }

  open(given: string): Promise<TableCatalog> {
    const { name, options } = this.#find(given);
    return getOrCreate(this.#opened, name, async () =>
      options.type === "unity"
        ? (await import("./unity/unity.js")).openUnity(this.context, this.tables, name, options)
        : (await import("./iceberg/open.js")).openCatalog(
            this.context,
            name,
            options,
            this.#s3,
            this.#folder,
          ),
    );
  }

  async openTable(catalog: string, table: TableName): Promise<TableStore> {
    const opened = await this.open(catalog);
    const store = await opened.find(table);
    if (store) return store;
    const others = await opened.tables(table.namespace).catch(() => []);
    const hint = suggestion(table.name, others);
    throw new InvalidInputError(
      "TABLE_NOT_FOUND",
      `There is no table ${qualifiedName(this.nameOf(catalog), table)}${hint && `.${hint}`}`,
    );
  }

  /** For a name in SQL. As in Spark, a first part that is a catalog's name goes before the default. */
  placeOf(parts: readonly string[], defaultCatalog: string | undefined): TablePlace {
    const [first = "", ...rest] = parts;
    const [format, [path = "", more]] = [first.toLowerCase(), rest];
    // Spark's delta.`/path`. With a default catalog it may be a namespace, but no table's name there holds a slash.
    const isPath = more === undefined && (defaultCatalog === undefined || path.includes("/"));
    if (isPath && (format === "delta" || format === "iceberg")) return { location: path, format };
    const namesCatalog = rest.length > 1 && (defaultCatalog === undefined || this.has(first));
    if (namesCatalog) return { catalog: this.nameOf(first), table: tableNameOf(rest) };
    if (defaultCatalog !== undefined) return { catalog: defaultCatalog, table: tableNameOf(parts) };
    throw new InvalidInputError(
      "TABLE_NOT_FOUND",
      `${printName(parts)} names no catalog. Write catalog.namespace.table, or give catalog (--catalog). A location needs 'single quotes'`,
    );
  }

  placeOfStore({ name, location, format }: TableStore): TablePlace {
    return name === undefined ? { location, format } : this.placeOf(parseName(name), undefined);
  }

  openPlace(place: TablePlace): Promise<TableStore> {
    return "catalog" in place
      ? this.openTable(place.catalog, place.table)
      : this.tables.open(place.location, { format: place.format });
  }

  has(name: string): boolean {
    return findNamed(this.#named, name) !== undefined;
  }

  async close(): Promise<void> {
    await Promise.allSettled(Array.from(this.#opened.values(), async (catalog) => (await catalog).close()));
  }

  #find(given: string): NamedCatalog {
    const found = findNamed(this.#named, given);
    if (found) return found;
    const known = this.#named.map(({ name }) => name).join(", ");
    throw new InvalidInputError(
      "CATALOG_NOT_FOUND",
      `There is no catalog "${given}". ` +
        (known
          ? `The catalogs are: ${known}`
          : "Define one in connect({ catalogs }), in the config file, or with LAKEMERGE_CATALOG__<NAME>__URI"),
    );
  }
}
