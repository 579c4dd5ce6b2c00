// Erases customers from every file of a table, whichever engine wrote it. All earlier versions go too.
// The table and the list both have a column customer_id.
// It exits with 1 while a file may still hold their values. Run it again when its output says so.
import { parseArgs } from "node:util";
import { connect } from "lakemerge";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { "no-other-writers": { type: "boolean" } },
});
const [location, list] = positionals;
if (list === undefined) {
  console.error("Usage: node erase-customers.mjs TABLE LIST.csv [--no-other-writers]");
  process.exit(2);
}

const lake = await connect();
try {
  const table = await lake.openTable(location);
  const { deleted, leftovers, isErased, retryAfter } = await table.erase({
    where: "customer_id IN (SELECT customer_id FROM list)",
    tables: { list },
    // Beside other writers, young files must stay for some days: they may be part of a commit under way.
    orphanGrace: values["no-other-writers"] ? "0" : undefined,
  });
  console.log(`Deleted ${deleted} rows.`);
  for (const { message } of leftovers) console.log(`Not yet erased: ${message}`);
  if (retryAfter) console.log(`Run it again after ${retryAfter}.`);
  if (isErased) console.log("No file holds their rows.");
  else process.exitCode = 1;
} finally {
  await lake.close();
}
