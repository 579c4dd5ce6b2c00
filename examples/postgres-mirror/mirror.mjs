// Mirrors a PostgreSQL table into an Iceberg table of a catalog. It may be killed and started again at any moment.
// It needs `npm install pg`, PostgreSQL 14 or later with wal_level=logical, and the settings of docs/storage.md.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "lakemerge";
import { Source } from "./source.mjs";

const VERSIONS_PER_UPKEEP = 50;

const [url, sourceTable, catalog, name] = process.argv.slice(2);
if (name === undefined) {
  console.error("Usage: node mirror.mjs POSTGRES_URL SOURCE_TABLE CATALOG NAMESPACE.TABLE");
  process.exit(2);
}
const appId = `lakemerge_${name.toLowerCase().replace(/\W/g, "_")}`;
const source = await Source.connect(url, sourceTable, appId);
const columns = await source.columns();
const key = columns.filter(({ isKey }) => isKey).map((column) => column.name);

const lake = await connect();
const mirror = await lake.catalog(catalog).createTable(name, {
  schema: columns.map(({ definition }) => definition).join(", "),
  ifNotExists: true,
});

if (!(await source.hasSlot())) {
  if ((await mirror.history({ limit: 1 })).length > 0)
    throw new Error(`The slot ${appId} is gone, and with it changes that ${name} lacks. Start a new mirror.`);
  await source.createSlot();
}

// The slot is older than the copy, so no change falls between the two. After a restart, `txn` skips the copy.
const copy = await mirror.append(source.allRows(), { txn: { appId, version: 0 } });
console.log(copy.skipped ? "resumed" : `copied ${copy.inserted} rows`);

for (;;) {
  const { changes, end } = await source.nextChanges();
  // An update is a delete and an insert, since it may change the key. The last row of a key wins.
  const rows = changes
    .flatMap(({ before, after }) => [
      before && { ...before, _gone: true },
      after && { ...after, _gone: false },
    ])
    .filter(Boolean)
    .map((row, index) => ({ ...row, _order: index }));
  if (rows.length > 0) {
    // Only commits ascend in PostgreSQL's log. The positions of single rows do not, so they cannot be a stream's offsets.
    const { version, inserted, updated, deleted, ignoredColumns } = await mirror.upsert(rows, {
      key,
      orderBy: ["_order"],
      deleteWhen: "s._gone",
      exclude: ["_order", "_gone"],
      txn: { appId, version: end },
    });
    console.log(`version ${version}: ${inserted} inserted, ${updated} updated, ${deleted} deleted`);
    if (ignoredColumns.length > 0) console.warn(`New columns are not mirrored: ${ignoredColumns.join(", ")}`);
    if (version % VERSIONS_PER_UPKEEP === 0)
      await mirror.compact().then(() => mirror.vacuum({ retain: "1d" }));
  }
  // Only after the commit. A crash between the two replays whole rows in order, which ends in the same table.
  await source.confirm(end);
  if (rows.length === 0) await sleep(500);
}
