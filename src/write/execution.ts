import { asRevised, type BoundStatement } from "../bind/bound.js";
import type { Cluster } from "../cluster/cluster.js";
import { isHelperName } from "../duckdb/quote.js";
import type { Row } from "../duckdb/values.js";
import { InvalidInputError, invariant, present, UnsupportedFeatureError } from "../errors.js";
import { mayHold, Pruner } from "../scan/prune.js";
import type { ChangeSet } from "../table/change-set.js";
import type { Snapshot } from "../table/snapshot.js";
import type { Executor, ExecutorSettings } from "../tasks/executor.js";
import { LocalExecutor } from "../tasks/local-executor.js";
import { deletesEveryMatch, readsTarget } from "../tasks/plan.js";
import { type Device, type DeviceChoice, type Devices, onCpu } from "../tasks/probe/devices.js";
import type { DeviceUse } from "../tasks/probe/key-matcher.js";
import type { ReportingServices } from "../tasks/tasks.js";
import { sum } from "../util/collections.js";
import { type Candidate, isActedOn, toActedFile, toProbeFile, type Unprobed } from "./candidate.js";
import { fileChanges } from "./change-set.js";
import { previewOf, returnedRows } from "./changed-rows.js";
import { refuseTouchChanges, refuseVectorMerge } from "./conflicts.js";
import type { Phases } from "./phases.js";
import type { PreviewRow } from "./result.js";
import { diffSnapshots, touchesMissingFrom } from "./snapshot-diff.js";

export interface ExecutionSettings extends ExecutorSettings, ReportingServices {
  readonly cluster: Cluster | undefined;
  readonly devices: Devices;
  readonly device: Device;
  readonly maxDeleted: number;
}

async function startExecutor(
  { plan, sourceRows, expectedRows, returning }: BoundStatement,
  snapshot: Snapshot,
  settings: ExecutionSettings,
): Promise<{ executor: Executor; use: DeviceChoice["use"] }> {
  const { session, storage, owned, ambient, onTasks } = settings;
  const { cluster, devices, device, filesPerTask, dryRun } = settings;
  if (cluster && returning !== undefined)
    throw new UnsupportedFeatureError("RETURNING is not supported on a cluster");
  if (cluster)
    return {
      executor: await cluster.executor(plan, { session, storage, owned, ambient, onTasks }),
      use: () => onCpu("a cluster's executors use their CPUs"),
    };
  const { matchers, use } = await devices.choose({ device, session, plan, sourceRows }, snapshot);
  const local = {
    session,
    storage,
    owned,
    ambient,
    filesPerTask,
    dryRun,
    expectedRows,
    keepsRows: dryRun || returning !== undefined,
  };
  return { executor: new LocalExecutor(plan, local, matchers), use };
}

/** One bound statement's prune, probe and apply. Its snapshot, touch set and output advance together. */
export class Execution {
  filesScanned = 0;
  filesLookedUp = 0;
  filesPruned = 0;
  #candidates: readonly Candidate[] = [];
  #lastId = 0;
  readonly #pruner: Pruner;

  private constructor(
    readonly bound: BoundStatement,
    /** With the statement's revision. */
    public snapshot: Snapshot,
    private readonly executor: Executor,
    readonly deviceUse: () => DeviceUse,
    private readonly settings: ExecutionSettings,
    private readonly phases: Phases,
  ) {
    this.#pruner = new Pruner(settings.session, bound.plan);
  }

