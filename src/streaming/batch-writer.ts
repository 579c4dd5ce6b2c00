// Commits a batch's good events with their offsets, and sets the bad ones aside or stops at them.
import { InvalidInputError, present } from "../errors.js";
import type { Snapshot } from "../table/snapshot.js";
import { appendDeadLetters } from "./dead-letters.js";
import { type BadEntry, type Entry, isBad, isEventFault, rowsIn } from "./entries.js";
import { offsetsAfter, type StreamOffsets } from "./offsets.js";
import { NotAReplay } from "./partition-reading.js";
import { RejectionLimit } from "./rejection-limit.js";
import { type DryRun, sifted } from "./sifting.js";
import type { StreamSettings, StreamTarget, WriteTotals } from "./target.js";

const MAX_IGNORED_COLUMNS = 100;

function nameOf({ number, place }: Entry): string {
  return `Event ${number}${place ? ` (partition ${place.partition}, offset ${place.offset})` : ""}`;
}

function stoppedBy(entry: BadEntry): InvalidInputError {
  const { error } = entry;
  const message = `${nameOf(entry)} stopped the stream, and those before it are committed. ${error.message}`;
  return new InvalidInputError(error.code, message, { cause: error });
}

function eventFaultIn(error: unknown): InvalidInputError {
  if (isEventFault(error)) return error;
  throw error;
}

export class BatchWriter {
  /** Over the whole stream. */
  written: WriteTotals;
  eventsSkipped = 0;
  eventsRejected = 0;
  readonly #limit: RejectionLimit;

  constructor(
    private readonly target: StreamTarget,
    private readonly settings: StreamSettings,
    private readonly offsets: StreamOffsets,
    public snapshot: Snapshot,
  ) {
    this.written = { version: snapshot.version, inserted: 0, updated: 0, deleted: 0, ignoredColumns: [] };
    this.#limit = new RejectionLimit(settings.maxRejectedShare);
  }

  async refresh(): Promise<void> {
    const { appId } = this.settings;
    const snapshot = (this.snapshot = await this.target.snapshot());
    if (appId !== undefined)
      this.offsets.noteCommitted(snapshot.offsets(appId), snapshot.fingerprints(appId));
  }

  async write(batch: readonly Entry[]): Promise<void> {
    const stop = batch.filter(isBad).find(({ error }) => this.#stopsAt(error));
    const entries = stop ? batch.slice(0, batch.indexOf(stop)) : batch;
    // Dead letters go first and in order, so a batch that has some is not tried as it is.
    const needsSifting = entries.some(isBad) || (await this.#commit(entries)) !== undefined;
    if (!needsSifting) for (const entry of entries) this.#limit.note(entry);
    // The length of one step is the best guess at the next one's.
    for (
      let [rest, step] = [needsSifting ? entries : [], entries.length];
      rest.length > 0;
      rest = rest.slice(step)
    )
      step = await this.#writeSifted(rest, 2 * step);
    if (stop) throw stoppedBy(stop);
  }

  #stopsAt(error: InvalidInputError): boolean {
    return this.settings.deadLetter === undefined || error instanceof NotAReplay;
  }

  /** Makes one commit of as many of the entries as it can, and returns how many it has dealt with. */
  async #writeSifted(entries: readonly Entry[], stride: number): Promise<number> {
    const dryRun: DryRun = (rows) =>
      this.target.dryRun(rows, this.snapshot.schema).then(() => undefined, eventFaultIn);
    const judged: Entry[] = [];
    await this.refresh();
    for await (const entry of sifted(entries, dryRun, stride)) {
      if (isBad(entry) && this.#stopsAt(entry.error)) {
        await this.#settle(judged);
        throw stoppedBy(entry);
      }
      judged.push(entry);
      this.#limit.note(entry);
      if (entry.error && this.#limit.isPassed) return this.#stopAtLimit(judged);
    }
    if (judged.length === entries.length && judged.some(isBad) && this.#limit.isPassedSoFar)
      return this.#stopAtLimit(judged);
    await this.#settle(judged);
    return judged.length;
  }

  /** The offsets do not pass the last run of bad events, so that a stream which starts again after a mend applies them. */
  async #stopAtLimit(judged: readonly Entry[]): Promise<never> {
    const lastGood = judged.findLastIndex(({ error, isReplay }) => !error && !isReplay);
    const held = judged.slice(lastGood + 1).filter(({ origin }) => origin);
    await this.#settle(judged.filter(({ origin }, index) => index <= lastGood || !origin));
    const last = present(judged.findLast(isBad));
    const fate = held[0]
      ? `${nameOf(held[0])} and those after it are not applied, and the offsets stay before them`
      : "They are in the dead letters";
    throw new InvalidInputError(
      "TOO_MANY_REJECTED",
      `The stream stopped, since ${this.#limit.describe()}. ${fate}. The last was event ${last.number}: ${last.error.message}`,
      { cause: last.error },
    );
  }

  /** Commits entries that have been judged. What a dry run could not foresee, such as another writer's commit, is found by halving. */
  async #settle(entries: readonly Entry[]): Promise<void> {
    const bad = entries.filter(isBad);
    if (bad[0] && this.#stopsAt(bad[0].error)) throw stoppedBy(bad[0]);
    if (bad[0]) await appendDeadLetters(present(this.settings.deadLetter), bad);
    this.eventsRejected += bad.length;
    const passed = entries.map((entry) =>
      entry.error ? { ...entry, rows: undefined, error: undefined } : entry,
    );
    const error = await this.#commit(passed);
    if (!error) return;
    if (passed.length === 1) return this.#settle([{ ...present(passed[0]), error }]);
    await this.#settle(passed.slice(0, passed.length >> 1));
    await this.refresh();
    await this.#settle(passed.slice(passed.length >> 1));
  }

  /** Returns the error, if an event makes it fail. */
  async #commit(entries: readonly Entry[]): Promise<InvalidInputError | undefined> {
    const { appId } = this.settings;
    const fresh = entries.filter(
      ({ isReplay, origin }) => !isReplay && !(origin && this.offsets.isCommitted(origin)),
    );
    const rows = rowsIn(fresh);
    const moved = offsetsAfter(fresh.flatMap(({ origin }) => origin ?? []));
    const offsets = appId === undefined ? undefined : { appId, ...moved, expected: this.offsets.committed };
    if (rows.length + moved.offsets.size > 0) {
      const result = await this.target.write(rows, this.snapshot.schema, offsets).catch((error: unknown) => {
        if (rows.length === 0) throw error;
        return eventFaultIn(error);
      });
      if (result instanceof InvalidInputError) return result;
      if (result.skipped) {
        await this.refresh();
        return this.#commit(entries);
      }
      this.add(result);
    }
    this.eventsSkipped += entries.length - fresh.length;
    // Before our own offsets are noted, so that only a twin's count.
    for (const { origin } of entries) if (origin) this.offsets.noteIfOvertaken(origin);
    this.offsets.noteWritten(moved);
    return undefined;
  }

  add({ version, inserted, updated, deleted, ignoredColumns, device, deviceReason }: WriteTotals): void {
    const total = this.written;
    this.written = {
      version,
      inserted: total.inserted + inserted,
      updated: total.updated + updated,
      deleted: total.deleted + deleted,
      ignoredColumns: [...new Set([...total.ignoredColumns, ...ignoredColumns])].slice(
        0,
        MAX_IGNORED_COLUMNS,
      ),
      ...(this.settings.device && { device, deviceReason }),
    };
  }
}
