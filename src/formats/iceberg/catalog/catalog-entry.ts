// A table whose newest version a catalog knows.
import { InvalidInputError, present, UnsupportedFeatureError } from "../../../errors.js";
import { storageLocation } from "../../../storage/locations.js";
import { OwnedFiles } from "../../../storage/owned-files.js";
import type { CommitOutcome } from "../../../table/change-set.js";
import type { TableName } from "../../catalog.js";
import type { FormatContext } from "../../format.js";
import { headOf, type MetadataJson, parseMetadata } from "../metadata.js";
import type { MetadataFile, MetadataKeeper } from "../metadata-file.js";
import { TablePaths } from "../table-paths.js";
import type { CatalogClient, LoadedTable } from "./client.js";
import { settle } from "./settle.js";
import { Grants } from "./storage-config.js";

export class CatalogEntry implements MetadataKeeper {
  readonly isPinned = false;
  readonly #grants: Grants;
  #lastSeen: MetadataFile | undefined;

  constructor(
    private readonly context: FormatContext,
    private readonly client: CatalogClient,
    private readonly table: TableName,
    readonly name: string,
  ) {
    this.#grants = new Grants(context.storage, () => this.load(true));
  }

  get location(): string {
    return present(this.#lastSeen).paths.folder;
  }

  locate(recorded: string): string {
    return present(this.#lastSeen).paths.locate(recorded);
  }

  checkWritable(): void {
    // The catalog says so itself, when it is asked to commit.
  }

  /** Undefined if the catalog has no such table. */
  async load(renews = false): Promise<MetadataFile | undefined> {
    const loaded = await this.client.load(this.table, renews);
    if (!loaded) return undefined;
    const file = this.#lastSeen?.digest === loaded.digest ? this.#lastSeen : await this.#read(loaded);
    if (loaded.storageConfig) this.#grants.update(file, loaded.storageConfig);
    return (this.#lastSeen = file);
  }

  async newest(): Promise<MetadataFile> {
    const file = await this.load();
    if (file) return file;
    throw new InvalidInputError("TABLE_NOT_FOUND", `There is no table ${this.name}`);
  }

  async swap(
    base: MetadataFile,
    branch: string,
    prepare: (files: OwnedFiles) => Promise<MetadataJson>,
  ): Promise<CommitOutcome> {
    const files = new OwnedFiles(this.context.storage);
    try {
      const next = parseMetadata(await prepare(files));
      const proposal = await this.client.propose(this.table, base, next, files);
      const verdict = await settle({ proposal, base, next, load: () => this.load() });
      if (verdict.status === "lost") return { status: "lost" };
      files.release();
      if (verdict.status === "unknown") return verdict;
      const head = headOf(next, branch);
      const { bytesWritten } = files;
      return { status: "committed", version: head?.sequenceNumber ?? 0, snapshotId: head?.id, bytesWritten };
    } finally {
      await files.discard();
    }
  }

  async #read(loaded: LoadedTable): Promise<MetadataFile> {
    const { path, digest } = loaded;
    const metadata = await loaded.read();
    if (metadata.location === undefined)
      throw new UnsupportedFeatureError(
        `A table that records no location is not supported in a catalog: ${this.name}`,
      );
    const paths = new TablePaths(storageLocation(metadata.location), metadata);
    const number = Number(/\/v?(\d+)[-.][^/]*$/.exec(path ?? "")?.[1] ?? -1);
    return { location: path ?? this.name, path: path ?? "", number, digest, metadata, paths };
  }
}
