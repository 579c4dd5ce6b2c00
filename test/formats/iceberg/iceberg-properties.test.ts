// Each of Iceberg's table properties is honoured, refused by name, or has no bearing on a write.
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { retryLimits } from "../../../src/commit/commit-properties.js";
import { parseMetadata } from "../../../src/formats/iceberg/metadata/metadata.js";
import { withMetricsUnpacked } from "../../../src/formats/iceberg/manifests/packed-metrics.js";
import {
  HONOURED,
  NO_BEARING,
  REFUSED,
  RESERVED,
} from "../../../src/formats/iceberg/metadata/table-properties.js";
import { connect, sql } from "../../../src/index.js";
import { locationIn } from "../../../src/table/file-placement.js";
import { IS_FULL_RUN } from "../../support/full-run.js";
import { DELETE, editNewestMetadata, icebergTable, INSERT } from "../../support/iceberg.js";
import { ICEBERG_PROPERTY_NAMES } from "../../support/iceberg-property-names.js";
import { listFiles, tempFolder, tempLake } from "../../support/lake.js";
import { rejectionOf, tableWith } from "../../support/tables.js";

type Properties = Record<string, string>;

const lake = await connect({ threads: 1 });
afterAll(() => lake.close());

const IDLE = Object.values(NO_BEARING).flat();
const MAPPING = "schema.name-mapping.default";
const BLOOM = { "write.parquet.bloom-filter-enabled.column.id": "true" };
const HASHED = { "write.object-storage.enabled": "true" };

test("every property is in exactly one class", () => {
  const refused = Object.keys(REFUSED).filter((key) => !HONOURED.includes(key) && key !== "delta-version");
  expect([...HONOURED, ...refused, ...RESERVED, ...IDLE].sort()).toEqual([...ICEBERG_PROPERTY_NAMES].sort());
});

/** A table with three commits, of which no data file exists. */
async function committed(properties: Properties) {
  const table = await icebergTable({ properties });
  const metrics = new Map([[1, { sizeBytes: 1, nullCount: 0, nanCount: undefined, lower: 1n, upper: 2n }]]);
  for (const name of ["a", "b", "c"]) await table.commit({ added: [table.file(name, { metrics })] });
  return table;
}

/** The column chunks of a file of 3,000 distinct ids. */
async function chunks(properties: Properties) {
  const { table, location } = await tableWith("iceberg", "id BIGINT, name VARCHAR", { lake, properties });
  await table.append(sql`SELECT i * 7919 AS id, md5((i % 200)::VARCHAR) AS name FROM range(3000) r(i)`);
  return lake.query<{ bloom: number | null; bytes: number; codec: string; encodings: string }>(
    `SELECT bloom_filter_length::INT AS bloom, total_compressed_size::INT AS bytes, compression AS codec, encodings
     FROM parquet_metadata('${location}/data/*.parquet') ORDER BY row_group_id, column_id`,
  );
}

