// Spark's table maintenance, under one name for both formats.
import fs from "node:fs";
import path from "node:path";
import { expect } from "vitest";
import { clearSparkLogCache, spark } from "./peers.js";
import type { SharedTable } from "./shared-table.js";

export function callProcedure(table: SharedTable, procedure: string, ...args: string[]) {
  return spark(`CALL iceberg.system.${procedure}(${[`table => '${table.sparkName}'`, ...args].join(", ")})`);
}

export async function compactInSpark(table: SharedTable): Promise<void> {
  if (table.format === "delta") await spark(`OPTIMIZE ${table.sparkName}`);
  else await callProcedure(table, "rewrite_data_files", "options => map('rewrite-all', 'true')");
}

/** Deletes the files that only past versions need. */
export async function expireInSpark(table: SharedTable): Promise<void> {
  if (table.format === "delta") await spark(`VACUUM ${table.sparkName} RETAIN 0 HOURS`);
  else
    await callProcedure(
      table,
      "expire_snapshots",
      "older_than => TIMESTAMP '9999-01-01'",
      "retain_last => 1",
    );
}

/** Commits once, and checkpoints that commit. */
export async function checkpointInSpark(table: SharedTable): Promise<void> {
  await spark(`ALTER TABLE ${table.sparkName} SET TBLPROPERTIES ('delta.checkpointInterval' = '1')`);
}

/** Cleans a Delta log up to its newest checkpoint, whose version it returns, so that readers must rely on it. */
export async function dropLogBeforeCheckpoint(table: SharedTable): Promise<number> {
  const log = path.join(table.location, "_delta_log");
  const names = fs.readdirSync(log).filter((name) => /^\d{20}\./.test(name));
  const checkpoints = names.filter((name) => name.includes(".checkpoint.")).map((name) => parseInt(name));
  expect(checkpoints, "checkpoints").not.toEqual([]);
  const version = Math.max(...checkpoints);
  for (const name of names) {
    // A checksum file may list the whole state too.
    if (parseInt(name) < version || name.endsWith(".crc")) fs.rmSync(path.join(log, name));
  }
  await clearSparkLogCache();
  return version;
}
