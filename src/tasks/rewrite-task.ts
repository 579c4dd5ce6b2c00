// A compaction's task: writes the live rows of a group of files again, and notes where each one went.
import { outsideTest, PositionTable } from "../duckdb/positions.js";
import { helperName, quoteName } from "../duckdb/quote.js";
import { withSessionPool } from "../duckdb/session-pool.js";
import { invariant, present } from "../errors.js";
import { blameFile } from "../scan/blame.js";
import { readDeleted } from "../scan/deleted-rows.js";
import { fetchColumns, withFetched } from "../scan/fetch.js";
import { openFiles, type ParquetFile } from "../scan/parquet-file.js";
import { droppingRows, leafSql, orderedScanQuery, POSITION, SLOT } from "../scan/scan.js";
import { type NewFile, totalSize } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import type { RowOrder } from "../table/row-order.js";
import { exactColumns, type Field, type Leaf } from "../table/schema.js";
import type { ReadLayout, WriteLayout } from "../table/snapshot.js";
import { sum } from "../util/collections.js";
import { orderedQuery } from "./output/ordering.js";
import { writeFileInOrder } from "./output/write-files.js";
import { lineageColumns, namedColumns, numberedTypes } from "./plan.js";
import { splicedAmong } from "./splice/eligibility.js";
import { spliceConcurrency, Splicer } from "./splice/splicer.js";
import type { ReportingServices, TaskFile } from "./tasks.js";

export interface RewritePlan {
  readonly read: ReadLayout;
  readonly write: WriteLayout;
  /** For the groups that are sorted. */
  readonly order: RowOrder | undefined;
}

export interface RewriteGroup<File = TaskFile> {
  /** Their ids are consecutive. */
  readonly files: readonly File[];
  readonly firstOutputId: number;
  readonly outputCount: number;
  /** If not, a lone file's rows keep their order. */
  readonly isSorted: boolean;
}

export interface RewrittenInput {
  readonly id: number;
  readonly recordCount: number;
  /** The rows that were left out. */
  readonly base: Positions;
}

export interface RewriteResult {
  readonly inputs: readonly RewrittenInput[];
  readonly outputs: readonly { readonly id: number; readonly file: NewFile }[];
}

export interface Rewriter {
  rewrite(groups: readonly RewriteGroup[]): Promise<RewriteResult[]>;
  /** A table of `MOVE_COLUMNS`, with at least the rows of these inputs. */
  movesOf(ids: readonly number[]): Promise<string>;
  drop(): Promise<void>;
}

export const MOVE_COLUMNS = {
  input: "INTEGER",
  old_position: "BIGINT",
  output: "INTEGER",
  position: "BIGINT",
};

const INPUT = helperName("input");

export function liveRowsOf({ recordCount, base }: RewrittenInput): number {
  return recordCount - base.size;
}

/** Where the rows of a spliced input went. They are listed only if a race asks for them. */
interface SplicedMove extends RewrittenInput {
  readonly output: number;
  readonly firstRow: number;
}

type Input = ParquetFile<TaskFile> & RewrittenInput;

export class LocalRewriter implements Rewriter {
  #unlisted: SplicedMove[] = [];
  readonly #splicer: Splicer;
  /** Of the table, and then the hidden ones. */
  readonly #columns: readonly Field[];

  private constructor(
    private readonly plan: RewritePlan,
    private readonly services: ReportingServices,
    private readonly moves: string,
  ) {
    this.#splicer = new Splicer(services, plan.read, plan.write);
    this.#columns = [...exactColumns(plan.read.schema), ...lineageColumns(plan.write)];
  }

  static async start(plan: RewritePlan, services: ReportingServices): Promise<LocalRewriter> {
    return new LocalRewriter(plan, services, await services.session.createTable("moves", MOVE_COLUMNS));
  }

