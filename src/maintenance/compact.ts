import type { Cluster } from "../cluster/cluster.js";
import { commitLoop } from "../commit/commit-loop.js";
import { onNewest } from "../commit/vanished-files.js";
import type { Session } from "../duckdb/session.js";
import { invalidOption } from "../errors.js";
import type { SqlExpression } from "../sql/tree.js";
import { actingFor } from "../storage/storage.js";
import { byteCounts, type ChangeSet, newDataFiles } from "../table/change-set.js";
import { type DataFile, totalSize } from "../table/files.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { TaskProgress } from "../tasks/progress.js";
import { packed, sum } from "../util/collections.js";
import { bytesOf } from "../util/sizes.js";
import {
  compactionGroups,
  compactionLayout,
  DEFAULT_DELETED_SHARE,
  liveBytes,
  outputCount,
} from "./bin-packing.js";
import { askedOrder, filesWhere, outdatedAmong } from "./compact-scope.js";
import { FileGroupRewrite, compactionOf, type FileGroupSettings } from "./file-group-rewrite.js";
import { type MeasuredFile, measureFiles } from "./measure.js";
import { committerFor, type MaintenanceServices } from "./services.js";
import type { CompactOptions, CompactResult } from "./types.js";

/** Work is committed in steps of about this size, so that a failure loses little. */
const BYTES_PER_COMMIT = 4e9;
/** Enough to keep some hundred cores busy. */
const CLUSTER_BYTES_PER_COMMIT = 256e9;

type Tally = { -readonly [Key in keyof CompactResult]: CompactResult[Key] };
type Request = Omit<CompactOptions, "where"> & {
  readonly where?: SqlExpression;
  readonly isIncremental?: boolean;
};

class CompactRun {
  readonly tally: Tally = {
    version: 0,
    filesRemoved: 0,
    filesAdded: 0,
    filesSkipped: 0,
    copied: 0,
    purged: 0,
    bytesWritten: 0,
    bytesCopied: 0,
    bytesEncoded: 0,
  };

  constructor(
    private readonly services: MaintenanceServices,
    private readonly store: TableStore,
    private readonly session: Session,
    private readonly request: Request,
    private readonly cluster: Cluster | undefined,
  ) {}

  async runOn(snapshot: Snapshot): Promise<void> {
    const { request, tally } = this;
    const { targetFileSize, deletedShare = DEFAULT_DELETED_SHARE } = request;
    const own = compactionLayout(snapshot);
    const targetBytes = targetFileSize === undefined ? own.targetFileSizeBytes : bytesOf(targetFileSize);
    if (targetBytes < 1) throw invalidOption("targetFileSize must be above zero");
    const settings = {
      layout: { ...own, targetFileSizeBytes: targetBytes },
      order: askedOrder(snapshot.schema, request),
    };
    const files = await filesWhere(this.session, snapshot, request.where);
    // Oldest first, which keeps ascending keys ascending.
    const ordered = files.toSorted((a, b) => Number((a.firstRowId ?? 0n) - (b.firstRowId ?? 0n)));
    const groups = compactionGroups(await this.#measure(snapshot, ordered), {
      targetBytes,
      deletedShare,
      purges: request.purge ?? false,
      sorts: settings.order !== undefined,
      clusters: own.order?.kind === "zorder",
      isIncremental: request.isIncremental ?? false,
    });
    tally.version = snapshot.version;
    if (!request.dryRun) {
      const stepBytes = this.cluster ? CLUSTER_BYTES_PER_COMMIT : BYTES_PER_COMMIT;
      const { onProgress } = request;
      this.session.onWork =
        onProgress &&
        ((work) => {
          onProgress({ phase: "apply", attempt: 1, work });
        });
      const meter = this.session.meter("bytes", totalSize(groups.flat().map(({ file }) => file)));
      for (const step of packed(groups, (group) => sum(group, liveBytes), stepBytes))
        await this.#commitStep(snapshot, { ...settings, meter }, step);
      if (request.purge && tally.filesRemoved === 0) await this.#dropRemnants(snapshot);
      return;
    }
    tally.filesRemoved = groups.flat().length;
    tally.filesAdded = sum(groups, (group) =>
      sum(group, liveBytes) > 0 ? outputCount(group, targetBytes) : 0,
    );
    tally.purged = sum(groups.flat(), (file) => file.deletedRows);
    tally.copied = sum(groups.flat(), (file) => file.recordCount) - tally.purged;
  }

  async #measure(snapshot: Snapshot, files: readonly DataFile[]): Promise<MeasuredFile[]> {
    const reader = { session: this.session, storage: this.services.storage };
    const outdated = await outdatedAmong(reader, snapshot, files, this.request);
    const measured = await measureFiles(reader, snapshot, files);
    return measured.map((one) => ({ ...one, isOutdated: outdated.has(one.file) }));
  }

  /** Any compaction drops them, also one of no file. */
  async #dropRemnants(snapshot: Snapshot): Promise<void> {
    const committer = committerFor(this.services, this.store, snapshot, this.session.signal);
    const commit = await commitLoop(committer, async (newest) =>
      (await newest.remnants()).length > 0
        ? (commitId) => newest.commit({ ...compactionOf([]), commitId })
        : undefined,
    );
    if (!commit) return;
    this.tally.version = commit.version;
    this.tally.bytesWritten += commit.bytesWritten;
  }

  async #commitStep(
    snapshot: Snapshot,
    { layout, order, meter }: Pick<FileGroupSettings, "layout" | "order" | "meter">,
    groups: readonly MeasuredFile[][],
  ): Promise<void> {
    const { session, tally, cluster } = this;
    const onTasks = (tasks: TaskProgress): void =>
      this.request.onProgress?.({ phase: "apply", attempt: 1, tasks });
    const committer = committerFor(this.services, this.store, snapshot, session.signal);
    const { owned, ambient } = committer;
    const { storage } = owned;
    try {
      const settings = { layout, order, session, storage, owned, ambient, cluster, onTasks, meter };
      const compaction = await FileGroupRewrite.start(snapshot, settings);
      await compaction.rewrite(groups);
      const last: { changes?: Omit<ChangeSet, "commitId"> } = {};
      const commit = await commitLoop(committer, async (newest) => {
        const changes = (last.changes = await compaction.changesOn(newest));
        return changes && ((commitId) => newest.commit({ ...changes, commitId }));
      });
      await compaction.drop();
      const { removed = [], counts } = last.changes ?? {};
      const added = newDataFiles({ added: [], removed });
      tally.version = commit?.version ?? tally.version;
      tally.filesRemoved += removed.length;
      tally.filesAdded += added.length;
      tally.filesSkipped += groups.flat().length - removed.length;
      tally.copied += counts?.copied ?? 0;
      tally.purged += Math.max(
        0,
        sum(removed, (file) => file.recordCount) - sum(added, (file) => file.recordCount),
      );
      tally.bytesWritten += owned.bytesWritten + (commit?.bytesWritten ?? 0);
      const { bytesCopied, bytesEncoded } = byteCounts(added);
      tally.bytesCopied += bytesCopied;
      tally.bytesEncoded += bytesEncoded;
    } finally {
      await owned.discard();
    }
  }
}

export function compact(
  services: MaintenanceServices,
  store: TableStore,
  request: Request,
): Promise<CompactResult> {
  return services.engine.withSession(async (session) => {
    const run = new CompactRun(services, store, session, request, await services.clusters.open(request));
    await actingFor(services.storage, store, () => onNewest(store, (snapshot) => run.runOn(snapshot)));
    return run.tally;
  }, request.signal);
}
