// A table whose newest version a catalog knows.
import { InvalidInputError, isMissingFile, present, UnsupportedFeatureError } from "../../errors.js";
import type { FormatContext } from "../../formats/format.js";
import { evidenceFromManifests } from "../../formats/iceberg/commit/commit-status.js";
import { metadataFolder } from "../../formats/iceberg/commit/write-layout.js";
import { ManifestCache } from "../../formats/iceberg/manifests/manifest-cache.js";
import {
  headOf,
  type MetadataJson,
  metadataLog,
  parseMetadata,
  type TableMetadata,
} from "../../formats/iceberg/metadata/metadata.js";
import type { MetadataFile, MetadataKeeper } from "../../formats/iceberg/metadata/metadata-file.js";
import { writeSettings } from "../../formats/iceberg/metadata/settings.js";
import { TablePaths } from "../../formats/iceberg/metadata/table-paths.js";
import { METADATA_NAME } from "../../formats/two-formats.js";
import { storageLocation } from "../../storage/locations.js";
import { OwnedFiles } from "../../storage/owned-files.js";
import type { CommitOutcome } from "../../table/change-set.js";
import { mapConcurrently } from "../../util/collections.js";
import type { TableName } from "../catalog.js";
import type { CatalogClient, LoadedTable } from "./client.js";
import { settle } from "./settle.js";
import { Grants } from "../grants.js";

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
    this.#grants = new Grants(context.storage, name, () => this.load(true));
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
    for (let missed: string | undefined; ;) {
      const loaded = await this.client.load(this.table, renews);
      if (!loaded) return undefined;
      try {
        const file = this.#lastSeen?.digest === loaded.digest ? this.#lastSeen : await this.#read(loaded);
        const { location, properties } = file.metadata;
        const folders = [location, properties.get("write.data.path"), properties.get("write.metadata.path")];
        if (loaded.storageConfig) this.#grants.update(folders, loaded.storageConfig);
        return (this.#lastSeen = file);
      } catch (error) {
        // Another writer's clean-up may have taken the file since the catalog named it.
        if (!isMissingFile(error) || loaded.digest === missed) throw error;
        missed = loaded.digest;
      }
    }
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
      const cache = new ManifestCache(this.context, (path) => this.locate(path));
      const verdict = await settle({
        proposal,
        base,
        next,
        load: () => this.load(),
        searchManifests: (ours, newest) => evidenceFromManifests(ours, newest, cache),
      });
      if (verdict.status === "lost") return { status: "lost" };
      files.release();
      if (verdict.status === "unknown") return verdict;
      // A REST catalog writes its metadata files itself, and deletes them too.
      if (proposal.path !== undefined) await this.#cleanUp(base, next).catch(() => undefined);
      const head = headOf(next, branch);
      const { bytesWritten } = files;
      return { status: "committed", version: head?.sequenceNumber ?? 0, snapshotId: head?.id, bytesWritten };
    } finally {
      await files.discard();
    }
  }

  /** Deletes the metadata files that have just left the log. Their names are never used again, so any order will do. */
  async #cleanUp(base: MetadataFile, next: TableMetadata): Promise<void> {
    if (!writeSettings(next.properties).deletesOldMetadata) return;
    const { storage } = this.context;
    const kept = new Set(metadataLog(next).map(({ path }) => path));
    // The log of a table that was registered from a copy still names the original's files.
    const folders = [base.paths.folder, metadataFolder(base)];
    const dropped = metadataLog(base.metadata)
      .filter(({ path }) => !kept.has(path) && METADATA_NAME.test(path))
      .map(({ path }) => base.paths.locate(path));
    await mapConcurrently(dropped, async (location) => {
      const isOwn = !location.includes("/../") && folders.some((folder) => location.startsWith(`${folder}/`));
      if (isOwn) await storage.remove(location);
    });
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
