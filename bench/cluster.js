// `npm run bench:cluster`: what a task weighs, and what a second worker brings.
import { mkdtempSync, rmSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { scaling } from "./cluster/scaling.js";
import { taskSize } from "./cluster/task-size.js";
import { readFlags, refuse } from "./support/flags.js";
import { FORMATS } from "./support/tables.js";

const PARTS = { "task-size": taskSize, scaling };

const flags = readFlags({
  only: { initial: Object.keys(PARTS).join(","), help: "The parts to run" },
  format: { initial: "iceberg", help: "The format to run them on" },
  files: { initial: 100_000, help: "Files in the larger table of task-size" },
});
const names = flags.only.split(",");
if (!names.every((name) => Object.hasOwn(PARTS, name)))
  refuse(`--only takes some of ${Object.keys(PARTS).join(",")}.`);
if (!FORMATS.includes(flags.format)) refuse(`--format takes one of ${FORMATS.join(",")}.`);

for (const name of names) {
  const folder = mkdtempSync(path.join(os.tmpdir(), "lakemerge-bench-"));
  try {
    await PARTS[name]({ ...flags, folder });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
