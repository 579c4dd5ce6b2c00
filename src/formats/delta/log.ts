import { InvalidInputError, isMissingFile, UnsupportedFeatureError } from "../../errors.js";
import { readIfPresent } from "../../storage/storage.js";
import { mapConcurrently } from "../../util/collections.js";
import { digestOf } from "../../util/digest.js";
import type { FormatContext } from "../format.js";
import { ExternalLogStoreGuard } from "./external-log-store.js";
import { isCatalogManaged } from "./features.js";
import { folderKeeper } from "./folder-keeper.js";
import {
  commitLocation,
  lastCheckpointHint,
  listLog,
  type LogEntry,
  type LogListing,
  readEntry,
  versionRange,
  withTail,
} from "./log-files.js";
import type { LogKeeper, Maintenance } from "./log-keeper.js";
import { type LogState, Replay } from "./log-state.js";
import { readCheckpoint } from "./read-checkpoint.js";

const ENTRIES_PER_BATCH = 64;
/** Past this many entries, a checkpoint is the shorter way than catching up from the cached state. */
const MAX_CATCH_UP_ENTRIES = 200;
/** Up to here, listing the whole log costs about as much as listing its end, and shows an external log store too. */
const SHORT_LOG_NAMES = 100;

/** Loads the states of one table, and keeps the newest so that the next load reads only what is new. */
export class DeltaLog {
  readonly externalStore: ExternalLogStoreGuard;
  #cached: LogState | undefined;
  #isShort = false;
  #hasTail = false;
  /** By version: the commits that may not be in the folder yet. */
  readonly #staged = new Map<number, string>();

  constructor(
    readonly context: FormatContext,
    readonly root: string,
    readonly keeper: LogKeeper = folderKeeper(context.storage),
  ) {
    this.externalStore = new ExternalLogStoreGuard(context.storage, root);
  }

  /** What errors call the table. */
  get label(): string {
    return this.keeper.name ?? this.root;
  }

  async list(): Promise<LogListing> {
    const listing = await this.#listFrom(undefined);
    this.#isShort = listing.nameCount <= SHORT_LOG_NAMES;
    if (listing.newest >= 0) return listing;
    throw new InvalidInputError("TABLE_NOT_FOUND", `There is no Delta table at ${this.root}`);
  }

  assertAllowed(work: "write" | Maintenance): void {
    const refusal = this.keeper.refusalOf(work);
    if (refusal) throw refusal;
  }

  async newest(): Promise<LogState> {
    const load = async (): Promise<LogState> => {
      const listing = await this.list();
      const state = await this.#load(listing, listing.newest);
      this.externalStore.noteListing(listing);
      return state;
    };
    this.#cached = await this.#loadRecent()
      .then((state) => state ?? load())
      .catch((error: unknown) => {
        // Clean-up may have deleted a listed file, in which case a new listing has a newer checkpoint.
        if (isMissingFile(error)) return load();
        throw error;
      });
    return this.#cached;
  }

