// Bare DuckDB, for the data, the floor and the expected results. It shares no code with lakemerge.
import { DuckDBInstance } from "@duckdb/node-api";

export const quote = (text) => `'${text.replaceAll("'", "''")}'`;

export const readParquet = (files) => `read_parquet([${files.map(quote).join(", ")}])`;

/** At lakemerge's level of compression. */
export const copyToParquet = (query, file) =>
  `COPY (${query}) TO ${quote(file)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)`;

export async function withDuckDB(work, memoryLimit) {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    ...(memoryLimit && { memory_limit: memoryLimit }),
  });
  const connection = await instance.connect();
  try {
    await connection.run("SET TimeZone = 'UTC'");
    return await work(connection);
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
