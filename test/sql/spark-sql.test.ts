import { expect, test } from "vitest";
import { COLUMNS, EXACT, FAILS, GUARDED, KNOWN_RESULTS } from "../../interop/samples/spark-sql.js";
import { translateFailure } from "../../src/duckdb/failures.js";
import { translateSparkSql } from "../../src/sql/spark/stored.js";
import { type DataType, newField, type Schema } from "../../src/table/schema.js";
import { plainDuckDb } from "../support/duckdb.js";

const BOOLEAN: DataType = { kind: "boolean" };
const INT: DataType = { kind: "int" };
const STRING: DataType = { kind: "string" };
const OWNER = 'the CHECK constraint "positive"';
const SCHEMA: Schema = [
  ...COLUMNS.map(({ field }) => field),
  newField('Odd `" name', { kind: "struct", fields: [newField("b", INT)] }),
  { ...newField("code", STRING), textLength: { limit: 3, isPadded: true } },
];

function translate(text: string, to: DataType = STRING, schema = SCHEMA) {
  return translateSparkSql(text, schema, to, OWNER);
}

function listOf(type: DataType): DataType {
  return { kind: "list", element: newField("element", type) };
}

function failing(code: string, ...words: string[]) {
  const message = words.map((word) => `(?=.*${word.replace(/[^\w ]/g, "\\$&")})`).join("");
  return expect.objectContaining({ code, message: expect.stringMatching(new RegExp(message, "s")) });
}

/** Evaluates expressions on one row, which is given as a select list. */
async function evaluator(row = "1") {
  const duckDb = await plainDuckDb();
  return (text: string, to?: DataType) =>
    duckDb(`SELECT ${translate(text, to).sql} AS result FROM (SELECT ${row})`).then(
      ([first]) => first?.result,
      (error: unknown) => Promise.reject(translateFailure(error)),
    );
}

test("expressions give the results that Spark gives", async () => {
  const evaluate = await evaluator();
  for (const [text, result] of KNOWN_RESULTS) {
    if (result === FAILS) await expect(evaluate(text), text).rejects.toThrow(/overflows|by zero|is no INT/);
    else expect(await evaluate(text), text).toBe(result);
  }
});

test("every sample is accepted", () => {
  for (const text of [...EXACT, ...GUARDED]) translate(`(${text}) IS NULL`, BOOLEAN);
});

test("an operand that Spark skips cannot fail", async () => {
  const evaluate = await evaluator("7 AS i, 0 AS j, NULL::INT AS n");
  expect(await evaluate("j <> 0 AND i / j > 1 AND i / j < 9")).toBe("false");
  expect(await evaluate("coalesce(i, i div j, i div j)")).toBe("7");
  expect(await evaluate("n + i div j")).toBe(null);
  await expect(evaluate("j = 0 AND i / j > 1")).rejects.toEqual(failing("INVALID_VALUE", "by zero"));
});

test("a value on which we cannot follow Spark fails, and is named", async () => {
  const evaluate = await evaluator("'ΟΔΟΣ' AS s, 2e23 AS x");
  await expect(evaluate("lower(s)")).rejects.toEqual(failing("INVALID_VALUE", "lower('ΟΔΟΣ')"));
  await expect(evaluate("CAST(x AS DECIMAL(38,0))")).rejects.toEqual(failing("BAD_CAST", "2e+23"));
});

test("CHAR(n) is padded against constants only", async () => {
  const evaluate = await evaluator("'a  ' AS code, 'a' AS s");
  expect(await evaluate("code = 'a' AND code IN ('a    ', 'b') AND code <> s", BOOLEAN)).toBe(true);
});

test("it reports the columns that it reads, and the clock", async () => {
  const text = '`odd ``" NAME` . B > I + i';
  expect(translate(text).columns.map(({ name }) => name)).toEqual(['Odd `" name', "i"]);
  expect(translate(text).readsClock).toBe(false);
  const evaluate = await evaluator(`{b: 3} AS "Odd \`"" name", 1 AS i`);
  expect(await evaluate(text, BOOLEAN)).toBe(true);
  for (const clock of ["now()", "CURRENT_TIMESTAMP", "current_date", "current_date ( )"]) {
    expect(translate(clock)).toMatchObject({ readsClock: true, columns: [] });
    expect(await evaluate(`${clock} > '2020-01-01'`, BOOLEAN)).toBe(true);
  }
  expect(translate("current_date", INT, [newField("current_date", INT)]).readsClock).toBe(false);
});

