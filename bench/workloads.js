// What is measured. A workload is one entry of WORKLOADS, with:
//   source(orders)                  a query for its source rows, which become a Parquet file
//   run(table, source)              the statement, through lakemerge
//   floor(orders, source, output)   SQL for bare DuckDB that does only what cannot be avoided
//   counts(orders), rows(orders, source)   the counts that it must report, and a query for the rows it must leave
//   limits                          optional targets for bytes written and peak memory
import { upsertedRows } from "./support/checksum.js";
import { copyToParquet, readParquet } from "./support/duckdb.js";
import { orderRows } from "./support/orders.js";

/** One id from each run of `stride`. Another `shift` gives other ids. */
export function scatteredIds({ first = 0, end, stride, shift = 0 }) {
  return `SELECT start + (hash(start) % ${stride} + ${shift})::BIGINT % ${stride} AS id
    FROM range(${first}, ${end}, ${stride}) AS runs(start)`;
}

/** Updates one row in `stride` of the newest `files`, and inserts a share as many. */
function upsert({ key, stride, files = Infinity, insertShare }) {
  const hitFiles = (orders) => orders.files.slice(-files);
  const hitRows = (orders) => hitFiles(orders).length * orders.rowsPerFile;
  const counts = (orders) => {
    const updated = hitRows(orders) / stride;
    return { inserted: Math.round(updated * insertShare), updated, deleted: 0 };
  };
  return {
    counts,
    source(orders) {
      const end = orders.rows;
      const ids = `${scatteredIds({ first: end - hitRows(orders), end, stride })}
        UNION ALL FROM range(${end}, ${end + counts(orders).inserted})`;
      // Change files do not come sorted.
      return `${orderRows(ids, 1)} ORDER BY hash(id)`;
    },
    run: (table, source) => table.upsert(source, { key: [key] }),
    floor: (orders, source, output) => [
      `CREATE TEMP TABLE hits AS
        SELECT t.file_index, t.file_row_number, s.file_row_number AS source_row
        FROM ${readParquet(hitFiles(orders))} t JOIN ${readParquet([source])} s USING (${key})`,
      copyToParquet(`FROM ${readParquet([source])}`, output),
    ],
    rows: (orders, source) => upsertedRows(orders, readParquet([source]), key),
  };
}

export const SPARSE_STRIDE = 1000;

export const WORKLOADS = {
  sparse: {
    ...upsert({ key: "id", stride: SPARSE_STRIDE, insertShare: 0.1 }),
    limits: { bytesWritten: 1e6, peakRssBytes: 400e6 },
  },
  dense: upsert({ key: "id", stride: 20, insertShare: 0.1 }),
  "text-key": upsert({ key: "uid", stride: SPARSE_STRIDE, insertShare: 0.1 }),
  // 10,000 keys at 10 million rows.
  recent: upsert({ key: "id", stride: 100, files: 1, insertShare: 0 }),
};
