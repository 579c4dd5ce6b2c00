// Reads a slot into batches of whole transactions. It fills the next one while the last is being committed.
import { setTimeout as sleep } from "node:timers/promises";
import { quoteName } from "../../duckdb/quote.js";
import { StorageError } from "../../errors.js";
import type { Batch } from "./batch.js";
import { type Connection, lsnText } from "./connection.js";
import type { LogDecoder } from "./log-decoder.js";
import { statusMessage, unknownMessage } from "./pgoutput.js";

const [LOG_DATA, KEEPALIVE] = Buffer.from("wk");
const HEADER_BYTES = 25;
/** Of the log's messages. A backlog is cut here, so that the tables follow it in steps. */
const BATCH_BYTES = 64e6;
/** Far within any wal_sender_timeout. */
const STATUS_INTERVAL_MS = 1000;
/** After a quiet time, a change waits only so long for others. */
const GATHER_MS = 200;
const IDLE_MS = 5000;
const GOODBYE_MS = 2000;

export interface SlotReading {
  readonly slot: string;
  readonly publications: readonly string[];
  readonly from: bigint;
}

export class LogReader {
  #confirmed: bigint;
  #keptAlive: bigint;
  #failure: Error | undefined;
  #waiter: (() => void) | undefined;
  /** Whether a full batch may grow on. */
  #isUnlimited = false;
  #lastCutMs = -Infinity;
  readonly #ended: Promise<void>;
  readonly #ticker: NodeJS.Timeout;

  /** It closes the connection. */
  constructor(
    private readonly connection: Connection,
    readonly decoder: LogDecoder,
    { slot, publications, from }: SlotReading,
  ) {
    this.#confirmed = this.#keptAlive = from;
    const options = `proto_version '1', publication_names '${publications.map(quoteName).join()}'`;
    this.#ended = connection
      .copy(`START_REPLICATION SLOT ${quoteName(slot)} LOGICAL ${lsnText(from)} (${options})`, (message) => {
        this.#receive(message);
      })
      .then(() => Promise.reject(new StorageError("UNAVAILABLE", "PostgreSQL has ended the replication")))
      .catch((error: unknown) => {
        this.fail(error as Error);
      });
    this.#ticker = setInterval(() => {
      this.#sendStatus();
    }, STATUS_INTERVAL_MS);
  }

  /** Every transaction that committed before it has been read. */
  get position(): bigint {
    const { position } = this.decoder;
    return position > this.#keptAlive ? position : this.#keptAlive;
  }

  /** The server is freed at once, since it would not shut down while it waits for us to confirm. */
  fail(error: Error): void {
    this.#failure ??= error;
    this.connection.cut();
    this.#waiter?.();
  }

  /** The next batch: a full one, one that has waited `batchMs`, one that reaches `target`, or now and then an empty one. */
  async next(batchMs: number, target: bigint | undefined): Promise<Batch> {
    const isEnough = (): boolean => this.#isFull || (target !== undefined && this.position >= target);
    if (target !== undefined) await this.#until(isEnough);
    else {
      const hasChanges = (): boolean => this.decoder.batch.tables.size > 0;
      await this.#until(hasChanges, IDLE_MS);
      if (hasChanges())
        await this.#until(
          isEnough,
          Math.max(Math.min(GATHER_MS, batchMs), this.#lastCutMs + batchMs - Date.now()),
        );
    }
    return this.#cut(0n);
  }

  /** All up to a position that the server has reached, however much that is. */
  async upTo(position: bigint): Promise<Batch> {
    this.#isUnlimited = true;
    this.connection.wire.stream.resume();
    return this.#cut(position).finally(() => (this.#isUnlimited = false));
  }

  /** Lets the server forget the log before the position. */
  confirm(position: bigint): void {
    this.#confirmed = position;
    this.#sendStatus();
  }

  /** Waits a little for the server to take the last confirmation. */
  async close(): Promise<void> {
    clearInterval(this.#ticker);
    if (!this.#failure) {
      this.#isUnlimited = true;
      this.connection.wire.stream.resume();
      this.connection.wire.endCopyFrom();
      await Promise.race([this.#ended, sleep(GOODBYE_MS, undefined, { ref: false })]);
    }
    this.connection.cut();
    await this.#ended;
    this.decoder.batch.discard();
  }

  get #isFull(): boolean {
    return this.decoder.batch.bytes >= BATCH_BYTES;
  }

  /** The batch is taken within the very message that ends a transaction, since the next may follow in the same packet. */
  async #cut(position: bigint): Promise<Batch> {
    let batch: Batch | undefined;
    this.connection.wire.stream.resume();
    await this.#until(() => {
      if (!this.decoder.isInTransaction && this.position >= position)
        batch ??= this.decoder.takeBatch(this.position);
      return batch !== undefined;
    });
    this.connection.wire.stream.resume();
    const cut = batch as Batch;
    if (cut.tables.size > 0) this.#lastCutMs = Date.now();
    return cut;
  }

  /** `isDone` is asked now, and then after each transaction. */
  #until(isDone: () => boolean, timeoutMs?: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#waiter = undefined;
        if (this.#failure) reject(this.#failure);
        else resolve();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs);
      this.#waiter = () => {
        if (this.#failure ?? isDone()) finish();
      };
      this.#waiter();
    });
  }

  #receive(message: Buffer): void {
    const { decoder } = this;
    if (message[0] === LOG_DATA) decoder.decode(message, HEADER_BYTES);
    else if (message[0] !== KEEPALIVE) throw unknownMessage(message[0]);
    else {
      const sent = message.readBigUInt64BE(1);
      if (!decoder.isInTransaction && sent > this.#keptAlive) this.#keptAlive = sent;
      if (message[17] === 1) this.#sendStatus(false);
    }
    if (decoder.isInTransaction) return;
    this.#waiter?.();
    if (this.#isFull && !this.#isUnlimited) this.connection.wire.stream.pause();
  }

  /** The reply says how far the server has read, also in the log of other tables. */
  #sendStatus(asksReply = true): void {
    if (!this.#failure)
      this.connection.wire.sendCopyFromChunk(statusMessage(this.position, this.#confirmed, asksReply));
  }
}
