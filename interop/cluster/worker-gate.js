// Loaded into each worker process. It signs in, and lets a test stop it, or fail it, just after it has written a data file.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const gate = (name) => path.join(process.env.LAKEMERGE_GATES, name);
const load = (file) => import(new URL(`../../${file}`, pathToFileURL(process.argv[1])).href);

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

const [{ OwnedFiles }, { StorageError }] = await Promise.all([
  load("storage/owned-files.js"),
  load("errors.js"),
]);
const { publish } = OwnedFiles.prototype;
OwnedFiles.prototype.publish = async function (...call) {
  await publish.apply(this, call);
  if (takes("fail-once") || fs.existsSync(gate("fail")))
    throw new StorageError("NO_SPACE", "The test's disk is full");
  if (takes("hold")) while (fs.existsSync(gate(`hold-by-${process.pid}`))) await sleep(20);
};
