// Results as Arrow. The Python package's tests have PyArrow read every type.
import * as arrow from "apache-arrow";
import { expect, test } from "vitest";
import { oneFormat } from "../support/full-run.js";
import { anyLake } from "../support/lake.js";
import { collect, tableWith } from "../support/tables.js";

const lake = await anyLake();
const tableOf = async (batches) => new arrow.Table(await collect<arrow.RecordBatch>(batches));

test("each type has Arrow's own, or is text", async () => {
  const types = {
    true: "Bool",
    "1::TINYINT": "Int8",
    "1::UBIGINT": "Uint64",
    "1::FLOAT": "Float32",
    "1.50": "Decimal[3e+2]",
    "1::HUGEINT": "Decimal[38e0]",
    "'a'::BLOB": "Binary",
    "DATE '2026-01-02'": "Date32<DAY>",
    "TIMESTAMPTZ '2026-01-02'": "Timestamp<MICROSECOND, UTC>",
    "[[1]]": "List<List<Int32>>",
    "{a: 'x'}": "Struct<{a:Utf8}>",
    "uuid()": "Utf8",
    "INTERVAL 1 DAY": "Utf8",
  };
  const columns = Object.keys(types).map((value, place) => `${value} AS c${place}`);
  for (const limit of [0, 1]) {
    const { schema, numRows } = await tableOf(lake.queryBatches(`SELECT ${columns} LIMIT ${limit}`));
    expect([numRows, schema.fields.map(({ type }) => String(type))]).toEqual([limit, Object.values(types)]);
  }
});

test("nested values with NULLs go out in several batches, and come back the same", async () => {
  const query = `SELECT i, nullif(i % 3, 1) = 0 AS flag, ((i - 500) / 100)::DECIMAL(9,2) AS price,
      nullif(repeat('é', i % 20), 'éé') AS text,
      CASE WHEN i % 5 > 0 THEN [{a: nullif(j, 1), b: [j::TEXT, NULL]} FOR j IN range(i % 4)] END AS list,
      CASE WHEN i % 7 > 0 THEN MAP {i: nullif(i % 2, 0), -1: 0} END AS map,
      CASE WHEN i % 11 > 0 THEN {child: CASE WHEN i % 2 > 0 THEN {day: DATE '2026-01-01' + i::INT} END} END AS struct
    FROM range(100000) r(i) WHERE i % 13 > 0 ORDER BY hash(i)`;
  const given = await tableOf(lake.queryBatches(query));
  expect(given.batches.length).toBe(2);
  const digest = "SELECT count(*) AS n, sum(hash(s::TEXT)) AS digest FROM";
  expect(await lake.query(`${digest} s`, { tables: { s: given } })).toEqual(
    await lake.query(`${digest} (${query}) s`),
  );
});

test("strings keep their bytes, wherever they lie in memory", async () => {
  const text =
    "SELECT i, repeat(md5((hash(i) % 3000)::TEXT), 1 + (i % 97 = 0)::INT * 300)[1 + i % 40:] AS text";
  const { table } = await tableWith("delta", "i BIGINT, text VARCHAR");
  await lake.execute(`INSERT INTO t ${text} FROM range(20000) r(i)`, { tables: { t: table } });
  for (const query of ["FROM t", "FROM t WHERE i % 50 = 0", "FROM t ORDER BY text, i"]) {
    const given = await tableOf(lake.queryBatches(query, { tables: { t: table } }));
    const rows = await lake.query(query, { tables: { t: table } });
    expect(given.getChild("text").toArray()).toEqual(rows.map((row) => row.text));
  }
});

test("large values end a batch early", async () => {
  const { batches } = await tableOf(lake.queryBatches("SELECT repeat('a', 5000) || i FROM range(8192) r(i)"));
  expect(batches.map(({ numRows }) => numRows)).toEqual([4096, 4096]);
});

test("a reader that stops ends the query, and a failure is the query's error", async () => {
  for await (const batch of lake.queryBatches("FROM range(10000000000)")) {
    expect(batch.numRows).toBeGreaterThan(0);
    break;
  }
  await expect(collect(lake.queryBatches("SELECT nope"))).rejects.toThrow(/nope/);
});

test.each(oneFormat("delta"))(
  "%s: a scan and the feed give the rows that they give as objects",
  async (format) => {
    const { table } = await tableWith(format, "id BIGINT, v VARCHAR", {
      changeFeed: true,
      files: [[1, 2, 3].map((id) => ({ id, v: "a" }))],
    });
    await table.update({ set: { v: null }, where: "id = 2" });
    const rowsOf = async (batches) => (await tableOf(batches)).toArray().map((row) => row.toJSON());
    const scan = { where: "id > 1", columns: ["v", "id"] };
    expect(new Set(await rowsOf(table.scanBatches(scan)))).toEqual(new Set(await collect(table.scan(scan))));
    const changes = await collect(table.changes({ from: 1 }));
    expect(changes.length).toBe(5);
    expect(await rowsOf(table.changeBatches({ from: 1 }))).toEqual(
      changes.map((row) => ({
        ...row,
        _commit_version: BigInt(row._commit_version),
        _commit_timestamp: Date.parse(row._commit_timestamp),
      })),
    );
  },
);
