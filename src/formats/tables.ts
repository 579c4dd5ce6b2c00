import { InvalidInputError } from "../errors.js";
import { localPath } from "../storage/locations.js";
import type { TableDefinition, TableFormat, TableStore } from "../table/snapshot.js";
import type { Format, FormatContext } from "./format.js";

const METADATA_FILE = /^(.*)\/metadata\/([^/]*\.metadata\.json(?:\.gz)?)$/s;

/** Loaded on first use, so that a Delta user never pays for Avro. */
async function loadFormat(name: TableFormat): Promise<Format> {
  return name === "delta"
    ? (await import("./delta/delta.js")).delta
    : (await import("./iceberg/iceberg.js")).iceberg;
}

/** Finds the table at a location, whichever its format, and keeps one store for each. */
export class Tables {
  readonly #stores = new Map<string, TableStore>();

  constructor(
    private readonly context: FormatContext,
    private readonly allowsMoved = false,
  ) {}

  async find(location: string, allowMoved = this.allowsMoved): Promise<TableStore | undefined> {
    const given = await this.#folderOf(location);
    const [, owner, metadataFile] = METADATA_FILE.exec(given) ?? [];
    const isPinned = owner !== undefined && (await this.context.storage.stat(given)) !== undefined;
    const name = isPinned ? "iceberg" : await this.#detect(given);
    if (!name) return undefined;
    const format = await loadFormat(name);
    const key = `${name}:${String(allowMoved)}:${given}`;
    const store =
      this.#stores.get(key) ??
      (isPinned
        ? format.open(this.context, owner, { allowMoved, metadataFile })
        : format.open(this.context, given, { allowMoved }));
    this.#stores.set(key, store);
    return store;
  }

  async open(location: string, allowMoved?: boolean): Promise<TableStore> {
    const store = await this.find(location, allowMoved);
    if (store) return store;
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
