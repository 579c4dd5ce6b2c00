import os from "node:os";
import { createRequire } from "node:module";

export const count = (number) => Math.round(number).toLocaleString("en-US");
export const megabytes = (bytes, digits = 2) => (bytes / 1e6).toFixed(digits);
export const verdict = (isMet) => (isMet ? "met" : "MISSED");

export function printSetting(orders) {
  // Not imported, so that a benchmark without DuckDB can print tables.
  const duckdb = createRequire(import.meta.url)("@duckdb/node-api").version();
  const machine = `${os.availableParallelism()} cores (${os.cpus()[0]?.model}), load ${os.loadavg()[0].toFixed(1)}`;
  console.log(`${count(orders.rows)} rows in ${orders.files.length} files`);
  console.log(`${machine}, Node ${process.version}, DuckDB ${duckdb}`);
}

/** As Markdown, ready for the docs. */
export function printTable(title, rows) {
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(String))];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  lines.splice(
    1,
    0,
    widths.map((width) => `${"-".repeat(width - 1)}:`),
  );
  console.log(`\n${title}\n`);
  for (const line of lines)
    console.log(`| ${line.map((cell, at) => cell.padStart(widths[at])).join(" | ")} |`);
}
