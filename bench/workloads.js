// What is measured. A workload is one entry of WORKLOADS, with:
//   source(orders)                  a query for its source rows, which become a Parquet file
//   run(table, source, options)     the statement, through lakemerge
//   floor(orders, source, output)   SQL for bare DuckDB that does only what cannot be avoided
//   rows(orders, source)            a query for the rows that it must leave
//   counts(orders)                  the counts that it must report; by default, the missing rows as deleted
//   factor                          its target: this many times the floor, plus 50 ms
//   limits                          optional targets for bytes written and peak memory
//   prepare(table), memoryLimit     optional: a change to the table before the clock starts, and a limit for all engines
//   classic(orders, source, output) optional SQL for the usual way of doing it, to compare with
import { upsertedRows } from "./support/checksum.js";
import { copyToParquet, readParquet } from "./support/duckdb.js";
import { COLUMN_NAMES, orderRows } from "./support/orders.js";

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
    factor: 2,
    counts,
    source(orders) {
      const end = orders.rows;
      const ids = `${scatteredIds({ first: end - hitRows(orders), end, stride })}
        UNION ALL FROM range(${end}, ${end + counts(orders).inserted})`;
      // Change files do not come sorted.
      return `${orderRows(ids, 1)} ORDER BY hash(id)`;
    },
    run: (table, source, options) => table.upsert(source, { ...options, key: [key] }),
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

const ERASED_CUSTOMERS = 1000;
const sparse = upsert({ key: "id", stride: SPARSE_STRIDE, insertShare: 0.1 });
const columnsOf = (valueOf) =>
  COLUMN_NAMES.split(", ")
    .map((name) => `${valueOf(name)} AS ${name}`)
    .join(", ");

/** The table's columns for the source `s`, which sets two of them, and the old row `t`. */
const PATCHED = columnsOf((name) => `${["id", "qty", "status"].includes(name) ? "s" : "t"}.${name}`);

const partial = {
  factor: 1.5,
  counts: sparse.counts,
  source: (orders) => `SELECT id, qty, status FROM (${sparse.source(orders)})`,
  prepare: (table) =>
    table.format === "delta" && table.alter({ setProperties: { "delta.enableChangeDataFeed": "true" } }),
  run: (table, source, options) => table.upsert(source, { ...options, key: ["id"], partial: true }),
  floor: (orders, source, output) => [
    `CREATE TEMP TABLE old AS SELECT t.*, t.file_index, t.file_row_number
      FROM ${readParquet(orders.files)} t SEMI JOIN ${readParquet([source])} s USING (id)`,
    `CREATE TEMP TABLE new AS SELECT ${PATCHED} FROM ${readParquet([source])} s LEFT JOIN old t USING (id)`,
    copyToParquet("FROM new", output),
    copyToParquet(
      `SELECT ${COLUMN_NAMES}, 'before' AS kind FROM old UNION ALL SELECT *, 'after' FROM new`,
      output,
    ),
  ],
  rows: (orders, source) =>
    upsertedRows(
      orders,
      `(SELECT ${PATCHED} FROM ${readParquet([source])} s LEFT JOIN ${readParquet(orders.files)} t USING (id))`,
      "id",
    ),
};

/** Deletes the rows that the join, SEMI or ANTI, finds. */
function deletion(join, key) {
  const joined = (orders, source, kind) =>
    `${readParquet(orders.files)} t ${kind} JOIN ${readParquet([source])} s USING (${key})`;
  return {
    factor: 1.5,
    floor: (orders, source) => [
      `CREATE TEMP TABLE hits AS SELECT t.file_index, t.file_row_number FROM ${joined(orders, source, join)}`,
    ],
    rows: (orders, source) => `SELECT t.* FROM ${joined(orders, source, join === "SEMI" ? "ANTI" : "SEMI")}`,
  };
}

const sync = {
  ...deletion("ANTI", "id"),
  source: (orders) =>
    `FROM range(${orders.rows}) AS ids(id) ANTI JOIN (${scatteredIds({ end: orders.rows, stride: SPARSE_STRIDE })}) USING (id) ORDER BY hash(id)`,
  run: (table, source) => table.merge(source, "t.id = s.id").whenNotMatchedBySourceDelete().execute(),
};

const erase = {
  ...deletion("SEMI", "customer_id"),
  source: () =>
    `SELECT id AS customer_id FROM (${scatteredIds({ end: 1_000_000, stride: 1_000_000 / ERASED_CUSTOMERS })})`,
  run: (table, source) =>
    table.delete({ where: "customer_id IN (SELECT customer_id FROM erased)", tables: { erased: source } }),
};

const rewrite = {
  ...sparse,
  factor: 1.5,
  memoryLimit: "1GB",
  run: (table, source, options) => table.upsert(source, { ...options, key: ["id"], mode: "copy-on-write" }),
  floor: (orders, source, output) => [
    ...sparse.floor(orders, source, output),
    ...orders.files.map((file) => copyToParquet(`FROM ${readParquet([file])}`, output)),
  ],
  // It finds the touched files, which here are all, and then joins them whole.
  classic: (orders, source, output) => [
    `CREATE TEMP TABLE touched AS SELECT DISTINCT t.file_index FROM ${readParquet(orders.files)} t JOIN ${readParquet([source])} s USING (id)`,
    copyToParquet(
      `SELECT ${columnsOf((name) => `CASE WHEN s.id IS NULL THEN t.${name} ELSE s.${name} END`)}
       FROM ${readParquet(orders.files)} t FULL JOIN ${readParquet([source])} s ON t.id = s.id`,
      output,
    ),
  ],
};

export const WORKLOADS = {
  sparse: {
    ...sparse,
    limits: { bytesWritten: 1e6, peakRssBytes: 400e6 },
  },
  dense: upsert({ key: "id", stride: 20, insertShare: 0.1 }),
  "text-key": upsert({ key: "uid", stride: SPARSE_STRIDE, insertShare: 0.1 }),
  // 10,000 keys at 10 million rows.
  recent: upsert({ key: "id", stride: 100, files: 1, insertShare: 0 }),
  partial,
  sync,
  erase,
  rewrite,
};
