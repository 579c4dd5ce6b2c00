import { InvalidInputError, UnsupportedFeatureError } from "../errors.js";
import { storageLocation } from "../storage/locations.js";
import { recordedUri } from "../storage/storage.js";
import type { Check } from "../table/revision.js";
import type { TableDefinition, TableFormat, TableStore } from "../table/snapshot.js";
import type { Format, FormatContext } from "./format.js";

const METADATA_NAME = /\.metadata\.json(\.gz)?$/;
const METADATA_FILE = /^(.*)\/metadata\/([^/]*\.metadata\.json(?:\.gz)?)$/s;

/** Loaded on first use, so that a Delta user never pays for Avro. */
async function loadFormat(name: TableFormat): Promise<Format> {
  return name === "delta"
    ? (await import("./delta/delta.js")).delta
    : (await import("./iceberg/iceberg.js")).iceberg;
}

export async function checksAmong(
  name: TableFormat,
  properties: ReadonlyMap<string, string>,
): Promise<Check[]> {
  return (await loadFormat(name)).checksAmong?.(properties) ?? [];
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
    const isMisplaced = !isPinned && METADATA_NAME.test(given) && (await this.context.storage.stat(given));
    if (isMisplaced) {
      throw new UnsupportedFeatureError(
        `To open an Iceberg table by its metadata file, that must lie in the table's "metadata" folder, which ${location} does not`,
      );
    }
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
    const hint = /^\w+(\.\w+)+(?<!\.(csv|json|jsonl|parquet|gz))$/.test(location)
      ? ". A catalog's table is opened through lake.catalog(name), or with --catalog"
      : "";
    throw new InvalidInputError(
      "TABLE_NOT_FOUND",
      `There is no Iceberg or Delta table at ${location}${hint}`,
    );
  }

  /** Returns false if there is a table already. */
  async create(location: string, name: TableFormat, definition: TableDefinition): Promise<boolean> {
    const folder = await this.#folderOf(location);
    if (await this.#detect(folder)) return false;
    const [{ storage }, format] = [this.context, await loadFormat(name)];
    const stranger = (await storage.listTree(folder)).find((file) =>
      format.mayBeOrphan(file.location.slice(folder.length + 1)),
    );
    if (!stranger)
      return format.create(this.context, folder, definition, await recordedUri(storage, location));
    // It may be the first file of a table that was made meanwhile.
    if (await this.#detect(folder)) return false;
    throw new InvalidInputError(
      "INVALID_OPTION",
      `${stranger.location} is in the new table's folder, where a vacuum would delete it. Give the table a folder of its own`,
    );
  }

  #folderOf(location: string): Promise<string> {
    if (typeof location !== "string" || location === "" || location.includes("\0")) {
      throw new InvalidInputError("INVALID_OPTION", "A table's location must be a path");
    }
    return this.context.storage.canonical(storageLocation(location));
  }

  async #detect(folder: string): Promise<TableFormat | undefined> {
    const { storage } = this.context;
    const has = async (subfolder: string, pattern: RegExp, prefixes?: string[]): Promise<boolean> => {
      const until = (name: string): boolean => pattern.test(name);
      return (await storage.list(`${folder}/${subfolder}`, { until, prefixes })).some(until);
    };
    // Delta first: its Iceberg metadata, where it has any, is only a copy for readers.
    if (await has("_delta_log", /^\d{20}\./)) return "delta";
    const isRemote = storage.remoteFor?.(folder) !== undefined;
    // Thousands of manifests may sort before the usual names.
    if (isRemote && (await has("metadata", METADATA_NAME, ["v"]))) return "iceberg";
    return (await has("metadata", METADATA_NAME)) ? "iceberg" : undefined;
  }
}
