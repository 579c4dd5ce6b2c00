// A mirror of PostgreSQL: every kind of change and of value, and the ways in which it could lose one.
import { describe, expect, test } from "vitest";
import { eventually, linesOf, SourceDatabase } from "./harness/mirror.js";
import { freshName, sparkWith, remoteLake } from "./harness/places.js";
import { FORMATS } from "./harness/shared-table.js";
import { COLUMNS } from "./samples/postgres-types.js";

const LARGE = (seed: string) => `repeat(${seed}, 4000)`;
const DOCS = `CREATE TABLE docs (id int PRIMARY KEY, n int, a text, b text);
  ALTER TABLE docs ALTER a SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL;
  INSERT INTO docs SELECT n, 0, ${LARGE("'a' || n")}, ${LARGE("'b' || n")} FROM generate_series(1, 6) n`;

/** By type: values, and SQL that prints one in PostgreSQL and in Spark. */
const TYPED: Readonly<Record<string, readonly [values: string[], postgres: string, spark: string]>> = {
  bool: [["t", "f"], "$::text", "string($)"],
  int2: [["-32768"], "$::text", "string($)"],
  int8: [["-9223372036854775808", "9007199254740993"], "$::text", "string($)"],
  oid: [["4294967295"], "$::text", "string($)"],
  float4: [["1.1", "NaN", "-Infinity", "3.1415927"], "$::text", "string($)"],
  float8: [["0.30000000000000004", "NaN", "Infinity"], "$::text", "string($)"],
  "numeric(38,10)": [["-1234567890123456789012345678.0123456789"], "$::text", "string($)"],
  "numeric(3,-2)": [["12300"], "$::text", "string($)"],
  "numeric(2,4)": [["0.0012"], "$::text", "string($)"],
  bytea: [["\\x", "\\x00ff5c0a09", "\\x78"], "upper(encode($, 'hex'))", "hex($)"],
  date: [["0044-03-15 BC", "1582-10-10", "12345-01-01"], "($ - '1970-01-01')::text", "string(unix_date($))"],
  timestamp: [
    ["1900-01-02 03:04:05.678901", "0001-12-31 23:59:59.5 BC"],
    "(extract(epoch FROM $) * 1000000)::int8::text",
    "string(unix_micros(timestamp($)))",
  ],
  timestamptz: [
    ["2020-01-02 03:04:05.678901+05:30", "0100-01-01 00:00:00+00 BC"],
    "(extract(epoch FROM $) * 1000000)::int8::text",
    "string(unix_micros($))",
  ],
  uuid: [["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], "$::text", "$"],
  text: [["", "NULL", "\\N", "\uFEFFa\tb\nc\r\n\\n\\\\ \b\f\v", '"q", {x}', " 🎻 ", "\\."], "$", "$"],
  "char(4)": [["a"], "concat($)", "$"],
  positive: [["7"], "$::text", "string($)"],
};

describe.each(FORMATS)("%s", (format) => {
  test("every built-in type keeps its value, in the copy and in the log, also in arrays", async () => {
    const literal = (text: string, type: string) => `'${text.replaceAll("'", "''")}'::${type}`;
    const textual = COLUMNS.filter(
      ({ type }) =>
        !type.endsWith("[]") &&
        !/^(bool|int\d|oid|float\d|numeric\(.*|bytea|date|timestamp.*|uuid)$/.test(type),
    );
    const columns = [
      ...Object.entries(TYPED).flatMap(([type, [values, postgres, spark]], index) => [
        ...values.map((value, place) => ({
          name: `s${index}_${place}`,
          type,
          value: literal(value, type),
          postgres,
          spark,
        })),
        {
          name: `a${index}`,
          type: `${type}[]`,
          value: `ARRAY[${values.map((value) => literal(value, type)).join(", ")}, NULL]`,
          postgres: `(SELECT coalesce(string_agg(CASE WHEN e IS NULL THEN '-' ELSE ${postgres.replace("$", "e")} END, '|' ORDER BY i), '') FROM unnest($) WITH ORDINALITY u (e, i))`,
          spark: `array_join(transform($, e -> ${spark.replace("$", "e")}), '|', '-')`,
        },
      ]),
      ...[
        ...textual,
        { name: "none", type: "text[]", small: "'{}'", spark: "IF(size($) = 0, '{}', '?')" },
        { name: "grid", type: "int[][]", small: "'{{1,2},{3,4}}'" },
        { name: "boxes", type: "box[]", small: "'{(1,1),(0,0);(2,2),(0,0)}'" },
        { name: "midnight", type: "time", small: "'24:00'" },
        { name: "wide", type: "numeric(50,2)", small: "1e45" },
        { name: "pair", type: "pair", small: `'(1,"a b")'` },
      ].map(({ name, type, small, ...own }) => ({
        name,
        type,
        value: small,
        postgres: "concat($)",
        spark: "spark" in own ? own.spark : "$",
      })),
    ];
    const insert = (id: number) =>
      `INSERT INTO t VALUES (${id}, ${columns.map(({ value }) => value).join(", ")}); INSERT INTO t VALUES (${id + 1})`;
    const source = await SourceDatabase.create(`CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('calm');
      CREATE TYPE pair AS (a int, b text); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
      CREATE TABLE t (id int PRIMARY KEY, ${columns.map(({ name, type }) => `${name} ${type}`).join(", ")}); ${insert(1)}`);
    // The mirror's own settings must win over these.
    const hostile =
      "-c DateStyle=German -c TimeZone=Asia/Tokyo -c extra_float_digits=-3 -c bytea_output=escape -c IntervalStyle=sql_standard";
    const mirror = source.mirror(format, { source: `${source.uri}?options=${encodeURIComponent(hostile)}` });
    await mirror.sync();
    await source.run(insert(3));
    await mirror.sync();
    const printed = (engine: "postgres" | "spark") =>
      `id, ${columns.map((own) => `CASE WHEN ${own.name} IS NOT NULL THEN ${String(own[engine]).replace("$", own.name)} END AS ${own.name}`).join(", ")}`;
    const found = (await mirror.sparkRows("public.t", printed("spark"))).sort(
      (a, b) => Number(a.id) - Number(b.id),
    );
    expect(found).toEqual(await source.run(`SELECT ${printed("postgres")} FROM t ORDER BY id`));
    expect((await mirror.run({ verify: true })).problems).toEqual([]);
    expect(await (await mirror.open("public.t")).describe()).toMatchObject({ key: ["id"], indexBy: ["id"] });
  });

  test.each(["DEFAULT", "FULL"])(
    "unchanged large values, changes of key and TRUNCATE, under REPLICA IDENTITY %s",
    async (identity) => {
      const source = await SourceDatabase.create(`${DOCS}; ALTER TABLE docs REPLICA IDENTITY ${identity}`);
      const mirror = source.mirror(format);
      await mirror.sync();
      await source.run(
        "UPDATE docs SET n = 1 WHERE id = 1",
        // From the lake, over two moves; from an earlier change; from an insert; and two rows that change places.
        "UPDATE docs SET id = 20 WHERE id = 2; UPDATE docs SET id = 200, n = 2 WHERE id = 20",
        `UPDATE docs SET a = ${LARGE("'new'")} WHERE id = 3; UPDATE docs SET id = 30 WHERE id = 3; UPDATE docs SET b = NULL WHERE id = 30`,
        `INSERT INTO docs VALUES (2, 0, ${LARGE("'x'")}, NULL); UPDATE docs SET id = 3 WHERE id = 2`,
        "UPDATE docs SET id = -4 WHERE id = 4; UPDATE docs SET id = 4 WHERE id = 5; UPDATE docs SET id = 5 WHERE id = -4",
        "DELETE FROM docs WHERE id = 6; INSERT INTO docs (id) VALUES (6)",
      );
      await mirror.sync();
      await source.expectMirrored(mirror, "docs", { inSpark: true });
      await source.run("UPDATE docs SET n = 9; TRUNCATE docs; INSERT INTO docs (id) VALUES (1), (77)");
      await mirror.sync();
      await source.expectMirrored(mirror, "docs");
      await source.run("TRUNCATE docs");
      await mirror.sync();
      expect(await mirror.sparkRows("public.docs")).toEqual([]);
      expect(mirror.warnings).toEqual([]);
    },
  );

  test("soft deletes keep a row's last values, and appends only inserts", async () => {
    const source = await SourceDatabase.create(
      `${DOCS}; CREATE TABLE log (line text); INSERT INTO log VALUES (''), (NULL)`,
    );
    const mirror = source.mirror(format, { keyless: "append", perTable: { docs: { mode: "soft-delete" } } });
    const docs = async () =>
      (
        await mirror.rows(
          "public.docs",
          "SELECT concat_ws(' ', id, n, a[:2], _deleted) AS line FROM t ORDER BY id",
        )
      ).map(({ line }) => line);
    await mirror.sync();
    await source.run(
      "UPDATE docs SET n = 1 WHERE id = 1; DELETE FROM docs WHERE id IN (1, 2); UPDATE docs SET id = 30 WHERE id = 3",
      "INSERT INTO docs VALUES (7, 7, 'z'); DELETE FROM docs WHERE id IN (4, 7); INSERT INTO docs VALUES (4, 4)",
      // PostgreSQL would refuse these if they were published.
      "INSERT INTO log VALUES ('a'), ('a'); UPDATE log SET line = 'b'; DELETE FROM log; TRUNCATE log",
    );
    await mirror.sync();
    const flagged = ["1 1 a1 true", "2 0 a2 true", "3 0 a3 true"];
    expect(await docs()).toEqual([
      ...flagged,
      "4 4 false",
      "5 0 a5 false",
      "6 0 a6 false",
      "7 7 z true",
      "30 0 a3 false",
    ]);
    expect(linesOf(await mirror.sparkRows("public.log"))).toEqual(
      linesOf(["", null, "a", "a"].map((line) => ({ line }))),
    );
    expect((await mirror.run({ verify: true })).problems).toEqual([]);

    await source.run("UPDATE docs SET n = 8 WHERE id = 5; TRUNCATE docs; INSERT INTO docs VALUES (6, 6)");
    await mirror.sync();
    const truncated = [...flagged, "4 4 true", "5 8 a5 true", "6 6 false", "7 7 z true", "30 0 a3 true"];
    expect(await docs()).toEqual(truncated);
    // A new copy must not take the flagged rows.
    await source.run("ALTER TABLE docs ALTER n TYPE bigint USING n + 1");
    await mirror.sync();
    expect(await docs()).toEqual(truncated.with(5, "6 7 false"));
    await source.run("ALTER TABLE docs ALTER n TYPE text");
    await expect(mirror.sync()).rejects.toThrow(/public.docs must be copied again.*--recopy public.docs/s);
    await source.run("ALTER TABLE log ADD at int DEFAULT 1");
    await expect(mirror.sync({ recopy: ["docs"] })).rejects.toThrow(/public.log must be copied again/);
    await mirror.sync({ recopy: ["*"] });
    expect([await docs(), await mirror.rows("public.log")]).toEqual([["6 7 false"], []]);
  });
});

test("a commit right after the confirmed one is not lost, nor a slow transaction's early change", async () => {
  const source = await SourceDatabase.create(
    "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)",
  );
  const mirror = source.mirror("delta");
  const { name } = await mirror.sync();
  const [first, second] = [await source.session(), await source.session()];
  await second.query("BEGIN; INSERT INTO t VALUES (2)");
  await first.query("BEGIN; INSERT INTO t VALUES (1)");
  const running = mirror.start();
  await first.query("COMMIT");
  await eventually(() => source.expectMirrored(mirror, "t"));
  await eventually(async () =>
    expect((await source.slots())[0]?.confirmed).toBe(
      Number((await (await mirror.open("lakemerge_mirror")).offsets(name)).slot),
    ),
  );
  await running.stop();
  // Its commit is the very next record of the log.
  await second.query("COMMIT");
  await mirror.sync();
  expect(await mirror.rows("public.t", "FROM t ORDER BY id")).toEqual([{ id: 1 }, { id: 2 }]);
});

test("each commit ends with a transaction, also one that spills, and a table added later gets each change once", async () => {
  const source = await SourceDatabase.create(
    `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE log (n int)`,
  );
  const mirror = source.mirror("iceberg", { keyless: "append", tables: ["t"] });
  await mirror.sync();
  const running = mirror.start({ batchTime: "0" });
  await source.run(
    "INSERT INTO t SELECT n, repeat(md5(n::text), 40) FROM generate_series(1, 60000) n",
    `INSERT INTO t VALUES (0, repeat('x\n', 3000000))`,
  );
  await eventually(async () =>
    expect(await mirror.rows("public.t", "SELECT max(length(v)) AS n FROM t")).toEqual([{ n: 6_000_000n }]),
  );
  await running.stop();
  const history = await (await mirror.open("public.t")).history();
  for (const { metrics } of history) expect(["0", "60000", "60001"]).toContain(metrics["total-records"]);

  let isWriting = true;
  const writing = (async () => {
    for (const session = await source.session(); isWriting;)
      await session.query("INSERT INTO log VALUES (1); UPDATE t SET v = v || '.' WHERE id = 1");
  })();
  await mirror.sync({ tables: ["t", "log"] }).finally(() => (isWriting = false));
  await writing;
  await mirror.sync({ tables: ["t", "log"] });
  await source.expectMirrored(mirror, "log");
  expect((await mirror.run({ verify: true, tables: ["t", "log"] })).problems).toEqual([]);
});

test("a value that its column's type cannot hold stops the job, until the column is text", async () => {
  const values = {
    date: "infinity",
    timestamptz: "-infinity",
    "numeric(5,2)": "NaN",
    "int[]": "{{1},{2}}",
    "text[]": "[0:0]={a}",
    "date[]": "{infinity}",
  };
  const types = Object.keys(values);
  const source =
    await SourceDatabase.create(`CREATE TABLE t (id int PRIMARY KEY, ${types.map((type, index) => `c${index} ${type}`).join(", ")});
    INSERT INTO t VALUES (1, '${Object.values(values).join("', '")}')`);
  const mirror = source.mirror("delta");
  const names = types.map((_, index) => `c${index}`);
  for (const name of names) {
    const perTable = { t: { asText: names.filter((own) => own !== name) } };
    await expect(mirror.sync({ perTable })).rejects.toThrow(`--as-text public.t.${name}`);
  }
  // A job that has never got anywhere leaves nothing on the server.
  expect([await source.slots(), await source.run("SELECT FROM pg_publication")]).toEqual([[], []]);
  await mirror.sync({ perTable: { t: { asText: names } } });
  expect((await mirror.rows("public.t", "SELECT * EXCLUDE (id) FROM t")).map(Object.values)).toEqual([
    Object.values(values),
  ]);
});

test("into a catalog, with a table's own columns, key, partitioning and name", async () => {
  const source = await SourceDatabase.create(`CREATE SCHEMA "Sales";
    CREATE TABLE "Sales"."a/b" (id int PRIMARY KEY, code text NOT NULL UNIQUE, region text, secret text, twice int GENERATED ALWAYS AS (id * 2) STORED);
    ALTER TABLE "Sales"."a/b" REPLICA IDENTITY FULL; INSERT INTO "Sales"."a/b" VALUES (1, 'x', 'north', 's');
    CREATE TABLE plain (id int PRIMARY KEY); INSERT INTO plain VALUES (5)`);
  const [into, lake] = [freshName(), await remoteLake()];
  const perTable = {
    "Sales.*": { key: ["code"], columns: ["id", "code", "region"], partitionBy: ["region"] },
    plain: { into: `${into}.renamed` },
  };
  const job = { source: source.uri, catalog: "rest", into, perTable, once: true };
  await lake.mirror(job);
  await source.run(`UPDATE "Sales"."a/b" SET id = 2, region = 'south'`);
  const { tables } = await lake.mirror(job);
  expect(tables).toMatchObject([
    { table: `rest.${into}.Sales_a_b`, updated: 1 },
    { table: `rest.${into}.renamed` },
  ]);
  expect(await sparkWith("rest", `SELECT * FROM rest.${into}.Sales_a_b`)).toEqual([
    { id: 2, code: "x", region: "south" },
  ]);
  await source.run(`ALTER TABLE "Sales"."a/b" RENAME secret TO shown`);
  const wider = { ...perTable, "Sales.*": { key: ["code"], exclude: ["twice"] } };
  await expect(lake.mirror({ ...job, perTable: wider })).rejects.toThrow(
    /"shown", which was left out under its old name/,
  );
});
