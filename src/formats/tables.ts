import { InvalidInputError, UnsupportedFeatureError } from "../errors.js";
import { localPath } from "../storage/locations.js";
import type { TableDefinition, TableFormat, TableStore } from "../table/snapshot.js";
import type { Format, FormatContext } from "./format.js";

/** Loaded on first use, so that a Delta user never pays for Avro. */
async function loadFormat(name: TableFormat): Promise<Format> {
  return name === "delta"
    ? (await import("./delta/delta.js")).delta
    : (await import("./iceberg/iceberg.js")).iceberg;
}

/** Finds the table at a location, whichever its format, and keeps one store for each. */
export class Tables {
  readonly #stores = new Map<string, TableStore>();

  constructor(private readonly context: FormatContext) {}

  async find(location: string): Promise<TableStore | undefined> {
    const folder = await this.#folderOf(location);
    const name = await this.#detect(folder);
    if (!name) return undefined;
    const format = await loadFormat(name);
    const key = `${name}:${folder}`;
    const store = this.#stores.get(key) ?? format.open(this.context, folder);
    this.#stores.set(key, store);
    return store;
  }

  async open(location: string): Promise<TableStore> {
    const store = await this.find(location);
    if (store) return store;
    if (location.endsWith(".metadata.json")) {
      throw new UnsupportedFeatureError(
        `Opening a table by its metadata file is not supported; name its folder: ${location}`,
      );
    }
    throw new InvalidInputError("TABLE_NOT_FOUND", `There is no Iceberg or Delta table at ${location}`);
  }

  /** Returns false if there is a table already. */
  async create(location: string, name: TableFormat, definition: TableDefinition): Promise<boolean> {
    const folder = await this.#folderOf(location);
    if (await this.#detect(folder)) return false;
    return (await loadFormat(name)).create(this.context, folder, definition);
  }

  #folderOf(location: string): Promise<string> {
    if (typeof location !== "string" || location === "" || location.includes("\0")) {
      throw new InvalidInputError("INVALID_OPTION", "A table's location must be a path");
    }
    return this.context.storage.canonical(localPath(location));
  }

  async #detect(folder: string): Promise<TableFormat | undefined> {
    const { storage } = this.context;
    // Delta first: its Iceberg metadata, where it has any, is only a copy for readers.
    if ((await storage.list(`${folder}/_delta_log`)).some((name) => /^\d{20}\./.test(name))) return "delta";
    const names = await storage.list(`${folder}/metadata`);
    return names.some((name) => /\.metadata\.json(\.gz)?$/.test(name)) ? "iceberg" : undefined;
  }
}
