// The programs of examples/, run as a user would run them. Other engines check what they leave.
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { sql } from "../src/index.js";
import { avroText } from "../test/support/avro-text.js";
import { tempFolder } from "../test/support/lake.js";
import { clearSparkLogCache, spark } from "./harness/peers.js";
import { lake, SharedTable } from "./harness/shared-table.js";

const example = (name: string) => fileURLToPath(new URL(`../examples/${name}`, import.meta.url));

function run(name: string, ...args: string[]) {
  return promisify(execFile)(process.execPath, [example(name), ...args]).then(
    (output) => ({ ...output, code: 0 }),
    (failure: { stdout: string; stderr: string; code: number }) => failure,
  );
}

test("the dimension keeps each customer's history, loads a day once, and refuses an empty one", async () => {
  const [shared, folder] = [new SharedTable("delta"), await tempFolder()];
  const first = await run("dimension/load-days.mjs", shared.location);
  expect(
    first.stdout
      .slice(first.stdout.indexOf("2026-03-02"))
      .split("\n")
      .map((line) => line.split(":")[0])
      .sort(),
  ).toEqual(
    ["2026-03-02 is version 2", "  closed 2", "  closed 3", "  opened 2", "  opened 4"]
      .concat("2026-03-03 is version 3", "  closed 1", "  opened 1", "  opened 3", "")
      .sort(),
  );
  cpSync(example("dimension/days"), folder, { recursive: true });
  writeFileSync(join(folder, "2026-03-04.csv"), "id,name,zip,credit\n");
  expect(await run("dimension/load-days.mjs", shared.location, folder)).toMatchObject({
    stdout: expect.stringMatching(/^(.* is loaded already\n){3}$/),
    stderr: expect.stringContaining("has 0 rows"),
  });
  const lines = await spark(`SELECT concat_ws(' ', id, zip, credit, day(valid_from), day(valid_to)) AS line
    FROM ${shared.sparkName} ORDER BY id, valid_from`);
  expect(lines.map(({ line }) => line)).toEqual([
    ...["1 01234 100.00 1 3", "1 01234 120.00 3"],
    ...["2 20095 250.50 1 2", "2 10115 250.50 2"],
    ...["3 80331 75.00 1 2", "3 80331 75.00 3"],
    "4 10.00 2",
  ]);
  const feed = `SELECT concat(_change_type, ' ', id) AS line FROM table_changes('${shared.sparkName}', 3) ORDER BY 1`;
  expect((await spark(feed)).map(({ line }) => line)).toEqual([
    "insert 1",
    "insert 3",
    "update_postimage 1",
    "update_preimage 1",
  ]);
});

async function filesHolding(location: string, text: string) {
  const holding = [];
  for (const entry of readdirSync(location, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    const content = path.endsWith(".parquet")
      ? JSON.stringify(await lake.query(sql`SELECT t::VARCHAR FROM read_parquet(${path}) t`))
      : await (path.endsWith(".avro") ? avroText(path) : readFileSync(path, "latin1"));
    if (content.includes(text)) holding.push(entry.name);
  }
  return holding;
}

test.each([
  ["iceberg", { "format-version": "2" }],
  [
    "delta",
    { "delta.enableChangeDataFeed": "true", "delta.checkpointPolicy": "v2", "delta.checkpointInterval": "2" },
  ],
] as const)("customers are erased from every file of Spark's %s table", async (format, properties) => {
  const [shared, list] = [new SharedTable(format), join(await tempFolder(), "erase.csv")];
  await shared.createInSpark({ schema: "id INT, customer_id INT, email STRING", properties });
  // The greatest of their files, and so in the statistics too.
  await shared.executeInSpark(
    `INSERT INTO target SELECT id, id % 5, concat(if(id % 5 < 2, 'zz-secret', 'a'), id) FROM range(20)`,
  );
  await shared.executeInSpark("UPDATE target SET email = concat(email, '!') WHERE id < 3");
  writeFileSync(list, "customer_id\n0\n1\n1\n99\n");
  expect((await filesHolding(shared.location, "zz-secret")).length).toBeGreaterThan(2);

  const beside = await run("erase-customers.mjs", shared.location, list);
  expect(beside.stdout).toContain("Deleted 8 rows.");
  expect(beside.code).toBe((await filesHolding(shared.location, "zz-secret")).length > 0 ? 1 : 0);
  expect(await run("erase-customers.mjs", shared.location, list, "--no-other-writers")).toMatchObject({
    code: 0,
  });
  expect(await filesHolding(shared.location, "zz-secret")).toEqual([]);

  await clearSparkLogCache();
  const ids = [2, 3, 4, 7, 8, 9, 12, 13, 14, 17, 18, 19];
  await shared.expectEveryoneReads(
    ids.map((id) => ({ id, customer_id: id % 5, email: `a${id}${id < 3 ? "!" : ""}` })),
  );
});

test.each([
  ["iceberg", { "format-version": "3" }],
  ["delta", { "delta.enableDeletionVectors": "false" }],
] as const)(
  "customers whom Spark has deleted are erased from its %s metadata",
  async (format, properties) => {
    const [shared, list] = [new SharedTable(format), join(await tempFolder(), "erase.csv")];
    await shared.createInSpark({
      schema: "id INT, part INT, customer_id INT, email STRING",
      partitionBy: ["part"],
      properties: { ...properties, ...(format === "iceberg" && { "write.delete.mode": "copy-on-write" }) },
    });
    await shared.executeInSpark(
      "INSERT INTO target VALUES (1, 1, 1, 'zz-secret'), (2, 1, 2, 'a'), (3, 2, 3, 'b')",
    );
    await shared.executeInSpark("DELETE FROM target WHERE email = 'zz-secret'");
    const table = await lake.openTable(shared.location);
    const { leftovers } = await table.vacuum({ retain: "0", orphanGrace: "0", dryRun: true });
    expect(leftovers).toMatchObject([{ kind: "remnants" }]);

    writeFileSync(list, "customer_id\n1\n");
    expect(await run("erase-customers.mjs", shared.location, list, "--no-other-writers")).toMatchObject({
      code: 0,
    });
    expect(await filesHolding(shared.location, "zz-secret")).toEqual([]);

    await clearSparkLogCache();
    await shared.executeInSpark("UPDATE target SET email = 'c' WHERE customer_id = 3");
    await shared.expectEveryoneReads([
      { id: 2, part: 1, customer_id: 2, email: "a" },
      { id: 3, part: 2, customer_id: 3, email: "c" },
    ]);
  },
);
