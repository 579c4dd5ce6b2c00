// `npm run bench:mirror`: a mirror of PostgreSQL beside the plainest tools that do a part of its work.
import { mkdtempSync, rmSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { startPostgres } from "../interop/servers/postgres.js";
import { backlog } from "./mirror/backlog.js";
import { manyTables } from "./mirror/many-tables.js";
import { snapshot } from "./mirror/snapshot.js";
import { soak } from "./mirror/soak.js";
import { readFlags, refuse } from "./support/flags.js";
import { FORMATS } from "./support/tables.js";

const PARTS = { snapshot, backlog, tables: manyTables, soak };

const flags = readFlags({
  only: { initial: Object.keys(PARTS).join(","), help: "The parts to run" },
  copied: { initial: 3_000_000, help: "Rows of the table that is copied" },
  transactions: { initial: 150_000, help: "pgbench's transactions in the backlog" },
  minutes: { initial: 30, help: "The length of the soak" },
});
const names = flags.only.split(",");
if (!names.every((name) => Object.hasOwn(PARTS, name)))
  refuse(`--only takes some of ${Object.keys(PARTS).join(",")}.`);

console.log(
  `${os.availableParallelism()} cores, load ${os.loadavg()[0].toFixed(1)}, Node ${process.version}`,
);
for (const name of names) {
  const folder = mkdtempSync(path.join(os.tmpdir(), "lakemerge-bench-"));
  const server = await startPostgres({
    settings: ["shared_buffers=1GB", "max_wal_size=8GB", "max_replication_slots=30"],
  });
  try {
    await PARTS[name]({ ...flags, formats: FORMATS, folder, uri: server.uri });
  } finally {
    await server.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
