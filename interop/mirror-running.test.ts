// Running a mirror of PostgreSQL: what it refuses, what it does to its source, and how it is watched.
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { runInProcess } from "../test/support/cli.js";
import { tempFolder } from "../test/support/lake.js";
import { eventually, SourceDatabase, startCommand } from "./harness/mirror.js";
import { spark } from "./harness/peers.js";
import { FORMATS, lake } from "./harness/shared-table.js";
import { PG_PASSWORD, startPostgres } from "./servers/postgres.js";
import { freePort } from "./servers/process.js";

const TWO_TABLES =
  "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE idle (id int PRIMARY KEY); INSERT INTO t VALUES (1, 0)";

test("what cannot be mirrored is named, and nothing is made on the server", async () => {
  const source =
    await SourceDatabase.create(`CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE bare (id int);
    CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
    CREATE TABLE silent (id int PRIMARY KEY); ALTER TABLE silent REPLICA IDENTITY NOTHING;
    CREATE TABLE computed (id int PRIMARY KEY, x int GENERATED ALWAYS AS (id) STORED); CREATE TABLE cased (id int PRIMARY KEY, "ID" int);
    CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE leaf PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    ALTER TABLE leaf REPLICA IDENTITY NOTHING`);
  const mirror = source.mirror("delta", {
    tables: ["public.*", "Missing"],
    except: ["user"],
    perTable: { fine: { exclude: ["emial"] }, "public.c*": { exclude: ["pasword"] } },
  });
  const { problems } = await mirror.run({ check: true });
  expect(problems).toEqual(
    [
      /^public.Missing matches no table/,
      /^No table of public.c\* has the column "pasword"/,
      /^public.user is in except .*, but there is no such table/,
      /^public.bare has no primary key/,
      /^public.cased would have two columns named "ID"/,
      /^public.computed has the generated column "x".*--exclude public.computed.x/,
      /^public.deferred has no primary key that is not deferrable/,
      /^public.fine has no column "emial"/,
      /^public.parted .* ALTER TABLE public.leaf REPLICA IDENTITY DEFAULT/,
      /^public.silent .* ALTER TABLE public.silent REPLICA IDENTITY DEFAULT/,
      /^public.unlogged is unlogged/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  await expect(mirror.sync()).rejects.toThrow(problems.join("\n"));
  expect([await source.slots(), await source.run("SELECT FROM pg_publication")]).toEqual([[], []]);
});

test("--check names what the server and the role lack, and its advice is enough", async () => {
  const plain = await startPostgres({ settings: ["wal_level=replica", "max_replication_slots=1"] });
  onTestFinished(() => plain.stop());
  const checked = await runInProcess([
    "mirror",
    plain.uri,
    "--into",
    await tempFolder(),
    "--format",
    "delta",
    "--check",
  ]);
  expect(checked).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/wal_level is replica[^]*max_replication_slots is too low/),
  });

  const role = `etl_${process.pid}`;
  const source = await SourceDatabase.create(
    `${TWO_TABLES}; CREATE ROLE ${role} LOGIN PASSWORD 'pw'; ALTER TABLE idle ENABLE ROW LEVEL SECURITY`,
  );
  const mirror = source.mirror("delta", {
    source: source.uri.replace(/\/\/.*@/, `//${role}@`),
    password: "pw",
  });
  const problems = async () => (await mirror.run({ check: true })).problems.join("\n");
  expect(await problems()).toMatch(
    /ALTER ROLE "etl_\d+" REPLICATION[^]*idle has row security[^]*public.t cannot be read/,
  );
  await source.run(`ALTER ROLE ${role} REPLICATION BYPASSRLS; GRANT SELECT ON t, idle TO ${role}`);
  await source.run(
    (await problems()).replace(/^The role may not publish the tables. Have their owner run: /, ""),
  );
  await mirror.sync();
  await source.run("UPDATE t SET n = 1");
  await mirror.sync();
  await source.expectMirrored(mirror, "t");

  const running = mirror.start();
  await eventually(() => expect(running.status?.tables[0]?.state).toBe("following"));
  await source.run(
    `CREATE TABLE later (id int PRIMARY KEY); GRANT SELECT ON later TO ${role}; INSERT INTO later VALUES (1); UPDATE t SET n = 2`,
  );
  await eventually(() => source.expectMirrored(mirror, "t"));
  await source.run(
    mirror
      .takeWarnings("TABLE_LEFT_OUT")
      .join()
      .replace(/^.*Have its owner run: /, ""),
  );
  await eventually(() => source.expectMirrored(mirror, "later"));
});

