// The few requests that a mirror makes of Kafka. It joins no group, since the tables hold its offsets.
import { promisify } from "node:util";
import type * as Kafka from "@platformatic/kafka";
import { LakemergeError, messageOf, present, StorageError, UnsupportedFeatureError } from "../../errors.js";
import { groupBy } from "../../util/collections.js";
import { withoutSecrets } from "../../util/secrets.js";
import type { KafkaAddress } from "./address.js";
import { committedRecords, type KafkaRecord } from "./committed.js";
import { addCodecs } from "./compression.js";

const READ_COMMITTED = 1;
const [LATEST, EARLIEST] = [-1n, -2n];
/** Before it, a fetch names a topic, and not its id. */
const FETCHES_BY_ID = 13;
const FETCH_BYTES = 4e6;
const PARTITION_BYTES = 1e6;
/** An epoch of -1 asks the broker for no fetch session, which would push out another client's. */
const NO_SESSION = [0, -1] as const;

export interface PartitionState {
  readonly leader: number;
  /** The oldest offset that it still has. */
  readonly start: bigint;
  /** The offset up to which every transaction has ended. */
  readonly end: bigint;
  /** The offset after its newest record. */
  readonly highWater: bigint;
}

export interface TopicState {
  readonly name: string;
  /** Another once the topic has been made again. */
  readonly id: string;
  readonly partitions: readonly PartitionState[];
}

export interface FetchPlace {
  readonly topic: TopicState;
  readonly partition: number;
  readonly from: bigint;
}

export interface Fetched {
  readonly place: FetchPlace;
  readonly records: readonly KafkaRecord[];
  readonly next: bigint;
  readonly end: bigint;
}

function causesOf(error: unknown): unknown[] {
  const { errors = [], cause } = error as { errors?: unknown[]; cause?: unknown };
  return [error, ...[...errors, ...(cause ? [cause] : [])].flatMap(causesOf)];
}

async function loadLibrary(): Promise<typeof Kafka> {
  const kafka = await import("@platformatic/kafka").catch(() => {
    throw new UnsupportedFeatureError("A mirror of Kafka needs a client: npm install @platformatic/kafka@1");
  });
  await addCodecs(kafka);
  return kafka;
}

export class KafkaClient {
  readonly #admin: Kafka.Admin;
  readonly #consumer: Kafka.Consumer;
  #brokers: Kafka.ClusterMetadata["brokers"] = new Map();

  private constructor(
    private readonly kafka: typeof Kafka,
    private readonly address: KafkaAddress,
  ) {
    const { brokers, tls, sasl } = address;
    // The mirror tries again itself, from the tables' offsets.
    const options = {
      clientId: "lakemerge",
      bootstrapBrokers: brokers,
      retries: 0,
      ...(tls && { tls, tlsServerName: brokers.some(({ host }) => /[a-z]/i.test(host)) }),
      ...(sasl && { sasl }),
    };
    this.#admin = new kafka.Admin(options);
    this.#consumer = new kafka.Consumer({ ...options, groupId: "unused" });
  }

  static async open(address: KafkaAddress): Promise<KafkaClient> {
    return new KafkaClient(await loadLibrary(), address);
  }

  topicNames(): Promise<string[]> {
    return this.#asking(() => this.#admin.listTopics());
  }