describe("honoured", () => {
  type Probe = (properties: Properties) => Promise<unknown>;
  const layoutOf = async (properties: Properties, operation: "MERGE" | "UPDATE" | "DELETE" = "DELETE") => {
    const { store, root } = await icebergTable({ properties });
    const layout = (await store.snapshot()).layoutFor({ ...DELETE, operation });
    return { ...layout, place: locationIn(layout, "iceberg").replace(root, "") };
  };
  const mode =
    (operation: "MERGE" | "UPDATE" | "DELETE"): Probe =>
    async (given) =>
      (await layoutOf(given, operation)).mode;
  const place =
    (base: Properties = {}): Probe =>
    async (given) =>
      (await layoutOf({ ...base, ...given })).place.replace(/lakemerge-iceberg-\w+/, "TABLE");
  const retries: Probe = (given) => Promise.resolve(retryLimits(new Map(Object.entries(given))));
  const manifests =
    (base: Properties = {}): Probe =>
    async (given) =>
      (await (await committed({ ...base, ...given })).manifests()).length;
  const MERGING = { "commit.manifest.min-count-to-merge": "2" };
  const manifestBytes = async (given: Properties) => {
    const table = await committed(given);
    expect(await table.files()).toHaveLength(3);
    return readFile(
      join(
        table.root,
        "metadata",
        (await table.metadataNames()).find((name) => name.endsWith("m0.avro"))!,
      ),
      "latin1",
    );
  };
  const bounds: Probe = async (given) => {
    const [manifest] = await (await committed(given)).manifests();
    return withMetricsUnpacked(manifest!.entries[0]!.data_file).lower_bounds?.length ?? 0;
  };
  const versionFiles =
    (base: Properties = {}): Probe =>
    async (given) => {
      const table = await icebergTable({ properties: { ...base, ...given } });
      for (const name of ["a", "b"]) await table.commit({ added: [table.file(name)] });
      return (await table.metadataNames())
        .filter((name) => name.endsWith(".json"))
        .join(" ")
        .replaceAll(".metadata.json", "");
    };
  const expiry =
    (base: Properties = {}): Probe =>
    async (given) => {
      const table = await committed({ ...base, ...given });
      await table.alter((json) => ({ refs: { ...json.refs, tag: { ...json.refs!.main!, type: "tag" } } }));
      const retention = { nowMs: Date.now() + 60_000, retainMs: undefined, versions: 1, stored: [] };
      const { expiredVersions, expiredRefs } = await (await table.store.snapshot()).planExpiry(retention);
      return [expiredVersions, expiredRefs];
    };
  const outcome =
    (probe: Probe): Probe =>
    (given) =>
      probe(given).catch((error: Error) => error.message);
  const filterBytes =
    (base: Properties): Probe =>
    async (given) =>
      (await chunks({ ...base, ...given }))[0]!.bloom! >> 10;
  const grows: Probe = async (given) => (await chunks(given))[0]!.bytes > (await chunks({}))[0]!.bytes;
  const deleteCodec: Probe = async (properties) => {
    const files = [[{ id: 1 }, { id: 2 }]];
    const { table, location } = await tableWith("iceberg", "id INT", {
      lake,
      properties,
      formatVersion: 2,
      files,
    });
    await table.delete({ where: "id = 1" });
    return lake.query(
      `SELECT DISTINCT compression FROM parquet_metadata('${location}/data/*-deletes.parquet')`,
    );
  };
  const inCatalog: Probe = async (given) => {
    const folder = await tempFolder();
    const properties = Object.fromEntries(
      Object.entries(given).map(([key, path]) => [key, `${folder}/${path}`]),
    );
    const own = await tempLake({
      catalogs: { dev: { uri: `sqlite:///${folder}/catalog.db`, warehouse: folder } },
    });
    await own.catalog("dev").createTable("shop.t", { schema: "id INT", properties });
    return (await listFiles(folder))
      .filter((name) => name.endsWith(".json"))
      .map((name) => name.split("/")[0]);
  };

  // Iceberg's specification gives the hash of "iceberg" as 1210000089, whose low 20 bits these are.
  const HASH = (1210000089 % 2 ** 20)
    .toString(2)
    .padStart(20, "0")
    .replace(/(....)(....)(....)/, "$1/$2/$3/");
  const CASES: [key: string, value: string, probe: Probe, expected: unknown][] = [
    ["format-version", "2", async (given) => (await (await committed(given)).metadata()).formatVersion, 2],
    [
      MAPPING,
      '[{"field-id":1,"names":["x"]}]',
      async (given) => (await (await committed(given)).store.snapshot()).nameMapping,
      [{ id: 1, names: ["x"], fields: [] }],
    ],
    ["gc.enabled", "false", outcome(expiry()), expect.stringContaining("gc.enabled")],
    ["history.expire.max-ref-age-ms", "1000", expiry(), [0, ["tag"]]],
    ["history.expire.max-snapshot-age-ms", "1000", expiry(), [2, []]],
    [
      "history.expire.min-snapshots-to-keep",
      "2",
      expiry({ "history.expire.max-snapshot-age-ms": "1" }),
      [1, []],
    ],
    ["commit.retry.max-wait-ms", "7", retries, expect.objectContaining({ maxWaitMs: 7 })],
    ["commit.retry.min-wait-ms", "7", retries, expect.objectContaining({ minWaitMs: 7 })],
    ["commit.retry.num-retries", "7", retries, expect.objectContaining({ retries: 7 })],
    ["commit.retry.total-timeout-ms", "7", retries, expect.objectContaining({ totalMs: 7 })],
    ["commit.manifest.min-count-to-merge", "2", manifests(), expect.toBeOneOf([1, 2])],
    ["commit.manifest-merge.enabled", "false", manifests(MERGING), 3],
    ["commit.manifest.target-size-bytes", "1", manifests(MERGING), 3],
    ["write.delete.mode", "copy-on-write", mode("DELETE"), "copy-on-write"],
    ["write.delete.parquet.compression-codec", "gzip", deleteCodec, [{ compression: "GZIP" }]],
    ["write.merge.mode", "copy-on-write", mode("MERGE"), "copy-on-write"],
    ["write.update.mode", "copy-on-write", mode("UPDATE"), "copy-on-write"],
    ["write.target-file-size-bytes", "7", async (given) => (await layoutOf(given)).targetFileSizeBytes, 7],
    ["write.data.path", "/new", place({ "write.folder-storage.path": "/old" }), "/new/iceberg"],
    ["write.folder-storage.path", "/old", place({ "write.object-storage.path": "/idle" }), "/old/iceberg"],
    ["write.object-storage.enabled", "true", place(), `/data/${HASH}/iceberg`],
    ["write.object-storage.partitioned-paths", "false", place(HASHED), `/data/${HASH}-iceberg`],
    [
      "write.object-storage.path",
      "/old",
      place(HASHED),
      expect.stringMatching(`^/old/${HASH}/[^/]+/TABLE/iceberg$`),
    ],
    [
      "write.manifest.compression-codec",
      "snappy",
      manifestBytes,
      expect.stringMatching(/avro\.codec.snappy/s),
    ],
    [
      "write.manifest.compression-codec",
      "zstd",
      manifestBytes,
      expect.stringMatching(/avro\.codec.zstandard/s),
    ],
    ["write.manifest.compression-level", "0", manifestBytes, expect.stringContaining("PARQUET")],
    ["write.metadata.compression-codec", "gzip", versionFiles(), "v1.gz v2.gz v3.gz"],
    [
      "write.metadata.delete-after-commit.enabled",
      "false",
      versionFiles({ "write.metadata.previous-versions-max": "1" }),
      "v1 v2 v3",
    ],
    [
      "write.metadata.previous-versions-max",
      "2",
      async (given) => (await (await committed(given)).metadata()).json["metadata-log"]?.length,
      2,
    ],
    ["write.metadata.metrics.default", "counts", bounds, 0],
    [
      "write.metadata.metrics.column.id",
      "full",
      (given) => bounds({ ...given, "write.metadata.metrics.default": "none" }),
      1,
    ],
    ["write.metadata.metrics.max-inferred-column-defaults", "0", bounds, 0],
    ["write.parquet.stats-enabled.column.id", "false", bounds, 0],
    ["write.metadata.path", "elsewhere", inCatalog, ["elsewhere"]],
    ["write.parquet.bloom-filter-enabled.column.id", "true", filterBytes({}), 4],
    ["write.parquet.bloom-filter-fpp.column.id", "0.00001", filterBytes(BLOOM), 16],
    ["write.parquet.bloom-filter-max-bytes", "1024", filterBytes(BLOOM), 0],
    ["write.parquet.compression-codec", "gzip", async (given) => (await chunks(given))[0]?.codec, "GZIP"],
    ["write.parquet.compression-level", "-7", grows, true],
    ["write.parquet.dict-size-bytes", "100", async (given) => (await chunks(given))[1]?.encodings, "PLAIN"],
    ["write.parquet.page-size-bytes", "100", grows, true],
    ["write.parquet.row-group-size-bytes", "65536", async (given) => (await chunks(given)).length > 2, true],
  ];

  test("each has a case", () => {
    const keys = CASES.map(([key]) => key.replace(/(?<=\.column\.)id$/, ""));
    // Those of encryption have a file of their own.
    expect(new Set(keys)).toEqual(new Set(HONOURED.filter((key) => !key.startsWith("encryption."))));
  });

  test.each(CASES)("%s = %s", async (key, value, probe, expected) => {
    expect(await probe({ [key]: value })).toEqual(expected);
    if (IS_FULL_RUN) expect(await probe({}), "without it").not.toEqual(expected);
  });

  test("a table that turns Bloom filters off gets none", async () => {
    const off = await chunks({ "write.parquet.bloom-filter-enabled.column.name": "false" });
    expect(off.map(({ bloom }) => bloom)).toEqual([null, null]);
  });

  test("a ref's own age goes before the table's, and its files and txn versions go with it", async () => {
    const properties = { "history.expire.max-ref-age-ms": "1" };
    const { table, location } = await tableWith("iceberg", "id INT", {
      lake,
      properties,
      files: [[{ id: 1 }]],
    });
    for (const createBranch of ["old", "kept"]) await table.alter({ createBranch });
    await table.append([{ id: 2 }], { branch: "old", txn: { appId: "job", version: 1 } });
    await editNewestMetadata(location, ({ refs }) => ({
      refs: { ...refs, kept: { ...refs!.kept, "max-ref-age-ms": 10n ** 18n } },
    }));
    expect(await table.vacuum({ retain: "0" })).toMatchObject({ refsExpired: ["old"], versionsExpired: 1 });
    expect([(await table.describe()).branches, (await listFiles(join(location, "data"))).length]).toEqual([
      ["main", "kept"],
      1,
    ]);
    await table.alter({ createBranch: "old" });
    expect(
      await table.append([{ id: 2 }], { branch: "old", txn: { appId: "job", version: 1 } }),
    ).toMatchObject({ skipped: false });
  });

  test.each([2, 3])(
    "data and delete files of version %i lie under their hashes, where vacuum finds them",
    async (formatVersion) => {
      const files = [[{ id: 1 }, { id: 2 }]];
      const { table, location, tuples } = await tableWith("iceberg", "id INT", {
        lake,
        properties: HASHED,
        formatVersion,
        files,
      });
      await table.delete({ where: "id = 1" });
      await table.compact();
      const folder = join(location, "data");
      const names = await listFiles(folder);
      const placed = names.map((name) =>
        locationIn({ folder: ".", hashedPaths: { infix: "/" } }, basename(name)).slice(2),
      );
      expect([names.length, names]).toEqual([3, placed]);
      await table.vacuum({ retain: "0" });
      expect([(await listFiles(folder)).length, await tuples()]).toEqual([1, [[2]]]);
    },
  );
});

