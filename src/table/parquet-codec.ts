import type { Schema } from "./schema.js";

/** How formats reach metadata that is kept as Parquet. Each row is the text of a JSON object. */
export interface ParquetCodec {
  read(location: string): Promise<string[]>;
  encode(schema: Schema, rows: readonly string[]): Promise<Uint8Array>;
}
