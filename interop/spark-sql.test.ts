// The translator of Spark's expressions, against Spark itself.
import fc from "fast-check";
import { expect, test } from "vitest";
import { UnsupportedFeatureError } from "../src/errors.js";
import { functionNames } from "../src/sql/spark/functions/rules.js";
import { type DataType, newField } from "../src/table/schema.js";
import { groupBy } from "../src/util/collections.js";
import { PROPERTY_TIMEOUT, sample } from "../test/support/seeds.js";
import { sized } from "../test/support/turns.js";
import { spark } from "./harness/peers.js";
import {
  ADMITS_LIMIT,
  differences,
  inSpark,
  sampleOf,
  sampleSession,
  translate,
  type Translated,
} from "./harness/spark-expressions.js";
import { RANDOM_COLUMNS, randomExpression } from "./samples/random-spark-sql.js";
import { QUERIES } from "./samples/spark-queries.js";
import { COLUMNS, EXACT, GUARDED, KNOWN_RESULTS, type SampleColumn } from "./samples/spark-sql.js";

const STRING: DataType = { kind: "string" };
const INT: DataType = { kind: "int" };
const session = await sampleSession();

function combinations(columns: readonly SampleColumn[]): (string | undefined)[][] {
  return columns.reduce<(string | undefined)[][]>(
    (rows, { values }) => rows.flatMap((row) => [...values, undefined].map((value) => [...row, value])),
    [[]],
  );
}

const TRANSLATED = [...EXACT, ...GUARDED].map((text) => translate(text));
const namesIn = ({ columns }: Translated) => columns.map(({ name }) => name).sort();
/** Expressions share a Spark query with those that read more columns. */
const WIDEST_FIRST = TRANSLATED.map(namesIn).sort((left, right) => right.length - left.length);
const GROUPS = groupBy(TRANSLATED, (expression) => {
  const own = namesIn(expression);
  const covering = WIDEST_FIRST.filter(
    (names) => names.length <= 2 && own.every((name) => names.includes(name)),
  );
  return (covering[0] ?? own).join(" ");
});

test.each([...GROUPS])("expressions over %s give what Spark gives", async (key, expressions) => {
  const columns = COLUMNS.filter(({ field }) => key.split(" ").includes(field.name));
  const given = await sampleOf(session, columns, combinations(columns));
  const mayFail = (text: string, { message }: Error) => GUARDED.includes(text) && ADMITS_LIMIT.test(message);
  expect(await differences(given, expressions, mayFail)).toEqual([]);
});

test("every function that is translated has a sample", () => {
  const all = [...EXACT, ...GUARDED, ...QUERIES].join("\n");
  const names = Object.values(functionNames()).flat();
  expect(names.filter((name) => !new RegExp(`\\b${name} ?\\(`).test(all))).toEqual([]);
});

test("random expressions give what Spark gives, or an error", PROPERTY_TIMEOUT, async () => {
  const texts = sample(randomExpression, sized(200, 3000));
  const accepted = texts.flatMap((text) => {
    try {
      return translate(text);
    } catch (error) {
      if (error instanceof UnsupportedFeatureError) return [];
      throw error;
    }
  });
  expect(accepted.length).toBeGreaterThan(0.85 * texts.length);
  const row = fc.tuple(...RANDOM_COLUMNS.map(({ values }) => fc.constantFrom(...values, undefined)));
  const given = await sampleOf(session, RANDOM_COLUMNS, sample(row, 12).slice(0, 12));
  const found: string[] = [];
  for (let start = 0; start < accepted.length; start += 50)
    found.push(
      ...(await differences(given, accepted.slice(start, start + 50), (_, { message }) =>
        ADMITS_LIMIT.test(message),
      )),
    );
  expect(found).toEqual([]);
});

test("Spark gives the results that the unit tests expect", async () => {
  const [outcomes = []] = await inSpark(
    KNOWN_RESULTS.map(([text]) => ({ text, isDouble: false })),
    "VALUES (0)",
  );
  expect(KNOWN_RESULTS.map(([text], index) => [text, outcomes[index]])).toEqual(KNOWN_RESULTS);
});

test("structs, arrays and maps are read as Spark reads them", async () => {
  const schema = [
    newField("a", { kind: "list", element: newField("element", INT) }),
    newField("m", { kind: "map", key: newField("key", STRING), value: newField("value", INT) }),
    newField("s", { kind: "struct", fields: [newField("b c", INT)] }),
  ];
  await session.run(`CREATE OR REPLACE TABLE sample AS FROM (VALUES (0, [5, NULL], MAP {'k': 1}, {'b c': 1}),
    (1, [], MAP {}, {'b c': NULL}), (2, NULL, NULL, NULL)) AS given(id, a, m, s)`);
  const from = `VALUES (array(5, NULL), map('k', 1), named_struct('b c', 1)),
    (array(), map(), named_struct('b c', NULL)), (NULL, NULL, NULL) AS given(a, m, s)`;
  const texts = [
    "a[0]",
    "a [ 1 ]",
    "a[-1]",
    "a[s.`b c`]",
    "size(a)",
    "size(a) > 0 AND a[0] > 1",
    "cardinality(m)",
    "m['k']",
    "m['K']",
    "S . `B c`",
    "s IS NULL",
  ];
  expect(
    await differences(
      { session, from, rows: [0, 1, 2] },
      texts.map((text) => translate(text, schema)),
    ),
  ).toEqual([]);
});

test("CHAR(n) is compared as Spark compares it", async () => {
  const padded = (name: string, limit: number) => ({
    ...newField(name, STRING),
    textLength: { limit, isPadded: true },
  });
  const nested = newField("n", { kind: "struct", fields: [padded("c", 3)] });
  const schema = [padded("c", 3), padded("e", 5), newField("s", STRING), nested];
  await session.run(`CREATE OR REPLACE TABLE sample AS SELECT *, {c: c} AS n FROM (VALUES (0, 'a  ', 'a    ', 'a'),
    (1, 'abc', 'abc\t ', 'abc'), (2, NULL, '     ', '')) AS given(id, c, e, s)`);
  await spark(
    "CREATE TABLE padded_texts (c CHAR(3), e CHAR(5), s STRING, n STRUCT<c: CHAR(3)>) USING parquet",
  );
  await spark(`INSERT INTO padded_texts SELECT /*+ COALESCE(1) */ *, named_struct('c', col1)
    FROM VALUES ('a', 'a', 'a'), ('abc', 'abc\t', 'abc'), (NULL, '', '')`);
  const texts = [
    "c = 'a'",
    "'a     ' = c",
    "c > 'abc\t'",
    "c <=> 'a'",
    "c = e",
    "c > e",
    "c = s",
    "c = lower('A')",
    "c IN ('a', 'abc  ')",
    "e <> ''",
    "length(c)",
    "n.c = 'a'",
    "c || '' = 'a'",
    "string(c) = 'a'",
    "c LIKE 'a'",
    "CASE c WHEN 'a' THEN 1 END",
  ];
  expect(
    await differences(
      { session, from: "padded_texts", rows: [0, 1, 2] },
      texts.map((text) => translate(text, schema)),
    ),
  ).toEqual([]);
});
