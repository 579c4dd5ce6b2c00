// Arrow's writers leave NaN out of a Parquet file's bounds, and count none.
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder, tempLake } from "../test/support/lake.js";
import { readWithDeltaRs, request } from "./harness/peers.js";

test.each(["x > 5", "x = 'NaN'", "x IN (SELECT 'NaN'::DOUBLE)"])(
  "%s finds a NaN that delta-rs wrote",
  async (where) => {
    const [lake, location] = [await tempLake(), join(await tempFolder(), "table")];
    await request("deltaRsFloats", { location, texts: ["1", "nan", "2"] });
    const table = await lake.openTable(location);
    expect(await lake.query(`FROM t WHERE ${where}`, { tables: { t: table } })).toEqual([{ x: NaN }]);
    expect(await table.delete({ where })).toMatchObject({ deleted: 1 });
    expect(await readWithDeltaRs(location)).toEqual([{ x: 1 }, { x: 2 }]);
  },
);
