// One suite for every storage and catalog. A peer reads what each test leaves.
import pLimit from "p-limit";
import { describe, expect, test } from "vitest";
import { MODES } from "../test/support/features.js";
import { RACE_SCHEMA, raceTimeoutMs, runIncrementRace } from "../test/support/increment-race.js";
import { collect } from "../test/support/tables.js";
import { inTurn, sized } from "../test/support/turns.js";
import type { Forward, Request } from "./harness/faults.js";
import {
  CATALOG_PLACES,
  CONNECT,
  NESSIE_PLACE,
  OTHER_CLOUD_PLACES,
  proxyTo,
  CATALOGS,
  type Place,
  PlacedTable,
  remoteLake,
  S3_PLACES,
  UNITY_PLACE,
} from "./harness/places.js";
import { byId } from "./harness/shared-table.js";

const RACE = {
  writers: sized(5, 16),
  increments: Number(process.env.LAKEMERGE_REMOTE_INCREMENTS ?? 2),
  killed: Number(process.env.LAKEMERGE_REMOTE_KILLED ?? sized(2, 4)),
  options: CONNECT,
};

const SCHEMA = "id BIGINT NOT NULL, name VARCHAR, region VARCHAR";
const row = (id: number, name = `n${id}`) => ({ id: BigInt(id), name, region: id % 2 ? "odd" : "e/v en" });
const rows = (...ids: number[]) => ids.map((id) => row(id));

const PLACES: readonly Place[] = [
  ...S3_PLACES,
  ...CATALOG_PLACES,
  // The other two pairs of a cloud and a format are those of `commit-faults.test.ts`.
  ...inTurn(OTHER_CLOUD_PLACES.slice(0, 2), 1),
  ...inTurn(OTHER_CLOUD_PLACES.slice(2), 1),
  UNITY_PLACE,
  NESSIE_PLACE,
];

/** The open-source server takes two tables of one name if it is asked for both at once. */
async function unityCreatingInTurn() {
  const [proxy, inLine] = [await proxyTo(CATALOGS.main.uri), pLimit(1)];
  proxy.intercept(({ url }: Request, forward: Forward) =>
    /\/(tables|schemas)$/.test(url) ? inLine(() => forward()) : forward(),
  );
  return { catalogs: { main: { ...CATALOGS.main, uri: proxy.url } } };
}

