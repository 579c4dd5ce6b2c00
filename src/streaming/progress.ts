import { isDeepStrictEqual } from "node:util";
import { ConflictError } from "../errors.js";
import type { Offsets } from "../table/change-set.js";
import { badEvent, type Place } from "./events.js";

/** How far a stream has come in each source partition: in the table, and in what it has read. */
export class Progress {
  #committed: Offsets = new Map();
  readonly #newest = new Map<string, { readonly offset: bigint; readonly event: object }>();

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
    const newest = this.#newest.get(partition);
    if (newest?.offset === offset && !isDeepStrictEqual(newest.event, event))
      throw badEvent(
        `It has the offset of the event before it, but differs. Offsets must ascend within a partition`,
      );
    if (newest && offset <= newest.offset) return false;
    this.#newest.set(partition, { offset, event });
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
