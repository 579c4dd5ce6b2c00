// An update, a delete and an upsert that fit any table, each with a query for the rows that it must leave.
import { chmod, cp, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { sql } from "../../src/index.js";
import { tempFolder } from "./lake.js";

export async function copyOf(root: string) {
  const copy = join(await tempFolder(), "copy");
  await cp(root, copy, { recursive: true });
  for (const name of ["", ...(await readdir(copy, { recursive: true }))])
    await chmod(join(copy, name), 0o755);
  return copy;
}

export function isInCatalog({ format, location }) {
  return format === "iceberg" && !basename(location).startsWith("v");
}

/** A copy that takes writes: one that a catalog managed becomes a folder table, and version 1 is upgraded. */
export async function writableCopy(lake, entry) {
  const copy = await copyOf(entry.root);
  if (isInCatalog(entry)) {
    const folder = join(copy, "metadata");
    await rename(join(folder, basename(entry.location)), join(folder, "v1.metadata.json"));
    for (const name of await readdir(folder))
      if (/^(\d.*\.json|version-hint.*)$/.test(name)) await rm(join(folder, name));
  }
  const table = await lake.openTable(copy);
  if (entry.format === "iceberg" && (await table.describe()).formatVersion === 1)
    await table.alter({ formatVersion: 2 });
  return table;
}

/** For tables that are empty, or that compute a column. */
const OWN_EDITS = {
  "crc-full": [
    { upsert: { source: "SELECT range AS id FROM range(3)", key: ["id"] }, expected: "FROM range(3) r(id)" },
    { run: "UPDATE t SET id = 7 WHERE id = 1", expected: "FROM (VALUES (0), (7), (2)) r(id)" },
    { run: "DELETE FROM t WHERE id = 0", expected: "FROM (VALUES (7), (2)) r(id)" },
  ],
  dbr_8_1_generated_columns: [
    {
      upsert: { source: "SELECT range AS c1 FROM range(2)", key: ["c1"] },
      expected: "FROM (VALUES (0, 1), (1, 2)) r(c1, c2)",
    },
    { run: "UPDATE t SET c1 = 7 WHERE c2 = 1", expected: "FROM (VALUES (7, 8), (1, 2)) r(c1, c2)" },
    { run: "DELETE FROM t WHERE c1 = 1", expected: "SELECT 7 AS c1, 8 AS c2" },
  ],
  "checkpoint-v2-table": [
    {
      run: "UPDATE t SET name = 'x' WHERE id = 1",
      expected: "SELECT * REPLACE (if(id = 1, 'x', name) AS name) FROM o",
    },
    { run: "DELETE FROM t WHERE id = 1", expected: "FROM o WHERE id <> 1" },
    {
      run: `MERGE INTO t USING (SELECT 'y' AS name) s ON t.id = 2 WHEN MATCHED THEN UPDATE SET name = s.name
        WHEN NOT MATCHED THEN INSERT (name) VALUES (s.name)`,
      expected: "SELECT * REPLACE (if(id = 2, 'y', name) AS name) FROM o WHERE id <> 1",
    },
  ],
  add_columns_with_defaults_in_struct: [
    { run: "UPDATE t SET a = a WHERE a.col_boolean", expected: "FROM o" },
    { run: "DELETE FROM t WHERE NOT a.col_boolean", expected: "FROM o WHERE a.col_boolean" },
  ],
  "collations-table": [{ run: "DELETE FROM t WHERE true" }],
};

/** In all of it `t` is the copy, and `o` the original. */
export async function editsFor(lake, original, name: string) {
  if (OWN_EDITS[name]) return OWN_EDITS[name];
  const tables = { o: original };
  const { columns } = await original.describe();
  const plain = columns
    .filter(({ type }) => !/STRUCT|MAP|\[]|JSON/.test(type))
    .map(({ name }) => ({ name, quoted: `"${name.replaceAll('"', '""')}"` }));
  const [counts] = await lake.query(
    `SELECT [${plain.map(({ quoted }) => `count(DISTINCT ${quoted})::INT`).join(", ")}] AS counts FROM o`,
    { tables },
  );
  const [key, changed = key] = plain
    .map((column, index) => ({ ...column, count: counts.counts[index] }))
    .sort((a, b) => b.count - a.count);
  const [k, v] = [key.quoted, changed.quoted];
  const [first, last] = ["min", "max"].map((end) => `(SELECT ${end}(x.${k}) FROM o x)`);
  const value = `(SELECT max(x.${v}) FROM o x)`;
  const updated = `SELECT * REPLACE (if(${k} = ${first}, ${value}, ${v}) AS ${v}) FROM o`;
  const deleted = `SELECT * FROM (${updated}) WHERE ${k} IS DISTINCT FROM ${last}`;
  const source = `SELECT * FROM o WHERE ${k} IN (${first}, ${last})
    QUALIFY row_number() OVER (PARTITION BY ${k} ORDER BY CAST(o AS VARCHAR)) = 1`;
  const upsert = { source, key: [key.name] };
  return [
    { run: `UPDATE t SET ${v} = ${value} WHERE ${k} = ${first}`, expected: updated },
    { run: `DELETE FROM t WHERE ${k} = ${last}`, expected: deleted },
    // Its variants hold dates and bytes, which a source has as text.
    name === "trino_variant"
      ? { upsert, refusal: /could turn into a string/, expected: deleted }
      : {
          upsert,
          expected: `WITH d AS (${deleted}), s AS (${source})
        SELECT d.* FROM d ANTI JOIN s USING (${k}) UNION ALL SELECT s.* FROM s LEFT JOIN d USING (${k})`,
        },
  ];
}

export function applyEdit(lake, { run, upsert, refusal }, tables) {
  if (run) return lake.execute(run, { tables });
  const upserting = tables.t.upsert(sql([upsert.source]), { key: upsert.key, tables });
  return refusal ? expect(upserting).rejects.toThrow(refusal) : upserting;
}

export async function rowsAsText(lake, query: string, tables) {
  const rows = await lake.query(`SELECT CAST(q AS VARCHAR) AS text FROM (${query}) q ORDER BY 1`, { tables });
  return rows.map(({ text }) => text);
}
