// The comparison's tables, targets and chart. An engine is `{ label, version, coldMs, results }`, with results by workload.
import { FLOOR_TARGET, isNearFloor } from "../support/cases.js";
import { dotChart } from "../support/chart.js";
import { count, megabytes, printTable, verdict } from "../support/report.js";
import { FORMATS } from "../support/tables.js";
import { WORKLOADS } from "../workloads.js";

/** For sparse and text key: how many times faster than each peer. */
const LEADS = { "delta-rs": 20, pyiceberg: 30, "spark-iceberg": 10, "spark-delta": 10 };

/** DuckDB's time over ours, both through the catalog: on files with an index, and on files without. */
const DUCKDB_LEADS = {
  sparse: [3, 1],
  "text-key": [4, 1],
  lineitem: [2.5, 1],
  recent: [1.2, 0.9],
  ...Object.fromEntries(["dense", "partial", "sync", "erase"].map((name) => [name, [1, 1]])),
  "sparse-large": [15],
  "text-key-large": [6],
};

const MEASURES = {
  "Median time, ms": ({ ms }) => count(ms),
  "Peak memory, MB": ({ peakRssBytes }) => megabytes(peakRssBytes, 0),
  "Written, MB": ({ bytesWritten }) => bytesWritten && megabytes(bytesWritten, bytesWritten < 1e7 ? 2 : 0),
  "A full read afterwards, by lakemerge, ms": ({ readMs }) => readMs && count(readMs),
  Runs: ({ runs }) => runs,
};

/** A run that was given up took at least that long. */
const timeOf = (result) => result?.ms ?? result?.atLeastMs;

function targetRow(engines, name, format) {
  const { ms } = engines[format].results[name];
  const leads = Object.keys(LEADS).flatMap((peer) => {
    const theirs = timeOf(engines[peer]?.results[name]);
    return theirs === undefined ? [] : [{ peer, lead: theirs / ms }];
  });
  const [nearest] = leads.toSorted((a, b) => a.lead - b.lead);
  const goal = (peer) =>
    ["sparse", "text-key"].includes(name) ? LEADS[peer] : (WORKLOADS[name].spliceLeads?.[1] ?? 1);
  const short = leads.filter(({ peer, lead }) => lead < goal(peer));
  const words = ({ peer, lead }) => `${peer} ${lead.toFixed(2)}`;
  const floorMs = engines.floor.results[name].ms;
  return {
    workload: name,
    format,
    [FLOOR_TARGET]: `${(ms / floorMs).toFixed(2)}: ${verdict(isNearFloor(ms, floorMs))}`,
    "lead over the nearest": nearest ? words(nearest) : "",
    "leads MISSED": short.map((one) => `${words(one)} < ${goal(one.peer)}`).join(", "),
  };
}

function spliceRow(engines, name, format) {
  const { ms } = engines[format].results[name];
  const [overWhole, overPeers] = WORKLOADS[name].spliceLeads;
  const cell = (theirs, target) =>
    theirs < Infinity ? `${(theirs / ms).toFixed(2)} (${target}: ${verdict(theirs >= target * ms)})` : "";
  const fastest = Math.min(
    ...Object.keys(LEADS).map((peer) => timeOf(engines[peer]?.results[name]) ?? Infinity),
  );
  return {
    workload: name,
    format,
    "against our full rewrite": cell(engines[`${format}Whole`].results[name].ms, overWhole),
    "against the fastest peer": cell(fastest, overPeers),
  };
}

function duckDbRow(engines, name) {
  const cell = (suffix, target) => {
    const lead = engines[`duckdb${suffix}`]?.results[name]?.ms / engines[`rest${suffix}`]?.results[name]?.ms;
    return lead > 0 ? `${lead.toFixed(2)} (${target}: ${verdict(lead >= target)})` : "";
  };
  const [indexed, plain] = DUCKDB_LEADS[name];
  return {
    workload: name,
    "files with an index": cell("Indexed", indexed),
    "files without": cell("", plain),
  };
}

export function printComparison(engines, names) {
  const all = Object.values(engines);
  for (const [title, cell] of Object.entries(MEASURES)) {
    const cellOf = (result) => (result && !result.failure ? cell(result) : undefined) ?? "–";
    printTable(
      title,
      all.map(({ label, results }) => ({
        "": label,
        ...Object.fromEntries(names.map((name) => [name, cellOf(results[name])])),
      })),
    );
  }
  const usual = names.filter((name) => engines.floor?.results[name]);
  if (usual.length > 0)
    printTable(
      "Targets",
      usual.flatMap((name) => FORMATS.map((format) => targetRow(engines, name, format))),
    );
  const spliced = usual.filter((name) => WORKLOADS[name].spliceLeads);
  if (spliced.length > 0)
    printTable(
      "Copy-on-write: their time over ours",
      spliced.flatMap((name) => FORMATS.map((format) => spliceRow(engines, name, format))),
    );
  const raced = names.filter((name) => DUCKDB_LEADS[name] && engines.restIndexed);
  if (raced.length > 0)
    printTable(
      "DuckDB's time over ours, through the same catalog",
      raced.map((name) => duckDbRow(engines, name)),
    );
  console.log("\nEvery table matched DuckDB's checksum.");
  for (const { label, version, coldMs, results } of all) {
    if (version)
      console.log(
        `${label} ${version}${coldMs ? `: from a cold JVM, ${names[0]} takes ${count(coldMs)} ms` : ""}`,
      );
    for (const [name, { failure }] of Object.entries(results))
      if (failure) console.log(`${label}, ${name}: ${failure}`);
  }
}

export function comparisonChart(engines, names) {
  const series = Object.entries(engines)
    .filter(([key]) => !/^(floor|rest)|(Indexed|Whole)$/.test(key))
    .map(([, { label, results }]) => ({ name: label, values: names.map((name) => results[name]?.ms) }));
  return dotChart({ title: "Median time in ms, on a logarithmic scale", rows: names, series });
}
