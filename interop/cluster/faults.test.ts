// Tasks that die, stall, fail or are cancelled, and writers that get in between.
import fs from "node:fs";
import { expect, test } from "vitest";
import {
  CorruptTableError,
  InvalidInputError,
  type Progress,
  StorageError,
  type Table,
} from "../../src/index.js";
import { countsOf, expectError, rejectionOf } from "../../test/support/tables.js";
import {
  cluster,
  createOn,
  eventually,
  filesOf,
  holdAWorker,
  isRunning,
  lake,
  raise,
  sparkEvents,
  type Store,
  workers,
} from "./cluster.js";

/** A task for each file. */
const executor = `${cluster.address};task_size=0.001KB`;
const UPSERT = `MERGE INTO t USING (VALUES (1), (11), (99)) s(id) ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET v = t.v + 1 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1)`;
const BEFORE = "1=0 2=0 11=0 12=0";
const AFTER = "1=1 2=0 11=1 12=0 99=1";

async function twoFiles(store: Store, format: "iceberg" | "delta") {
  const t = await createOn(store, { format, schema: "id INT, v INT" });
  for (const first of [1, 11]) await t.append([first, first + 1].map((id) => ({ id, v: 0 })));
  return t;
}

async function values(t: Table) {
  return (await lake.query("FROM t ORDER BY ALL", { tables: { t } }))
    .map(({ id, v }) => `${id}=${v}`)
    .join(" ");
}

async function expectNoStrays(t: Table) {
  const names = await filesOf(t);
  expect(names.filter((name) => name.includes(".lakemerge-"))).toEqual([]);
  expect(names.filter((name) => /(^|\/)part-/.test(name))).toHaveLength((await t.describe()).files);
}

test.for([
  ["disk", "delta"],
  ["MinIO", "iceberg"],
] as const)("an executor is killed mid-merge, on %s", async ([store, format]) => {
  const t = await twoFiles(store, format);
  const held = holdAWorker();
  const merging = lake.execute(UPSERT, { tables: { t }, executor });
  const worker = await held();
  // As when its machine dies: neither gets to clean up.
  for (const pid of [worker.executor, worker.pid]) process.kill(pid, "SIGKILL");
  expect(await merging).toMatchObject({ inserted: 1, updated: 2, attempts: 1, version: 3 });
  expect(await values(t)).toBe(AFTER);
  expect(await t.vacuum({ orphanGrace: "0", dryRun: true })).toMatchObject({
    preview: expect.arrayContaining([expect.stringMatching(/part-/)]),
  });
  await t.vacuum({ orphanGrace: "0" });
  await expectNoStrays(t);
  expect(await values(t)).toBe(AFTER);
});

test("a speculative twin overtakes a stalled task, which then takes its files away", async () => {
  const t = await twoFiles("disk", "iceberg");
  const held = holdAWorker();
  const merging = lake.execute(UPSERT, { tables: { t }, executor });
  const worker = await held();
  expect(countsOf(await merging)).toEqual({ inserted: 1, updated: 2, deleted: 0 });
  expect(isRunning(worker.pid)).toBe(true);
  await eventually(() => sparkEvents("TaskEnd").some((event) => event["Task Info"].Speculative)).toBe(true);
  worker.release();
  await eventually(() => isRunning(worker.pid)).toBe(false);
  expect(await values(t)).toBe(AFTER);
  await expectNoStrays(t);
});

