// Kafka as a mirror's source: each topic that matches goes to a table, which holds its offsets.
import { mkdir } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { InvalidInputError, LakemergeError } from "../../errors.js";
import { onDisk } from "../../storage/local.js";
import { mapConcurrently, sum } from "../../util/collections.js";
import { type ChangeSource, CONCURRENT_TABLES, type MirrorContext } from "../change-source.js";
import { MirroredTable } from "../mirrored-table.js";
import { isLiteral, matches } from "../patterns.js";
import { type KafkaAddress, parseKafkaAddress } from "./address.js";
import { KafkaClient, type TopicState } from "./client.js";
import { RecordDecoder } from "./record-decoder.js";
import { SchemaRegistry } from "./registry.js";
import { TopicReading } from "./topic-reading.js";
import { TopicTable } from "./topic-table.js";

const DISCOVERY_MS = 5000;
const FETCH_WAIT_MS = 200;
/** Over all topics. Records become JavaScript values, which take many times their bytes. */
const BATCH_BYTES = 16e6;
const BATCH_RECORDS = 50_000;

export class KafkaSource implements ChangeSource {
  readonly name: string;
  readonly #address: KafkaAddress;
  readonly #readings = new Map<string, TopicReading>();
  /** With `once`: by topic, where its partitions ended at the start. */
  #targets: ReadonlyMap<string, readonly bigint[]> | undefined;
  #hasStarted = false;

  constructor(
    private readonly context: MirrorContext,
    private readonly lakeTables: Map<string, MirroredTable>,
  ) {
    const { source, options } = context.job;
    this.#address = parseKafkaAddress(source, options.password);
    this.name = options.name ?? "lakemerge";
  }

  pendingSinceMs(topic: string): number | undefined {
    return this.#readings.get(topic)?.pendingSinceMs;
  }

