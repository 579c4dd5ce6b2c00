// Counts the rows or bytes of one piece of long work, and estimates the time that is left.

/** How far the work at hand has come. A step may be several pieces of work, each of which counts from 0. */
export interface WorkDone {
  readonly unit: "rows" | "bytes" | "files";
  readonly done: number;
  readonly total: number;
  /** At the speed so far. */
  readonly secondsLeft: number;
}

/** The engine's view of the query that is running. */
export interface QueryWatch {
  /** Returns a function that gives the share that is done, from 0 to 1. */
  watchQueries(): Promise<() => number>;
  readonly onWork: ((work: WorkDone) => void) | undefined;
}

const REPORT_INTERVAL_MS = 1000;
/** Less is done in a moment, and not worth the query that starts the watch. */
const WATCHED_FROM = { rows: 100_000, bytes: 5e6, files: Infinity };

export class Meter {
  readonly #startMs = performance.now();
  #reportedMs = this.#startMs;
  #done = 0;

  constructor(
    private readonly session: QueryWatch,
    private readonly unit: WorkDone["unit"],
    private readonly total: number,
  ) {}

  add(amount: number): void {
    this.#done += amount;
    if (performance.now() - this.#reportedMs >= REPORT_INTERVAL_MS) this.#report(this.#done);
  }

  /** For work whose time goes into one query, so that the amount rises while that runs. */
  async during<T>(amount: number, work: () => Promise<T>): Promise<T> {
    const isWatched = this.session.onWork !== undefined && amount >= WATCHED_FROM[this.unit];
    const result = await (isWatched ? this.#watch(amount, work) : work());
    this.add(amount);
    return result;
  }

  async #watch<T>(amount: number, work: () => Promise<T>): Promise<T> {
    const shareDone = await this.session.watchQueries();
    const failures: unknown[] = [];
    let most = 0;
    const timer = setInterval(() => {
      const share = shareDone();
      // A lower share is that of a later query, of whose length nothing is known.
      if (share <= most || failures.length > 0) return;
      most = share;
      try {
        this.#report(this.#done + share * amount);
      } catch (error) {
        failures.push(error);
      }
    }, REPORT_INTERVAL_MS);
    const result = await work().finally(() => {
      clearInterval(timer);
    });
    if (failures.length > 0) throw failures[0];
    return result;
  }

  #report(amount: number): void {
    const { unit, total } = this;
    const done = Math.min(total, Math.round(amount));
    if (done === 0) return;
    this.#reportedMs = performance.now();
    const secondsLeft = Math.ceil((((this.#reportedMs - this.#startMs) / 1000) * (total - done)) / done);
    this.session.onWork?.({ unit, done, total, secondsLeft });
  }
}
