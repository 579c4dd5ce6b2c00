import { fork } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

export async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { ms: performance.now() - start, result };
}

/** One real run, so that its phases belong to its time. Of two middle ones, the slower. */
export function medianRun(runs) {
  return runs.toSorted((a, b) => a.ms - b.ms)[Math.floor(runs.length / 2)];
}

export const median = (numbers) => medianRun(numbers.map((ms) => ({ ms }))).ms;

export function peakRssBytes() {
  // On Linux, maxRSS starts from the parent's size; VmHWM does not.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
}

/** Starts a script of workers/, which finds its job with `workerJob`. */
export function startWorker(name, job) {
  return fork(new URL(`../workers/${name}.js`, import.meta.url), [JSON.stringify(job)]);
}

export const workerJob = () => JSON.parse(process.argv[2]);

export function nextMessage(worker) {
  return new Promise((resolve, reject) => {
    worker.once("message", resolve);
    worker.once("close", (code, signal) => reject(new Error(`A worker ended early (${signal ?? code})`)));
  });
}

/** The worker's last message, once it has stopped using the machine. */
export async function workerResult(worker) {
  const [result] = await Promise.all([
    nextMessage(worker),
    new Promise((done) => worker.once("close", done)),
  ]);
  return result;
}
