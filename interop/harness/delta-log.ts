// A Delta commit's actions, read without lakemerge's help.
import fs from "node:fs";
import path from "node:path";
import type { Row } from "../../src/index.js";
import type { SharedTable } from "./shared-table.js";

export function loggedActions(table: SharedTable, version: number, kind: string): Row[] {
  const entry = path.join(table.location, "_delta_log", `${String(version).padStart(20, "0")}.json`);
  const lines = fs.readFileSync(entry, "utf8").trim().split("\n");
  return lines.flatMap((line) => (JSON.parse(line) as Record<string, Row | undefined>)[kind] ?? []);
}
