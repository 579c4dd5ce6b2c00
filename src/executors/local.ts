import { blameFile } from "../engine/blame.js";
import { deletePositions } from "../engine/positions.js";
import { quoteName } from "../engine/quote.js";
import { POSITION } from "../engine/scan.js";
import type { Session } from "../engine/session.js";
import type { Row } from "../engine/values.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { Ambient } from "../table/ambient.js";
import { chunked, sum } from "../table/collections.js";
import type { NewFile } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import { FILE_ID, lateRead } from "./late-read.js";
import { insertedRows, updatedRows } from "./new-rows.js";
import { clausesOf, type Plan, readsTarget } from "./plan.js";
import { runProbeTask } from "./probe-task.js";
import { StagedOutput } from "./staged-output.js";
import {
  type ApplyFile,
  type ProbeFile,
  type ProbeResult,
  type TaskContext,
  type TaskFile,
} from "./tasks.js";

export interface ExecutorSettings {
  readonly session: Session;
  readonly owned: OwnedFiles;
  readonly ambient: Ambient;
  readonly filesPerTask: number;
  readonly dryRun: boolean;
}

/** Runs one plan's tasks in this process, and holds its touch set and its new rows. */
export class LocalExecutor {
  bytesRead = 0;
  inserted = 0;

  private constructor(
    private readonly settings: ExecutorSettings,
    private readonly context: TaskContext,
    private readonly output: StagedOutput,
  ) {}

  static async start(plan: Plan, settings: ExecutorSettings): Promise<LocalExecutor> {
    const { session, owned, ambient } = settings;
    const touchTable = session.uniqueName("touches");
    await session.run(
      `CREATE TEMP TABLE ${touchTable} (file INTEGER, position BIGINT, source_row BIGINT, clause INTEGER)`,
    );
    const context = { session, storage: owned.storage, plan, touchTable, footers: new Map() };
    return new LocalExecutor(settings, context, await StagedOutput.create(session, plan, owned, ambient));
  }

  get files(): NewFile[] {
    return this.output.files;
  }

  async probe(files: readonly ProbeFile[]): Promise<ProbeResult> {
    const results: ProbeResult[] = [];
    for (const task of chunked(files, this.settings.filesPerTask)) {
      results.push(await this.#reading(task, () => runProbeTask(this.context, task)));
    }
    const reports = results.flatMap((result) => result.reports);
    this.bytesRead += sum(reports, (report) => report.bytesRead);
    return { reports, mayRepeatRows: results.some((result) => result.mayRepeatRows) };
  }

  /** One target row on which several source rows act. */
  async contestedRow(): Promise<{ file: number; position: bigint; sourceRows: bigint[] } | undefined> {
    const { session, touchTable } = this.context;
    const [row] = await session.rows<{ file: number; position: bigint; sourceRows: bigint[] }>(
      `SELECT file, position, min(source_row, 3) AS "sourceRows" FROM ${touchTable} WHERE clause IS NOT NULL
       GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1`,
    );
    return row;
  }

  /** Takes rows out of the touch set. */
  dropRows(byFile: ReadonlyMap<number, Positions>): Promise<void> {
    return deletePositions(this.context.session, this.context.touchTable, [...byFile]);
  }

  /** Brings the new rows in line with the touch set. `files` are those with entries that have no new row yet. */
  async apply(files: readonly ApplyFile[]): Promise<void> {
    const { context, output, settings } = this;
    const { plan, touchTable } = context;
    if (!readsTarget(plan) && !settings.dryRun) {
      await output.write(insertedRows(plan, []));
      this.inserted = output.rowCount;
      return;
    }

    const doneTable = output.rowCount > 0 ? output.table : undefined;
    if (doneTable) {
      await output.withdrawStale(touchTable);
      if (this.inserted > 0) this.inserted = await context.session.count(`${doneTable} WHERE file IS NULL`);
    }
    const flush = (): Promise<void> => (settings.dryRun ? Promise.resolve() : output.flush());
    for (const [index, task] of chunked(files, settings.filesPerTask).entries()) {
      // The last task's rows wait for the inserts, so that a small write makes one file.
      if (index > 0) await flush();
      for (const kind of ["matched", "notMatchedBySource"] as const) {
        const updates = clausesOf(plan, kind).filter((clause) => clause.recipe);
        if (updates.length === 0) continue;
        const { query, bytesRead } = updatedRows(context, updates, task, doneTable);
        await this.#reading(task, () => output.add(query));
        this.bytesRead += bytesRead;
      }
    }
    if (clausesOf(plan, "notMatched").length > 0) {
      this.inserted += await output.add(
        insertedRows(plan, doneTable ? [touchTable, doneTable] : [touchTable]),
      );
    }
    await flush();
  }

  /** The first new rows of one kind. */
  newRows(kind: "insert" | "update", limit: number): Promise<Row[]> {
    const { output } = this;
    const first = `FROM ${output.table} WHERE file IS ${kind === "update" ? "NOT" : ""} NULL ORDER BY source_row, file, position LIMIT ${limit}`;
    return this.context.session.rows(`SELECT ${output.namedColumns} FROM (${first})`);
  }

  /** The file's rows at a few positions, whole. */
  targetRows(file: ApplyFile): Promise<Row[]> {
    const { session, plan } = this.context;
    const names = plan.read.schema.map((column) => quoteName(column.name)).join(", ");
    const { query } = lateRead(this.context, [file], plan.read.schema);
    return this.#reading([file], () =>
      session.rows(
        `SELECT ${names} FROM (${query}) WHERE ${POSITION} IN (${file.hits.toArray().join(", ")}) ORDER BY ${FILE_ID}, ${POSITION}`,
      ),
    );
  }

  /** Deletes the files and frees the tables, for a statement that starts over. */
  async discard(): Promise<void> {
    await this.output.drop();
    await this.context.session.run(`DROP TABLE ${this.context.touchTable}`);
  }

  async #reading<T>(files: readonly TaskFile[], work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw await blameFile(error, this.context, this.context.plan.read, files);
    }
  }
}
