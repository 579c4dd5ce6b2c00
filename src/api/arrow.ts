import type { ResultChunk } from "../duckdb/result-chunk.js";
import { loadArrow } from "../util/arrow.js";

/** `Batch` is `RecordBatch`, whose package a program may not have. */
export async function* asArrow<Batch>(chunks: AsyncIterable<ResultChunk>): AsyncGenerator<Batch> {
  const [arrow, { recordBatches }] = await Promise.all([
    loadArrow("A result as Arrow"),
    import("../duckdb/arrow/record-batches.js"),
  ]);
  yield* recordBatches(arrow, chunks) as AsyncIterable<Batch>;
}
