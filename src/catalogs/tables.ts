import { InvalidInputError, invalidOption, UnsupportedFeatureError } from "../errors.js";
import type { Format, FormatContext, OpenOptions } from "../formats/format.js";
import {
  detectedStore,
  formatNotNamed,
  formatsIn,
  isUniForm,
  METADATA_NAME,
} from "../formats/two-formats.js";
import { checkNameable, storageLocation } from "../storage/locations.js";
import { recordedUri } from "../storage/storage.js";
import type { Check, TableDefinition } from "../table/definition.js";
import type { FirstLoad, TableFormat, TableStore } from "../table/snapshot.js";
import { getOrCreate } from "../util/collections.js";

const FORMAT_NAMES = { iceberg: "Iceberg", delta: "Delta" };
/** Shows that the folder was free, so that the data files after it are those of a creation that is under way or was cut off. */
const CLAIM = "_lakemerge_creating";
const METADATA_FILE = /^(.*)\/metadata\/([^/]*\.metadata\.json(?:\.gz)?)$/s;

/** Loaded on first use, so that a Delta user never pays for Avro. */
async function loadFormat(name: TableFormat): Promise<Format> {
  return name === "delta"
    ? (await import("../formats/delta/delta.js")).delta
    : (await import("../formats/iceberg/iceberg.js")).iceberg;
}

export async function checksAmong(
  name: TableFormat,
  properties: ReadonlyMap<string, string>,
): Promise<Check[]> {
  return (await loadFormat(name)).checksAmong?.(properties) ?? [];
}

export interface FindOptions {
  readonly allowMoved?: boolean;
  /** A table of the other format does not count. */
  readonly format?: TableFormat;
  /** It decides only where a folder holds both. */
  readonly preferred?: TableFormat;
}

/** Finds the table at a location, whichever its format, and keeps one store for each. */
export class Tables {
  readonly #stores = new Map<string, TableStore>();
  readonly #detected = new Map<TableStore, TableStore>();

  constructor(
    private readonly context: FormatContext,
    private readonly defaults: Omit<FindOptions, "format"> = {},
  ) {}

  async find(location: string, search: FindOptions = {}): Promise<TableStore | undefined> {
    const { format, allowMoved = this.defaults.allowMoved, preferred = this.defaults.preferred } = search;
    const given = await this.#folderOf(location);
    const [, owner, metadataFile] = METADATA_FILE.exec(given) ?? [];
    const isPinned = owner !== undefined && (await this.context.storage.stat(given)) !== undefined;
    const isMisplaced = !isPinned && METADATA_NAME.test(given) && (await this.context.storage.stat(given));
    if (isMisplaced) {
      throw new UnsupportedFeatureError(
        `To open an Iceberg table by its metadata file, that must lie in the table's "metadata" folder, which ${location} does not`,
      );
    }
    if (isPinned)
      return format === "delta" ? undefined : this.#storeOf("iceberg", owner, { allowMoved, metadataFile });
    const [first, second] = await formatsIn(this.context.storage, given, format);
    const named = second ? preferred : format;
    if (first && named) return this.#storeOf(named, given, { allowMoved });
    if (!first) return undefined;
    const store = await this.#storeOf(first, given, { allowMoved });
    if (second && !(await isUniForm(store))) throw formatNotNamed(given);
    return getOrCreate(this.#detected, store, () => detectedStore(this.context.storage, store));
  }

  async open(location: string, search: FindOptions = {}): Promise<TableStore> {
    const store = await this.find(location, search);
    if (store) return store;
    const kind = search.format ? FORMAT_NAMES[search.format] : "Iceberg or Delta";
    const hint = /^\w+(\.\w+)+(?<!\.(csv|json|jsonl|parquet|gz))$/.test(location)
      ? ". A catalog's table is opened through lake.catalog(name), or with --catalog"
      : "";
    throw new InvalidInputError("TABLE_NOT_FOUND", `There is no ${kind} table at ${location}${hint}`);
  }

  /** Returns false if there is a table already. */
  async create(
    location: string,
    name: TableFormat,
    definition: TableDefinition,
    load?: FirstLoad,
  ): Promise<boolean> {
    const { context } = this;
    return this.inFreeFolder(location, name, load !== undefined, async (folder) =>
      (await loadFormat(name)).create(
        context,
        folder,
        definition,
        await recordedUri(context.storage, location),
        load,
      ),
    );
  }

  /** Calls `create` unless the folder has a table. With `writesFirst`, data files come before the table does. */
  async inFreeFolder(
    location: string,
    name: TableFormat,
    writesFirst: boolean,
    create: (folder: string) => Promise<boolean>,
  ): Promise<boolean> {
    const folder = await this.#folderOf(location);
    if (await this.#holdsTable(folder)) return false;
    checkNameable(folder);
    const [{ storage }, format] = [this.context, await loadFormat(name)];
    const files = await storage.listTree(folder);
    const claim = `${folder}/${CLAIM}`;
    const claimedMs = files.find((file) => file.location === claim)?.modifiedMs ?? Infinity;
    const foreignFile = files.find(
      (file) => format.mayBeOrphan(file.location.slice(folder.length + 1)) && file.modifiedMs < claimedMs,
    );
    if (foreignFile) {
      // It may be the first file of a table that was made meanwhile.
      if (await this.#holdsTable(folder)) return false;
      throw invalidOption(
        `${foreignFile.location} is in the new table's folder, where a vacuum might delete it. Give the table a folder of its own`,
      );
    }
    if (writesFirst) await storage.createIfAbsent(claim, new Uint8Array());
    const isCreated = await create(folder);
    if (writesFirst || claimedMs < Infinity) await storage.remove(claim).catch(() => undefined);
    return isCreated;
  }

  #folderOf(location: string): Promise<string> {
    if (typeof location !== "string" || location === "" || location.includes("\0")) {
      throw invalidOption("A table's location must be a path");
    }
    return this.context.storage.canonical(storageLocation(location));
  }

  async #holdsTable(folder: string): Promise<boolean> {
    return (await formatsIn(this.context.storage, folder)).length > 0;
  }

  async #storeOf(name: TableFormat, folder: string, opening: OpenOptions): Promise<TableStore> {
    const format = await loadFormat(name);
    const key = JSON.stringify([name, folder, opening.allowMoved ?? false, opening.metadataFile]);
    return getOrCreate(this.#stores, key, () => format.open(this.context, folder, opening));
  }
}
