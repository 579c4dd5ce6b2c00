import assert from "node:assert/strict";
import { readParquet, withDuckDB } from "./duckdb.js";
import { timed } from "./measure.js";
import { withLake } from "./tables.js";

// The outer hash mixes the columns, so that a value in the wrong row changes the sum.
export const checksumQuery = (relation) =>
  `SELECT count(*)::VARCHAR AS n, sum(hash(hash(*COLUMNS(*))))::VARCHAR AS total FROM ${relation}`;

/** The rows that an upsert must leave. */
export const upsertedRows = (orders, source, key) =>
  `SELECT t.* FROM ${readParquet(orders.files)} t ANTI JOIN ${source} s USING (${key}) UNION ALL FROM ${source}`;

export function expectedChecksum(query) {
  return withDuckDB(
    async (duckdb) => (await duckdb.runAndReadAll(checksumQuery(`(${query})`))).getRowObjects()[0],
  );
}

export async function checkTable(location, expected) {
  const [actual] = await withLake((lake) =>
    lake.query(checksumQuery("orders"), { tables: { orders: location } }),
  );
  assert.deepEqual(actual, expected, `${location} holds the wrong rows`);
}

/** Returns the milliseconds of the check, which reads every column. */
export const timedCheck = async (location, expected) =>
  (await timed(() => checkTable(location, expected))).ms;
