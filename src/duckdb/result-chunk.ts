import type { DuckDBDataChunk, DuckDBType } from "@duckdb/node-api";
import { type Row, rowsOfChunk } from "./values.js";

/** Some rows of a result, as DuckDB has them. One without rows tells the columns, and that no more may come for a while. */
export class ResultChunk {
  constructor(
    readonly columns: readonly { readonly name: string; readonly type: DuckDBType }[],
    readonly data?: DuckDBDataChunk,
    /** The rows of `data` that count. */
    readonly start = 0,
    readonly length = data?.rowCount ?? 0,
  ) {}

  slice(start: number, end = this.length): ResultChunk {
    const from = Math.min(start, this.length);
    return new ResultChunk(this.columns, this.data, this.start + from, Math.min(end, this.length) - from);
  }

  /** Of so many of the first columns. */
  rows(width = this.columns.length): Row[] {
    const names = this.columns.slice(0, width).map(({ name }) => name);
    return this.data ? rowsOfChunk(this.data, names, this.start, this.length) : [];
  }
}

export async function* rowBatches(chunks: AsyncIterable<ResultChunk>): AsyncGenerator<Row[]> {
  for await (const chunk of chunks) if (chunk.length > 0) yield chunk.rows();
}
