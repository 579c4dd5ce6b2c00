// A mirror of each format under a steady pgbench, with default settings: do its memory and its lag stay flat?
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../interop/servers/process.js";
import { median } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { runMirror, runPostgresProgram, startMirror } from "./commands.js";

const RATE = 250;
const MAX_GROWTH = 1.25;

/** That of the table which lags most. */
async function lagSeconds(port) {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  return Math.max(
    ...Array.from(text.matchAll(/^lakemerge_mirror_lag_seconds\S+ (.*)$/gm), ([, value]) => Number(value)),
  );
}

export async function soak({ uri, folder, formats, minutes }) {
  await runPostgresProgram("pgbench", "--initialize", "--quiet", "--scale=10", uri);
  const runs = [];
  for (const format of formats) {
    const [job, port] = [{ uri, folder, format, name: format }, await freePort()];
    await runMirror(job, "--once");
    runs.push({ job, port, mirror: startMirror(job, "--metrics", String(port)), samples: [] });
  }
  let isWriting = true;
  const writing = runPostgresProgram(
    "pgbench",
    "--no-vacuum",
    "--client=2",
    `--rate=${RATE}`,
    `--time=${60 * minutes}`,
    uri,
  ).finally(() => (isWriting = false));
  await sleep(5000);
  for (; isWriting; await sleep(700))
    for (const { port, mirror, samples } of runs)
      samples.push({
        "Lag, ms": 1000 * (await lagSeconds(port)),
        "Resident memory, MB": mirror.residentBytes() / 1e6,
      });
  await writing;
  const report = [];
  for (const { job, mirror, samples } of runs) {
    await runMirror(job, "--verify");
    await mirror.stop();
    // Of 30 minutes: the second five, and the last five.
    const [early, late] = [
      samples.slice(samples.length / 6, samples.length / 3),
      samples.slice((5 * samples.length) / 6),
    ];
    for (const measure of Object.keys(samples[0])) {
      const valuesOf = (part) => part.map((sample) => sample[measure]);
      const [before, after] = [early, late].map((part) => median(valuesOf(part)));
      report.push({
        Format: job.format,
        Median: measure,
        Early: count(before),
        Late: count(after),
        Ratio: (after / before).toFixed(2),
        Highest: count(Math.max(...valuesOf(samples))),
        Target: verdict(after <= MAX_GROWTH * before),
      });
    }
  }
  printTable(`${minutes} minutes at ${RATE} of pgbench's transactions a second`, report);
}
