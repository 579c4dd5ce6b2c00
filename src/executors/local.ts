import { blameFile } from "../engine/footers.js";
import { collectPositions } from "../engine/positions.js";
import { quoteName } from "../engine/quote.js";
import { POSITION } from "../engine/scan.js";
import type { Session } from "../engine/session.js";
import type { Row } from "../engine/values.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { Ambient } from "../table/ambient.js";
import { chunked } from "../table/collections.js";
import type { NewFile } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import { FILE_ID, lateRead } from "./late-read.js";
import { insertedRows, updatedRows } from "./new-rows.js";
import { clausesOf, type Plan, readsTarget } from "./plan.js";
import { dropTouched, runProbeTask } from "./probe-task.js";
import { StagedOutput } from "./staged-output.js";
import {
  type ApplyFile,
  idList,
  type ProbeFile,
  type ProbeReport,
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

type FileIds = readonly { readonly id: number }[];

/** Runs one plan's tasks in this process, and holds its touch set and its new rows. */
export class LocalExecutor {
  bytesRead = 0;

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

  async probe(files: readonly ProbeFile[]): Promise<ProbeReport[]> {
    const reports: ProbeReport[][] = [];
    for (const task of chunked(files, this.settings.filesPerTask)) {
      reports.push(await this.#reading(task, () => runProbeTask(this.context, task)));
    }
    for (const report of reports.flat()) this.bytesRead += report.bytesRead;
    return reports.flat();
  }

  /** The touched positions of the files, and the number of entries that they come from. */
  positions(
    files: FileIds,
    which: "all" | "acting",
  ): Promise<{ byFile: Map<number, Positions>; rows: number }> {
    const { session, touchTable } = this.context;
    return collectPositions(
      session,
      `${touchTable} WHERE file IN ${idList(files)} ${which === "acting" ? "AND clause IS NOT NULL" : ""}`,
    );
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

  /** Updates are counted in the touch set, so that the commit's checks notice a row that apply lost. */
  async newRowCounts(): Promise<{ inserted: number; updated: number }> {
    const { session, touchTable, plan } = this.context;
    if (!readsTarget(plan)) return { inserted: this.output.rowCount, updated: 0 };
    const updates = plan.clauses.filter((clause) => clause.recipe).map((clause) => clause.index);
    return {
      inserted: await session.count(`${this.output.table} WHERE file IS NULL`),
      updated: await session.count(`${touchTable} WHERE clause IN (${[...updates, -1].join(", ")})`),
    };
  }

  dropRows(rows: ReadonlyMap<number, Positions>): Promise<void> {
    return dropTouched(this.context, rows);
  }

  /** Brings the new rows in line with the touch set. `files` are those with entries that have no new row yet. */
  async apply(files: readonly ApplyFile[]): Promise<void> {
    const { context, output, settings } = this;
    const { plan, touchTable } = context;
    if (!readsTarget(plan) && !settings.dryRun) return output.write(insertedRows(plan, []));

    const doneTable = output.rowCount > 0 ? output.table : undefined;
    if (doneTable) await output.withdrawStale(touchTable);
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
    if (clausesOf(plan, "notMatched").length > 0)
      await output.add(insertedRows(plan, doneTable ? [touchTable, doneTable] : [touchTable]));
    await flush();
  }

  /** The first new rows of one kind. */
  newRows(kind: "insert" | "update", limit: number): Promise<Row[]> {
    const { output } = this;
    const first = `FROM ${output.table} WHERE file IS ${kind === "update" ? "NOT" : ""} NULL ORDER BY source_row, file, position LIMIT ${limit}`;
    return this.context.session.rows(`SELECT ${output.namedColumns} FROM (${first})`);
  }

  /** The first positions that are deleted. */
  async deletedPositions(limit: number): Promise<Map<number, Positions>> {
    const { session, touchTable, plan } = this.context;
    const deletes = plan.clauses.filter((clause) => !clause.recipe).map((clause) => clause.index);
    const first = `SELECT DISTINCT file, position FROM ${touchTable} WHERE clause IN (${[...deletes, -1].join(", ")}) ORDER BY ALL LIMIT ${limit}`;
    return (await collectPositions(session, `(${first})`)).byFile;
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