test("the result is assigned as Spark stores it", async () => {
  const evaluate = await evaluator("300 AS i");
  expect(await evaluate("i / 110", INT)).toBe(2);
  expect(await evaluate("'5'", INT)).toBe(5);
  expect(await evaluate("NULL", listOf(INT))).toBe(null);
  await expect(evaluate("i", { kind: "byte" })).rejects.toEqual(failing("BAD_CAST", "300 overflows TINYINT"));
  expect(() => translate("s", INT)).toThrow(failing("INVALID_SCHEMA", OWNER, "STRING"));
  for (const text of ["i + 1", "'true'"])
    expect(() => translate(text, BOOLEAN)).toThrow(failing("INVALID_SCHEMA", OWNER));
  expect(() => translate("nope > 0")).toThrow(failing("UNKNOWN_COLUMN", OWNER, "nope"));
});

test("a default may be an array, a map or a struct", async () => {
  const evaluate = await evaluator();
  const map: DataType = { kind: "map", key: newField("key", STRING), value: newField("value", INT) };
  const struct: DataType = { kind: "struct", fields: [newField("a", listOf(INT)), newField("m", map)] };
  expect(await evaluate("array(array(1), NULL, array(2.5), array())", listOf(listOf(STRING)))).toEqual([
    ["1.0"],
    null,
    ["2.5"],
    [],
  ]);
  expect(await evaluate("map()", map)).toEqual([]);
  expect(await evaluate("named_struct('A', array(), 'm', map('k', 2.7))", struct)).toEqual({
    a: [],
    m: [{ key: "k", value: 2 }],
  });
  await expect(evaluate("map('k', 1, 'k', 2)", map)).rejects.toThrow(/unique/);
  expect(() => translate("named_struct('m', map(), 'a', array())", struct)).toThrow(
    failing("INVALID_SCHEMA", "Cannot assign MAP"),
  );
});

test.each([
  ["soundex(s)", "the function soundex"],
  ["constructor(s)", "the function constructor"],
  ["current_user", "the function current_user"],
  ["upper(s, s)", "the function upper with 2 arguments"],
  ["i >", "Expected an expression"],
  ["s = 'a", "never closed"],
  ["i IN (SELECT 1)", "a subquery"],
  ["rand()", "a random value"],
  ["string(d - d)", "a cast from INTERVAL to STRING"],
  ["p = 1", "the operator = on BOOLEAN and INT"],
  ["DATE '2023-02-29'", "the literal DATE '2023-02-29'"],
  ["128Y", "the number 128Y"],
  ["date_format(ts, 'G')", "the pattern 'G'"],
  ["sha2(s, 1)", "1 bits"],
  ["s RLIKE t", "without a string literal"],
  ["regexp_replace(s, 'a*', 'b')", "which can match no character"],
  [String.raw`s LIKE 'a\\b'`, "LIKE with the pattern"],
  ["code BETWEEN 'a' AND 'b'", "BETWEEN on CHAR(n)"],
  ...["(?=a)", "a*+", "[a&&b]", "[a[b]]", "(a{50}){50}", "(a", String.raw`(a)\1`].map((pattern) => [
    `s RLIKE r'${pattern}'`,
    `in the pattern '${pattern}'`,
  ]),
])("%s is refused by name", (text, construct) => {
  expect(() => translate(text)).toThrow(failing("UNSUPPORTED_FEATURE", construct, OWNER));
});

test("length and nesting are limited", () => {
  const tooMuch = [
    `'${"a".repeat(20_000)}'`,
    "(".repeat(5000),
    "NOT ".repeat(4000),
    "- ".repeat(4000),
    `i${" + 1".repeat(4000)}`,
  ];
  for (const text of tooMuch) expect(() => translate(text)).toThrow(failing("LIMIT_EXCEEDED", OWNER));
});

test("the deepest expressions stay small, and run", async () => {
  const evaluate = await evaluator("1 AS i");
  const deep = [
    `${"nullif(abs(".repeat(31)}i${"), 0)".repeat(31)}`,
    `${"i * (".repeat(62)}i${")".repeat(62)}`,
  ];
  for (const text of deep) {
    expect(translate(text).sql.length).toBeLessThan(50_000);
    expect(await evaluate(text)).toBe("1");
  }
  expect(await evaluate(Array(100).fill("i + 1 > 0").join(" AND "))).toBe("true");
});
