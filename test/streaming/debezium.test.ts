import { afterAll, describe, expect, test } from "vitest";
import { connectWith } from "../../src/api/lake.js";
import type { StreamOptions } from "../../src/index.js";
import { rejectionOf, tableWith } from "../support/tables.js";

const lake = await connectWith({ threads: 2 }, {});
afterAll(() => lake.close());

const OPTIONS = { key: ["id"], eventFormat: "debezium" } as const;
const TEXT = "__debezium_unavailable_value";
const TIME = "io.debezium.time.";
const ID = { field: "id", type: "int32" };

interface Given {
  readonly before?: object;
  readonly after?: object;
  readonly fields?: readonly object[];
  readonly connector?: string;
}

/** A string such as "#12" stands for a bare number of any size. */
function event(op: string, { before, after, fields, connector = "postgresql" }: Given): string {
  const payload = { op, before: before ?? null, after: after ?? null, source: { connector } };
  const sides = ["before", "after"].map((field) => ({ field, type: "struct", fields }));
  const whole = fields ? { schema: { type: "struct", fields: sides }, payload } : payload;
  return JSON.stringify(whole).replaceAll(/"#(-?\d+)"/g, "$1");
}

describe("unavailable values", () => {
  const schema =
    "id INT, n INT, text VARCHAR, base64 VARCHAR, json VARCHAR, map MAP(VARCHAR, VARCHAR), texts VARCHAR[], blobs VARCHAR[], ints INT[], uuids VARCHAR[]";
  const row = {
    text: "a",
    base64: "b",
    json: "{}",
    map: { c: "d" },
    texts: ["e"],
    blobs: ["f"],
    ints: [1],
    uuids: ["g"],
  };
  const forms = (text: string, uuid: string) => {
    const [base64, map] = [Buffer.from(text).toString("base64"), { [text]: text }];
    const ints = [...new Int8Array(Buffer.from(text))];
    return {
      text,
      base64,
      json: JSON.stringify(map),
      map,
      texts: [text],
      blobs: [base64],
      ints,
      uuids: [uuid],
    };
  };
  // The UUIDs are those that Debezium 3.7.1 sent.
  const usual = forms(TEXT, "b68a35a7-17ad-35b3-af2a-ae46edb4545a");
  const own = forms("gone!", "32662604-d8ee-3a24-be78-de5b1e144998");
  const enveloped = (after: object) => event("u", { after });

  test.each<[string, (values: object) => string | object, object, StreamOptions]>([
    ["an envelope", enveloped, usual, OPTIONS],
    ["a flattened event", (values) => ({ ...values, __deleted: "false" }), usual, OPTIONS],
    ["a plain row", (values) => JSON.stringify(values), usual, { key: ["id"] }],
    ["a configured text", enveloped, own, { ...OPTIONS, unavailableValue: "gone!" }],
    ["configured bytes", (values) => values, own, { key: ["id"], unavailableValue: "hex:676f6e6521" }],
  ])("every form keeps the value, in %s", async (_, wrap, placeholders, options) => {
    const { table, query } = await tableWith("delta", schema, {
      lake,
      files: [[1, 3].map((id) => ({ id, n: 0, ...row }))],
    });
    const [kept] = await query("FROM t");
    const events = [
      { id: 1, n: 1, ...placeholders },
      { id: 2, n: 1, ...row },
      { id: 2, n: 2, ...placeholders },
      { id: 3 },
    ];
    await table.upsertStream(events.map(wrap), options);
    expect(await query("FROM t ORDER BY id")).toEqual([
      { ...kept, id: 1, n: 1 },
      { ...kept, id: 2, n: 2 },
      { ...Object.fromEntries(Object.keys(row).map((name) => [name, null])), id: 3, n: null },
    ]);
  });

  test("an array of addresses, whose schema is that of any text, is not cleared by such a NULL", async () => {
    const files = [[{ id: 1, v: Array.from({ length: 250 }, (_, index) => `10.0.0.${index}`) }]];
    const { table } = await tableWith("delta", "id INT, v VARCHAR[]", { lake, files });
    for (const fields of [[ID, { field: "v", type: "array", items: { type: "string" } }], undefined]) {
      const events = [event("u", { after: { id: 1, v: null }, fields })];
      expect((await rejectionOf(table.upsertStream(events, OPTIONS))).message).toMatch(/"v" is NULL/);
    }
  });

  test("a NULL that may be an unchanged array replaces a long one only if that is asked for", async () => {
    const long = Array.from({ length: 300 }, (_, index) => index + 0.5);
    const files = [
      [
        { id: 1, v: long },
        { id: 2, v: [1.5] },
      ],
    ];
    const { table, tuples } = await tableWith("delta", "id INT, v DOUBLE[]", { lake, files });
    const fields = [ID, { field: "v", type: "array", items: { type: "double" } }];
    const update = (id: number, v: number[] | null, before?: object) =>
      event("u", { before, after: { id, v }, fields });
    for (const events of [[update(1, null)], [update(3, long), update(3, null)]])
      expect((await rejectionOf(table.upsertStream(events, OPTIONS))).message).toMatch(
        /"v" is NULL .*REPLICA IDENTITY FULL/,
      );
    const events = [update(1, null), update(2, null), update(3, null), update(3, [2.5]), update(4, null)];
    await table.upsertStream(events, { ...OPTIONS, toastedNulls: "keep" });
    expect(await tuples()).toEqual([
      [1, long],
      [2, null],
      [3, [2.5]],
      [4, null],
    ]);
    await table.upsertStream([update(2, long), update(2, null, { id: 2, v: long })], OPTIONS);
    await table.upsertStream([update(1, null)], { ...OPTIONS, toastedNulls: "store" });
    expect((await tuples()).slice(0, 2)).toEqual([
      [1, null],
      [2, null],
    ]);
  });
});

