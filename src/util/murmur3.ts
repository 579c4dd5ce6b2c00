// MurmurHash3, x86, 32 bits. A library's call for each key would take several times as long, and has no Spark's variant.

const rotated = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));
const scrambled = (word: number): number => Math.imul(rotated(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
const mixed = (hash: number, word: number): number =>
  (Math.imul(rotated(hash ^ scrambled(word), 13), 5) + 0xe6546b64) | 0;

function finished(state: number, length: number): number {
  let hash = state ^ length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/** With the seed 0. */
export function murmur3(view: DataView, start = 0, end = view.byteLength): number {
  let hash = 0;
  let at = start;
  for (; at + 4 <= end; at += 4) hash = mixed(hash, view.getInt32(at, true));
  let tail = 0;
  for (let last = end - 1; last >= at; last--) tail = (tail << 8) | view.getUint8(last);
  return finished(hash ^ scrambled(tail), end - start);
}

/** Spark mixes in each of the last bytes as a signed word of its own. */
export function sparkMurmur3(bytes: Buffer, seed: number): number {
  let hash = seed;
  let at = 0;
  for (; at + 4 <= bytes.length; at += 4) hash = mixed(hash, bytes.readInt32LE(at));
  for (; at < bytes.length; at++) hash = mixed(hash, bytes.readInt8(at));
  return finished(hash, bytes.length);
}
