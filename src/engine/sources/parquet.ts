import { InvalidInputError } from "../../errors.js";
import { foldName } from "../../table/schema.js";
import { quotePaths } from "../quote.js";
import type { Session } from "../session.js";

function readParquet(paths: string): string {
  return `SELECT * FROM read_parquet(${paths}, hive_partitioning = false)`;
}

/** One file for each way in which the files declare their columns. */
async function unlikeFiles(session: Session, paths: string): Promise<string[]> {
  const rows = await session.rows<{ file: string }>(
    `SELECT min(file_name) AS file FROM (
       SELECT file_name, list((name, type, type_length, num_children, converted_type, scale, precision, logical_type) ORDER BY column_id) AS fields
       FROM parquet_schema(${paths}) GROUP BY file_name)
     GROUP BY fields ORDER BY file`,
  );
  return rows.map(({ file }) => file);
}

/** A query for the files' rows. DuckDB would cut every file down to the first one's columns and types, so all must agree. */
export async function parquetRows(session: Session, files: readonly string[]): Promise<string> {
  const paths = quotePaths(files);
  const [first, ...others] = files.length > 1 ? await unlikeFiles(session, paths) : files;
  const columnsOf = async (file = ""): Promise<string[]> =>
    (await session.columns(readParquet(quotePaths([file])))).map(
      ({ name, type }) => `${foldName(name)} ${type.toString()}`,
    );
  const expected = await columnsOf(first);
  for (const other of others) {
    const found = await columnsOf(other);
    const [surplus, lacking] = [
      found.find((column) => !expected.includes(column)),
      expected.find((column) => !found.includes(column)),
    ];
    if (surplus === undefined && lacking === undefined) continue;
    throw new InvalidInputError(
      "INVALID_SOURCE",
      `${other} ${surplus ? `has the column ${surplus}` : `lacks the column ${String(lacking)}`}, unlike ${String(first)}. Write them one by one, or unite them in SQL with read_parquet's union_by_name`,
    );
  }
  return readParquet(paths);
}
