// Each statement twice: as a call on the library, and as plain JavaScript on an array of rows.
import type { CompactOptions, Lake, Table, WriteOptions, WriteResult } from "../../src/index.js";
import type { Effects } from "../support/effects.js";

export const SCHEMA = "id INTEGER, v INTEGER, p VARCHAR";

export interface Row {
  readonly id: number;
  readonly v: number;
  readonly p: string;
  /** Not in the starting schema. */
  readonly note?: string;
}

export interface Statement {
  readonly text: string;
  /** It has more to do after its commit, and may fail at that. */
  readonly outlastsCommit?: true;
  readonly addsColumn?: boolean;
  run(lake: Lake, table: Table, options: WriteOptions): Promise<WriteResult>;
  apply(rows: readonly Row[]): {
    rows: Row[];
    counts: Pick<WriteResult, "inserted" | "updated" | "deleted">;
    effects: Effects<Row>;
  };
}

export interface Condition {
  readonly text: string;
  holds(row: Row, table: readonly Row[]): boolean;
}

export const where = {
  idIn: (ids: number[]): Condition => ({
    text: `t.id IN (${ids.join(", ")})`,
    holds: ({ id }) => ids.includes(id),
  }),
  idBetween: (low: number, high: number): Condition => ({
    text: `t.id BETWEEN ${low} AND ${high}`,
    holds: ({ id }) => low <= id && id <= high,
  }),
  partition: (name: string): Condition => ({ text: `t.p = '${name}'`, holds: ({ p }) => p === name }),
  /** Other writers' updates move rows into it and out of it. */
  remainder: (remainder: number): Condition => ({
    text: `t.v % 3 = ${remainder}`,
    holds: ({ v }) => v % 3 === remainder,
  }),
  /** Reads the target, so the statement must start over after a lost race. */
  greatest: (): Condition => ({
    text: "t.v = (SELECT max(v) FROM t)",
    holds: (row, table) => table.every(({ v }) => v <= row.v),
  }),
};

/** `change` returns the same row to leave it, another to update it, and null to delete it. */
function changed(before: readonly Row[], change: (row: Row) => Row | null, inserts: readonly Row[] = []) {
  const after = before.map(change);
  const kept = after.filter((row) => row !== null);
  const updated = before.flatMap((old, index) => {
    const row = after[index];
    return row && row !== old ? [[old, row] as const] : [];
  });
  const deleted = before.filter((_, index) => !after[index]);
  return {
    rows: [...kept, ...inserts],
    counts: { inserted: inserts.length, updated: updated.length, deleted: deleted.length },
    effects: { inserted: inserts, updated, deleted },
  };
}

const matchIn = (rows: readonly Row[], { id }: Row) => rows.find((row) => row.id === id);
const unmatched = (source: readonly Row[], rows: readonly Row[]) =>
  source.filter((row) => !matchIn(rows, row));
const values = (rows: readonly Row[]) =>
  rows.map(({ id, v, p, note }) => `(${id}, ${v}, '${p}'${note ? `, '${note}'` : ""})`).join(", ");
const mergeOf = (source: readonly Row[]) =>
  `MERGE INTO t USING (SELECT * FROM (VALUES ${values(source)}) given(id, v, p)) s ON t.id = s.id`;

function added(row: Row, source: readonly Row[]): Row {
  const match = matchIn(source, row);
  return match ? { ...row, v: row.v * 2 + match.v } : row;
}

function inSql(text: string, apply: Statement["apply"]): Statement {
  return { text, apply, run: (lake, t, options) => lake.execute(text, { ...options, tables: { t } }) };
}

export function append(source: Row[]): Statement {
  return {
    text: `append ${values(source)}`,
    run: (_, table, options) => table.append(source, options),
    apply: (rows) => changed(rows, (row) => row, source),
  };
}

export function upsert(source: Row[]): Statement {
  return {
    text: `upsert ${values(source)}`,
    run: (_, table, options) => table.upsert(source, { ...options, key: ["id"] }),
    apply: (rows) => changed(rows, (row) => matchIn(source, row) ?? row, unmatched(source, rows)),
  };
}

/** A stream's run over one batch, whose offsets end at the call's `txn`. A row keeps the note that its event lacks. */
export function streamBatch(source: Row[]): Statement {
  return {
    text: `stream ${values(source)}`,
    outlastsCommit: true,
    addsColumn: source.some(({ note }) => note),
    async run(_, table, { txn, mode }) {
      const first = Number(txn!.version) - source.length + 1;
      const totals = await table.upsertStream(
        source.map((row, index) => ({ ...row, offset: first + index })),
        {
          key: ["id"],
          appId: txn!.appId,
          offset: "offset",
          mode,
          evolveSchema: true,
          partial: true,
          batchTime: "1h",
          compact: false,
          // That a replay of an earlier batch cannot be checked.
          onWarning: () => undefined,
        },
      );
      const skipped = totals.eventsSkipped === source.length;
      // A stream that has written nothing gives the version that it began at.
      const { version } = skipped ? await table.describe() : totals;
      return { ...totals, version, skipped, copied: 0, resolution: "none" } as unknown as WriteResult;
    },
    apply: (rows) =>
      changed(
        rows,
        (row) => (matchIn(source, row) ? { ...row, ...matchIn(source, row) } : row),
        unmatched(source, rows),
      ),
  };
}

