// The three ways to make a statement's updated and inserted rows, each with its repair.
import { type ChunkRequest, fetchInParts } from "../../scan/fetch.js";
import type { OriginFile } from "../../scan/partition-texts.js";
import type { Field } from "../../table/schema.js";
import { chunked, groupBy, sum } from "../../util/collections.js";
import type { ExecutorSettings } from "../executor.js";
import { lateReadRequests } from "../late-read.js";
import { clausesOf, hasInserts, type Plan, readsTarget } from "../plan.js";
import { readingFiles, type TaskContext } from "../tasks.js";
import type { Inserts } from "./change-files.js";
import type { InPlaceRows } from "./in-place-rows.js";
import {
  copiedRows,
  insertedRows,
  rowIdColumns,
  touchedIds,
  type UpdatedFile,
  updatedRows,
} from "./new-rows.js";
import type { OldRows } from "./old-rows.js";
import type { StagedOutput } from "./staged-output.js";

export interface RowRequest {
  /** Those with updates that have no new row yet. */
  readonly files: readonly UpdatedFile[];
  /** All files whose rows the statement replaces. */
  readonly origins: readonly OriginFile[];
  /** Spares reading the files, if a change feed has read them. */
  readonly oldRows: OldRows | undefined;
}

export abstract class RowWriter {
  inserts: Inserts = { count: 0 };
  bytesRead = 0;

  constructor(
    protected readonly context: TaskContext,
    protected readonly output: StagedOutput,
    protected readonly inPlace: InPlaceRows,
    protected readonly settings: RowSettings,
  ) {}

  /** Makes the rows for the first time. */
  abstract write(request: RowRequest): Promise<void>;
  /** Brings them in line with a touch set that has changed. With `redoesInserts`, no inserted row may stay. */
  abstract repair(request: RowRequest, redoesInserts: boolean): Promise<void>;
}

type RowSettings = Pick<ExecutorSettings, "filesPerTask" | "dryRun" | "keepsRows" | "expectedRows">;

function requestsForUpdates(
  plan: Plan,
  files: readonly UpdatedFile[],
  columns: readonly Field[],
): ChunkRequest<UpdatedFile>[] {
  return files.flatMap((file) =>
    file.storedIds && plan.lateColumns.length === 0
      ? [{ file, columns, isSkipped: true }]
      : lateReadRequests([file], columns),
  );
}

/** For a statement that reads no target. Its rows go straight to files, and a repair writes them all again. */
class AppendWriter extends RowWriter {
  async write({ origins }: RowRequest): Promise<void> {
    await this.output.write(insertedRows(this.context.plan, []), origins, this.settings.expectedRows);
    this.inserts = { count: this.output.rowCount };
  }

  async repair(request: RowRequest): Promise<void> {
    await this.output.withdrawWritten();
    await this.write(request);
  }
}

/** For any statement. It evaluates each clause on its own rows and keeps them, so that a repair redoes only the stale ones. */
class ClauseWriter extends RowWriter {
  write(request: RowRequest): Promise<void> {
    return this.#addMissing(request, undefined);
  }

  async repair(request: RowRequest, redoesInserts: boolean): Promise<void> {
    const { context, output } = this;
    if (output.rowCount + output.inPlaceCount === 0) return this.#addMissing(request, undefined);
    // The touch set names only a few of a hot key's source rows.
    await output.withdrawStale(redoesInserts || context.plan.source?.hasHotKey === true);
    const count =
      this.inserts.count > 0 ? await context.session.count(`${output.table} WHERE file IS NULL`) : 0;
    if (count !== this.inserts.count) this.inserts = { count };
    await this.#addMissing(request, output.table);
  }

  protected async flush(origins: readonly OriginFile[]): Promise<void> {
    if (!this.settings.dryRun) await this.output.flush(origins);
  }

