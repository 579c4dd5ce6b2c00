// The one loop by which anything is committed: catch up, try the swap, wait, and again.
import { CommitUnknownError, ConflictError, isMissingFile } from "../errors.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { Ambient } from "../table/ambient.js";
import type { CommitOutcome } from "../table/change-set.js";
import { ORPHAN_GRACE, orphanGraceMs } from "../table/expiry.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { inCommitQueue } from "./commit-queue.js";
import { Retries } from "./retry.js";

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

/** Tells a file that vacuum took from a version which is no longer the newest, from one that the table has lost. */
export class VanishedFiles {
  readonly #seen = new Set<string>();

  constructor(private readonly store: TableStore) {}

  /** Throws the error, unless starting again on the newest version may help. */
  async excuse(error: unknown, readAt: Snapshot): Promise<void> {
    if (!isMissingFile(error) || this.#seen.has(error.message)) throw error;
    this.#seen.add(error.message);
    if ((await this.store.snapshot()).stateId === readAt.stateId) throw error;
  }
}

function refuseOldWork({ ambient, startedMs, owned }: Committer, { location, properties }: Snapshot): void {
  if (owned.isEmpty || ambient.nowMs() - startedMs <= orphanGraceMs(properties) / 2) return;
  throw new ConflictError(
    "WORK_EXPIRED",
    `This write to ${location} is older than half of ${ORPHAN_GRACE}, so vacuum might take its files for orphans. Nothing was committed`,
  );
}

async function tryUntilSettled(
  committer: Committer,
  catchUp: (newest: Snapshot) => Promise<Attempt | undefined>,
): Promise<Committed | undefined> {
  const { store, ambient, signal, owned, base } = committer;
  const during: NonNullable<Committer["during"]> = committer.during ?? ((swap) => swap());
  const commitId = ambient.uuid();
  const [retries, vanished] = [new Retries(ambient, base), new VanishedFiles(store)];
  for (;;) {
    const newest = await store.snapshot();
    if (newest.tableId !== base.tableId)
      throw new ConflictError(
        "TABLE_REPLACED",
        `${newest.location} was replaced by another table. Nothing was committed`,
      );
    let outcome: CommitOutcome;
    try {
      const attempt = await catchUp(newest);
      if (!attempt) return undefined;
      outcome = await during(async () => {
        await owned.assertPresent();
        refuseOldWork(committer, newest);
        signal?.throwIfAborted();
        return attempt(commitId);
      });
    } catch (error) {
      await vanished.excuse(error, newest);
      continue;
    }
    if (outcome.status === "lost") {
      await retries.backOff(signal);
      continue;
    }
    // Also when the outcome is unknown: the table may refer to them.
    owned.release();
    if (outcome.status === "committed") return outcome;
    throw new CommitUnknownError(
      `Commit ${commitId} to ${store.location} may or may not have taken effect, and its files were kept: ${outcome.reason}`,
      { cause: outcome.cause },
    );
  }
}

/** `catchUp` brings the work up to a state, and returns nothing if there is then nothing to commit. */
export function commitLoop(
  committer: Committer,
  catchUp: (newest: Snapshot) => Promise<Attempt | undefined>,
): Promise<Committed | undefined> {
  const { writerGroup, store, signal } = committer;
  return inCommitQueue(writerGroup, store.location, signal, () => tryUntilSettled(committer, catchUp));
}
