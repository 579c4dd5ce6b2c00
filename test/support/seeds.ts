import fc from "fast-check";

const SEED = Number(process.env.LAKEMERGE_SEED ?? 20260102);

function runCount(byDefault: number) {
  return Number(process.env.LAKEMERGE_RUNS ?? byDefault);
}

/** Settings for a property that writes tables. Shrinking would outlast the timeout and lose the report. */
export function propertySettings(runs: number, seedOffset = 0) {
  return { seed: SEED + seedOffset, numRuns: runCount(runs), unbiased: true, endOnFailure: true };
}

export function sample<T>(arbitrary: fc.Arbitrary<T>, runs: number, seedOffset = 0) {
  return fc.sample(arbitrary, propertySettings(runs, seedOffset));
}

/** Lets LAKEMERGE_RUNS be large. */
export const PROPERTY_TIMEOUT = process.env.LAKEMERGE_RUNS ? { timeout: 0 } : {};
