// JavaScript values and Arrow data as sources.
import { Readable } from "node:stream";
import * as arrow from "apache-arrow";
import { describe, expect, test } from "vitest";
import { inputBench } from "../support/input.js";

const { create, query, loaded } = await inputBench();

describe("JavaScript values", () => {
  const rows = [{ id: 1 }, { id: 2 }];
  test.each([
    [
      "generator",
      () =>
        (function* () {
          yield* rows;
        })(),
    ],
    [
      "asynchronous generator",
      () =>
        (async function* () {
          yield* rows;
        })(),
    ],
    ["stream", () => Readable.from(rows)],
  ])("a %s that a dry run has read does not empty the table", async (_, once) => {
    const table = await create({ from: rows });
    const merge = table.merge(once(), "t.id = s.id").whenNotMatchedBySourceDelete();
    expect((await merge.execute({ dryRun: true })).deleted).toBe(0);
    await expect(merge.execute()).rejects.toThrow(/has been read before/);
  });

  test("the rest of an iterator is refused, and a set or a queue may be given again", async () => {
    const rest = [{ id: 1 }, 5, { id: 2 }].values();
    await expect(query(rest)).rejects.toThrow();
    await expect(query(rest)).rejects.toThrow(/has been read before/);
    const [set, waiting] = [new Set(rows), []];
    const next = () => ({ done: waiting.length === 0, value: waiting.shift() });
    const queue = { next, [Symbol.iterator]: () => queue };
    for (const source of [set, set, queue, queue]) {
      waiting.splice(0, Infinity, ...rows);
      expect(await query(source)).toHaveLength(2);
    }
  });

  test("keep their value in a new table", async () => {
    const kept = {
      id: 2n ** 63n - 1n,
      bytes: new Uint8Array([0, 92, 255]),
      nested: { list: [1n, null], map: new Map([[1n, "a"]]) },
    };
    expect(await loaded([{ ...kept, at: new Date(1), absent: undefined }])).toEqual([
      { ...kept, at: "1970-01-01T00:00:00.001000Z", absent: null },
    ]);
  });

  test("getters, inherited properties, typed arrays and buffers are read", async () => {
    class Keyed {
      readonly #id = 7;
      get id() {
        return this.#id;
      }
      save() {
        throw new Error("A method is no column");
      }
    }
    class Item extends Keyed {
      bytes = Uint8Array.of(1, 2).buffer;
      view = new DataView(Uint8Array.of(1, 2, 3).buffer, 1, 1);
      vector = Float32Array.of(0.1, 2);
      ids = BigInt64Array.of(2n ** 60n + 1n);
      get nested() {
        return Object.assign(Object.create({ a: "inherited", b: "hidden" }), { b: "own" });
      }
    }
    const table = await create({ from: [new Item()] });
    expect(await query(table, "SELECT *, typeof(vector) AS type FROM s")).toEqual([
      {
        id: 7n,
        bytes: Uint8Array.of(1, 2),
        view: Uint8Array.of(2),
        vector: [Math.fround(0.1), 2],
        ids: [2n ** 60n + 1n],
        nested: { a: "inherited", b: "own" },
        type: "FLOAT[]",
      },
    ]);
  });

  test.each([
    ["BIGINT", 2 ** 53],
    ["DECIMAL(38,0)", -(2 ** 60)],
    ["VARCHAR", 2 ** 60],
    ["STRUCT(a DOUBLE, b DECIMAL(38,0)[])", { a: 1, b: [2 ** 60] }],
    ["MAP(VARCHAR, DOUBLE)", new Map([[2 ** 60, 1]])],
  ])("%s refuses an unsafe integer", async (type, v) => {
    await expect(create({ schema: `v ${type}`, from: [{ v: null }, { v }] })).rejects.toMatchObject({
      code: "BAD_CAST",
      message: expect.stringMatching(/"v".*row 2.*bigint/),
    });
  });

  test("a column's name with half of a surrogate pair is shown alone", async () => {
    await expect(query([{ "a\ud83d": 1 }])).rejects.toThrow('The text "a\\ud83d" holds half');
  });

  test("a floating column takes an unsafe integer", async () => {
    const rows = [{ a: 2 ** 60, b: { x: 1e300, y: 1 } }];
    expect(await loaded(rows, "a DOUBLE, b STRUCT(x DOUBLE, y INT)")).toEqual(rows);
  });
});

