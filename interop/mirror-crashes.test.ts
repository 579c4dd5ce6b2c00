// Under pgbench, with kills and restarts of the server, every table must end as its source does.
import { afterAll, expect, test } from "vitest";
import { tempFolder } from "../test/support/lake.js";
import { eventually, SourceDatabase } from "./harness/mirror.js";
import { expectPgbenchTables, initializePgbench, killAtRandom, startPgbench } from "./harness/pgbench.js";
import { FORMATS } from "./harness/shared-table.js";
import { startPostgres } from "./servers/postgres.js";

const server = await startPostgres();
afterAll(() => server.stop());

test("killed 20 times in each format, with PostgreSQL shut down once and crashed once", async () => {
  const [source, folder] = [await SourceDatabase.create("SELECT", server.uri), await tempFolder()];
  await initializePgbench(source, { hasKeys: false });
  const mirrors = FORMATS.map((format) => source.mirror(format, { keyless: "append" }));
  let stopWriting = startPgbench(source, folder, 100);
  const restarts = async (kills: number) => {
    if (kills !== 7 && kills !== 14) return;
    await server.restart(kills === 7 ? "SIGINT" : "SIGQUIT");
    stopWriting = startPgbench(source, folder, 100);
  };
  await Promise.all(
    mirrors.map(({ into, format }, index) =>
      killAtRandom(
        [source.uri, "--into", into, "--format", format, "--keyless", "append"],
        index === 0 ? restarts : undefined,
      ),
    ),
  );
  stopWriting();
  await eventually(async () =>
    expect(await source.run("SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'")).toEqual([]),
  );
  for (const mirror of mirrors) {
    // The kills must have hit a job that was getting on.
    expect((await (await mirror.open("public.pgbench_history")).history()).length).toBeGreaterThan(10);
    await mirror.sync();
    await expectPgbenchTables(source, mirror);
  }
});

test("it connects again by itself, and does not keep the server from shutting down", async () => {
  const source = await SourceDatabase.create("CREATE TABLE t (id int PRIMARY KEY)", server.uri);
  const mirror = source.mirror("delta");
  await mirror.sync();
  // A change waits for its batch, and is not confirmed, as the server stops.
  const running = mirror.start({ batchTime: "1h" });
  await source.run("INSERT INTO t VALUES (1)");
  await eventually(() => source.expectMirrored(mirror, "t"));
  await source.run("INSERT INTO t VALUES (2)");
  await eventually(() => expect(running.status?.tables[0]?.lagSeconds).toBeGreaterThan(0));
  await server.restart("SIGINT");
  await eventually(() => source.expectMirrored(mirror, "t"));
  expect(mirror.takeWarnings("RECONNECTING")).not.toEqual([]);
});
