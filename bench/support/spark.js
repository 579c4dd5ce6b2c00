// Spark as a second reader of a benchmark's table.
import assert from "node:assert/strict";
import path from "node:path";
import { installPeers } from "../../interop/harness/install.js";
import { PeerProcess } from "../../interop/harness/peer-process.js";
import { expectedChecksum } from "./checksum.js";
import { readParquet } from "./duckdb.js";

/** Where Spark's catalog finds the Iceberg table `name`. */
export const locationIn = (warehouse, name) => path.join(warehouse, "bench", name);

/** Spark copies the table's rows to Parquet, so that the usual checksum applies. */
export async function checkWithSpark(warehouse, name, format, expected) {
  const table = format === "iceberg" ? `iceberg.bench.${name}` : `delta.\`${locationIn(warehouse, name)}\``;
  const copy = path.join(warehouse, `spark-copy-${name}`);
  const peers = new PeerProcess(installPeers(), warehouse);
  try {
    for (const statement of [
      "SET spark.sql.parquet.outputTimestampType = TIMESTAMP_MICROS",
      `INSERT OVERWRITE DIRECTORY '${copy}' USING parquet SELECT * FROM ${table}`,
    ]) {
      await peers.request("spark", { statement });
    }
  } finally {
    peers.close();
  }
  const actual = await expectedChecksum(`FROM ${readParquet([path.join(copy, "*.parquet")])}`);
  assert.deepEqual(actual, expected, `Spark reads the wrong rows from ${table}`);
}
