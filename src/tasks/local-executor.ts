import { quoteName } from "../duckdb/quote.js";
import { rescanning } from "../duckdb/rescan.js";
import { jsonOfExact } from "../duckdb/variants.js";
import type { Footer } from "../parquet/footers.js";
import { readDeleted } from "../scan/deleted-rows.js";
import { withFetched } from "../scan/fetch.js";
import { openFile, type ParquetFile } from "../scan/parquet-file.js";
import { withVariants } from "../scan/projection.js";
import { POSITION, withLenientText } from "../scan/scan.js";
import { totalSize } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import { chunked, mapConcurrently, sum } from "../util/collections.js";
import { ChangeFiles } from "./apply/change-files.js";
import { FileCopies } from "./apply/file-copies.js";
import { IdentitySequences } from "./apply/identities.js";
import { InPlaceRows } from "./apply/in-place-rows.js";
import { OldRows } from "./apply/old-rows.js";
import { chooseRowWriter, type RowWriter } from "./apply/row-writers.js";
import { StagedOutput } from "./apply/staged-output.js";
import {
  type ApplyOutput,
  type ApplyRequest,
  type ContestedRow,
  type Executor,
  type ExecutorSettings,
  isRewritten,
  needsChangeFiles,
} from "./executor.js";
import { FILE_ID, lateRead, lateReadRequests } from "./late-read.js";
import type { Plan } from "./plan.js";
import { EmbeddedMatcher } from "./probe/embedded-matcher.js";
import { IndexProbe } from "./probe/index-probe.js";
import type { KeyMatcher } from "./probe/key-matcher.js";
import { runProbeTask } from "./probe/probe-task.js";
import {
  type ActedFile,
  type ApplyFile,
  type ProbeFile,
  type ProbeResult,
  readingFiles,
  type TaskContext,
  type TaskFile,
} from "./tasks.js";
import { TouchSet } from "./touch-set.js";

/** Runs tasks in this process: a whole statement's, or on a cluster, a worker's share. */
export class LocalExecutor implements Executor {
  readonly context: TaskContext;
  readWholeRows = false;
  #bytesRead = 0;
  readonly #staged: StagedOutput;
  readonly #inPlace: InPlaceRows;
  readonly #copies: FileCopies;
  readonly #identities: IdentitySequences;
  readonly #indexProbe: IndexProbe;
  /** By file id, so that each is read once. */
  readonly #footers = new Map<number, Footer>();
  #rowWriter: RowWriter | undefined;
  #feed: { readonly oldRows: OldRows; readonly files: ChangeFiles } | undefined;

  /** Each matcher gets the files that those before it have left. */
  constructor(
    plan: Plan,
    private readonly settings: ExecutorSettings,
    private readonly matchers: readonly KeyMatcher[] = [new EmbeddedMatcher()],
  ) {
    const { session, storage, owned, ambient } = settings;
    this.context = { session, storage, owned, ambient, plan, touchSet: new TouchSet(session) };
    this.#staged = new StagedOutput(this.context);
    this.#inPlace = new InPlaceRows(this.context, this.#staged);
    this.#copies = new FileCopies(this.context, this.#inPlace);
    this.#identities = new IdentitySequences(session, plan);
    this.#indexProbe = new IndexProbe(this.context, matchers);
  }

  get bytesRead(): number {
    return this.#bytesRead + (this.#rowWriter?.bytesRead ?? 0);
  }

  get output(): ApplyOutput {
    return {
      files: this.#staged.files,
      changeFiles: this.#feed?.files.files ?? [],
      copies: this.#copies.byFileId,
      inserted: this.#rowWriter?.inserts.count ?? 0,
      identityMarks: this.#identities.drawn,
    };
  }

  open<File extends TaskFile>(files: readonly File[]): Promise<ParquetFile<File>[]> {
    const { storage, plan } = this.context;
    return mapConcurrently(files, async (file) => {
      const cached =
        this.#footers.get(file.id) ?? this.matchers.flatMap((matcher) => matcher.footerOf?.(file) ?? [])[0];
      const opened = await openFile(storage, plan.read, file, cached);
      this.#footers.set(file.id, opened.footer);
      return opened;
    });
  }