  follow(): Promise<void> {
    const { job, signal } = this.context;
    const { deadLetter, once } = job.options;
    return this.#connected(async (client, registry) => {
      if (deadLetter !== undefined)
        await onDisk("make", deadLetter, () => mkdir(deadLetter, { recursive: true }));
      const topics = await this.#discover(client, registry);
      const problems = this.#hasStarted ? [] : this.#idlePatterns(topics);
      if (problems.length > 0) throw new InvalidInputError("SOURCE_UNFIT", problems.join("\n"));
      this.#hasStarted = true;
      if (once)
        this.#targets ??= new Map(
          topics.map(({ name, partitions }) => [name, partitions.map(({ end }) => end)]),
        );
      this.context.report("running");
      let [discoveredMs, committedMs] = [Date.now(), -Infinity];
      for (let turn = 0, hadRecords = true; !signal.aborted; turn++) {
        if (Date.now() - discoveredMs > DISCOVERY_MS) {
          await this.#discover(client, registry);
          discoveredMs = Date.now();
        }
        hadRecords = await this.#fetch(client, turn, hadRecords ? 0 : FETCH_WAIT_MS);
        const waiting = [...this.#readings.values()].filter(({ count }) => count > 0);
        const isFull =
          sum(waiting, ({ bytes }) => bytes) >= BATCH_BYTES ||
          sum(waiting, ({ count }) => count) >= BATCH_RECORDS;
        const isDone =
          this.#targets &&
          [...this.#targets].every(([name, ends]) => this.#readings.get(name)?.hasReached(ends) ?? true);
        if (waiting.length > 0 && (isFull || (isDone ?? Date.now() - committedMs >= job.batchMs))) {
          committedMs = Date.now();
          await mapConcurrently(waiting, (reading) => reading.commit(), CONCURRENT_TABLES);
        }
        if (isDone) return;
      }
      signal.throwIfAborted();
    });
  }

  check(): Promise<string[]> {
    return this.#connected(async (client, registry) => {
      await registry?.check();
      const topics = await this.#discover(client, registry);
      for (const { table } of this.#readings.values()) table.check();
      return this.#idlePatterns(topics);
    }).catch((error: unknown) => {
      if (error instanceof LakemergeError) return [error.message];
      throw error;
    });
  }

  async #connected<T>(
    work: (client: KafkaClient, registry: SchemaRegistry | undefined) => Promise<T>,
  ): Promise<T> {
    const { schemaRegistry } = this.context.job.options;
    const registry = schemaRegistry === undefined ? undefined : new SchemaRegistry(schemaRegistry);
    const client = await KafkaClient.open(this.#address);
    this.#readings.clear();
    try {
      return await work(client, registry);
    } finally {
      registry?.close();
      await client.close();
    }
  }

  /** A job that keeps running may start before its producers, if it has a pattern for them. */
  #idlePatterns(topics: readonly TopicState[]): string[] {
    const { patterns, perTable, options } = this.context.job;
    const mustMatch = options.once ?? options.check ?? false;
    return [
      ...patterns
        .filter(
          (pattern) =>
            (mustMatch || isLiteral(pattern)) && !topics.some(({ name }) => matches(pattern, name)),
        )
        .map((pattern) => `${pattern} matches no topic`),
      ...perTable.flatMap(([pattern]) =>
        isLiteral(pattern) && !topics.some(({ name }) => name === pattern)
          ? `perTable names ${pattern}, which is no topic of the job`
          : [],
      ),
    ];
  }

  /** Debezium's topics start with a name of the database's, which the destination usually has too. */
  #partsOf(topic: string): string[] {
    const parts = topic.split(".");
    return parts.length > 1 && parts[0] === this.context.destination.lastPart ? parts.slice(1) : parts;
  }

  async #discover(client: KafkaClient, registry: SchemaRegistry | undefined): Promise<TopicState[]> {
    const { context, lakeTables } = this;
    const { job, destination } = context;
    // Those of Kafka's own tools, such as `_schemas`, are taken only if a pattern starts as they do.
    const isTaken = (name: string): boolean =>
      job.takes(name) &&
      (!name.startsWith("_") || job.patterns.some((own) => own.startsWith("_") && matches(own, name)));
    const topics = await client.describe((await client.topicNames()).filter(isTaken));
    for (const name of this.#readings.keys()) {
      if (topics.some((topic) => topic.name === name)) continue;
      context.warn({
        code: "TABLE_LEFT_OUT",
        message: `${name} was deleted. Its table in the lake stays as it is`,
      });
      await this.#commitAndForget(name);
    }
    for (const state of topics) {
      const { name } = state;
      const known = this.#readings.get(name);
      known?.update(state);
      if (known) continue;
      const lake =
        lakeTables.get(name) ??
        new MirroredTable(context, name, await destination.placeOf(name, this.#partsOf(name)));
      const decoder = new RecordDecoder(registry, job.options.eventFormat === "debezium", lake.place.format);
      lakeTables.set(name, lake);
      this.#readings.set(
        name,
        await TopicReading.open(context, this.name, new TopicTable(context, lake, decoder), state),
      );
      lake.tally.state = "following";
    }
    return topics;
  }

  async #commitAndForget(topic: string): Promise<void> {
    const reading = this.#readings.get(topic);
    if (reading?.count) await reading.commit();
    this.#readings.delete(topic);
    this.lakeTables.delete(topic);
  }

  /** Whether any came. The partitions take turns at being first, or a backlog in one would starve the rest. */
  async #fetch(client: KafkaClient, turn: number, waitMs: number): Promise<boolean> {
    const places = [...this.#readings.values()].flatMap((reading) => reading.places());
    if (places.length === 0) await sleep(waitMs);
    const first = turn % places.length;
    const fetched = await client.fetch([...places.slice(first), ...places.slice(0, first)], waitMs);
    for (const one of fetched) this.#readings.get(one.place.topic.name)?.take(one);
    return fetched.some(({ place, next }) => next > place.from);
  }
}
