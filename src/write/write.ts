// One statement from its first snapshot to its commit.
import { bind } from "../bind/bind.js";
import type { BoundStatement } from "../bind/bound.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Attempt, commitLoop, type Committed, type Committer } from "../commit/commit-loop.js";
import { onNewest } from "../commit/vanished-files.js";
import type { Row } from "../duckdb/values.js";
import { ConflictError, InvalidInputError, present } from "../errors.js";
import { OwnedFiles } from "../storage/owned-files.js";
import { actingFor } from "../storage/storage.js";
import { byteCounts, newDataFiles } from "../table/change-set.js";
import type { Snapshot } from "../table/snapshot.js";
import { onCpu } from "../tasks/probe/devices.js";
import { checkBalance } from "./change-set.js";
import { Execution, type ExecutionSettings } from "./execution.js";
import { Phases } from "./phases.js";
import {
  type OpenWrite,
  openWrite,
  type WriteRequest,
  type WriteServices,
  type WriteSettings,
} from "./request.js";
import type { WriteResult } from "./result.js";

export class Write {
  readonly #owned: OwnedFiles;
  readonly #phases: Phases;
  #snapshot: Snapshot | undefined;
  /** Absent when the write is a replay. */
  #execution: Execution | undefined;
  /** Whether the execution was cut off between two snapshots. */
  #isSpoiled = false;
  #startedMs = 0;
  /** Computed before each attempt, so that nothing can fail after the commit. */
  #returned: Row[] | undefined;
  #attempts = 1;
  #resolution: WriteResult["resolution"] = "none";
  /** The newest binding, also if its execution failed. */
  #bound: BoundStatement | undefined;