/** The source's rows must meet the condition. */
export function overwrite(source: Row[], condition?: Condition): Statement {
  return {
    text: `overwrite ${condition?.text ?? "all"} with ${values(source)}`,
    run: (_, table, options) =>
      table.overwrite(source, condition ? { ...options, where: condition.text } : options),
    apply: (rows) => changed(rows, (row) => (condition?.holds(row, rows) === false ? row : null), source),
  };
}

/** What the other engine's compaction is: an update of every row to itself. */
export function rewriteAll(rows: readonly Row[]) {
  return changed(rows, (row) => ({ ...row }));
}

/** Ours keeps every row, with its id and version. */
export function compact(options: CompactOptions): Statement {
  return {
    text: `compact ${JSON.stringify(options)}`,
    async run(_, table) {
      const { version, copied } = await table.compact(options);
      return { version, copied, inserted: 0, updated: 0, deleted: 0, resolution: "none" } as WriteResult;
    },
    apply: (rows) => changed(rows, (row) => row),
  };
}

/** Keeps no history, so it takes files from under the other writers. */
export const VACUUM: Statement = {
  text: "vacuum",
  outlastsCommit: true,
  async run(_, table) {
    const { version } = await table.vacuum({ retain: "0" });
    return { version, copied: 0, inserted: 0, updated: 0, deleted: 0, resolution: "none" } as WriteResult;
  },
  apply: (rows) => changed(rows, (row) => row),
};

export function insertMissing(source: Row[]) {
  return inSql(`${mergeOf(source)} WHEN NOT MATCHED THEN INSERT *`, (rows) =>
    changed(rows, (row) => row, unmatched(source, rows)),
  );
}

/** A matched row with an odd value is touched, but not acted on. */
export function mergeBySource(source: Row[], scope: Condition) {
  const text =
    `${mergeOf(source)} WHEN MATCHED AND t.v % 2 = 0 THEN UPDATE SET v = t.v * 2 + s.v ` +
    `WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE AND ${scope.text} THEN DELETE`;
  return inSql(text, (rows) => {
    const change = (row: Row) => {
      const match = matchIn(source, row);
      if (!match) return scope.holds(row, rows) ? null : row;
      return row.v % 2 === 0 ? { ...row, v: row.v * 2 + match.v } : row;
    };
    return changed(rows, change, unmatched(source, rows));
  });
}

export function insertOnConflict(source: Row[]) {
  const text = `INSERT INTO t (id, v, p) VALUES ${values(source)} ON CONFLICT (id) DO UPDATE SET v = v * 2 + excluded.v WHERE v % 3 > 0`;
  return inSql(text, (rows) =>
    changed(rows, (row) => (row.v % 3 > 0 ? added(row, source) : row), unmatched(source, rows)),
  );
}

export function updateFrom(source: Row[]) {
  const text = `UPDATE t SET (v, p) = (t.v * 2 + s.v, t.p) FROM (VALUES ${values(source)}) s(id, v, p), range(12) r(id)
    WHERE t.id = r.id AND r.id = s.id RETURNING *`;
  return inSql(text, (rows) => changed(rows, (row) => added(row, source)));
}

export function deleteUsing(source: Row[]) {
  return inSql(
    `DELETE FROM t USING (VALUES ${values(source)}) s(id, v, p) WHERE t.id = s.id AND t.p = s.p`,
    (rows) => changed(rows, (row) => (matchIn(source, row)?.p === row.p ? null : row)),
  );
}

export function mergeByName(source: Row[]) {
  const text = `MERGE INTO t USING (VALUES ${values(source)}) s(id, v, p) USING (id) WHEN MATCHED AND t.v < 0 THEN ERROR
    WHEN MATCHED AND t.v % 2 = 1 THEN DO NOTHING WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT BY NAME`;
  return inSql(text, (rows) =>
    changed(rows, (row) => (matchIn(source, row) && row.v % 2 === 0 ? null : row), unmatched(source, rows)),
  );
}

/** For a table that is partitioned by `p`. */
export function overwritePartitions(source: Row[]): Statement {
  const text = `INSERT OVERWRITE t (id, v, p) VALUES ${values(source)}`;
  return {
    text,
    run: (lake, t, options) =>
      lake.execute(text, { ...options, tables: { t }, dialect: "spark", dynamicPartitions: true }),
    apply: (rows) => changed(rows, (row) => (source.some(({ p }) => p === row.p) ? null : row), source),
  };
}

/** Two of these give different values in different orders. */
export function update(condition: Condition, addend: number, partition?: string) {
  const move = partition ? `, p = '${partition}'` : "";
  return inSql(`UPDATE t SET v = t.v * 2 + ${addend}${move} WHERE ${condition.text}`, (rows) =>
    changed(rows, (row) =>
      condition.holds(row, rows) ? { ...row, v: row.v * 2 + addend, p: partition ?? row.p } : row,
    ),
  );
}

export function deleteWhere(condition: Condition) {
  return inSql(`DELETE FROM t WHERE ${condition.text}`, (rows) =>
    changed(rows, (row) => (condition.holds(row, rows) ? null : row)),
  );
}

/** Equal for two tables exactly when they hold the same rows, each as often. */
export function describeRows(rows: readonly Row[]) {
  return values(rows.toSorted((a, b) => a.id - b.id || a.v - b.v || a.p.localeCompare(b.p)));
}
