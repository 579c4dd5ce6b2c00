// `npm run bench:concurrency`: rebasing beside running a statement again in full, and the cost of one rebase.
import { measureContention, ROWS_PER_COMMIT } from "./contention.js";
import { measureRebase } from "./rebase-cost.js";
import { readFlags, refuse } from "./support/flags.js";
import { prepareOrders } from "./support/orders.js";
import { count, megabytes, printSetting, printTable, verdict } from "./support/report.js";
import { prepareTables } from "./support/tables.js";

const flags = readFlags({
  writers: { initial: "1,4,16", help: "The numbers of writer processes to try" },
  seconds: { initial: 10, help: "For how long writers start new statements" },
});
if (!/^[1-9]\d*(,[1-9]\d*)*$/.test(flags.writers)) refuse("--writers takes numbers, such as 1,4,16.");

console.error("Preparing the data...");
const orders = await prepareOrders(flags.rows);
const locations = await prepareTables(orders, flags);
printSetting(orders);

const races = [];
const rebases = [];
for (const [format, location] of Object.entries(locations)) {
  console.error(`Timing a rebase on ${format}...`);
  const { sparseMs, plainCommitMs, rebaseMs } = await measureRebase(orders, location, flags.runs);
  rebases.push({
    format,
    "sparse ms": count(sparseMs),
    "its commit ms": count(plainCommitMs),
    "commit with rebase ms": count(rebaseMs),
    "share of sparse": (rebaseMs / sparseMs).toFixed(2),
    "under 0.25": verdict(rebaseMs < sparseMs / 4),
  });

  for (const writers of flags.writers.split(",").map(Number)) {
    for (const strategy of ["rebase", "rerun"]) {
      console.error(`Racing ${writers} on ${format} (${strategy})...`);
      const race = await measureContention({ orders, location, strategy, writers }, flags.seconds);
      races.push({
        format,
        writers,
        strategy,
        commits: count(race.commits),
        "commits/s": ((1000 * race.commits) / race.elapsedMs).toFixed(1),
        rebased: count(race.rebased),
        repaired: count(race.repaired),
        "wasted MB": megabytes(race.wastedBytes),
        "data files written twice": count(race.dataFilesWrittenTwice),
      });
    }
  }
}

printTable(
  `Each commit updates ${ROWS_PER_COMMIT} rows of its own in one shared file. Every table matched DuckDB's checksum.`,
  races,
);
printTable(`One lost race, median of ${flags.runs} runs.`, rebases);
