// What a Delta table demands of new rows.
import { describe, expect, test } from "vitest";
import { InvalidInputError, sql, UnsupportedFeatureError } from "../../src/index.js";
import { listFiles, tempFolder, tempLake } from "../support/lake.js";
import { collect, expectError, tableWith } from "../support/tables.js";

const key = ["id"];

describe("constraints", () => {
  test("a row for which one is false or NULL is refused, on every way in", async () => {
    const { table, run, failure } = await tableWith(
      "delta",
      "id INT, n INT, CONSTRAINT positive CHECK (n > 0)",
      {
        files: [[{ id: 1, n: 1 }]],
      },
    );
    for (const write of [
      () => table.append([{ id: 2, n: 0 }]),
      () => table.upsert([{ id: 1, n: null }], { key }),
      () => run("UPDATE t SET n = n - 1", { mode: "copy-on-write" }),
      () => table.overwrite([{ id: 2, n: 0 }], { dryRun: true }),
    ]) {
      expectError(
        await failure(write),
        InvalidInputError,
        "CHECK_VIOLATION",
        /n = (0|NULL) fails the constraint "positive": n > 0/,
      );
    }
    const untaken = table.merge([{ id: 2, n: 0 }], "t.id = s.id").whenNotMatchedInsertAll("s.n > 0");
    expect((await untaken.execute()).inserted).toBe(0);
  });

  test("a new one is checked against the live rows", async () => {
    const { table, run, failure } = await tableWith("delta", "id INT, s VARCHAR", {
      files: [
        [
          { id: 1, s: "a\\" },
          { id: 2, s: "bad" },
        ],
      ],
    });
    const adding = () => run(`ALTER TABLE t ADD CONSTRAINT Short CHECK (length("s") < 3 AND s <> 'b\\')`);
    expectError(await failure(adding), InvalidInputError, "CHECK_VIOLATION", /s = bad/);
    const setting = () => table.alter({ setProperties: { "delta.constraints.other": "id = 1" } });
    expectError(await failure(setting), InvalidInputError, "CHECK_VIOLATION", /id = 2/);
    await table.delete({ where: "id = 2" });
    await adding();
    await expect(table.append([{ id: 3, s: "b\\" }])).rejects.toThrow('"short"');
    const dropping = table.alter({
      setProperties: { "delta.columnMapping.mode": "name" },
      dropColumns: ["s"],
    });
    await expect(dropping).rejects.toThrow(/a constraint or a generated column uses it/);
    await run("ALTER TABLE t DROP CONSTRAINT short");
    expect((await table.append([{ id: 3, s: "long" }])).inserted).toBe(1);
  });

  test("one that we cannot translate makes no table", async () => {
    const [lake, folder] = [await tempLake(), await tempFolder()];
    const creating = (options: object) =>
      lake.createTable(`${folder}/t`, { format: "delta", schema: "id INT", ...options });
    await expect(creating({ schema: "id INT CHECK (soundex(id) = 'a')" })).rejects.toThrow(/soundex/);
    await expect(creating({ properties: { "delta.constraints.a": "soundex(id) = 'a'" } })).rejects.toThrow(
      /soundex/,
    );
    await expect(creating({ schema: "id INT CHECK (id > 0)", from: [{ id: 0 }] })).rejects.toThrow(/id = 0/);
    expect(await listFiles(folder)).toEqual([]);
  });
});

test("a generated column is computed, computed again, and checked if given", async () => {
  const schema = "id INT, at TIMESTAMPTZ, day DATE NOT NULL GENERATED ALWAYS AS (CAST(at AS DATE))";
  const { table, query, failure } = await tableWith("delta", schema, {
    partitionBy: ["day"],
    changeFeed: true,
  });
  await table.append([
    { id: 1, at: "2026-01-01T10:00:00Z" },
    { id: 2, at: "2026-01-02T10:00:00Z", day: "2026-01-02" },
  ]);
  await table.update({ set: { at: sql`"at" + INTERVAL 2 DAY` }, where: "id = 1" });
  await table.upsert([{ id: 2, at: "2026-02-02T00:00:00Z" }], { key });
  expect(await query("SELECT day FROM t ORDER BY id")).toEqual([
    { day: "2026-01-03" },
    { day: "2026-02-02" },
  ]);
  const wrong = await failure(() => table.update({ set: { day: "2020-01-01" } }));
  expectError(wrong, InvalidInputError, "CHECK_VIOLATION", /day = 2020-01-01.*generated column/);
  expectError(
    await failure(() => table.append([{ id: 3, at: null }])),
    InvalidInputError,
    "NULL_VIOLATION",
    /"day"/,
  );
});

