// Preloaded into the CLI, to hold it at the point where a data file is in the table's folder and not committed.
import { once } from "node:events";
import { LocalStorage } from "../../dist/modules/storage/local.js";

const { publish } = LocalStorage.prototype;

LocalStorage.prototype.publish = async function (...args) {
  await publish.apply(this, args);
  const interrupted = once(process, "SIGINT");
  // A signal listener alone does not keep a process alive.
  process.stdin.resume();
  process.stdout.write("paused\n");
  await interrupted;
};
