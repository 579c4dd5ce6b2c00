// A backlog of changes: committed by the mirror, read by pg_recvlogical, and printed by embedded Debezium.
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { LAUNCHER, propertiesFile } from "../../interop/harness/debezium.js";
import { installPeers } from "../../interop/harness/install.js";
import { queryPostgres } from "../../interop/servers/postgres.js";
import { median, timed } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { runMirror, runPostgresProgram } from "./commands.js";

const MAX_RATIO = 3;
const RUNS = 3;
const BULK_ROWS = 1000;

/** Each returns how many changes it has made. */
const WORKLOADS = {
  async pgbench({ uri, transactions }) {
    await runPostgresProgram(
      "pgbench",
      "--no-vacuum",
      "--protocol=prepared",
      "--client=2",
      `--transactions=${transactions / 2}`,
      uri,
    );
    return 4 * transactions;
  },
  async "updates of 1,000 rows"({ uri }) {
    const rows = 1_000_000;
    await queryPostgres(
      uri,
      `DO $$ BEGIN FOR n IN 0..${rows / BULK_ROWS - 1} LOOP
         UPDATE pgbench_accounts SET abalance = abalance + n WHERE aid BETWEEN n * ${BULK_ROWS} + 1 AND (n + 1) * ${BULK_ROWS}; COMMIT;
       END LOOP; END $$`,
    );
    return rows;
  },
};

/** From its first event to its last, so without the JVM's start. It prints JSON without schemas, which is its least work. */
async function debeziumMs({ uri, folder }, slot, changes) {
  const own = {
    "only.bare": true,
    "snapshot.mode": "no_data",
    "publication.name": "everything",
    "poll.interval.ms": 5,
  };
  const args = [
    "-cp",
    path.join(installPeers().debeziumJars, "*"),
    LAUNCHER,
    propertiesFile(folder, slot, uri, own),
  ];
  const child = spawn("java", args, { stdio: ["ignore", "pipe", "ignore"] });
  const ended = once(child, "close");
  let [lines, startMs] = [0, undefined];
  for await (const chunk of child.stdout) {
    startMs ??= performance.now();
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
    if (lines >= changes) break;
  }
  const ms = performance.now() - startMs;
  child.kill("SIGKILL");
  await ended;
  if (lines < changes) throw new Error(`Debezium ended after ${lines} events`);
  return ms;
}

export async function backlog(setting) {
  const { uri, folder, formats } = setting;
  await runPostgresProgram("pgbench", "--initialize", "--quiet", "--scale=10", uri);
  await queryPostgres(uri, "CREATE PUBLICATION everything FOR ALL TABLES");
  const report = [];
  for (const [index, [workload, write]] of Object.entries(WORKLOADS).entries()) {
    const runs = Array.from({ length: RUNS }, (_, run) => ({
      slot: `plain_${index}_${run}`,
      jobs: formats.map((format) => ({ uri, folder, format, name: `${format}_${index}_${run}` })),
    }));
    for (const job of runs.flatMap(({ jobs }) => jobs)) await runMirror(job, "--once");
    for (const slot of [...runs.map((run) => run.slot), `debezium_${index}`])
      await queryPostgres(uri, `SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
    const changes = await write(setting);
    await queryPostgres(uri, "CHECKPOINT");
    const [{ end }] = (await queryPostgres(uri, "SELECT pg_current_wal_flush_lsn() AS end")).rows;
    const times = new Map(["plain", ...formats].map((name) => [name, []]));
    for (const { slot, jobs } of runs) {
      const options = [
        "--option=proto_version=1",
        "--option=publication_names=everything",
        "--fsync-interval=0",
      ];
      const reading = [
        "--start",
        `--slot=${slot}`,
        `--endpos=${end}`,
        `--file=${path.join(folder, slot)}`,
        `--dbname=${uri}`,
      ];
      times
        .get("plain")
        .push((await timed(() => runPostgresProgram("pg_recvlogical", ...reading, ...options))).ms);
      for (const job of jobs) times.get(job.format).push((await timed(() => runMirror(job, "--once"))).ms);
    }
    const [plainMs, printingMs] = [
      median(times.get("plain")),
      await debeziumMs(setting, `debezium_${index}`, changes),
    ];
    for (const job of runs[0].jobs) await runMirror(job, "--verify");
    for (const job of runs.flatMap(({ jobs }) => jobs)) await runMirror(job, "--drop");
    for (const format of formats) {
      const ms = median(times.get(format));
      report.push({
        Backlog: `${workload}: ${count(changes)} changes`,
        Format: format,
        "Mirror, ms": count(ms),
        "pg_recvlogical, ms": count(plainMs),
        Ratio: (ms / plainMs).toFixed(2),
        "Debezium, ms": count(printingMs),
        Target: verdict(ms <= MAX_RATIO * plainMs && ms < printingMs),
      });
    }
  }
  printTable("A backlog", report);
}
