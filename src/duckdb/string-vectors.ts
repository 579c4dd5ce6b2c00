// Moves the strings of a vector out of DuckDB in bulk.
import bindings from "@duckdb/node-bindings";
import { present } from "../errors.js";
import { type ByteStrings, copyBytes, totalBytes } from "../util/byte-strings.js";
import { ByteWriter } from "../util/bytes.js";

/** DuckDB's string is four words: its length, and then either its bytes or a prefix and a pointer. */
const STRING_WORDS = 4;
const INLINED_BYTES = 12;
/** Memory can be read in whole pages, of at least this size. */
const PAGE_BITS = 12;
const PAGE_BYTES = 2 ** PAGE_BITS;

/** Some pages of memory, which are not copied. */
interface Region {
  readonly bytes: Uint8Array;
  /** Of the page that is meant. */
  readonly offset: number;
}

/** The pages of the strings that start in one. Its address is the high word and the page's number in the low one. */
interface Span {
  readonly high: number;
  readonly page: number;
  pages: number;
  readonly place: number;
}

/** By the low bits of a page's number: its span, unless another page has taken the slot. It is quicker than a map. */
const recent = new Int32Array(1024);

/** One for each span. Those that adjoin are fetched together, since a call costs far more than its bytes. */
function regionsOver(spans: readonly Span[]): Region[] {
  const firstPage = ({ high, page }: Span): number => high * (2 ** 32 / PAGE_BYTES) + page;
  const sorted = spans.toSorted((a, b) => a.high - b.high || a.page - b.page);
  const regions = new Array<Region>(spans.length);
  for (let from = 0, to = 0; from < sorted.length; from = to) {
    const first = firstPage(present(sorted[from]));
    let end = first;
    for (let span = sorted[to]; span && firstPage(span) <= end; span = sorted[++to])
      end = Math.max(end, firstPage(span) + span.pages);
    const { buffer } = BigUint64Array.of(BigInt(first) * BigInt(PAGE_BYTES));
    const bytes = bindings.get_data_from_pointer(buffer, 0, (end - first) * PAGE_BYTES);
    for (const span of sorted.slice(from, to))
      regions[span.place] = { bytes, offset: (firstPage(span) - first) * PAGE_BYTES };
  }
  return regions;
}

function lengthsIn(words: Int32Array, isValid: Uint8Array | undefined): Uint32Array {
  const lengths = new Uint32Array(words.length / STRING_WORDS);
  for (let row = 0; row < lengths.length; row++) lengths[row] = words[STRING_WORDS * row] ?? 0;
  for (let row = isValid?.indexOf(0) ?? -1; row >= 0; row = isValid?.indexOf(0, row + 1) ?? -1)
    lengths[row] = 0;
  return lengths;
}

/** Where the strings lie that are not inlined: a region for each page in which some start, and by row which of those. */
function locate(words: Int32Array, lengths: Uint32Array): { regions: Region[]; owners: Int32Array } {
  const owners = new Int32Array(lengths.length);
  const spans: Span[] = [];
  recent.fill(-1);
  for (let row = 0; row < lengths.length; row++) {
    const length = lengths[row] ?? 0;
    if (length <= INLINED_BYTES) continue;
    const low = words[STRING_WORDS * row + 2] ?? 0;
    const high = words[STRING_WORDS * row + 3] ?? 0;
    const page = low >>> PAGE_BITS;
    const pages = 1 + (((low & (PAGE_BYTES - 1)) + length - 1) >>> PAGE_BITS);
    let owner = recent[page & (recent.length - 1)] ?? -1;
    const span = owner < 0 ? undefined : spans[owner];
    if (span?.page === page && span.high === high) span.pages = Math.max(span.pages, pages);
    else
      owner = recent[page & (recent.length - 1)] = spans.push({ high, page, pages, place: spans.length }) - 1;
    owners[row] = owner;
  }
  return { regions: regionsOver(spans), owners };
}

/**
 * Appends the strings to `writer`, and returns their lengths. `isValid` has a byte for each, and must be given if some
 * may be NULL, whose pointers lead nowhere.
 */
export function appendStrings(
  writer: ByteWriter,
  { vector, start, count }: { vector: bindings.Vector; start: number; count: number },
  isValid?: Uint8Array,
): Uint32Array {
  const headers = bindings
    .vector_get_data(vector, 4 * STRING_WORDS * (start + count))
    .subarray(4 * STRING_WORDS * start);
  const words = new Int32Array(headers.buffer, headers.byteOffset, STRING_WORDS * count);
  const lengths = lengthsIn(words, isValid);
  const { regions, owners } = locate(words, lengths);
  writer.reserve(totalBytes(lengths));
  const inlined = { bytes: headers, offset: 0 };
  const into = writer.buffer;
  let at = writer.length;
  for (let row = 0; row < count; row++) {
    const length = lengths[row] ?? 0;
    const from = length <= INLINED_BYTES ? inlined : (regions[owners[row] ?? 0] ?? inlined);
    const offset =
      length <= INLINED_BYTES
        ? 4 * STRING_WORDS * row + 4
        : from.offset + ((words[STRING_WORDS * row + 2] ?? 0) & (PAGE_BYTES - 1));
    copyBytes(from.bytes, offset, length, into, at);
    at += length;
  }
  writer.length = at;
  return lengths;
}

/** None may be NULL. */
export function stringsOf(vector: bindings.Vector, count: number): ByteStrings {
  const writer = new ByteWriter();
  const lengths = appendStrings(writer, { vector, start: 0, count });
  const starts = new Uint32Array(count);
  for (let row = 1; row < count; row++) starts[row] = (starts[row - 1] ?? 0) + (lengths[row - 1] ?? 0);
  return { bytes: writer.bytes, starts, lengths };
}
