// One statement from its first snapshot to its commit: the one commit loop.
import type { Session } from "../engine/session.js";
import { CommitUnknownError, ConflictError, present } from "../errors.js";
import { OwnedFiles } from "../storage/owned-files.js";
import type { Storage } from "../storage/storage.js";
import type { Ambient } from "../table/ambient.js";
import { type CommitOutcome, newDataFiles, type Txn } from "../table/change-set.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { BoundStatement } from "./bound.js";
import { checkBalance } from "./change-set.js";
import { inCommitQueue } from "./commit-queue.js";
import { Execution } from "./execution.js";
import { type Phase, Phases } from "./phases.js";
import type { WriteResult } from "./result.js";
import { Retries } from "./retry.js";

export interface WriteRequest {
  readonly store: TableStore;
  /** The write closes it. */
  readonly session: Session;
  readonly storage: Storage;
  /** Writers with the same one queue their commits. */
  readonly writerGroup: object;
  readonly ambient: Ambient;
  readonly filesPerTask: number;
  readonly dryRun: boolean;
  readonly maxDeleted: number;
  readonly onConflict: "repair" | "fail";
  readonly txn: Txn | undefined;
  readonly onProgress: ((progress: { phase: Phase; attempt: number }) => void) | undefined;
  /** Step 1. When called again, it uses the same external input. */
  readonly bind: (snapshot: Snapshot) => Promise<BoundStatement>;
}

export class Write {
  readonly #owned: OwnedFiles;
  readonly #phases: Phases;
  #snapshot: Snapshot | undefined;
  /** Absent when the write is a replay. */
  #execution: Execution | undefined;
  #attempts = 1;
  #resolution: WriteResult["resolution"] = "none";

  constructor(private readonly request: WriteRequest) {
    this.#owned = new OwnedFiles(request.storage);
    this.#phases = new Phases((phase) => request.onProgress?.({ phase, attempt: this.#attempts }));
  }

  /** Writes the data files. Whatever comes of it, the caller must end with `close`. */
  async stage(): Promise<void> {
    const snapshot = await this.request.store.snapshot();
    this.#snapshot = snapshot;
    if (!this.#isReplayOn(snapshot)) await this.#execute(snapshot);
  }

  async commit(): Promise<WriteResult> {
    const { dryRun, writerGroup, store, session } = this.request;
    if (dryRun) return { ...this.#result(), preview: (await this.#execution?.preview()) ?? [] };
    return inCommitQueue(writerGroup, store.location, session.signal, () => this.#commitLoop());
  }

  /** Deletes whatever was not committed. */
  async close(): Promise<void> {
    await this.request.session.close();
    await this.#owned.discard();
  }

  #isReplayOn(snapshot: Snapshot): boolean {
    const { txn } = this.request;
    const committed = txn && snapshot.txnVersion(txn.appId);
    return txn !== undefined && committed !== undefined && committed >= txn.version;
  }

  async #execute(snapshot: Snapshot): Promise<void> {
    const { session, ambient, filesPerTask, dryRun, maxDeleted } = this.request;
    const bound = await this.#phases.run("bind", () => this.request.bind(snapshot));
    const settings = { session, owned: this.#owned, ambient, filesPerTask, dryRun, maxDeleted };
    this.#execution = await Execution.run(bound, snapshot, settings, this.#phases);
  }

  async #commitLoop(): Promise<WriteResult> {
    const { store, session, ambient, txn } = this.request;
    const commitId = ambient.uuid();
    const retries = new Retries(ambient, this.#execution?.snapshot ?? present(this.#snapshot));
    while (this.#execution) {
      const execution = await this.#catchUp(this.#execution, await store.snapshot());
      if (!execution) break;
      const changes = execution.changes();
      checkBalance(changes);
      const { inserted, updated, deleted } = changes.counts;
      if (inserted + updated + deleted === 0 && !txn && !execution.bound.revision) break;

      const outcome = await this.#phases.run("commit", async () => {
        await this.#owned.assertPresent();
        session.signal?.throwIfAborted();
        return execution.snapshot.commit({ ...changes, commitId, txn });
      });
      if (outcome.status !== "lost") return this.#conclude(outcome, commitId);
      await retries.backOff(session.signal);
    }
    return this.#result();
  }

  /** Returns the work as it stands on the newest snapshot, or nothing if another writer has done it. */
  async #catchUp(execution: Execution, next: Snapshot): Promise<Execution | undefined> {
    const previous = present(this.#snapshot);
    if (next.tableId !== previous.tableId) {
      throw new ConflictError(
        "TABLE_REPLACED",
        `${next.location} was replaced by another table. Nothing was committed`,
      );
    }
    this.#snapshot = next;
    if (next.stateId === previous.stateId) return execution;
    this.#attempts++;
    if (this.#isReplayOn(next)) {
      this.#execution = undefined;
    } else if (
      next.writeRulesId !== previous.writeRulesId ||
      (execution.bound.readsOwnTarget && next.version !== previous.version)
    ) {
      await this.#startOver(
        execution,
        next,
        next.writeRulesId === previous.writeRulesId ? "queried rows" : "schema or settings",
      );
    } else {
      const resolution = await execution.advance(next, this.request.onConflict);
      if (this.#resolution !== "repaired") this.#resolution = resolution;
    }
    return this.#execution;
  }

  async #startOver(execution: Execution, next: Snapshot, changed: string): Promise<void> {
    if (this.request.onConflict === "fail") {
      throw new ConflictError(
        "TABLE_CHANGED",
        `Another writer changed the ${changed} of ${next.location}. Nothing was committed`,
      );
    }
    await execution.discard();
    await this.#execute(next);
    this.#resolution = "repaired";
  }

  #conclude(outcome: Exclude<CommitOutcome, { status: "lost" }>, commitId: string): WriteResult {
    // Also when the outcome is unknown: the table may refer to them.
    this.#owned.release();
    if (outcome.status === "committed") return this.#result(outcome);
    throw new CommitUnknownError(
      `Commit ${commitId} to ${this.request.store.location} may or may not have taken effect, and its files were kept: ${outcome.reason}`,
      { cause: outcome.cause },
    );
  }

  #result(commit?: CommitOutcome & { status: "committed" }): WriteResult {
    const execution = this.#execution;
    const { version, snapshotId } = commit ?? present(this.#snapshot);
    const {
      added = [],
      masked = [],
      removed = [],
      counts = { inserted: 0, updated: 0, deleted: 0, copied: 0 },
    } = execution?.changes() ?? {};
    return {
      version,
      ...(snapshotId === undefined ? {} : { snapshotId }),
      ...counts,
      filesScanned: execution?.filesScanned ?? 0,
      filesPruned: execution?.filesPruned ?? 0,
      filesAdded: newDataFiles({ added, removed }).length,
      filesRemoved: removed.length,
      deletionVectorsWritten: masked.length + added.filter((file) => file.withdrawn).length,
      columnsRead: execution?.columnsRead ?? [],
      ignoredColumns: execution?.bound.ignoredColumns ?? [],
      changedColumns: execution?.bound.changedColumns ?? [],
      bytesRead: execution?.bytesRead ?? 0,
      bytesWritten: this.#owned.bytesWritten + (commit?.bytesWritten ?? 0),
      attempts: this.#attempts,
      resolution: this.#resolution,
      skipped: !execution,
      device: "cpu",
      timings: { ...this.#phases.timings },
    };
  }
}
