import { expect, test } from "vitest";
import { tempLake } from "../support/lake.js";
import { tableWith } from "../support/tables.js";

test("the engine keeps nothing of the files that it has read, which a stream would add to for ever", async () => {
  const files = [[{ id: 1 }], [{ id: 2 }]];
  const { query } = await tableWith("delta", "id INT", { lake: await tempLake(), files });
  expect(await query("SELECT sum(id)::INT AS total FROM t")).toEqual([{ total: 3 }]);
  expect(
    await query("SELECT tag FROM duckdb_memory() WHERE tag LIKE '%CACHE' AND memory_usage_bytes > 0"),
  ).toEqual([]);
});
