// Moves the strings of a vector out of DuckDB in bulk.
import bindings from "@duckdb/node-bindings";
import type { ByteStrings } from "../util/byte-strings.js";

/** DuckDB's string is four words: its length, and then either its bytes or a prefix and a pointer. */
const STRING_WORDS = 4;
const INLINED_BYTES = 12;
/** Less than a page of memory, so the bytes between two such strings can be read too. */
const NEAR_BYTES = 16;

/**
 * They mostly lie one after the other, and each such run is fetched with one call. `isValid` has a byte for each, and
 * must be given if some may be NULL, whose pointers lead nowhere.
 */
export function stringsOf(
  vector: bindings.Vector,
  first: number,
  count: number,
  isValid?: Uint8Array,
): ByteStrings {
  const headers = bindings
    .vector_get_data(vector, 4 * STRING_WORDS * (first + count))
    .subarray(4 * STRING_WORDS * first);
  const words = new Uint32Array(headers.buffer, headers.byteOffset, STRING_WORDS * count);
  const [starts, lengths] = [new Uint32Array(count), new Uint32Array(count)];
  const runs: { pointerAt: number; low: number; high: number; start: number; length: number }[] = [];
  for (let row = 0, run = runs[0]; row < count; row++) {
    const at = STRING_WORDS * row;
    const length = isValid?.[row] === 0 ? 0 : (words[at] ?? 0);
    lengths[row] = length;
    starts[row] = 4 * at + 4;
    if (length <= INLINED_BYTES) continue;
    const low = words[at + 2] ?? 0;
    const high = words[at + 3] ?? 0;
    if (run?.high !== high || low < run.low || low > run.low + run.length + NEAR_BYTES) {
      const start = run ? run.start + run.length : headers.length;
      runs.push((run = { pointerAt: headers.byteOffset + 4 * at + 8, low, high, start, length }));
    }
    run.length = Math.max(run.length, low - run.low + length);
    starts[row] = run.start + low - run.low;
  }
  const fetched = runs.map(({ pointerAt, length }) =>
    bindings.get_data_from_pointer(headers.buffer as ArrayBuffer, pointerAt, length),
  );
  return { bytes: Buffer.concat([headers, ...fetched]), starts, lengths };
}
