// How far one topic has been read, and the records that wait for their commit.
import { InvalidInputError, invalidOption, present } from "../../errors.js";
import type { MirrorContext } from "../change-source.js";
import type { Fetched, FetchPlace, TopicState } from "./client.js";
import type { PartitionRecord, TopicRecord, TopicTable } from "./topic-table.js";

export class TopicReading {
  bytes = 0;
  #pending: PartitionRecord[] = [];
  /** By partition: the offset to fetch next, and the end that the broker last told. */
  readonly #next: bigint[] = [];
  readonly #ends: bigint[] = [];
  /** The time of the newest record that was read, and of the oldest that is not committed. */
  #readMs: number | undefined;
  #pendingSinceMs: number | undefined;

  private constructor(
    private readonly context: MirrorContext,
    readonly table: TopicTable,
    private readonly record: TopicRecord,
    private state: TopicState,
  ) {}

  /** It starts after the offsets in the table. */
  static async open(
    context: MirrorContext,
    job: string,
    table: TopicTable,
    state: TopicState,
  ): Promise<TopicReading> {
    const [{ name, id, partitions }, stored, { shown }] = [state, await table.open(), table.lake.place];
    if (stored && stored.topic !== name)
      throw invalidOption(`${shown} is the mirror of another source than ${name}`);
    const isOwn = stored?.job === job;
    if (stored?.mode === "append" && !isOwn && stored.topicId === id)
      throw invalidOption(
        `${shown} belongs to the job ${stored.job}, and another would append ${name} a second time. Give --name ${stored.job}`,
      );
    const record = isOwn
      ? stored
      : { job, topic: name, topicId: id, starts: partitions.map(({ start }) => String(start)) };
    const reading = new TopicReading(context, table, record, state);
    reading.update(state);
    return reading;
  }

  get count(): number {
    return this.#pending.length;
  }

  get pendingSinceMs(): number | undefined {
    const hasBacklog = this.#next.some((next, partition) => next < present(this.#ends[partition]));
    return this.#pendingSinceMs ?? (hasBacklog ? this.#readMs : undefined);
  }

  places(): FetchPlace[] {
    return this.#next.map((from, partition) => ({ topic: this.state, partition, from }));
  }

  hasReached(ends: readonly bigint[]): boolean {
    return ends.every((end, partition) => (this.#next[partition] ?? 0n) >= end);
  }

  /** Takes on new partitions. Stops if the topic no longer has what comes next. */
  update(state: TopicState): void {
    const { context, record, table } = this;
    const offsets = table.snapshot?.offsets(record.job);
    this.state = state;
    for (const [partition, { start, end, highWater }] of state.partitions.entries()) {
      const stored = offsets?.get(String(partition));
      const next =
        this.#next[partition] ?? (stored === undefined ? BigInt(record.starts[partition] ?? 0) : stored + 1n);
      if (state.id !== record.topicId || next > highWater)
        throw new InvalidInputError(
          "CHANGES_LOST",
          `${state.name} was made again, or has lost its newest records, since ${table.lake.place.shown} was written. To apply a new topic from its start, give the job another name (--name)`,
        );
      const lost = `The offsets ${next} to ${start - 1n} of partition ${partition} of ${state.name} have aged out of the topic unread`;
      if (next < start && !context.job.options.skipExpired)
        throw new InvalidInputError(
          "CHANGES_LOST",
          `${lost}. To go on without them, run with --skip-expired`,
        );
      [this.#next[partition], this.#ends[partition]] = [next, end];
      if (next >= start) continue;
      context.warn({ code: "RECORDS_SKIPPED", message: lost });
      this.#passTo(partition, start);
    }
  }

  take({ place: { partition }, records, next, end }: Fetched): void {
    for (const record of records) {
      this.#pending.push({ ...record, partition });
      this.bytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
    }
    this.#pendingSinceMs ??= records[0]?.timeMs;
    const last = records.at(-1);
    if (last) [this.#next[partition], this.#readMs] = [last.offset + 1n, last.timeMs];
    this.#ends[partition] = end;
    this.#passTo(partition, next);
  }

  async commit(): Promise<void> {
    const isApplied = await this.table.apply(this.#pending, this.record);
    // Without a table, only bad records need be kept, for the dead letters.
    this.#pending = isApplied ? [] : this.#pending.filter(({ value }) => value);
    [this.bytes, this.#pendingSinceMs] = [0, undefined];
  }

  /** Otherwise a marker that ages out would look like a lost record. */
  #passTo(partition: number, next: bigint): void {
    if (next > present(this.#next[partition]))
      this.#pending.push({ partition, offset: next - 1n, key: null, value: null, timeMs: 0, isMarker: true });
    this.#next[partition] = next;
  }
}
