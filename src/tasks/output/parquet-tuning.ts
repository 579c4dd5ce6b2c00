// A table's wishes for its Parquet files, as options of DuckDB's COPY.
import type { ParquetTuning } from "../../table/snapshot.js";

/** DuckDB's own limits. */
export const ROW_GROUP_ROWS = 122_880;
const MAX_PAGE_BYTES = 100 * 2 ** 20;
const MAX_DICTIONARY_BYTES = 2 ** 30;

/** The rate that a split-block filter of that size has for a whole row group of distinct values. */
function leastFalsePositiveRate(maxBytes: number): number {
  const bits = 8 * 2 ** Math.floor(Math.log2(maxBytes));
  // A little above, since DuckDB rounds the size up to a power of two.
  return Math.min(1 - 2 ** -53, (1 - Math.exp((-8.01 * ROW_GROUP_ROWS) / bits)) ** 8);
}

/** Smaller dictionaries and no Bloom filters would save a tenth of a copy's time, but cost size or readers' time. */
function dictionaryOptions({ bloomFilters, dictionaryBytes }: ParquetTuning): string[] {
  if (bloomFilters) {
    const rate = Math.max(bloomFilters.falsePositiveRate, leastFalsePositiveRate(bloomFilters.maxBytes));
    // DuckDB makes a filter from a column's dictionary, so no column may outgrow that.
    return [
      `DICTIONARY_SIZE_LIMIT ${ROW_GROUP_ROWS}, STRING_DICTIONARY_PAGE_SIZE_LIMIT ${MAX_DICTIONARY_BYTES}`,
      `BLOOM_FILTER_FALSE_POSITIVE_RATIO ${rate.toExponential()}`,
    ];
  }
  return [
    ...(bloomFilters === false ? ["WRITE_BLOOM_FILTER false"] : []),
    ...(dictionaryBytes
      ? [`STRING_DICTIONARY_PAGE_SIZE_LIMIT ${Math.min(dictionaryBytes, MAX_DICTIONARY_BYTES)}`]
      : []),
  ];
}

/** Either what memory allows a row group, or its number of rows. */
export interface RowGroupSize {
  readonly limitBytes?: number;
  readonly rows?: number;
}

export function tuningOptions(
  tuning: ParquetTuning | undefined,
  { limitBytes = Infinity, rows }: RowGroupSize,
): string[] {
  const bytes = Math.min(limitBytes, tuning?.rowGroupBytes ?? Infinity);
  const byBytes = Number.isSafeInteger(bytes) ? [`ROW_GROUP_SIZE_BYTES ${bytes}`] : [];
  return [
    ...(rows === undefined ? byBytes : [`ROW_GROUP_SIZE ${rows}`]),
    ...(tuning?.pageBytes ? [`DATA_PAGE_SIZE_LIMIT ${Math.min(tuning.pageBytes, MAX_PAGE_BYTES)}`] : []),
    ...(tuning ? dictionaryOptions(tuning) : []),
  ];
}
