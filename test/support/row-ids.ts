import { iceberg } from "../../src/formats/iceberg/iceberg.js";
import { LocalStorage } from "../../src/storage/local.js";
import { readVector } from "../../src/storage/vectors.js";
import { systemAmbient } from "../../src/table/ambient.js";
import { plainDuckDb } from "./duckdb.js";

const unused = () => Promise.reject(new Error("Iceberg keeps no metadata in Parquet"));

/** The row id of each live row of an Iceberg table, by its `id` column: the stored one, or else the inherited. */
export async function rowIdsOf(location: string) {
  const storage = new LocalStorage();
  const context = { storage, ambient: systemAmbient, parquet: { read: unused, encode: unused } };
  const { files } = await (await iceberg.open(context, location).snapshot()).listFiles();
  const duckdb = await plainDuckDb();
  const rowIds = new Map<unknown, unknown>();
  for (const file of files) {
    const deleted = new Set((await readVector(storage, file)).toArray().map(Number));
    const rows = await duckdb(`FROM read_parquet('${file.location}', hive_partitioning = false)`);
    for (const [position, row] of rows.entries()) {
      if (!deleted.has(position)) rowIds.set(row.id, row._row_id ?? file.firstRowId! + BigInt(position));
    }
  }
  return rowIds;
}
