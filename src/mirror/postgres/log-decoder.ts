// Sorts pgoutput's messages into a batch, without the transactions that a table already holds.
import { isDeepStrictEqual } from "node:util";
import { present } from "../../errors.js";
import { Batch } from "./batch.js";
import { readRelation, type Relation, timeMsAt, truncatedOids, Tuple, unknownMessage } from "./pgoutput.js";
import { Spool } from "./spool.js";

const [BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE, TYPE, ORIGIN, NEW_ROW, OLD_KEY] =
  Buffer.from("BCRIUDTYONK");

export interface WantedTable {
  /** It holds the transactions that committed before this. */
  readonly position: bigint;
  readonly appends: boolean;
  readonly isPartitioned: boolean;
  readonly columns: readonly string[];
  readonly key: readonly string[];
}

interface OpenRelation {
  readonly relation: Relation;
  readonly wanted: WantedTable;
  readonly identityPlaces: readonly number[];
  /** Undefined while the columns are not as the table was known to have them. */
  readonly keyPlaces: readonly number[] | undefined;
  /** Of the batch under way. */
  spool?: Spool;
}

export class LogDecoder {
  batch = new Batch();
  isInTransaction = false;
  /** The end of the last transaction. */
  position = 0n;
  commitMs: number | undefined;
  readonly #relations = new Map<number, OpenRelation>();
  readonly #old = new Tuple();
  readonly #new = new Tuple();
  #commitPosition = 0n;
  /** A partition's description follows that of its table. */
  #justDescribed: OpenRelation | undefined;

  /** `wanted` is by OID. */
  constructor(
    private readonly wanted: ReadonlyMap<number, WantedTable>,
    private readonly folder: string,
  ) {}

  /** Between two transactions. */
  takeBatch(end: bigint): Batch {
    const { batch } = this;
    for (const spool of batch.spools()) spool.finish();
    for (const open of this.#relations.values()) open.spool = undefined;
    [this.batch, batch.end] = [new Batch(), end];
    return batch;
  }

  decode(message: Buffer, start: number): void {
    const [kind, at] = [message[start], start + 1];
    if (kind === INSERT || kind === UPDATE || kind === DELETE) this.#change(kind, message, at);
    else if (kind === BEGIN) {
      this.isInTransaction = true;
      this.#commitPosition = message.readBigUInt64BE(at);
      this.commitMs = timeMsAt(message, at + 8);
    } else if (kind === COMMIT) {
      this.isInTransaction = false;
      this.position = message.readBigUInt64BE(at + 9);
    } else if (kind === RELATION) this.#describe(readRelation(message, at));
    else if (kind === TRUNCATE) for (const oid of truncatedOids(message, at)) this.#truncate(oid);
    else if (kind !== TYPE && kind !== ORIGIN) throw unknownMessage(kind);
    if (kind !== RELATION && kind !== TYPE) this.#justDescribed = undefined;
  }

  #describe(relation: Relation): void {
    const [wanted, parent] = [this.wanted.get(relation.oid), this.#justDescribed];
    if (wanted && !isDeepStrictEqual(this.#relations.get(relation.oid)?.relation, relation)) {
      const names = relation.columns.map(({ name }) => name);
      this.#relations.set(relation.oid, {
        relation,
        wanted,
        identityPlaces: relation.columns.flatMap(({ isIdentity }, place) => (isIdentity ? place : [])),
        keyPlaces: isDeepStrictEqual(names, wanted.columns)
          ? wanted.key.map((name) => names.indexOf(name))
          : undefined,
      });
    }
    if (!wanted && parent?.wanted.isPartitioned && this.#isNewFor(parent))
      this.batch.changesOf(parent.relation.oid, present(this.commitMs)).parts.push(relation.oid);
    this.#justDescribed = this.#relations.get(relation.oid);
  }

  #isNewFor({ wanted }: OpenRelation): boolean {
    return this.#commitPosition >= wanted.position;
  }

  #truncate(oid: number): void {
    const open = this.#relations.get(oid);
    if (!open || open.wanted.appends || !this.#isNewFor(open)) return;
    this.batch.changesOf(oid, present(this.commitMs)).steps.push("truncate");
    open.spool = undefined;
  }

  #spoolOf(open: OpenRelation): Spool {
    if (open.spool) return open.spool;
    const [{ relation }, spool] = [open, new Spool(this.folder)];
    this.batch.changesOf(relation.oid, present(this.commitMs)).steps.push({ relation, spool });
    return (open.spool = spool);
  }

  #change(kind: number | undefined, message: Buffer, at: number): void {
    const open = this.#relations.get(message.readUInt32BE(at));
    if (!open || (open.wanted.appends && kind !== INSERT) || !this.#isNewFor(open)) return;
    const [spool, side, old, row] = [this.#spoolOf(open), message[at + 4], this.#old, this.#new];
    this.batch.bytes += message.length;
    if (side === NEW_ROW) {
      row.read(message, at + 5);
      spool.addTuple(kind === INSERT ? "i" : "u", message, row);
      return;
    }
    const end = old.read(message, at + 5);
    if (kind === DELETE) {
      spool.addTuple("d", message, old);
      return;
    }
    row.read(message, end + 1);
    if (row.hasUnchanged) row.fillFrom(old);
    // In doubt it counts as a change of key, which gives the same row.
    const places = open.keyPlaces ?? (side === OLD_KEY ? open.identityPlaces : []);
    const keepsKey = places.length > 0 && places.every((place) => row.hasSameValue(message, old, place));
    if (!keepsKey) spool.addTuple("d", message, old);
    spool.addTuple(keepsKey ? "u" : "m", message, row);
  }
}