  async at(version: number): Promise<LogState> {
    const isRecent = version >= (this.#cached?.version ?? Infinity);
    const recent = isRecent ? await this.#loadRecent(version).catch(() => undefined) : undefined;
    if (recent) return recent;
    const listing = await this.list();
    const notFound = (reason: string): InvalidInputError =>
      new InvalidInputError("VERSION_NOT_FOUND", `${this.label} has no version ${version}: ${reason}`);
    if (!Number.isInteger(version) || version < 0 || version > listing.newest) {
      throw notFound(`its newest is ${listing.newest}`);
    }
    const firstNeeded =
      (listing.checkpoints.findLast((found) => found.version <= version)?.version ?? -1) + 1;
    if (
      version < listing.newest &&
      firstNeeded <= version &&
      firstNeeded < (listing.commits[0] ?? Infinity)
    ) {
      throw notFound("its log entries have been cleaned up");
    }
    return this.#load(listing, version);
  }

  /** Whether the log still has the entry that the state ends with, and not a namesake in a table made anew. */
  async holds({ version, entryDigest }: LogState): Promise<boolean> {
    const bytes = await readIfPresent(this.context.storage, this.#locationOf(version));
    return bytes !== undefined && digestOf(bytes) === entryDigest;
  }

  entry(version: number): Promise<LogEntry> {
    return readEntry(this.context.storage, this.#locationOf(version), version);
  }

  /** A vacuum, ours or another engine's, may have taken it. */
  entryUnlessGone(version: number): Promise<LogEntry | undefined> {
    return this.entry(version).catch((error: unknown) => {
      if (isMissingFile(error)) return undefined;
      throw error;
    });
  }

  /** Reads by number and not from the listing, which can miss a file that appears while it is taken. */
  async *entryBatches(first: number, last: number, batchSize: number): AsyncGenerator<LogEntry[]> {
    for (let start = first; start <= last; start += batchSize) {
      const versions = versionRange(start, Math.min(last, start + batchSize - 1));
      yield await mapConcurrently(versions, (version) => this.entry(version));
    }
  }

  #locationOf(version: number): string {
    return this.#staged.get(version) ?? commitLocation(this.root, version);
  }

  async #listFrom(from: number | undefined): Promise<LogListing> {
    // The catalog first, since what it no longer lists is in the folder by then.
    const tail = await this.keeper.tail();
    const listing = await listLog(this.context.storage, this.root, from);
    this.#hasTail = tail !== undefined;
    if (!tail) return listing;
    // Not replaced whole, since an overlapping call may know of later ones.
    for (const version of this.#staged.keys()) if (version <= tail.newest) this.#staged.delete(version);
    for (const [version, location] of tail.staged) this.#staged.set(version, location);
    return withTail(listing, tail);
  }

  /** A remote log lists a thousand names at a time, so this tries with its end alone. */
  async #loadRecent(wanted?: number): Promise<LogState | undefined> {
    const { storage } = this.context;
    if (this.#isShort || !storage.remoteFor?.(this.root)) return undefined;
    const cached = this.#cached;
    const from = cached?.version ?? (await lastCheckpointHint(storage, this.root));
    if (from === undefined) return undefined;
    const listing = await this.#listFrom(from);
    const hasStart = listing.checkpoints.length > 0 || listing.commits[0] === cached?.version;
    const version = wanted ?? listing.newest;
    return hasStart && from <= version && version <= listing.newest
      ? this.#load(listing, version)
      : undefined;
  }

  async #load(listing: LogListing, version: number): Promise<LogState> {
    const state = await this.#replay(listing, version);
    if (this.#hasTail || !isCatalogManaged(state.protocol)) return state;
    throw new UnsupportedFeatureError(
      `The Delta table at ${this.root} has the feature catalogManaged, so its folder may lack commits. Opening it by its path is not supported: open it by its name in its catalog`,
    );
  }

  async #replay(listing: LogListing, version: number): Promise<LogState> {
    const checkpoint = listing.checkpoints.findLast((found) => found.version <= version);
    const cached = this.#cached;
    if (cached && cached.version <= version) {
      const skippable = (checkpoint?.version ?? -1) - cached.version;
      const isBridged =
        skippable <= 0 ||
        (skippable <= MAX_CATCH_UP_ENTRIES &&
          listing.commits[listing.commits.indexOf(cached.version) + skippable] === checkpoint?.version);
      if (isBridged && (await this.holds(cached))) {
        if (cached.version === version) return cached;
        return this.#replayEntries(new Replay(this.root, cached), cached.version + 1, version);
      }
    }
    this.externalStore.noteCommits();
    const replay = new Replay(this.root);
    if (!checkpoint) return this.#replayEntries(replay, 0, version);
    for (const part of await readCheckpoint(this.context, this.root, checkpoint)) {
      replay.apply(part.location, part.actions);
    }
    if (checkpoint.version < version) return this.#replayEntries(replay, checkpoint.version + 1, version);
    return replay.finish(version, listing.commits.includes(version) ? await this.entry(version) : undefined);
  }

  async #replayEntries(replay: Replay, first: number, last: number): Promise<LogState> {
    let entries: LogEntry[] = [];
    for await (entries of this.entryBatches(first, last, ENTRIES_PER_BATCH)) {
      this.externalStore.noteCommits(entries);
      for (const entry of entries) replay.apply(entry.location, entry.actions);
    }
    return replay.finish(last, entries.at(-1));
  }
}