  /** `doneTable` has the rows that were made before. */
  async #addMissing({ files, origins, oldRows }: RowRequest, doneTable: string | undefined): Promise<void> {
    const { plan, touchSet } = this.context;
    for (const [index, task] of chunked(files, this.settings.filesPerTask).entries()) {
      // The last task's rows wait for the inserts, so that a small write makes one file.
      if (index > 0) await this.flush(origins);
      await readingFiles(this.context, task, () =>
        this.#addUpdates(task, doneTable && this.output.origins, oldRows),
      );
    }
    if (hasInserts(plan)) {
      const added = await this.output.add(insertedRows(plan, [touchSet.table, doneTable ?? []].flat()));
      if (added > 0) this.inserts = { count: this.inserts.count + added };
    }
    await this.flush(origins);
  }

  async #addUpdates(
    files: readonly UpdatedFile[],
    doneTable: string | undefined,
    oldRows: OldRows | undefined,
  ): Promise<void> {
    const { output, inPlace } = this;
    for (const [isInPlace, own] of groupBy(files, (file) => file.isInPlace)) {
      const context = isInPlace ? { ...this.context, plan: inPlace.plan } : this.context;
      const { plan } = context;
      const known = oldRows?.rowsOf(own);
      const columns = known ? [] : [...plan.lateColumns, ...rowIdColumns(plan)];
      const placing = isInPlace ? inPlace.placing : [];
      const requests =
        placing.length > 0
          ? lateReadRequests(own, [...columns, ...placing])
          : requestsForUpdates(plan, own, columns);
      for await (const part of fetchInParts(context, requests)) {
        for (const kind of ["matched", "notMatchedBySource"] as const) {
          const updates = clausesOf(plan, kind).filter((clause) => clause.recipe);
          if (updates.length === 0) continue;
          const { query, bytesRead } = updatedRows(context, updates, part, doneTable, known);
          await (isInPlace ? output.addInPlace(query) : output.add(query));
          this.bytesRead += bytesRead;
        }
        if (isInPlace) await inPlace.moveOutDisplaced(part);
      }
    }
  }
}

/** For a plan that `copiesSource`. It writes all rows in one pass over the source, and keeps them only once a repair comes. */
class SourceCopyWriter extends ClauseWriter {
  /** Gives a query for the rows that were written and not kept. */
  #unkeptRows: (() => string) | undefined;

  override async write({ files, origins }: RowRequest): Promise<void> {
    const { context, output } = this;
    const { plan, touchSet } = context;
    if (!hasInserts(plan) && files.length === 0) return;
    await readingFiles(context, files, async () => {
      const idTable = await this.#readRowIds(files);
      const rows = copiedRows(plan, touchSet.table, files, idTable);
      // A preview, RETURNING and a change feed read the rows again.
      if (this.settings.keepsRows || plan.write.changeFolder !== undefined) {
        await output.add(rows);
      } else {
        await output.write(rows, origins, this.settings.expectedRows);
        const touches = output.rowCount > 0 ? touchSet.snapshot() : undefined;
        this.#unkeptRows = touches && (() => copiedRows(plan, touches.table, files, idTable));
      }
      await this.flush(origins);
    });
    this.inserts = { count: output.rowCount - sum(files, ({ hits }) => hits.size) };
  }

  override async repair(request: RowRequest, redoesInserts: boolean): Promise<void> {
    if (this.#unkeptRows) await this.output.keepWritten(this.#unkeptRows());
    this.#unkeptRows = undefined;
    await super.repair(request, redoesInserts);
  }

  /** A table of the files' `touchedIds`, if they have any. */
  async #readRowIds(files: readonly UpdatedFile[]): Promise<string | undefined> {
    const { context } = this;
    const { plan, session } = context;
    let idTable: string | undefined;
    for await (const part of fetchInParts(context, requestsForUpdates(plan, files, rowIdColumns(plan)))) {
      const ids = touchedIds(context, part);
      if (!ids) continue;
      idTable ??= await session.createTable("ids", { file: "INTEGER", position: "BIGINT", row_id: "BIGINT" });
      await session.run(`INSERT INTO ${idTable} ${ids.query}`);
      this.bytesRead += ids.bytesRead;
    }
    return idTable;
  }
}

/** The quickest writer that suits a statement whose first apply updates these files. */
export function chooseRowWriter(
  context: TaskContext,
  output: StagedOutput,
  inPlace: InPlaceRows,
  settings: RowSettings,
  files: readonly UpdatedFile[],
): RowWriter {
  const { plan } = context;
  if (hasInserts(plan) && !readsTarget(plan) && !settings.keepsRows)
    return new AppendWriter(context, output, inPlace, settings);
  return plan.copiesSource &&
    files.length <= settings.filesPerTask &&
    !files.some(({ isInPlace }) => isInPlace)
    ? new SourceCopyWriter(context, output, inPlace, settings)
    : new ClauseWriter(context, output, inPlace, settings);
}
