// Erasing rows for good: delete, purge, expire, and check.
import { invalidOption } from "../errors.js";
import { compact } from "../maintenance/compact.js";
import { WHEN_AGED, WITHOUT_RETENTION } from "../maintenance/leftovers.js";
import type { EraseResult, Leftover } from "../maintenance/types.js";
import { vacuum } from "../maintenance/vacuum.js";
import { filteredStatement } from "../sql/shapes.js";
import { orphanGraceMs } from "../table/expiry.js";
import type { TableStore } from "../table/snapshot.js";
import { durationMsOf } from "../util/durations.js";
import type { WriteResult } from "../write/result.js";
import type { Runner } from "./runner.js";
import type { EraseOptions } from "./types/writing.js";

/** Storage and this machine may not agree on the time. */
const CLOCK_SKEW_MS = 15 * 60_000;

/** No version is retained here, so those that stay are a branch's or a tag's. */
function withoutVacuumAdvice(leftovers: readonly Leftover[]): Leftover[] {
  return leftovers.map((leftover) => ({
    ...leftover,
    message: leftover.message
      .replace(
        WHEN_AGED,
        'erase again later, or stop all writers and set orphanGrace to "0" (--orphan-grace 0)',
      )
      .replace(WITHOUT_RETENTION, "a branch, a tag or the table's own settings keep them"),
  }));
}

export async function erase(runner: Runner, store: TableStore, options: EraseOptions): Promise<EraseResult> {
  const { services } = runner;
  const { where, since, orphanGrace, ...write } = options;
  const { signal, executor, onProgress } = options;
  const earlierMs = since === undefined ? undefined : new Date(since).getTime();
  if (earlierMs !== undefined && !(earlierMs <= services.ambient.nowMs()))
    throw invalidOption('The option "since" of erase must be the time that an earlier call gave');
  const remove = (dryRun: boolean): Promise<WriteResult> =>
    runner.execute({ ...write, dryRun, maxDeleted: dryRun ? undefined : write.maxDeleted }, (parameters) => ({
      target: store,
      statement: filteredStatement("t", { kind: "delete" }, parameters.expression(where)),
    }));
  const { deleted } = await remove(false);
  await runner.track(() => compact(services, store, { purge: true, signal, executor, onProgress }), signal);
  const goneMs = deleted === 0 && earlierMs !== undefined ? earlierMs : services.ambient.nowMs();
  const request = { retain: "0", orphanGrace, signal, madeBeforeMs: goneMs + CLOCK_SKEW_MS } as const;
  const { version, leftovers: found } = await runner.track(() => vacuum(services, store, request), signal);
  const leftovers = withoutVacuumAdvice(found);
  const rowsLeft = (await remove(true)).deleted;
  const graceMs = durationMsOf(orphanGrace ?? "") ?? orphanGraceMs((await store.snapshot()).properties);
  const waits = leftovers.some(({ kind }) => kind === "logFiles" || kind === "youngFiles");
  return {
    version,
    deleted,
    isErased: rowsLeft === 0 && leftovers.length === 0,
    rowsLeft,
    leftovers,
    since: new Date(goneMs).toISOString(),
    ...(waits && { retryAfter: new Date(goneMs + CLOCK_SKEW_MS + graceMs).toISOString() }),
  };
}
