// Random expressions that Spark's analyser accepts.
import fc from "fast-check";
import { COLUMNS } from "./spark-sql.js";

/** By kind: its leaves, and its operations, in which a letter in braces stands for an operand of that kind. */
const GRAMMAR = {
  b: [
    "p; true; CAST(NULL AS BOOLEAN)",
    `{b} AND {b}; {b} OR {b}; NOT {b}; {n} < {n}; {i} = {i}; {n} <=> {n}; {s} >= {s}; {t} <= {t}; {s} IS NULL; {i} IN (0, 1, {i})
      {i} BETWEEN {i} AND {i}; {s} LIKE '%a_'; {s} RLIKE '[0-9a]'; contains({s}, {s}); array_contains({a}, {i}); exists({a}, e -> e > {i})`,
  ],
  i: [
    "n; k; i; 0; 1; -3; 12",
    `{i} + {i}; {i} - {i}; {i} * {i}; {i} % {i}; abs({i}); length({s}); CAST({n} AS INT); if({b}, {i}, {i}); coalesce({i}, {i}); nullif({i}, {i})
      greatest({i}, {i}); dayofweek({t}); datediff({t}, {t}); size({a}); {a}[0]; get({a}, {i}); instr({s}, {s}); hash({s}, {n}); int({b}); array_max({a})`,
  ],
  n: [
    "m; o; y; n; x; 2.5; 0.125; 1e2; 7L",
    `{i}; {n} + {n}; {n} - {n}; {n} * {n}; {n} / {n}; {i} div {i}; round({n}, 1); floor({n}); - {n}; coalesce({n}, {n}); least({n}, {n})
      CASE WHEN {b} THEN {n} WHEN {b} THEN {n} END; CAST({n} AS DECIMAL(12,3)); try_divide({n}, {n}); unix_timestamp({t})`,
  ],
  s: [
    String.raw`s; line; 'a'; "b\tc"; ''`,
    `string({n}); string({t}); string({a}); {s} || {s}; concat({s}, {i}); concat_ws('-', {s}, {s}); substring({s}, {i}, 3); left({s}, {i}); upper({s}); trim({s})
      lpad({s}, 4, {s}); replace({s}, {s}, 'x'); regexp_replace({s}, '([a-z])', '$1$1'); nvl({s}, {s}); md5({s}); date_format({t}, 'yyyy-MM-dd HH'); to_json({a})`,
  ],
  t: [
    "clock; date(clock); DATE '2024-01-31'; TIMESTAMP '1999-12-31 23:00:00'",
    `date_add({t}, {i} % 400); add_months({t}, {i} % 30); date_trunc('week', {t}); last_day({t}); {t} + INTERVAL 36 HOURS; {t} - INTERVAL 1 MONTH
      coalesce({t}, {t}); greatest({t}, {t}); to_date({t}); timestamp(string({t}))`,
  ],
  a: [
    "array(n, k); array(1, NULL, 1)",
    "array({i}, {i}); concat({a}, {a}); array_distinct({a}); sort_array({a}); filter({a}, e -> e <> {i}); transform({a}, e -> e + {i}); array_except({a}, {a}); if({b}, {a}, NULL)",
  ],
};

type Kind = keyof typeof GRAMMAR;

function choices(text: string): string[] {
  return text.split(/[;\n]/).map((choice) => choice.trim());
}

function filled(template: string, depth: number): fc.Arbitrary<string> {
  const parts = template
    .split(/\{(\w)\}/)
    .map((piece, place) =>
      place % 2 === 0 ? fc.constant(piece) : randomOf(piece as Kind, depth).map((text) => `(${text})`),
    );
  return fc.tuple(...parts).map((texts) => texts.join(""));
}

function randomOf(kind: Kind, depth: number): fc.Arbitrary<string> {
  const [leaves = "", operations = ""] = GRAMMAR[kind];
  const leaf = fc.constantFrom(...choices(leaves));
  if (depth === 0) return leaf;
  const operation = fc.constantFrom(...choices(operations)).chain((template) => filled(template, depth - 1));
  return fc.oneof(leaf, { arbitrary: operation, weight: 4 });
}

export const randomExpression = fc
  .constantFrom(...(Object.keys(GRAMMAR) as Kind[]))
  .chain((kind) => randomOf(kind, 3));

export const RANDOM_COLUMNS = COLUMNS.filter(({ field }) =>
  "p n k i m o y x s line clock".split(" ").includes(field.name),
);

export const STATEMENT_TABLE = {
  schema:
    "id INT, p BOOLEAN, n INT, k INT, i INT, m DECIMAL(10,2), o DECIMAL(4,4), y INT, x DOUBLE, s STRING, line STRING, clock TIMESTAMPTZ",
  rows: `(1, true, 1, 3, -7, 19.99, 0.5, 2, 0.25D, 'a_b', 'a', TIMESTAMP '2024-01-07 10:00:00'),
    (2, false, -2, 8, 2, -2.50, 0.0003, -1, -7.5D, ' é ', 'ab-12', TIMESTAMP '2024-02-29 23:59:59.5'),
    (3, NULL, NULL, 1, NULL, 0.07, NULL, 5, NULL, NULL, '', NULL),
    (4, true, 3, NULL, 9, NULL, -0.25, NULL, 3D, '', NULL, TIMESTAMP '2023-12-31 00:00:00')`,
};

const SOURCE =
  "(SELECT id AS key, {i} AS number, {s} AS text FROM target own WHERE {b} UNION ALL SELECT max(id) + 1, 0, 'new' FROM target) given";
const STATEMENTS = [
  "UPDATE target SET n = {n}, s = left({s}, 9) WHERE {b}",
  "UPDATE target SET m = {n}, clock = {t}, p = {b}, line = {i}",
  "DELETE FROM target WHERE id > 4 AND {b}",
  "INSERT INTO target (id, k, x, s) SELECT id + (SELECT max(id) FROM target), {n}, {n}, {t} FROM target WHERE id < 3",
  `MERGE INTO target USING ${SOURCE} ON id = key WHEN MATCHED AND {b} THEN UPDATE SET k = number + {n}, line = left(text, 9)
    WHEN MATCHED AND id > 4 THEN DELETE WHEN NOT MATCHED THEN INSERT (id, m, s) VALUES (key, number / 3, text)
    WHEN NOT MATCHED BY SOURCE AND {b} THEN UPDATE SET i = {i}`,
];

export const randomStatement = fc.constantFrom(...STATEMENTS).chain((template) => filled(template, 2));
