// The process that Spark starts for a task. It reads one line, and answers with one.
import { text } from "node:stream/consumers";
import { UnsupportedFeatureError } from "../../errors.js";
import { systemAmbient } from "../../util/ambient.js";
import type { TaskOutcome } from "../messages.js";
import { isWorthRetrying, toShipped } from "../shipped-errors.js";
import { decodeWord, encodeWord } from "../wire.js";
import { loggedLine } from "./failures.js";
import type { WorkerRequest } from "./scheduler.js";

const WATCH_INTERVAL_MS = 500;

/** Aborts once the executor has died, which leaves its children running. */
function whileExecutorLives(): AbortSignal {
  const orphaned = new AbortController();
  const executor = process.ppid;
  setInterval(() => {
    if (process.ppid !== executor) orphaned.abort();
  }, WATCH_INTERVAL_MS).unref();
  return orphaned.signal;
}

async function attempt(task: number, { ticket, memoryLimit, threads }: WorkerRequest): Promise<TaskOutcome> {
  const signal = whileExecutorLives();
  if (parseInt(process.versions.node) < 20)
    throw new UnsupportedFeatureError(`An executor has Node ${process.version}, and needs 20 or later`);
  const { Engine } = await import("../../duckdb/engine.js").catch(() => {
    const build = `@duckdb/node-bindings-${process.platform}-${process.arch}`;
    throw new UnsupportedFeatureError(
      `An executor cannot load DuckDB. If its machine is unlike the caller's, install ${build} beside lakemerge`,
    );
  });
  const { routedStorage } = await import("../../storage/routed.js");
  const { attemptTask } = await import("../attempt.js");
  const { SPARK_EXECUTOR_DIRS, LOCAL_DIRS, SPARK_LOCAL_DIRS } = process.env;
  const tempDir = (SPARK_EXECUTOR_DIRS || LOCAL_DIRS || SPARK_LOCAL_DIRS || undefined)?.split(/[,:]/)[0];
  const engine = await Engine.start({ memoryLimit, threads, tempDir });
  const storage = routedStorage({
    clouds: ticket.clouds ?? {},
    tempFolder: engine.tempFolder,
    cacheBytes: undefined,
  });
  try {
    return await attemptTask({ engine, storage, ambient: systemAmbient }, ticket, task, signal);
  } finally {
    await engine.close();
    await storage.close();
  }
}

for (const line of (await text(process.stdin)).split("\n").filter(Boolean)) {
  const [task, request = ""] = line.split(" ");
  const outcome = await attempt(Number(task), decodeWord(request) as WorkerRequest).catch(
    (error: unknown) => ({
      task: Number(task),
      error: toShipped(error),
    }),
  );
  if ("error" in outcome && isWorthRetrying(outcome.error)) {
    console.error(loggedLine(outcome.error));
    process.exitCode = 1;
  } else {
    console.log(encodeWord(outcome));
  }
}
