// The log's entries, as a change feed sees them.
import { InvalidInputError } from "../../errors.js";
import { changesExpired, type FeedCommit, tableReplaced, versionRolledBack } from "../../table/feed.js";
import type { ChangeLog, CommitRange, Timeline } from "../../table/snapshot.js";
import type { CommitSelector } from "../../table/versions.js";
import { contentOf } from "./changes-files.js";
import { assertReadableAs } from "./changes-shape.js";
import { assertReadable } from "./features.js";
import { commitTime, findVersionAtTime, noSnapshotIds } from "./history.js";
import type { DeltaLog } from "./log.js";
import type { LogEntry } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { vacuumFloor } from "./marks.js";
import { readShape, type TableShape } from "./table-shape.js";

const ENTRIES_PER_BATCH = 16;

/** The last commit that was given, from which the next follows without a replay of the log. */
interface FeedCursor {
  readonly version: number;
  readonly shape: TableShape;
  readonly timestampMs: number;
}

function shapeAfter(shape: TableShape, { actions, location }: LogEntry): TableShape {
  const protocol = actions.findLast((action) => action.protocol)?.protocol;
  const metadata = actions.findLast((action) => action.metaData)?.metaData;
  if (!protocol && !metadata) return shape;
  const logged = { action: metadata ?? shape.metadata, source: location };
  return readShape({ root: shape.root, protocol: protocol ?? shape.protocol, metadata: logged });
}

export class DeltaChangeLog implements ChangeLog {
  #seen: LogState | undefined;
  #cursor: FeedCursor | undefined;

  constructor(private readonly log: DeltaLog) {}

  async timeline(): Promise<Timeline> {
    const newest = await this.log.newest();
    assertReadable(newest.protocol);
    if (this.#seen && this.#seen !== newest) await this.#assertStands(this.#seen);
    this.#seen = newest;
    const versionAt = (timestampMs: number): Promise<number | undefined> =>
      findVersionAtTime(this.log, newest, timestampMs);
    return {
      newest: newest.version,
      firstFrom: async (from: CommitSelector): Promise<number> => {
        if ("snapshotId" in from) throw noSnapshotIds();
        if ("version" in from) return from.version;
        const before = await versionAt(from.timestampMs - 1);
        // With no commit before the time, cleaned ones may lie after it.
        return before === undefined ? ((await versionAt(from.timestampMs)) ?? 0) : before + 1;
      },
      lastUpTo: async (to: CommitSelector): Promise<number> => {
        if ("snapshotId" in to) throw noSnapshotIds();
        return "version" in to ? to.version : ((await versionAt(to.timestampMs)) ?? -1);
      },
      commitRange: async (first: number, last: number): Promise<CommitRange> => {
        const floor = vacuumFloor(newest);
        if (floor > 0 && first <= floor && (first <= last || last < 0))
          throw changesExpired(
            this.log.label,
            `from version ${first}`,
            `vacuum has kept only those after version ${floor}`,
          );
        if (last < 0 && first <= newest.version) await this.#stateAt(first, first);
        const end = last < first || last === newest.version ? newest : await this.#stateAt(last, first);
        const layout = readShape(end);
        return {
          layout,
          key: layout.key.map(({ name }) => name),
          commits: this.#commits(first, last, end, newest),
        };
      },
    };
  }

  async *#commits(first: number, last: number, end: LogState, newest: LogState): AsyncGenerator<FeedCommit> {
    const target = readShape(end);
    for await (const entry of this.#entries(first, last, end)) {
      const { version } = entry;
      const previous = this.#cursor?.version === version - 1 ? this.#cursor : undefined;
      const shape = previous
        ? shapeAfter(previous.shape, entry)
        : readShape(version === end.version ? end : await this.#stateAt(version, version));
      const stateBefore = (): Promise<LogState> => this.#stateAt(version - 1, version);
      const content = await contentOf(entry, { target, shape, stateBefore });
      if (content.files.length > 0) assertReadableAs(target, shape, version);
      const readsOldFiles = content.kind === "derived" && content.files.some(({ before }) => before);
      if (readsOldFiles && entry.actions.some((action) => action.metaData))
        assertReadableAs(target, previous?.shape ?? readShape(await stateBefore()), version - 1);
      const timestampMs = await commitTime(this.log, newest, entry, previous?.timestampMs);
      this.#cursor = { version, shape, timestampMs };
      yield { version, snapshotId: undefined, timestampMs, content };
    }
  }

  async *#entries(first: number, last: number, end: LogState): AsyncGenerator<LogEntry> {
    for await (const entries of this.log.entryBatches(first, last, ENTRIES_PER_BATCH)) {
      // Entries are read by number, and a table made anew has the same numbers.
      await this.#assertStands(end);
      yield* entries;
    }
  }

  async #assertStands(state: LogState): Promise<void> {
    const { log } = this;
    if (await log.holds(state)) return;
    const newest = await log.newest();
    if (newest.metadata.action.id !== state.metadata.action.id) throw tableReplaced(log.root);
    const isOverwritten =
      state.entryDigest !== undefined && (await log.list()).commits.includes(state.version);
    if (newest.version < state.version || isOverwritten) throw versionRolledBack(log.root, state.version);
  }

  async #stateAt(version: number, neededBy: number): Promise<LogState> {
    return this.log.at(version).catch((error: unknown) => {
      if (!(error instanceof InvalidInputError && error.code === "VERSION_NOT_FOUND")) throw error;
      throw changesExpired(
        this.log.label,
        `from version ${neededBy}`,
        "its log entries have been cleaned up",
      );
    });
  }
}
