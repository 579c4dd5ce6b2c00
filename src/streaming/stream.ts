// Applies a stream of events, batch by batch and exactly once, and keeps the table in shape meanwhile.
import type { Snapshot } from "../table/snapshot.js";
import { BatchWriter } from "./batch-writer.js";
import { batchesOf } from "./batches.js";
import { appendDeadLetters } from "./dead-letters.js";
import { EntryReader } from "./entries.js";
import { sizeOf } from "./event-content.js";
import { MetadataGrowth } from "./metadata-growth.js";
import { type InputState, StreamOffsets } from "./offsets.js";
import type { StreamSettings, StreamTarget, WriteTotals } from "./target.js";
import type { StreamEvent, StreamResult, StreamWarning } from "./types.js";
import { Upkeep } from "./upkeep.js";

function warnProcess({ code, message }: StreamWarning): void {
  process.emitWarning(message, { type: "LakemergeWarning", code });
}

export class Stream {
  readonly #offsets: StreamOffsets;
  readonly #reader: EntryReader;
  readonly #writer: BatchWriter;
  readonly #upkeep: Upkeep;
  readonly #growth: MetadataGrowth;
  readonly #warnings = new Map<string, StreamWarning>();
  #batches = 0;

  constructor(
    private readonly target: StreamTarget,
    private readonly settings: StreamSettings,
    snapshot: Snapshot,
  ) {
    const { name, location, version } = snapshot;
    this.#offsets = new StreamOffsets(location);
    this.#reader = new EntryReader(settings, this.#offsets);
    this.#writer = new BatchWriter(target, settings, this.#offsets, snapshot);
    this.#upkeep = new Upkeep(target, settings, (warning) => this.#warn(warning), version);
    this.#growth = new MetadataGrowth(settings, { name, location });
  }

  async run(events: Iterable<StreamEvent> | AsyncIterable<StreamEvent>): Promise<StreamResult> {
    const { signal, deadLetter } = this.settings;
    // A path that cannot be written is better found now than at the first bad event.
    if (deadLetter !== undefined) await appendDeadLetters(deadLetter, []);
    await this.#watchMetadata();
    const batching = { limits: () => this.#growth.batchLimits(), bytesOf: sizeOf, signal };
    for await (const batch of batchesOf(events, batching))
      await this.applyEvents(batch.events, batch.isCutByTime ? "idle" : "flowing");
    await this.#reportUnchecked("ended");
    return this.totals();
  }

  async applyEvents(events: readonly StreamEvent[], input: InputState): Promise<void> {
    const writer = this.#writer;
    await writer.refresh();
    const entries = this.#reader.read(events, writer.snapshot, this.target.rowCheck(writer.snapshot.schema));
    // Before the offsets move on, after which no run could say it.
    await this.#reportUnchecked(input);
    await writer.write(entries);
    await this.#endBatch();
  }

  /** For a batch that is too large for events, and that `write` therefore commits from files. */
  async applyBulk(write: () => Promise<WriteTotals>): Promise<void> {
    this.#writer.add(await write());
    await this.#writer.refresh();
    await this.#endBatch();
  }

  async #endBatch(): Promise<void> {
    this.#batches++;
    await this.settings.onBatch?.(this.totals());
    await this.#upkeep.runWhatIsDue(this.#writer.snapshot, this.#writer.written.version);
    await this.#watchMetadata();
  }

  totals(): StreamResult {
    const { written, eventsSkipped, eventsRejected } = this.#writer;
    const { version, ...counts } = written;
    return {
      version,
      batches: this.#batches,
      events: this.#reader.count,
      eventsSkipped,
      eventsUnchecked: this.#offsets.eventsUnchecked,
      eventsRejected,
      ...counts,
      warnings: [...this.#warnings.values()],
      offsets: Object.fromEntries(this.#offsets.committed),
    };
  }

  async #warn(warning: StreamWarning): Promise<void> {
    this.#warnings.set(warning.code, warning);
    await (this.settings.onWarning ?? warnProcess)(warning);
  }

  async #reportUnchecked(input: InputState): Promise<void> {
    const message = this.#offsets.takeUnchecked(input);
    if (message !== undefined) await this.#warn({ code: "REPLAY_UNCHECKED", message });
  }

  /** Between batches, so that a stop leaves no event half dealt with. */
  async #watchMetadata(): Promise<void> {
    const [growth, upkeep] = [this.#growth, this.#upkeep];
    const measure = (snapshot: Snapshot): void => {
      growth.measure(snapshot, upkeep.expiresVersions(snapshot));
    };
    measure(this.#writer.snapshot);
    if (growth.isAtLimit) {
      await upkeep.vacuum(this.#writer.snapshot, this.#writer.written.version);
      measure(await this.target.snapshot());
    }
    if (upkeep.signal?.aborted) return;
    if (growth.isAtLimit) throw growth.limitError();
    const warning = growth.takeWarning();
    if (warning) await this.#warn(warning);
  }
}
