// Erasing rows for good: delete, purge, expire, and check.
import { compact } from "../maintenance/compact.js";
import { keptRows } from "../maintenance/kept-rows.js";
import { WHEN_AGED, WITHOUT_RETENTION } from "../maintenance/leftovers.js";
import type { EraseResult, Leftover } from "../maintenance/types.js";
import { vacuum } from "../maintenance/vacuum.js";
import { filteredStatement } from "../sql/shapes.js";
import { actingFor } from "../storage/storage.js";
import { orphanGraceMs } from "../table/expiry.js";
import type { HistoryEntry, TableStore } from "../table/snapshot.js";
import { durationMsOf } from "../util/durations.js";
import type { Runner } from "./runner.js";
import type { EraseOptions } from "./types/writing.js";

/** Storage and this machine may not agree on the time. */
const CLOCK_SKEW_MS = 15 * 60_000;
const EVERY_VERSION = 2 ** 32;

/** These are about the kept versions, so they are harmless once those are known to hold none of the rows. */
const OF_KEPT_VERSIONS = new Set(["versions", "deletedRows", "strayValues", "remnants", "sideFiles"]);

/** No version is retained here, so those that stay are a branch's or a tag's. */
function withoutVacuumAdvice(leftover: Leftover): Leftover {
  const message = leftover.message
    .replace(
      WHEN_AGED,
      'erase again later, or stop all writers and set orphanGrace to "0" (--orphan-grace 0)',
    )
    .replace(WITHOUT_RETENTION, "a branch, a tag or the table's own settings keep them");
  return { ...leftover, message };
}

class Erasure {
  constructor(
    private readonly runner: Runner,
    private readonly store: TableStore,
    private readonly options: EraseOptions,
  ) {}

  async run(): Promise<EraseResult> {
    const { runner, store } = this;
    const { dryRun, orphanGrace, signal, executor, onProgress } = this.options;
    const { deleted, version: before } = await this.#delete(store, this.options);
    const kept = await this.#track(() => this.#keptVersions());
    // Expiring versions that hold none of the rows would only lose them, and start the wait for the log anew.
    const cleanSince = deleted === 0 ? await this.#oldestIfClean(kept) : undefined;
    if (dryRun) {
      const versionsExpired = cleanSince ? 0 : Math.max(0, kept.length - Number(deleted === 0));
      return { version: before, deleted, versionsExpired, isErased: false, rowsLeft: deleted, leftovers: [] };
    }
    if (!cleanSince)
      await this.#track(() => compact(runner.services, store, { purge: true, signal, executor, onProgress }));
    const request = { retain: "0", retainVersions: cleanSince ? EVERY_VERSION : 1, orphanGrace, signal };
    const swept = await this.#track(() => vacuum(runner.services, store, request));
    const leftovers = swept.leftovers
      .filter(({ kind }) => !cleanSince || !OF_KEPT_VERSIONS.has(kind))
      .map(withoutVacuumAdvice);
    const rowsLeft = (await this.#delete(store)).deleted;
    const retryAfter = await this.#retryAfter(leftovers, cleanSince);
    return {
      version: swept.version,
      deleted,
      versionsExpired: swept.versionsExpired,
      isErased: rowsLeft === 0 && leftovers.length === 0,
      rowsLeft,
      leftovers,
      ...(retryAfter !== undefined && { retryAfter }),
    };
  }

  #track<T>(work: () => Promise<T>): Promise<T> {
    const { runner, store, options } = this;
    return runner.track(() => actingFor(runner.services.storage, store, work), options.signal);
  }

  /** By default it only counts. */
  #delete(
    target: TableStore,
    { dryRun, maxDeleted }: Partial<EraseOptions> = { dryRun: true },
  ): Promise<{ deleted: number; version: number }> {
    return this.runner.execute({ ...this.options, dryRun, maxDeleted }, (parameters) => ({
      target,
      statement: filteredStatement("t", { kind: "delete" }, parameters.expression(this.options.where)),
    }));
  }

  /** Newest first. Delta's log may still have the entries of expired ones. */
  async #keptVersions(): Promise<HistoryEntry[]> {
    const nowMs = this.runner.services.ambient.nowMs();
    const newest = await this.store.snapshot();
    const { keptVersions } = await newest.planExpiry({
      nowMs,
      retainMs: 0,
      versions: EVERY_VERSION,
      stored: [],
    });
    return this.store.history(keptVersions + 1);
  }

  /** The oldest version, if it is certain that none of them holds such a row. */
  async #oldestIfClean(kept: readonly HistoryEntry[]): Promise<HistoryEntry | undefined> {
    const { runner, store, options } = this;
    const oldest = kept.at(-1);
    const rows =
      oldest &&
      (await this.#track(() => keptRows(runner.services.storage, store, oldest.version, options.signal)));
    return rows && (await this.#delete(rows)).deleted === 0 ? oldest : undefined;
  }

  async #retryAfter(leftovers: readonly Leftover[], oldest?: HistoryEntry): Promise<string | undefined> {
    const has = (wanted: Leftover["kind"]): boolean => leftovers.some(({ kind }) => kind === wanted);
    if (!has("logFiles") && !has("youngFiles")) return undefined;
    const { properties } = await this.store.snapshot();
    const waitMs =
      CLOCK_SKEW_MS + (durationMsOf(this.options.orphanGrace ?? "") ?? orphanGraceMs(properties));
    const nowMs = this.runner.services.ambient.nowMs();
    const dueMs = oldest && !has("youngFiles") ? Date.parse(oldest.timestamp) + waitMs : -Infinity;
    return new Date(dueMs > nowMs ? dueMs : nowMs + waitMs).toISOString();
  }
}

export function erase(runner: Runner, store: TableStore, options: EraseOptions): Promise<EraseResult> {
  return new Erasure(runner, store, options).run();
}