  async probe(files: readonly ProbeFile[]): Promise<ProbeResult> {
    const { context } = this;
    const results: ProbeResult[] = [];
    const meter = context.session.meter("bytes", totalSize(files));
    for (const task of chunked(files, this.settings.filesPerTask)) {
      const run = async (): Promise<ProbeResult> =>
        runProbeTask(context, await this.open(task), this.#indexProbe);
      results.push(await meter.during(totalSize(task), () => readingFiles(context, task, run)));
    }
    const reports = results.flatMap((result) => result.reports);
    this.#bytesRead += sum(reports, (report) => report.bytesRead);
    return { reports, mayRepeatRows: results.some((result) => result.mayRepeatRows) };
  }

  deletedRows(files: readonly TaskFile[]): Promise<Positions[]> {
    const { context } = this;
    return readingFiles(context, files, async () =>
      readDeleted(context, context.plan.read, await this.open(files)),
    );
  }

  async contestedRow(): Promise<ContestedRow | undefined> {
    const { session, touchSet } = this.context;
    const [row] = await session.rows<ContestedRow>(
      `SELECT file, position, min(source_row, 3) AS "sourceRows" FROM ${touchSet.table} WHERE clause IS NOT NULL
       GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1`,
    );
    return row;
  }

  dropRows(byFile: ReadonlyMap<number, Positions>): Promise<void> {
    return this.context.touchSet.delete([...byFile]);
  }

  async apply(request: ApplyRequest): Promise<boolean> {
    const { plan } = this.context;
    const writes = !this.settings.dryRun;
    const acted = await this.open(request.acted);
    const { probedIds, identityMarks, feeds = writes && needsChangeFiles(plan, acted) } = request;
    const copied = writes && plan.write.mode === "copy-on-write" ? acted : [];
    const fed = feeds ? acted : [];
    this.readWholeRows ||= fed.length > 0 || copied.some((file) => isRewritten(plan, file));

    if (feeds || this.#feed) await this.#readOldRows(fed);
    const renumbers = await this.#identities.startAfter(identityMarks);
    const remakes = probedIds !== undefined || renumbers;
    if (remakes) await this.#writeRows(acted, probedIds, renumbers);
    this.#bytesRead += await this.#copies.update(copied);
    await this.#feed?.files.update(fed, feeds ? this.#rowWriter?.inserts : undefined);
    return remakes;
  }

  /** A query for the new rows of one kind, in their order. */
  newRows(kind: "insert" | "update"): string {
    const values = this.context.plan.read.schema.map(
      (column, place) => `${withVariants(`c${place}`, column, jsonOfExact)} AS ${quoteName(column.name)}`,
    );
    return `SELECT ${values.join(", ")} FROM ${this.#staged.table} WHERE file IS ${kind === "update" ? "NOT" : ""} NULL ORDER BY source_row, file, position`;
  }

  /** Calls `use` with a query for the file's rows at its `hits`, whole. */
  async withTargetRows<T>(file: ApplyFile, use: (query: string) => Promise<T>): Promise<T> {
    const { context } = this;
    const { plan, touchSet } = context;
    const { schema } = plan.read;
    const names = schema.map((column) => quoteName(column.name)).join(", ");
    const requests = lateReadRequests(await this.open([file]), schema);
    const read = (): Promise<T> =>
      withFetched(context, requests, (fetched) =>
        use(
          `SELECT ${names} FROM (${lateRead(withLenientText(plan.read), fetched, schema, touchSet.table).query})
           WHERE ${POSITION} IN (SELECT unnest(CAST('[${file.hits.toArray().join()}]' AS BIGINT[]))) ORDER BY ${FILE_ID}, ${POSITION}`,
        ),
      );
    return rescanning(() => readingFiles(context, [file], read));
  }

  async discard(): Promise<void> {
    await this.#copies.update([]);
    await this.#feed?.files.update([], undefined);
    await this.#feed?.oldRows.drop();
    await this.#staged.drop();
    await this.context.session.run(`DROP TABLE ${this.context.touchSet.table}`);
  }

  async #readOldRows(files: readonly ParquetFile<ActedFile>[]): Promise<void> {
    const { context, settings } = this;
    if (!this.#feed) {
      const oldRows = await OldRows.create(context);
      const tables = { oldRows: oldRows.table, newRows: this.#staged.table };
      this.#feed = { oldRows, files: new ChangeFiles(context, tables) };
    }
    const { oldRows } = this.#feed;
    for (const task of chunked(await oldRows.keepOnly(files), settings.filesPerTask))
      this.#bytesRead += await readingFiles(context, task, () => oldRows.read(task));
  }

  async #writeRows(
    acted: readonly ParquetFile<ActedFile>[],
    probedIds: ApplyRequest["probedIds"],
    redoesInserts: boolean,
  ): Promise<void> {
    const files = acted
      .filter((file) => probedIds?.has(file.id) && file.updated.size > 0)
      .map((file) => ({
        ...file,
        hits: file.updated,
        storedIds: this.#indexProbe.storedIdsFor(file.id),
        isInPlace: !this.settings.keepsRows && this.#inPlace.suits(file),
      }));
    const request = { files, origins: acted, oldRows: this.#feed?.oldRows };
    if (this.#rowWriter) {
      await this.#rowWriter.repair(request, redoesInserts);
    } else {
      this.#rowWriter = chooseRowWriter(this.context, this.#staged, this.#inPlace, this.settings, files);
      await this.#rowWriter.write(request);
    }
    await this.#identities.noteDrawn();
  }
}
