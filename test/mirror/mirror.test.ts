// What of a mirror needs no server. `interop/mirror-*.test.ts` runs it on PostgreSQL and Kafka.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { expect, test, vi } from "vitest";
import { statusLines } from "../../src/cli/output/mirror-status.js";
import { Terminal } from "../../src/cli/output/terminal.js";
import type { MirrorOptions, MirrorStatus } from "../../src/index.js";
import { parseKafkaAddress } from "../../src/mirror/kafka/address.js";
import { committedRecords } from "../../src/mirror/kafka/committed.js";
import { metricsText } from "../../src/mirror/metrics.js";
import { likePattern, matches } from "../../src/mirror/patterns.js";
import { statusMessage } from "../../src/mirror/postgres/pgoutput.js";
import { runInProcess } from "../support/cli.js";
import { anyLake, tempFolder } from "../support/lake.js";

const STATUS: MirrorStatus = {
  name: "shop",
  state: "running",
  slotBytes: 2500,
  tables: ["public.a", 'public."\\\n\x1b'].map((source, index) => ({
    source,
    table: "somewhere",
    state: "following",
    rows: 12,
    inserted: 1,
    updated: 2,
    deleted: 3,
    rejected: 0,
    rowsPerSecond: 4.2,
    lagSeconds: 60 * index,
  })),
};

test.each<[MirrorOptions, RegExp]>([
  [{ source: "mysql://u:secret@127.0.0.1:1/a" }, /needs a source such as postgresql/],
  [{ into: undefined }, /needs into/],
  [{ format: undefined }, /needs a format/],
  [{ topics: ["a"] }, /topics is for Kafka/],
  [{ once: true, verify: true }, /once and verify do not go together/],
  [{ name: "Shop" }, /small letters/],
  [{ perTable: { a: { exlude: ["b"] } as never } }, /Did you mean exclude/],
  [{ job: "postgres:/u:secret@host" }, /no job of that name/],
  [{ metrics: "http://x" }, /must be a port or host:port/],
  [{ source: "kafka://127.0.0.1:1" }, /needs topics/],
  [{ source: "kafka://u:sec/ret@127.0.0.1:1", topics: ["a"] }, /special characters escaped/],
  [{ source: "kafka://127.0.0.1:1?ssl=true", topics: ["a"] }, /has the parameter "ssl"/],
  [{ source: "kafka://u:secret@127.0.0.1:1", topics: ["a"] }, /Kafka at 127.0.0.1:1 is unavailable/],
  [{}, /PostgreSQL at 127.0.0.1:1\/shop is unavailable/],
])("%j is refused at once, without its password", async (options, pattern) => {
  const job = {
    source: "postgresql://u:secret@127.0.0.1:1/shop",
    into: await tempFolder(),
    format: "delta",
  } as const;
  const error = await (await anyLake()).mirror({ ...job, ...options }).catch((failure: Error) => failure);
  expect(error).toMatchObject({ message: expect.stringMatching(pattern) });
  expect(String(error)).not.toMatch(/sec\/?ret/);
});

test("a job of the config file is checked, and a misspelled name gets a hint", async () => {
  const config = join(await tempFolder(), "config.json");
  await writeFile(config, JSON.stringify({ mirrors: { orders: {} } }));
  expect((await runInProcess(["mirror", "order", "--config", config])).stderr).toMatch(/Did you mean orders/);
  await writeFile(config, JSON.stringify({ mirrors: { orders: { drop: true } } }));
  expect((await runInProcess(["mirror", "orders", "--config", config])).stderr).toMatch(
    /"drop" is not an option/,
  );
});

test("only a star has a meaning in a pattern", () => {
  const names = ["shop.a", "shop.", "shopXa", "shop.a.b", "Shop.a"];
  const matched = (pattern: string) => names.filter((name) => matches(pattern, name));
  expect([matched("shop.*"), matched("*.a"), matched("s*.*.b"), matched("shop.a*a")]).toEqual([
    ["shop.a", "shop.", "shop.a.b"],
    ["shop.a", "Shop.a"],
    ["shop.a.b"],
    [],
  ]);
  expect(likePattern("a_b%\\*")).toBe("a\\_b\\%\\\\%");
});

test("a login to Kafka is encrypted unless that is turned off", () => {
  expect(parseKafkaAddress("kafka://u:p%40@a,[::1]:1", undefined)).toMatchObject({
    brokers: [
      { host: "a", port: 9092 },
      { host: "::1", port: 1 },
    ],
    tls: {},
    sasl: { mechanism: "SCRAM-SHA-512", username: "u", password: "p@" },
  });
  expect(parseKafkaAddress("kafka://u@a?tls=false&sasl=plain", "p")).toMatchObject({
    tls: undefined,
    sasl: { password: "p" },
  });
});

test("aborted records are left out, also before their marker has come", () => {
  const batch = (offset: number, producer: number, marker?: number) => ({
    magic: 2,
    attributes: marker === undefined ? 0x10 : 0x30,
    producerId: BigInt(producer),
    firstOffset: BigInt(offset),
    lastOffsetDelta: 0,
    firstTimestamp: 0n,
    records: [{ offsetDelta: 0, timestampDelta: 0n, key: Buffer.of(0, 0, 0, marker ?? 9), value: null }],
  });
  const batches = [batch(0, 1), batch(1, 2), batch(2, 1, 0), batch(3, 1), batch(4, 1, 1), batch(5, 1)];
  const aborted = [5n, 0n].map((firstOffset) => ({ producerId: 1n, firstOffset }));
  expect(committedRecords(batches as never, aborted, 0n)).toMatchObject({
    records: [{ offset: 1n }, { offset: 3n }],
    next: 6n,
  });
});

test("the slot is told exactly the end of the last commit, since the next may start there", () => {
  expect(statusMessage(9n, 7n, false).readBigUInt64BE(9)).toBe(7n);
});

test("a table's name stays text in metrics, and in a terminal, which shows first what lags", async () => {
  expect(metricsText(STATUS)).toContain(
    'lakemerge_mirror_lag_seconds{mirror="shop",table="public.\\"\\\\\\n\x1b"} 60\n',
  );
  vi.stubEnv("TERM", "xterm");
  const screen = Object.assign(new PassThrough({ encoding: "utf8" }), { isTTY: true, rows: 5 });
  const terminal = new Terminal(new PassThrough(), screen, new AbortController().signal);
  terminal.showPanel(await statusLines(STATUS));
  expect(screen.read()).toMatch(
    /shop: running, 2 tables, the slot holds 2.5 kB\nsource .*\n-.*\npublic\."\\\\n\\u001b +following +12 +4 +60.0\n[^\n]*$/,
  );
  await terminal.note(["next"]);
  expect(screen.read()).toBe("\x1b[4F\x1b[Jnext\n");
});