test("a slot that is not the job's is neither taken over nor dropped", async () => {
  const source = await SourceDatabase.create(TWO_TABLES);
  const [first, second] = [source.mirror("delta"), source.mirror("delta")];
  const [own, foreign] = [first.name, second.name];
  await first.sync({ name: own });
  await source.run(
    `SELECT pg_create_logical_replication_slot('${foreign}', 'pgoutput')`,
    "UPDATE t SET n = 1",
  );
  const slots = await source.slots();
  for (const [name, words] of [
    [foreign, /Another program has a slot/],
    [own, /has a slot, but no table in/],
  ] as const) {
    expect((await second.run({ name, check: true })).problems).toEqual([expect.stringMatching(words)]);
    await expect(second.sync({ name, tables: ["idle"] })).rejects.toThrow(words);
  }
  await expect(second.run({ drop: true })).rejects.toThrow(new RegExp(`as --name: ${own}$`));
  await expect(second.run({ drop: true, name: foreign })).rejects.toThrow(/is no mirror's/);
  expect(await source.slots()).toEqual(slots);
  await first.sync({ name: own });
  await source.expectMirrored(first, "t");
  expect(first.warnings).toEqual([]);
});

test("a renamed table does not bring the column that was left out, and one that gets a key goes on", async () => {
  const source = await SourceDatabase.create(
    "CREATE TABLE users (id int PRIMARY KEY, secret text); CREATE TABLE users_old (id int, secret text); INSERT INTO users VALUES (1, 's')",
  );
  const mirror = source.mirror("delta", {
    keyless: "append",
    perTable: { "users*": { exclude: ["secret"] } },
  });
  const misfit = await mirror.run({ check: true, perTable: { users: { partitionBy: ["nope"] } } });
  expect(misfit.problems).toEqual([expect.stringMatching(/^public.users: .*nope/)]);
  await mirror.sync();
  await source.run(
    "ALTER TABLE users_old ADD PRIMARY KEY (id); INSERT INTO users_old VALUES (1), (2); DELETE FROM users_old WHERE id = 1",
  );
  await mirror.sync();
  expect([
    mirror.takeWarnings("STILL_APPENDING").length,
    (await mirror.rows("public.users_old")).length,
  ]).toEqual([1, 2]);
  await mirror.sync({ recopy: ["users_old"] });
  expect(await mirror.rows("public.users_old")).toEqual([{ id: 2 }]);

  await source.run("ALTER TABLE users RENAME TO accounts");
  await expect(mirror.sync()).rejects.toThrow(/public.accounts would get the column "secret"/);
  await mirror.sync({ perTable: { "*": { exclude: ["secret"] } } });
  expect(await mirror.rows("public.accounts")).toEqual([{ id: 1 }]);
});

describe.each(FORMATS)("%s", (format) => {
  test("a table that has missed changes stops the job, until it is copied again", async () => {
    const source = await SourceDatabase.create(TWO_TABLES);
    const mirror = source.mirror(format);
    const { name } = await mirror.sync();
    const change = async () => {
      await source.run("UPDATE t SET n = n + 1");
      await mirror.sync();
    };
    const expectStop = async (pattern: RegExp, recopy: string) => {
      await expect(mirror.sync()).rejects.toMatchObject({
        code: "CHANGES_LOST",
        message: expect.stringMatching(pattern),
      });
      await mirror.sync({ recopy: [recopy] });
      await source.expectMirrored(mirror, "t");
    };
    const table = await mirror.open("public.t");
    const newest = async () => (await table.history({ limit: 1 }))[0]!;

    let before = await newest();
    await change();
    await table.restore({ version: before.version });
    await expectStop(/t is behind the slot, as after a restore/, "t");

    await change();
    before = await newest();
    await change();
    const sparkName = mirror.sparkName("public.t");
    await spark(
      format === "delta"
        ? `RESTORE ${sparkName} VERSION AS OF ${before.version}`
        : `CALL iceberg.system.rollback_to_snapshot('${sparkName}', ${before.snapshotId})`,
    );
    await expectStop(/t is behind the slot/, "t");

    await source.run("UPDATE t SET n = -1", `SELECT pg_drop_replication_slot('${name}')`);
    await expect(mirror.sync({ recopy: ["t"] })).rejects.toThrow(/slot \w+ is gone/);
    await source.run(`SELECT pg_create_logical_replication_slot('${name}', 'pgoutput')`);
    await expectStop(/was made again/, "*");
  });
});

test("a table that is put back from a backup, or is not the job's, stops it too", async () => {
  const source = await SourceDatabase.create(TWO_TABLES);
  const [mirror, backup] = [source.mirror("delta"), await tempFolder()];
  const args = ["mirror", source.uri, "--into", mirror.into, "--format", "delta", "--once"];
  const folder = join(mirror.into, "public", "t");
  await lake.createTable(folder, { format: "delta", from: [{ mine: 1 }] });
  expect((await runInProcess(args)).stderr).toMatch(/t is not a mirror's table/);
  expect((await runInProcess([...args, "--recopy", "t"])).stdout).toMatch(/public.t +1 +0 +1?0? /);
  cpSync(folder, backup, { recursive: true });
  await source.run("UPDATE t SET n = 1");
  await runInProcess(args);
  rmSync(folder, { recursive: true });
  cpSync(backup, folder, { recursive: true });
  expect(await runInProcess(args)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/t is behind the slot/),
  });
  expect((await runInProcess([...args, "--name", "other"])).stderr).toMatch(/belongs to the job lakemerge_m/);
});

