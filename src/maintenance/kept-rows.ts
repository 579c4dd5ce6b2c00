// Every row that a table's kept versions store, as one state, so that a condition can be tried on them all at once.
import { isDeepStrictEqual } from "node:util";
import { ConflictError, InvalidInputError, UnsupportedFeatureError } from "../errors.js";
import type { Storage } from "../storage/storage.js";
import type { FeedCommit } from "../table/feed.js";
import { filterBySummary } from "../table/file-groups.js";
import { type DataFile, hasDeletes } from "../table/files.js";
import { pinnedAt } from "../table/pinned.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { withStrayValues } from "./stray-values.js";

/** Undefined if it brings values that are in no row. A compaction brings nothing new. */
function filesBroughtBy({ content }: FeedCommit): readonly DataFile[] | undefined {
  if (content.kind === "recorded") return content.files;
  const namesValues = ({ deleteFiles }: DataFile): boolean => deleteFiles.some((file) => file.equalityFields);
  if (content.files.some(({ after }) => after && namesValues(after))) return undefined;
  return content.files.flatMap(({ before, after }) => (after && !before ? after : []));
}

async function keptFiles(
  store: TableStore,
  oldest: Snapshot,
  newest: Snapshot,
): Promise<DataFile[] | undefined> {
  const files = new Map((await oldest.listFiles()).files.map((file) => [file.path, file]));
  if (oldest.version === newest.version) return [...files.values()];
  const timeline = await store.changeLog().timeline();
  for await (const commit of (await timeline.commitRange(oldest.version + 1, newest.version)).commits) {
    const brought = filesBroughtBy(commit);
    if (!brought) return undefined;
    for (const file of brought) if (!files.has(file.path)) files.set(file.path, file);
  }
  return [...files.values()];
}

function withFiles(snapshot: Snapshot, all: readonly DataFile[]): Snapshot {
  return {
    ...snapshot,
    listFiles: async (filter) => ({
      files: await filterBySummary(filter, all, (file) => file),
      total: all.length,
    }),
  };
}

function isBrokenHistory(error: unknown): boolean {
  return [InvalidInputError, ConflictError, UnsupportedFeatureError].some((kind) => error instanceof kind);
}

/** For dry runs only. Undefined if the versions may hold values that no condition would find, such as hidden rows. */
export async function keptRows(
  storage: Storage,
  store: TableStore,
  oldestVersion: number,
  signal: AbortSignal | undefined,
): Promise<TableStore | undefined> {
  try {
    const [oldest, newest] = [await store.snapshot({ version: oldestVersion }), await store.snapshot()];
    const keepsColumns = isDeepStrictEqual(oldest.schema, newest.schema.slice(0, oldest.schema.length));
    if (!keepsColumns || (await oldest.remnants()).length > 0) return undefined;
    const files = await keptFiles(store, oldest, newest);
    if (!files || files.some(hasDeletes)) return undefined;
    const stray = await withStrayValues(storage, newest, files, signal);
    return stray.length > 0 ? undefined : pinnedAt(store, withFiles(newest, files));
  } catch (error) {
    if (isBrokenHistory(error)) return undefined;
    throw error;
  }
}
