// The one loop by which anything is committed: catch up, try the swap, wait, and again.
import { CommitUnknownError, ConflictError } from "../errors.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { CommitOutcome } from "../table/change-set.js";
import { ORPHAN_GRACE, orphanGraceMs } from "../table/expiry.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { Ambient } from "../util/ambient.js";
import { inCommitQueue } from "./commit-queue.js";
import { Retries } from "./retry.js";
import { onNewest } from "./vanished-files.js";

export type Committed = CommitOutcome & { readonly status: "committed" };
export type Attempt = (commitId: string) => Promise<CommitOutcome>;

export interface Committer {
  readonly store: TableStore;
  readonly ambient: Ambient;
  /** Writers with the same one queue their commits. */
  readonly writerGroup: object;
  readonly signal: AbortSignal | undefined;
  /** They pass to the table with the commit. */
  readonly owned: OwnedFiles;
  /** When the first of those may have been written. */
  readonly startedMs: number;
  /** The state that the work began on, with the properties that it will leave. */
  readonly base: Snapshot;
  /** Wraps each swap. */
  readonly during?: (swap: () => Promise<CommitOutcome>) => Promise<CommitOutcome>;
}

/** Brings the work up to a state, and returns nothing if there is then nothing to commit. */
type CatchUp = (newest: Snapshot) => Promise<Attempt | undefined>;

function refuseOldWork({ ambient, startedMs, owned }: Committer, { location, properties }: Snapshot): void {
  if (owned.isEmpty || ambient.nowMs() - startedMs <= orphanGraceMs(properties) / 2) return;
  throw new ConflictError(
    "WORK_EXPIRED",
    `This write to ${location} is older than half of ${ORPHAN_GRACE}, so vacuum might take its files for orphans. Nothing was committed`,
  );
}

async function tryOn(
  newest: Snapshot,
  committer: Committer,
  catchUp: CatchUp,
  commitId: string,
): Promise<CommitOutcome | undefined> {
  const { signal, owned, base } = committer;
  if (newest.tableId !== base.tableId)
    throw new ConflictError(
      "TABLE_REPLACED",
      `${newest.location} was replaced by another table. Nothing was committed`,
    );
  const attempt = await catchUp(newest);
  if (!attempt) return undefined;
  const swap = async (): Promise<CommitOutcome> => {
    await owned.assertPresent();
    refuseOldWork(committer, newest);
    signal?.throwIfAborted();
    return attempt(commitId);
  };
  return committer.during ? committer.during(swap) : swap();
}

async function tryUntilSettled(committer: Committer, catchUp: CatchUp): Promise<Committed | undefined> {
  const { store, ambient, signal, owned, base } = committer;
  const commitId = ambient.uuid();
  const retries = new Retries(ambient, base, async () => (await store.snapshot()).stateId);
  for (;;) {
    const outcome = await onNewest(store, (newest) => tryOn(newest, committer, catchUp, commitId));
    if (!outcome) return undefined;
    if (outcome.status === "lost") {
      await retries.backOff(signal);
      continue;
    }
    // Also when the outcome is unknown: the table may refer to them.
    owned.release();
    if (outcome.status === "committed") return outcome;
    throw new CommitUnknownError(
      `Commit ${commitId} to ${store.name ?? store.location} may or may not have taken effect, and its files were kept: ${outcome.reason}`,
      { cause: outcome.cause },
    );
  }
}

/** Undefined if there was nothing to commit. */
export function commitLoop(committer: Committer, catchUp: CatchUp): Promise<Committed | undefined> {
  const { writerGroup, store, signal } = committer;
  return inCommitQueue(writerGroup, store.location, signal, () => tryUntilSettled(committer, catchUp));
}
