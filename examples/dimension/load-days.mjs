// Keeps a type-2 slowly changing dimension in Delta from daily exports, and prints what its change feed says of each.
// FOLDER has a file for each day, named like 2026-03-01.csv
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect } from "lakemerge";

const [location, folder = fileURLToPath(new URL("days", import.meta.url))] = process.argv.slice(2);
if (location === undefined) {
  console.error("Usage: node load-days.mjs TABLE [FOLDER]");
  process.exit(2);
}

// A changed customer is in the source twice: once to close the current row, and once, matching nothing, to add the next.
// Without the cast, a credit of 100.004 would differ from the stored 100.00 every day.
const LOAD_DAY = `
  WITH today AS (SELECT id, name, zip, CAST(credit AS DECIMAL(12,2)) AS credit FROM export)
  MERGE INTO customers t
  USING (
    SELECT id AS closes, * FROM today
    UNION ALL
    SELECT NULL, today.* FROM today JOIN customers c ON c.id = today.id AND c.valid_to IS NULL
    WHERE (c.name, c.zip, c.credit) IS DISTINCT FROM (today.name, today.zip, today.credit)
  ) s
  ON t.id = s.closes AND t.valid_to IS NULL
  WHEN MATCHED AND (t.name, t.zip, t.credit) IS DISTINCT FROM (s.name, s.zip, s.credit) THEN UPDATE SET valid_to = $day
  WHEN NOT MATCHED THEN INSERT (id, name, zip, credit, valid_from) VALUES (s.id, s.name, s.zip, s.credit, $day)
  WHEN NOT MATCHED BY SOURCE AND t.valid_to IS NULL THEN UPDATE SET valid_to = $day`;

/** MERGE would close every row for an empty export, and insert a repeated new customer twice. */
async function checkExport(lake, file) {
  const [{ rows, ids }] = await lake.query("SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM export", {
    tables: { export: file },
  });
  if (rows === 0n || ids < rows) throw new Error(`${file} has ${rows} rows for ${ids} customers`);
}

const lake = await connect();
try {
  const customers = await lake.createTable(location, {
    format: "delta",
    schema:
      "id BIGINT NOT NULL, name VARCHAR, zip VARCHAR, credit DECIMAL(12,2), valid_from DATE NOT NULL, valid_to DATE",
    changeFeed: true,
    ifNotExists: true,
  });
  for (const name of (await readdir(folder)).filter((file) => /^\d{4}-\d\d-\d\d\.csv$/.test(file)).sort()) {
    const [day, file] = [name.slice(0, 10), join(folder, name)];
    await checkExport(lake, file);
    const { skipped, version } = await lake.execute(LOAD_DAY, {
      tables: { customers, export: file },
      params: { day },
      txn: { appId: "daily-export", version: Number(day.replaceAll("-", "")) },
    });
    console.log(skipped ? `${day} is loaded already` : `${day} is version ${version}`);
    if (skipped) continue;
    for await (const row of customers.changes({ from: version, to: version })) {
      const what = { update_postimage: "closed", insert: "opened" }[row._change_type];
      if (what) console.log(`  ${what} ${row.id}: ${row.name}, ${row.zip}, ${row.credit}`);
    }
  }
} finally {
  await lake.close();
}
