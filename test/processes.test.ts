// Real processes on the built package, racing one another and being killed.
import { fork, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { formatsFor } from "./support/full-run.js";
import { listFiles, tempFolder } from "./support/lake.js";
import { tableWith } from "./support/tables.js";

const WRITERS = Number(process.env.LAKEMERGE_WRITERS ?? 3);
const INCREMENTS = Number(process.env.LAKEMERGE_INCREMENTS ?? 4);
const KILLS_PER_WRITER = Math.ceil(INCREMENTS / 10);
const TIMEOUT_MS = 180_000 + WRITERS * INCREMENTS * 5000;
/** Mostly the commit, where a crash can do harm. */
const KILL_PHASES = ["probe", "apply", "commit", "commit", "commit"];
const LONGEST_KILL_DELAY_MS = 20;

const WRITER = fileURLToPath(new URL("support/increment-writer.js", import.meta.url));
const PAUSE = new URL("support/pause-until-sigint.js", import.meta.url).href;
const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

const upTo = (length: number) => Array.from({ length }, (_, index) => index + 1);

/**
 * Each step takes a row of its own from the first file. Some also take the row that all writers take at
 * that step, or the row 0, which they all keep coming back to.
 */
function stepsOf(writer: number) {
  return upTo(INCREMENTS).map((version) => ({
    version,
    ids: [
      writer * INCREMENTS + version,
      ...(version % 2 === 0 ? [version] : []),
      ...(version % 3 === 1 ? [0] : []),
    ],
  }));
}

type Step = ReturnType<typeof stepsOf>[number];

interface Report {
  readonly version: number;
  readonly phase: string;
  readonly skipped?: boolean;
  readonly updated?: number;
}

/** Runs one process to its last step, or kills it soon after the given point. Returns the finished steps. */
async function runProcess(
  job: { location: string; appId: string; steps: Step[] },
  tempDir: string,
  killAt: Report | undefined,
  signal: AbortSignal,
) {
  const child = fork(WRITER, [tempDir], {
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

async function runWriter(writer: number, location: string, tempDir: string, signal: AbortSignal) {
  const steps = stepsOf(writer);
  const kills = upTo(KILLS_PER_WRITER)
    .map(() => ({ version: randomInt(INCREMENTS) + 1, phase: KILL_PHASES[randomInt(KILL_PHASES.length)]! }))
    .sort((a, b) => a.version - b.version);
  let acknowledged = 0;
  for (const killAt of [...kills, undefined]) {
    // It resumes one step early, as a job does whose own progress note lags. That step must be skipped.
    const job = { location, appId: `writer-${writer}`, steps: steps.slice(Math.max(0, acknowledged - 1)) };
    const finished = await runProcess(job, tempDir, killAt, signal);
    for (const [index, { version, skipped, updated }] of finished.entries()) {
      if (version <= acknowledged) expect(skipped).toBe(true);
      expect(updated).toBe(skipped ? 0 : job.steps[index]?.ids.length);
    }
    acknowledged = Math.max(acknowledged, finished.at(-1)?.version ?? 0);
  }
}

describe.each(formatsFor("delta"))("%s", (format) => {
  test(
    `${WRITERS} writers making ${INCREMENTS} increments each reach exact sums, though they are killed`,
    { timeout: TIMEOUT_MS },
    async () => {
      const rows = [0, ...upTo((WRITERS + 1) * INCREMENTS)].map((id) => ({ id, v: 0 }));
      const { table, location, query } = await tableWith(format, "id INTEGER, v INTEGER", { files: [rows] });
      const tempDir = await tempFolder();
      const ending = new AbortController();
      onTestFinished(() => ending.abort());

      await Promise.all(upTo(WRITERS).map((writer) => runWriter(writer, location, tempDir, ending.signal)));

      const increments = upTo(WRITERS)
        .flatMap(stepsOf)
        .flatMap(({ ids }) => ids);
      expect(await query("FROM t ORDER BY id")).toEqual(
        rows.map(({ id }) => ({ id, v: increments.filter((other) => other === id).length })),
      );
      expect((await table.describe()).version).toBe(1 + WRITERS * INCREMENTS);
    },
  );

  test("SIGINT stops the CLI in the middle of a write, and leaves the folder as it was", async () => {
    const { folder, location, tuples } = await tableWith(format, "id INTEGER", { files: [[{ id: 1 }]] });
    const before = await listFiles(folder);
    const child = spawn(process.execPath, ["--import", PAUSE, CLI, "sql", `UPDATE '${location}' SET id = 2`]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const ended = Promise.all([once(child, "exit"), text(child.stderr)]);

    await Promise.race([once(child.stdout, "data"), ended]);
    expect(await listFiles(folder)).toHaveLength(before.length + 1);
    child.kill("SIGINT");

    expect(await ended).toEqual([[130, null], "Stopped by SIGINT.\n"]);
    expect(await listFiles(folder)).toEqual(before);
    expect(await tuples()).toEqual([[1]]);
  });
});
