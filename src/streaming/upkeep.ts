// Compacts and vacuums the table while a stream runs. A failure is reported and tried again, and never ends the stream.
import { messageOf, UnsupportedFeatureError } from "../errors.js";
import { callSignal } from "../storage/call-signal.js";
import { booleanProperty } from "../table/properties.js";
import type { Snapshot } from "../table/snapshot.js";
import type { StreamSettings, StreamTarget } from "./target.js";
import type { StreamWarning } from "./types.js";

const VERSIONS_PER_COMPACTION = 10;
const VERSIONS_PER_VACUUM = 50;
const OWN_RETENTION = ["history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"];
/** A table's retention speaks of its snapshots alone, so it gives no leave to delete orphans. */
const ORPHANS_STAY = "36500d";

/** When one kind of upkeep is due. By the table's versions and not by batches, so that short runs do their share too. */
class Schedule {
  #failures = 0;
  #dueAt: number;

  constructor(
    private readonly interval: number,
    version: number,
  ) {
    this.#dueAt = this.#turnAfter(version);
  }

  isDue(version: number): boolean {
    return version >= this.#dueAt;
  }

  /** After a failure it is due at the next version, and then ever more rarely. */
  noteRun(version: number, hasFailed: boolean): void {
    this.#dueAt = hasFailed
      ? version + Math.min(2 ** this.#failures, this.interval)
      : this.#turnAfter(version);
    this.#failures = hasFailed ? this.#failures + 1 : 0;
  }

  #turnAfter(version: number): number {
    return (Math.floor(version / this.interval) + 1) * this.interval;
  }
}

export class Upkeep {
  /** The command gives the stream no signal of its own, since the lines that it has taken must still be written. */
  readonly signal: AbortSignal | undefined;
  #compaction: Schedule | undefined;
  readonly #vacuum: Schedule;

  constructor(
    private readonly target: StreamTarget,
    private readonly settings: StreamSettings,
    private readonly warn: (warning: StreamWarning) => Promise<void>,
    version: number,
  ) {
    this.signal = settings.signal ?? callSignal();
    this.#compaction =
      (settings.compact ?? true) ? new Schedule(VERSIONS_PER_COMPACTION, version) : undefined;
    this.#vacuum = new Schedule(VERSIONS_PER_VACUUM, version);
  }

  /** Whether the caller or the table has given leave to drop old versions. */
  expiresVersions({ format, properties }: Snapshot): boolean {
    if (this.#isRetentionGiven) return true;
    const hasOwn = format === "iceberg" && OWN_RETENTION.some((name) => properties.has(name));
    return hasOwn && booleanProperty(properties, "gc.enabled", true);
  }

  async runWhatIsDue(snapshot: Snapshot, version: number): Promise<void> {
    if (this.#compaction?.isDue(version)) {
      const failure = await this.#attempt(() => this.target.compact(this.signal));
      this.#compaction.noteRun(version, failure !== undefined);
      if (failure?.error instanceof UnsupportedFeatureError) this.#compaction = undefined;
      if (failure) await this.#report("Compaction", failure.error, this.#compaction !== undefined);
    }
    if (this.#vacuum.isDue(version)) await this.vacuum(snapshot, version);
  }

  /** Does nothing without leave. */
  async vacuum(snapshot: Snapshot, version: number): Promise<void> {
    const failure = await this.#attempt(() => this.#expire(snapshot));
    this.#vacuum.noteRun(version, failure !== undefined);
    if (failure) await this.#report("Vacuum", failure.error, true);
  }

  get #isRetentionGiven(): boolean {
    const { retain, retainVersions, vacuums = false } = this.settings;
    return vacuums || (retain ?? retainVersions) !== undefined;
  }

  async #expire(snapshot: Snapshot): Promise<unknown> {
    const { target, signal } = this;
    const { retain, retainVersions } = this.settings;
    if (this.#isRetentionGiven) return target.vacuum({ retain, retainVersions, signal });
    if (!this.expiresVersions(snapshot)) return undefined;
    // A vacuum reads every snapshot's manifest list, which is in vain while none is old enough.
    const retention = { nowMs: target.nowMs(), retainMs: undefined, versions: 1, stored: [] };
    const { commit } = await (await target.snapshot()).planExpiry(retention);
    return commit && target.vacuum({ orphanGrace: ORPHANS_STAY, signal });
  }

  async #attempt(work: () => Promise<unknown>): Promise<{ error: unknown } | undefined> {
    try {
      this.signal?.throwIfAborted();
      await work();
      return undefined;
    } catch (error) {
      return this.signal?.aborted ? undefined : { error };
    }
  }

  #report(what: string, error: unknown, triesAgain: boolean): Promise<void> {
    const next = triesAgain ? "and will be tried again" : "and the stream goes on without it";
    return this.warn({ code: "UPKEEP_FAILED", message: `${what} failed, ${next}: ${messageOf(error)}` });
  }
}
