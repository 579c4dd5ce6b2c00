// Keeps a table of the files in a folder, from the operating system's own change events.
//   node examples/watch-folder.mjs FOLDER TABLE      Ctrl-C commits the rest, and ends it.
import { readdir, stat, watch } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "lakemerge";

const [folder, location] = process.argv.slice(2);
const stopping = new AbortController();
process.once("SIGINT", () => stopping.abort());

async function eventFor(name) {
  const stats = await stat(join(folder, name)).catch(() => undefined);
  return { name, bytes: stats?.size, modified: stats?.mtime, gone: !stats };
}

async function* changes() {
  const watcher = watch(folder, { signal: stopping.signal });
  // Asked before the listing, so that no change falls between the two.
  let next = watcher.next().catch(() => ({ done: true }));
  for (const name of await readdir(folder)) yield eventFor(name);
  for (let change; !(change = await next).done;) {
    next = watcher.next().catch(() => ({ done: true }));
    yield eventFor(change.value.filename);
  }
}

const lake = await connect();
const files = await lake.createTable(location, {
  format: "delta",
  schema: "name VARCHAR NOT NULL, bytes BIGINT, modified TIMESTAMPTZ",
  ifNotExists: true,
});
await files.upsertStream(changes(), {
  key: ["name"],
  deleteWhen: "s.gone",
  batchTime: "500ms",
  signal: stopping.signal,
  onBatch: ({ events, version }) => console.log(`${events} events, version ${version}`),
});
await lake.close();
