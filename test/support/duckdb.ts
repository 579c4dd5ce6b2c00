import { DuckDBInstance } from "@duckdb/node-api";
import { onTestFinished } from "vitest";

/** A plain DuckDB that shares no code with the library: a function from SQL to rows. */
export async function plainDuckDb() {
  const database = await DuckDBInstance.create(":memory:", {
    threads: "1",
    autoinstall_known_extensions: "false",
  });
  const connection = await database.connect();
  onTestFinished(() => {
    connection.closeSync();
    database.closeSync();
  });
  await connection.run("SET TimeZone = 'UTC'");
  return async (text: string) => (await connection.runAndReadAll(text)).getRowObjectsJS();
}

export type DuckDb = Awaited<ReturnType<typeof plainDuckDb>>;
