// The statements that only DuckDB's dialect has, against a native table of DuckDB's.
import { describe, expect, test } from "vitest";
import { InvalidInputError } from "../../src/index.js";
import { plainDuckDb } from "../support/duckdb.js";
import { FORMATS } from "../support/lake.js";
import { expectError, tableWith } from "../support/tables.js";

const SCHEMA = "id INTEGER NOT NULL, name VARCHAR DEFAULT 'none', n INTEGER, PRIMARY KEY (id)";
const FILL = "INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20), (3, NULL, NULL), (4, 'd', 40)";
const S = "(VALUES (2, 'x', 2), (3, 'y', NULL), (7, 'z', 7)) s(id, name, n)";
const SHUFFLED = "(SELECT 5 AS n, 2 AS id UNION ALL SELECT 6, 8) s";

const STATEMENTS = `
  UPDATE t SET n = t.n + s.n, name = s.name FROM ${S} WHERE t.id = s.id
  UPDATE t AS o SET n = k FROM (SELECT 1 AS k) WHERE o.id > 2
  UPDATE t SET name = s.name || r.tag FROM ${S}, (VALUES (2, '!'), (3, '?')) r(id, tag) WHERE t.id = s.id AND s.id = r.id AND tag <> '?'
  UPDATE t SET name = tag FROM ${S} LEFT JOIN (VALUES (2, '!')) r(k, tag) ON k = s.id WHERE t.id = s.id
  UPDATE t SET n = earlier.n FROM t earlier WHERE t.id = earlier.id + 1 RETURNING id, n
  UPDATE t SET name = s::VARCHAR FROM ${S}, range(9) r(k) WHERE t.id = s.id AND k = s.id
  UPDATE t SET n = x + y FROM range(50000) a(x), range(50000) b(y) WHERE t.id = a.x AND n = b.y
  DELETE FROM t USING range(3) a(x), (VALUES (15), (NULL)) b(y) WHERE id > x + 1 AND (n > y OR n IS NULL)
  UPDATE t SET (name, n) = ('q', n + 1), id = id + 10 WHERE id = 1
  UPDATE t SET name = DEFAULT, n = n * 2 WHERE id < 3 RETURNING *, n + 1 AS more
  DELETE FROM t USING ${S} WHERE t.id = s.id AND s.n IS NULL RETURNING id, name
  DELETE FROM t USING range(3) a(x), range(3) b(y) WHERE id = x + y
  DELETE FROM t WHERE id > 9 RETURNING *
  WITH gone AS (SELECT 4 AS id) DELETE FROM t USING gone WHERE t.id = gone.id
  TRUNCATE t
  MERGE INTO t USING ${S} USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT
  MERGE INTO t USING ${SHUFFLED} USING (id) WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME
  MERGE INTO t USING (SELECT 2 AS a, 'p' AS b, 0 AS c UNION ALL SELECT 9, 'q', 1) s ON id = a WHEN MATCHED THEN UPDATE BY POSITION WHEN NOT MATCHED THEN INSERT BY POSITION
  MERGE INTO t USING ${S} ON t.id = s.id WHEN MATCHED AND s.n > 0 THEN DO NOTHING WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN DO NOTHING
  MERGE INTO t USING ${S} ON t.id = s.id WHEN MATCHED AND s.n > 5 THEN ERROR WHEN MATCHED THEN UPDATE SET (name, n) = (s.name, 0)
  MERGE INTO t USING ${S} ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN ERROR 'unknown ' || s.id
  MERGE INTO t USING ${S} ON t.id = s.id WHEN NOT MATCHED BY SOURCE AND t.n > 10 THEN ERROR
  MERGE INTO t USING ${S} USING (id) WHEN MATCHED AND s.n > 0 THEN DELETE WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT RETURNING merge_action, *
  INSERT INTO t VALUES (2, 'x', 1), (5, 'y', 2), (5, 'z', 3) ON CONFLICT DO NOTHING
  INSERT OR IGNORE INTO t SELECT * FROM ${S} RETURNING id
  INSERT OR REPLACE INTO t SELECT * FROM ${S}
  INSERT OR REPLACE INTO t (id, n) VALUES (1, 0), (6, 0)
  INSERT INTO t SELECT * FROM ${S} ON CONFLICT (id) DO UPDATE SET n = n + excluded.n, name = t.name || EXCLUDED.name
  INSERT INTO t AS old (id, n) VALUES (1, 5), (2, 25), (9, 0) ON CONFLICT DO UPDATE SET n = excluded.n, name = excluded.name WHERE excluded.n > old.n RETURNING *
  INSERT INTO t BY NAME SELECT * FROM ${SHUFFLED} ON CONFLICT DO UPDATE SET n = excluded.n
  INSERT INTO t BY POSITION (n, id) FROM (SELECT 1, 11) RETURNING name, id * 2 AS twice
  INSERT INTO t DEFAULT VALUES
  UPDATE t SET n = 1 // 0 WHERE id = 1`
  .trim()
  .split(/\n\s*/);

function sorted(rows) {
  return rows.map((row) => JSON.stringify(row)).sort();
}

describe.each(STATEMENTS.map((text, turn) => ({ text, turn })))("$text", ({ text, turn }) => {
  test("agrees with DuckDB", async () => {
    const duckDb = await plainDuckDb();
    const { run, query } = await tableWith(FORMATS[turn % 2], SCHEMA);
    for (const step of [`CREATE TABLE t (${SCHEMA})`, FILL]) await duckDb(step);
    await run(FILL);
    const returned = (rows) => (text.includes("RETURNING") ? sorted(rows) : "runs");
    const mode = turn % 4 < 2 ? "merge-on-read" : "copy-on-write";
    const theirs = await duckDb(text).then(returned, () => "fails");
    const ours = await run(text, { mode }).then(
      ({ rows }) => returned(rows),
      (error: unknown) => (theirs === "fails" && error instanceof InvalidInputError ? "fails" : error),
    );
    expect(ours).toEqual(theirs);
    expect(sorted(await query("FROM t"))).toEqual(sorted(await duckDb("FROM t")));
  });
});

test("where DuckDB would pick one of several rows, the statement fails", async () => {
  const { run, failure } = await tableWith("delta", SCHEMA);
  await run(FILL);
  const twice = "(VALUES (1, 5), (1, 6)) s(id, n)";
  for (const [text, code] of [
    [`UPDATE t SET n = s.n FROM ${twice} WHERE t.id = s.id`, "MULTIPLE_MATCHES"],
    [`INSERT INTO t (id, n) FROM ${twice} ON CONFLICT DO UPDATE SET n = excluded.n`, "DUPLICATE_KEY"],
  ])
    expectError(await failure(() => run(text)), InvalidInputError, code);
});

test("a division by zero stores no infinity", async () => {
  const { run, failure, query } = await tableWith("iceberg", "x DOUBLE", { files: [[{ x: 1 }]] });
  for (const text of ["UPDATE t SET x = x / 0", "INSERT INTO t SELECT 1 / (x - 1) FROM t"])
    expectError(await failure(() => run(text)), InvalidInputError, "INVALID_VALUE", /zero/i);
  expect(await query("SELECT x / 0 AS x FROM t")).toEqual([{ x: Infinity }]);
});
