// A peer's writers race on one file of one table, each with the peer's own retries.
import { mkdirSync } from "node:fs";
import path from "node:path";
import { rowsAfter, slotRows, slotsOf } from "../contention.js";
import { checkTable, expectedChecksum } from "../support/checksum.js";
import { copyToParquet, withDuckDB } from "../support/duckdb.js";
import { prepareTables, restoreTable } from "../support/tables.js";
import { register } from "./catalog.js";
import { startPeer } from "./run-peer.js";

/** More than any peer gets through. */
const MOST_STATEMENTS = 1000;
const STATEMENT = { kind: "upsert", key: ["id"] };

/** A Parquet file for each slot. */
export async function slotFiles(orders, scratch) {
  const folder = path.join(scratch, "slots");
  mkdirSync(folder);
  const slots = Array.from({ length: Math.min(MOST_STATEMENTS, slotsOf(orders)) }, (_, slot) => slot);
  const files = slots.map((slot) => path.join(folder, `${slot}.parquet`));
  await withDuckDB(async (duckdb) => {
    for (const slot of slots) await duckdb.run(copyToParquet(slotRows(orders, [slot]), files[slot]));
  });
  return files;
}

async function race(process, peer, { orders, location, catalog, files }, { writers, isShared, seconds }) {
  restoreTable(location);
  const entry = peer.usesCatalog ? await register(catalog.uri, location) : undefined;
  const sources = isShared ? files.map(() => files[0]) : files;
  const job = { location, name: entry?.name, statement: STATEMENT, sources, writers, seconds };
  const [{ committed, failed, elapsedMs }] = await process.request("race", job);
  const slots = isShared ? committed.slice(0, 1).map(() => 0) : committed;
  const isRight = await checkTable(
    (await entry?.metadataFile()) ?? location,
    await expectedChecksum(rowsAfter(orders, slots)),
  ).then(
    () => true,
    (error) => {
      console.error(error.message);
      return false;
    },
  );
  restoreTable(location);
  return { commits: committed.length, failed, elapsedMs, isRight };
}

/** Yields a result for each of the races. */
export async function* racePeer(peer, setting, races) {
  const { [peer.table]: location } = await prepareTables(setting.orders, setting, [peer.table]);
  const { process } = await startPeer(peer, setting);
  try {
    // So that a JVM has compiled what it runs.
    await race(process, peer, { ...setting, location }, { writers: 1, seconds: peer.staysWarm ? 30 : 1 });
    for (const one of races) yield { ...one, ...(await race(process, peer, { ...setting, location }, one)) };
  } finally {
    process.kill();
  }
}
