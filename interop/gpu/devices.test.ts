// Keys that stay on the device, races, and each way back to the CPU.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { sql } from "../../src/index.js";
import { tempLake } from "../../test/support/lake.js";
import { fileWith, tableWith } from "../../test/support/tables.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const ON_GPU = { key: ["id"], device: "gpu" } as const;
const rowsOf = (v: string, ...ids: number[]) => ids.map((id) => ({ id, v }));

/** Has the device report it once. The innermost error scope is that for memory. */
function runOutOfMemory(device: GPUDevice) {
  const pop = device.popErrorScope.bind(device);
  device.popErrorScope = async () => {
    device.popErrorScope = pop;
    await pop();
    return { message: "out of memory" } as GPUError;
  };
}

async function twoFiles(...settings: Parameters<typeof tempLake>) {
  const lake = await tempLake(...settings);
  return tableWith("iceberg", "id INT, v VARCHAR", {
    lake,
    files: [rowsOf("old", 1, 3, 5), rowsOf("old", 2, 4, 6)],
  });
}

test("keys are uploaded once, and follow another writer's deletes and restores", async () => {
  const { table, location } = await twoFiles();
  const probe = () => table.upsert(rowsOf("new", 3, 4), { ...ON_GPU, dryRun: true });
  expect((await probe()).bytesRead).toBeGreaterThan(0);
  const other = await (await tempLake()).openTable(location);
  const { version } = await other.delete({ where: "id = 3" });
  expect(await probe()).toMatchObject({ device: "gpu", bytesRead: 0, updated: 1, inserted: 1 });
  await other.restore({ version: version - 1 });
  expect(await probe()).toMatchObject({ device: "gpu", bytesRead: 0, updated: 2, inserted: 0 });
});

test("a lost race is repaired, and overlapping writes all commit", async () => {
  const { table, tuples } = await twoFiles();
  const staged = await table
    .merge(rowsOf("late", 1, 2, 7), "t.id = s.id")
    .whenMatchedUpdateAll()
    .whenNotMatchedInsertAll()
    .stage({ device: "gpu" });
  await Promise.all(
    [
      [1, 3],
      [4, 7],
      [5, 8],
    ].map((ids) => table.upsert(rowsOf("early", ...ids), ON_GPU)),
  );
  await table.delete({ where: "id = 2" });
  expect(await staged.commit()).toMatchObject({
    device: "gpu",
    resolution: "repaired",
    updated: 2,
    inserted: 1,
  });
  expect((await tuples()).map(([, v]) => v).join()).toBe("late,late,early,early,early,old,late,early");
});

test("a deleted row raises no error, and several acting matches do", async () => {
  const { table, failure } = await tableWith("delta", "id INT, v VARCHAR", {
    files: [[...rowsOf("1", 1), ...rowsOf("x", 1, 2)]],
  });
  await table.delete({ where: "v = 'x'" });
  const merge = (...ids: number[]) =>
    table
      .merge(rowsOf("2", ...ids), "t.id = s.id AND t.v::INT > 0")
      .whenMatchedUpdateAll()
      .execute({ device: "gpu" });
  expect(await failure(() => merge(1, 1))).toMatchObject({ code: "MULTIPLE_MATCHES" });
  expect(await merge(1, 2)).toMatchObject({ device: "gpu", updated: 1 });
});

test("files past the budget are scanned", async () => {
  const { table, tuples } = await twoFiles({ gpuMemory: "6KB" });
  const result = await table.upsert(rowsOf("new", 3, 4), ON_GPU);
  expect(result).toMatchObject({
    device: "gpu",
    updated: 2,
    deviceReason: expect.stringMatching(/CPU scanned 1 of 2 files, since gpuMemory/),
  });
  expect((await tuples()).map(([, v]) => v).join()).toBe("old,old,new,new,old,old");
});

test("a device without memory, or one that is lost in a probe, costs that step alone", async () => {
  const devices: GPUDevice[] = [];
  const { table, tuples } = await twoFiles({}, { gpu: { onOpen: (device) => devices.push(device) } });
  const upsert = (id: number, sabotage = () => {}) =>
    table.upsert(rowsOf("new", id), {
      ...ON_GPU,
      onProgress: ({ phase }) => phase === "probe" && sabotage(),
    });

  expect(await upsert(1, () => runOutOfMemory(devices[0]!))).toMatchObject({
    device: "cpu",
    updated: 1,
    deviceReason: expect.stringMatching(/no room/),
  });
  expect(await upsert(2)).toMatchObject({ device: "gpu", updated: 1 });
  expect(await upsert(3, () => devices[0]!.destroy())).toMatchObject({
    device: "cpu",
    updated: 1,
    deviceReason: expect.stringMatching(/lost/),
  });
  expect(await upsert(4)).toMatchObject({ device: "gpu", updated: 1 });
  expect(devices).toHaveLength(2);
  expect((await tuples()).map(([, v]) => v).join()).toBe("new,new,new,new,old,old");
});

