import type { HistoryEntry, Snapshot, TableStore, VersionSelector } from "../../table/snapshot.js";
import type { Format, FormatContext } from "../format.js";
import { ManifestCache } from "./manifest-cache.js";
import { ancestry, parseMetadata, type SnapshotRecord, textEntries } from "./metadata.js";
import { type MetadataFile, MetadataFolder } from "./metadata-folder.js";
import { firstMetadata } from "./metadata-updates.js";
import { IcebergSnapshot, type TableParts } from "./snapshot.js";
import { TableState } from "./table-state.js";
import { checkWritable } from "./write-layout.js";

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
  readonly #parts: TableParts;
  #newest: { readonly file: MetadataFile; readonly snapshot: Snapshot } | undefined;

  constructor(
    { storage, ambient }: FormatContext,
    readonly location: string,
  ) {
    this.#parts = {
      location,
      folder: new MetadataFolder(storage, location),
      cache: new ManifestCache(storage),
      ambient,
    };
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
    return ancestry(metadata).slice(0, limit).map(historyEntry);
  }
}

export const iceberg: Format = {
  open: (context, location) => new IcebergStore(context, location),

  async create({ storage, ambient }, location, definition) {
    const json = firstMetadata(location, definition, ambient);
    // We create no table that we would then refuse.
    checkWritable(new TableState(location, { location, metadata: parseMetadata(json) }), true);
    return new MetadataFolder(storage, location).create(json);
  },
};
