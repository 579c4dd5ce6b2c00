// A hash table of keys, in typed arrays. A key is a run of 32-bit words, and two keys match only if every word does.

const FIRST_CAPACITY = 1024;

function hashOf(words: Uint32Array, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ (words[at] ?? 0), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return Math.imul(hash, 0x85ebca6b) >>> 0;
}

/** Rows are numbered from 0, and may be set in any order. One that is never set matches nothing. */
export class KeyTable {
  #words: Uint32Array;
  #used = 0;
  /** Where each row's key starts, with its length in bytes. Absent where every key is one 64-bit integer. */
  readonly #starts: Uint32Array | undefined;
  /** Both hold a row plus one, so that zero ends a chain. */
  readonly #heads: Uint32Array;
  readonly #next: Uint32Array;
  readonly #shift: number;

  constructor(
    readonly rows: number,
    holds: "integers" | "bytes",
  ) {
    const bits = Math.max(1, Math.ceil(Math.log2(rows + 1)) - 1);
    this.#words = new Uint32Array(holds === "integers" ? 2 * rows : Math.min(FIRST_CAPACITY, 4 * rows));
    this.#starts = holds === "bytes" ? new Uint32Array(rows) : undefined;
    this.#heads = new Uint32Array(2 ** bits);
    this.#next = new Uint32Array(rows);
    this.#shift = 32 - bits;
  }

  get sizeBytes(): number {
    return (
      this.#words.byteLength +
      (this.#starts?.byteLength ?? 0) +
      this.#heads.byteLength +
      this.#next.byteLength
    );
  }

  setInteger(row: number, high: number, low: number): void {
    this.#words[2 * row] = high;
    this.#words[2 * row + 1] = low;
    this.#link(row);
  }

  setBytes(row: number, bytes: Uint8Array): void {
    const start = this.#used;
    this.#used += 1 + Math.ceil(bytes.length / 4);
    if (this.#used > this.#words.length) {
      const larger = new Uint32Array(2 * this.#used);
      larger.set(this.#words);
      this.#words = larger;
    }
    this.#words[start] = bytes.length;
    new Uint8Array(this.#words.buffer, 4 * start + 4, bytes.length).set(bytes);
    if (this.#starts) this.#starts[row] = start;
    this.#link(row);
  }

  /** Gives back the room that growing has left over. */
  trim(): void {
    if (this.#starts) this.#words = this.#words.slice(0, this.#used);
  }

  /** Calls `onMatch` for each pair of rows with equal keys. Its time follows the smaller table. */
  join(other: KeyTable, onMatch: (ownRow: number, otherRow: number) => void): void {
    if (other.rows < this.rows) {
      other.join(this, (otherRow, ownRow) => {
        onMatch(ownRow, otherRow);
      });
      return;
    }
    for (const head of this.#heads) {
      for (let own = head; own !== 0; own = this.#next[own - 1] ?? 0) {
        const [start, end] = [this.#startOf(own - 1), this.#endOf(own - 1)];
        const bucket = hashOf(this.#words, start, end) >>> other.#shift;
        for (let found = other.#heads[bucket] ?? 0; found !== 0; found = other.#next[found - 1] ?? 0)
          if (other.#holds(found - 1, this.#words, start, end)) onMatch(own - 1, found - 1);
      }
    }
  }

  #startOf(row: number): number {
    return this.#starts ? (this.#starts[row] ?? 0) : 2 * row;
  }

  #endOf(row: number): number {
    const start = this.#startOf(row);
    return start + (this.#starts ? 1 + Math.ceil((this.#words[start] ?? 0) / 4) : 2);
  }

  /** A length comes first, so keys of different lengths differ at once. */
  #holds(row: number, words: Uint32Array, start: number, end: number): boolean {
    const offset = this.#startOf(row) - start;
    for (let at = start; at < end; at++) if (this.#words[offset + at] !== words[at]) return false;
    return true;
  }

  #link(row: number): void {
    const bucket = hashOf(this.#words, this.#startOf(row), this.#endOf(row)) >>> this.#shift;
    this.#next[row] = this.#heads[bucket] ?? 0;
    this.#heads[bucket] = row + 1;
  }
}
