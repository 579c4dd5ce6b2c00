import { feedChunks } from "../changes/feed.js";
import type { ResultChunk } from "../duckdb/result-chunk.js";
import { invalidOption, present } from "../errors.js";
import type { TableStore } from "../table/snapshot.js";
import { durationMsOf } from "../util/durations.js";
import { onBranch, toSelector } from "./arguments.js";
import { checkOptions } from "./options.js";
import type { Runner } from "./runner.js";
import type { ChangesOptions } from "./types/reading.js";

export async function* changeChunks(
  runner: Runner,
  store: TableStore,
  options: ChangesOptions,
): AsyncGenerator<ResultChunk> {
  checkOptions("changes", options);
  const { from, to, key, columns, follow, pollInterval = "1s", signal, onCommit } = options;
  if (follow && to !== undefined && typeof to !== "number")
    throw invalidOption('With "follow", the option "to" must be a version number');
  yield* feedChunks({
    ...runner.services,
    store: onBranch(store, options),
    from: present(toSelector(from)),
    to: toSelector(to),
    key,
    columns,
    pollIntervalMs: follow ? durationMsOf(pollInterval) : undefined,
    signal,
    onCommit,
  });
}