  /** It closes the workspace's session. */
  constructor(
    private readonly services: WriteServices,
    private readonly opened: OpenWrite,
    private readonly settings: WriteSettings,
    private readonly cluster?: Cluster,
  ) {
    this.#owned = new OwnedFiles(services.storage);
    this.#phases = new Phases((phase) => settings.onProgress?.({ phase, attempt: this.#attempts }));
    if (settings.onProgress)
      opened.workspace.session.onWork = (work) =>
        settings.onProgress?.({ phase: this.#phases.current, attempt: this.#attempts, work });
  }

  static async open(services: WriteServices, request: WriteRequest, settings: WriteSettings): Promise<Write> {
    const { executor, dryRun, device = "auto" } = settings;
    const cluster = await services.clusters.open({ executor, dryRun, signal: request.signal });
    if (!cluster) await services.devices.check(device);
    return new Write(services, await openWrite(services, request), settings, cluster);
  }

  async run(): Promise<WriteResult> {
    await this.stage();
    return this.commit();
  }

  /** Writes the data files. Unless it fails, the caller must end with `commit` or `close`. */
  async stage(): Promise<void> {
    try {
      await this.#acting(() => this.#stage());
    } catch (error) {
      throw await this.opened.workspace.inputs
        .blameCell(error, this.#bound?.storableRows)
        .finally(() => this.close());
    }
  }

  async commit(): Promise<WriteResult> {
    try {
      return await this.#acting(() => this.#commit());
    } finally {
      await this.close();
    }
  }

  /** Deletes whatever was not committed. */
  async close(): Promise<void> {
    await this.opened.workspace.session.close();
    await this.#acting(() => this.#owned.discard());
  }

  #acting<T>(work: () => Promise<T>): Promise<T> {
    return actingFor(this.services.storage, this.opened.store, work);
  }

  async #stage(): Promise<void> {
    this.#startedMs = this.services.ambient.nowMs();
    await onNewest(this.opened.store, async (snapshot) => {
      if (this.#snapshot) {
        this.#attempts++;
        await this.#owned.discard();
      }
      this.#snapshot = snapshot;
      if (!this.#isReplayOn(snapshot)) await this.#execute(snapshot);
    });
  }

  async #commit(): Promise<WriteResult> {
    const { services, opened } = this;
    if (this.settings.dryRun) {
      this.#returned = await this.#execution?.returned();
      return { ...this.#result(), preview: (await this.#execution?.preview()) ?? [] };
    }
    if (!this.#execution) return this.#result();
    const committer: Committer = {
      store: opened.store,
      ambient: services.ambient,
      writerGroup: services.writerGroup,
      signal: opened.workspace.session.signal,
      owned: this.#owned,
      startedMs: this.#startedMs,
      base: this.#execution.snapshot,
      during: (swap) => this.#phases.run("commit", swap),
    };
    return this.#result(await commitLoop(committer, (newest) => this.#attemptOn(newest)));
  }

  #isReplayOn(snapshot: Snapshot): boolean {
    const { txn, offsets, isDoneIn } = this.settings;
    if (isDoneIn?.(snapshot)) return true;
    const stored = offsets && snapshot.offsets(offsets.appId);
    if (
      offsets &&
      [...offsets.offsets.keys()].some((name) => stored?.get(name) !== offsets.expected.get(name))
    )
      return true;
    const committed = txn && snapshot.txnVersion(txn.appId);
    return txn !== undefined && committed !== undefined && committed >= txn.version;
  }

  async #execute(snapshot: Snapshot): Promise<void> {
    const { workspace, statement } = this.opened;
    const { ambient, devices, filesPerTask } = this.services;
    const { device = "auto", dryRun = false, maxDeleted = Infinity, onProgress } = this.settings;
    const { mode, evolveSchema, mapsColumns, allowEmpty } = this.settings;
    const bound = await this.#phases.run("bind", () =>
      bind(workspace, statement, snapshot, { mode, evolveSchema, mapsColumns, allowEmpty }),
    );
    this.#bound = bound;
    const settings: ExecutionSettings = {
      session: workspace.session,
      storage: this.#owned.storage,
      owned: this.#owned,
      cluster: this.cluster,
      ambient,
      devices,
      device,
      filesPerTask,
      dryRun,
      maxDeleted,
      onTasks: (tasks) => onProgress?.({ phase: this.#phases.current, attempt: this.#attempts, tasks }),
    };
    this.#execution = await Execution.run(bound, snapshot, settings, this.#phases);
  }

  async #attemptOn(newest: Snapshot): Promise<Attempt | undefined> {
    const { txn, offsets, alwaysCommits } = this.settings;
    const execution = await this.#catchUp(present(this.#execution), newest).catch((error: unknown) => {
      this.#isSpoiled = true;
      throw error;
    });
    this.#returned = await execution?.returned();
    if (!execution) return undefined;
    const changes = execution.changes();
    checkBalance(changes);
    const { inserted, updated, deleted } = changes.counts;
    const { blankFile } = execution.bound;
    if (blankFile !== undefined && deleted > 0) {
      throw new InvalidInputError(
        "EMPTY_SOURCE",
        `There is nothing in ${blankFile}, not even a header, and ${deleted} row(s) would be deleted. If that is meant, give allowEmpty (--allow-empty)`,
      );
    }
    if (inserted + updated + deleted === 0 && !txn && !offsets && !alwaysCommits && !execution.bound.revision)
      return undefined;
    const { userMetadata } = this.opened.statement;
    return (commitId) => execution.snapshot.commit({ ...changes, commitId, txn, offsets, userMetadata });
  }

  /** Returns the work as it stands on the newest snapshot, or nothing if another writer has done it. */
  async #catchUp(execution: Execution, next: Snapshot): Promise<Execution | undefined> {
    const previous = present(this.#snapshot);
    this.#snapshot = next;
    if (next.stateId === previous.stateId && !this.#isSpoiled) return execution;
    this.#attempts++;
    if (this.#isReplayOn(next)) {
      this.#execution = undefined;
    } else if (this.#isSpoiled) {
      await this.#startOver(next, "files", this.#owned);
    } else if (next.writeRulesId !== previous.writeRulesId) {
      await this.#startOver(next, "schema or settings", execution);
    } else if (execution.bound.readsOwnTarget && next.version !== previous.version) {
      await this.#startOver(next, "queried rows", execution);
    } else {
      const resolution = await execution.advance(next, this.settings.onConflict ?? "repair");
      if (this.#resolution !== "repaired") this.#resolution = resolution;
    }
    return this.#execution;
  }

  async #startOver(next: Snapshot, changed: string, work: Execution | OwnedFiles): Promise<void> {
    if (this.settings.onConflict === "fail")
      throw new ConflictError(
        "TABLE_CHANGED",
        `Another writer changed the ${changed} of ${next.location}. Nothing was committed`,
      );
    await work.discard();
    await this.#execute(next);
    [this.#resolution, this.#isSpoiled] = ["repaired", false];
  }

  #result(commit?: Committed): WriteResult {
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
      filesLookedUp: execution?.filesLookedUp ?? 0,
      filesPruned: execution?.filesPruned ?? 0,
      filesAdded: newDataFiles({ added, removed }).length,
      filesRemoved: removed.length,
      deletionVectorsWritten: masked.length + added.filter((file) => file.withdrawn).length,
      columnsRead: execution?.columnsRead ?? [],
      ignoredColumns: execution?.bound.ignoredColumns ?? [],
      changedColumns: execution?.bound.changedColumns ?? [],
      bytesRead: execution?.bytesRead ?? 0,
      bytesWritten: this.#owned.bytesWritten + (commit?.bytesWritten ?? 0),
      ...byteCounts(newDataFiles({ added, removed })),
      attempts: this.#attempts,
      resolution: this.#resolution,
      skipped: !execution,
      ...(execution?.deviceUse() ?? onCpu("the write was skipped")),
      timings: { ...this.#phases.timings },
      ...(this.#returned && { rows: this.#returned }),
    };
  }
}
