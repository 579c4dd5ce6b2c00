import { isDeepStrictEqual } from "node:util";
import { ConflictError, present } from "../errors.js";
import type { Offsets } from "../table/change-set.js";
import { badEvent, type Place } from "./events.js";

/** Of each partition. An offset before the runs that are remembered passes for a replay. */
const MAX_RUNS = 100_000;

/** What a stream has read of one partition. */
interface Reading {
  /** Of consecutive offsets, in ascending order. The first holds all those that were committed at the start. */
  readonly runs: { first: bigint; last: bigint }[];
  newest: { readonly offset: bigint; readonly event: object } | undefined;
}

function wasRead({ runs }: Reading, offset: bigint): boolean {
  let [low, high] = [0, runs.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (present(runs[middle]).first <= offset) low = middle;
    else high = middle - 1;
  }
  return offset <= present(runs[low]).last;
}

/** How far a stream has come in each source partition: in the table, and in what it has read. */
export class StreamOffsets {
  #committed: Offsets = new Map();
  readonly #readings = new Map<string, Reading>();

  constructor(private readonly table: string) {}

  get committed(): Offsets {
    return this.#committed;
  }

  /** A twin of this stream may have gone further. Going back would leave out the events between, which have been read. */
  noteCommitted(offsets: Offsets): void {
    const rewound = [...this.#committed].find(
      ([partition, offset]) => (offsets.get(partition) ?? -1n) < offset,
    );
    if (rewound) {
      throw new ConflictError(
        "OFFSETS_REWOUND",
        `The offset of partition ${rewound[0]} in ${this.table} has gone back, as by a restore. Start the stream again from the table's offsets`,
      );
    }
    this.#committed = offsets;
  }

  isCommitted(place: Place | undefined): boolean {
    return place !== undefined && place.offset <= (this.#committed.get(place.partition) ?? -1n);
  }

  /** Whether the event comes for the first time in this run. */
  admits({ partition, offset }: Place, event: object): boolean {
    const reading = this.#readings.get(partition) ?? {
      runs: [{ first: 0n, last: this.#committed.get(partition) ?? -1n }],
      newest: undefined,
    };
    this.#readings.set(partition, reading);
    const { runs, newest } = reading;
    if (newest?.offset === offset && !isDeepStrictEqual(newest.event, event))
      throw badEvent(
        `It has the offset of the event before it, but differs. Offsets must ascend within a partition`,
      );
    if (newest && offset <= newest.offset) {
      if (wasRead(reading, offset)) return false;
      throw badEvent(
        `Its offset ${offset} comes after ${newest.offset}, and is no replay. Offsets must ascend within a partition; is the partition given?`,
      );
    }
    reading.newest = { offset, event };
    const run = present(runs.at(-1));
    if (offset === run.last + 1n) run.last = offset;
    else if (offset > run.last) runs.push({ first: offset, last: offset });
    if (runs.length > MAX_RUNS) runs.splice(0, MAX_RUNS / 2);
    return true;
  }
}

/** The highest of each partition. */
export function offsetsOf(places: readonly (Place | undefined)[]): Map<string, bigint> {
  const offsets = new Map<string, bigint>();
  for (const place of places)
    if (place && place.offset > (offsets.get(place.partition) ?? -1n))
      offsets.set(place.partition, place.offset);
  return offsets;
}
