// Version 1 of PostgreSQL's logical replication messages. Values stay as the bytes of their text.
import { UnsupportedFeatureError } from "../../errors.js";

export const NULL = -1;
/** A large value that an update left alone, which the log therefore lacks. */
export const UNCHANGED = -2;

const [TEXT_KIND, NULL_KIND, UNCHANGED_KIND] = Buffer.from("tnu");
const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

export interface Relation {
  readonly oid: number;
  readonly columns: readonly { readonly name: string; readonly type: number; readonly isIdentity: boolean }[];
}

export function unknownMessage(kind: number | undefined): UnsupportedFeatureError {
  return new UnsupportedFeatureError(
    `PostgreSQL sent a replication message of the unknown kind "${String.fromCharCode(kind ?? 0)}"`,
  );
}

export function timeMsAt(message: Buffer, at: number): number {
  return (message.readInt32BE(at) * 2 ** 32 + message.readUInt32BE(at + 4)) / 1000 + POSTGRES_EPOCH_MS;
}

/** Tells the server that all before `flushed` may go. One byte more would lose a transaction that commits right after it. */
export function statusMessage(received: bigint, flushed: bigint, asksReply: boolean): Buffer {
  const message = Buffer.alloc(34, "r");
  const micros = BigInt(Date.now() - POSTGRES_EPOCH_MS) * 1000n;
  for (const [index, value] of [received, flushed, flushed, micros].entries())
    message.writeBigUInt64BE(value, 1 + 8 * index);
  message[33] = Number(asksReply);
  return message;
}

export function readRelation(message: Buffer, start: number): Relation {
  let at = start + 4;
  const name = (): string => message.toString("utf8", at, (at = message.indexOf(0, at) + 1) - 1);
  // Its schema and name, and then the kind of its identity.
  name();
  name();
  const length = message.readUInt16BE((at += 3) - 2);
  const columns = Array.from({ length }, () => ({
    isIdentity: (message.readUInt8(at++) & 1) === 1,
    name: name(),
    type: message.readUInt32BE((at += 8) - 8),
  }));
  return { oid: message.readUInt32BE(start), columns };
}

export function truncatedOids(message: Buffer, start: number): number[] {
  return Array.from({ length: message.readUInt32BE(start) }, (_, index) =>
    message.readUInt32BE(start + 5 + 4 * index),
  );
}

/** Where a row's values lie in its message. One is used for row after row, since there are millions. */
export class Tuple {
  count = 0;
  /** Or `NULL` or `UNCHANGED`. PostgreSQL has at most 1,664 columns in a row. */
  readonly starts = new Int32Array(2048);
  readonly ends = new Int32Array(2048);
  hasUnchanged = false;

  /** Returns where it ends. */
  read(message: Buffer, start: number): number {
    let at = start + 2;
    this.count = message.readUInt16BE(start);
    this.hasUnchanged = false;
    for (let place = 0; place < this.count; place++) {
      const kind = message[at++];
      if (kind === TEXT_KIND) {
        this.starts[place] = at + 4;
        this.ends[place] = at += 4 + message.readInt32BE(at);
      } else if (kind === NULL_KIND || kind === UNCHANGED_KIND) {
        this.starts[place] = this.ends[place] = kind === NULL_KIND ? NULL : UNCHANGED;
        this.hasUnchanged ||= kind === UNCHANGED_KIND;
      } else throw unknownMessage(kind);
    }
    return at;
  }

  /** Takes unchanged values from the old row, as far as that has them. Such a value is never NULL. */
  fillFrom(old: Tuple): void {
    this.hasUnchanged = false;
    for (let place = 0; place < this.count; place++) {
      if (this.starts[place] !== UNCHANGED) continue;
      const start = old.starts[place] ?? NULL;
      if (start >= 0) [this.starts[place], this.ends[place]] = [start, old.ends[place] ?? start];
      else this.hasUnchanged = true;
    }
  }

  hasSameValue(message: Buffer, other: Tuple, place: number): boolean {
    const [own = NULL, its = NULL] = [this.starts[place], other.starts[place]];
    return (
      own >= 0 && its >= 0 && message.compare(message, own, this.ends[place], its, other.ends[place]) === 0
    );
  }
}
