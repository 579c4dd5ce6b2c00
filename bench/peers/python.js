// lakemerge from Python, with data frames, beside the library with Parquet files.
import path from "node:path";
import { connect } from "lakemerge";
import { run } from "../../interop/harness/install.js";
import { buildWheel } from "../../scripts/python/build-wheel.js";
import { expectedChecksum, timedCheck } from "../support/checksum.js";
import { copyToParquet, readParquet, withDuckDB } from "../support/duckdb.js";
import { median, timed } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { prepareTables, restoreTable, tableSetting, withLake } from "../support/tables.js";
import { installPins, startPeer } from "./run-peer.js";

const PEER = { pins: "python", driver: "lakemerge_peer", table: "iceberg" };
const FRAME_WORKLOADS = ["sparse", "text-key", "dense"];
const RIVALS = { iceberg: "pyiceberg", delta: "delta-rs" };
const MAX_TRANSFER_RATIO = 1.5;

/** `work` gets a function that times a statement, on a lake that ends with it. */
async function inPython(setting, work) {
  const { process } = await startPeer(PEER, setting);
  try {
    return await work(async (job) => (await process.request("run", job))[0].ms);
  } finally {
    process.close();
  }
}

async function medianOf(runs, once) {
  const times = [];
  // The first turn only warms the code.
  for (let turn = 0; turn <= runs; turn++) times.push(await once(turn));
  return median(times.slice(1));
}

/** A lake cannot outlive a restore, and Python's is its process. So each side repeats the upsert on one lake. */
async function upsertTimes({ workload, source, expected }, location, setting) {
  const checked = async (ms) => {
    await timedCheck(location, expected);
    restoreTable(location);
    return ms;
  };
  const lake = await connect({ keyIndexSize: "0KB" });
  const table = await lake.openTable(location);
  const own = await medianOf(setting.runs, async () => (await timed(() => workload.run(table, source))).ms);
  await lake.close();
  const library = await checked(own);
  const job = { location, source, statement: workload.statement };
  const python = await checked(await inPython(setting, (time) => medianOf(setting.runs, () => time(job))));
  return { library, python };
}

async function transferRows({ files: [source], rowsPerFile, schema }, setting) {
  const expected = await expectedChecksum(`FROM ${readParquet([source])}`);
  const newTable = (name) =>
    withLake(async (lake) => {
      const location = path.join(setting.scratch, name);
      await lake.createTable(location, { format: "iceberg", schema });
      return location;
    });
  const times = { frame: [], file: [], scan: [], copy: [] };
  await inPython(setting, async (time) => {
    for (let turn = 0; turn <= setting.runs; turn++) {
      const [location, other] = [await newTable(`frame-${turn}`), await newTable(`file-${turn}`)];
      times.frame.push(await time({ location, source, statement: { kind: "append" } }));
      times.file.push(await time({ location: other, source, statement: { kind: "append", asFile: true } }));
      times.scan.push(await time({ location, source, statement: { kind: "scan" } }));
      const copy = copyToParquet(`FROM ${readParquet([source])}`, path.join(setting.scratch, "copy.parquet"));
      times.copy.push((await withDuckDB((duckdb) => timed(() => duckdb.run(copy)))).ms);
      await timedCheck(location, expected);
    }
  });
  const line = (name, ...pair) => {
    const [frame, file] = pair.map((own) => median(own.slice(1)));
    return {
      [`${count(rowsPerFile)} rows`]: name,
      "as a frame, ms": count(frame),
      "as Parquet, ms": count(file),
      [`at most ${MAX_TRANSFER_RATIO}`]: `${(frame / file).toFixed(2)}: ${verdict(frame <= MAX_TRANSFER_RATIO * file)}`,
    };
  };
  return [line("in", times.frame, times.file), line("out", times.scan, times.copy)];
}

/** Returns a function that prints the result. `engines` has the other peers' results. */
export async function runFromPython(allCases, setting, engines) {
  const cases = allCases.filter(({ name }) => FRAME_WORKLOADS.includes(name));
  if (cases.length === 0) return undefined;
  const wheel = ["--quiet", "--no-deps", "--force-reinstall", buildWheel()];
  run(installPins(PEER.pins).python, ["-m", "pip", "install", ...wheel]);
  const upserts = [];
  for (const one of cases) {
    const locations = await prepareTables(one.data, tableSetting(one, setting, false));
    for (const [format, location] of Object.entries(locations)) {
      console.error(`Running ${one.name} on ${format} from Python...`);
      const { library, python } = await upsertTimes(one, location, setting);
      const rival = engines[RIVALS[format]]?.results[one.name]?.ms;
      upserts.push({
        workload: one.name,
        format,
        library: count(library),
        Python: count(python),
        "1.2 × library + 20 ms": `${(python / library).toFixed(2)}: ${verdict(python <= 1.2 * library + 20)}`,
        "PyIceberg or delta-rs": rival ? count(rival) : "–",
      });
    }
  }
  const transfers = await transferRows(cases[0].data, setting);
  return () => {
    printTable("From Python: an upsert of a frame, ms", upserts);
    printTable("From Python: rows in and out", transfers);
  };
}
