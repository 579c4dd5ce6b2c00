// The packed tarball as a user installs it: its size, and a new process's time beside bare Node's.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { median, timed } from "../support/measure.js";
import { count, megabytes, printTable, verdict } from "../support/report.js";
import { FORMATS, listFiles } from "../support/tables.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const CLI = "node_modules/lakemerge/dist/cli.js";
const TURNS = 21;

function install(folder) {
  const npm = (cwd, ...args) => execFileSync("npm", [...args, "--loglevel=error"], { cwd });
  npm(ROOT, "pack", "--pack-destination", folder);
  const [tarball] = readdirSync(folder);
  writeFileSync(path.join(folder, "package.json"), "{}");
  npm(folder, "install", "--prefix", folder, "--no-audit", "--no-fund", tarball);
  const bytesIn = (name) =>
    listFiles(path.join(folder, "node_modules", name)).reduce(
      (bytes, file) => bytes + statSync(file).size,
      0,
    );
  const parts = ["@duckdb", "@libsql", "lakemerge"].map((name) => `${name} ${megabytes(bytesIn(name), 0)}`);
  console.log(`\nInstalled: ${megabytes(bytesIn("."), 0)} MB, of which ${parts.join(", ")}.`);
}

async function measureIn(folder) {
  install(folder);
  const node = (...args) => execFileSync(process.execPath, args, { cwd: folder, encoding: "utf8" });
  writeFileSync(
    path.join(folder, "rows.csv"),
    `id,name\n${Array.from({ length: 10 }, (_, id) => `${id},row ${id}\n`).join("")}`,
  );
  for (const format of FORMATS) node(CLI, "create", format, "--format", format, "--from", "rows.csv");
  const commands = [
    { name: "bare Node", run: () => node("--eval", "0") },
    { name: "--help", target: 100, run: () => assert.match(node(CLI, "--help"), /upsert/) },
    ...FORMATS.map((format) => ({
      name: `ten-row upsert, ${format}`,
      target: 400,
      run: () => assert.match(node(CLI, "upsert", format, "rows.csv", "--key", "id"), /10 updated/),
    })),
  ];
  const times = commands.map(() => []);
  for (let turn = 0; turn < TURNS; turn++)
    for (const [index, { run }] of commands.entries()) times[index].push((await timed(run)).ms);
  const medians = times.map(median);
  printTable(
    `A new process, in ms. Median of ${TURNS}, taken in turns.`,
    commands.map(({ name, target }, index) => {
      const over = medians[index] - medians[0];
      return {
        command: name,
        ms: count(medians[index]),
        "over Node": count(over),
        target: target ? `${target}: ${verdict(over <= target)}` : "",
      };
    }),
  );
}

export async function measureColdStart() {
  const folder = mkdtempSync(path.join(os.tmpdir(), "lakemerge-cold-"));
  await measureIn(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}
