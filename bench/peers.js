// `npm run bench:peers`: every workload on lakemerge and on each peer, on the same tables and cores. A wrong result
// fails the run; a missed target is only printed. It needs Linux, Python 3.10+, a JDK 17+ and Maven.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { startCatalog } from "./peers/catalog.js";
import { runFromPython } from "./peers/python.js";
import { comparisonChart, printComparison } from "./peers/report.js";
import { PEERS } from "./peers/roster.js";
import { runPeer } from "./peers/run-peer.js";
import { chosenNames, COMPARED, prepareCase, runFloor, runLakemerge } from "./support/cases.js";
import { readFlags } from "./support/flags.js";
import { printSetting } from "./support/report.js";
import { prepareTables, tableSetting } from "./support/tables.js";

/** "python" is lakemerge itself, from there. */
const NAMES = [...Object.keys(PEERS), "python"];
const flags = readFlags({
  only: { initial: COMPARED.join(","), help: "The workloads to run" },
  peers: {
    initial: NAMES.join(","),
    help: "The peers to run. They install on first use, which takes Python, a JDK and Maven",
  },
  patience: { initial: 20, help: "Seconds of a peer's runs of a workload, after which no other begins" },
  limit: { initial: 120, help: "Seconds after which a peer's run is given up" },
  chart: { initial: "", help: "An SVG file to write" },
});
const peers = chosenNames(flags.peers, NAMES);
console.error("Preparing the data...");
const cases = [];
for (const name of chosenNames(flags.only, COMPARED)) cases.push(await prepareCase(name, flags.rows));
printSetting(cases[0].data);

const LABELS = {
  floor: "Floor",
  iceberg: "lakemerge, Iceberg",
  delta: "lakemerge, Delta",
  icebergWhole: "lakemerge, Iceberg, full rewrite",
  deltaWhole: "lakemerge, Delta, full rewrite",
  rest: "lakemerge, REST catalog",
  duckdb: PEERS.duckdb.label,
};
const NO_SPLICING = { "lakemerge.splice": "false" };
const engines = {};

/** An engine's results on files with an index are those of another, whose name ends in `Indexed`. */
function record(engine, isIndexed, name, result, version) {
  const label = LABELS[engine] + (isIndexed ? ", indexed files" : "");
  const own = (engines[engine + (isIndexed ? "Indexed" : "")] ??= { label, results: {} });
  own.version ??= version;
  own.results[name] = result;
}

async function runOursAndDuckDb(one, setting) {
  const { isIndexed, runs, catalog } = setting;
  const { name, data, workload } = one;
  const kinds = workload.isLarge ? ["iceberg"] : undefined;
  const locations = await prepareTables(data, tableSetting(one, setting, isIndexed), kinds);
  for (const [format, location] of Object.entries(locations)) {
    record(format, isIndexed, name, await runLakemerge(one, location, runs));
    if (workload.statement.rewrites && !isIndexed)
      record(
        `${format}Whole`,
        false,
        name,
        await runLakemerge(one, location, runs, { properties: NO_SPLICING }),
      );
  }
  if (!peers.includes("duckdb")) return;
  if (!workload.statement.rewrites)
    record(
      "rest",
      isIndexed,
      name,
      await runLakemerge(one, locations.iceberg, runs, { catalog: catalog.uri }),
    );
  // The machine's speed drifts, so the nearest rival runs next.
  const { results, version } = await runPeer(PEERS.duckdb, [one], setting);
  record("duckdb", isIndexed, name, results[name], version);
}

const scratch = mkdtempSync(path.join(os.tmpdir(), "lakemerge-peers-"));
const catalog = peers.some((name) => PEERS[name]?.usesCatalog) ? await startCatalog(scratch) : undefined;
let printPython;
try {
  const setting = { ...flags, scratch, catalog };
  const usual = cases.filter(({ workload }) => !workload.isLarge);
  for (const one of cases) {
    if (usual.includes(one)) record("floor", false, one.name, await runFloor(one, flags.runs));
    for (const isIndexed of usual.includes(one) ? [true, false] : [true])
      await runOursAndDuckDb(one, { ...setting, isIndexed });
  }
  for (const name of peers)
    if (PEERS[name] && name !== "duckdb") engines[name] = await runPeer(PEERS[name], usual, setting);
  if (peers.includes("python")) printPython = await runFromPython(cases, setting, engines);
} finally {
  await catalog?.stop();
  rmSync(scratch, { recursive: true, force: true });
}

const namesOf = (chosen) => chosen.map(({ name }) => name);
printComparison(engines, namesOf(cases));
printPython?.();
if (flags.chart)
  writeFileSync(
    flags.chart,
    comparisonChart(
      engines,
      namesOf(cases.filter(({ workload }) => !workload.isLarge && !workload.statement.rewrites)),
    ),
  );
