import type { KeyService } from "../kms/key-service.js";
import type { Storage } from "../storage/storage.js";
import type { Check, TableDefinition } from "../table/definition.js";
import type { ParquetCodec } from "../table/parquet-codec.js";
import type { FirstLoad, TableStore } from "../table/snapshot.js";
import type { Ambient } from "../util/ambient.js";

/** All that a format borrows from outside. */
export interface FormatContext {
  readonly storage: Storage;
  readonly ambient: Ambient;
  readonly parquet: ParquetCodec;
  readonly kms?: KeyService;
}

export interface OpenOptions {
  /** Whether a table's files are taken from its folder, though it records another location. */
  readonly allowMoved?: boolean;
  /** The name of the metadata file at which the table is to stay, read-only. */
  readonly metadataFile?: string;
}

/** The way into a table format. Locations are canonical. */
export interface Format {
  /** Reads nothing yet. The store caches what is immutable, and is safe for overlapping calls. */
  open(context: FormatContext, location: string, opening?: OpenOptions): TableStore;
  /** Whether vacuum deletes such a file, if no version refers to it. The path is relative to the table's folder. */
  mayBeOrphan(path: string): boolean;
  /** The constraints among a table's properties, in a format that stores them there. */
  checksAmong?(properties: ReadonlyMap<string, string>): Check[];
  /**
   * Commits an empty table at version 0, or leaves the first commit to `load`. Returns false if another writer made one
   * first. `uri` is how it records its location.
   */
  create(
    context: FormatContext,
    location: string,
    definition: TableDefinition,
    uri?: string,
    load?: FirstLoad,
  ): Promise<boolean>;
}
