// The table `orders` as Parquet files. Every value is a function of the row's id, so runs are comparable.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { copyToParquet, withDuckDB } from "./duckdb.js";

export const FILES = 10;

const COLUMNS = {
  id: "BIGINT NOT NULL",
  uid: "VARCHAR",
  customer_id: "BIGINT",
  qty: "INTEGER",
  price: "DECIMAL(12,2)",
  score: "DOUBLE",
  status: "VARCHAR",
  day: "DATE",
  updated_at: "TIMESTAMPTZ",
  note: "VARCHAR",
};

export const COLUMN_NAMES = Object.keys(COLUMNS).join(", ");
export const SCHEMA = Object.entries(COLUMNS)
  .map((column) => column.join(" "))
  .join(", ");

/** The rows for a query of ids. Another revision has other values, but the same `id` and `uid`. */
export function orderRows(ids, revision) {
  const draw = (stream, bound) => `(hash(id * 256 + ${revision * 16 + stream}) % ${bound})::BIGINT`;
  return `
    SELECT id::BIGINT AS id,
      md5(id::VARCHAR) AS uid,
      ${draw(0, 1_000_000)} AS customer_id,
      (1 + ${draw(1, 20)})::INTEGER AS qty,
      (${draw(2, 100_000)} * 0.01)::DECIMAL(12,2) AS price,
      ${draw(3, 2 ** 53)}::DOUBLE / ${2 ** 53} AS score,
      ['new', 'paid', 'packed', 'shipped', 'void'][1 + ${draw(4, 5)}] AS status,
      DATE '2024-01-01' + (id // 100000)::INTEGER AS day,
      to_timestamp(${1_704_067_200 + revision * 86_400} + id // 100) AS updated_at,
      'a note for the order ' || ${draw(5, 10_000)} AS note
    FROM (${ids})`;
}

const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 12);

/** Named after its query, so that a changed query never meets an old file. */
export async function cachedParquet(folder, query) {
  const file = path.join(folder, `${digest(query)}.parquet`);
  if (!existsSync(file)) {
    await withDuckDB((duckdb) => duckdb.run(copyToParquet(query, `${file}.partial`)));
    renameSync(`${file}.partial`, file);
  }
  return file;
}

export function cacheFolder(name) {
  const cache = fileURLToPath(new URL("../../.cache/bench", import.meta.url));
  // Tables hold absolute paths, so a checkout that has moved starts afresh.
  const folder = path.join(cache, `${name}-${digest(cache + SCHEMA + orderRows("", 0))}`);
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Ids ascend from 0, so the files have disjoint ranges. */
export async function prepareOrders(rows) {
  const folder = cacheFolder(rows);
  const rowsPerFile = rows / FILES;
  const files = [];
  for (let first = 0; first < rows; first += rowsPerFile) {
    const ids = `FROM range(${first}, ${first + rowsPerFile}) AS ids(id)`;
    files.push(await cachedParquet(folder, orderRows(ids, 0)));
  }
  return { rows, rowsPerFile, folder, files, schema: SCHEMA };
}
