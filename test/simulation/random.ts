import { createHash } from "node:crypto";

/** A seeded stream of chance. Streams of different names are independent, so one's use never shifts another. */
export class Random {
  #state: number;

  constructor(...name: (string | number)[]) {
    this.#state = createHash("sha256").update(name.join("/")).digest().readUInt32LE();
  }

  /** In [0, 1), by Mulberry32. */
  fraction() {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  below(limit: number) {
    return Math.floor(this.fraction() * limit);
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)] as T;
  }

  uuid() {
    const hex = (length: number) => Array.from({ length }, () => this.below(16).toString(16)).join("");
    return `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(12)}`;
  }
}