describe("refused", () => {
  const ASKS: Properties = {
    "delta-version": "1",
    "write.location-provider.impl": "com.example.Places",
    "write.format.default": "orc",
    "write.delete.format.default": "avro",
  };
  const naming = (key: string) => ({ message: expect.stringContaining(key) });

  test.each([...Object.keys(REFUSED), ...RESERVED])("%s cannot be set", async (key) => {
    const properties = { [key]: ASKS[key] ?? "1" };
    expect(await rejectionOf(icebergTable({ properties }))).toMatchObject(naming(key));
    const { table, failure } = await tableWith("iceberg", "id INT", { lake });
    expect(await failure(() => table.alter({ setProperties: properties }))).toMatchObject(naming(key));
  });

  test.each(Object.keys(REFUSED))("%s stops a write, also one that is under way", async (key) => {
    const files = [[{ id: 1 }, { id: 2 }]];
    const { table, location, failure, tuples } = await tableWith("iceberg", "id INT", {
      lake,
      formatVersion: 2,
      files,
    });
    const staged = await lake.stage(`DELETE FROM '${location}' WHERE id = 1`);
    await editNewestMetadata(location, ({ properties }) => ({
      properties: { ...properties, [key]: ASKS[key] },
    }));
    expect(await rejectionOf(staged.commit())).toHaveProperty("code");
    expect(await failure(() => table.delete({ where: "id = 1" }))).toMatchObject({
      code: "UNSUPPORTED_FEATURE",
      ...naming(key),
    });
    await table.alter({ unsetProperties: [key] });
    await table.delete({ where: "id = 1" });
    expect(await tuples()).toEqual([[2]]);
  });

  test("a value that asks for what we do anyway is not", async () => {
    const { store } = await icebergTable({
      properties: { "write.format.default": "PARQUET", "write.delete.format.default": "parquet" },
    });
    expect((await store.snapshot()).layoutFor(INSERT)).toHaveProperty("folder");
  });

  test.each(["wide", "list.element"])("a Bloom filter on %s is", async (column) => {
    const key = `write.parquet.bloom-filter-enabled.column.${column}`;
    const { table, location, failure } = await tableWith("iceberg", "wide DECIMAL(20,2), list INT[]", {
      lake,
    });
    expect(await failure(() => table.alter({ setProperties: { [key]: "true" } }))).toMatchObject(naming(key));
    await editNewestMetadata(location, () => ({ properties: { [key]: "true" } }));
    expect(await failure(() => table.append([{ wide: 1, list: [] }]))).toMatchObject(naming(key));
  });
});

