import type { ChangeLog } from "../../table/feed.js";
import type { HistoryEntry, Snapshot, TableStore, VersionSelector } from "../../table/snapshot.js";
import type { Format } from "../format.js";
import { icebergChangeLog } from "./changes.js";
import { ManifestCache } from "./manifest-cache.js";
import { ancestry, MAIN_BRANCH, parseMetadata, type SnapshotRecord, textEntries } from "./metadata.js";
import { type MetadataFile, MetadataFolder } from "./metadata-folder.js";
import { firstMetadata } from "./metadata-updates.js";
import { IcebergSnapshot, type TableParts } from "./snapshot.js";
import { TablePaths } from "./table-paths.js";
import { TableState } from "./table-state.js";
import { writeLayout } from "./write-layout.js";

function historyEntry({ id, sequenceNumber, timestampMs, json }: SnapshotRecord): HistoryEntry {
  const { operation = "unknown", ...metrics } = Object.fromEntries(textEntries(json.summary));
  return {
    version: sequenceNumber,
    snapshotId: id,
    timestamp: new Date(timestampMs).toISOString(),
    operation,
    metrics,
  };
}

class IcebergStore implements TableStore {
  readonly format = "iceberg";
  readonly location: string;
  readonly branch: string;
  readonly #parts: TableParts;
  #newest: { readonly file: MetadataFile; readonly snapshot: Snapshot } | undefined;

  constructor(parts: TableParts) {
    this.location = parts.location;
    this.branch = parts.branch;
    this.#parts = parts;
  }

  get isPinned(): boolean {
    return this.#parts.folder.opening.metadataFile !== undefined;
  }

  onBranch(branch: string): TableStore {
    return branch === this.#parts.branch ? this : new IcebergStore({ ...this.#parts, branch });
  }

  async snapshot(at?: VersionSelector): Promise<Snapshot> {
    const file = await this.#parts.folder.newest();
    if (at) return new IcebergSnapshot(this.#parts, file, at);
    if (this.#newest?.file !== file)
      this.#newest = { file, snapshot: new IcebergSnapshot(this.#parts, file) };
    return this.#newest.snapshot;
  }

  async history(limit: number): Promise<HistoryEntry[]> {
    const { metadata } = await this.#parts.folder.newest();
    return ancestry(metadata, this.#parts.branch).slice(0, limit).map(historyEntry);
  }

  changeLog(): ChangeLog {
    return icebergChangeLog(this.#parts);
  }
}

export const iceberg: Format = {
  open(context, location, opening) {
    const { storage, ambient, parquet } = context;
    const folder = new MetadataFolder(storage, location, opening);
    const cache = new ManifestCache(context, (path) => folder.locate(path));
    return new IcebergStore({ location, branch: MAIN_BRANCH, folder, cache, ambient, parquet });
  },

  async create({ storage, ambient }, location, definition) {
    const json = firstMetadata(location, definition, ambient);
    // We create no table that we would then refuse.
    const metadata = parseMetadata(json);
    const state = new TableState(location, { location, metadata, paths: new TablePaths(location, metadata) });
    writeLayout(state, { operation: "DELETE", changesRows: true, mode: undefined });
    return new MetadataFolder(storage, location).create(json);
  },
};