test.for([
  ["t.id <=> s.id", "FROM (VALUES (3)) v(id)", /no =/],
  ["t.id = s.id", "FROM (VALUES (3.0::DOUBLE), (4.4)) v(id)", /no =/],
  ["t.id = s.id::INT AND s.id <> 'x'", "FROM (VALUES ('3'), ('x')) v(id)", /cannot be computed/],
  ["t.id = s.id", "SELECT 3 AS id FROM range(5000)", /too often in the source/],
] as const)("ON %s with %s runs on the CPU, and says why", async ([on, source, reason]) => {
  const { run, tuples } = await twoFiles();
  const result = await run(`MERGE INTO t USING (${source}) s ON ${on} WHEN MATCHED THEN DELETE`, {
    device: "gpu",
  });
  expect(result).toMatchObject({ device: "cpu", deviceReason: expect.stringMatching(reason) });
  expect((await tuples()).map(([id]) => id)).toEqual([1, 2, 4, 5, 6]);
});

test("a key that pairs millions of rows runs on the CPU", async () => {
  const { table, run } = await tableWith("delta", "tenant INT, id BIGINT");
  await table.append(sql`SELECT 1 AS tenant, range AS id FROM range(5000)`);
  const result = await run(
    "MERGE INTO t USING (SELECT 1 AS tenant, range AS id FROM range(1000)) s ON t.tenant = s.tenant AND t.id <=> s.id WHEN MATCHED THEN DELETE",
    { device: "gpu" },
  );
  expect(result).toMatchObject({
    device: "cpu",
    deleted: 1000,
    deviceReason: expect.stringMatching(/too many rows/),
  });
});

test("keys give way when a batch finds no memory", async () => {
  let device: GPUDevice;
  const { table } = await twoFiles({}, { gpu: { onOpen: (opened) => (device = opened) } });
  const probe = () => table.upsert(rowsOf("new", 3, 4), { ...ON_GPU, dryRun: true });
  await probe();
  runOutOfMemory(device!);
  expect(await probe()).toMatchObject({
    device: "cpu",
    updated: 2,
    deviceReason: expect.stringMatching(/memory ran out/),
  });
  expect(await probe()).toMatchObject({
    device: "gpu",
    updated: 2,
    deviceReason: expect.stringMatching(/scanned 1 of 2/),
  });
});

test("a very long key in the table is no obstacle", async () => {
  const { table } = await tableWith("delta", "id VARCHAR", {
    files: [[{ id: "k".repeat(20_000) }, { id: "z" }]],
  });
  expect(await table.upsert([{ id: "z" }], ON_GPU)).toMatchObject({ device: "gpu", updated: 1 });
});

test("a statement that waits for its turn ends when it is aborted", async () => {
  let device: GPUDevice;
  const { table } = await twoFiles({}, { gpu: { onOpen: (opened) => (device = opened) } });
  await table.upsert(rowsOf("new", 1), ON_GPU);
  let release = () => {};
  const isHeld = new Promise<void>((held) => {
    const wait = device.queue.onSubmittedWorkDone.bind(device.queue);
    device.queue.onSubmittedWorkDone = async () => {
      device.queue.onSubmittedWorkDone = wait;
      await new Promise<void>((resolve) => ((release = resolve), held()));
      return wait();
    };
  });
  const first = table.upsert(rowsOf("new", 2), ON_GPU);
  await isHeld;
  await expect(
    table.upsert(rowsOf("new", 3), { ...ON_GPU, signal: AbortSignal.timeout(300) }),
  ).rejects.toMatchObject({ name: "TimeoutError" });
  release();
  expect(await first).toMatchObject({ device: "gpu", updated: 1 });
});

test("a source too large for one buffer runs on the CPU", async () => {
  const { table } = await twoFiles({}, { gpu: { bindingBytes: 1024 } });
  const result = await table.upsert(sql`SELECT range::INT AS id, 'new' AS v FROM range(500)`, ON_GPU);
  expect(result).toMatchObject({
    device: "cpu",
    updated: 6,
    inserted: 494,
    deviceReason: expect.stringMatching(/source's keys/),
  });
});

test("EXPLAIN and a stream take the device, and auto stays on the CPU", async () => {
  const { table, explain } = await twoFiles();
  const merge = "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE";
  expect(await explain(merge, { device: "gpu" })).toMatchObject({
    device: "gpu",
    deviceReason: expect.stringMatching(/^id would be matched on /),
  });
  expect(await explain(merge)).toMatchObject({
    device: "cpu",
    deviceReason: expect.stringMatching(/"auto"/),
  });
  expect(await table.upsertStream(rowsOf("new", 3, 4), { ...ON_GPU, compact: false })).toMatchObject({
    device: "gpu",
    updated: 2,
  });
  // Only the file that the stream wrote is not on the device yet.
  expect(await table.upsert(rowsOf("new", 1, 2), { ...ON_GPU, dryRun: true })).toMatchObject({
    updated: 2,
    bytesRead: 0,
  });
});

test("the command uses the GPU and ends, and without an adapter says so and writes nothing", async () => {
  const { location, failure } = await twoFiles();
  const args = [
    CLI,
    "upsert",
    location,
    await fileWith("rows.csv", "id,v\n1,new\n"),
    "--key",
    "id",
    "--device",
    "gpu",
  ];
  const command = (env = {}) =>
    promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env }, timeout: 120_000 });
  expect(await failure(() => command({ VK_ICD_FILENAMES: "/nonexistent" }))).toMatchObject({
    stderr: expect.stringContaining('The device "gpu" finds no'),
  });
  expect((await command()).stdout).toMatch(/1 updated[^]*device +gpu: keys were matched on/);
});
