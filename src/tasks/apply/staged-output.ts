import { collectPositions } from "../../duckdb/positions.js";
import { quoteName } from "../../duckdb/quote.js";
import { invariant, present } from "../../errors.js";
import { fetchColumns } from "../../scan/fetch.js";
import { openFiles } from "../../scan/parquet-file.js";
import { ORIGIN_FILE, type OriginFile } from "../../scan/partition-texts.js";
import { plainScanFile, POSITION, type ScanFile, scanQuery, SLOT } from "../../scan/scan.js";
import type { NewFile } from "../../table/files.js";
import { Positions } from "../../table/positions.js";
import { exactColumns, type Field } from "../../table/schema.js";
import { sum } from "../../util/collections.js";
import { writeDataFiles } from "../output/write-files.js";
import { namedColumns, numberedTypes } from "../plan.js";
import type { TaskContext } from "../tasks.js";
import { inPlaceIds } from "./in-place-plan.js";
import { rowIdColumns } from "./new-rows.js";

/** Up to this many rows, writing them all again is about as quick as masking some, and leaves cleaner files. */
const REWRITE_ROWS = 20_000;
/** The batch of the rows that stay in copies of their files. */
const IN_PLACE = -1;
const ORIGIN_COLUMNS = { file: "INTEGER", position: "BIGINT", source_row: "BIGINT", row_id: "BIGINT" };

export function liveRowCount(file: NewFile): number {
  return file.recordCount - (file.withdrawn?.size ?? 0);
}

/**
 * A statement's new rows and the files that hold them. The rows are kept with their origin, so
 * that a repair can take back those whose origin changed, and leave the others as they are.
 */
export class StagedOutput {
  #files: NewFile[] = [];
  #batch = 0;
  #firstUnwrittenBatch = 0;
  #unwrittenRows = 0;
  /** A table of `(digest, file, position)` for the rows of the first `files` files. */
  #locator: { readonly table: string; files: number } | undefined;

  /** `(batch, file, position, source_row, row_id, c0, c1, …)`; an inserted row has no file. */
  readonly table: string;
  /** Of the rows that stay in copies of their files. They are in none of `files`, and not in `rowCount`. */
  inPlaceCount = 0;
  /** It is `table`, unless those rows are made with only some columns. Even NULLs would take room there. */
  readonly #inPlace: { readonly table: string; readonly columns: string };

  constructor(private readonly context: TaskContext) {
    const { session, plan } = context;
    const values = Object.entries(numberedTypes(plan.read.schema));
    const declare = (stem: string, own: typeof values): { table: string; columns: string } => {
      const types = { ...ORIGIN_COLUMNS, ...Object.fromEntries(own) };
      const table = session.declareTable(stem, { batch: "INTEGER", ...types });
      return { table, columns: Object.keys(types).join(", ") };
    };
    const [whole, needed] = [declare("output", values), inPlaceIds(plan)];
    const isNeeded = (_: unknown, place: number): boolean =>
      present(needed).has(present(plan.read.schema[place]).id);
    this.table = whole.table;
    this.#inPlace = needed ? declare("in_place", values.filter(isNeeded)) : whole;
  }

  /** What follows FROM for the rows in place. It ends in a condition. */
  get inPlaceRows(): string {
    return `${this.#inPlace.table} WHERE batch = ${IN_PLACE}`;
  }

