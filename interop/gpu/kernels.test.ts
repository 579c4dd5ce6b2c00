// The kernels find the pairs that comparing every key with every key finds.
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { DeviceKeys } from "../../src/key-index/gpu/device-keys.js";
import { Gpu, type GpuTuning } from "../../src/key-index/gpu/device.js";
import { joinOnDevice } from "../../src/key-index/gpu/join.js";
import { MAX_TURNS } from "../../src/key-index/gpu/kernels.js";
import { KeyTable } from "../../src/key-index/key-table.js";
import { type KeyKind, PackedKeys } from "../../src/key-index/packed-keys.js";
import { Positions } from "../../src/table/positions.js";
import { propertySettings } from "../../test/support/seeds.js";

type Key = readonly number[] | null;

async function openGpu(tuning?: GpuTuning) {
  const gpu = await Gpu.open(tuning);
  onTestFinished(() => gpu.close());
  return gpu;
}

function packed(kind: KeyKind, keys: readonly Key[]) {
  const result = new PackedKeys(keys.length, kind);
  for (const [row, key] of [...keys.entries()].reverse()) {
    if (key && kind === "bytes") result.setBytes(row, Uint8Array.from(key));
    else if (key) result.setInteger(row, key[0]!, key[1]!);
  }
  return result;
}

async function pairsOn(gpu: Gpu, source: PackedKeys, files: readonly DeviceKeys[]) {
  const { matches, hitRows } = await joinOnDevice(gpu, source, files);
  const [places, positions, sourceRows] = [matches.files, matches.positions, matches.sourceRows].map(
    ({ words }) => words,
  );
  return {
    pairs: Array.from(places!, (file, at) => `${file}:${positions![at]}:${sourceRows![at]}`).sort(),
    hitRows: hitRows.map((rows) => [...rows.toArray()]),
  };
}

const half = fc.constantFrom(0, 1, 2, 3, 2 ** 31, 2 ** 32 - 1);
const KEYS = {
  integers: fc.tuple(half, half),
  // Keys that share prefixes, and differ only in trailing zeros.
  bytes: fc.array(fc.nat(1), { maxLength: 6 }),
};
const TUNINGS: Record<string, GpuTuning> = {
  "the adapter's limits": {},
  "buffers of 512 bytes": { bindingBytes: 512 },
  "two hash buckets": { maxBucketBits: 1 },
  "room for 24 hits": { maxHits: 24 },
};
const CASES = (["integers", "bytes"] as const).flatMap((kind) =>
  Object.keys(TUNINGS).map((limits) => ({ kind, limits })),
);

test.for(CASES)("$kind, with $limits", async (given) => {
  const { kind, limits } = given;
  const gpu = await openGpu(TUNINGS[limits]);
  const key = fc.option<Key>(KEYS[kind], { freq: 8 });
  const file = fc.array(fc.record({ key, deletedIn: fc.nat(5) }), { maxLength: 300, size: "max" });
  const batches = fc.array(fc.array(key, { maxLength: 24, size: "max" }), { minLength: 2, maxLength: 2 });
  const seen = { hits: 0, segments: 0 };
  await fc.assert(
    fc.asyncProperty(fc.array(file, { maxLength: 3 }), batches, async (files, sources) => {
      const held: DeviceKeys[] = [];
      for (const rows of files)
        held.push(
          await DeviceKeys.upload(
            gpu,
            packed(
              kind,
              rows.map((row) => row.key),
            ),
          ),
        );
      for (const [turn, source] of sources.entries()) {
        const where = (rows: (typeof files)[0], holds: (row: (typeof rows)[0]) => boolean) =>
          rows.flatMap((row, at) => (holds(row) ? [at] : []));
        for (const [at, rows] of files.entries())
          held[at]!.setDeleted(
            String(turn),
            Positions.of(where(rows, ({ deletedIn }) => deletedIn === turn)),
          );
        const matching = (row: (typeof files)[0][0]) =>
          source.flatMap((other, at) =>
            row.deletedIn !== turn && row.key && other?.join() === row.key.join() ? [at] : [],
          );
        const pairs = files.flatMap((rows, place) =>
          rows.flatMap((row, at) => matching(row).map((other) => `${place}:${at}:${other}`)),
        );
        const hitRows = files.map((rows) => where(rows, (row) => matching(row).length > 0));
        expect(await pairsOn(gpu, packed(kind, source), held)).toEqual({ pairs: pairs.sort(), hitRows });
        seen.hits = Math.max(seen.hits, pairs.length);
      }
      seen.segments = Math.max(seen.segments, ...held.map(({ segments }) => segments.length));
      for (const keys of held) keys.free();
    }),
    propertySettings(30, CASES.indexOf(given)),
  );
  expect(seen.hits).toBeGreaterThan(48);
  expect(seen.segments > 1).toBe(limits === "buffers of 512 bytes");
});

test("a million keys in many buffers and submits give the pairs of the index in memory", async () => {
  const gpu = await openGpu({ bindingBytes: 2 ** 14 });
  const target = packed(
    "integers",
    Array.from({ length: 1_000_000 }, (_, row) => [row % 3, row >> 2]),
  );
  const source = packed(
    "integers",
    Array.from({ length: 1500 }, (_, row) => [row % 3, row * 170]),
  );
  const pairs: string[] = [];
  new KeyTable(target).join(new KeyTable(source), (position, row) => pairs.push(`0:${position}:${row}`));
  expect(pairs.length).toBeGreaterThan(1500);
  expect((await pairsOn(gpu, source, [await DeviceKeys.upload(gpu, target)])).pairs).toEqual(pairs.sort());
});

test("a chain of any length gives all its hits or a refusal, never some of them", async () => {
  const gpu = await openGpu();
  // Neighbouring threads with long chains of their own, since a driver may count their turns together.
  const files = [
    await DeviceKeys.upload(
      gpu,
      packed(
        "integers",
        Array.from({ length: 32 }, (_, row) => [0, row]),
      ),
    ),
  ];
  const repeated = (times: number) =>
    packed(
      "integers",
      Array.from({ length: 32 * times }, (_, row) => [0, row % 32]),
    );
  const most = Math.floor(MAX_TURNS / 3) - 2;
  expect((await pairsOn(gpu, repeated(most), files)).pairs).toHaveLength(32 * most);
  await expect(pairsOn(gpu, repeated(70_000), files)).rejects.toMatchObject({ kind: "unsuited" });
});