test("those without bearing change nothing that is written, whatever they hold", async () => {
  const written = async (properties: Properties) => {
    const files = [[1, 2, 3].map((id) => ({ id }))];
    const { table, location, tuples } = await tableWith("iceberg", "id INT", {
      lake,
      properties,
      formatVersion: 2,
      files,
    });
    await table.update({ set: { id: 4 }, where: "id = 1" });
    await table.compact();
    const names = await listFiles(location);
    const data = names.filter((name) => name.startsWith("data/") && !name.includes("deletes"));
    return {
      names: names.map((name) => name.replace(/[\da-f]{8}-[\da-f-]{27}|(?<=snap-)\d+/g, "")).sort(),
      data: (await Promise.all(data.map((name) => readFile(join(location, name), "hex")))).sort(),
      rows: await tuples(),
    };
  };
  const junk = Object.fromEntries(IDLE.map((key) => [key.replace(/\.$/, ".id"), "junk"]));
  expect(await written(junk)).toEqual(await written({}));
});

describe("a change of schema", () => {
  const named = (id: number | undefined, names: string, ...fields: object[]) => ({
    "field-id": id,
    names: names.split(" ").filter(Boolean),
    ...(fields.length > 0 && { fields }),
  });

  test("keeps the name mapping in step", async () => {
    const { table, location, run } = await tableWith("iceberg", "id INT, a INT, gone INT, s STRUCT(x INT)", {
      lake,
    });
    const mapping = async () => JSON.parse((await table.describe()).properties[MAPPING]!);
    await table.alter({ addColumns: "spare INT" });
    expect((await table.describe()).properties).not.toHaveProperty([MAPPING]);
    const { fields } = parseMetadata(
      JSON.parse(await readFile(join(location, "metadata/v2.metadata.json"), "utf8")),
    ).currentSchema;
    expect(fields.map(({ id }) => id)).toEqual([1, 2, 3, 4, 6]);
    const first = [
      named(1, "id key"),
      named(2, "a"),
      named(3, "gone"),
      named(4, "s", named(5, "x")),
      named(undefined, "extra"),
    ];
    await table.alter({ setProperties: { [MAPPING]: JSON.stringify(first) } });
    await table.alter({ renameColumns: { a: "b", "s.x": "y" }, dropColumns: ["gone"] });
    await run("ALTER TABLE t ADD COLUMNS (a INT, s.z INT)");
    await table.alter({ renameColumns: { b: "key" } });
    await table.append(sql`SELECT 1 AS id, MAP {'k': [{n: 1}]} AS extra`, { evolveSchema: true });
    expect(await mapping()).toEqual([
      named(1, "id"),
      named(2, "b key"),
      named(3, "gone"),
      named(4, "s", named(5, "x y"), named(expect.toBeOneOf([7, 8]), "z")),
      named(undefined, ""),
      named(expect.toBeOneOf([7, 8]), "a"),
      named(
        expect.any(Number),
        "extra",
        named(expect.any(Number), "key"),
        named(
          expect.any(Number),
          "value",
          named(expect.any(Number), "element", named(expect.any(Number), "n")),
        ),
      ),
    ]);
  });

  test("takes a column's properties along", async () => {
    const prefixes = ICEBERG_PROPERTY_NAMES.filter((key) => key.endsWith("."));
    const valueOf = (prefix: string) =>
      prefix.includes("metrics") ? "full" : prefix.includes("fpp") ? "0.1" : "true";
    const forColumns = (...columns: string[]) =>
      Object.fromEntries(
        prefixes.flatMap((prefix) => columns.map((column) => [prefix + column, valueOf(prefix)])),
      );
    const { table } = await tableWith("iceberg", "a INT, gone INT, s STRUCT(x INT)", {
      lake,
      properties: forColumns("a", "gone", "s.x"),
    });
    await table.alter({ renameColumns: { a: "b", s: "r" }, dropColumns: ["gone"] });
    const left = Object.entries((await table.describe()).properties).filter(([key]) =>
      key.includes(".column."),
    );
    expect(Object.fromEntries(left)).toEqual(forColumns("b", "r.x"));
  });
});
