// Many byte strings in few buffers.

export interface ByteStrings {
  readonly bytes: Uint8Array;
  readonly starts: Uint32Array;
  readonly lengths: Uint32Array;
}

/** Below this, a loop is quicker than a call. */
const LOOPED_BYTES = 48;

export function totalBytes(lengths: Uint32Array): number {
  let total = 0;
  for (let index = 0; index < lengths.length; index++) total += lengths[index] ?? 0;
  return total;
}

export function copyBytes(
  from: Uint8Array,
  start: number,
  length: number,
  into: Uint8Array,
  at: number,
): void {
  if (length > LOOPED_BYTES) into.set(from.subarray(start, start + length), at);
  else for (let step = 0; step < length; step++) into[at + step] = from[start + step] ?? 0;
}

/** Puts them one after the other, from `first` on. Those that lie so already are copied together. */
export function joinStrings({ bytes, starts, lengths }: ByteStrings, into: Uint8Array, first = 0): void {
  let [at, start, length] = [first, 0, 0];
  for (let index = 0; index < lengths.length; index++) {
    const own = lengths[index] ?? 0;
    if (own > 0 && starts[index] !== start + length) {
      copyBytes(bytes, start, length, into, at);
      at += length;
      start = starts[index] ?? 0;
      length = 0;
    }
    length += own;
  }
  copyBytes(bytes, start, length, into, at);
}