test("a task whose storage fails is tried again, and in the end gives its own error", async () => {
  const t = await twoFiles("disk", "delta");
  raise("fail-once");
  const progress: Progress[] = [];
  await lake.execute(UPSERT, { tables: { t }, executor, onProgress: (step) => progress.push(step) });
  expect(await values(t)).toBe(AFTER);
  await expectNoStrays(t);
  expect(progress).toEqual(
    expect.arrayContaining([
      { phase: "probe", attempt: 1, tasks: { done: 0, total: 2 } },
      { phase: "probe", attempt: 1, tasks: { done: 2, total: 2 } },
      { phase: "apply", attempt: 1, tasks: { done: 3, total: 3 } },
    ]),
  );

  const before = await filesOf(t);
  raise("fail");
  const error = await rejectionOf(t.append([{ id: 5, v: 0 }], { executor }));
  expectError(error, StorageError, "NO_SPACE", /^The test's disk is full$/);
  expect(await filesOf(t)).toEqual(before);
});

test("cancelling stops the job and its processes, and leaves the table as it was", async () => {
  const t = await twoFiles("disk", "iceberg");
  const [before, jobs, controller] = [await filesOf(t), sparkEvents("JobEnd").length, new AbortController()];
  let known = Infinity;
  const endless =
    "UPDATE t SET v = (SELECT count(*) FROM range(9e15::BIGINT) r WHERE hash(r.range) = t.id) WHERE id IN (1, 11)";
  const onProgress = ({ phase, tasks }: Progress) =>
    void (phase === "apply" && !tasks && (known = workers().length));
  const updating = rejectionOf(
    lake.execute(endless, { tables: { t }, executor, signal: controller.signal, onProgress }),
  );
  await eventually(() => workers().length > known).toBe(true);
  await new Promise((resolve) => setTimeout(resolve, 2000));
  expect(
    workers()
      .slice(known)
      .some(({ pid }) => isRunning(pid)),
  ).toBe(true);
  controller.abort(new Error("Enough"));
  expect(await updating).toBe(controller.signal.reason);
  await eventually(() =>
    sparkEvents("JobEnd")
      .slice(jobs)
      .slice(-2)
      .map((job) => job["Job Result"].Result),
  ).toEqual(["JobSucceeded", "JobFailed"]);
  await eventually(() =>
    workers()
      .slice(known)
      .filter(({ pid }) => isRunning(pid)),
  ).toEqual([]);
  expect(await filesOf(t)).toEqual(before);
  expect(await values(t)).toBe(BEFORE);
});

test("a worker's error is the one that a local run gives", async () => {
  const t = await twoFiles("disk", "iceberg");
  const both = async (text: string) => {
    const before = await filesOf(t);
    const [local, remote] = [
      await rejectionOf(lake.execute(text, { tables: { t } })),
      await rejectionOf(lake.execute(text, { tables: { t }, executor })),
    ];
    expect(remote.message).toBe(local.message);
    await eventually(() => filesOf(t)).toEqual(before);
    return remote;
  };
  expectError(await both("UPDATE t SET v = id / 2 WHERE id < 3"), InvalidInputError, "BAD_CAST");
  const twice =
    "MERGE INTO t USING (VALUES (1), (1)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 1";
  expectError(await both(twice), InvalidInputError, "MULTIPLE_MATCHES");
  for (const name of (await filesOf(t)).filter((file) => file.includes("part-")))
    fs.truncateSync(`${t.location}/${name}`, 20);
  expectError(await both("DELETE FROM t WHERE id = 1"), CorruptTableError, "DAMAGED_FILE", /listed in/);
});

test("a lost race is rebased, or repaired by further tasks", async () => {
  const t = await twoFiles("MinIO", "delta");
  const race = async (winner: string) => {
    const staged = await lake.stage(UPSERT, { tables: { t }, executor });
    await lake.execute(winner, { tables: { t } });
    const known = workers().length;
    return { ...(await staged.commit()), tasks: workers().length - known };
  };
  expect(await race("DELETE FROM t WHERE id = 2")).toMatchObject({ resolution: "rebased", tasks: 0 });
  // One probe of the winner's file, and one apply.
  expect(await race("UPDATE t SET v = 50 WHERE id = 11")).toMatchObject({
    resolution: "repaired",
    updated: 3,
    tasks: 2,
  });
  expect(await values(t)).toBe("1=2 11=51 12=0 99=2");
});