test("the slot moves on while the tables are idle, with no commit to them, and --drop removes it", async () => {
  const source = await SourceDatabase.create(`${TWO_TABLES}; CREATE TABLE busy (v text)`);
  const mirror = source.mirror("iceberg", { except: ["busy"] });
  await mirror.sync();
  const history = await (await mirror.open("public.t")).history();
  const [{ position }] = (await source.run(
    "INSERT INTO busy SELECT md5(n::text) FROM generate_series(1, 20000) n",
    "SELECT (pg_current_wal_lsn() - '0/0')::float8 AS position",
  )) as [{ position: number }];
  const running = mirror.start({ slotWarning: "1MB" });
  await eventually(async () => expect((await source.slots())[0]?.confirmed).toBeGreaterThanOrEqual(position));
  expect(mirror.takeWarnings("SLOT_BEHIND")).toEqual([expect.stringMatching(/holds back \d+ MB/)]);
  expect(await (await mirror.open("public.t")).history()).toEqual(history);
  await expect(mirror.run({ drop: true })).rejects.toThrow(/is running/);
  await running.stop();
  await mirror.run({ drop: true });
  expect([await source.slots(), await source.run("SELECT FROM pg_publication")]).toEqual([[], []]);
});

test.each(FORMATS)("%s: the tables are compacted and vacuumed unasked", async (format) => {
  const source = await SourceDatabase.create(TWO_TABLES);
  const mirror = source.mirror(format, { retain: "1s", tables: ["t"] });
  await mirror.sync();
  const [table, session] = [await mirror.open("public.t"), await source.session()];
  const running = mirror.start({ batchTime: "0" });
  let id = 1;
  await eventually(async () => {
    await session.query(`INSERT INTO t VALUES (${++id})`);
    expect((await table.history({ limit: 1 }))[0]?.version).toBeGreaterThan(52);
  });
  await running.stop();
  expect((await table.describe()).files).toBeLessThan(20);
  await expect(table.scan({ version: 2 }).next()).rejects.toThrow(/version 2/i);
  expect(mirror.warnings).toEqual([]);
});

test.each(FORMATS)("--verify takes %s's newest columns, and counts what only appends", async (format) => {
  const source = await SourceDatabase.create(
    `${TWO_TABLES}; CREATE TABLE log (n int); INSERT INTO log VALUES (1), (2)`,
  );
  const mirror = source.mirror(format, { keyless: "append" });
  await mirror.sync();
  await source.run(
    "ALTER TABLE t ADD COLUMN c int",
    "ALTER TABLE t RENAME n TO m",
    "DELETE FROM log WHERE n = 1",
  );
  await mirror.sync();
  const { problems, tables } = await mirror.run({ verify: true });
  expect(problems).toEqual([]);
  expect(tables.find((table) => table.source === "public.log")?.checksums?.surplusRows).toBe(1);
});

