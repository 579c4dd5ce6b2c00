// Applies a stream of events, batch by batch and exactly once, and keeps the table in shape meanwhile.
import { InvalidInputError, present, UnsupportedFeatureError } from "../errors.js";
import { batchesOf } from "../streaming/batches.js";
import { appendDeadLetters, type Rejection } from "../streaming/dead-letters.js";
import { decodeDebezium } from "../streaming/debezium.js";
import { badEvent, isJsonText, objectOf, type Place, placeOf } from "../streaming/events.js";
import { offsetsOf, Progress } from "../streaming/progress.js";
import { durationMsOf } from "../table/durations.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { compact } from "./compact.js";
import type { Runner } from "./runner.js";
import { type StreamRow, StreamWriter } from "./stream-writer.js";
import type { StreamEvent, StreamOptions, StreamResult } from "./types.js";
import { vacuum } from "./vacuum.js";

const VERSIONS_PER_COMPACTION = 10;
const VERSIONS_PER_VACUUM = 50;

/** What one event can cause. Any other failure is the stream's. */
const EVENT_FAULTS: readonly string[] = [
  ...["INVALID_SOURCE", "INVALID_VALUE", "BAD_CAST", "NULL_KEY", "NULL_VIOLATION", "CHECK_VIOLATION"],
  ...["DUPLICATE_KEY", "LIMIT_EXCEEDED"],
];

interface Entry extends Omit<Rejection, "error"> {
  /** Absent if it changes no row. */
  readonly row?: StreamRow;
  readonly error?: InvalidInputError;
}

function isEventFault(error: unknown): error is InvalidInputError {
  return error instanceof InvalidInputError && EVENT_FAULTS.includes(error.code);
}

function checkCombination(options: StreamOptions): void {
  const refuse = (reason: string): never => {
    throw new InvalidInputError("INVALID_OPTION", reason);
  };
  if ((options.appId === undefined) !== (options.offset === undefined))
    refuse("appId and offset go together");
  if (options.partition !== undefined && options.offset === undefined) refuse("partition needs offset");
  if (options.format !== "debezium" && options.envelopeColumns)
    refuse('envelopeColumns needs the format "debezium"');
  if (options.format === "debezium" && (options.deleteWhen !== undefined || options.partial !== undefined))
    refuse(
      "A Debezium event says by itself what it deletes or leaves, so deleteWhen and partial do not apply",
    );
}