describe("identity columns", () => {
  test("number the inserts past the mark, and never change", async () => {
    const schema =
      "n BIGINT NOT NULL GENERATED ALWAYS AS IDENTITY (START WITH 9007199254740993 INCREMENT BY -2), id INT, v INT";
    const { table, tuples, failure } = await tableWith("delta", schema);
    await table.append([
      { id: 1, v: 0 },
      { id: 2, v: 0 },
    ]);
    await table.delete({ where: "id = 2" });
    await table.upsert(
      [
        { id: 1, v: 1 },
        { id: 3, v: 1 },
      ],
      { key },
    );
    const first = 9007199254740993n;
    await table.upsert(
      [
        { n: first, id: 1, v: 2 },
        { id: 4, v: 2 },
      ],
      { key },
    );
    expect(await tuples()).toEqual([
      [first - 6n, 4, 2],
      [first - 4n, 3, 1],
      [first, 1, 2],
    ]);
    expectError(
      await failure(() => table.append([{ n: 1, id: 5, v: 0 }])),
      InvalidInputError,
      "INVALID_VALUE",
      /GENERATED ALWAYS/,
    );
    expectError(
      await failure(() => table.update({ set: { n: 1 } })),
      InvalidInputError,
      "INVALID_VALUE",
      /cannot be updated/,
    );
  });

  test("may take given values, and fail at the end of BIGINT", async () => {
    const schema =
      "n BIGINT GENERATED BY DEFAULT AS IDENTITY (START WITH 9223372036854775800 INCREMENT BY 4), v INT";
    const { table, tuples, failure } = await tableWith("delta", schema);
    await table.append([{ n: 1, v: 1 }, { v: 2 }]);
    expect(await tuples()).toEqual([
      [1n, 1],
      [9223372036854775800n, 2],
    ]);
    expectError(
      await failure(() => table.append([{ v: 3 }, { v: 4 }])),
      InvalidInputError,
      "INVALID_VALUE",
      /run out/,
    );
  });
});

test("VARCHAR(n) limits characters at every level, and a CHAR(n) key finds its padded row", async () => {
  const { table, tuples, failure } = await tableWith("delta", "id CHAR(3), v VARCHAR(2), l VARCHAR(1)[]");
  await table.append([{ id: "a", v: "😀😀", l: ["x"] }]);
  await table.upsert([{ id: "a", v: "b", l: [] }], { key });
  await table.upsert(sql`SELECT 'a' AS id, 'c' AS v, ['y'] AS l`, { key });
  expect(await tuples()).toEqual([["a  ", "c", ["y"]]]);
  for (const [set, cause] of [
    [{ v: "abc" }, /"v" is VARCHAR\(2\)/],
    [{ l: ["ab"] }, /"l.element"/],
    [{ id: "abcd" }, /CHAR\(3\)/],
  ] as const)
    expectError(await failure(() => table.update({ set })), InvalidInputError, "BAD_CAST", cause);
  for (const where of ["id <> 'a'", "id NOT IN ('abc', 'a')", "'a' < t.id", "id BETWEEN 'a' AND 'b'"])
    expectError(
      await failure(() => table.delete({ where })),
      InvalidInputError,
      "INVALID_STATEMENT",
      /rtrim\(id\)/,
    );
  for (const where of ["rtrim(id) = 'a'", "id = 'a  '", "id LIKE 'a%'"])
    expect((await table.delete({ where, dryRun: true })).deleted).toBe(1);
  expect((await table.delete({ where: "id = 'a'", dialect: "spark", dryRun: true })).deleted).toBe(1);
  await table.alter({ widenColumns: { v: "VARCHAR(3)" } });
  expect((await table.update({ set: { v: "abc" } })).updated).toBe(1);
});

test("a default that tells the time is the statement's now()", async () => {
  const { table, run } = await tableWith(
    "delta",
    "given TIMESTAMPTZ, filled TIMESTAMPTZ DEFAULT current_timestamp()",
  );
  await run("INSERT INTO t (given) VALUES (now())");
  const [row] = await collect(table.scan());
  expect(row).toEqual({ given: expect.stringMatching(/^20/), filled: row?.given });
});

test.each([
  "id INT CHECK (id > 0)",
  "id BIGINT GENERATED ALWAYS AS IDENTITY",
  "id INT, twice INT GENERATED ALWAYS AS (id * 2)",
  "id VARCHAR(3)",
  "at TIMESTAMPTZ DEFAULT now()",
])("Iceberg refuses %s", async (schema) => {
  await expect(tableWith("iceberg", schema)).rejects.toBeInstanceOf(UnsupportedFeatureError);
});
