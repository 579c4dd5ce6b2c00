// One statement of each shape, and a table on which every clause of each takes some rows and leaves others.
import type { Table, WriteOptions, WriteResult } from "../../src/index.js";
import type { Merge, Statement } from "./random-statements.js";

export interface Shape {
  readonly name: string;
  /** What the oracle runs. */
  readonly statement: Statement;
  /** The library's own way to say it, if that is not the statement itself. */
  readonly call?: (table: Table, options: WriteOptions) => Promise<WriteResult>;
}

/** Unsorted, with NULLs in every column and some equal rows. `a` and `v` tell the others apart. */
export const APPENDS = [0, 4, 8].map((lowest) =>
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0].map((at) => ({
    a: at === 5 ? null : lowest + ((at * 3 + 2) % 4),
    b: ["x", "y", "z", null][(at >> 1) % 4],
    v: at === 7 ? null : BigInt((at * 5) % 12),
    p: ["mon", "tue", null][at % 3],
  })),
);

/** They leave vectors on files whose row ids are inherited, stored by an update, and stored by a copy. */
export const EARLIER_WRITES = [
  ["UPDATE t SET v = v + 20 WHERE v IN (3, 4, 6)", "merge-on-read"],
  ["DELETE FROM t WHERE a >= 8 AND v IN (5, 10)", "copy-on-write"],
  ["DELETE FROM t WHERE v IN (8, 23)", "merge-on-read"],
] as const;

const keyed = [
  { a: 0, b: "x", v: 7n, p: "wed", op: "u", seq: 0 },
  { a: 2, b: "x", v: 0n, p: "mon", op: "u", seq: 0 },
  { a: 3, b: "y", v: 1n, p: "tue", op: "d", seq: 0 },
  { a: 9, b: "z", v: null, p: null, op: "u", seq: 0 },
  { a: 10, b: "z", v: 5n, p: "mon", op: "d", seq: 0 },
  { a: 20, b: "y", v: 2n, p: null, op: "u", seq: 0 },
  { a: 21, b: "y", v: 3n, p: "tue", op: "d", seq: 0 },
] as const;
const source: Merge["source"] = [...keyed, { a: null, b: null, v: 4n, p: "mon", op: null, seq: 0 }];
const twice = source.flatMap((row) => (["u", "d"] as const).map((op) => ({ ...row, op })));
const mondays = source.filter(({ p }) => p === "mon");

const when = (action: string, condition?: string) => ({ action, condition });
const plain = (text: string): Statement => ({ kind: "plain", source, text });
const merge = (parts: Partial<Merge>): Statement => ({
  kind: "merge",
  source,
  sourceAs: "rows",
  on: "t.a = s.a",
  matched: [],
  notMatched: [],
  bySource: [],
  ...parts,
});

export const SHAPES: readonly Shape[] = [
  {
    name: "SET * and INSERT *",
    statement: merge({ matched: [when("UPDATE SET *")], notMatched: [when("INSERT *")] }),
  },
  {
    name: "a few columns, across partitions",
    statement: merge({
      on: "(t.a <=> s.a)",
      matched: [when("UPDATE SET p = s.p, v = t.v + s.v", "t.b <> 'y'")],
    }),
  },
  {
    name: "a lone DELETE that matches twice",
    statement: merge({ source: twice, matched: [when("DELETE")] }),
  },
  { name: "INSERT alone", statement: merge({ notMatched: [when("INSERT (v, a) VALUES (s.v + 1, s.a)")] }) },
  {
    name: "every kind of clause",
    statement: merge({
      matched: [
        when("DELETE", "s.op = 'd'"),
        when("UPDATE SET v = s.v", "t.v > 4"),
        when("UPDATE SET *", "t.p IS NULL"),
      ],
      notMatched: [when("INSERT *", "s.op <> 'd'"), when("INSERT (a) VALUES (s.a)", "s.a IS NULL")],
      bySource: [when("DELETE", "t.a = 5"), when("UPDATE SET p = 'wed', b = NULL", "t.v % 2 = 1")],
    }),
  },
  {
    name: "two matches of which one acts",
    statement: merge({ source: twice, matched: [when("UPDATE SET b = s.op", "s.op = 'u' AND t.a < 4")] }),
  },
  { name: "an UPDATE to equal values", statement: plain("UPDATE t SET v = t.v WHERE t.v % 2 = 0") },
  { name: "a DELETE of parts of files", statement: plain("DELETE FROM t WHERE t.a IS NULL OR t.a = 6") },
  { name: "a DELETE of whole files", statement: plain("DELETE FROM t WHERE t.v >= 20") },
  { name: "a DELETE of rows that are gone", statement: plain("DELETE FROM t WHERE t.v = 8") },
  {
    name: "an upsert that deletes",
    statement: { kind: "upsert", source: [...keyed], key: ["a"], deleteWhen: "s.op = 'd'" },
  },
  {
    name: "a partial upsert that skips and syncs",
    statement: merge({
      source: [...keyed],
      matched: [when("UPDATE SET v = s.v", "t.v IS DISTINCT FROM s.v")],
      notMatched: [when("INSERT (a, v) VALUES (s.a, s.v)")],
      bySource: [when("DELETE", "t.p = 'tue'")],
    }),
    call: (table, options) =>
      table.upsert(
        keyed.map(({ a, v }) => ({ a, v })),
        { ...options, key: ["a"], partial: true, skipUnchanged: true, deleteMissing: "t.p = 'tue'" },
      ),
  },
  {
    name: "an overwrite",
    statement: merge({
      source: mondays,
      on: "false",
      notMatched: [when("INSERT *")],
      bySource: [when("DELETE", "t.p = 'mon'")],
    }),
    call: (table, options) => table.overwrite(mondays, { ...options, where: "p = 'mon'" }),
  },
];
