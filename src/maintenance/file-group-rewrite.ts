// Has groups of files written again, and carries over what other writers delete from them meanwhile.
import type { Cluster } from "../cluster/cluster.js";
import { collectPositions, PositionTable } from "../duckdb/positions.js";
import { invariant, present, UnsupportedFeatureError } from "../errors.js";
import { readDeleted } from "../scan/deleted-rows.js";
import { openFiles } from "../scan/parquet-file.js";
import { toScanFile } from "../scan/scan.js";
import type { ChangeSet, RemovedFile } from "../table/change-set.js";
import { type DataFile, deletesId } from "../table/files.js";
import { Positions } from "../table/positions.js";
import type { RowOrder } from "../table/row-order.js";
import { readLayoutOf, type Snapshot, type WriteLayout } from "../table/snapshot.js";
import {
  liveRowsOf,
  LocalRewriter,
  type Rewriter,
  type RewriteResult,
  type RewrittenInput,
} from "../tasks/rewrite-task.js";
import type { ReportingServices } from "../tasks/tasks.js";
import { sum } from "../util/collections.js";
import { outputCount } from "./bin-packing.js";
import type { MeasuredFile } from "./measure.js";

export interface FileGroupSettings extends ReportingServices {
  readonly layout: WriteLayout;
  /** One that was asked for, in the place of the table's. */
  readonly order: RowOrder | undefined;
  readonly cluster: Cluster | undefined;
}

interface Input extends RewrittenInput {
  readonly file: DataFile;
}

interface Group extends RewriteResult {
  readonly inputs: readonly Input[];
}

/** An input that the newest snapshot still has as it was read, with the rows that are now deleted from it. */
interface CurrentInput {
  readonly file: DataFile;
  readonly deleted: Positions;
}

const NO_METRICS = {
  sourceRows: 0,
  updatedUnmatched: 0,
  deletedUnmatched: 0,
  sourceMs: 0,
  scanMs: 0,
  rewriteMs: 0,
};

export function compactionOf(removed: readonly RemovedFile[]): Omit<ChangeSet, "commitId"> {
  const copied = sum(removed, ({ recordCount, deleted }) => recordCount - deleted.size);
  const counts = { inserted: 0, updated: 0, deleted: 0, copied };
  const nothingElse = { added: [], masked: [], changeFiles: [], identityMarks: new Map(), txn: undefined };
  return { operation: "COMPACT", readsTable: true, removed, counts, metrics: NO_METRICS, ...nothingElse };
}

function takesVectors(snapshot: Snapshot): boolean {
  try {
    snapshot.layoutFor({ operation: "COMPACT", changesRows: true, mode: "merge-on-read" });
    return true;
  } catch (error) {
    if (error instanceof UnsupportedFeatureError) return false;
    throw error;
  }
}

/** The groups of one commit. */
export class FileGroupRewrite {
  #groups: Group[] = [];

  private constructor(
    private readonly snapshot: Snapshot,
    private readonly settings: FileGroupSettings,
    private readonly rewriter: Rewriter,
  ) {}

  static async start(snapshot: Snapshot, settings: FileGroupSettings): Promise<FileGroupRewrite> {
    const {
      layout: write,
      order = write.order,
      cluster,
      session,
      storage,
      owned,
      ambient,
      onTasks,
      meter,
    } = settings;
    const plan = { read: readLayoutOf(snapshot), write, order };
    const services = { session, storage, owned, ambient, onTasks, meter };
    const rewriter = cluster?.rewriter(plan, services) ?? (await LocalRewriter.start(plan, services));
    return new FileGroupRewrite(snapshot, settings, rewriter);
  }

