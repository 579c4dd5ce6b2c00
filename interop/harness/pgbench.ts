// pgbench against a database, with a mirror of it that is killed at random moments.
import { execFile, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { program } from "../servers/postgres.js";
import { type MirrorFolder, type SourceDatabase, startCommand } from "./mirror.js";

const KILLS = 20;
/** Beside pgbench's own transaction, which neither deletes nor changes a key. */
const CHURN = `\\set aid random(1, 20000)
UPDATE pgbench_accounts SET aid = -aid WHERE aid = :aid AND aid % 2 = 0;
DELETE FROM pgbench_accounts WHERE aid = :aid;`;

/** SQL for each table that PostgreSQL and Spark both take. */
const ROW_TEXTS: Readonly<Record<string, string>> = {
  pgbench_accounts: "aid, bid, abalance",
  pgbench_branches: "bid, bbalance",
  pgbench_tellers: "tid, bid, tbalance",
  pgbench_history: "hid, tid, bid, aid, delta",
};

/** With `hasKeys`, the history gets a primary key. */
export async function initializePgbench(
  source: SourceDatabase,
  { hasKeys }: { hasKeys: boolean },
): Promise<void> {
  await promisify(execFile)(program("pgbench"), ["--initialize", "--quiet", source.uri]);
  await source.run(
    `DELETE FROM pgbench_accounts WHERE aid > 20000; ALTER TABLE pgbench_history ADD hid serial ${hasKeys ? "PRIMARY KEY" : ""}`,
  );
}

/** Returns its stop. It ends by itself when the server does. */
export function startPgbench({ uri }: SourceDatabase, folder: string, rate: number): () => void {
  const script = join(folder, "churn.sql");
  writeFileSync(script, CHURN);
  const args = [
    "--no-vacuum",
    "--client=3",
    `--rate=${rate}`,
    "--time=600",
    "--builtin=tpcb-like@9",
    `--file=${script}@1`,
    uri,
  ];
  const child = spawn(program("pgbench"), args, { stdio: "ignore" });
  const stop = () => void child.kill("SIGKILL");
  onTestFinished(stop);
  return stop;
}

/** Each run has a second copy beside it for its last moments. `between` is called with the number of kills so far. */
export async function killAtRandom(
  args: readonly string[],
  between: (kills: number) => Promise<void> = async () => undefined,
): Promise<void> {
  const start = () => startCommand([...args, "--batch-time", "50ms"]);
  let running = start();
  for (let kills = 1; kills <= KILLS; kills++) {
    await sleep(Math.random() * 2500);
    const next = start();
    await sleep(Math.random() * 1000);
    const { output } = running;
    // One that starts while the server is down gives up at once.
    if ((await running.stop()) !== null) expect(output.stderr).toMatch(/^error UNAVAILABLE/m);
    running = next;
    await between(kills);
  }
  await running.stop();
}

export async function expectPgbenchTables(source: SourceDatabase, mirror: MirrorFolder): Promise<void> {
  for (const [table, columns] of Object.entries(ROW_TEXTS)) {
    const select = `concat_ws(' ', ${columns}) AS line`;
    const [expected, found] = [
      await source.run(`SELECT ${select} FROM ${table}`),
      await mirror.sparkRows(`public.${table}`, select),
    ];
    expect(expected.length).toBeGreaterThan(0);
    expect(found.map(({ line }) => line).sort(), table).toEqual(expected.map(({ line }) => line).sort());
  }
}
