// The probe alone: from a batch's keys in memory to its hits in memory.
import assert from "node:assert/strict";
import { DeviceKeys } from "../../dist/modules/key-index/gpu/device-keys.js";
import { Gpu } from "../../dist/modules/key-index/gpu/device.js";
import { joinOnDevice } from "../../dist/modules/key-index/gpu/join.js";
import { KeyMatches } from "../../dist/modules/key-index/key-matches.js";
import { KeyTable } from "../../dist/modules/key-index/key-table.js";
import { PackedKeys } from "../../dist/modules/key-index/packed-keys.js";
import { median, timed } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { rateOf, strideOf } from "./keys.js";

const FILE_ROWS = 10_000_000;
const TARGET = 10;

function integers(rows, valueOf) {
  const keys = new PackedKeys(rows, "integers");
  for (let row = 0; row < rows; row++)
    keys.setInteger(row, Math.floor(valueOf(row) / 2 ** 32), valueOf(row) >>> 0);
  return keys;
}

function joinInMemory(batch, tables) {
  const [source, matches] = [new KeyTable(batch), new KeyMatches()];
  for (const [file, table] of tables.entries())
    table.join(source, (position, row) => matches.add(file, position, row));
  return matches;
}

export async function measure(flags) {
  const gpu = await Gpu.open();
  const stride = strideOf(flags);
  const batch = integers(flags.batch, (row) => row * stride);
  const sides = [
    {
      name: gpu.name,
      hold: (keys) => DeviceKeys.upload(gpu, keys),
      join: async (held) => (await joinOnDevice(gpu, batch, held)).matches,
    },
    {
      name: "the index in memory",
      hold: (keys) => new KeyTable(keys),
      join: (held) => joinInMemory(batch, held),
    },
  ];
  const rows = [];
  for (const { name, hold, join } of sides) {
    const [held, times] = [[], []];
    let loadMs = 0;
    for (let first = 0; first < flags.keys; first += FILE_ROWS) {
      const keys = integers(Math.min(FILE_ROWS, flags.keys - first), (row) => first + row);
      loadMs += (await timed(async () => held.push(await hold(keys)))).ms;
    }
    for (let run = 0; run < flags.runs; run++) {
      const { ms, result } = await timed(() => join(held));
      const [files, positions, sourceRows] = [result.files, result.positions, result.sourceRows].map(
        ({ words }) => words,
      );
      assert.equal(new Set(sourceRows).size, flags.batch);
      assert(sourceRows.every((row, at) => files[at] * FILE_ROWS + positions[at] === row * stride));
      times.push(ms);
    }
    for (const keys of held) keys.free?.();
    rows.push({ name, loadMs, ms: median(times) });
  }
  gpu.close();
  printTable(
    `A batch of ${count(flags.batch)} keys against ${count(flags.keys)}. Median of ${flags.runs}; every hit was checked.`,
    rows.map(({ name, loadMs, ms }) => ({
      on: name,
      "upload or build, ms": count(loadMs),
      "probe, ms": count(ms),
      "both, ms": count(loadMs + ms),
      "million keys a second": rateOf(flags, ms),
    })),
  );
  const lead = rows[1].ms / rows[0].ms;
  console.log(
    gpu.isSoftware
      ? "\nThe adapter is software. Its times say nothing of a GPU's, and the target does not apply."
      : `\nThe GPU probes ${lead.toFixed(1)} times as fast as the index in memory. Target ${TARGET}: ${verdict(lead >= TARGET)}.`,
  );
}