  async rewrite(groups: readonly RewriteGroup[]): Promise<RewriteResult[]> {
    const results: RewriteResult[] = [];
    for (const group of groups) {
      results.push(await this.#rewrite(group));
      this.services.onTasks?.({ done: results.length, total: groups.length });
      this.services.meter?.add(totalSize(group.files));
    }
    return results;
  }

  /** By default of every input. */
  async movesOf(ids?: readonly number[]): Promise<string> {
    const wanted = this.#unlisted.filter(({ id }) => ids?.includes(id) ?? true);
    this.#unlisted = this.#unlisted.filter((move) => !wanted.includes(move));
    for (const { id, recordCount, base, output, firstRow } of wanted) {
      const { test, parameter } = outsideTest("old", base, recordCount);
      await this.services.session.rows(
        `INSERT INTO ${this.moves} SELECT ${id}, old, ${output}, ${firstRow - 1} + row_number() OVER (ORDER BY old)
         FROM range(${recordCount}) positions(old) WHERE ${test}`,
        parameter,
      );
    }
    return this.moves;
  }

  async drop(): Promise<void> {
    await this.services.session.run(`DROP TABLE ${this.moves}`);
  }

  async #rewrite(group: RewriteGroup): Promise<RewriteResult> {
    const { services, plan } = this;
    try {
      const opened = await openFiles(services, plan.read, group.files);
      const bases = await readDeleted(services, plan.read, opened);
      const inputs = opened.map((file, index) => ({ ...file, base: present(bases[index]) }));
      const spliced =
        group.isSorted || group.outputCount > 1
          ? new Set<Input>()
          : splicedAmong(services, plan.write, inputs);
      return {
        inputs: inputs.map(({ id, recordCount, base }) => ({ id, recordCount, base })),
        outputs: await (spliced.size > 0
          ? this.#splice(inputs, spliced, group)
          : this.#encode(inputs, group)),
      };
    } catch (error) {
      throw await blameFile(error, services, plan.read, group.files);
    }
  }

  /** A table of the live rows, as `(INPUT, POSITION, c0, c1, …)`, in the order in which they are to be written. */
  async #gather(inputs: readonly Input[], order?: RowOrder): Promise<string> {
    const { session } = this.services;
    const columns = this.#columns;
    const types = { [INPUT]: "INTEGER", [POSITION]: "BIGINT", ...numberedTypes(columns) };
    const table = await session.createTable("gathered", types);
    const names = columns.map(({ name }) => quoteName(name)).join(", ");
    const masked = inputs.filter(({ base }) => base.size > 0).map(({ id, base }) => [id, base] as const);
    const deleted = masked.length > 0 ? await PositionTable.load(session, masked) : undefined;
    const files = droppingRows(
      inputs,
      inputs.map(({ base }) => base),
    );
    let firstId = present(inputs[0]).id;
    for await (const part of fetchColumns(this.services, files, columns)) {
      const rows = `SELECT ${firstId} + ${SLOT} AS ${INPUT}, ${POSITION}, ${names} FROM (${orderedScanQuery(this.plan.read, part, columns)})`;
      const live = deleted?.filter(rows, INPUT, POSITION, "outside");
      // The join by which deleted rows are dropped keeps no order.
      const keepsOrder = live !== undefined && !order && inputs.length === 1;
      await session.run(`INSERT INTO ${table} ${live ?? rows} ${keepsOrder ? `ORDER BY ${POSITION}` : ""}`);
      firstId += part.length;
    }
    await deleted?.drop(session);
    if (!order) return table;
    const numbered = ({ path, ...leaf }: Leaf): string => {
      const [column, ...nested] = path;
      const name = `c${columns.findIndex(({ id }) => id === column?.id)}`;
      return leafSql({ ...leaf, path: [{ ...present(column), name }, ...nested] });
    };
    const sorted = await session.materialize("sorted", orderedQuery(table, order, numbered));
    await session.run(`DROP TABLE ${table}`);
    return sorted;
  }