  /** A relation of `(file, position)` for all rows that are kept. */
  get origins(): string {
    const tables = new Set([this.table, this.#inPlace.table]);
    return `(${Array.from(tables, (table) => `SELECT file, position FROM ${table}`).join(" UNION ALL ")})`;
  }

  get files(): NewFile[] {
    return this.#files.filter((file) => liveRowCount(file) > 0);
  }

  get rowCount(): number {
    return this.#unwrittenRows + sum(this.#files, liveRowCount);
  }

  /** Returns the number of rows. */
  async add(rowsQuery: string): Promise<number> {
    const rows = await this.context.session.run(
      `INSERT INTO ${this.table} SELECT ${this.#batch}, * FROM (${rowsQuery})`,
    );
    this.#unwrittenRows += rows;
    return rows;
  }

  async addInPlace(rowsQuery: string): Promise<void> {
    const { table, columns } = this.#inPlace;
    const rows = await this.context.session.run(
      `INSERT INTO ${table} SELECT ${IN_PLACE}, ${columns} FROM (${rowsQuery})`,
    );
    this.inPlaceCount += rows;
  }

  /** Makes ordinary new rows of some that were in place. The query gives their `rowid`. */
  async moveOut(entriesQuery: string): Promise<void> {
    const rows = await this.context.session.run(
      `UPDATE ${this.table} SET batch = ${this.#batch} WHERE rowid IN (${entriesQuery})`,
    );
    this.inPlaceCount -= rows;
    this.#unwrittenRows += rows;
  }

  /** Writes the rows that are in no file yet. */
  async flush(origins: readonly OriginFile[]): Promise<void> {
    if (this.#unwrittenRows > 0)
      await this.write(
        `SELECT * FROM ${this.table} WHERE batch >= ${this.#firstUnwrittenBatch}`,
        origins,
        this.#unwrittenRows,
      );
    this.#noteWritten();
  }

  /** Writes rows without keeping them. `origins` are the files whose rows the statement replaces. */
  async write(rowsQuery: string, origins: readonly OriginFile[], expectedRows = 0): Promise<void> {
    const { session, plan, owned, ambient } = this.context;
    const columns = [namedColumns(plan.read.schema), ...this.#rowIds.map(({ name }) => `row_id AS ${name}`)];
    const write = {
      layout: plan.write,
      query: `SELECT ${columns.join(", ")}, CAST(file AS INTEGER) AS ${ORIGIN_FILE} FROM (${rowsQuery})`,
      origins,
      hidden: this.#rowIds,
      namePrefix: `part-${ambient.uuid()}`,
    };
    const files = await session
      .meter("rows", expectedRows)
      .during(expectedRows, () => writeDataFiles(session, owned, write));
    this.#files = this.#files.concat(files);
  }

  /** Keeps the rows that `write` did not, so that some of them can be taken back. */
  async keepWritten(rowsQuery: string): Promise<void> {
    const rows = await this.add(rowsQuery);
    this.#noteWritten();
    invariant(rows === this.rowCount, "the rows that were written can be made again");
  }

  #noteWritten(): void {
    this.#unwrittenRows = 0;
    this.#firstUnwrittenBatch = ++this.#batch;
  }

  /** Takes back the updates of rows that left the touch set, and the inserts of source rows that now match, or else all inserts. */
  async withdrawStale(allInserts: boolean): Promise<void> {
    const { session, plan, touchSet } = this.context;
    const { table } = this;
    if (this.inPlaceCount > 0) {
      const own = this.#inPlace.table;
      const left = `SELECT made.rowid FROM ${own} made ANTI JOIN ${touchSet.table} USING (file, position) WHERE batch = ${IN_PLACE}`;
      this.inPlaceCount -= await session.run(`DELETE FROM ${own} WHERE rowid IN (${left})`);
    }
    const stale = await session.materialize(
      "stale",
      `SELECT made.rowid AS entry FROM ${table} made ANTI JOIN ${touchSet.table} USING (file, position) WHERE made.file IS NOT NULL
       UNION ALL
       SELECT made.rowid FROM ${table} made ${allInserts ? "" : `SEMI JOIN ${touchSet.table} USING (source_row)`} WHERE made.file IS NULL`,
    );
    const staleRows = `${table} WHERE rowid IN (FROM ${stale})`;
    const count = await session.count(stale);
    const remaining = this.rowCount - count;
    if (count > 0) {
      if (plan.write.mode === "merge-on-read" && remaining > Math.max(REWRITE_ROWS, count))
        await this.#mask(staleRows, count);
      else await this.#unwrite(remaining);
      await session.run(`DELETE FROM ${staleRows}`);
    }
    await session.run(`DROP TABLE ${stale}`);
  }

  /** Takes back the rows that were written without being kept. */
  withdrawWritten(): Promise<void> {
    return this.#unwrite(0);
  }

  async drop(): Promise<void> {
    await this.#unwrite(0);
    for (const table of new Set([this.table, this.#inPlace.table]))
      await this.context.session.run(`DROP TABLE ${table}`);
  }

  get #rowIds(): Field[] {
    const updates = this.context.plan.clauses.some((clause) => clause.recipe && clause.kind !== "notMatched");
    return updates ? rowIdColumns(this.context.plan) : [];
  }

  async #unwrite(remainingRows: number): Promise<void> {
    await this.context.owned.discard(this.#files.map((file) => file.location));
    if (this.#locator) await this.context.session.run(`DROP TABLE ${this.#locator.table}`);
    this.#files = [];
    this.#locator = undefined;
    this.#firstUnwrittenBatch = 0;
    this.#unwrittenRows = remainingRows;
  }

  /** Threads write rows in no fixed order, so a row is found again by its content: equal rows are interchangeable. */
  #digest(columns: readonly string[]): string {
    return `unhex(sha256(CAST(json_array(${columns.join(", ")}) AS VARCHAR)))`;
  }

  /** Reads each file once, however many repairs follow. */
  async #locateRows(): Promise<string> {
    const { session, plan } = this.context;
    this.#locator ??= {
      table: await session.createTable("locator", { digest: "BLOB", file: "INTEGER", position: "BIGINT" }),
      files: 0,
    };
    const locator = this.#locator;
    const unread = this.#files.slice(locator.files).map((file) => this.#toScanFile(file));
    if (unread.length === 0) return locator.table;
    const columns = [...exactColumns(plan.read.schema), ...this.#rowIds];
    const opened = await openFiles(this.context, plan.read, unread);
    for await (const files of fetchColumns(this.context, opened, columns)) {
      await session.run(`INSERT INTO ${locator.table}
        SELECT ${this.#digest(columns.map((column) => quoteName(column.name)))}, ${locator.files} + ${SLOT}, ${POSITION}
        FROM (${scanQuery(plan.read, files, columns)})`);
      locator.files += files.length;
    }
    return this.#locator.table;
  }

  #toScanFile(file: NewFile): ScanFile {
    const { partitioning, storesPartitionColumns } = this.context.plan.write;
    const constants = storesPartitionColumns
      ? []
      : partitioning.map((field, index) => [field.source.field.id, file.partition[index] ?? null] as const);
    return { ...plainScanFile(file), constants: new Map(constants) };
  }

  async #mask(staleRows: string, count: number): Promise<void> {
    const { session, plan } = this.context;
    const locator = await this.#locateRows();
    const columns = [...plan.read.schema.map((_, index) => `c${index}`), ...this.#rowIds.map(() => "row_id")];
    const found = await session.materialize(
      "found",
      `SELECT ${locator}.rowid AS entry, file, position FROM ${locator}
       JOIN (SELECT ${this.#digest(columns)} AS digest, count(*) AS copies FROM ${staleRows} GROUP BY ALL) USING (digest)
       QUALIFY row_number() OVER (PARTITION BY digest) <= copies`,
    );
    const { groups, rows } = await collectPositions(session, "file", found);
    invariant(rows === count, "every row to take back is found in the staged files");
    await session.run(
      `DELETE FROM ${locator} WHERE rowid IN (SELECT entry FROM ${found}); DROP TABLE ${found}`,
    );
    this.#files = this.#files.map((file, index) => {
      const withdrawn = groups.get(index)?.union(file.withdrawn ?? Positions.EMPTY);
      return withdrawn ? { ...file, withdrawn } : file;
    });
    await this.context.owned.discard(
      this.#files.filter((file) => liveRowCount(file) === 0).map((file) => file.location),
    );
  }
}
