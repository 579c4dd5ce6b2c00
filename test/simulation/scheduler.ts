import { setImmediate as nextTick } from "node:timers/promises";

interface Wakeup {
  readonly atMs: number;
  readonly actor: Actor;
  readonly resume: () => void;
}

/** One line of work, such as a writer. It may wait for several things at once. */
export interface Actor {
  wait(ms: number): Promise<void>;
}

/**
 * Runs actors one at a time in virtual time. The next wakes only when the last waits again or has
 * ended, so the real duration of a query has no bearing on the order of events.
 */
export class Scheduler {
  nowMs = 0;
  readonly #wakeups: Wakeup[] = [];
  readonly #unfinished = new Set<Actor>();
  readonly #failures: unknown[] = [];
  #onPause = () => {};

  spawn(delayMs: number, work: (actor: Actor) => unknown) {
    const actor: Actor = {
      wait: (ms) =>
        new Promise((resume) => {
          this.#wakeups.push({ atMs: this.nowMs + ms, actor, resume });
          this.#onPause();
        }),
    };
    this.#unfinished.add(actor);
    void actor
      .wait(delayMs)
      .then(() => work(actor))
      .catch((error: unknown) => this.#failures.push(error))
      .finally(() => {
        this.#unfinished.delete(actor);
        this.#onPause();
      });
  }

  async runToEnd() {
    for (let next; (next = this.#wakeups.sort((a, b) => a.atMs - b.atMs).shift());) {
      this.nowMs = next.atMs;
      next.resume();
      // A whole tick, so that calls which are made side by side have all arrived.
      await nextTick();
      while (this.#isBusy(next.actor)) {
        await new Promise<void>((resolve) => (this.#onPause = resolve));
        await nextTick();
      }
    }
    if (this.#failures.length > 0) throw this.#failures[0];
  }

  #isBusy(actor: Actor) {
    return this.#unfinished.has(actor) && !this.#wakeups.some((wakeup) => wakeup.actor === actor);
  }
}
