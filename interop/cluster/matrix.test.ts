// Twin tables get the same statements, one in this process and one on Spark's executors.
import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { storeOfTable } from "../../src/api/arguments.js";
import { type CreateTableOptions, sql, type Table, type WriteOptions } from "../../src/index.js";
import { APPENDS, EARLIER_WRITES, SHAPES } from "../../test/support/clause-shapes.js";
import { Lines } from "../../test/support/effects.js";
import { execute, SCHEMA } from "../../test/support/random-statements.js";
import { collect, countsOf } from "../../test/support/tables.js";
import { IS_EXHAUSTIVE } from "../../test/support/turns.js";
import { readWithDeltaRs, request, spark } from "../harness/peers.js";
import { freshName, peerRowsAt, remoteLake, servers } from "../harness/places.js";
import { byId } from "../harness/shared-table.js";
import {
  cluster,
  createOn,
  eventually,
  executor,
  filesOf,
  lake,
  sparkLogs,
  type Store,
  workers,
} from "./cluster.js";

const lines = new Lines<Record<"a" | "b" | "v" | "p", unknown>>(["a", "b", "v", "p"]);
const TRACKED = { "delta.enableRowTracking": "true" };

const LAYOUTS: { name: string; store: Store; options: CreateTableOptions }[] = [
  { name: "Iceberg v3", store: "disk", options: { format: "iceberg" } },
  { name: "Iceberg v2", store: "disk", options: { format: "iceberg", formatVersion: 2 } },
  { name: "Delta", store: "disk", options: { format: "delta", changeFeed: true, properties: TRACKED } },
  { name: "Iceberg v2", store: "MinIO", options: { format: "iceberg", formatVersion: 2 } },
  { name: "Delta", store: "MinIO", options: { format: "delta", changeFeed: true } },
];

const sparkName = ({ format, location }: Table) =>
  format === "delta" ? `delta.\`${location}\`` : `iceberg.iceberg.${location.split("/").at(-1)}`;

function readByPeer(table: Table) {
  const { format, location } = table;
  // A new Spark needs half a minute of CPU time before it has read its first Delta table.
  if (location.startsWith("/") && (format === "iceberg" || IS_EXHAUSTIVE))
    return spark(`SELECT * FROM ${sparkName(table)}`);
  return location.startsWith("/") ? readWithDeltaRs(location) : peerRowsAt(location, format);
}

async function filled(store: Store, options: CreateTableOptions) {
  const t = await createOn(store, { ...options, schema: SCHEMA, partitionBy: ["p"] });
  for (const rows of APPENDS) await t.append(rows);
  for (const [text, mode] of EARLIER_WRITES) await lake.execute(text, { tables: { t }, mode });
  return t;
}

async function stateOf(t: Table, from: number) {
  const rows = await lake.query("FROM t", { tables: { t } });
  return { rows: lines.rows(rows), feed: lines.feed(await collect(t.changes({ from }))) };
}

async function rowIdsOf(t: Table) {
  return new Set((await lake.query("SELECT _row_id AS id FROM t", { tables: { t } })).map(({ id }) => id));
}

/** Spark's own count of the delete files in the manifests, and ours of those that apply to a live file. */
async function expectNoSupersededDeletes(t: Table) {
  const { files } = await (await storeOfTable.get(t)!.snapshot()).listFiles();
  const masked = files.filter((file) => file.vector ?? file.deleteFiles.length > 0);
  const listed = await spark(`SELECT referenced_data_file AS file FROM ${sparkName(t)}.delete_files`);
  expect(listed.map(({ file }) => file).sort()).toEqual(masked.map(({ path }) => path).sort());
}

test.for(LAYOUTS.map((layout, index) => ({ ...layout, index })))(
  "$name on $store gives the same rows, counts and change feed",
  async ({ store, options, index }) => {
    const [here, there] = [await filled(store, options), await filled(store, options)];
    const { version: start } = await there.describe();
    const tracksRows =
      options.properties === TRACKED || (options.format === "iceberg" && !options.formatVersion);
    // Each shape runs on one layout, and the one with every kind of clause on all.
    const shapes = SHAPES.filter(
      ({ name }, at) => at % LAYOUTS.length === index || name === "every kind of clause",
    );
    for (const [turn, shape] of shapes.entries()) {
      const mode = (turn + index) % 3 === 2 ? "copy-on-write" : "merge-on-read";
      const run = async (t: Table, given: WriteOptions) => {
        const [from, idsBefore] = [
          (await t.describe()).version + 1,
          tracksRows ? await rowIdsOf(t) : undefined,
        ];
        const result = await (shape.call?.(t, given) ?? execute(lake, t, shape.statement, given));
        const keptIds = idsBefore && [...(await rowIdsOf(t))].filter((id) => idsBefore.has(id)).length;
        const { copied, filesRemoved, deletionVectorsWritten, filesScanned } = result;
        const files = { filesRemoved, deletionVectorsWritten, filesScanned };
        return { ...countsOf(result), copied, keptIds, ...files, ...(await stateOf(t, from)) };
      };
      const started = workers().length;
      const [local, remote] = [await run(here, { mode }), await run(there, { mode, executor })];
      expect(remote, `${shape.name}, ${mode}`).toEqual(local);
      expect(workers().length).toBeGreaterThan(started);
      expect(lines.rows(await readByPeer(there))).toEqual(local.rows);
      if (options.format === "iceberg" && store === "disk") await expectNoSupersededDeletes(there);
      for (const t of [here, there]) await t.restore({ version: start });
    }
    // On a busy machine, a speculative twin may still be at work.
    await eventually(async () =>
      (await filesOf(there)).filter((name) => name.includes(".lakemerge-")),
    ).toEqual([]);
  },
);

