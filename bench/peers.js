// `npm run bench:peers`: every workload on lakemerge and on each peer, on the same tables and cores. A wrong result
// fails the run; a missed target is only printed. It needs Linux, Python 3.10+, a JDK 17+ and Maven.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { startCatalog } from "./peers/catalog.js";
import { comparisonChart, printComparison } from "./peers/report.js";
import { PEERS } from "./peers/roster.js";
import { runPeer } from "./peers/run-peer.js";
import { chosenNames, COMPARED, prepareCase, runFloor, runLakemerge } from "./support/cases.js";
import { readFlags } from "./support/flags.js";
import { printSetting } from "./support/report.js";
import { prepareTables } from "./support/tables.js";

const flags = readFlags({
  only: { initial: COMPARED.join(","), help: "The workloads to run" },
  peers: {
    initial: Object.keys(PEERS).join(","),
    help: "The peers to run. They install on first use, which takes Python, a JDK and Maven",
  },
  patience: { initial: 20, help: "Seconds of a peer's runs of a workload, after which no other begins" },
  limit: { initial: 120, help: "Seconds after which a peer's run is given up" },
  chart: { initial: "", help: "An SVG file to write" },
});
const peers = chosenNames(flags.peers, Object.keys(PEERS));
/** Those for which a lake keeps the keys. */
const INDEXED = ["sparse", "text-key", "recent", "lineitem"];

console.error("Preparing the data...");
const cases = [];
for (const name of chosenNames(flags.only, COMPARED)) cases.push(await prepareCase(name, flags.rows));
printSetting(cases[0].data);

const engines = {
  floor: { label: "Floor", results: {} },
  iceberg: { label: "lakemerge, Iceberg", isOurs: true, results: {} },
  delta: { label: "lakemerge, Delta", isOurs: true, results: {} },
  rest: { label: "lakemerge, REST catalog", isOurs: true, results: {} },
  warm: { label: "lakemerge, keys in memory", isOurs: true, results: {} },
};
const scratch = mkdtempSync(path.join(os.tmpdir(), "lakemerge-peers-"));
const catalog = peers.some((name) => PEERS[name].usesCatalog) ? await startCatalog(scratch) : undefined;
try {
  const setting = { ...flags, scratch, catalog };
  for (const one of cases) {
    const locations = await prepareTables(one.data, flags);
    engines.floor.results[one.name] = await runFloor(one, flags.runs);
    for (const [format, location] of Object.entries(locations))
      engines[format].results[one.name] = await runLakemerge(one, location, flags.runs);
    if (peers.includes("duckdb") && !one.workload.statement.rewrites)
      engines.rest.results[one.name] = await runLakemerge(one, locations.iceberg, flags.runs, {
        catalog: catalog.uri,
      });
    // The machine's speed drifts, so the nearest rival runs next.
    if (peers.includes("duckdb")) {
      const { results, ...peer } = await runPeer(PEERS.duckdb, [one], setting);
      engines.duckdb = {
        ...peer,
        version: peer.version ?? engines.duckdb?.version,
        results: { ...engines.duckdb?.results, ...results },
      };
    }
    if (INDEXED.includes(one.name))
      engines.warm.results[one.name] = await runLakemerge(one, locations.iceberg, Math.min(3, flags.runs), {
        isWarm: true,
      });
  }
  for (const name of peers) engines[name] ??= await runPeer(PEERS[name], cases, setting);
} finally {
  await catalog?.stop();
  rmSync(scratch, { recursive: true, force: true });
}

const names = cases.map(({ name }) => name);
printComparison(engines, names);
if (flags.chart) writeFileSync(flags.chart, comparisonChart(engines, names));