describe("deletes and changes of key", () => {
  const fields = [ID, { field: "version", type: "int32", default: 1 }];
  const files = [[1, 2, 3, 4, 5, 6, 7].map((id) => ({ id, version: 5 }))];

  test("a guard on a row's column holds back only the deletes that have its real value", async () => {
    const { table, tuples } = await tableWith("delta", "id INT, version INT", { lake, files });
    const events = [
      event("d", { before: { id: 1, version: null }, fields }),
      event("d", { before: { id: 2, version: 0 }, fields }),
      event("d", { before: { id: 3, version: 1 }, fields }),
      event("d", { before: { id: 4, version: 2 } }),
      event("c", { after: { id: 4, version: 1 } }),
      event("d", { before: { id: 5, version: 4 }, fields }),
      event("d", { before: { id: 6, version: 0 }, connector: "mysql" }),
    ];
    await table.upsertStream(events, { ...OPTIONS, guard: "version" });
    const flat = { id: 7, version: 1, __deleted: "true" };
    await table.upsertStream([flat], { key: ["id"], guard: "version", deleteWhen: "s.__deleted = 'true'" });
    expect(await tuples()).toEqual([
      [4, 1],
      [5, 5],
      [6, 5],
    ]);
  });

  test("an update moves its row to another key, or leaves it if a value would be lost", async () => {
    const { table, tuples } = await tableWith("iceberg", "id INT PRIMARY KEY, v VARCHAR", { lake });
    const move = (from: number, to: number, v: string) =>
      event("u", { before: { id: from }, after: { id: to, v } });
    const events = [
      event("c", { after: { id: 1, v: "a" } }),
      move(1, 2, "a"),
      move(2, 2, "b"),
      move(2, 3, TEXT),
    ];
    const error = await rejectionOf(table.upsertStream(events, { eventFormat: "debezium" }));
    expect(error.message).toMatch(/^Event 4 .*"v" is unavailable.*REPLICA IDENTITY FULL/);
    expect(await tuples()).toEqual([[2, "b"]]);
  });
});

