// Has Spark run a job: one partition, and one Node process, for each task.
import { randomUUID } from "node:crypto";
import { crc32 } from "node:zlib";
import type * as Arrow from "apache-arrow";
import { StorageError, UnsupportedFeatureError } from "../../errors.js";
import { cloudOf } from "../../storage/locations.js";
import { sum } from "../../util/collections.js";
import type { Scheduler } from "../cluster.js";
import type { JobTicket, TaskOutcome } from "../messages.js";
import { decodeWord, encodeWord } from "../wire.js";
import type { SparkAddress, WorkerLimits } from "./address.js";
import { packWorker, peersFor, WORKER_PATH } from "./bundle.js";
import { Channel, type GrpcModules } from "./channel.js";
import { sparkFailure } from "./failures.js";
import { INTERRUPT_BY_OPERATION_ID } from "./protocol.js";

const CHUNK_BYTES = 2 ** 19;
const FAREWELL_TIMEOUT_MS = 3000;

/** What a worker reads on its standard input, after its task's number. */
export interface WorkerRequest extends WorkerLimits {
  readonly ticket: JobTicket;
}

/** One that has the worker. */
interface SparkSession {
  readonly channel: Channel;
  readonly caller: object;
  /** Names the folder of its artifacts on an executor. */
  readonly serverId: string;
  /** The optional packages that its worker has. */
  readonly peers: readonly string[];
  /** Named by its content, since a session of the user's may have had another worker before. */
  readonly archive: string;
}

type Modules = GrpcModules & { readonly arrow: typeof Arrow };

function* chunksOf(caller: object, archive: string, bytes: Buffer): Generator<object> {
  const numChunks = Math.ceil(bytes.length / CHUNK_BYTES);
  for (let index = 0; index < numChunks; index++) {
    const data = bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
    const chunk = { data, crc: crc32(data) };
    const first = { name: `archives/${archive}`, totalBytes: bytes.length, numChunks, initialChunk: chunk };
    yield { ...caller, ...(index === 0 ? { beginChunk: first } : { chunk }) };
  }
}

async function serverIdOf(
  { channel, caller }: Pick<SparkSession, "channel" | "caller">,
  signal?: AbortSignal,
): Promise<string> {
  const { serverSideSessionId = "" } = await channel.call(
    "Config",
    { ...caller, operation: { getOption: {} } },
    signal,
  );
  // It goes into a command line.
  if (/^[\da-f-]{36}$/.test(serverSideSessionId)) return serverSideSessionId;
  throw new UnsupportedFeatureError("The Spark Connect server must be of Spark 4.0 or later");
}

export class SparkScheduler implements Scheduler {
  #session: Promise<SparkSession | undefined> = Promise.resolve(undefined);
  readonly #opened = new Set<SparkSession>();

  private constructor(
    private readonly address: SparkAddress,
    private readonly modules: Modules,
  ) {}

  static async open(address: SparkAddress): Promise<SparkScheduler> {
    const loading = [import("@grpc/grpc-js"), import("@grpc/proto-loader"), import("apache-arrow")] as const;
    const [grpc, loader, arrow] = await Promise.all(loading).catch(() => {
      throw new UnsupportedFeatureError(
        "A Spark executor needs a client: npm install @grpc/grpc-js @grpc/proto-loader apache-arrow",
      );
    });
    return new SparkScheduler(address, { grpc, loader, arrow });
  }

  async check(signal: AbortSignal | undefined): Promise<void> {
    await this.#liveSession(signal);
  }

  async *run(
    ticket: JobTicket,
    tasks: number,
    signal: AbortSignal | undefined,
  ): AsyncGenerator<TaskOutcome | number> {
    const { channel, caller, serverId, archive } = await this.#liveSession(
      signal,
      peersFor(cloudOf(ticket.location)),
    );
    const request = encodeWord({ ...this.address.limits, ticket } satisfies WorkerRequest);
    const query = `SELECT TRANSFORM(concat(id, ' ', '${request}')) USING 'exec node ${serverId}/${archive}/${WORKER_PATH}'
      AS (receipt STRING) FROM range(0, ${tasks}, 1, ${tasks})`;
    const operation = { ...caller, operationId: randomUUID() };
    let isOver = false;
    try {
      for await (const response of channel.execute(
        { ...operation, plan: { root: { sql: { query } } } },
        signal,
      )) {
        const { arrowBatch, executionProgress } = response;
        if (executionProgress)
          yield sum(executionProgress.stages ?? [], (stage) => stage.numCompletedTasks ?? 0);
        const lines = arrowBatch && this.modules.arrow.tableFromIPC(arrowBatch.data).getChildAt(0);
        for (const line of lines ?? []) yield decodeWord(line as string) as TaskOutcome;
      }
      isOver = true;
    } catch (error) {
      signal?.throwIfAborted();
      throw sparkFailure(error, this.address);
    } finally {
      const interrupt = { ...operation, interruptType: INTERRUPT_BY_OPERATION_ID };
      if (!isOver)
        await channel.call("Interrupt", interrupt, undefined, FAREWELL_TIMEOUT_MS).catch(() => undefined);
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#opened, (session) => this.#release(session)));
  }

  async #release({ channel, caller }: Pick<SparkSession, "channel" | "caller">): Promise<void> {
    if (this.address.sessionId === undefined)
      await channel.call("ReleaseSession", caller, undefined, FAREWELL_TIMEOUT_MS).catch(() => undefined);
    channel.close();
  }

  /** Spark ends idle sessions, and may have been restarted. Calls take turns, so that the worker is sent once. */
  async #liveSession(signal: AbortSignal | undefined, needed: readonly string[] = []): Promise<SparkSession> {
    const before = this.#session;
    const live = before.then(async (known) => {
      const peers = [...new Set([...(known?.peers ?? []), ...needed])];
      if (
        known?.peers.length === peers.length &&
        (await serverIdOf(known, signal).catch(() => undefined)) === known.serverId
      )
        return known;
      signal?.throwIfAborted();
      return this.#startSession(signal, peers);
    });
    this.#session = live.catch(() => before);
    return live.catch((error: unknown) => {
      signal?.throwIfAborted();
      throw sparkFailure(error, this.address);
    });
  }

  async #startSession(signal: AbortSignal | undefined, peers: readonly string[]): Promise<SparkSession> {
    const channel = await Channel.open(this.modules, this.address);
    const { sessionId = randomUUID(), userId, userAgent } = this.address;
    const caller = { sessionId, userContext: { userId }, clientType: userAgent };
    try {
      const serverId = await serverIdOf({ channel, caller }, signal);
      const worker = await packWorker(signal, peers);
      const archive = `lakemerge-${crc32(worker).toString(16)}.tar.gz`;
      const { artifacts } = await channel.upload(chunksOf(caller, archive, worker), signal);
      if (!artifacts?.[0]?.isCrcSuccessful)
        throw new StorageError("IO", `The worker was damaged on its way to Spark at ${this.address.target}`);
      const session = { channel, caller, serverId, peers, archive };
      this.#opened.add(session);
      return session;
    } catch (error) {
      await this.#release({ channel, caller });
      throw error;
    }
  }
}
