// The memory of one job with many tables, each of which changes in every batch.
import { setTimeout as sleep } from "node:timers/promises";
import { queryPostgres } from "../../interop/servers/postgres.js";
import { median, timed } from "../support/measure.js";
import { count, megabytes, printTable, verdict } from "../support/report.js";
import { runMirror, startMirror } from "./commands.js";

const [TABLES, ROWS, CHANGED] = [200, 10_000, 100];
/** Past every table's first compaction. */
const ROUNDS = 12;
const MAX_BYTES = 1e9;

const forEachTable = (statement) =>
  Array.from({ length: TABLES }, (_, index) => statement(`t${index}`)).join("; ");

export async function manyTables({ uri, folder, formats }) {
  await queryPostgres(
    uri,
    forEachTable(
      (
        name,
      ) => `CREATE TABLE ${name} AS SELECT n AS id, md5(n::text) AS name, 0 AS qty, now() AS at FROM generate_series(1, ${ROWS}) n;
        ALTER TABLE ${name} ADD PRIMARY KEY (id)`,
    ),
  );
  const report = [];
  for (const format of formats) {
    const job = { uri, folder, format, name: format };
    const mirror = startMirror(job, "--batch-time", "0");
    const until = async (rows) => {
      while (!(
        mirror.status?.tables.length === TABLES &&
        mirror.status.tables.every((table) => table.rows >= rows && table.state === "following")
      ))
        await sleep(50);
    };
    const copy = await timed(() => until(ROWS));
    const rounds = [];
    for (let round = 1; round <= ROUNDS; round++) {
      await queryPostgres(
        uri,
        forEachTable((name) => `UPDATE ${name} SET qty = qty + 1 WHERE id % ${ROWS / CHANGED} = ${round}`),
      );
      rounds.push((await timed(() => until(ROWS + round * CHANGED))).ms);
    }
    const peak = mirror.peakBytes();
    await mirror.stop();
    await runMirror(job, "--verify");
    await runMirror(job, "--drop");
    report.push({
      Format: format,
      "Copy, ms": count(copy.ms),
      "A commit to each, ms": count(median(rounds)),
      "Peak, MB": megabytes(peak, 0),
      Target: verdict(peak < MAX_BYTES),
    });
  }
  printTable(`${TABLES} tables of ${count(ROWS)} rows`, report);
}
