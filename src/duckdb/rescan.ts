// A scan takes a file's values for ordinary until it meets one that is not. The work is then done again, with that file marked.
import { UnsupportedFeatureError } from "../errors.js";
import type { Oddity } from "./failures.js";

const VALUES: Readonly<Record<Oddity, string>> = {
  text: "text that is not UTF-8",
  int96: "an INT96 timestamp beyond the years 1 to 9999",
  calendar: "an old date or timestamp whose calendar is in doubt",
};

/** It reaches the user only from a query that has given rows already, in an order that may not repeat. */
export class Rescan extends UnsupportedFeatureError {
  constructor(location: string, oddity: Oddity) {
    super(
      `${location} holds ${VALUES[oddity]}, which was met too late to read the file again. Read the rows with query() or an ORDER BY, or first write the file again with compact and purge (--purge)`,
    );
    this.name = UnsupportedFeatureError.name;
  }
}

/** It ends, since each `Rescan` marks a file anew. */
export async function rescanning<T>(work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Rescan)) throw error;
    }
  }
}

export interface Sliceable<Batch> {
  readonly length: number;
  slice(start: number): Batch;
}

/** The like for a stream of rows. Those that were given are skipped, which takes an order that repeats. */
export async function* rescanningBatches<Batch extends Sliceable<Batch>>(
  batches: () => AsyncIterable<Batch>,
  repeatsOrder: () => boolean,
): AsyncGenerator<Batch> {
  for (let given = 0; ;) {
    let seen = 0;
    try {
      for await (const rows of batches()) {
        const fresh = seen < given ? rows.slice(given - seen) : rows;
        given = Math.max(given, (seen += rows.length));
        if (fresh.length > 0 || rows.length === 0) yield fresh;
      }
      return;
    } catch (error) {
      if (!(error instanceof Rescan) || (given > 0 && !repeatsOrder())) throw error;
    }
  }
}
