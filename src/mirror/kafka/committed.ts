// The records of a fetch that are no part of an aborted transaction. The client's own filter lets some through: those of a
// producer's second aborted transaction in one fetch, and those of one whose marker is in the next.
import type { RecordsBatch } from "@platformatic/kafka";
import { UnsupportedFeatureError } from "../../errors.js";

const [TRANSACTIONAL, CONTROL] = [0x10, 0x20];
const ABORT = 0;

export interface KafkaRecord {
  readonly offset: bigint;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly timeMs: number;
}

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

/** `next` is the offset after the last batch, which may have held only markers, or have lost its end to compaction. */
export function committedRecords(
  batches: readonly RecordsBatch[],
  aborted: readonly AbortedTransaction[],
  from: bigint,
): { records: KafkaRecord[]; next: bigint } {
  const waiting = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  const records: KafkaRecord[] = [];
  let next = from;
  for (const {
    magic,
    attributes,
    producerId,
    firstOffset,
    lastOffsetDelta,
    firstTimestamp,
    records: own,
  } of batches) {
    if (magic !== 2)
      throw new UnsupportedFeatureError("A topic has records in a format from before Kafka 0.11");
    const last = firstOffset + BigInt(lastOffsetDelta);
    for (let first; (first = waiting.at(-1)) && first.firstOffset <= last; waiting.pop())
      aborting.add(first.producerId);
    if (attributes & CONTROL) {
      if (own[0]?.key?.readInt16BE(2) === ABORT) aborting.delete(producerId);
    } else if (!(attributes & TRANSACTIONAL && aborting.has(producerId))) {
      for (const { offsetDelta, key, value, timestampDelta } of own) {
        const offset = firstOffset + BigInt(offsetDelta);
        if (offset >= from)
          records.push({ offset, key, value, timeMs: Number(firstTimestamp + timestampDelta) });
      }
    }
    if (last >= next) next = last + 1n;
  }
  return { records, next };
}