describe("values", () => {
  const columns =
    "id INT, day DATE, clock TIME, moment TIMESTAMP, zoned TIMESTAMPTZ, text VARCHAR, count BIGINT, bytes BLOB, price DECIMAL(9,0)";
  const insert = (id: number, field: string, name: string | undefined, value: unknown) =>
    event("c", {
      after: { id, [field]: value },
      fields: name === undefined ? undefined : [ID, { field, name: TIME + name }],
    });

  test("each spelling of a time is read", async () => {
    const cases: [string, string | undefined, unknown, string][] = [
      ["day", "IsoDate", "2019-07-09Z", "2019-07-09"],
      ["day", "IsoDate", "+12000-01-01Z", "12000-01-01"],
      ["day", "IsoDate", "-0043-03-15Z", "0044-03-15 (BC)"],
      ["day", undefined, "2019-07-09Z", "2019-07-09"],
      ["day", undefined, 19000, "2022-01-08"],
      ["clock", "IsoTime", "04:05:11.789Z", "04:05:11.789"],
      ["clock", "NanoTime", 3600123456700, "01:00:00.123456"],
      ["clock", undefined, 3600001, "01:00:00.001"],
      ["moment", "IsoTimestamp", "2019-07-09T02:28:57.123456Z", "2019-07-09 02:28:57.123456"],
      ["moment", "NanoTimestamp", "#-100", "1969-12-31 23:59:59.999999"],
      ["moment", undefined, "#1700000000000001", "2023-11-14 22:13:20.000001"],
      ["zoned", "ZonedTimestamp", "2020-01-01T00:00:00.1234567+02:00", "2019-12-31 22:00:00.123456+00"],
      ["text", "MicroTimestamp", "#9223372036825200000", "infinity"],
      ["text", "Date", -2147472691, "-infinity"],
      ["text", "MicroTime", -5400000000, "-01:30:00.000000"],
      ["text", undefined, { scale: 1, value: "Dw==" }, "1.5"],
      ["count", "MicroTime", 360000000000, "360000000000"],
    ];
    const { table, query } = await tableWith("iceberg", columns, { lake });
    await table.upsertStream(
      cases.map(([field, name, value], id) => insert(id, field, name, value)),
      { ...OPTIONS, truncateNanos: true, epochUnits: { clock: "ms", moment: "us" } },
    );
    const rows = await query("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM t ORDER BY t.id");
    expect(cases.map(([field], id) => rows[id]?.[field])).toEqual(cases.map((own) => own[3]));
  });

  test("what cannot be stored is refused for what it is", async () => {
    const cases: [string, RegExp][] = [
      [insert(1, "moment", "MicroTimestamp", "#9223372036825200000"), /PostgreSQL's infinity/],
      [insert(1, "moment", "MicroTimestamp", "#-9223372036854775808"), /PostgreSQL's -infinity/],
      [insert(1, "moment", "Timestamp", "#-9223372036832400000"), /PostgreSQL's -infinity/],
      [insert(1, "moment", "NanoTimestamp", "#9223372036854775807"), /PostgreSQL's infinity/],
      [insert(1, "moment", "IsoTimestamp", "+294247-01-10T04:00:25.2Z"), /PostgreSQL's infinity/],
      [insert(1, "moment", undefined, "#9223372036825200000"), /PostgreSQL's infinity/],
      [insert(1, "zoned", "ZonedTimestamp", "-infinity"), /PostgreSQL's -infinity/],
      [insert(1, "day", "Date", 2146033979), /PostgreSQL's infinity/],
      [insert(1, "day", "Date", -2147472692), /PostgreSQL's infinity/],
      [insert(1, "day", "IsoDate", "-5877611-06-22Z"), /PostgreSQL's -infinity/],
      [insert(1, "day", undefined, 20260131), /too large for a number of days/],
      [insert(1, "clock", "MicroTime", 86400000000), /24:00:00.*no time of day/],
      [insert(1, "moment", "NanoTimestamp", "#1700000000123456700"), /--truncate-nanos/],
      [insert(1, "moment", undefined, 1700000000000), /--epoch-unit/],
      [insert(1, "price", undefined, "BOI="), /base64/],
      [
        event("c", { after: { id: 1, bytes: "0102" }, fields: [ID, { field: "bytes", type: "string" }] }),
        /binary.handling.mode/,
      ],
      [event("c", { after: { id: 1, momnet: null } }), /none for the column "moment"/],
      [event("t", {}), /truncates/],
      [event("d", { connector: "mongodb" }), /MongoDB/],
      ['{"op":"c","after":"{\\"_id\\":1}"}', /MongoDB/],
      ['{"id":1}', /delete.tombstone.handling.mode=rewrite/],
      ['{"schema":{"fields":7},"payload":{"op":"c"}}', /not one of Kafka Connect/],
      ['{"offset":5,"payload":null,"payload_error":"no registry"}', /kcat could not decode.*no registry/],
    ];
    const { table, tuples } = await tableWith("iceberg", columns, { lake });
    for (const [line, cause] of cases)
      expect.soft((await rejectionOf(table.upsertStream([line], OPTIONS))).message, line).toMatch(cause);
    expect(await tuples()).toEqual([]);
    const unstored = ["moment", "other"].map((field, id) =>
      insert(id, field, "Timestamp", "#9223372036825200000"),
    );
    expect(await table.upsertStream(unstored, { ...OPTIONS, exclude: ["moment"] })).toMatchObject({
      inserted: 2,
      ignoredColumns: ["other"],
    });
  });

  test("a new column gets a type that its table has", async () => {
    const fields = [
      ID,
      { field: "at", name: `${TIME}NanoTimestamp` },
      { field: "clock", name: `${TIME}MicroTime` },
    ];
    const events = [event("c", { after: { id: 1, at: 1000, clock: 1 }, fields })];
    const { table, tuples } = await tableWith("delta", "id INT, old TIMESTAMP", { lake });
    await table.upsertStream(events, { ...OPTIONS, evolveSchema: true });
    expect(await tuples()).toEqual([[1, null, "1970-01-01T00:00:00.000001", "00:00:00.000001"]]);
  });
});
