// Random tables and statements over few distinct values, so that keys collide and conditions split.
import fc from "fast-check";
import type { Lake, Table, WriteOptions } from "../../src/index.js";

export const SCHEMA = "a INTEGER, b VARCHAR, v BIGINT, p VARCHAR";
export const SOURCE_SCHEMA = `${SCHEMA}, op VARCHAR, seq INTEGER`;

const orNull = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 7 });
const small = fc.integer({ min: 0, max: 11 });
const letter = fc.constantFrom("x", "y", "z");
const cells = {
  a: orNull(small),
  b: orNull(letter),
  v: orNull(fc.bigInt({ min: 0n, max: 11n })),
  p: orNull(fc.constantFrom("mon", "tue", "wed")),
};
const sourceCells = { ...cells, op: orNull(fc.constantFrom("u", "u", "d")), seq: fc.nat(2) };
const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record(model, { noNullPrototype: true }) as fc.Arbitrary<T>;

const sourceRow = record(sourceCells);
const sourceRows = fc.oneof(
  fc.array(sourceRow, { maxLength: 8 }),
  fc.uniqueArray(sourceRow, { minLength: 6, maxLength: 10, selector: (row) => row.a }),
  // Every key twice, told apart by `op`.
  fc
    .uniqueArray(sourceRow, { minLength: 4, maxLength: 7, selector: (row) => row.a })
    .map((rows) => rows.flatMap((row) => ["u", "d"].map((op) => ({ ...row, op })))),
);

function conditionOn(alias: string) {
  const term = fc.oneof(
    fc
      .tuple(fc.constantFrom("a", "v"), fc.constantFrom("<", "<=", ">", ">=", "<>", "="), small)
      .map(([column, operator, value]) => `${alias}.${column} ${operator} ${value}`),
    small.map((value) => `${alias}.a BETWEEN ${value} AND ${value + 3}`),
    letter.map((value) => `${alias}.b <> '${value}'`),
    fc.constantFrom(
      `${alias}.a IS NULL`,
      `${alias}.b IS NOT NULL`,
      `${alias}.v % 2 = 0`,
      `${alias}.p = 'mon'`,
      `${alias}.p IN ('tue', 'wed')`,
      `${alias}.p IS DISTINCT FROM 'tue'`,
      `${alias}.a NOT IN (1, 2, 3, NULL)`,
      `${alias}.a NOT IN (1, 2, 3)`,
    ),
  );
  return fc.oneof(
    { arbitrary: term, weight: 3 },
    { arbitrary: term.map((inner) => `NOT (${inner})`), weight: 1 },
    {
      arbitrary: fc.tuple(term, fc.constantFrom("AND", "OR"), term).map((parts) => `(${parts.join(" ")})`),
      weight: 2,
    },
  );
}

const onTarget = conditionOn("t");
const onSource = fc.oneof(conditionOn("s"), fc.constantFrom("s.op = 'd'", "s.op <> 'd'"));
const onBoth = fc.oneof(
  onTarget,
  onSource,
  fc.constantFrom("t.v < s.v", "t.v IS DISTINCT FROM s.v", "t.p = s.p", "NOT (t.b <=> s.b)"),
);

const join = fc.constantFrom(
  "t.a = s.a",
  "s.a = t.a",
  "(t.a <=> s.a)",
  "t.a = s.a AND t.b = s.b",
  "t.a = s.a AND (t.p <=> s.p)",
  "t.a = s.a + 1",
  "t.a = s.a AND t.v <= s.v",
  "t.a > s.a AND t.a < s.a + 3",
  "(t.a = s.a OR t.v = s.v)",
);
const on = fc.oneof(
  { arbitrary: join, weight: 3 },
  { arbitrary: fc.tuple(join, onBoth).map((terms) => terms.join(" AND ")), weight: 1 },
);

const targetAssignments = fc.constantFrom(
  "v = t.v + 1",
  "p = 'wed', b = NULL",
  "a = t.v % 12, v = t.a",
  "b = CASE WHEN t.v > 5 THEN 'x' ELSE t.b END",
);

/** Only the last clause of a kind may lack a condition. */
function clauses(actions: string[] | fc.Arbitrary<string>, condition: fc.Arbitrary<string>, sizes: number[]) {
  const action = Array.isArray(actions) ? fc.constantFrom(...actions) : actions;
  return fc
    .tuple(
      fc
        .constantFrom(...sizes)
        .chain((size) => fc.array(record({ action, condition }), { minLength: size, maxLength: size })),
      fc.boolean(),
    )
    .map(([list, isOpenEnded]) =>
      list.map((clause, index) =>
        isOpenEnded && index === list.length - 1 ? { ...clause, condition: undefined } : clause,
      ),
    );
}