class Stream {
  readonly #total = {
    version: 0,
    batches: 0,
    events: 0,
    skipped: 0,
    rejected: 0,
    inserted: 0,
    updated: 0,
    deleted: 0,
  };
  readonly #progress: Progress;
  readonly #writer: StreamWriter;
  #snapshot: Snapshot;
  #takesJson: boolean | undefined;
  #compacts: boolean;
  #device: Pick<StreamResult, "device" | "deviceReason"> = {};

  constructor(
    private readonly runner: Runner,
    private readonly store: TableStore,
    private readonly options: StreamOptions,
    snapshot: Snapshot,
  ) {
    this.#progress = new Progress(store.location);
    this.#writer = new StreamWriter(runner, store, options);
    this.#snapshot = snapshot;
    this.#compacts = options.compact ?? true;
    this.#total.version = snapshot.version;
  }

  async run(events: Iterable<StreamEvent> | AsyncIterable<StreamEvent>): Promise<StreamResult> {
    const { batchSize: size = 10_000, batchTime = "1s", signal, onBatch, deadLetter } = this.options;
    // A path that cannot be written is better found now than at the first bad event.
    if (deadLetter !== undefined) await appendDeadLetters(deadLetter, []);
    for await (const batch of batchesOf(events, { size, timeMs: present(durationMsOf(batchTime)), signal })) {
      const { version } = this.#total;
      await this.#refresh();
      await this.#apply(batch.map((event) => this.#decode(event)).filter((entry) => entry !== undefined));
      this.#total.batches++;
      await onBatch?.(this.#result());
      if (!signal?.aborted) await this.#maintain(version);
    }
    return this.#result();
  }

  #result(): StreamResult {
    return { ...this.#total, ...this.#device, offsets: Object.fromEntries(this.#progress.committed) };
  }

  async #refresh(): Promise<void> {
    const { appId } = this.options;
    this.#snapshot = await this.runner.track(() => this.store.snapshot());
    if (appId !== undefined) this.#progress.noteCommitted(this.#snapshot.offsets(appId));
  }

  /** Undefined for an event that has come before. */
  #decode(event: StreamEvent): Entry | undefined {
    const { offset, partition, format, envelopeColumns = {}, softDelete } = this.options;
    const number = ++this.#total.events;
    let place: Place | undefined;
    try {
      const object = objectOf(event);
      if (!object) return { number, place, event };
      const own = placeOf(object, { offset, partition });
      if (own && (!this.#progress.admits(own, object) || this.#progress.isCommitted(own))) {
        this.#total.skipped++;
        return undefined;
      }
      place = own;
      if (format === "debezium") {
        const decoded = decodeDebezium(object, {
          schema: this.#snapshot.schema,
          envelopeColumns,
          softDelete,
        });
        return { number, place, event, row: decoded && { ...decoded, isJson: false } };
      }
      const isJson = isJsonText(event);
      if ((this.#takesJson ??= isJson) !== isJson)
        throw badEvent("A stream takes objects or JSON text, but not both");
      return { number, place, event, row: { row: object, isJson } };
    } catch (error) {
      if (!isEventFault(error)) throw error;
      return { number, place, event, error };
    }
  }

  async #apply(entries: readonly Entry[]): Promise<void> {
    const { deadLetter } = this.options;
    const bad = entries.flatMap(({ error, ...entry }) => (error ? [{ ...entry, error }] : []));
    const [first] = bad;
    if (first && deadLetter === undefined) {
      await this.#apply(entries.filter(({ number }) => number < first.number));
      const place = first.place && ` (partition ${first.place.partition}, offset ${first.place.offset})`;
      const message = `Event ${first.number}${place ?? ""} stopped the stream, and those before it are committed. ${first.error.message}`;
      throw new InvalidInputError(first.error.code, message, { cause: first.error });
    }
    if (first && deadLetter !== undefined) await appendDeadLetters(deadLetter, bad);
    this.#total.rejected += bad.length;
    await this.#commit(
      entries.map((entry) => (entry.error ? { ...entry, row: undefined, error: undefined } : entry)),
    );
  }

  /** A batch that fails on its events is halved until the bad ones stand alone. Each half commits with its own offsets. */
  async #commit(entries: readonly Entry[]): Promise<void> {
    const { appId } = this.options;
    const fresh = entries.filter(({ place }) => !this.#progress.isCommitted(place));
    this.#total.skipped += entries.length - fresh.length;
    const rows = fresh.flatMap(({ row }) => row ?? []);
    const moved = offsetsOf(fresh.map(({ place }) => place));
    if (rows.length + moved.size === 0) return;
    const { committed } = this.#progress;
    const offsets = appId === undefined ? undefined : { appId, offsets: moved, expected: committed };
    const result = await this.#writer.write(rows, this.#snapshot.schema, offsets).catch((error: unknown) => {
      if (isEventFault(error) && rows.length > 0) return error;
      throw error;
    });
    if (result instanceof InvalidInputError) {
      if (fresh.length === 1) return this.#apply(fresh.map((entry) => ({ ...entry, error: result })));
      await this.#commit(fresh.slice(0, fresh.length >> 1));
      await this.#refresh();
      return this.#commit(fresh.slice(fresh.length >> 1));
    }
    if (result.skipped) {
      await this.#refresh();
      return this.#commit(fresh);
    }
    this.#progress.noteCommitted(new Map([...committed, ...moved]));
    for (const count of ["inserted", "updated", "deleted"] as const) this.#total[count] += result[count];
    this.#total.version = result.version;
    if (this.options.device) this.#device = { device: result.device, deviceReason: result.deviceReason };
  }

  /** By the table's versions and not by batches, so that short runs do their share too. */
  async #maintain(versionBefore: number): Promise<void> {
    const { runner, store } = this;
    const { retain, retainVersions } = this.options;
    const hasPassed = (interval: number): boolean =>
      Math.floor(this.#total.version / interval) > Math.floor(versionBefore / interval);
    if (this.#compacts && hasPassed(VERSIONS_PER_COMPACTION)) {
      await runner
        .track(() => compact(runner.services, store, { isIncremental: true }))
        .catch((error: unknown) => {
          if (!(error instanceof UnsupportedFeatureError)) throw error;
          this.#compacts = false;
        });
    }
    if ((retain !== undefined || retainVersions !== undefined) && hasPassed(VERSIONS_PER_VACUUM))
      await runner.track(() => vacuum(runner.services, store, { retain, retainVersions }));
  }
}

export async function upsertStream(
  runner: Runner,
  store: TableStore,
  events: Iterable<StreamEvent> | AsyncIterable<StreamEvent>,
  options: StreamOptions,
): Promise<StreamResult> {
  checkCombination(options);
  const given: unknown = events;
  if (
    typeof given !== "object" ||
    given === null ||
    !(Symbol.iterator in given || Symbol.asyncIterator in given)
  )
    throw new InvalidInputError("INVALID_SOURCE", "A stream's events must be an array or an iterable");
  await runner.track(() => runner.services.devices.check(options.device ?? "auto"));
  return new Stream(runner, store, options, await runner.track(() => store.snapshot())).run(events);
}
