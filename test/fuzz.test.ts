// Seeded mutations of what our own parsers read: each gives a result or a typed error, and nothing else.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { connect, CorruptTableError, LakemergeError } from "../src/index.js";
import { IS_FULL_RUN } from "./support/full-run.js";
import { listFiles } from "./support/lake.js";
import { PROPERTY_TIMEOUT, sample } from "./support/seeds.js";
import { tableWith } from "./support/tables.js";

const RUNS = IS_FULL_RUN ? 120 : 8;

// Lengths and counts that ask for more than there is, as varints, fixed-width numbers and JSON.
const HUGE = [
  Buffer.from("feffffffffffffff7f", "hex"),
  Buffer.from("7fffffff", "hex"),
  Buffer.from("ffffffff", "hex"),
  Buffer.from("9".repeat(30)),
  Buffer.from("[".repeat(50_000)),
];

const mutation = fc.record({
  place: fc.nat(1_000_000),
  kind: fc.constantFrom("flip", "flip", "overwrite", "insert", "drop", "repeat", "cut"),
  length: fc.integer({ min: 1, max: 40 }),
  filler: fc.oneof(fc.constantFrom(...HUGE), fc.uint8Array({ minLength: 1, maxLength: 8 })),
});

function mutate(bytes: Buffer, { place, kind, length, filler }) {
  const at = place % bytes.length;
  const [insertion, skipped] = {
    flip: [Buffer.of(bytes[at] ^ (1 << (length % 8))), 1],
    overwrite: [filler, filler.length],
    insert: [filler, 0],
    drop: [Buffer.of(), length],
    repeat: [bytes.subarray(at, at + length), 0],
    cut: [Buffer.of(), bytes.length],
  }[kind];
  return Buffer.concat([bytes.subarray(0, at), insertion, bytes.subarray(at + skipped)]);
}

const isUntyped = (error) => !(error instanceof LakemergeError) || error.code === "INTERNAL";

describe("a mutated file", PROPERTY_TIMEOUT, () => {
  const rows = Array.from({ length: 40 }, (_, id) => ({ id, p: "a", s: { x: [id] } }));
  const TABLES = {
    iceberg: { format: "iceberg" },
    "iceberg v2": { format: "iceberg", formatVersion: 2 },
    delta: { format: "delta" },
    "checkpointed delta": { format: "delta", properties: { "delta.checkpointInterval": "2" } },
  };

  // The last value says whether a checksum guards the file, so that a wrong row is a fault too.
  test.each([
    ["iceberg", /v3\.metadata\.json$/, false],
    ["iceberg", /snap-.*\.avro$/, false],
    ["iceberg", /-m\d+\.avro$/, false],
    ["iceberg", /\.puffin$/, true],
    ["iceberg v2", /deletes\.parquet$/, false],
    ["delta", /0\.json$/, false],
    ["delta", /2\.json$/, false],
    ["delta", /\.bin$/, true],
    ["delta", /part-.*\.parquet$/, false],
    ["checkpointed delta", /checkpoint\.parquet$/, false],
  ])("of %s that matches %s", async (kind, pattern, isGuarded) => {
    const { format, ...options } = TABLES[kind];
    const { table, location, query } = await tableWith(format, "id INT, p VARCHAR, s STRUCT(x INT[])", {
      ...options,
      partitionBy: ["p"],
      files: [rows],
    });
    await table.delete({ where: "id % 3 = 0" });
    const text = "FROM t WHERE id > 0 ORDER BY id";
    const intact = await query(text);
    const names = (await listFiles(location)).filter((name) => pattern.test(name));
    const errors = [];
    for (const [index, change] of sample(mutation, RUNS).entries()) {
      const path = join(location, names[index % names.length]);
      const bytes = await readFile(path);
      await writeFile(path, mutate(bytes, change));
      // A lake remembers the metadata that it has read.
      const lake = await connect({ threads: 1 });
      await lake.query(text, { tables: { t: location } }).then(
        (found) => isGuarded && expect(found).toEqual(intact),
        (error) => errors.push(error),
      );
      await lake.close();
      await writeFile(path, bytes);
    }
    expect(errors.filter(isUntyped).map(String)).toEqual([]);
    const named = errors.filter(
      (error) => error instanceof CorruptTableError && error.message.includes(location),
    );
    expect(named.length).toBeGreaterThan(errors.length / 2);
  });
});

test("a mutated statement runs or is a typed error", PROPERTY_TIMEOUT, async () => {
  const { run } = await tableWith("delta", "id INT, v VARCHAR", { files: [[{ id: 1, v: "a" }]] });
  const statements = [
    `MERGE INTO t AS x USING (SELECT 1 AS id, 'b' AS v) s ON x.id = s.id WHEN MATCHED AND s.v <> 'it''s'
     THEN UPDATE SET v = s.v /* c */ WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, $$q$$)
     WHEN NOT MATCHED BY SOURCE THEN DELETE`,
    `UPDATE t SET "v" = CASE WHEN id IN (1, 2) THEN 'x' END WHERE id > 0 -- note`,
    "INSERT INTO t (id, v) VALUES (2, 'c'), (3, DEFAULT);",
    "ALTER TABLE t ADD COLUMN n STRUCT(a DECIMAL(9,2), b MAP<STRING, INT>)",
  ];
  const errors = [];
  for (const [index, change] of sample(mutation, RUNS * 8).entries()) {
    const text = mutate(Buffer.from(statements[index % statements.length]), change).toString();
    await run(text, { dryRun: true }).catch((error) => errors.push(error));
  }
  expect(errors.filter(isUntyped).map(String)).toEqual([]);
  expect(errors.length).toBeGreaterThan(RUNS);
});
