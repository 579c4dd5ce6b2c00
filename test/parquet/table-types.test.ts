// The types that DuckDB cannot write by itself: variants, fixed bytes, and decimals of the least width.
import { copyFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { InvalidInputError, sql, UnsupportedFeatureError } from "../../src/index.js";
import { decodeLevels, encodeLevels } from "../../src/parquet/levels.js";
import { readLocalTail } from "../../src/parquet/parquet-metadata.js";
import { encodeVariant } from "../../src/table/variant-encoding.js";
import { livePaths } from "../support/chunks.js";
import { convertedTable } from "../support/foreign-files.js";
import { FORMATS } from "../support/lake.js";
import { collect, expectError, rejectionOf, tableWith } from "../support/tables.js";

const MODES = ["merge-on-read", "copy-on-write"] as const;
const schemaOf = async (path: string) => (await readLocalTail(path)).metadata.schema;

test.each(["zstd", "snappy", "gzip", "brotli", "lz4", "uncompressed"])(
  "fixed bytes and wide decimals have their widths, in %s",
  async (codec) => {
    const properties = { "write.parquet.compression-codec": codec };
    const { table, query, run } = await tableWith(
      "iceberg",
      "id INT, f FIXED(3), d DECIMAL(20,2), l DECIMAL(30,0)[], m MAP(INT, FIXED(1))",
      { properties },
    );
    // `f` gets a dictionary, and `d` none.
    const rows = `SELECT id::INT AS id, encode(nullif(100 + id % 3, 100)::VARCHAR) AS f, ((id - 20000) * 1000000000.25)::DECIMAL(20,2) AS d,
    [-id, NULL]::DECIMAL(30,0)[] AS l, MAP {1: 'x'::BLOB} AS m FROM range(40000) ids(id)`;
    await run(`INSERT INTO t ${rows}`);
    const lengths = (await schemaOf((await livePaths(table))[0]!)).flatMap(
      ({ type_length: length }) => length ?? [],
    );
    expect(lengths).toEqual([3, 9, 13, 1]);
    expect(
      await query(
        `SELECT count(*)::INT AS n FROM ((FROM t EXCEPT ALL ${rows}) UNION ALL (${rows} EXCEPT ALL FROM t))`,
      ),
    ).toEqual([{ n: 0 }]);
    expect(await query("SELECT id FROM t WHERE d = -1000000000.25 AND f = '101'::BLOB")).toEqual([
      { id: 19999 },
    ]);
  },
);

test.each(MODES)("a fixed column takes every write, but no other length, in %s", async (mode) => {
  const { table, tuples, failure } = await tableWith(
    "iceberg",
    "f FIXED(2) PRIMARY KEY, n INT, s STRUCT(g FIXED(1))",
  );
  const row = (f: string, n: number, g = "g") => ({
    f: new Uint8Array(Buffer.from(f)),
    n,
    s: { g: new Uint8Array(Buffer.from(g)) },
  });
  await table.append([row("aa", 0), row("bb", 0)]);
  expect(await table.upsert([row("bb", 1), row("cc", 1)], { mode })).toMatchObject({
    updated: 1,
    filesLookedUp: 1,
  });
  await table.compact({ purge: true });
  expect(await tuples()).toEqual([row("aa", 0), row("bb", 1), row("cc", 1)].map(Object.values));
  expectError(
    await failure(() => table.append([row("a", 0)])),
    InvalidInputError,
    "BAD_CAST",
    /"f" is FIXED\(2\), and cannot take 1 byte/,
  );
  expectError(
    await failure(() => table.append([row("dd", 0, "")])),
    InvalidInputError,
    "BAD_CAST",
    /"s.g" is FIXED\(1\)/,
  );
});

describe.each(FORMATS)("a variant in %s", (format) => {
  const TEXTS = [
    "null",
    null,
    '{"a":[1,-129,70000,5000000000,1.50,null],"b":{"__proto__":"é"}}',
    "123456789012345678901234567890.125",
    `"${"x".repeat(300)}"`,
  ];

  test.each(MODES)(
    "keeps its null apart from NULL, and every digit, through each write in %s",
    async (mode) => {
      const { table, query, run } = await tableWith(
        format,
        "id INT, n INT, v VARIANT, s STRUCT(v VARIANT), l VARIANT[]",
        { changeFeed: true },
      );
      const rowOf = (id: number, v: string | null) => ({ id, v, s: { v }, l: [v] });
      await run("INSERT INTO t SELECT id, 0, v, {v: v}, [v] FROM s", {
        tables: { s: TEXTS.map((v, id) => ({ id, v })) },
      });
      const { version } = await table.update({ set: { n: 1 }, mode });
      await table.delete({ where: "id = 4", mode });
      await table.compact({ sortBy: ["id"] });
      expect(await query("SELECT id, v, s, l FROM t ORDER BY id")).toEqual(
        TEXTS.slice(0, 4).map((v, id) => rowOf(id, v)),
      );
      const changes = await collect(table.changes({ from: version, to: version, key: ["id"] }));
      expect(changes.filter(({ id }) => id === 0).map(({ v }) => v)).toEqual(["null", "null"]);
      const { preview } = await table.update({ set: { v: "[ true ]" }, where: "id = 0", dryRun: true });
      expect(preview).toMatchObject([{ row: { v: "[true]", s: { v: "null" } } }]);
    },
  );

  test("is unchanged to skipUnchanged however its JSON is spelled", async () => {
    const { table } = await tableWith(format, "id INT PRIMARY KEY, v VARIANT");
    const rows = ['{"b": 1, "a": 1e2}', "null", null].map((v, id) => ({ id, v }));
    await table.append(rows);
    expect(await table.upsert(rows, { skipUnchanged: true })).toMatchObject({ updated: 0 });
    const others = ['{"b": 2, "a": 1e2}', null, "null"].map((v, id) => ({ id, v }));
    expect(await table.upsert(others, { skipUnchanged: true })).toMatchObject({ updated: 3 });
  });

  test("is stored as the specification says, and takes typed values as their JSON", async () => {
    const { table, query, failure } = await tableWith(format, "v VARIANT");
    await table.append(sql`SELECT {a: [1], b: 'x'} AS v`);
    expect(await query("FROM t")).toEqual([{ v: '{"a":[1],"b":"x"}' }]);
    expect((await schemaOf((await livePaths(table))[0]!)).slice(1)).toMatchObject([
      { name: "v", logical_type: { type: "VARIANT" } },
      { name: "metadata", repetition_type: "REQUIRED", field_id: undefined },
      { name: "value", repetition_type: "REQUIRED", field_id: undefined },
    ]);
    for (const text of ["plain", '{"a":1,"a":2}', "1".repeat(39), "1e999", '"\\ud800"'])
      expectError(
        await failure(() => table.append(sql`SELECT ${text} AS v`)),
        InvalidInputError,
        "BAD_CAST",
        /"v" is a VARIANT, and takes valid JSON text/,
      );
  });
});

test.each(MODES)("a date in a variant stays a date in %s, unless its JSON is changed", async (mode) => {
  const variant = "{metadata: '\\x01\\x00\\x00'::BLOB, value: '\\x2C\\x01\\x00\\x00\\x00'::BLOB}";
  const { table, lake } = await convertedTable("id INT, v VARIANT", [
    { query: `SELECT id::INT AS id, ${variant} AS v FROM range(3) ids(id)` },
  ]);
  await table.update({
    set: { id: sql`id + 10`, v: sql`CASE WHEN id = 1 THEN '"other"' ELSE v END` },
    where: "id < 2",
    mode,
  });
  await table.compact({ sortBy: ["id"] });
  const rows = await lake.query(
    `SELECT variant_typeof(v) AS type FROM read_parquet('${(await livePaths(table))[0]}') ORDER BY id`,
  );
  expect(rows.map(({ type }) => type)).toEqual(["DATE", "DATE", "VARCHAR"]);
});

describe("a date inside a variant", () => {
  // {"d": DATE '1970-01-02', "s": "x"}
  const variant = `{metadata: unhex('01020001026473'), value: unhex('020200010005072C010000000578')}`;
  const start = () =>
    convertedTable("id INT, v VARIANT, w VARIANT", [
      { query: `SELECT 1 AS id, ${variant} AS v, ${variant} AS w` },
    ]);
  const expectRefusal = async (write: Promise<unknown>) =>
    expectError(await rejectionOf(write), UnsupportedFeatureError, "UNSUPPORTED_FEATURE", /"v" holds a date/);

  test("keeps its type when another member changes", async () => {
    const { table, lake } = await start();
    await table.update({
      set: { v: sql`json_merge_patch(v, '{"s": null, "a": 1}')` },
      mode: "copy-on-write",
    });
    const rows = await lake.query(
      `SELECT variant_typeof(v.d) AS type, v::JSON::VARCHAR AS v FROM read_parquet('${(await livePaths(table))[0]}')`,
    );
    expect(rows).toEqual([{ type: "DATE", v: '{"a":1,"d":"1970-01-02"}' }]);
  });

  test("is never moved as a string", async () => {
    const { table, lake } = await start();
    await expectRefusal(table.update({ set: { v: sql`json_object('moved', v->>'d')` } }));
    await expectRefusal(table.update({ set: { w: sql`v` } }));
    const other = await tableWith("iceberg", "id INT, v VARIANT, w VARIANT");
    await table.compact({ sortBy: ["id"] });
    const [file] = await livePaths(table);
    await expectRefusal(other.run(`INSERT INTO t (id, v) SELECT id, v FROM '${table.location}'`));
    const source = `${other.folder}/source.parquet`;
    await copyFile(file!, source);
    await expectRefusal(other.table.append(source));
    const schema = "id INT, v VARIANT, w VARIANT";
    await expectRefusal(lake.createTable(`${other.folder}/new`, { format: "delta", schema, from: source }));
    const text = await tableWith("iceberg", "id INT, v VARCHAR, w VARCHAR");
    expect(await text.table.append(source)).toMatchObject({ inserted: 1 });
  });
});

test("what cannot have a variant says so", async () => {
  const { lake, folder, table, failure } = await tableWith("iceberg", "id INT, v VARIANT");
  const create = (options: object) => () =>
    lake.createTable(`${folder}/new`, { format: "iceberg", schema: "id INT, v VARIANT", ...options });
  expectError(
    await failure(create({ formatVersion: 2 })),
    UnsupportedFeatureError,
    "UNSUPPORTED_FEATURE",
    /variants.*version 3/,
  );
  for (const options of [
    { partitionBy: ["v"] },
    { schema: "v VARIANT DEFAULT '1'" },
    { schema: "m MAP(VARIANT, INT)" },
  ])
    expectError(await failure(create(options)), InvalidInputError, "INVALID_SCHEMA", /variant/i);
  expectError(
    await failure(() => table.compact({ sortBy: ["v"] })),
    InvalidInputError,
    "INVALID_OPTION",
    /variant/,
  );
});

test("a variant's bytes are those of the specification", () => {
  const hex = (json: string) => Object.values(encodeVariant(json)).map((bytes) => bytes.toString("hex"));
  expect(hex('{"b":1.5,"a":[true]}')).toEqual([
    "01020001026261",
    "0202010000050b" + "0301000104" + "20010f000000",
  ]);
  expect(hex(JSON.stringify(Array(256).fill(null)))[1]).toMatch(/^1700010000000001000200/);
});

test("levels come back from runs of both kinds", () => {
  const levels = Uint16Array.of(0, 0, 3, 300, 300);
  expect(decodeLevels(encodeLevels(levels, 300), 5, 300)).toEqual(levels);
  // The example of Parquet's Encodings.md.
  expect([...decodeLevels(Uint8Array.of(4, 0, 0, 0, 3, 0x88, 0xc6, 0xfa), 8, 7)]).toEqual([
    0, 1, 2, 3, 4, 5, 6, 7,
  ]);
});
