// The mirror's command and PostgreSQL's own programs, each in a process of its own.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { program } from "../../interop/servers/postgres.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export const runPostgresProgram = (name, ...args) => promisify(execFile)(program(name), args);

/** The job is named after its folder. */
function argumentsOf({ uri, folder, name, format }) {
  return [
    CLI,
    "mirror",
    uri,
    "--into",
    path.join(folder, name),
    "--name",
    name,
    "--format",
    format,
    "--keyless",
    "append",
  ];
}

/** It fails unless the command succeeds. */
export const runMirror = (job, ...args) =>
  promisify(execFile)(process.execPath, [...argumentsOf(job), ...args]);

/** A mirror that keeps running. `status` is its newest line of JSON. */
export function startMirror(job, ...args) {
  const child = spawn(process.execPath, [...argumentsOf(job), "--json", ...args], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(child, "close");
  const memory = (name) =>
    1024 *
    Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]);
  const running = {
    status: undefined,
    residentBytes: () => memory("VmRSS"),
    peakBytes: () => memory("VmHWM"),
    stop: () => (child.kill("SIGTERM"), ended),
  };
  createInterface(child.stdout).on("line", (line) => {
    const parsed = JSON.parse(line);
    if (parsed.warning) console.error(line);
    else running.status = parsed;
  });
  return running;
}
