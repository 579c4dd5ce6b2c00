import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { connectWith } from "../../src/api/lake.js";
import type { StreamResult } from "../../src/index.js";
import { describeInFullRun, formatsFor } from "../support/full-run.js";
import { tempFolder } from "../support/lake.js";
import { rejectionOf, tableWith } from "../support/tables.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

const lake = await connectWith({ threads: 2 }, {});
afterAll(() => lake.close());

const ONCE = { key: ["id"], appId: "job/1", partition: "p", offset: "o", deleteWhen: "s.op = 'd'" };
const EVENTS = [
  { p: 0, o: 0, op: "c", id: 1, name: "a" },
  { p: 1, o: 7, op: "c", id: 2, name: "b" },
  { p: 0, o: 1, op: "u", id: 1, name: "a2" },
  { p: 1, o: 9, op: "d", id: 2 },
  { p: 0, o: 2, op: "c", id: 3, name: "c" },
  { p: 0, o: 3, op: "u", id: 3 },
];
const FINAL = [
  [1, "a2"],
  [3, null],
];

describe.each(formatsFor("delta"))("%s", (format) => {
  const empty = (schema = "id INT, name VARCHAR") => tableWith(format, schema, { lake });

  test("each event is applied once, however a replay is batched, and a restore rewinds the offsets", async () => {
    const { table, tuples } = await empty();
    const first = await table.upsertStream(EVENTS.slice(0, 3), { ...ONCE, batchSize: 2 });
    expect(first).toMatchObject({ batches: 2, inserted: 2, updated: 1, offsets: { 0: 1n, 1: 7n } });
    await table.update({ set: { name: "by hand" }, where: "id = 1" });
    const lines = [...EVENTS, EVENTS[4]].map((event) => JSON.stringify(event));
    expect(await table.upsertStream(lines, { ...ONCE, batchSize: 5 })).toMatchObject({
      events: 7,
      eventsSkipped: 4,
    });
    expect(await tuples()).toEqual([
      [1, "by hand"],
      [3, null],
    ]);
    expect([await table.offsets("job/1"), await table.offsets("job")]).toEqual([{ 0: 3n, 1: 9n }, {}]);

    await table.restore({ version: 1 });
    expect(await table.offsets("job/1")).toEqual({ 0: 0n, 1: 7n });
    await table.upsertStream(EVENTS, ONCE);
    await table.vacuum({ retain: "0", orphanGrace: "0" });
    expect([await tuples(), await table.offsets("job/1")]).toEqual([FINAL, { 0: 3n, 1: 9n }]);
  });

  test("twins share the events, and a restore under a running stream stops it", async () => {
    const { table, tuples } = await empty();
    const twins = await Promise.all(
      [2, 3].map((batchSize) => table.upsertStream(EVENTS, { ...ONCE, batchSize })),
    );
    expect([twins[0]!.eventsSkipped + twins[1]!.eventsSkipped, await tuples()]).toEqual([
      EVENTS.length,
      FINAL,
    ]);
    const later = [10, 11].map((o) => ({ p: 0, o, op: "c", id: o }));
    const rewound = table.upsertStream(later, {
      ...ONCE,
      batchSize: 1,
      onBatch: () => table.restore({ version: 1 }),
    });
    expect(await rejectionOf(rewound)).toMatchObject({ code: "OFFSETS_REWOUND" });
  });

  test("a bad event stops the stream after those before it, or goes to the dead letters", async () => {
    const { table, tuples } = await empty("id INT, n INT");
    const options = { key: ["id"], appId: "job", offset: "o" };
    const lines = [
      '{"o":1,"id":1,"n":1}',
      '{"o":2,"id":2,"n":"two"}',
      "{broken",
      "",
      '{"o":3,"id":3}',
      '{"id":4}',
      '{"o":4,"n":4}',
    ];
    expect(await rejectionOf(table.upsertStream(lines, options))).toMatchObject({
      code: "BAD_CAST",
      message: expect.stringMatching(/^Event 2 \(partition 0, offset 2\) stopped.*'two'/),
    });
    expect([await tuples(), await table.offsets("job")]).toEqual([[[1, 1]], { 0: 1n }]);

    const deadLetter = join(await tempFolder(), "dead.jsonl");
    expect(await table.upsertStream(lines, { ...options, deadLetter })).toMatchObject({
      eventsRejected: 4,
      eventsSkipped: 1,
      offsets: { 0: 4n },
    });
    const letters = (await readFile(deadLetter, "utf8"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(letters.map(({ number, code, text }) => [number, code, text]).sort()).toEqual([
      [2, "BAD_CAST", lines[1]],
      [3, "INVALID_SOURCE", lines[2]],
      [6, "INVALID_SOURCE", lines[5]],
      [7, "NULL_KEY", lines[6]],
    ]);
    expect(await tuples()).toEqual([
      [1, 1],
      [3, null],
    ]);
  });

  test("a guard keeps out late events, and with soft deletes they revive nothing", async () => {
    const events = [
      { id: 1, seq: 5, name: "new", op: "u" },
      { id: 2, seq: 6, op: "d" },
      { id: 3, seq: 1, name: "c", op: "c" },
      { id: 1, seq: 4, op: "d" },
      { id: 2, seq: 2, name: "late", op: "c" },
      { id: 3, seq: 2, op: "d" },
      { id: 3, seq: 3, name: "again", op: "c" },
    ];
    const options = { key: ["id"], guard: "seq", softDelete: "gone", deleteWhen: "s.op = 'd'" };
    for (const batchSize of [3, 7]) {
      const { table, tuples } = await empty("id INT, seq INT, name VARCHAR, gone BOOLEAN");
      await table.upsertStream(events, { ...options, batchSize });
      expect(await table.upsert([{ id: 1, seq: 4, name: "old", op: "u" }], options)).toMatchObject({
        updated: 0,
      });
      expect(await tuples()).toEqual([
        [1, 5, "new", false],
        [2, 6, null, true],
        [3, 3, "again", false],
      ]);
    }
  });

  test.each([1, 9])(
    "in batches of %i, a soft delete keeps the values of the event before it",
    async (batchSize) => {
      for (const partial of [false, true]) {
        const { table, tuples } = await empty("id INT, n INT, gone BOOLEAN");
        const events = [
          ...[
            { id: 1, n: 1 },
            { id: 2, n: 1 },
            { id: 1, n: 2 },
            { id: 2, op: "d" },
          ],
          ...[
            { id: 1, op: "d" },
            { id: 1, op: "d" },
            { id: 2, n: 3 },
            { id: 3, op: "d" },
          ],
        ];
        await table.upsertStream(events, {
          key: ["id"],
          softDelete: "gone",
          deleteWhen: "s.op = 'd'",
          exclude: ["op"],
          batchSize,
          partial,
        });
        expect(await tuples()).toEqual([
          [1, 2, true],
          [2, 3, false],
        ]);
      }
    },
  );

  test.each([1, 9])("in batches of %i, a default and a soft delete give the same rows", async (batchSize) => {
    const { table, tuples } = await empty("id INT, state VARCHAR DEFAULT 'new', n INT, gone BOOLEAN");
    const options = { key: ["id"], softDelete: "gone", deleteWhen: "s.op = 'd'", batchSize };
    await table.append([1, 3].map((id) => ({ id, state: "paid", n: 1, gone: false })));
    await table.upsertStream(
      [
        { id: 1, op: "u" },
        { id: 2, n: 2 },
        { id: 3, state: "sent", n: 3 },
      ],
      options,
    );
    await table.upsertStream(
      [
        { id: 3, op: "d" },
        { id: 3, op: "c" },
      ],
      { ...options, partial: true },
    );
    expect(await tuples()).toEqual([
      [1, "paid", null, false],
      [2, "new", 2, false],
      [3, "new", null, false],
    ]);
  });

  test("an event is refused if its offset falls, or its unavailable value is nowhere to be had", async () => {
    const { table, tuples } = await empty();
    const falling = [5, 7, 5, 6].map((o) => ({ o, id: o }));
    const error = await rejectionOf(table.upsertStream(falling, { key: ["id"], appId: "job", offset: "o" }));
    expect(error.message).toMatch(/^Event 4 .* offset 6 comes after 7/);
    const moved = [{ op: "c", after: { id: 9, name: "__debezium_unavailable_value" } }];
    expect(
      (await rejectionOf(table.upsertStream(moved, { key: ["id"], eventFormat: "debezium" }))).message,
    ).toMatch(/"name" is unavailable/);
    expect((await tuples()).map(([id]) => id)).toEqual([5, 7]);
  });

  test("Debezium's envelopes give typed rows and new columns, and keep unavailable values", async () => {
    const { table, query } = await empty("id INT, price DECIMAL(9,2), body VARCHAR, lsn BIGINT");
    if (format === "delta")
      await table.alter({ setProperties: { "delta.feature.timestampNtz": "supported" } });
    const fields = [
      { field: "id", type: "int32" },
      {
        field: "price",
        type: "bytes",
        name: "org.apache.kafka.connect.data.Decimal",
        parameters: { scale: "2" },
      },
      { field: "body", type: "string" },
      { field: "day", type: "int32", name: "io.debezium.time.Date" },
      { field: "at", type: "int64", name: "io.debezium.time.MicroTimestamp" },
      { field: "zoned", type: "string", name: "io.debezium.time.ZonedTimestamp" },
      { field: "exact", type: "struct", name: "io.debezium.data.VariableScaleDecimal" },
      { field: "raw", type: "bytes" },
    ];
    const schema = {
      type: "struct",
      fields: ["before", "after"].map((field) => ({ field, type: "struct", fields })),
    };
    const row = {
      id: 1,
      price: "+y4=",
      body: "long",
      day: -1,
      at: 1767225600000001,
      zoned: "2026-01-01T01:00:00+01:00",
      exact: { scale: 3, value: "BQ==" },
      raw: "AAE=",
    };
    const record = (offset: number, op: string, image: object | null, lsn = offset) =>
      JSON.stringify({
        offset,
        payload:
          image &&
          JSON.stringify({
            schema,
            payload: { op, [op === "d" ? "before" : "after"]: image, source: { lsn } },
          }),
      });
    const events = [
      record(1, "r", row),
      record(2, "c", { ...row, id: 2 }),
      record(3, "u", { ...row, price: "AQ==", body: "__debezium_unavailable_value" }),
      record(4, "u", { ...row, body: "late" }, 2),
      record(5, "d", { id: 2 }),
      record(6, "", null),
    ];
    const options = {
      key: ["id"],
      eventFormat: "debezium",
      appId: "job",
      offset: "offset",
      evolveSchema: true,
      guard: "lsn",
      batchSize: 2,
    } as const;
    await table.upsertStream(events, { ...options, envelopeColumns: { lsn: "source.lsn" } });
    expect(await query("FROM t")).toEqual([
      {
        id: 1,
        price: "0.01",
        body: "long",
        lsn: 3n,
        day: "1969-12-31",
        at: "2026-01-01T00:00:00.000001",
        zoned: "2026-01-01T00:00:00.000000Z",
        exact: "0.005",
        raw: new Uint8Array([0, 1]),
      },
    ]);
    expect([
      await query(`SELECT price FROM t VERSION AS OF ${format === "delta" ? 3 : 1} WHERE id = 2`),
      await table.offsets("job"),
    ]).toEqual([[{ price: "-12.34" }], { 0: 6n }]);
    const bare = table.upsertStream([{ op: "c", after: { id: 3, price: "1234" } }], {
      key: ["id"],
      eventFormat: "debezium",
    });
    expect((await rejectionOf(bare)).message).toMatch(/may be in base64/);
  });
});

test("a table that could not keep the offsets, or hold a late delete, is refused", async () => {
  const schema = "id INT, seq INT, name VARCHAR NOT NULL, gone BOOLEAN";
  const { location } = await tableWith("delta", schema);
  const entry = join(location, "_delta_log", `${"0".repeat(20)}.json`);
  const property = '"delta.setTransactionRetentionDuration":"interval 1 days",';
  await writeFile(entry, (await readFile(entry, "utf8")).replace('"configuration":{', `$&${property}`));
  const table = await lake.openTable(location);
  const refusal = async (options: object) =>
    (await rejectionOf(table.upsertStream([{ id: 1, seq: 1, name: "a" }], { key: ["id"], ...options })))
      .message;
  expect(await refusal({ appId: "job", offset: "seq" })).toMatch(/offsets would expire/);
  expect(await refusal({ guard: "seq", softDelete: "gone", deleteWhen: "false" })).toMatch(
    /"name" must allow NULL/,
  );
});

test("a batch ends by time, the producer waits meanwhile, and a signal commits the rest", async () => {
  const { table, tuples } = await tableWith("delta", "id INT", { lake });
  const ending = new AbortController();
  const log: string[] = [];
  let onBatch = () => {};
  async function* producer() {
    yield { id: 1 };
    await new Promise<void>((resolve) => (onBatch = resolve));
    for (const id of [2, 3, 4]) yield (log.push(`gave ${id}`), { id });
    ending.abort();
    await new Promise(() => undefined);
  }
  const report = ({ events }: StreamResult) => (log.push(`committed ${events}`), onBatch());
  await table.upsertStream(producer(), {
    key: ["id"],
    batchSize: 2,
    batchTime: "50ms",
    signal: ending.signal,
    onBatch: report,
  });
  expect(log).toEqual(["committed 1", "gave 2", "gave 3", "committed 3", "gave 4", "committed 4"]);
  expect(await tuples()).toEqual([[1], [2], [3], [4]]);
});

describeInFullRun("a long stream", () => {
  test("compacts and vacuums by itself", async () => {
    const { table, query } = await tableWith("iceberg", "id INT, n INT", { lake });
    const events = Array.from({ length: 48 }, (_, n) => ({ id: n % 30, n }));
    await table.upsertStream(events, { key: ["id"], batchSize: 1, retainVersions: 5 });
    expect([(await table.describe()).files < 12, (await table.history()).length < 12]).toEqual([true, true]);
    expect(await query("SELECT count(*)::INT AS n, min(n) AS oldest FROM t")).toEqual([
      { n: 30, oldest: 18 },
    ]);
  });

  test("in the example follows a folder", async () => {
    const [folder, location] = [await tempFolder(), join(await tempFolder(), "files")];
    await writeFile(join(folder, "a"), "abc");
    const child = spawn(process.execPath, [
      fileURLToPath(new URL("../../examples/watch-folder.mjs", import.meta.url)),
      folder,
      location,
    ]);
    onTestFinished(() => void child.kill("SIGKILL"));
    await once(child.stdout, "data");
    await rename(join(folder, "a"), join(folder, "b"));
    await expect
      .poll(() => lake.query(`SELECT name, bytes FROM '${location}'`), { timeout: 60_000, interval: 250 })
      .toEqual([{ name: "b", bytes: 3n }]);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
  });

  test("in the CLI commits what it has read on SIGINT, and exits with 0", async () => {
    const { location, tuples } = await tableWith("delta", "id BIGINT, name VARCHAR", { lake });
    const child = spawn(process.execPath, [
      CLI,
      "stream",
      location,
      "--key",
      "id",
      "--batch-size",
      "2",
      "--batch-time",
      "1h",
      "--json",
    ]);
    onTestFinished(() => void child.kill("SIGKILL"));
    child.stdin.write('{"id":9007199254740993,"name":1.10}\r\n{"id":1}\n{"id":2}\n{"id":');
    await once(createInterface(child.stdout), "line");
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
    expect(await tuples()).toEqual([
      [1n, null],
      [2n, null],
      [9007199254740993n, "1.10"],
    ]);
  });
});
