import { uriOf } from "../../storage/locations.js";
import type { HistoryEntry, Snapshot, TableStore } from "../../table/snapshot.js";
import type { Format, FormatContext } from "../format.js";
import { writeLayout } from "./commit/write-layout.js";
import { checkEncryptable, encryptionOf, refuseKeyIndex } from "./encryption/settings.js";
import { icebergChangeLog } from "./history/changes.js";
import { TABLE_FILE } from "./history/orphans.js";
import { ManifestCache } from "./manifests/manifest-cache.js";
import {
  ancestry,
  MAIN_BRANCH,
  type MetadataJson,
  parseMetadata,
  type SnapshotRecord,
  textEntries,
} from "./metadata/metadata.js";
import type { MetadataFile, MetadataKeeper } from "./metadata/metadata-file.js";
import { MetadataFolder } from "./metadata/metadata-folder.js";
import { firstMetadata } from "./metadata/metadata-updates.js";
import { TablePaths } from "./metadata/table-paths.js";
import { checkNewProperties } from "./metadata/table-properties.js";
import { TableState } from "./metadata/table-state.js";
import { unbornKeeper } from "./metadata/unborn.js";
import { icebergSnapshot, type TableParts } from "./snapshot.js";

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

function branchStore(table: TableParts): TableStore {
  const { keeper, branch } = table;
  let newest: { readonly file: MetadataFile; readonly snapshot: Snapshot } | undefined;
  const store: TableStore = {
    format: "iceberg",
    branch,
    name: keeper.name,
    isPinned: keeper.isPinned,
    // A catalog may move the table.
    get location() {
      return keeper.location;
    },
    onBranch: (name) => (name === branch ? store : branchStore({ ...table, branch: name })),
    async snapshot(at) {
      const file = await keeper.newest();
      if (at) return icebergSnapshot(table, file, at);
      if (newest?.file !== file) newest = { file, snapshot: icebergSnapshot(table, file) };
      return newest.snapshot;
    },
    async history(limit) {
      const { metadata } = await keeper.newest();
      return ancestry(metadata, branch).slice(0, limit).map(historyEntry);
    },
    changeLog: () => icebergChangeLog(table),
  };
  return store;
}

export function icebergStore(context: FormatContext, keeper: MetadataKeeper): TableStore {
  const cache = new ManifestCache(context, (path) => keeper.locate(path));
  return branchStore({ ...context, branch: MAIN_BRANCH, keeper, cache });
}

/** We create no table that we would then refuse. */
export async function checkNewTable(
  { kms }: FormatContext,
  location: string,
  json: MetadataJson,
  name = location,
): Promise<void> {
  const metadata = parseMetadata(json);
  const state = new TableState({ location, metadata, paths: new TablePaths(location, metadata) });
  checkNewProperties(metadata.properties);
  writeLayout(state, { operation: "DELETE", changesRows: true, mode: undefined });
  checkEncryptable(name, metadata, kms);
  refuseKeyIndex(metadata.properties);
  // The master key can never be changed, so a misspelt one must show now.
  const encryption = encryptionOf(metadata.properties);
  if (encryption) await kms?.newKey(encryption.keyBytes, encryption.masterKeyId, `encrypt ${name}`);
}

export const iceberg: Format = {
  open: (context, location, opening) =>
    icebergStore(context, new MetadataFolder(context.storage, location, opening)),

  mayBeOrphan: (path) => TABLE_FILE.test(path),

  async create(context, location, definition, uri = uriOf(location), load) {
    const json = firstMetadata(uri, definition, context.ambient);
    await checkNewTable(context, location, json);
    const folder = new MetadataFolder(context.storage, location);
    if (!load) return folder.create(json);
    const staged = { metadata: parseMetadata(json), publish: (first: MetadataJson) => folder.create(first) };
    folder.checkWritable(staged.metadata);
    await load(icebergStore(context, unbornKeeper(context.storage, location, undefined, staged)));
    return true;
  },
};