describe.each(PLACES)("$label", (place) => {
  const race = place === UNITY_PLACE ? { ...RACE, writers: Math.max(8, RACE.writers) } : RACE;

  async function filled(options = {}) {
    const [lake, placed] = [await remoteLake(), new PlacedTable(place)];
    const table = await placed.create(lake, {
      schema: SCHEMA,
      from: rows(1, 2, 3, 4),
      changeFeed: true,
      ...options,
    });
    const expectRows = async (expected: object[]) => {
      expect(byId(await collect((await placed.open(await remoteLake())).scan()))).toEqual(expected);
      expect(await placed.peerRows()).toEqual(expected);
    };
    return { lake, placed, table, expectRows };
  }

  test.each(inTurn(MODES, PLACES.indexOf(place)))("takes every kind of write: %s", async (mode) => {
    const { lake, placed, table, expectRows } = await filled({ partitionBy: ["region"] });
    await table.upsert([row(1, "one"), row(5)], { key: ["id"], mode });
    await table.update({ set: { name: "two" }, where: "id = 2", mode });
    await table.delete({ where: "id = 3", mode });
    await lake.execute(
      `MERGE INTO ${placed.sql} t USING (SELECT id + 1 AS id, name, 'e/v en' AS region FROM ${placed.sql} WHERE id = 5) s
       ON t.id = s.id WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE AND t.id = 4 THEN DELETE`,
      { mode },
    );
    await expectRows([row(1, "one"), row(2, "two"), row(5), row(6, "n5")]);
    await table.overwrite(rows(7), { where: "region = 'odd'", mode });
    await expectRows([row(2, "two"), row(6, "n5"), row(7)]);

    if (place === NESSIE_PLACE) {
      await expect(lake.query(`FROM ${placed.sql} VERSION AS OF 1`)).rejects.toMatchObject({
        code: "VERSION_NOT_FOUND",
      });
      return;
    }
    expect(byId(await lake.query(`FROM ${placed.sql} VERSION AS OF 1`))).toEqual(rows(1, 2, 3, 4));
    expect((await table.history()).map(({ version }) => version).slice(0, 6)).toEqual([6, 5, 4, 3, 2, 1]);
    expect(await table.describe()).toMatchObject({ rows: 3, version: 6 });
    const changes = await collect(table.changes({ from: 3, to: 4 }));
    expect(changes.map(({ _change_type, id, name }) => [_change_type, id, name])).toEqual([
      ["update_preimage", 2n, "n2"],
      ["update_postimage", 2n, "two"],
      ["delete", 3n, "n3"],
    ]);
  });

  test("evolves its schema and properties", async () => {
    const { lake, placed, table, expectRows } = await filled();
    await table.upsert([{ ...row(1), score: 1.5 }], { key: ["id"], evolveSchema: true });
    await lake.execute(`ALTER TABLE ${placed.sql} ADD COLUMN note VARCHAR`);
    await table.alter({ setProperties: { team: "a", tier: "b" } });
    await table.alter({ unsetProperties: ["team"] });
    await table.update({ set: { note: "x" }, where: "id = 2" });
    const { properties } = await table.describe();
    expect([properties.team, properties.tier]).toEqual([undefined, "b"]);
    await expectRows(
      rows(1, 2, 3, 4).map((old) => ({
        ...old,
        score: old.id === 1n ? 1.5 : null,
        note: old.id === 2n ? "x" : null,
      })),
    );
  });

  test("rebases, repairs, fails when asked to, and skips a replay", async () => {
    const { lake, placed, table, expectRows } = await filled();
    const stage = (id: number, options = {}) =>
      lake.stage(`UPDATE ${placed.sql} SET name = name || '!' WHERE id = ${id}`, options);
    const txn = { appId: "job", version: 1 };
    const staged = [
      await stage(1),
      await stage(2),
      await stage(2, { onConflict: "fail" }),
      await stage(3, { txn }),
    ];
    await table.update({ set: { name: "won" }, where: "id = 2", txn });
    const outcomes = [];
    for (const write of staged) outcomes.push(await write.commit().catch((error: unknown) => error));
    expect(outcomes).toMatchObject([
      { resolution: "rebased" },
      { resolution: "repaired" },
      { code: "ROW_CONFLICT" },
      { skipped: true },
    ]);
    await expectRows([row(1, "n1!"), row(2, "won!"), row(3), row(4)]);
  });

  test("takes a stream, and is restored, compacted and vacuumed", async () => {
    const { table, expectRows } = await filled();
    const events = [row(1, "one"), row(5), row(2, "two")].map((event, offset) => ({ ...event, offset }));
    await table.upsertStream(events, { key: ["id"], appId: "job", offset: "offset", batchSize: 2 });
    if (place === NESSIE_PLACE) {
      expect(await table.compact()).toMatchObject({ filesAdded: 1 });
      expect(await table.offsets("job")).toEqual({ 0: 2n });
      expect(await table.vacuum({ retain: "0" })).toMatchObject({
        filesDeleted: 0,
        leftovers: [{ kind: "catalogFiles" }],
      });
      return expectRows([row(1, "one"), row(2, "two"), ...rows(3, 4, 5)]);
    }
    await table.restore({ version: 2 });
    expect(await table.offsets("job")).toEqual({ 0: 1n });
    expect(await table.compact()).toMatchObject({ filesRemoved: 2, filesAdded: 1, purged: 1 });
    const { filesDeleted, leftovers } = await table.vacuum({ retain: "0", orphanGrace: "0" });
    expect([filesDeleted > 3, leftovers]).toEqual([true, []]);
    await expectRows([row(1, "one"), ...rows(2, 3, 4, 5)]);
  });

  test("is created once by racing writers", async () => {
    const placed = new PlacedTable(place);
    const options = place === UNITY_PLACE ? await unityCreatingInTurn() : {};
    const lakes = await Promise.all([remoteLake(options), remoteLake(options), remoteLake(options)]);
    await expect(placed.open(lakes[0])).rejects.toMatchObject({ code: "TABLE_NOT_FOUND" });
    await Promise.all(
      lakes.map((lake) => placed.create(lake, { schema: SCHEMA, from: rows(1), ifNotExists: true })),
    );
    await expect(placed.create(lakes[0], { schema: SCHEMA })).rejects.toMatchObject({ code: "TABLE_EXISTS" });
    expect(await placed.peerRows()).toEqual(rows(1));
  });

  test(
    `gives exact sums to ${race.writers} processes making ${race.increments} increments each`,
    { timeout: raceTimeoutMs(race) },
    async () => {
      const placed = new PlacedTable(place);
      const sums = await runIncrementRace(
        await placed.create(await remoteLake(), { schema: RACE_SCHEMA }),
        race,
      );
      expect(await placed.peerRows()).toEqual(sums);
    },
  );
});