  async rewrite(groups: readonly (readonly MeasuredFile[])[]): Promise<void> {
    const filesById: DataFile[] = [];
    let nextOutputId = 0;
    const tasks = groups.map((group) => {
      const files = group.map(({ file }) => ({ id: filesById.push(file) - 1, ...toScanFile(file) }));
      const count = outputCount(group, this.settings.layout.targetFileSizeBytes);
      nextOutputId += count;
      return { files, firstOutputId: nextOutputId - count, outputCount: count, isSorted: this.#sorts(group) };
    });
    this.#groups = (await this.rewriter.rewrite(tasks)).map(({ inputs, outputs }, index) => {
      const keepsOrder = inputs.length === 1 && !tasks[index]?.isSorted;
      const isOrdered = keepsOrder
        ? undefined
        : !this.settings.order && this.settings.layout.order !== undefined;
      return {
        inputs: inputs.map((input) => ({ ...input, file: present(filesById[input.id], "a compacted file") })),
        outputs: outputs.map(({ id, file }) => ({ id, file: { ...file, isOrdered } })),
      };
    });
  }

  /** The commit that suits the newest state, if any group is still worth one. */
  async changesOn(newest: Snapshot): Promise<Omit<ChangeSet, "commitId"> | undefined> {
    const current = await this.#currentInputs(newest);
    const changed = (group: Group): Input[] =>
      group.inputs.filter((input) => !current.get(input)?.deleted.equals(input.base));
    const mayMask = this.#groups.some((group) => changed(group).length > 0) && takesVectors(newest);
    const isWorthIt = (group: Group): boolean => {
      if (changed(group).length === 0) return true;
      const kept = group.inputs.filter((input) => current.has(input));
      return mayMask && kept.length > 0 && sum(group.inputs, liveRowsOf) <= 2 * sum(kept, liveRowsOf);
    };
    const dropped = this.#groups.filter((group) => !isWorthIt(group));
    this.#groups = this.#groups.filter((group) => !dropped.includes(group));
    await this.settings.owned.discard(
      dropped.flatMap(({ outputs }) => outputs.map(({ file }) => file.location)),
    );
    if (this.#groups.length === 0) return undefined;

    const withdrawn = await this.#withdrawnRows(this.#groups.flatMap(changed), current);
    const removed = this.#groups.flatMap((group) => removalsOf(group, current, withdrawn));
    return compactionOf(removed);
  }

  drop(): Promise<void> {
    return this.rewriter.drop();
  }

  #sorts([first, another]: readonly MeasuredFile[]): boolean {
    const { order, layout } = this.settings;
    return (
      order !== undefined ||
      (layout.order !== undefined && (another !== undefined || first?.orderMark === "none"))
    );
  }

  async #currentInputs(newest: Snapshot): Promise<Map<Input, CurrentInput>> {
    const inputs = this.#groups.flatMap((group) => group.inputs);
    // After a change of schema or settings, the new files may not be such as the table now wants.
    const { files } =
      newest.writeRulesId === this.snapshot.writeRulesId ? await newest.listFiles() : { files: [] };
    const live = new Map(files.map((file) => [file.path, file]));
    const current = new Map<Input, CurrentInput>();
    const revectored: [Input, DataFile][] = [];
    for (const input of inputs) {
      const file = live.get(input.file.path);
      if (!file || file.firstRowId !== input.file.firstRowId || file.rowVersion !== input.file.rowVersion)
        continue;
      if (deletesId(file) === deletesId(input.file)) current.set(input, { file, deleted: input.base });
      else revectored.push([input, file]);
    }
    const changed = revectored.map(([, file]) => toScanFile(file));
    const opened = await openFiles(this.settings, this.snapshot, changed);
    for (const [index, deleted] of (await readDeleted(this.settings, this.snapshot, opened)).entries()) {
      const [input, file] = present(revectored[index]);
      // Rows that came back are not in our files, so the input must stay.
      if (deleted.contains(input.base)) current.set(input, { file, deleted });
    }
    return current;
  }

  /** By output: the copies of rows that have been deleted, and of all rows whose file we do not replace. */
  async #withdrawnRows(
    changed: readonly Input[],
    current: ReadonlyMap<Input, CurrentInput>,
  ): Promise<Map<number, Positions>> {
    if (changed.length === 0) return new Map();
    const { session } = this.settings;
    const moves = await this.rewriter.movesOf(changed.map(({ id }) => id));
    const ofInputs = (inputs: readonly Input[]): string =>
      `SELECT * FROM ${moves} WHERE input IN (${["NULL", ...inputs.map(({ id }) => id)].join(", ")})`;
    const masked = changed.filter((input) => current.get(input));
    const deleted = await PositionTable.load(
      session,
      masked.map((input) => [input.id, present(current.get(input)).deleted]),
    );
    const rows = `(${deleted.filter(ofInputs(masked), "input", "old_position", "inside")}
      UNION ALL ${ofInputs(changed.filter((input) => !current.get(input)))})`;
    const { groups } = await collectPositions(session, "output", rows);
    await deleted.drop(session);
    return groups;
  }
}

function removalsOf(
  { inputs, outputs }: Group,
  current: ReadonlyMap<Input, CurrentInput>,
  withdrawn: ReadonlyMap<number, Positions>,
): RemovedFile[] {
  const copies = outputs.map(({ id, file }) => ({
    ...file,
    withdrawn: withdrawn.get(id) ?? Positions.EMPTY,
  }));
  const removed = inputs.flatMap((input) => {
    const now = current.get(input);
    const { recordCount } = input;
    return now ? [{ ...now, recordCount, deletedBefore: now.deleted.size }] : [];
  });
  invariant(
    sum(copies, (file) => file.recordCount - file.withdrawn.size) ===
      sum(removed, (file) => file.recordCount - file.deleted.size),
    "a compaction neither adds nor loses a live row",
  );
  return removed.map((file, index) => ({ ...file, copies: index === 0 ? copies : [] }));
}
