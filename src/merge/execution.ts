import { InvalidInputError, present } from "../errors.js";
import { type ExecutorSettings, LocalExecutor } from "../executors/local.js";
import { clausesOf } from "../executors/plan.js";
import type { RowCounts } from "../table/change-set.js";
import { sum } from "../table/collections.js";
import { Positions } from "../table/positions.js";
import type { Snapshot } from "../table/snapshot.js";
import type { BoundStatement } from "./bound.js";
import { type Candidate, toApplyFile, toProbeFile, type Unprobed } from "./candidate.js";
import { fileChanges, type FileChanges } from "./change-set.js";
import { refuseTouchChanges, refuseVectorMerge, type TouchChange } from "./conflicts.js";
import type { Phases } from "./phases.js";
import { Pruner } from "./prune.js";
import type { PreviewRow } from "./result.js";
import { diffSnapshots, type SnapshotDiff } from "./snapshot-diff.js";

const PREVIEW_ROWS = 10;

/** One bound statement's prune, probe and apply. Its snapshot, touch set and output advance together. */
export class Execution {
  filesScanned = 0;
  filesPruned = 0;
  #candidates: readonly Candidate[] = [];
  #counts: RowCounts = { inserted: 0, updated: 0, deleted: 0 };
  #lastId = 0;
  readonly #pruner: Pruner;

  private constructor(
    readonly bound: BoundStatement,
    private readonly executor: LocalExecutor,
    private readonly settings: ExecutorSettings,
    private readonly phases: Phases,
  ) {
    this.#pruner = new Pruner(settings.session, bound.plan);
  }

  static async run(
    bound: BoundStatement,
    snapshot: Snapshot,
    settings: ExecutorSettings,
    phases: Phases,
  ): Promise<Execution> {
    const execution = new Execution(bound, await LocalExecutor.start(bound.plan, settings), settings, phases);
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

  changes(): FileChanges {
    return fileChanges(this.#candidates, this.executor.files, this.#counts);
  }

  /** Brings the work up to a newer snapshot of the same schema, so that it is as if done after the winners. */
  async advance(next: Snapshot, onConflict: "repair" | "fail"): Promise<"rebased" | "repaired"> {
    const { executor } = this;
    const after = await this.phases.run("prune", () => this.#pruner.prune(next));
    if (executor.files.length > 0) refuseVectorMerge(next, this.#candidates, after);
    const diff = await diffSnapshots(
      this.settings.owned.storage,
      this.#candidates,
      after,
      () => ++this.#lastId,
    );

    const lost = await this.#lostPositions(diff);
    await executor.dropRows(lost);
    const probed = await this.#probe(diff.unprobed);
    const gained =
      probed.length > 0 ? (await executor.positions(probed, "all")).byFile : new Map<number, Positions>();
    // A file that was probed again has changed only where the two results differ.
    const net = (
      kind: TouchChange["kind"],
      files: readonly Unprobed[],
      mine: typeof lost,
      other: typeof lost,
    ): TouchChange[] =>
      files.map(({ id, file }) => ({
        kind,
        path: file.path,
        positions: (mine.get(id) ?? Positions.EMPTY).minus(other.get(id) ?? Positions.EMPTY),
      }));
    const changes = [
      ...net("lost", this.#candidates, lost, gained),
      ...net("gained", probed, gained, lost),
    ].filter(({ positions }) => positions.size > 0);
    if (onConflict === "fail") refuseTouchChanges(next, this.bound.plan, changes);

    this.#candidates = [...diff.unchanged, ...diff.grown.map(({ candidate }) => candidate), ...probed];
    if (changes.length === 0) return "rebased";
    await this.#apply(probed);
    return "repaired";
  }

  async preview(): Promise<PreviewRow[]> {
    const rows: PreviewRow[] = [];
    for (const change of ["insert", "update"] as const) {
      for (const row of await this.executor.newRows(change, PREVIEW_ROWS)) rows.push({ change, row });
    }
    for (const [id, positions] of await this.executor.deletedPositions(PREVIEW_ROWS)) {
      for (const row of await this.executor.targetRows(toApplyFile(this.#resolve(id), positions)))
        rows.push({ change: "delete", row });
    }
    return rows;
  }

  discard(): Promise<void> {
    return this.executor.discard();
  }

  #resolve(id: number): Candidate {
    return present(
      this.#candidates.find((candidate) => candidate.id === id),
      `the file with id ${id}`,
    );
  }

  /** By file id: the touched positions, acting or not, that the diff takes away. */
  async #lostPositions({ grown, dropped }: SnapshotDiff): Promise<Map<number, Positions>> {
    if (grown.length + dropped.length === 0) return new Map();
    const { byFile } = await this.executor.positions(
      [...dropped, ...grown.map(({ candidate }) => candidate)],
      "all",
    );
    for (const {
      candidate: { id },
      newlyDeleted,
    } of grown)
      byFile.set(id, newlyDeleted.intersect(byFile.get(id) ?? Positions.EMPTY));
    return byFile;
  }

  async #probe(files: readonly Unprobed[]): Promise<Candidate[]> {
    if (files.length === 0) return [];
    this.filesScanned += files.length;
    return this.phases.run("probe", async () => {
      const reports = new Map(
        (await this.executor.probe(files.map(toProbeFile))).map((report) => [report.id, report]),
      );
      const { byFile, rows } = await this.executor.positions(files, "acting");
      if (rows > sum(byFile.values(), (positions) => positions.size)) await this.#refuseMultipleMatches();
      return files.map(({ id, file, verdict }) => {
        const { recordCount, deleted } = present(reports.get(id), `the report on ${file.path}`);
        return { id, file, verdict, recordCount, deleted, acting: byFile.get(id) ?? Positions.EMPTY };
      });
    });
  }

  async #refuseMultipleMatches(): Promise<void> {
    const [first] = clausesOf(this.bound.plan, "matched");
    // Whichever source row does it, the target row is simply deleted.
    if (first && !first.recipe && first.condition === undefined) return;
    const { sourceRows } = present(await this.executor.contestedRow());
    const key = await this.bound.describeKey(present(sourceRows[0]));
    throw new InvalidInputError(
      "MULTIPLE_MATCHES",
      `Several source rows (${sourceRows.map((row) => row + 1n).join(", ")}) would change the same target row: ${key}`,
    );
  }

  async #apply(probed: readonly Candidate[]): Promise<void> {
    const { executor } = this;
    await this.phases.run("apply", async () => {
      await executor.apply(
        probed.filter((candidate) => candidate.acting.size > 0).map((candidate) => toApplyFile(candidate)),
      );
      const { inserted, updated } = await executor.newRowCounts();
      this.#counts = {
        inserted,
        updated,
        deleted: sum(this.#candidates, (candidate) => candidate.acting.size) - updated,
      };
    });
  }
}