test.for([LAYOUTS[1]!, LAYOUTS[4]!])(
  "$name on $store is compacted, beside a writer that deletes",
  async ({ store, options }) => {
    const t = await filled(store, options);
    const rowsNow = async () => lines.rows(await lake.query("FROM t", { tables: { t } }));
    let racing: Promise<string[]> | undefined;
    const result = await t.compact({
      executor,
      purge: true,
      onProgress: () => void (racing ??= t.delete({ where: "v = 7" }).then(rowsNow)),
    });
    expect(result).toMatchObject({ filesAdded: 3, filesSkipped: 0 });
    expect((await t.describe()).deletedRows).toBeGreaterThan(0);
    expect(lines.rows(await readByPeer(t))).toEqual(await racing);
  },
);

test("tables on Azure and GCS are written in a session that the address names, and that stays", async () => {
  const session = randomUUID();
  // As the executors do, by STORAGE_EMULATOR_HOST.
  vi.stubEnv("STORAGE_EMULATOR_HOST", servers.gcs);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const store of ["fake-gcs-server", "Azurite"] as const) {
    const t = await createOn(store, { format: "delta", from: [1, 2].map((id) => ({ id, n: 0 })) });
    const [own, started] = [await remoteLake({ gcs: {} }), workers().length];
    const address = `${executor};session_id=${session};user_agent=nightly`;
    await own.execute(`UPDATE '${t.location}' SET n = 1 WHERE id = 2`, { executor: address });
    await own.close();
    expect(workers().length).toBeGreaterThan(started);
    expect(byId(await readByPeer(t)).map(({ n }) => Number(n))).toEqual([0, 1]);
  }
  const ofSession = (kind: string) =>
    sparkLogs()
      .split("\n")
      .filter((line) => line.includes(kind) && line.includes(session));
  expect([ofSession("ConnectSessionStarted").length, ofSession("ConnectSessionClosed")]).toEqual([1, []]);
});

test("a table in a REST catalog takes a subquery, parameters, now() and a new column", async () => {
  const t = await lake
    .catalog("rest")
    .createTable(`cluster.${freshName()}`, { schema: "id INT, seen TIMESTAMPTZ" });
  for (const id of [1, 2]) await t.append([{ id, seen: null }]);
  const result = await lake.execute(
    sql`MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT range::INT AS id, now() AS seen, 'new' AS note FROM range(1, 4)) s ON t.id = s.id
      WHEN MATCHED AND t.id IN (SELECT id FROM wanted) THEN UPDATE SET seen = now(), note = ${"it's"}
      WHEN NOT MATCHED THEN INSERT *`,
    { tables: { t, wanted: [{ id: 2 }] }, executor },
  );
  expect(countsOf(result)).toEqual({ inserted: 1, updated: 1, deleted: 0 });
  expect(
    await lake.query("SELECT id, note, seen = max(seen) OVER () AS same FROM t ORDER BY id", {
      tables: { t },
    }),
  ).toEqual([
    { id: 1, note: null, same: null },
    { id: 2, note: "it's", same: true },
    { id: 3, note: "new", same: true },
  ]);
});

test("a large source is sent in parts, and inserted with identity values that have no gap", async () => {
  const t = await createOn("disk", {
    format: "delta",
    schema: "n BIGINT GENERATED ALWAYS AS IDENTITY, id BIGINT, v BIGINT",
  });
  const large = `${cluster.address};task_size=1MB`;
  await t.append(sql`SELECT range AS id, hash(range) >> 1 AS v FROM range(300000)`, { executor: large });
  const result = await t.upsert(sql`SELECT 799999 - range AS id, -1 AS v FROM range(600000)`, {
    key: ["id"],
    executor: large,
  });
  expect(countsOf(result)).toEqual({ inserted: 500_000, updated: 100_000, deleted: 0 });
  const columns = `count(DISTINCT id) AS ids, count(DISTINCT n) AS ns, count(*) AS n, max(n) AS highest,
    count(CASE WHEN v = -1 THEN 1 END) AS changed`;
  expect(
    await (IS_EXHAUSTIVE
      ? spark(`SELECT ${columns} FROM ${sparkName(t)}`)
      : request("deltaRs", { location: t.location, columns })),
  ).toEqual([{ ids: 800_000n, ns: 800_000n, n: 800_000n, highest: 800_000n, changed: 600_000n }]);
});