test("a bare numeric is text with a warning, or the DECIMAL that it is given, which never rounds", async () => {
  const source = await SourceDatabase.create(
    "CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 99.5000), (2, 333), (3, NULL)",
  );
  const mirror = source.mirror("delta");
  await mirror.sync();
  expect(mirror.takeWarnings("NUMBERS_AS_TEXT")).toEqual([expect.stringContaining("as text: n.")]);
  const typed = (schema: string) => mirror.sync({ perTable: { t: { schema } } });
  await expect(typed("id DECIMAL(9,2)")).rejects.toThrow(/only makes a bare numeric a DECIMAL/);
  await typed("n DECIMAL(9,2)");
  expect(await mirror.rows("public.t", "SELECT max(n) AS n FROM t")).toEqual([{ n: "333.00" }]);
  await source.run("INSERT INTO t VALUES (4, 0.125)");
  await expect(typed("n DECIMAL(9,2)")).rejects.toThrow(/"n" holds 0.125/);
  await source.run("DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (5, 1e9)");
  await expect(typed("n DECIMAL(10,3)")).rejects.toThrow(/"n" holds 1000000000/);
  await typed("n DECIMAL(20,3)");
  expect(await mirror.sparkRows("public.t", "CAST(sum(n) AS STRING) AS n")).toEqual([
    { n: "1000000432.500" },
  ]);
});

test("--verify finds a wrong row, and none while the source is being written", async () => {
  const source = await SourceDatabase.create(
    `${TWO_TABLES}; INSERT INTO t SELECT n, n FROM generate_series(2, 500) n`,
  );
  const mirror = source.mirror("iceberg");
  await mirror.sync();
  const running = mirror.start();
  let isWriting = true;
  const writing = (async () => {
    for (const session = await source.session(); isWriting;)
      await session.query("UPDATE t SET n = n + 1 WHERE id = (SELECT 10 + (random() * 40)::int)");
  })();
  await eventually(() => expect(running.status?.state).toBe("running"));
  const { problems, tables } = await mirror.run({ verify: true });
  await (await mirror.open("public.t")).update({ set: { n: 0 }, where: "id = 500" });
  const tampered = await runInProcess([
    "mirror",
    source.uri,
    "--into",
    mirror.into,
    "--format",
    "iceberg",
    "--verify",
  ]);
  isWriting = false;
  await writing;
  expect(problems).toEqual([]);
  expect(tables[1]?.checksums?.source.rows).toBeGreaterThanOrEqual(459);
  expect(tampered).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error MIRROR_DIFFERS: public.t differs/),
  });
});

test("a job of the config file logs JSON, serves metrics, has a standby, and shows no password", async () => {
  const source = await SourceDatabase.create(TWO_TABLES);
  const [mirror, config, port] = [
    source.mirror("delta"),
    join(await tempFolder(), "config.json"),
    await freePort(),
  ];
  writeFileSync(
    config,
    JSON.stringify({
      mirrors: {
        shop: {
          source: source.uri,
          into: mirror.into,
          format: "delta",
          name: mirror.name,
          batchTime: "100ms",
        },
      },
    }),
  );
  const args = ["shop", "--config", config, "--json"];
  const first = startCommand([...args, "--metrics", String(port)]);
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);
  await eventually(async () =>
    expect(await (await get("/metrics")).text()).toContain(
      `lakemerge_mirror_rows_total{mirror="${mirror.name}",table="public.t"} 1\n`,
    ),
  );
  expect((await get("/health")).status).toBe(200);

  const second = startCommand(args);
  await eventually(() => expect(second.output.stdout).toContain("STANDING_BY"));
  await source.run("UPDATE t SET n = 1");
  // It returns once the running copy has caught up.
  await mirror.sync({ name: mirror.name });
  await source.expectMirrored(mirror, "t");
  expect(await first.stop("SIGTERM")).toBe(0);
  await source.run("UPDATE t SET n = 2");
  await eventually(() => source.expectMirrored(mirror, "t"));
  const lines = first.output.stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.at(-1).tables[1]).toMatchObject({
    source: "public.t",
    rows: 2,
    inserted: 1,
    updated: 1,
    lagSeconds: expect.any(Number),
  });

  const refused = await runInProcess([
    "mirror",
    source.uri.replace(PG_PASSWORD, "wrong-secret"),
    "--into",
    mirror.into,
    "--format",
    "delta",
  ]);
  expect(refused.stderr).toMatch(/^error ACCESS_DENIED/);
  expect(JSON.stringify([first.output, second.output, refused])).not.toMatch(/-secret/);
});
