// A mirror of a real broker's topics, which Kafka's own producer and Debezium fill.
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Admin } from "@platformatic/kafka";
import avro from "avsc";
import { afterAll, beforeEach, describe, expect, inject, onTestFinished, test } from "vitest";
import type { MirrorOptions } from "../src/index.js";
import { tempFolder } from "../test/support/lake.js";
import { publishWithDebezium } from "./harness/debezium.js";
import { eventually, MirrorFolder, SourceDatabase } from "./harness/mirror.js";
import { spark } from "./harness/peers.js";
import { expectPgbenchTables, initializePgbench, killAtRandom, startPgbench } from "./harness/pgbench.js";
import { startProducer, type TestRecord } from "./harness/producer.js";
import { byId, type Format, FORMATS } from "./harness/shared-table.js";
import { KAFKA_PASSWORD, KAFKA_USER, startKafka, startRegistry } from "./servers/kafka.js";
import { startPostgres } from "./servers/postgres.js";

const folder = mkdtempSync(join(inject("warehouse"), "kafka-"));
const broker = await startKafka(folder);
const producer = startProducer(broker);
const admin = new Admin({ clientId: "tests", bootstrapBrokers: [broker.plain] });
beforeEach(() => producer.run("open", "none"));
afterAll(async () => {
  producer.stop();
  await admin.close();
  await broker.stop();
});

/** Its topics start with its name. */
class Topics extends MirrorFolder {
  constructor(format: Format, job: MirrorOptions) {
    super(format, { source: `kafka://${broker.plain}`, ...job });
  }

  override get options(): MirrorOptions {
    return { topics: [`${this.name}.*`], ...super.options };
  }

  topic(name: string): string {
    return `${this.name}.${name}`;
  }

  send(name: string, ...records: TestRecord[]) {
    return producer.send(this.topic(name), records);
  }

  async ids(name: string): Promise<number[]> {
    return (await this.rows(name, "SELECT id FROM t ORDER BY id")).map(({ id }) => Number(id));
  }
}

const withIds = (...ids: number[]) => ids.map((id) => ({ value: { id } }));

describe.each(FORMATS)("%s", (format) => {
  test("JSON rows: tables are made and grow, tombstones delete, and new topics and partitions are found", async () => {
    const mirror = new Topics(format, { key: ["id"] });
    await mirror.send(
      "a",
      { value: { id: 1, name: "x", later: null } },
      { value: '{"id": 9007199254740993, "name": "big"}' },
      ...withIds(2, 3),
    );
    await mirror.sync();
    const running = mirror.start();
    await admin.createPartitions({ topics: [{ name: mirror.topic("a"), count: 2, assignments: null }] });
    await producer.run("open", "none");
    await mirror.send(
      "a",
      { key: "2", value: null },
      { key: { id: 3 }, value: null },
      { value: { id: 1, name: "y", later: 1.5 } },
      { partition: 1, value: { id: 4 } },
    );
    await mirror.send("b.c", ...withIds(7));
    await eventually(async () =>
      expect([(await mirror.ids("a"))[1], await mirror.ids("b.c")]).toEqual([4, [7]]),
    );
    await running.stop();
    await mirror.sync();
    expect(byId(await mirror.sparkRows("a"))).toEqual([
      { id: 1n, name: "y", later: 1.5 },
      { id: 4n, name: null, later: null },
      { id: 9007199254740993n, name: "big", later: null },
    ]);
  });

  test("a restore is made up for from the topic, unless another engine left the offsets as they were", async () => {
    const mirror = new Topics(format, { keyless: "append" });
    await mirror.send("a", ...withIds(1));
    await mirror.sync();
    const table = await mirror.open("a");
    const [before] = await table.history({ limit: 1 });
    await mirror.send("a", ...withIds(1, 2));
    await mirror.sync();
    await table.restore({ version: before!.version });
    await mirror.sync();
    expect(await mirror.ids("a")).toEqual([1, 1, 2]);
    const name = mirror.sparkName("a");
    await spark(
      format === "delta"
        ? `RESTORE ${name} VERSION AS OF ${before!.version}`
        : `CALL iceberg.system.rollback_to_snapshot('${name}', ${before!.snapshotId})`,
    );
    await mirror.send("a", ...withIds(3));
    await expect(mirror.sync()).rejects.toThrow(/restored by another engine/);
  });
});

