// Rows to a file, and errors as JSON.
import { chmod, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runInProcess } from "../support/cli.js";
import { anyLake, tempFolder } from "../support/lake.js";
import { tableWith } from "../support/tables.js";

const lake = await anyLake();

async function written(name: string, ...args: string[]) {
  const file = join(await tempFolder(), name);
  const outcome = await runInProcess([...args, "--output", file]);
  expect(outcome).toMatchObject({ code: 0, stderr: "" });
  return { file, printed: outcome.stdout, text: await readFile(file, "utf8") };
}

const TYPED = `SELECT i + 9007199254740993 AS id, nullif(i, 1)::DECIMAL(20,2) AS price, 'a,"' || i AS text,
  TIMESTAMPTZ '2026-01-02 03:04:05.000006+00' AS at, [{a: i}] AS list, '\\x00\\xFF'::BLOB AS bytes FROM range(70000) r(i)`;

test.each(["out.parquet", "out.arrow"])("%s keeps every type", async (name) => {
  const { file, printed } = await written(name, "sql", TYPED);
  expect(printed).toBe(`Wrote 70,000 rows to ${file}.\n`);
  const digest = "SELECT any_value(typeof(s)) AS type, sum(hash(s::TEXT)) AS digest FROM";
  expect(await lake.query(`${digest} s`, { tables: { s: file } })).toEqual(
    await lake.query(`${digest} (${TYPED}) s`),
  );
});

test.each(["parquet", "arrow", "csv"])("a %s file without rows has the columns", async (format) => {
  const { file } = await written("out", "sql", "SELECT 1 AS a, 'x' AS b LIMIT 0", "--output-format", format);
  const tables = { s: { path: file, format } };
  const from = await lake.query("SELECT count(a) + count(b) AS n FROM s", { tables });
  expect(from).toEqual([{ n: 0n }]);
});

test("JSON Lines are what --json prints", async () => {
  const query = `${TYPED} LIMIT 3`;
  const { text } = await written("out.jsonl", "sql", query);
  expect(text).toBe((await runInProcess(["sql", query, "--json"])).stdout);
});

test.each([
  [[], `'=a,n\n'=1+1,-1.5\n' @x,-1.5\n-5,-1.5\n007,-1.5\n"",-1.5\n,-1.5\n"a;=b",-1.5\n`],
  [["exact"], `=a,n\n=1+1,-1.5\n" @x",-1.5\n-5,-1.5\n007,-1.5\n"",-1.5\n,-1.5\n"a;=b",-1.5\n`],
  [["spreadsheet"], `\uFEFF'=a,n\n'=1+1,-1.5\n' @x,-1.5\n'-5,-1.5\n'007,-1.5\n"",-1.5\n,-1.5\n"a;=b",-1.5\n`],
])("text in CSV, with the mode %j", async (modes, expected) => {
  const query = `SELECT unnest(['=1+1', ' @x', '-5', '007', '', NULL, 'a;=b']) AS "=a", -1.5 AS n`;
  const { text, printed } = await written(
    "o.csv",
    "sql",
    query,
    ...modes.flatMap((own) => ["--csv-text", own]),
  );
  expect(text).toBe(expected);
  expect(printed.includes("3 texts would run as a formula")).toBe(modes.length === 0);
});

test("the change feed goes to one file", async () => {
  const { table, location } = await tableWith("iceberg", "id INT", { files: [[{ id: 1 }], [{ id: 2 }]] });
  await table.delete({ where: "id = 1" });
  const { file } = await written("out.parquet", "changes", location, "--from", "1");
  const rows = await lake.query("SELECT id, _change_type FROM s", { tables: { s: file } });
  expect(rows.map(Object.values).join(" ")).toBe("1,insert 2,insert 1,delete");
});

test("an older file stays if the query fails, and keeps its permissions if not", async () => {
  const folder = await tempFolder();
  const file = join(folder, "out.csv");
  await writeFile(file, "old");
  await chmod(file, 0o600);
  const failing = "SELECT CASE WHEN i < 300000 THEN i ELSE error('late') END FROM range(400000) r(i)";
  expect((await runInProcess(["sql", failing, "--output", file])).stderr).toMatch(/late/);
  expect([await readdir(folder), await readFile(file, "utf8")]).toEqual([["out.csv"], "old"]);
  await runInProcess(["sql", "SELECT 1 AS a", "--output", file]);
  expect([await readFile(file, "utf8"), (await stat(file)).mode & 0o777]).toEqual(["a\n1\n", 0o600]);
});

test.each([
  [["sql", "SELECT 1", "--output", "out.txt"], /does not say its format/],
  [["sql", "SELECT 1", "--output", "s3://b/out.csv"], /local disk/],
  [["sql", "SELECT 1; SELECT 2", "--output", "out.csv"], /exactly one query/],
  [["sql", "SELECT 1", "--csv-text", "exact"], /needs --output/],
  [["changes", "t", "--from", "1", "--follow", "--output", "out.csv"], /--follow does not go/],
])("%j is refused, as JSON", async (args, cause) => {
  const { code, stdout, stderr } = await runInProcess([...args, "--json"]);
  expect([code, stdout, JSON.parse(stderr)]).toEqual([
    2,
    "",
    { error: { code: "USAGE", message: expect.stringMatching(cause) } },
  ]);
});
