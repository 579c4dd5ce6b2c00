// Delta keeps a run of its newest versions. The oldest of them is the floor.
import { decoding, InvalidInputError } from "../../errors.js";
import { storageLocation } from "../../storage/locations.js";
import type { Expiry, Inventory, Retention, StoredFile } from "../../table/expiry.js";
import { mapConcurrently } from "../../util/collections.js";
import type { FileAction, RemoveFile } from "./actions.js";
import { type CommitBase, commitEntry } from "./commit.js";
import { describeCommit } from "./commit-info.js";
import { vectorPlace } from "./deletion-vectors.js";
import { matchesWriterLayout } from "./file-layout.js";
import { findVersionAtTime } from "./history.js";
import { oldLogFiles } from "./log-expiry.js";
import { commitInfoOf, type LogEntry, logFolder, type LogListing, versionRange } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { floorAction, sweptUntilAction, sweptUntilMs, vacuumFloor } from "./marks.js";
import { resolvePath } from "./paths.js";
import { tombstoneRetentionMs } from "./settings.js";
import { writeLayout } from "./write-rules.js";

const OPERATION = "VACUUM";

function locationsOf(root: string, actions: readonly FileAction[]): string[] {
  return decoding(logFolder(root), () =>
    actions.flatMap(({ path, deletionVector }) => {
      const content = deletionVector ? vectorPlace(root, deletionVector, root).content : {};
      return [
        storageLocation(resolvePath(root, path)),
        ...("location" in content ? [String(content.location)] : []),
      ];
    }),
  );
}

function actionsIn(entries: (LogEntry | undefined)[], ...kinds: ("add" | "remove" | "cdc")[]): FileAction[] {
  const actions = entries.flatMap((entry) => entry?.actions ?? []);
  return actions.flatMap((action) => kinds.flatMap((kind) => action[kind] ?? []));
}

/** The oldest version that the log can still rebuild. */
function oldestReadable({ commits, checkpoints, newest }: LogListing): number {
  const [first = Infinity] = commits;
  return first === 0 ? 0 : (checkpoints.find(({ version }) => version >= first - 1)?.version ?? newest);
}

/** `floor` is the oldest version that is kept, and `oldFloor` the one that was until now. */
async function inventoryOf(
  { log, state }: CommitBase,
  floor: LogState,
  oldFloor: number,
  { nowMs, retainMs }: { readonly nowMs: number; readonly retainMs: number },
): Promise<Inventory> {
  const kept = await mapConcurrently(versionRange(floor.version + 1, state.version), (version) =>
    log.entry(version),
  );
  const expired = await mapConcurrently(versionRange(oldFloor, floor.version), (version) =>
    log.entryUnlessGone(version),
  );
  const tombstones = [...floor.tombstones.values()];
  // Where the log is shorter than the retention, a reader of a cleaned version may still be at work.
  const recent = tombstones.filter(
    ({ deletionTimestamp }) => retainMs > 0 && (deletionTimestamp ?? 0) > nowMs - retainMs,
  );
  const live = [floor, state].flatMap(({ files }) => Array.from(files.values(), ({ action }) => action));
  return {
    needed: new Set(
      locationsOf(state.root, [...live, ...recent, ...actionsIn(kept, "add", "remove", "cdc")]),
    ),
    expired: new Set(locationsOf(state.root, [...tombstones, ...actionsIn(expired, "remove", "cdc")])),
    sideFiles: locationsOf(state.root, actionsIn(kept, "cdc")),
  };
}

/** The first removal before `limitMs` of a file that is still there, and that nothing later refers to. Its vacuum must have been cut off. */
function firstUnswept(
  { root, files, tombstones }: LogState,
  limitMs: number,
  stored: readonly StoredFile[],
): number {
  const left = new Set(stored.map(({ location }) => location));
  const timeOf = ({ deletionTimestamp }: RemoveFile): number => deletionTimestamp ?? Infinity;
  const isEarly = (removal: RemoveFile): boolean => timeOf(removal) < limitMs;
  const removals = [...tombstones.values()];
  const later = [
    ...Array.from(files.values(), ({ action }) => action),
    ...removals.filter((removal) => !isEarly(removal)),
  ];
  for (const location of locationsOf(root, later)) left.delete(location);
  return removals
    .filter(
      (removal) => isEarly(removal) && locationsOf(root, [removal]).some((location) => left.has(location)),
    )
    .reduce((first, removal) => Math.min(first, timeOf(removal)), limitMs);
}

/** When the floor of the vacuum before was committed. */
async function timeOfOldFloor(base: CommitBase): Promise<number> {
  const floor = vacuumFloor(base.state);
  if (floor === 0) return 0;
  const entry = await base.log.entryUnlessGone(floor);
  const timestamp = entry && commitInfoOf(entry).timestamp;
  return Number.isSafeInteger(timestamp) ? (timestamp as number) : 0;
}

export async function planExpiry(base: CommitBase, retention: Retention): Promise<Expiry> {
  const { log, state, shape } = base;
  log.assertAllowed("vacuum");
  writeLayout(shape, { operation: "COMPACT", changesRows: false, mode: undefined });
  const { nowMs, versions, retainMs = tombstoneRetentionMs(shape.properties) } = retention;
  const listing = await log.list();
  if (listing.newest < state.version)
    throw new InvalidInputError("TABLE_NOT_FOUND", `There is no Delta table at ${state.root}`);
  // Also where there is nothing to commit: such a store may hold a version whose files would pass for orphans.
  log.externalStore.noteListing(listing);
  await log.externalStore.assertAbsent();
  const byTime =
    retainMs === 0 ? state.version : ((await findVersionAtTime(log, state, nowMs - retainMs)) ?? 0);
  const before = Math.min(state.version, Math.max(vacuumFloor(state), oldestReadable(listing)));
  const now = Math.max(before, Math.min(byTime, state.version - versions + 1));
  const floorState = async (): Promise<LogState> => (now === state.version ? state : log.at(now));
  const expiry: Expiry = {
    refs: [],
    expiredVersions: now - before,
    keptVersions: state.version - now,
    commit: undefined,
    inventory: async () => inventoryOf(base, await floorState(), before, { nowMs, retainMs }),
    mayBeOrphan: (path) => matchesWriterLayout(shape, path),
    isVersionFile: (location, [root = ""]) => location.startsWith(`${root}/_delta_log/`),
    oldMetadata: (stored, agedBeforeMs, isDryRun) =>
      oldLogFiles(base, { listing, floor: now, floorState, retention, stored, agedBeforeMs, isDryRun }),
  };
  // Otherwise each vacuum would commit, only to expire the commit of the one before.
  const isIdle =
    now === before || (now === before + 1 && commitInfoOf(await log.entry(now)).operation === OPERATION);
  if (isIdle) return expiry;
  const dueMs = Math.min(await timeOfOldFloor(base), Math.floor(nowMs - retainMs));
  const sweptMs = dueMs > sweptUntilMs(state) ? firstUnswept(state, dueMs, retention.stored) : 0;
  const commit: Expiry["commit"] = (commitId) => {
    const info = describeCommit(OPERATION, commitId, state.version, { numExpiredVersions: now - before });
    const timeMs = log.context.ambient.nowMs();
    const swept = sweptMs > sweptUntilMs(state) ? [sweptUntilAction(sweptMs, timeMs)] : [];
    return commitEntry(base, timeMs, {
      info,
      actions: [floorAction(now, timeMs), ...swept],
      keepsRowIds: true,
    });
  };
  return { ...expiry, commit };
}
