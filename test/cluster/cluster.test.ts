// A cluster's tasks, run in this process. `npm run test:cluster` runs them on Spark.
import { readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { quotePaths } from "../../src/duckdb/quote.js";
import { plainScanFile } from "../../src/scan/scan.js";
import { splitByBytes } from "../../src/cluster/balance.js";
import { fromShippedFile, toShippedFile } from "../../src/cluster/shipped-files.js";
import { decode, encode } from "../../src/cluster/wire.js";
import { parseAddress } from "../../src/cluster/spark/address.js";
import { CorruptTableError, InvalidInputError, sql, UnsupportedFeatureError } from "../../src/index.js";
import { LocalStorage } from "../../src/storage/local.js";
import { routedStorage } from "../../src/storage/routed.js";
import { scratchIn } from "../../src/storage/scratch.js";
import { sum } from "../../src/util/collections.js";
import { Positions } from "../../src/table/positions.js";
import { SMALL_TASKS } from "../support/as-cluster.js";
import { plainDuckDb } from "../support/duckdb.js";
import { FarDisk } from "../support/far-disk.js";
import { FORMATS, listFiles, tempFolder, tempLake } from "../support/lake.js";
import { rowsOf } from "../support/races.js";
import { resolutionOf, runOn, sorted, statementsOn } from "../support/serial-model.js";
import { collect, countsOf, expectError, fileWith, tableWith } from "../support/tables.js";
import { inTurn } from "../support/turns.js";

const SCHEMA = "id INTEGER, p VARCHAR, v INTEGER";
const FILE_A_TASK = { asCluster: { taskBytes: 1, sourcePartRows: 2 } };

/** Keeps every task that is written, and may tamper with results. */
class Listening extends LocalStorage {
  tasks: Record<string, unknown[]>[] = [];
  tamper = (text: string) => text;

  override write(location: string, bytes: Uint8Array) {
    const text = Buffer.from(bytes).toString();
    if (location.includes("-task-")) this.tasks.push(JSON.parse(text));
    return super.write(location, location.includes("-result-") ? Buffer.from(this.tamper(text)) : bytes);
  }
}

async function listenedTable(format: (typeof FORMATS)[number], setup: Parameters<typeof tableWith>[2] = {}) {
  const storage = new Listening();
  const lake = await tempLake({}, { ...FILE_A_TASK, storage });
  const files = [rowsOf([1, 2, 3], "a"), rowsOf([11, 12, 13], "b")];
  const plain = await tableWith(format, SCHEMA, { files, partitionBy: ["p"], ...setup });
  await plain.run("DELETE FROM t WHERE id IN (3, 13)");
  const table = await lake.openTable(plain.location);
  return { ...plain, table, storage, run: (text: string) => lake.execute(text, { tables: { t: table } }) };
}

describe("shipped tasks", () => {
  test.each(FORMATS)("%s: carry their own files, and only what reads them", async (format) => {
    const { run, storage, tuples } = await listenedTable(format);
    await run("UPDATE t SET v = 1 WHERE id IN (1, 11)");
    const [probes, applies] = [storage.tasks.slice(0, 2), storage.tasks.slice(2)];
    const file = {
      id: expect.any(Number),
      name: expect.stringMatching(/^\.\/part-/),
      size: expect.any(Number),
    };
    const vector = [expect.any(String), expect.any(Number), expect.any(Number)];
    expect(probes.map(({ files }) => files)).toEqual([[{ ...file, vector }], [{ ...file, vector }]]);
    const bases = format === "iceberg" ? ["firstRowId"] : [];
    for (const { files = [] } of applies)
      expect(files.map((one) => Object.keys(one as object))).toEqual([
        ["id", "name", "size", ...bases, "constants", "hits", "updated"],
      ]);
    expect(applies).toHaveLength(2);
    expect(await tuples()).toEqual([
      [1, "a", 1],
      [2, "a", 0],
      [11, "b", 1],
      [12, "b", 0],
    ]);
  });

  test("name the data file that a position delete file refers to", async () => {
    const { run, storage } = await listenedTable("iceberg", { formatVersion: 2 });
    expect(await run("DELETE FROM t WHERE id <= 3")).toMatchObject({ deleted: 2 });
    const deleteFiles = [{ location: expect.stringMatching(/\.parquet$/), sizeBytes: expect.any(Number) }];
    expect(storage.tasks.map(({ files }) => files)).toEqual([
      [
        {
          id: 1,
          name: expect.any(String),
          size: expect.any(Number),
          path: expect.stringMatching(/part-/),
          deleteFiles,
        },
      ],
    ]);
  });

  test("get only the parts of the source that their files can match", async () => {
    const { table, storage } = await listenedTable("delta");
    const result = await table.upsert(rowsOf([12, 50, 1, 11, 51, 2], "c"), { key: ["id"] });
    expect(countsOf(result)).toEqual({ inserted: 2, updated: 4, deleted: 0 });
    const parts = storage.tasks.map(({ source = [] }) =>
      source.map((part) => /source-(\d)/.exec(JSON.stringify(part))?.[1]).join(),
    );
    expect([parts.slice(0, 2).sort(), parts.slice(2).sort()]).toEqual([
      ["1", "2"],
      ["1", "2", "3"],
    ]);
  });

  test("a result that names an unknown file, or other counts than the table's, commits nothing", async () => {
    const { run, storage, failure } = await listenedTable("iceberg");
    const tampered = (from: RegExp, to: string) => {
      storage.tamper = (text) => text.replace(from, to);
      return failure(() => run("UPDATE t SET v = 1 WHERE id = 1"));
    };
    expect(await tampered(/"id":1/, '"id":77')).toMatchObject({
      code: "INTERNAL",
      message: expect.stringMatching(/file id 77/),
    });
    expect(await tampered(/"copies":\{"\$":\["map",\[/, '"copies":{"$":["map",[[77,[]]')).toMatchObject({
      code: "INTERNAL",
    });
    expectError(
      await tampered(/"recordCount":3/, '"recordCount":4'),
      CorruptTableError,
      "DAMAGED_FILE",
      /holds 4 rows, where 3 are recorded \(listed in/,
    );
    expectError(
      await tampered(/("base":\{"\$":\["positions",")[^"]*/, "$1"),
      CorruptTableError,
      "DAMAGED_FILE",
      /holds 0 positions, where 1/,
    );
  });

  test("are balanced by bytes, and hold a bounded number of files", () => {
    const sizes = Array.from({ length: 500 }, (_, index) => 1 + ((index * 37) % 50));
    const tasks = splitByBytes(sizes, (size) => size, 1000);
    expect(tasks.flat()).toEqual(sizes);
    for (const task of tasks)
      expect(Math.abs(sum(task, (size) => size) - sum(sizes, (size) => size) / tasks.length)).toBeLessThan(
        50,
      );
    expect(
      splitByBytes([1, 5000, 5000, 1], (size) => size, 1000)
        .map((task) => task.filter((size) => size > 1).length)
        .every((count) => count <= 1),
    ).toBe(true);
    expect(
      new Set(splitByBytes(Array(20_000).fill(0), (size) => size, 1e9).map((task) => task.length)),
    ).toEqual(new Set([1000]));
  });

  test.for(["./moved/data/a", "=a", "/table/a", "/table2/a", "file:/table/a"])(
    "spell the recorded path %s as the table does",
    (path) => {
      const deleteFiles = [
        { location: "/table/d", sizeBytes: 1, ignoredPrefix: undefined, equalityFields: undefined },
      ];
      const file = {
        id: 1,
        ...plainScanFile({ location: "/table/a", sizeBytes: 1, recordCount: undefined }),
        path,
        deleteFiles,
      };
      expect(
        fromShippedFile(toShippedFile(file, { folder: "/table", columns: [], deletes: true }), "/table"),
      ).toEqual(file);
    },
  );

  test("keep every value of metadata", () => {
    const values = [
      -0,
      NaN,
      -Infinity,
      2n ** 70n,
      "\ud800$",
      null,
      Buffer.of(0, 255),
      new Map([[1, new Map([["$", 2n]])]]),
    ];
    expect(decode(encode(values))).toEqual(values);
    expect((decode(encode([Positions.of([7, 2])])) as Positions[])[0]!.toArray()).toEqual(
      Uint32Array.of(2, 7),
    );
  });
});

describe("what a task reads beside its files", () => {
  const VALUES = [
    "170141183460469231731687303715884105727::HUGEINT",
    "18446744073709551615::UBIGINT",
    "INTERVAL '-1 month 3 days 0.000007 seconds'",
    "'01:02:03.000004+05:30'::TIMETZ",
    "'2020-01-01 00:00:00.123456789'::TIMESTAMP_NS",
    "'2020-01-01 00:00:00.123456789Z'::TIMESTAMPTZ_NS",
    "'2020-01-01 00:00:01'::TIMESTAMP_S",
    "'infinity'::TIMESTAMP",
    "'24:00:00'::TIME",
    "'b'::ENUM('b', 'a''')",
    "'101'::BIT",
    "'-0'::DOUBLE",
    "'{\"a\": 1}'::JSON",
    "'\\xFF'::BLOB",
    "'00000000-0000-0000-0000-0000000000ff'::UUID",
    "1.5::DECIMAL(38,30)",
    "NULL",
    "[NULL]",
    "[1, 2]::INT[2]",
    "(1, 'a')",
    "{'x\"y': [2::HUGEINT ** 0, NULL], z: MAP {1::UTINYINT: INTERVAL 1 DAY}, n: NULL}",
  ];

  test("a source keeps its types and values", async () => {
    const { run, query, tuples } = await tableWith("delta", "told VARCHAR", {
      lake: await tempLake({}, SMALL_TASKS),
    });
    const source = `SELECT ${VALUES.map((value, index) => `${value} AS c${index}`).join(", ")}, 1 AS rowid`;
    const told = `concat_ws(' | ', ${VALUES.map((_, index) => `typeof(s.c${index}), s.c${index}::VARCHAR`).join(", ")}, s.rowid)`;
    await run(`MERGE INTO t USING (${source}) s ON false WHEN NOT MATCHED THEN INSERT VALUES (${told})`);
    expect(await tuples()).toEqual(
      (await query(`SELECT ${told} FROM (${source}) s`)).map((row) => Object.values(row)),
    );
  });

  test("what cannot be sent is refused by name", async () => {
    const { run, failure } = await tableWith("delta", "id INT, name VARCHAR", {
      lake: await tempLake({}, SMALL_TASKS),
    });
    const merge = (value: string) =>
      failure(() =>
        run(
          `MERGE INTO t USING (SELECT 1 AS id, ${value} AS odd) s ON t.id = s.id AND s.odd IS NOT NULL WHEN MATCHED THEN DELETE`,
        ),
      );
    expectError(
      await merge("union_value(a := 1)"),
      UnsupportedFeatureError,
      "UNSUPPORTED_FEATURE",
      /"odd" is UNION/,
    );
    expectError(await merge("'a' COLLATE NOCASE"), UnsupportedFeatureError, "UNSUPPORTED_FEATURE", /COLLATE/);
  });

  test("a file that only the driver has is never read on an executor, and a mere word is no collation", async () => {
    const lake = await tempLake({}, SMALL_TASKS);
    const { run, failure } = await tableWith("delta", SCHEMA, { lake, files: [rowsOf([1, 2])] });
    const keys = await fileWith("keys.csv", "id\n1\n");
    const deletion = (from: string) =>
      run(`DELETE FROM t WHERE EXISTS (SELECT 1 FROM ${from} k WHERE k.id = t.id)`);
    expectError(
      await failure(() => deletion(`read_csv('${keys}')`)),
      UnsupportedFeatureError,
      "UNSUPPORTED_FEATURE",
      /cannot read read_csv\(\)/,
    );
    expect(await deletion(`'${keys}'`)).toMatchObject({ deleted: 1 });
    expect(await run("UPDATE t SET p = 'please collate'")).toMatchObject({ updated: 1 });
  });

  test("only the columns that the statement uses are staged", async () => {
    const lake = await tempLake({}, SMALL_TASKS);
    const { table, location } = await tableWith("delta", SCHEMA, { lake, files: [rowsOf([1, 2])] });
    const tables = { t: table, s: [{ id: 1, card: "secret" }], other: [{ id: 1, ssn: "secret" }] };
    for (const text of [
      "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND t.id IN (SELECT id FROM other) THEN UPDATE SET v = s.id",
      "UPDATE t SET v = 1 WHERE EXISTS (SELECT 1 FROM other o WHERE o.id = t.id)",
    ]) {
      const staged = await lake.stage(text, { tables });
      const files = (await listFiles(location))
        .filter((name) => /(source|relation)-/.test(name))
        .map((name) => join(location, name));
      const rows = await (
        await plainDuckDb()
      )(`FROM read_parquet(${quotePaths(files)}, union_by_name = true)`);
      expect(rows.flatMap(Object.values)).not.toContain("secret");
      expect(await staged.commit()).toMatchObject({ updated: 1 });
    }
  });

  test("a key that fails on rows which ON never asks about only leaves the source unsorted", async () => {
    const lake = await tempLake({}, FILE_A_TASK);
    const { run } = await tableWith("delta", SCHEMA, { lake, files: [rowsOf([1]), rowsOf([2])] });
    const result = await run(
      `MERGE INTO t USING (VALUES ('2'), ('x'), ('1')) s(id) ON s.id <> 'x' AND t.id = s.id::INT WHEN MATCHED THEN DELETE`,
    );
    expect(result.deleted).toBe(2);
  });

  test("a remote table, and a correlated subquery over another", async () => {
    const lake = await tempLake({}, { ...SMALL_TASKS, storage: new FarDisk() });
    const other = await tableWith("iceberg", SCHEMA, { lake, files: [[{ id: 2, p: "x", v: 7 }]] });
    const { run, tuples } = await tableWith("delta", SCHEMA, { lake, files: [rowsOf([1, 2])] });
    const source = rowsOf([1, 2, 3, 4], "b");
    await run(
      `MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET p = s.p, v = (SELECT o.v FROM other o WHERE o.id = t.id)
       WHEN NOT MATCHED AND s.id NOT IN (SELECT id + 1 FROM other) THEN INSERT *`,
      { tables: { other: other.table, s: source } },
    );
    expect(await tuples()).toEqual([
      [1, "b", null],
      [2, "b", 7],
      [4, "b", 0],
    ]);
  });
});

describe.each(FORMATS)("%s: a lost race", (format) => {
  const losers = statementsOn(1, 2);
  const kinds = Object.keys(losers) as (keyof typeof losers)[];
  const pairs = kinds.flatMap((loser, at) =>
    inTurn([1, 2], at + FORMATS.indexOf(format)).map((id) => ({
      loser,
      id,
      winner: kinds[(2 * at + id) % kinds.length]!,
    })),
  );

  test.for(pairs)(
    "$loser after $winner on row $id equals the serial order",
    async ({ loser, winner, id }) => {
      const files = [rowsOf([1, 2, 3, 4], "a"), rowsOf([11, 12], "b")];
      const lake = await tempLake({}, FILE_A_TASK);
      const { run, query, table, location } = await tableWith(format, SCHEMA, {
        lake,
        files,
        changeFeed: format === "delta",
      });
      const [ours, theirs] = [losers[loser], statementsOn(id, 1)[winner]];
      const staged = await lake.stage(ours.sql, {
        tables: { t: table },
        mode: id === 1 ? "copy-on-write" : "merge-on-read",
      });
      const { version } = await run(theirs.sql);
      const base = files.flat();
      const between = runOn(base, theirs).rows;
      const { rows, counts } = runOn(between, ours);
      expect(await staged.commit()).toMatchObject({
        ...counts,
        resolution: resolutionOf(ours, base, between),
      });
      expect(await query("FROM t ORDER BY ALL")).toEqual(sorted(rows));
      expect(await collect(table.changes({ from: version + 1 }))).toHaveLength(
        counts.inserted + counts.deleted + 2 * counts.updated,
      );
      expect(await table.vacuum({ orphanGrace: "0", dryRun: true })).toMatchObject({
        preview: expect.not.arrayContaining([expect.stringMatching(/parquet|tmp/)]),
      });
      expect((await listFiles(location)).filter((name) => name.includes(".lakemerge-"))).toEqual([]);
    },
  );
});

test("RETURNING is refused before anything is written", async () => {
  const { run, tuples } = await listenedTable("iceberg");
  const before = await tuples();
  await expect(run("DELETE FROM t WHERE id = 1 RETURNING *")).rejects.toThrow(/RETURNING .* on a cluster/);
  expect(await tuples()).toEqual(before);
});

test("identity values are drawn without a gap, and again after another writer's", async () => {
  const lake = await tempLake({}, FILE_A_TASK);
  const { table, run, query } = await tableWith(
    "delta",
    "n BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY -2), id INT",
    { lake },
  );
  const merge =
    "MERGE INTO t USING (FROM range(7)) s ON t.id = s.range WHEN NOT MATCHED AND s.range <> 2 THEN INSERT (id) VALUES (s.range)";
  const staged = await lake.stage(merge, { tables: { t: table } });
  await run("INSERT INTO t (id) VALUES (5)");
  expect(await staged.commit()).toMatchObject({ inserted: 5, resolution: "repaired" });
  await table.append(sql`SELECT 9 AS id`);
  expect((await query("SELECT n FROM t ORDER BY n DESC")).map(({ n }) => Number(n))).toEqual([
    10, 8, 6, 4, 2, 0, -2,
  ]);
});

test("vacuum removes the folder of a driver that died, once nothing in it is young", async () => {
  const { table, location } = await tableWith("delta", SCHEMA);
  const [full, empty] = ["1", "2"].map((id) => scratchIn(location, id)) as [string, string];
  for (const folder of [full, empty]) await mkdir(folder);
  await writeFile(join(full, "source-1"), "rows");
  await table.vacuum();
  expect(readFileSync(join(full, "source-1"), "utf8")).toBe("rows");
  expect(await table.vacuum({ orphanGrace: "0" })).toMatchObject({ filesDeleted: 2, bytesDeleted: 4 });
  expect(await new LocalStorage().list(location)).toEqual(["_delta_log"]);
});

test("so it does in a data folder outside the table", async () => {
  const outside = await tempFolder();
  const { table } = await tableWith("iceberg", SCHEMA, { properties: { "write.data.path": outside } });
  await mkdir(scratchIn(outside, "1"));
  for (const name of [`${scratchIn(outside, "1")}/source-1`, `${outside}/other.parquet`])
    await writeFile(name, "rows");
  await table.vacuum({ orphanGrace: "0" });
  expect(await listFiles(outside)).toEqual(["other.parquet"]);
});

test("executors get the S3 settings that the environment gives the driver, and no key", async () => {
  vi.stubEnv("AWS_ENDPOINT_URL", "http://user:secret@127.0.0.1:1").stubEnv("AWS_REGION", "eu-north-1");
  onTestFinished(() => void vi.unstubAllEnvs());
  const storage = routedStorage({ clouds: {}, tempFolder: await tempFolder(), cacheBytes: undefined });
  expect(await storage.settingsFor("s3://bucket/t")).toEqual({
    s3: { endpoint: "http://127.0.0.1:1", region: "eu-north-1", pathStyle: true, accessPoints: {} },
  });
  await storage.close();
});

describe("an executor's address", () => {
  test("has Spark's form", () => {
    expect(parseAddress("sc://spark", {})).toMatchObject({
      target: "spark:15002",
      usesTls: false,
      token: undefined,
    });
    expect(parseAddress("sc://[::1]:7/;token=a%3Bb=;x-team=q;task_size=1GB;threads=4", {})).toMatchObject({
      target: "[::1]:7",
      usesTls: false,
      token: "a;b=",
      headers: new Map([["x-team", "q"]]),
      tuning: { taskBytes: 1e9 },
      limits: { threads: 4 },
    });
    expect(parseAddress("sc://spark:443/", { SPARK_CONNECT_AUTHENTICATE_TOKEN: "t" })).toMatchObject({
      usesTls: true,
      token: "t",
    });
  });

  test.for([
    ["spark://host:7077", /"local", or a Spark Connect address/],
    ["sc://secret@host", /must have the form/],
    ["sc://host/path;token=secret", /must have the form/],
    ["sc://host/;secret", /unknown parameter in place 1/],
    ["sc://host/;token=secret%", /bad escape in token/],
    ["sc://host/;token=secret;use_ssl=false", /needs TLS/],
    ["sc://host/;token=secret;task_size=big", /a size such as 256MB for task_size/],
  ] as const)("%s is refused, and not quoted", async ([executor, cause]) => {
    const { table, failure } = await tableWith("delta", SCHEMA);
    // A dry run checks the address, and contacts nothing.
    const error = await failure(() => table.append(rowsOf([1]), { executor, dryRun: true }));
    expectError(error, InvalidInputError, "INVALID_OPTION", cause);
    expect(error.message).not.toContain("secret");
  });
});
