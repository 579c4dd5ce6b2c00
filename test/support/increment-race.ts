// Real processes on the built package, which race one another to increment rows and are killed.
import { fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import type { ConnectOptions, Table } from "../../src/index.js";
import { tempFolder } from "./lake.js";
import { byId, collect } from "./tables.js";

/** Mostly the commit, where a crash can do harm. */
const KILL_PHASES = ["probe", "apply", "commit", "commit", "commit"];
const LONGEST_KILL_DELAY_MS = 20;

const WRITER = fileURLToPath(new URL("increment-writer.js", import.meta.url));

export const RACE_SCHEMA = "id INTEGER, v INTEGER";

export interface Race {
  readonly writers: number;
  readonly increments: number;
  /** How many of the writers are killed, once for each ten increments. By default all. */
  readonly killed?: number;
  /** How the writers connect. */
  readonly options?: ConnectOptions;
}

const upTo = (length: number) => Array.from({ length }, (_, index) => index + 1);

/**
 * Each step takes a row of its own from the first file. Some also take the row that all writers take at
 * that step, or the row 0, which they all keep coming back to.
 */
function stepsOf(writer: number, { increments }: Race) {
  return upTo(increments).map((version) => ({
    version,
    ids: [
      writer * increments + version,
      ...(version % 2 === 0 ? [version] : []),
      ...(version % 3 === 1 ? [0] : []),
    ],
  }));
}

interface Job {
  /** As SQL names it. */
  readonly table: string;
  readonly options: ConnectOptions;
  readonly appId: string;
  readonly steps: ReturnType<typeof stepsOf>;
}

interface Report {
  readonly version: number;
  readonly phase: string;
  readonly skipped?: boolean;
  readonly updated?: number;
}

/** Runs one process to its last step, or kills it soon after the given point. Returns the finished steps. */
async function runProcess(job: Job, killAt: Report | undefined, signal: AbortSignal) {
  const child = fork(WRITER, {
    execArgv: [],
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    signal,
    killSignal: "SIGKILL",
  });
  const finished: Report[] = [];
  let killTimer: NodeJS.Timeout | undefined;
  child.on("message", (report: Report) => {
    const isDone = report.phase === "done";
    if (isDone) finished.push(report);
    if (!killAt) {
      if (finished.length === job.steps.length) child.disconnect();
    } else if (report.version >= killAt.version && (isDone || report.phase === killAt.phase)) {
      killTimer ??= setTimeout(() => child.kill("SIGKILL"), randomInt(LONGEST_KILL_DELAY_MS));
    }
  });
  child.send(job);
  const [exit, stderr] = await Promise.all([once(child, "exit"), text(child.stderr!)]);
  expect({ exit, stderr }).toEqual({ exit: killAt ? [null, "SIGKILL"] : [0, null], stderr: "" });
  return finished;
}

async function runWriter(
  writer: number,
  race: Race,
  target: Pick<Job, "table" | "options">,
  signal: AbortSignal,
) {
  const { increments, killed = Infinity } = race;
  const steps = stepsOf(writer, race);
  const kills = upTo(writer <= killed ? Math.ceil(increments / 10) : 0)
    .map(() => ({ version: randomInt(increments) + 1, phase: KILL_PHASES[randomInt(KILL_PHASES.length)]! }))
    .sort((a, b) => a.version - b.version);
  let acknowledged = 0;
  for (const killAt of [...kills, undefined]) {
    // It resumes one step early, as a job does whose own progress note lags. That step must be skipped.
    const job = { ...target, appId: `writer-${writer}`, steps: steps.slice(Math.max(0, acknowledged - 1)) };
    const finished = await runProcess(job, killAt, signal);
    for (const [index, { version, skipped, updated }] of finished.entries()) {
      if (version <= acknowledged) expect(skipped).toBe(true);
      expect(updated).toBe(skipped ? 0 : job.steps[index]?.ids.length);
    }
    acknowledged = Math.max(acknowledged, finished.at(-1)?.version ?? 0);
  }
}

export function raceTimeoutMs({ writers, increments }: Race) {
  return 180_000 + writers * increments * 5000;
}

/** The table must be empty, and have `RACE_SCHEMA`. Returns its rows, which are checked to be the exact sums. */
export async function runIncrementRace(table: Table, race: Race) {
  const { writers, increments } = race;
  const ids = [0, ...upTo((writers + 1) * increments)];
  await table.append(ids.map((id) => ({ id, v: 0 })));
  const options = { ...race.options, threads: 1, memoryLimit: "256MB", tempDir: await tempFolder() };
  const ending = new AbortController();
  onTestFinished(() => ending.abort());

  const target = { table: table.name ?? `'${table.location}'`, options };
  await Promise.all(upTo(writers).map((writer) => runWriter(writer, race, target, ending.signal)));

  const taken = upTo(writers).flatMap((writer) => stepsOf(writer, race).flatMap((step) => step.ids));
  const rows = byId(await collect(table.scan()));
  expect(rows).toEqual(ids.map((id) => ({ id, v: taken.filter((other) => other === id).length })));
  expect((await table.describe()).version).toBe(1 + writers * increments);
  return rows;
}
