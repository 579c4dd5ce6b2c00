// A result as Arrow's record batches. Each joins many of DuckDB's chunks, which are too small to be worth one.
import bindings from "@duckdb/node-bindings";
import type * as Arrow from "apache-arrow";
import { present } from "../../errors.js";
import { sum } from "../../util/collections.js";
import type { ResultChunk } from "../result-chunk.js";
import type { ColumnBuilder } from "./column-builder.js";
import { builderFor } from "./layouts.js";

const BATCH_ROWS = 65_536;
const BATCH_BYTES = 2 ** 24;

class BatchBuilder {
  rows = 0;
  readonly #columns: readonly ColumnBuilder[];

  constructor(
    private readonly arrow: typeof Arrow,
    private readonly first: ResultChunk,
    /** Those of the batch before. */
    private readonly expectedRows = 0,
  ) {
    this.#columns = first.columns.map(({ type }) => builderFor(arrow, type));
  }

  get isFull(): boolean {
    return this.rows >= BATCH_ROWS || this.#sizeBytes >= BATCH_BYTES;
  }

  get #sizeBytes(): number {
    return sum(this.#columns, ({ layout }) => layout.sizeBytes());
  }

  add({ data, start, length: count }: ResultChunk): void {
    for (const [index, column] of this.#columns.entries())
      column.add({ vector: bindings.data_chunk_get_vector(present(data).chunk, index), start, count });
    if (this.rows === 0 && this.expectedRows > count) {
      const times = Math.min(this.expectedRows / count, BATCH_BYTES / this.#sizeBytes);
      for (const { layout } of this.#columns) layout.expect?.(times);
    }
    this.rows += count;
  }

  finish(): Arrow.RecordBatch {
    const { Field, makeData, RecordBatch, Schema, Struct } = this.arrow;
    const children = this.#columns.map((column) => column.finish());
    const fields = this.first.columns.map(
      ({ name }, index) => new Field(name, present(children[index]).type, true),
    );
    return new RecordBatch(
      new Schema(fields),
      makeData({ type: new Struct(fields), length: this.rows, nullCount: 0, children }),
    );
  }
}

/** A result without rows gives one empty batch. */
export async function* recordBatches(
  arrow: typeof Arrow,
  chunks: AsyncIterable<ResultChunk>,
): AsyncGenerator<Arrow.RecordBatch> {
  let batch: BatchBuilder | undefined;
  let lastEmpty: ResultChunk | undefined;
  let lastRows = 0;
  for await (const chunk of chunks) {
    if (chunk.length > 0) (batch ??= new BatchBuilder(arrow, chunk, lastRows)).add(chunk);
    else lastEmpty = chunk;
    if (!batch || (chunk.length > 0 && !batch.isFull)) continue;
    const finished = batch.finish();
    [batch, lastRows] = [undefined, batch.rows];
    yield finished;
  }
  if (batch ?? lastRows === 0) yield (batch ?? new BatchBuilder(arrow, present(lastEmpty))).finish();
}
