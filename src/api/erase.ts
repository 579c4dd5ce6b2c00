// Erasing rows for good: delete, purge, expire, and check.
import { compact } from "../maintenance/compact.js";
import { keptRows } from "../maintenance/kept-rows.js";
import { WHEN_AGED, WITHOUT_RETENTION } from "../maintenance/leftovers.js";
import type { EraseResult, Leftover } from "../maintenance/types.js";
import { vacuum } from "../maintenance/vacuum.js";
import { filteredStatement } from "../sql/shapes.js";
import { actingFor } from "../storage/storage.js";
import { type Expiry, orphanGraceMs } from "../table/expiry.js";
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
  const cause =
    leftover.kind === "logFiles" ? ". Each erasure or vacuum that expires versions adds to them" : "";
  const message = (leftover.message + cause)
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
    // Expiring versions that hold none of the rows would only lose them, and start the wait for the log anew.
    const cleanSince = deleted === 0 ? await this.#oldestIfClean() : undefined;
    const retainVersions = cleanSince ? EVERY_VERSION : 1;
    if (dryRun) {
      const versionsExpired = (await this.#expiry(retainVersions)).expiredVersions + Number(deleted > 0);
      return { version: before, deleted, versionsExpired, isErased: false, rowsLeft: deleted, leftovers: [] };
    }
    if (!cleanSince)
      await this.#track(() => compact(runner.services, store, { purge: true, signal, executor, onProgress }));
    const request = { retain: "0", retainVersions, orphanGrace, signal };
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

  #expiry(versions: number): Promise<Expiry> {
    const nowMs = this.runner.services.ambient.nowMs();
    return this.#track(async () =>
      (await this.store.snapshot()).planExpiry({ nowMs, retainMs: 0, versions, stored: [] }),
    );
  }

  /** The oldest version in the history, if it is certain that none from there on holds such a row. */
  async #oldestIfClean(): Promise<HistoryEntry | undefined> {
    const { runner, store, options } = this;
    // Delta's log may still have the entries of expired ones.
    const { keptVersions } = await this.#expiry(EVERY_VERSION);
    const oldest = (await this.#track(() => store.history(keptVersions + 1))).at(-1);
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
