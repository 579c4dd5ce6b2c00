// Times a workload's floor. As for lakemerge, each run has a new DuckDB, started outside the clock.
import { rmSync } from "node:fs";
import { withDuckDB } from "../support/duckdb.js";
import { medianRun, peakRssBytes, timed, workerJob } from "../support/measure.js";

const { statements, output, runs, memoryLimit } = workerJob();
const measured = [];
for (let run = 0; run < runs; run++) {
  measured.push(await withDuckDB((duckdb) => timed(() => duckdb.run(statements.join(";\n"))), memoryLimit));
  rmSync(output, { force: true });
}
process.send({ ms: medianRun(measured).ms, peakRssBytes: peakRssBytes() });
