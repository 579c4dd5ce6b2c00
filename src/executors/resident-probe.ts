// The probe of an upsert, for the files whose keys are in memory.
import type { Footer } from "../engine/footers.js";
import { keyKind, readKeys } from "../engine/key-rows.js";
import { helperName } from "../engine/quote.js";
import { present } from "../errors.js";
import type { KeyIndex, OpenedFile, TableKeys } from "../key-index/key-index.js";
import { KeyTable } from "../key-index/key-table.js";
import type { Field } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { clausesOf, firstTrueClause, type Plan, SOURCE_ROW } from "./plan.js";
import { isOneOf, type ProbeFile, type TaskContext } from "./tasks.js";

/** From here on, DuckDB's threads join faster than one thread looks up. */
const MAX_SOURCE_ROWS = 200_000;
const MATCH = helperName("match");
const MATCH_COLUMNS = { file: "INTEGER", position: "BIGINT", source_row: "BIGINT", row_id: "BIGINT" };

export class ResidentProbe {
  /** The files that it has probed. */
  readonly fileIds = new Set<number>();
  #source: KeyTable | undefined;
  #table: string | undefined;

  private constructor(
    private readonly keys: TableKeys,
    private readonly key: NonNullable<Plan["key"]>,
  ) {}

  /** Undefined for a plan whose conditions read more of the target than its key. */
  static async for(index: KeyIndex, table: Snapshot, plan: Plan): Promise<ResidentProbe | undefined> {
    const { key, probeColumns, mayBeTakenUnmatched } = plan;
    const readsOnlyKey = probeColumns.every((column: Field) => key?.columns.includes(column));
    if (!key || !readsOnlyKey || mayBeTakenUnmatched || key.sourceRows > MAX_SOURCE_ROWS) return undefined;
    const keys = index.open(table, plan.read, key.columns);
    await keys.forgetDead(table);
    return new ResidentProbe(keys, key);
  }

  /** A table of `MATCH_COLUMNS` for its files' hits. The id is NULL for a row that inherits it. */
  get matches(): string {
    return present(this.#table);
  }

  footerOf(file: ProbeFile): Footer | undefined {
    return this.keys.find(file)?.footer;
  }

  /** Adds to the touch set the entries of the files whose keys it has or now loads. Returns the files that it has read. */
  async probe(
    context: TaskContext,
    files: readonly (ProbeFile & OpenedFile)[],
  ): Promise<readonly OpenedFile[]> {
    const { session, plan, touchTable } = context;
    // A file that is probed again may have left the index since.
    const again = files.filter(({ id }) => this.fileIds.delete(id));
    if (again.length > 0) await session.run(`DELETE FROM ${this.matches} WHERE ${isOneOf(again)}`);
    const read = await this.keys.load(
      context,
      files.filter((file) => !this.keys.find(file)),
    );
    const resident = files.flatMap((file) => {
      const found = this.keys.find(file);
      return found ? [{ id: file.id, ...found }] : [];
    });
    if (resident.length === 0) return read;
    const source = await this.#sourceKeys(context);
    const table = (this.#table ??= await session.createTable("matches", MATCH_COLUMNS));
    const ids = resident.map(({ id }) => id).join(", ");
    await session.append(table, (appender) => {
      for (const { id, keys, rowIds } of resident) {
        keys.join(source, (position, sourceRow) => {
          const rowId = rowIds?.[position] ?? -1n;
          appender.appendInteger(id);
          appender.appendBigInt(BigInt(position));
          appender.appendBigInt(BigInt(sourceRow));
          if (rowId < 0n) appender.appendNull();
          else appender.appendBigInt(rowId);
          appender.endRow();
        });
      }
    });
    const { query, alias } = present(plan.source);
    await session.run(`INSERT INTO ${touchTable}
      SELECT ${MATCH}_file, ${MATCH}_position, ${SOURCE_ROW}, ${firstTrueClause(clausesOf(plan, "matched"))}
      FROM (SELECT * FROM ${table} WHERE file IN (${ids})) ${MATCH}(${MATCH}_file, ${MATCH}_position, ${MATCH}_source_row, ${MATCH}_id)
      JOIN (${query}) ${alias} ON ${SOURCE_ROW} = ${MATCH}_source_row`);
    for (const { id } of resident) this.fileIds.add(id);
    return read;
  }

  async #sourceKeys({ session, plan }: TaskContext): Promise<KeyTable> {
    if (this.#source) return this.#source;
    const { columns: key, sourceRows } = this.key;
    const source = new KeyTable(sourceRows, keyKind(key));
    await readKeys(session, { from: present(plan.source).query, key, sink: "0", row: SOURCE_ROW }, [source]);
    return (this.#source = source);
  }
}
