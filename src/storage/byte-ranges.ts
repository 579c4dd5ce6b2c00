import { sum } from "../util/collections.js";
import type { ByteRange } from "./storage.js";

function endOf({ offset, length }: ByteRange): number {
  return offset + length;
}

export function rangeHeader(range: ByteRange): string {
  return `bytes=${range.offset}-${endOf(range) - 1}`;
}

export function totalLength(ranges: readonly ByteRange[]): number {
  return sum(ranges, ({ length }) => length);
}

/** Sorted and disjoint. Ranges that lie at most `gap` apart become one. */
export function coalesceRanges(ranges: readonly ByteRange[], gap = 0): ByteRange[] {
  const joined: { offset: number; length: number }[] = [];
  for (const range of ranges.filter(({ length }) => length > 0).sort((a, b) => a.offset - b.offset)) {
    const last = joined.at(-1);
    if (last && range.offset <= endOf(last) + gap)
      last.length = Math.max(last.length, endOf(range) - last.offset);
    else joined.push({ ...range });
  }
  return joined;
}

/** Both lists must be sorted and disjoint. */
export function subtractRanges(wanted: readonly ByteRange[], held: readonly ByteRange[]): ByteRange[] {
  const missing: ByteRange[] = [];
  let next = 0;
  for (const range of wanted) {
    let { offset } = range;
    for (let known; offset < endOf(range) && (known = held[next]) && known.offset < endOf(range);) {
      if (known.offset > offset) missing.push({ offset, length: known.offset - offset });
      offset = Math.max(offset, endOf(known));
      if (endOf(known) <= endOf(range)) next++;
    }
    if (offset < endOf(range)) missing.push({ offset, length: endOf(range) - offset });
  }
  return missing;
}

export function splitRange(range: ByteRange, size: number): ByteRange[] {
  return Array.from({ length: Math.ceil(range.length / size) }, (_, index) => ({
    offset: range.offset + index * size,
    length: Math.min(size, range.length - index * size),
  }));
}
