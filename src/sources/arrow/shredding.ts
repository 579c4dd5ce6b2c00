// Takes an Arrow array apart into Parquet's leaves: the levels that say where values are, and the places of those values.
import { present } from "../../errors.js";
import type { LeafPage } from "../../parquet/scratch-file.js";
import { childrenOf, type DataType, isPrimitive } from "../../table/schema.js";
import { sum } from "../../util/collections.js";
import { leafValues } from "./leaf-values.js";
import { type ArrowData, Id, isBitSet, pastTheEnd } from "./types.js";

/** It stands for a NULL, or for an empty list, at some level above. */
const ABSENT = -1;

/** One for each value, NULL and empty list so far. */
interface Slots {
  /** In the array at hand. */
  readonly places: Int32Array;
  readonly definitions: Uint16Array;
  readonly repetitions: Uint16Array | undefined;
  /** How many lists they lie in. */
  readonly depth: number;
}

export interface PageSink {
  readonly column: string;
  addPage(leaf: number, page: LeafPage): void;
}

export function leafCount(type: DataType): number {
  return isPrimitive(type) ? 1 : sum(childrenOf(type), (child) => leafCount(child.type));
}

/** A copy, in which the NULLs of this array are absent, and the others are `levels` deeper. */
function withoutNulls(data: ArrowData, slots: Slots, levels: number): Slots {
  const [places, definitions] = [slots.places.slice(), slots.definitions.slice()];
  const { length, offset, nullBitmap } = data;
  const [isNullType, hasNulls] = [data.type.typeId === Id.null, data.nullCount > 0];
  if (hasNulls && !isNullType && 8 * nullBitmap.length < offset + length) throw pastTheEnd();
  for (let slot = 0; slot < places.length; slot++) {
    const place = places[slot] ?? ABSENT;
    if (place === ABSENT) continue;
    if (isNullType) places[slot] = ABSENT;
    else if (place >= length) throw pastTheEnd();
    else if (hasNulls && !isBitSet(nullBitmap, offset + place)) places[slot] = ABSENT;
    else definitions[slot] = (definitions[slot] ?? 0) + levels;
  }
  return { ...slots, places, definitions };
}

function itemsOf({ type, valueOffsets, children }: ArrowData, lists: Slots): Slots {
  const startOf = (place: number): number =>
    type.typeId === Id.fixedList ? place * type.listSize : Number(valueOffsets[place]);
  const limit = present(children[0]).length;
  let count = 0;
  for (const place of lists.places) {
    const [start, end] = place === ABSENT ? [0, 0] : [startOf(place), startOf(place + 1)];
    if (!(start >= 0 && start <= end && end <= limit)) throw pastTheEnd();
    count += Math.max(1, end - start);
  }
  const depth = lists.depth + 1;
  const [places, definitions, repetitions] = [
    new Int32Array(count),
    new Uint16Array(count),
    new Uint16Array(count).fill(depth),
  ];
  for (let slot = 0, at = 0; slot < lists.places.length; slot++) {
    const place = lists.places[slot] ?? ABSENT;
    const [start, end] = place === ABSENT ? [0, 0] : [startOf(place), startOf(place + 1)];
    const definition = lists.definitions[slot] ?? 0;
    repetitions[at] = lists.repetitions?.[slot] ?? 0;
    if (start === end) [places[at], definitions[at++]] = [ABSENT, definition];
    for (let item = start; item < end; item++, at++) {
      places[at] = item;
      definitions[at] = definition + 1;
    }
  }
  return { places, definitions, repetitions, depth };
}

/** A dictionary that has grown is in several arrays, so its slots come in runs that each lie in one. */
function* entriesOf(
  { values, dictionary: { data: parts } }: ArrowData,
  slots: Slots,
): Generator<[ArrowData, Slots]> {
  const { places, definitions, repetitions, depth } = slots;
  const run = (from: number, to: number): Slots => ({
    places: places.subarray(from, to),
    definitions: definitions.subarray(from, to),
    repetitions: repetitions?.subarray(from, to),
    depth,
  });
  let [from, part, first] = [0, 0, 0];
  for (let slot = 0; slot < places.length; slot++) {
    const place = places[slot] ?? ABSENT;
    if (place === ABSENT) continue;
    const entry = Number(values[place]);
    if (!(entry >= first && entry < first + (parts[part]?.length ?? 0))) {
      if (slot > from) yield [present(parts[part]), run(from, slot)];
      for (
        [from, part, first] = [slot, 0, 0];
        part < parts.length && !(entry < first + present(parts[part]).length);
        part++
      )
        first += present(parts[part]).length;
      if (entry < 0 || part === parts.length) throw pastTheEnd();
    }
    places[slot] = entry - first;
  }
  yield [present(parts[part]), run(from, places.length)];
}

function shred(data: ArrowData, type: DataType, given: Slots, firstLeaf: number, sink: PageSink): void {
  const isDictionary = data.type.typeId === Id.dictionary;
  const slots = withoutNulls(data, given, isDictionary ? 0 : 1);
  if (isDictionary) {
    for (const [entries, run] of entriesOf(data, slots)) shred(entries, type, run, firstLeaf, sink);
  } else if (isPrimitive(type)) {
    const { places } = slots;
    let count = 0;
    for (let slot = 0; slot < places.length; slot++)
      if (places[slot] !== ABSENT) places[count++] = places[slot] ?? 0;
    sink.addPage(firstLeaf, {
      ...slots,
      values: leafValues(data, type, places.subarray(0, count), sink.column),
    });
  } else {
    const inner = type.kind === "struct" ? slots : itemsOf(data, slots);
    const arrays = type.kind === "map" ? present(data.children[0]).children : data.children;
    let leaf = firstLeaf;
    for (const [place, child] of childrenOf(type).entries()) {
      shred(present(arrays[place]), child.type, inner, leaf, sink);
      leaf += leafCount(child.type);
    }
  }
}

/** Takes the rows from `start` to `end` of one array after another apart, and gives the sink their pages. */
export function shredderOf(
  start: number,
  end: number,
): (data: ArrowData, type: DataType, firstLeaf: number, sink: PageSink) => void {
  const places = new Int32Array(end - start);
  for (let row = start; row < end; row++) places[row - start] = row;
  const rows = { places, definitions: new Uint16Array(places.length), repetitions: undefined, depth: 0 };
  const whole = { definitions: new Uint16Array(places.length).fill(1), repetitions: undefined };
  return (data, type, firstLeaf, sink) => {
    const isStored = data.type.typeId !== Id.dictionary && data.type.typeId !== Id.null;
    // Most columns are flat and have no NULL, so that all have the same levels and places.
    if (isPrimitive(type) && isStored && data.nullCount === 0 && end <= data.length)
      sink.addPage(firstLeaf, { ...whole, values: leafValues(data, type, places, sink.column) });
    else shred(data, type, rows, firstLeaf, sink);
  };
}
