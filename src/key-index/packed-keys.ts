// Keys in typed arrays. A key is a run of 32-bit words, and two keys are equal only if every word is.

const FIRST_CAPACITY = 1024;

export type KeyKind = "integers" | "bytes";

export const bitmapWords = (rows: number): number => Math.ceil(rows / 32);

export function setBit(bitmap: Uint32Array, bit: number): void {
  bitmap[bit >>> 5] = (bitmap[bit >>> 5] ?? 0) | (1 << (bit & 31));
}

/** Rows are numbered from 0, and may be set in any order. One that is never set has no key, and matches nothing. */
export class PackedKeys {
  /** A 64-bit integer takes two. Any other key is its length in bytes, and then its bytes, padded with zeros. */
  words: Uint32Array;
  /** The words of the longest key, and at least two. */
  longest = 2;
  #used = 0;
  readonly #starts: Uint32Array | undefined;
  readonly #isSet: Uint32Array;

  constructor(
    readonly rows: number,
    readonly kind: KeyKind,
  ) {
    this.words = new Uint32Array(kind === "integers" ? 2 * rows : Math.min(FIRST_CAPACITY, 4 * rows));
    this.#starts = kind === "bytes" ? new Uint32Array(rows) : undefined;
    this.#isSet = new Uint32Array(bitmapWords(rows));
  }

  get sizeBytes(): number {
    return this.words.byteLength + (this.#starts?.byteLength ?? 0) + this.#isSet.byteLength;
  }

  setInteger(row: number, high: number, low: number): void {
    this.words[2 * row] = high;
    this.words[2 * row + 1] = low;
    setBit(this.#isSet, row);
  }

  setBytes(row: number, bytes: Uint8Array): void {
    const start = this.#used;
    this.#used += 1 + Math.ceil(bytes.length / 4);
    this.longest = Math.max(this.longest, this.#used - start);
    if (this.#used > this.words.length) {
      const larger = new Uint32Array(2 * this.#used);
      larger.set(this.words);
      this.words = larger;
    }
    this.words[start] = bytes.length;
    new Uint8Array(this.words.buffer, 4 * start + 4, bytes.length).set(bytes);
    if (this.#starts) this.#starts[row] = start;
    setBit(this.#isSet, row);
  }

  /** Gives back the room that growing has left over. */
  trim(): void {
    if (this.#starts) this.words = this.words.slice(0, this.#used);
  }

  has(row: number): boolean {
    return (((this.#isSet[row >>> 5] ?? 0) >>> (row & 31)) & 1) === 1;
  }

  startOf(row: number): number {
    return this.#starts ? (this.#starts[row] ?? 0) : 2 * row;
  }

  endOf(row: number): number {
    const start = this.startOf(row);
    return start + (this.#starts ? 1 + Math.ceil((this.words[start] ?? 0) / 4) : 2);
  }
}
