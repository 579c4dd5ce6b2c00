import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Meter } from "../../src/duckdb/meter.js";
import { progressText } from "../../src/tasks/progress.js";
import { tableWith } from "../support/tables.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setInterval", "clearInterval"] }));
afterEach(() => void vi.useRealTimers());

function metered(unit, total: number, shares: number[] = [], onWork?) {
  const lines: string[] = [];
  onWork ??= (work) => lines.push(progressText({ phase: "apply", attempt: 1, work }));
  const watchQueries = async () => () => shares.shift() ?? 0;
  return { lines, meter: new Meter({ onWork, watchQueries }, unit, total) };
}

test("short work is not reported, and long work tells the time left", () => {
  const { lines, meter } = metered("bytes", 4e9);
  meter.add(1e6);
  vi.advanceTimersByTime(60_000);
  meter.add(999e6);
  meter.add(1e6);
  expect(lines).toEqual(["writing files, 1.0 GB of 4.0 GB, about 3 min left"]);
});

test("a query's share is followed, and never falls", async () => {
  const { lines, meter } = metered("rows", 1e6, [-0.01, 0.25, 0.1, 0.8]);
  await meter.during(1e6, async () => void vi.advanceTimersByTime(4000));
  expect(lines).toEqual([
    "writing files, 250,000 of 1,000,000 rows, about 6 s left",
    "writing files, 800,000 of 1,000,000 rows, about 1 s left",
  ]);
});

test("a listener's failure is the work's", async () => {
  const { meter } = metered("rows", 1e6, [0.5], () => {
    throw new Error("mine");
  });
  await expect(meter.during(1e6, async () => void vi.advanceTimersByTime(1000))).rejects.toThrow("mine");
});

test("a write, a compaction and a verification count to their totals", async () => {
  const { table } = await tableWith("delta", "id INT", { files: [[{ id: 1 }], [{ id: 2 }]] });
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  const reportsOf = async (call) => {
    const reports = [];
    await call({ onProgress: ({ phase, work }) => work && reports.push([phase, work.done, work.total]) });
    return reports;
  };
  const { sizeBytes } = await table.describe();
  expect((await reportsOf((given) => table.verify(given))).at(-1)).toEqual(["probe", sizeBytes, sizeBytes]);
  expect(await reportsOf((given) => table.compact(given))).toEqual([["apply", sizeBytes, sizeBytes]]);
  expect(await reportsOf((given) => table.append([{ id: 3 }, { id: 4 }], given))).toEqual([["apply", 2, 2]]);
  vi.restoreAllMocks();
});