describe("Arrow", () => {
  const field = (name: string, type: arrow.DataType) => new arrow.Field(name, type, true);
  const built = (type: arrow.DataType, value: unknown) => arrow.vectorFromArray([value, null, value], type);
  /** Builders take milliseconds, so exact values are given as they are stored. */
  const stored = (type: arrow.DataType, words: BigInt64Array | Int32Array | Uint32Array) => {
    const data = (words.constructor as Int32ArrayConstructor).from([
      ...words,
      ...words,
      ...words,
    ] as number[]);
    return arrow.makeVector(
      arrow.makeData({ type, data, length: 3, nullCount: 1, nullBitmap: Uint8Array.of(0b101) } as never),
    );
  };
  const moment = (unit: arrow.TimeUnit, value: bigint, zone?: string) =>
    stored(new arrow.Timestamp(unit, zone), BigInt64Array.of(value));
  const words = (value: bigint) => new Uint32Array(BigInt64Array.of(value, value >> 64n).buffer);
  const entries = new arrow.Struct([field("key", new arrow.Int32()), field("value", new arrow.Utf8())]);
  const { SECOND, MILLISECOND, MICROSECOND, NANOSECOND } = arrow.TimeUnit;

  const columns: Record<string, [arrow.Vector, unknown]> = {
    long: [built(new arrow.Int64(), -(2n ** 63n)), -(2n ** 63n)],
    unsigned: [built(new arrow.Uint64(), 2n ** 64n - 1n), "18446744073709551615"],
    float: [built(new arrow.Float32(), 0.1), Math.fround(0.1)],
    double: [built(new arrow.Float64(), 1e300), 1e300],
    flag: [built(new arrow.Bool(), true), true],
    code: [built(new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8()), "007"), "007"],
    bytes: [built(new arrow.Binary(), Uint8Array.of(0, 255)), Uint8Array.of(0, 255)],
    decimal: [stored(new arrow.Decimal(2, 38, 128), words(-(10n ** 30n) - 1n)), `-1${"0".repeat(28)}.01`],
    day: [stored(new arrow.DateDay(), Int32Array.of(-1)), "1969-12-31"],
    day_ms: [stored(new arrow.DateMillisecond(), BigInt64Array.of(86_400_000n)), "1970-01-02"],
    time: [stored(new arrow.TimeNanosecond(), BigInt64Array.of(1000n)), "00:00:00.000001"],
    s: [moment(SECOND, -1n), "1969-12-31T23:59:59.000000"],
    ms: [moment(MILLISECOND, 1n, "Europe/Oslo"), "1970-01-01T00:00:00.001000Z"],
    us: [moment(MICROSECOND, 1767225600000001n), "2026-01-01T00:00:00.000001"],
    ns: [moment(NANOSECOND, 1767225600000000001n), "2026-01-01T00:00:00.000000001"],
    list: [
      built(new arrow.List(field("item", new arrow.Int64())), [2n ** 60n + 1n, null]),
      [2n ** 60n + 1n, null],
    ],
    pair: [built(new arrow.FixedSizeList(2, field("item", new arrow.Int32())), [1, 2]), [1, 2]],
    struct: [built(new arrow.Struct([field("a", new arrow.Utf8())]), { a: "1" }), { a: "1" }],
    map: [
      built(new arrow.Map_(field("entries", entries) as never), new Map([[1, "a"]])),
      new Map([[1, "a"]]),
    ],
    nothing: [built(new arrow.Null(), null), null],
  };
  const byName = <T>(pick: (column: [arrow.Vector, unknown]) => T) =>
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, pick(column)]));
  const table = new arrow.Table(byName(([vector]) => vector));
  const [full, empty] = [byName(([, value]) => value), byName(() => null)];

  test("every value is exact, in slices and batches too", async () => {
    expect(await query(table)).toEqual([full, empty, full]);
    expect(await query(table.slice(1).concat(table.slice(0, 1)))).toEqual([empty, full, full]);
    expect(await query(table.batches[0].slice(2))).toEqual([full]);
  });

  test("a stream of record batches is upserted", async () => {
    const target = await create({ schema: "long BIGINT, code VARCHAR" });
    const bytes = arrow.tableToIPC(table.select(["long", "code"]).slice(2));
    const reader = await arrow.RecordBatchReader.from(
      (async function* () {
        yield bytes;
      })(),
    );
    await target.upsert(reader, { key: ["long"] });
    expect(await query(target)).toEqual([{ long: full.long, code: "007" }]);
  });

  test("a table without rows still gives its types", async () => {
    const target = await create({ from: table.select(["decimal", "us"]).slice(0, 0) });
    expect((await target.describe()).columns.map(({ type }) => type)).toEqual(["DECIMAL(38,2)", "TIMESTAMP"]);
  });

  test("a source may use its buffers again for the next batch", async () => {
    const ids = new Int32Array(40_000);
    async function* batches() {
      for (const [value, length] of [
        [1, 10],
        [2, 40_000],
        [3, 10],
        [4, 10],
      ])
        yield arrow.makeTable({ id: ids.fill(value).subarray(0, length) });
    }
    expect(await query(batches(), "SELECT sum(id)::INT AS n FROM s")).toEqual([{ n: 80_080 }]);
  });

  test("a dictionary that has grown from batch to batch keeps its values", async () => {
    const builder = arrow.makeBuilder({
      type: new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8()),
      nullValues: [null],
    });
    const batches = [
      ["a", null],
      ["b", "a"],
      ["a", "c", null, "b"],
    ];
    const parts = batches.map((values) => {
      for (const value of values) builder.append(value);
      return builder.flush();
    });
    const rows = await query(new arrow.Table({ v: arrow.makeVector(parts) }));
    expect(rows.map(({ v }) => v)).toEqual(batches.flat());
  });

  test.each([
    [stored(new arrow.Decimal(0, 3, 128), words(-1000n)), /more than 3 digits/],
    [stored(new arrow.TimeNanosecond(), BigInt64Array.of(1n)), /finer than microseconds/],
    [stored(new arrow.DateMillisecond(), BigInt64Array.of(1n)), /time of day/],
    [moment(SECOND, 2n ** 62n), /out of range/],
  ])("refuses a value that its type in a table cannot hold: %#", async (v, cause) => {
    await expect(query(new arrow.Table({ v }))).rejects.toThrow(cause);
  });

  test("refuses a type that no table has, and batches that differ", async () => {
    const wait = stored(new arrow.DurationSecond(), BigInt64Array.of(1n));
    await expect(query(new arrow.Table({ wait }))).rejects.toThrow(/"wait".*Duration/);
    await expect(query([table.select(["s"]), table.select(["us"])])).rejects.toThrow(
      /same columns: "s" is first TIMESTAMP, and then missing/,
    );
    const beside = new arrow.Table({ wait, long: columns.long[0] });
    expect(await query(beside, "SELECT count(long) AS n FROM s")).toEqual([{ n: 2n }]);
  });
});