test("every compression is read, and only committed records", async () => {
  const mirror = new Topics("delta", { mode: "append" });
  const codecs = ["gzip", "snappy", "lz4", "zstd"];
  for (const [index, codec] of codecs.entries()) {
    await producer.run("open", codec);
    // Larger than a block of the codecs.
    await mirror.send(
      "packed",
      ...Array.from({ length: 20 }, () => ({ value: { id: index, text: codec.repeat(30_000) } })),
    );
  }
  await producer.run("open", "none", "one");
  // The third is larger than a fetch, so its marker comes in another.
  for (const [id, end, copies] of [
    [1, "abort", 1],
    [2, "commit", 1],
    [3, "abort", 30],
    [4, "abort", 1],
    [5, "commit", 1],
    [6, undefined, 1],
  ] as const) {
    await producer.run("begin");
    await mirror.send(
      "txn",
      ...Array.from({ length: copies }, () => ({ value: { id, text: "x".repeat(100_000) } })),
    );
    if (end) await producer.run(end);
  }
  await eventually(async () => (await mirror.sync(), expect(await mirror.ids("txn")).toEqual([2, 5])));
  await producer.run("commit");
  await eventually(async () => (await mirror.sync(), expect(await mirror.ids("txn")).toEqual([2, 5, 6])));
  expect(
    await mirror.rows("packed", "SELECT text, count(*)::INT AS n FROM t GROUP BY id, text ORDER BY id"),
  ).toEqual(codecs.map((codec) => ({ text: codec.repeat(30_000), n: 20 })));
  // All that has aged out was read, the last marker too.
  await admin.deleteRecords({
    topics: [{ name: mirror.topic("txn"), partitions: [{ partition: 0, offset: -1n }] }],
  });
  await mirror.sync();
});

test("it stops if records have aged out unread, or the topic was made again", async () => {
  const mirror = new Topics("iceberg", { key: ["id"] });
  const topic = mirror.topic("a");
  await mirror.send("a", ...withIds(1));
  await mirror.sync();
  await mirror.send("a", ...withIds(2, 3));
  await admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition: 0, offset: 2n }] }] });
  await expect(mirror.sync()).rejects.toMatchObject({
    code: "CHANGES_LOST",
    message: expect.stringContaining("offsets 1 to 1 of partition 0"),
  });
  await mirror.sync({ skipExpired: true });
  expect([await mirror.ids("a"), mirror.takeWarnings("RECORDS_SKIPPED").length]).toEqual([[1, 3], 1]);
  await admin.deleteTopics({ topics: [topic] });
  await producer.run("open", "none");
  await mirror.send("a", ...withIds(4, 5, 6, 7));
  await expect(mirror.sync()).rejects.toThrow(/was made again/);
  await mirror.sync({ name: "second" });
  expect(await mirror.ids("a")).toEqual([1, 3, 4, 5, 6, 7]);
});

