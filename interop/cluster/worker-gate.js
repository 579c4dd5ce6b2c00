// Loaded into each worker process. It signs in, and lets a test stop it, or fail it, just after it has written a data file.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const gate = (name) => path.join(process.env.LAKEMERGE_GATES, name);
const dist = path.dirname(process.argv[1]);

/** The bundle's shared files export it under a short name. */
async function findClass(chunk, name) {
  const file = fs.readdirSync(dist).find((candidate) => candidate.startsWith(`${chunk}-`));
  return Object.values(await import(pathToFileURL(path.join(dist, file)).href)).find(
    (value) => value?.name === name,
  );
}

fs.appendFileSync(
  gate("workers"),
  `${JSON.stringify({ pid: process.pid, executor: process.ppid, args: process.argv.slice(1) })}\n`,
);

/** Only one process gets each ticket. */
function takes(ticket) {
  try {
    fs.renameSync(gate(ticket), gate(`${ticket}-by-${process.pid}`));
    return true;
  } catch {
    return false;
  }
}

const [OwnedFiles, StorageError] = [
  await findClass("library", "OwnedFiles"),
  await findClass("base", "StorageError"),
];
const { publish } = OwnedFiles.prototype;
OwnedFiles.prototype.publish = async function (...call) {
  await publish.apply(this, call);
  if (takes("fail-once") || fs.existsSync(gate("fail")))
    throw new StorageError("NO_SPACE", "The test's disk is full");
  if (takes("hold")) while (fs.existsSync(gate(`hold-by-${process.pid}`))) await sleep(20);
};