const merge = record({
  kind: fc.constant("merge" as const),
  source: sourceRows,
  sourceAs: fc.constantFrom("rows", "subquery"),
  on,
  matched: clauses(
    [
      "DELETE",
      "DELETE",
      "UPDATE SET *",
      "UPDATE SET v = t.v + s.v",
      "UPDATE SET p = s.p, b = coalesce(s.b, t.b)",
      "UPDATE SET a = s.seq, v = t.a",
    ],
    onBoth,
    [0, 1, 1, 1, 2, 2, 3],
  ),
  notMatched: clauses(
    ["INSERT *", "INSERT (v, a) VALUES (s.v + 1, s.a)", "INSERT (a, b, v, p) VALUES (s.a, s.op, 7, 'mon')"],
    onSource,
    [0, 1, 2],
  ),
  bySource: clauses(
    fc.oneof(
      fc.constant("DELETE"),
      targetAssignments.map((set) => `UPDATE SET ${set}`),
    ),
    onTarget,
    [0, 0, 1, 2],
  ),
}).filter(({ matched, notMatched, bySource }) => matched.length + notMatched.length + bySource.length > 0);

const where = fc.oneof(
  onTarget,
  fc.constantFrom(
    "a IN (SELECT a FROM s)",
    "a NOT IN (SELECT a FROM s WHERE op = 'u')",
    "EXISTS (SELECT 1 FROM s WHERE s.a = t.a AND s.b = t.b)",
    "v > (SELECT max(seq) + 6 FROM s)",
    "v = (SELECT max(v) FROM t)",
  ),
);

const plain = record({
  kind: fc.constant("plain" as const),
  source: fc.array(sourceRow, { minLength: 1, maxLength: 6 }),
  text: fc.oneof(
    fc.tuple(targetAssignments, where).map(([set, condition]) => `UPDATE t SET ${set} WHERE ${condition}`),
    where.map((condition) => `DELETE FROM t WHERE ${condition}`),
    fc.constantFrom(
      "INSERT INTO t SELECT a, b, v, p FROM s",
      "INSERT INTO t (p, a) VALUES ('tue', 3), (NULL, 4)",
      "INSERT INTO t SELECT * FROM t WHERE a < 4",
    ),
  ),
});

const upsert = record({
  kind: fc.constant("upsert" as const),
  source: fc.array(record({ ...sourceCells, a: small, b: letter }), { minLength: 6, maxLength: 12 }),
  key: fc.constantFrom(["a"], ["a", "b"]),
  deleteWhen: fc.constantFrom(undefined, "s.op = 'd'", "s.v > 5"),
});

export const statement = fc.oneof(
  { arbitrary: merge, weight: 6 },
  { arbitrary: plain, weight: 4 },
  { arbitrary: upsert, weight: 2 },
);

export const scenario = record({
  partitionBy: fc.constantFrom([], [], ["p"], ["p", "b"]),
  // Sorted rows give files narrow ranges, which pruning can act on.
  isClustered: fc.boolean(),
  rows: fc.array(record(cells), { minLength: 12, maxLength: 21, size: "max" }),
  earlierDelete: fc.nat(3).map((remainder) => `DELETE FROM t WHERE v % 4 = ${remainder}`),
  statements: fc.array(statement, { minLength: 8, maxLength: 8 }),
});

type ValueOf<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type Merge = ValueOf<typeof merge>;
export type Upsert = ValueOf<typeof upsert>;
export type Statement = ValueOf<typeof statement>;

export function mergeText(
  { on, matched, notMatched, bySource }: Pick<Merge, "on" | "matched" | "notMatched" | "bySource">,
  source: string,
) {
  const spell = (when: string, list: Merge["matched"]) =>
    list.map(({ condition, action }) => `WHEN ${when}${condition ? ` AND ${condition}` : ""} THEN ${action}`);
  return [
    `MERGE INTO t USING ${source} ON ${on}`,
    ...spell("MATCHED", matched),
    ...spell("NOT MATCHED", notMatched),
    ...spell("NOT MATCHED BY SOURCE", bySource),
  ].join("\n");
}

export function execute(lake: Lake, t: Table, statement: Statement, options: WriteOptions = {}) {
  const { source } = statement;
  if (statement.kind === "upsert") {
    return t.upsert(source, {
      ...options,
      key: statement.key,
      orderBy: ["seq"],
      deleteWhen: statement.deleteWhen,
    });
  }
  if (statement.kind === "plain")
    return lake.execute(statement.text, { ...options, tables: { t, s: source } });
  return statement.sourceAs === "rows" && source.length > 0
    ? lake.execute(mergeText(statement, "s"), { ...options, tables: { t, s: source } })
    : lake.execute(mergeText(statement, `(${rowsQuery(SOURCE_SCHEMA, source)}) s`), {
        ...options,
        tables: { t },
      });
}

/** The rows as a query with the given columns, in their order. */
export function rowsQuery(schema: string, rows: readonly Record<string, string | number | bigint | null>[]) {
  const columns = schema.split(", ").map((column) => column.split(" ") as [string, string]);
  const select = (row: (typeof rows)[number]) =>
    `SELECT ${columns.map(([name, type]) => `CAST(${literal(row[name])} AS ${type}) AS ${name}`).join(", ")}`;
  return rows.length > 0 ? rows.map(select).join(" UNION ALL ") : `${select({})} WHERE false`;
}

function literal(value: string | number | bigint | null | undefined) {
  return typeof value === "string" ? `'${value}'` : String(value ?? "NULL");
}
