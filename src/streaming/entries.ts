// Reads each event of a batch alone: where it comes from, whether it is new, and its rows or what is wrong with it.
import { InvalidInputError } from "../errors.js";
import { findNamed } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { openDeadLetter, type Rejection } from "./dead-letters.js";
import { digestOf } from "./event-content.js";
import { EventDecoder } from "./event-format.js";
import type { StreamRow } from "./event-rows.js";
import { isJsonText, objectOf, type PartitionOffset, partitionOffsetOf, topicOf } from "./events.js";
import type { Origin, StreamOffsets } from "./offsets.js";
import { NotAReplay } from "./partition-reading.js";
import { SourceRecord } from "./source-record.js";
import type { StreamSettings } from "./target.js";
import type { StreamEvent } from "./types.js";

/** What one event can cause. Any other failure is the stream's. */
const EVENT_FAULTS: readonly string[] = [
  ...["INVALID_SOURCE", "INVALID_VALUE", "BAD_CAST", "NULL_KEY", "NULL_VIOLATION", "CHECK_VIOLATION"],
  ...["INVALID_SCHEMA", "MISSING_COLUMN", "DUPLICATE_KEY", "LIMIT_EXCEEDED"],
];

export interface Entry extends Omit<Rejection, "error"> {
  /** Present if its commit moves the offsets. */
  readonly origin?: Origin;
  readonly isReplay?: boolean;
  readonly rows?: readonly StreamRow[];
  readonly error?: InvalidInputError;
}

export type BadEntry = Entry & Rejection & { readonly error: InvalidInputError };

export function isBad(entry: Entry): entry is BadEntry {
  return entry.error !== undefined;
}

export function isEventFault(error: unknown): error is InvalidInputError {
  return error instanceof InvalidInputError && EVENT_FAULTS.includes(error.code);
}

export function rowsIn(entries: readonly Entry[]): StreamRow[] {
  return entries.flatMap(({ rows = [], error }) => (error ? [] : rows));
}

/** Kafka's records have `topic` beside their offset. But in an event that is itself a row, it may be a column. */
function topicReader(settings: StreamSettings, { schema }: Snapshot): (event: object) => string | undefined {
  const { topic, offset = "", eventFormat = "rows", evolveSchema, exclude = [] } = settings;
  if (topic !== undefined) return (event) => (topic === false ? undefined : topicOf(event, topic));
  const path = `${offset.slice(0, offset.lastIndexOf(".") + 1)}topic`;
  const isColumn =
    path === "topic" && Boolean(findNamed(schema, path) ?? evolveSchema) && !exclude.includes(path);
  const isRow = (event: object): boolean => eventFormat === "rows" || "__deleted" in event;
  return (event) => (isColumn && isRow(event) ? undefined : topicOf(event, path));
}

export class EntryReader {
  /** The events so far, blank ones included. */
  count = 0;
  readonly #decoder: EventDecoder;

  constructor(
    private readonly settings: StreamSettings,
    private readonly offsets: StreamOffsets,
  ) {
    this.#decoder = new EventDecoder(settings);
  }

  /** It ends early with an entry whose error is `NotAReplay`. */
  read(batch: readonly StreamEvent[], snapshot: Snapshot, check: (row: object) => void): Entry[] {
    const { fromDeadLetters } = this.settings;
    const readTopic = topicReader(this.settings, snapshot);
    const entries: Entry[] = [];
    for (let event of batch) {
      const number = ++this.count;
      let place: PartitionOffset | undefined;
      let origin: Origin | undefined;
      try {
        if (event instanceof SourceRecord) {
          const record = event;
          [event, place, origin] = [record.bytes, record.origin, record.origin];
          const isReplay = !this.offsets.admits(origin);
          const content = isReplay ? undefined : record.decode();
          const rows = content && this.#decoder.rowsOf(content, snapshot, check);
          entries.push({ number, place, event, origin, rows, isReplay });
          continue;
        }
        if (fromDeadLetters) ({ event, place } = openDeadLetter(event));
        const object = objectOf(event);
        if (!object) continue;
        if (!fromDeadLetters && (place = partitionOffsetOf(object, this.settings))) {
          const { partition: name, offset: at } = place;
          origin = { partition: name, offset: at, digest: digestOf(object), topic: readTopic(object) };
        }
        if (origin && !this.offsets.admits(origin)) entries.push({ number, place, event, isReplay: true });
        else {
          const rows = this.#decoder.rowsOf({ event: object, isJson: isJsonText(event) }, snapshot, check);
          entries.push({ number, place, event, origin, rows });
        }
      } catch (error) {
        if (!isEventFault(error)) throw error;
        entries.push({ number, place, event, origin, error });
        if (error instanceof NotAReplay) break;
      }
    }
    return entries;
  }
}