test("a bad record stops the job or goes to the dead letters, and no value is rounded", async () => {
  const mirror = new Topics("delta", {});
  const perTable = {
    [mirror.topic("a")]: {
      schema: "id INT PRIMARY KEY, total DECIMAL(9,2)",
      exclude: ["secret"],
      mode: "soft-delete" as const,
    },
  };
  await mirror.send(
    "a",
    { value: { id: 1, total: 1.5, secret: "s" } },
    { value: "{oops" },
    { value: { id: 2, total: 0.125 } },
    ...withIds(3),
    { key: "3", value: null },
  );
  await expect(mirror.sync({ perTable })).rejects.toThrow(/offset 1\) stopped the stream/);
  const deadLetter = await tempFolder();
  expect((await mirror.sync({ perTable, deadLetter })).tables).toMatchObject([{ rejected: 2 }]);
  const letters = readFileSync(join(deadLetter, `${mirror.topic("a")}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(letters).toMatchObject([
    { offset: 1, text: "" },
    { offset: 2, text: "", error: expect.stringMatching(/3 decimal places/) },
  ]);
  expect(await mirror.rows("a", "FROM t ORDER BY id")).toEqual([
    { id: 1, total: "1.50", _deleted: false },
    { id: 3, total: null, _deleted: true },
  ]);

  await mirror.send("b", ...withIds(1));
  await expect(mirror.sync({ topics: [mirror.topic("b")] })).rejects.toThrow(/has no key that is known/);
  const b = { topics: [mirror.topic("b")], key: ["id"] };
  expect((await mirror.run({ topics: b.topics, check: true })).problems).toEqual([
    expect.stringMatching(/has no key/),
  ]);
  await mirror.send("b", { value: { id: 2, password: "p" } }, { value: "{oops" });
  await expect(mirror.sync({ ...b, perTable: { "*": { exclude: ["pasword"] } } })).rejects.toThrow(
    /no field "pasword" to leave out, but has "password"/,
  );
  await mirror.sync({ ...b, deadLetter });
  expect(readFileSync(join(deadLetter, `${mirror.topic("b")}.jsonl`), "utf8")).toContain('"text":"{oops"');
  await mirror.send("b", { value: { id: 3, "first name": "x" } });
  await expect(mirror.sync({ ...b, key: ["password"] })).rejects.toThrow(/made with the key \(id\)/);
  await mirror.sync(b);
  expect(await mirror.sparkRows("b", "max(`first name`) AS name, count(*) AS n")).toEqual([
    { name: "x", n: 3n },
  ]);

  const d = { topics: [mirror.topic("d")], eventFormat: "debezium" } as const;
  const created = (key: object, r: number) => ({ key, value: { op: "c", source: {}, after: { id: 1, r } } });
  await mirror.send("d", created({ id: 1 }, 1));
  await mirror.sync(d);
  await mirror.send("d", created({ id: 1, r: 2 }, 2));
  await expect(mirror.sync({ ...d, deadLetter })).rejects.toThrow(/the records' key is \(id, r\)/);
  expect(await mirror.rows("d")).toEqual([{ id: 1n, r: 1n }]);

  await mirror.send("c", { value: { op: "c", source: {}, before: null, after: { id: 1 } } });
  await expect(mirror.sync({ topics: [mirror.topic("c")], key: ["id"] })).rejects.toThrow(
    /has Debezium's events/,
  );
});

test("SASL over TLS, and a broker that restarts", async () => {
  const mirror = new Topics("delta", { mode: "append" });
  const source = (query: string, password = KAFKA_PASSWORD) =>
    `kafka://${KAFKA_USER}:${password}@${broker.secure}?${query}`;
  const trusting = `ca=${encodeURIComponent(broker.certificate)}`;
  await mirror.send("a", ...withIds(1));
  await mirror.sync({ source: source(`${trusting}&sasl=plain`) });
  await expect(mirror.sync({ source: source("sasl=plain") })).rejects.toThrow(/self.signed certificate/);
  await expect(mirror.sync({ source: source(trusting, "wrong-secret") })).rejects.toMatchObject({
    code: "ACCESS_DENIED",
    message: expect.not.stringContaining("secret"),
  });
  const running = mirror.start({ source: source(trusting) });
  await eventually(() => expect(running.status?.state).toBe("running"));
  await broker.restart();
  await mirror.send("a", ...withIds(2));
  await eventually(async () => expect(await mirror.ids("a")).toEqual([1, 2]));
});

test("Avro through a schema registry: rows whose schema grows, and Debezium's events", async () => {
  const registry = await startRegistry(folder);
  onTestFinished(() => registry.stop());
  const encoder = async (schema: object) => {
    const body = JSON.stringify({ schema: JSON.stringify(schema) });
    const answer = await fetch(`${registry.uri}/subjects/s${Math.random().toString(36).slice(2)}/versions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    const head = Buffer.alloc(5);
    head.writeUInt32BE(((await answer.json()) as { id: number }).id, 1);
    return (value: object) =>
      Buffer.concat([head, avro.Type.forSchema(schema as avro.Schema).toBuffer(value)]);
  };
  const record = (name: string, fields: Record<string, unknown>) => ({
    type: "record",
    name,
    fields: Object.entries(fields).map(([own, type]) => ({ name: own, type })),
  });
  const money = { type: "bytes", logicalType: "decimal", precision: 9, scale: 2 };
  const [key, first, second] = [
    await encoder(record("Key", { id: "int" })),
    await encoder(record("Row", { id: "int", n: "int", total: money })),
    await encoder(
      record("Row", {
        id: "int",
        n: "long",
        total: money,
        at: { type: "long", logicalType: "timestamp-micros" },
        tags: { type: "array", items: "string" },
      }),
    ),
  ];
  const value = record("Value", {
    id: "int",
    day: ["null", { type: "int", "connect.name": "io.debezium.time.Date" }],
    total: {
      ...money,
      "connect.name": "org.apache.kafka.connect.data.Decimal",
      "connect.parameters": { scale: "2", "connect.decimal.precision": "9" },
    },
  });
  const envelope = await encoder(
    record("Envelope", { before: ["null", value], after: ["null", "Value"], op: "string" }),
  );
  const total = Buffer.of(0x07, 0xcf);
  for (const format of FORMATS) {
    const mirror = new Topics(format, { schemaRegistry: registry.uri });
    const rows = { topics: [mirror.topic("rows")], key: ["id"] };
    await mirror.send("rows", ...[1, 2].map((id) => ({ value: first({ id, n: 1, total }) })));
    await expect(mirror.sync({ ...rows, schemaRegistry: undefined })).rejects.toThrow(/--schema-registry/);
    await mirror.sync(rows);
    await mirror.send(
      "rows",
      { value: second({ id: 3, n: 2 ** 40, total, at: 1_000_001, tags: ["a"] }) },
      { key: key({ id: 2 }), value: null },
    );
    await mirror.sync(rows);
    expect(byId(await mirror.sparkRows("rows", "id, n, total, unix_micros(at) AS at, tags"))).toEqual([
      { id: 1, n: 1n, total: "19.99", at: null, tags: null },
      { id: 3, n: 2n ** 40n, total: "19.99", at: 1_000_001n, tags: ["a"] },
    ]);
    // Log compaction has left only the tombstone of the second row's delete.
    await mirror.send(
      "cdc",
      ...[1, 2].map((id) => ({
        key: key({ id }),
        value: envelope({ before: null, after: { id, day: 1, total }, op: "c" }),
      })),
      { key: key({ id: 2 }), value: null },
    );
    await mirror.sync({ topics: [mirror.topic("cdc")], eventFormat: "debezium" });
    expect(await mirror.sparkRows("cdc")).toEqual([{ id: 1, day: "1970-01-02", total: "19.99" }]);
  }
});

test("pgbench through Debezium, killed 20 times in each format, with PostgreSQL restarted", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const source = await SourceDatabase.create("CREATE TABLE last (id int PRIMARY KEY)", server.uri);
  // Debezium sends some changes twice after a restart, which only a key can tell.
  await initializePgbench(source, { hasKeys: true });
  onTestFinished(
    publishWithDebezium(
      { jars: inject("installation").debeziumJars, folder, uri: source.uri },
      "shop",
      broker.plain,
    ),
  );
  const mirrors = FORMATS.map((format) => {
    const mirror = new Topics(format, { topics: ["shop.*"], eventFormat: "debezium" });
    // The folder has the topics' prefix as its name, so the tables lie in it as PostgreSQL's own mirror has them.
    return Object.assign(mirror, { name: `${mirror.name}.shop`, into: join(mirror.into, "shop") });
  });
  await eventually(async () =>
    expect(await source.run("SELECT FROM pg_replication_slots WHERE active")).toHaveLength(1),
  );
  let stopWriting = startPgbench(source, folder, 30);
  const restart = async (kills: number) => {
    if (kills !== 10) return;
    await server.restart("SIGQUIT");
    stopWriting = startPgbench(source, folder, 30);
  };
  await Promise.all(
    mirrors.map(({ into, format }, index) =>
      killAtRandom(
        [
          `kafka://${broker.plain}`,
          "--topics",
          "shop.*",
          "--event-format",
          "debezium",
          "--into",
          into,
          "--format",
          format,
        ],
        index === 0 ? restart : undefined,
      ),
    ),
  );
  stopWriting();
  await eventually(async () =>
    expect(await source.run("SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'")).toEqual([]),
  );
  await source.run("INSERT INTO last VALUES (1)");
  await eventually(async () => expect(await admin.listTopics()).toContain("shop.public.last"));
  for (const mirror of mirrors) {
    await eventually(async () => (await mirror.sync(), expect(await mirror.ids("public.last")).toEqual([1])));
    await mirror.sync();
    await expectPgbenchTables(source, mirror);
  }
});
