// The resident keys are the whole numbers from 0, and a batch takes one from each run of `stride`.
import { count } from "../support/report.js";

export const strideOf = ({ keys, batch }) => Math.floor(keys / batch);

/** The resident keys that a probe covers in a second, in millions. */
export const rateOf = ({ keys }, ms) => count(keys / ms / 1000);