  static async run(
    bound: BoundStatement,
    base: Snapshot,
    settings: ExecutionSettings,
    phases: Phases,
  ): Promise<Execution> {
    const snapshot = asRevised(base, bound);
    const { executor, use } = await startExecutor(bound, snapshot, settings);
    const execution = new Execution(bound, snapshot, executor, use, settings, phases);
    const { kept, total } = await phases.run("prune", () => execution.#pruner.prune(snapshot));
    execution.filesPruned = total - kept.length;
    execution.#candidates = await execution.#probe(
      kept.map((entry) => ({ ...entry, id: ++execution.#lastId })),
    );
    await execution.#apply(execution.#candidates);
    return execution;
  }

  get bytesRead(): number {
    return this.executor.bytesRead;
  }

  get columnsRead(): string[] {
    const { read, probeColumns, lateColumns } = this.bound.plan;
    const late = this.#candidates.some(({ rows }) => rows.updated.size > 0) ? lateColumns : [];
    const columns = [
      ...probeColumns,
      ...late.filter(({ name }) => !isHelperName(name)),
      ...(this.executor.readWholeRows ? read.schema : []),
    ];
    return this.filesScanned + this.filesLookedUp > 0 ? [...new Set(columns.map(({ name }) => name))] : [];
  }

  changes(): Omit<ChangeSet, "commitId" | "txn"> {
    const { bound } = this;
    const { output } = this.executor;
    const { timings } = this.phases;
    const unmatched = (effect: "updated" | "deleted"): number =>
      sum(this.#candidates, ({ rows }) => rows.unmatched.intersect(rows[effect]).size);
    return {
      ...fileChanges(this.#candidates, bound.plan.write.mode, output),
      operation: bound.operation,
      readsTable:
        readsTarget(bound.plan) || bound.readsOwnTarget || bound.revision?.replacement !== undefined,
      changeFiles: output.changeFiles,
      identityMarks: output.identityMarks,
      metrics: {
        sourceRows: bound.sourceRows,
        updatedUnmatched: unmatched("updated"),
        deletedUnmatched: unmatched("deleted"),
        sourceMs: Math.round(timings.bind),
        scanMs: Math.round(timings.prune + timings.probe),
        rewriteMs: Math.round(timings.apply),
      },
    };
  }

  /** Brings the work up to a newer snapshot of the same schema, so that it is as if done after the winners. */
  async advance(base: Snapshot, onConflict: "repair" | "fail"): Promise<"rebased" | "repaired"> {
    const { executor } = this;
    const next = asRevised(base, this.bound);
    const after = await this.phases.run("prune", () => this.#pruner.prune(next));
    if (executor.output.files.length > 0 && this.bound.plan.write.mode === "merge-on-read")
      refuseVectorMerge(next, this.#candidates, after);
    const diff = await diffSnapshots(
      (changed) => executor.deletedRows(changed.map(toProbeFile)),
      this.#candidates,
      after,
      () => ++this.#lastId,
    );

    await executor.dropRows(
      new Map(touchesMissingFrom(diff.kept, this.#candidates).map(({ id, positions }) => [id, positions])),
    );
    const probed = await this.#probe(diff.unprobed);
    const candidates = [...diff.kept, ...probed];
    const lost = touchesMissingFrom(candidates, this.#candidates);
    const gained = touchesMissingFrom(this.#candidates, probed);
    if (onConflict === "fail") refuseTouchChanges(next, this.bound.plan, { lost, gained });

    this.#candidates = candidates;
    this.snapshot = next;
    // Even with the same touch set, a file that lost other rows needs another copy.
    return (await this.#apply(lost.length + gained.length > 0 ? probed : undefined)) ? "repaired" : "rebased";
  }

  preview(): Promise<PreviewRow[]> {
    invariant(this.executor instanceof LocalExecutor, "a dry run is local");
    return previewOf(this.executor, this.#candidates);
  }

  /** Undefined without RETURNING. */
  async returned(): Promise<Row[] | undefined> {
    const { executor, bound } = this;
    if (bound.returning === undefined) return undefined;
    invariant(executor instanceof LocalExecutor, "a statement with RETURNING is local");
    return returnedRows(executor, this.#candidates, bound.returning);
  }

  discard(): Promise<void> {
    return this.executor.discard();
  }

  async #probe(files: readonly Unprobed[]): Promise<Candidate[]> {
    if (files.length === 0) return [];
    return this.phases.run("probe", async () => {
      const { reports, mayRepeatRows } = await this.executor.probe(files.map(toProbeFile), (predicate) =>
        mayHold(
          this.settings.session,
          predicate,
          files.map(({ file }) => file),
        ),
      );
      for (const { wasScanned } of reports) this[wasScanned ? "filesScanned" : "filesLookedUp"]++;
      if (mayRepeatRows) await this.#refuseMultipleMatches();
      const byId = new Map(reports.map((report) => [report.id, report]));
      return files.map(({ id, file, verdict }) => {
        const { recordCount, base, rows } = present(byId.get(id), `the report on ${file.path}`);
        return { id, file, verdict, recordCount, base, rows };
      });
    });
  }

  async #refuseMultipleMatches(): Promise<void> {
    if (deletesEveryMatch(this.bound.plan)) return;
    const { sourceRows } = (await this.executor.contestedRow()) ?? {};
    if (!sourceRows) return;
    const key = await this.bound.describeKey(present(sourceRows[0]));
    throw new InvalidInputError(
      "MULTIPLE_MATCHES",
      `Several source rows (${sourceRows.map((row) => row + 1n).join(", ")}) would change the same target row: ${key}`,
    );
  }

  #refuseTooManyDeletes(): void {
    const { maxDeleted } = this.settings;
    const deleted = sum(this.#candidates, ({ rows }) => rows.deleted.size);
    if (deleted <= maxDeleted) return;
    throw new InvalidInputError(
      "TOO_MANY_DELETES",
      `This would delete ${deleted} row(s) of ${this.snapshot.location}, and maxDeleted is ${maxDeleted}. Nothing was committed`,
    );
  }

  /** `probed` is absent if the touch set is as it was. Returns whether any new row changed. */
  #apply(probed: readonly Candidate[] | undefined): Promise<boolean> {
    this.#refuseTooManyDeletes();
    const request = {
      acted: this.#candidates.filter(isActedOn).map(toActedFile),
      probedIds: probed && new Set(probed.map(({ id }) => id)),
      identityMarks: this.snapshot.identityMarks,
    };
    return this.phases.run("apply", () => this.executor.apply(request));
  }
}
