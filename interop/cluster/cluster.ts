// The running cluster, as a test sees it: its address, its worker processes and its logs.
import fs from "node:fs";
import path from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { connect, type CreateTableOptions, type Table } from "../../src/index.js";
import { listFiles } from "../../test/support/lake.js";
import { CONNECT, freshName, objectsIn } from "../harness/places.js";
import { storeOf, STORES } from "../harness/stores.js";

export const cluster = inject("cluster");

/** One for all tests, so that the worker is sent once. */
export const lake = await connect({ threads: 2, ...CONNECT });

/** The tests' files have about a kilobyte, so a few make a task. */
export const executor = `${cluster.address};task_size=4KB`;

export type Store = "disk" | "MinIO" | "Azurite" | "fake-gcs-server";

export function createOn(store: Store, options: CreateTableOptions) {
  const folder =
    store === "disk"
      ? path.join(inject("warehouse"), options.format)
      : `${STORES.find(({ name }) => name === store)!.root}/cluster`;
  return lake.createTable(`${folder}/${freshName()}`, options);
}

/** With the folders on the disk that hold nothing. */
export async function filesOf({ location }: Table) {
  if (storeOf(location))
    return (await objectsIn(location))
      .map(({ key }) => `${storeOf(location)!.root}/${key}`.slice(location.length + 1))
      .sort();
  const hidden = (fs.readdirSync(location, { recursive: true }) as string[]).filter((name) =>
    name.endsWith(".tmp"),
  );
  return [...new Set([...(await listFiles(location)), ...hidden])].sort();
}

export function eventually<T>(look: () => T) {
  return expect.poll(look, { timeout: 90_000, interval: 100 });
}

const gate = (name: string) => path.join(cluster.gates, name);
const jsonLines = (file: string) =>
  (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Every worker process that has started. */
export function workers(): { pid: number; executor: number; args: string[] }[] {
  return jsonLines(gate("workers"));
}

export function isRunning(pid: number) {
  try {
    // An orphan that has ended may never be reaped in a container.
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export function raise(ticket: "hold" | "fail" | "fail-once") {
  fs.writeFileSync(gate(ticket), "");
  onTestFinished(() => fs.rmSync(gate(ticket), { force: true }));
}

/** Stops the next worker that writes a data file. The function that this returns waits for that. */
export function holdAWorker() {
  raise("hold");
  return async () => {
    const held = () => workers().find(({ pid }) => fs.existsSync(gate(`hold-by-${pid}`)));
    await eventually(held).toBeDefined();
    const worker = held()!;
    const release = () => fs.rmSync(gate(`hold-by-${worker.pid}`), { force: true });
    onTestFinished(release);
    return { ...worker, release };
  };
}

export function sparkEvents(kind: string) {
  const folder = path.join(cluster.folder, "events");
  const [log = ""] = fs.readdirSync(folder).filter((name) => !name.startsWith("."));
  return jsonLines(path.join(folder, log)).filter((event) => event.Event === `SparkListener${kind}`);
}

/** Of the master, the workers, the executors and the server, with its event log. */
export function sparkLogs() {
  const names = fs.readdirSync(cluster.folder, { recursive: true }) as string[];
  return names
    .filter((name) => /^[^/]+\.log$|^events\/app|^worker-\d\/[^/]+\/\d+\/std(out|err)$/.test(name))
    .map((name) => fs.readFileSync(path.join(cluster.folder, name), "utf8"))
    .join("\n");
}
