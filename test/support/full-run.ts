// `npm test` must stay quick, so some of each slow suite runs only under LAKEMERGE_FULL=1, which CI sets.
import { describe } from "vitest";
import { FORMATS } from "./lake.js";

export const IS_FULL_RUN = process.env.LAKEMERGE_FULL === "1";

/** For suites that test the pipeline which both formats share. */
export function formatsFor(quick: (typeof FORMATS)[number]) {
  return IS_FULL_RUN ? FORMATS : [quick];
}

/** All cases, or every nth of them in a quick run. */
export function everyNth<T>(cases: readonly T[], stride: number) {
  return cases.filter((_, index) => IS_FULL_RUN || index % stride === 0);
}

export function describeInFullRun(name: string, suite: () => void) {
  if (IS_FULL_RUN) describe(name, suite);
}