  /** Notes where the rows of a gathered table went, as SQL over `rowid`, and drops it. */
  async #noteMoves(table: string, rows: number, output: string, position: string): Promise<void> {
    const { session } = this.services;
    const moved = await session.run(
      `INSERT INTO ${this.moves} SELECT ${INPUT}, ${POSITION}, ${output}, ${position} FROM ${table}`,
    );
    invariant(moved === rows, "a compaction reads every live row, once");
    await session.run(`DROP TABLE ${table}`);
  }

  async #encode(inputs: readonly Input[], group: RewriteGroup): Promise<RewriteResult["outputs"]> {
    const { session, owned, ambient } = this.services;
    const { firstOutputId, outputCount, isSorted } = group;
    const table = await this.#gather(inputs, isSorted ? this.plan.order : undefined);
    const rows = sum(inputs, liveRowsOf);
    const rowsPerFile = Math.max(1, Math.ceil(rows / outputCount));
    const outputs: RewriteResult["outputs"][number][] = [];
    for (let first = 0; first < rows; first += rowsPerFile) {
      const [file] = await writeFileInOrder(session, owned, {
        layout: this.plan.write,
        query: `SELECT ${namedColumns(this.#columns)} FROM ${table} WHERE rowid BETWEEN ${first} AND ${first + rowsPerFile - 1}`,
        hidden: lineageColumns(this.plan.write),
        namePrefix: `part-${ambient.uuid()}`,
      });
      invariant(
        file?.recordCount === Math.min(rowsPerFile, rows - first),
        "a compacted file has its share of the rows",
      );
      outputs.push({ id: firstOutputId + outputs.length, file });
    }
    await this.#noteMoves(
      table,
      rows,
      `${firstOutputId} + rowid // ${rowsPerFile}`,
      `rowid % ${rowsPerFile}`,
    );
    return outputs;
  }

  /** The inputs between those that are spliced are merged into new row groups. */
  async #splice(
    inputs: readonly Input[],
    spliced: ReadonlySet<Input>,
    { firstOutputId: output }: RewriteGroup,
  ): Promise<RewriteResult["outputs"]> {
    const { services, plan } = this;
    const runs: { inputs: Input[]; firstRow: number; table?: string }[] = [];
    let rows = 0;
    for (const [place, input] of inputs.entries()) {
      const joins = place > 0 && !spliced.has(input) && !spliced.has(present(inputs[place - 1]));
      if (joins) runs.at(-1)?.inputs.push(input);
      else runs.push({ inputs: [input], firstRow: rows });
      rows += liveRowsOf(input);
    }
    for (const run of runs) {
      const { id, recordCount, base } = present(run.inputs[0]);
      if (spliced.has(present(run.inputs[0])))
        this.#unlisted.push({ id, recordCount, base, output, firstRow: run.firstRow });
      else run.table = await this.#gather(run.inputs);
    }

    // A splice verifies each page itself, as it copies or decodes it.
    const requests = Array.from(spliced, (file) => ({
      file,
      columns: this.#columns,
      checked: { columns: [] },
    }));
    const file = await withFetched(services, requests, (fetched) => {
      const kept = fetched.values();
      const parts = runs.map(({ table }) => {
        if (table) return { query: `SELECT ${namedColumns(this.#columns)} FROM ${table}` };
        const own = present(kept.next().value);
        return { file: own, dropped: own.base };
      });
      return withSessionPool(services.session, spliceConcurrency(services.session), (pool) =>
        this.#splicer.splice(pool, { parts, hidden: lineageColumns(plan.write) }),
      );
    });
    invariant(file.recordCount === rows, "a compacted file has its share of the rows");
    for (const { inputs: own, firstRow, table } of runs)
      if (table) await this.#noteMoves(table, sum(own, liveRowsOf), String(output), `${firstRow} + rowid`);
    return [{ id: output, file }];
  }
}
