// What a mirror has written to one table, and how fast.
import type { StreamResult } from "../streaming/types.js";
import { sum } from "../util/collections.js";
import type { MirrorTableStatus } from "./types.js";

const WINDOW_MS = 30_000;
const COUNTS = ["inserted", "updated", "deleted", "eventsRejected"] as const;

type Counts = Partial<Pick<StreamResult, (typeof COUNTS)[number]>>;

export class Tally {
  state: MirrorTableStatus["state"] = "waiting";
  checksums: MirrorTableStatus["checksums"];
  /** The rows of a copy that have been read, and are not committed yet. */
  reading = 0;
  #expected: { readonly total: number; readonly startMs: number } | undefined;
  #rows = 0;
  readonly #counts = { inserted: 0, updated: 0, deleted: 0, eventsRejected: 0 };
  #recent: { readonly atMs: number; readonly rows: number }[] = [];
  readonly #startMs = Date.now();

  startReading(estimatedRows: number): void {
    this.#expected = { total: estimatedRows, startMs: Date.now() };
  }

  endReading(): void {
    [this.state, this.reading, this.#expected] = ["waiting", 0, undefined];
  }

  /** Adds what some totals have gained. */
  add(totals: Counts, before: Counts = {}): void {
    for (const name of COUNTS) this.#counts[name] += (totals[name] ?? 0) - (before[name] ?? 0);
  }

  /** Several changes of one row count once in the other figures. */
  addRows(rows: number): void {
    const atMs = Date.now();
    this.#rows += rows;
    this.#recent = [...this.#recent.filter((own) => own.atMs > atMs - WINDOW_MS), { atMs, rows }];
  }

  figures(nowMs: number): Omit<MirrorTableStatus, "source" | "table" | "lagSeconds"> {
    const { eventsRejected: rejected, ...counts } = this.#counts;
    const recent =
      sum(this.#recent, ({ atMs, rows }) => (atMs > nowMs - WINDOW_MS ? rows : 0)) + this.reading;
    const spanMs = Math.max(1000, Math.min(nowMs - this.#startMs, this.reading > 0 ? Infinity : WINDOW_MS));
    const { total = 0, startMs = nowMs } = this.#expected ?? {};
    const secondsLeft = Math.ceil((((nowMs - startMs) / 1000) * (total - this.reading)) / this.reading);
    return {
      state: this.state,
      ...(this.reading > 0 && total > this.reading && { reading: { total, secondsLeft } }),
      rows: this.#rows + this.reading,
      ...counts,
      rejected,
      rowsPerSecond: Math.round((10_000 * recent) / spanMs) / 10,
      ...(this.checksums && { checksums: this.checksums }),
    };
  }
}
