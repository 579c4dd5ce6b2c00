// One statement of each kind, as SQL and as a function on an array of rows. A row's object stands for its
// place in a file, so an update makes a new one.
import { APPEND_DIGIT, deletion, INSERT_UNMATCHED, merge, upsert } from "./races.js";

interface Row {
  readonly id: number;
  readonly p: string;
  readonly v: number;
}

interface Statement {
  readonly sql: string;
  /** By id: what happens to a row that the statement depends on. */
  readonly fates: Readonly<Record<number, "update" | "copy" | "delete" | "keep">>;
  readonly insertedIds: (rows: readonly Row[]) => number[];
  readonly digit: number;
}

const missing = (ids: number[]) => (rows: readonly Row[]) =>
  ids.filter((id) => !rows.some((row) => row.id === id));
const nothing = () => [];

/** Each is about the existing row `id` and the absent key `id + 100`, which a rival may insert. */
export function statementsOn(id: number, digit: number) {
  const absent = id + 100;
  const both = [id, absent];
  const fileIds = Array.from({ length: 10 }, (_, offset) => id - (id % 10) + offset);
  const forBoth = (fate: Statement["fates"][number]) => ({ [id]: fate, [absent]: fate });
  const statement = (
    sql: string,
    fates: Statement["fates"],
    insertedIds: Statement["insertedIds"] = nothing,
  ) => ({ sql, fates, insertedIds, digit }) satisfies Statement;
  return {
    append: statement(
      `INSERT INTO t VALUES (${id}, 'new', ${digit}), (${absent}, 'new', ${digit})`,
      {},
      () => both,
    ),
    upsert: statement(upsert(both, digit), forBoth("update"), missing(both)),
    "insert-only merge": statement(merge(both, digit, INSERT_UNMATCHED), forBoth("keep"), missing(both)),
    "BY SOURCE merge": statement(
      merge(
        [id + 2],
        digit,
        APPEND_DIGIT,
        `WHEN NOT MATCHED BY SOURCE AND t.id IN (${id + 2}, ${both.join()}) THEN DELETE`,
      ),
      { ...forBoth("delete"), [id + 2]: "update" },
    ),
    UPDATE: statement(`UPDATE t SET v = v * 10 + ${digit} WHERE id IN (${both.join()})`, forBoth("update")),
    DELETE: statement(deletion(...both), forBoth("delete")),
    // A file holds the ids of one decade. Every row of the one with `id` moves to a new file, unchanged.
    "file rewrite": statement(
      `UPDATE t SET v = v WHERE id BETWEEN ${fileIds[0]} AND ${fileIds.at(-1)}`,
      Object.fromEntries(fileIds.map((other) => [other, "copy"])),
    ),
  };
}

export function runOn(rows: readonly Row[], { fates, insertedIds, digit }: Statement) {
  const inserted = insertedIds(rows).map((id) => ({ id, p: "new", v: digit }));
  const updated = [
    ...rows.filter(({ id }) => fates[id] === "update").map((row) => ({ ...row, v: row.v * 10 + digit })),
    ...rows.filter(({ id }) => fates[id] === "copy").map((row) => ({ ...row })),
  ];
  const left = rows.filter(({ id }) => (fates[id] ?? "keep") === "keep");
  const deleted = rows.length - left.length - updated.length;
  return {
    rows: [...left, ...updated, ...inserted],
    counts: { inserted: inserted.length, updated: updated.length, deleted },
  };
}

/** A write is rebased exactly when it depends on the very same rows as before. */
export function resolutionOf({ fates }: Statement, before: readonly Row[], after: readonly Row[]) {
  const changed = [...before, ...after].filter((row) => before.includes(row) !== after.includes(row));
  return changed.some(({ id }) => id in fates) ? "repaired" : "rebased";
}

export function sorted(rows: readonly Row[]) {
  return rows.toSorted((a, b) => a.id - b.id || a.p.localeCompare(b.p) || a.v - b.v);
}
