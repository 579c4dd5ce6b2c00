// The same probe as DuckDB's join, on keys that it has in memory.
import assert from "node:assert/strict";
import { withDuckDB } from "../support/duckdb.js";
import { median, timed } from "../support/measure.js";
import { count, printTable } from "../support/report.js";
import { rateOf, strideOf } from "./keys.js";

export function measure(flags) {
  return withDuckDB(async (duckdb) => {
    await duckdb.run(`CREATE TABLE resident AS FROM range(${flags.keys}) keys(id);
      CREATE TABLE batch AS SELECT range * ${strideOf(flags)} AS id FROM range(${flags.batch})`);
    const times = [];
    for (let run = 0; run < flags.runs; run++) {
      const { ms } = await timed(() =>
        duckdb.run(
          "CREATE OR REPLACE TABLE hits AS SELECT t.rowid AS position, s.rowid AS source_row FROM resident t JOIN batch s USING (id)",
        ),
      );
      times.push(ms);
    }
    assert.deepEqual((await duckdb.runAndReadAll("SELECT count(*) FROM hits")).getRows(), [
      [BigInt(flags.batch)],
    ]);
    const ms = median(times);
    printTable("The same in bare DuckDB.", [
      { on: "DuckDB's join", "probe, ms": count(ms), "million keys a second": rateOf(flags, ms) },
    ]);
  });
}
