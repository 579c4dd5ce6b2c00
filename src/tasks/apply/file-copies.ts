// The copies of the files that copy-on-write changes. Where it can, a copy is spliced. Otherwise it is a low shuffle
// merge: the rows that stay stream past a bitmap, in their order, with no join.
import type { Meter } from "../../duckdb/meter.js";
import { outsideTest } from "../../duckdb/positions.js";
import type { Session } from "../../duckdb/session.js";
import { withSessionPool } from "../../duckdb/session-pool.js";
import { invariant } from "../../errors.js";
import { fetchInParts } from "../../scan/fetch.js";
import type { ParquetFile } from "../../scan/parquet-file.js";
import { droppingRows, orderedScanQuery, POSITION } from "../../scan/scan.js";
import { type NewFile, totalSize } from "../../table/files.js";
import { Positions } from "../../table/positions.js";
import { exactColumns, type Field } from "../../table/schema.js";
import { mapConcurrently } from "../../util/collections.js";
import { writeFileInOrder } from "../output/write-files.js";
import { lineageColumns } from "../plan.js";
import { isWorthSplicing } from "../splice/eligibility.js";
import { spliceConcurrency, Splicer } from "../splice/splicer.js";
import type { Updates } from "../splice/updates.js";
import { type ActedFile, readingFiles, type TaskContext } from "../tasks.js";
import type { InPlaceRows } from "./in-place-rows.js";
import { type OutputBatch, OutputBatches } from "./output-batches.js";

type File = ParquetFile<ActedFile>;

const PAIRED_FROM_ROWS = 100_000;
/** Each copy holds several row groups, which cannot spill. */
const PAIRED_ROW_BYTES = 100;
/** For each thread. */
const PAIRED_FROM_MEMORY = 400e6;

/** Ranges of positions whose copies are within the target size, judging by the original's size. */
function pieces({ sizeBytes, recordCount, gone }: ActedFile, targetBytes: number): [number, number][] {
  const count = Math.ceil((sizeBytes * (1 - gone.size / recordCount)) / targetBytes);
  const rows = Math.ceil(recordCount / Math.max(1, count));
  return Array.from({ length: Math.ceil(recordCount / rows) }, (_, index) => [
    index * rows,
    (index + 1) * rows - 1,
  ]);
}

export class FileCopies {
  readonly #batches: OutputBatches<OutputBatch>;
  readonly #splicer: Splicer;

  constructor(
    private readonly context: TaskContext,
    private readonly inPlace: InPlaceRows,
  ) {
    this.#batches = new OutputBatches(context.owned, ["gone", "updated"]);
    this.#splicer = new Splicer(context, context.plan.read, context.plan.write);
  }

  get byFileId(): Map<number, readonly NewFile[]> {
    return new Map(this.#batches.all.flatMap(({ acted, files }) => acted.map(({ id }) => [id, files])));
  }

  /** Leaves the copies of these acted files as they now stand, and no others. Returns the number of bytes read. */
  async update(acted: readonly File[]): Promise<number> {
    const { context, inPlace } = this;
    const { session, plan } = context;
    const lacking = await this.#batches.keepOnly(acted);
    const staying = await inPlace.positionsIn(lacking, acted);
    const pending = lacking.filter(({ id, gone, recordCount }) => staying.has(id) || gone.size < recordCount);
    const isSpliced = (file: File): boolean =>
      staying.has(file.id) || isWorthSplicing(session, plan.write, file, file.gone);
    const [spliced, rewritten] = [pending.filter(isSpliced), pending.filter((file) => !isSpliced(file))];

    const meter = session.meter("bytes", totalSize(pending));
    const requestFor = (file: File): { file: File; columns: Field[] } => ({
      file,
      columns: this.#columnsOf(file),
    });
    for await (const part of fetchInParts(context, rewritten.map(requestFor)))
      await readingFiles(context, part, () => this.#rewrite(part, meter));
    // A splice verifies each page itself, as it copies or decodes it.
    const requests = spliced.map((file) => ({ ...requestFor(file), checked: { columns: [] } }));
    await inPlace.withUpdates(staying, async (updates) => {
      for await (const part of fetchInParts(context, requests))
        await readingFiles(context, part, () => this.#splice(part, updates, meter));
    });
    return totalSize(pending);
  }

  #columnsOf(file: ActedFile): Field[] {
    return [...exactColumns(this.context.plan.read.schema), ...this.#hiddenColumns(file)];
  }

  /** A file of a table that was upgraded a moment ago has no ids to keep. */
  #hiddenColumns({ firstRowId }: ActedFile): Field[] {
    return firstRowId === undefined ? [] : lineageColumns(this.context.plan.write);
  }

  #splice(files: readonly File[], updatesById: ReadonlyMap<number, Updates>, meter: Meter): Promise<unknown> {
    const { session } = this.context;
    const atOnce = spliceConcurrency(session);
    return withSessionPool(session, atOnce, (pool) => {
      const splice = async (file: File): Promise<void> => {
        const updates = updatesById.get(file.id);
        const updated = updates?.positions ?? Positions.EMPTY;
        invariant(file.updated.contains(updated), "only updated rows are replaced in place");
        const parts = [{ file, updates, dropped: file.gone.minus(updated) }];
        const copy = await this.#splicer.splice(pool, { parts, hidden: this.#hiddenColumns(file) });
        this.#batches.add({ acted: [file], files: [{ ...copy, updatedRows: updated.size }] });
        meter.add(file.sizeBytes);
      };
      return mapConcurrently(files, splice, atOnce);
    });
  }

  /** One copy in order keeps the threads only partly busy, so large ones are made two at a time. */
  #rewrite(files: readonly ActedFile[], meter: Meter): Promise<unknown> {
    const { session } = this.context;
    const isPaired =
      session.threads > 1 &&
      files.every(
        ({ recordCount, sizeBytes }) =>
          recordCount < PAIRED_FROM_ROWS || sizeBytes <= recordCount * PAIRED_ROW_BYTES,
      ) &&
      session.memoryPerThread >= PAIRED_FROM_MEMORY &&
      files.filter(({ recordCount }) => recordCount >= PAIRED_FROM_ROWS).length > 1;
    const atOnce = isPaired ? 2 : 1;
    return withSessionPool(session, atOnce, (pool) =>
      mapConcurrently(
        files,
        async (file) => {
          await pool((own) => this.#copy(own, file));
          meter.add(file.sizeBytes);
        },
        atOnce,
      ),
    );
  }

  async #copy(session: Session, file: ActedFile): Promise<void> {
    const { plan, owned, ambient } = this.context;
    const { targetFileSizeBytes } = plan.write;
    const hidden = this.#hiddenColumns(file);
    const scan = orderedScanQuery(plan.read, droppingRows([file], [file.gone]), this.#columnsOf(file));
    const { test, parameter } = outsideTest(POSITION, file.gone, file.recordCount);
    const files: NewFile[] = [];
    for (const [first, last] of pieces(file, targetFileSizeBytes)) {
      const query = `SELECT * FROM (${scan}) WHERE ${POSITION} BETWEEN ${first} AND ${last} AND ${test}`;
      const write = { layout: plan.write, query, parameter, hidden, namePrefix: `part-${ambient.uuid()}` };
      files.push(...(await writeFileInOrder(session, owned, write)));
    }
    this.#batches.add({ acted: [file], files });
  }
}