  describe(topics: readonly string[]): Promise<TopicState[]> {
    return this.#asking(async () => {
      if (topics.length === 0) return [];
      const metadata = await this.#consumer.metadata({ topics: [...topics], forceUpdate: true });
      this.#brokers = metadata.brokers;
      const offsets = (timestamp: bigint, isolationLevel: number): Promise<Kafka.Offsets> =>
        this.#consumer.listOffsets({ topics: [...topics], timestamp, isolationLevel });
      const [starts, ends, highWaters] = [
        await offsets(EARLIEST, 0),
        await offsets(LATEST, READ_COMMITTED),
        await offsets(LATEST, 0),
      ];
      return topics.map((name) => {
        const { id, partitions } = present(metadata.topics.get(name));
        const at = (all: Kafka.Offsets, index: number): bigint => present(all.get(name)?.[index]);
        return {
          name,
          id,
          partitions: partitions.map(({ leader }, index) => ({
            leader,
            start: at(starts, index),
            end: at(ends, index),
            highWater: at(highWaters, index),
          })),
        };
      });
    });
  }

  /** The broker fills its answer in the order of the places. */
  fetch(places: readonly FetchPlace[], waitMs: number): Promise<Fetched[]> {
    const byLeader = groupBy(places, ({ topic, partition }) => present(topic.partitions[partition]).leader);
    return this.#asking(async () =>
      (
        await Promise.all(Array.from(byLeader, ([leader, own]) => this.#fetchFrom(leader, own, waitMs)))
      ).flat(),
    );
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#admin.close(), this.#consumer.close()]);
  }

  async #fetchFrom(leader: number, places: readonly FetchPlace[], waitMs: number): Promise<Fetched[]> {
    const [kafka, consumer, broker] = [this.kafka, this.#consumer, this.#brokers.get(leader)];
    if (!broker) throw new Error("a partition has no leader");
    // The consumer's own fetch would filter the records, wrongly. These are its ways for a subclass.
    const ask = <T>(method: symbol, argument: unknown): Promise<T> =>
      promisify(
        Reflect.get(consumer, method) as (given: unknown, done: (error: unknown, value: T) => void) => void,
      ).call(consumer, argument);
    const connection = await ask<Kafka.Connection>(kafka.kGetConnection, broker);
    const api = await ask<typeof Kafka.fetchV17.api>(kafka.kGetApi, "Fetch");
    const byTopic = groupBy(places, ({ topic }) => (api.version < FETCHES_BY_ID ? topic.name : topic.id));
    const topics = Array.from(byTopic, ([topicId, own]) => ({
      topicId,
      partitions: own.map(({ partition, from }) => ({
        partition,
        fetchOffset: from,
        currentLeaderEpoch: -1,
        lastFetchedEpoch: -1,
        partitionMaxBytes: PARTITION_BYTES,
      })),
    }));
    const { responses } = await api.async(
      connection,
      waitMs,
      1,
      FETCH_BYTES,
      READ_COMMITTED,
      ...NO_SESSION,
      topics,
      [],
      "",
    );
    return responses.flatMap(({ topicId, partitions }) => {
      const asked = new Map(byTopic.get(topicId)?.map((place) => [place.partition, place]));
      return partitions.map(({ partitionIndex, records = [], abortedTransactions, lastStableOffset }) => {
        const place = present(asked.get(partitionIndex));
        return {
          place,
          end: lastStableOffset,
          ...committedRecords(records, abortedTransactions, place.from),
        };
      });
    });
  }

  async #asking<T>(request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (error) {
      if (error instanceof LakemergeError) throw error;
      const { shown, secrets } = this.address;
      const causes = causesOf(error) as { code?: string; apiId?: string }[];
      const reason = withoutSecrets(messageOf(causes.at(-1)), secrets);
      const has = (pattern: RegExp): boolean =>
        causes.some(({ code = "", apiId = "" }) => pattern.test(`${code} ${apiId}`));
      if (has(/PLT_KFK_UNSUPPORTED/))
        throw new UnsupportedFeatureError(`${shown}: ${reason}. A mirror needs Kafka 2.7 or later`);
      // A connection that breaks during the login is wrapped as a failure of the login too.
      if (has(/AUTHORIZATION_FAILED|AUTHENTICATION_FAILED|SASL_MECHANISM/))
        throw new StorageError("ACCESS_DENIED", `${shown} refused: ${reason}`);
      throw new StorageError("UNAVAILABLE", `${shown} is unavailable: ${reason}`);
    }
  }
}
