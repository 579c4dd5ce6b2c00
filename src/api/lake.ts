import { totalmem } from "node:os";
import type { Feed } from "../bind/query/table-relations.js";
import { Catalogs } from "../catalogs/catalogs.js";
import { inFolder } from "../catalogs/locators.js";
import { Tables } from "../catalogs/tables.js";
import { feedChunks, feedRows } from "../changes/feed.js";
import type { ClusterTuning } from "../cluster/cluster.js";
import { Clusters } from "../cluster/clusters.js";
import { Engine } from "../duckdb/engine.js";
import { invalidOption } from "../errors.js";
import type { GpuTuning } from "../key-index/gpu/device.js";
import { KeyService } from "../kms/key-service.js";
import type { DropOptions, DropResult } from "../maintenance/types.js";
import type { MirrorOptions, MirrorResult } from "../mirror/types.js";
import { parquetCodec } from "../scan/parquet-codec.js";
import { routedStorage } from "../storage/routed.js";
import type { Storage } from "../storage/storage.js";
import { Devices } from "../tasks/probe/devices.js";
import { type Ambient, systemAmbient } from "../util/ambient.js";
import { bytesOf } from "../util/sizes.js";
import type { WriteResult } from "../write/result.js";
import { asArrow } from "./arrow.js";
import { Catalog } from "./catalog.js";
import { loadConfig, type MirrorJobs } from "./config.js";
import { createTable } from "./create.js";
import { RUNNER } from "./in-batches.js";
import { runMirror } from "./mirror.js";
import { dropPlace } from "./names.js";
import { checkOptions } from "./options.js";
import { readChunks, readRows } from "./queries.js";
import { Runner } from "./runner.js";
import { execute, parseRead, parseScript, runScript, stage } from "./sql/statements.js";
import { Table } from "./table.js";
import type { ConnectOptions, CreateTableOptions, OpenTableOptions } from "./types/opening.js";
import type { QueryOptions } from "./types/reading.js";
import type { ArrowBatch, Row, SqlText } from "./types/values.js";
import type { ScriptOptions, ScriptStep, StagedWrite, WriteOptions } from "./types/writing.js";

/** An engine with its threads and memory. Calls on it may overlap. Close it when done. */
export class Lake implements AsyncDisposable {
  readonly #runner: Runner;
  readonly #mirrors: MirrorJobs;

  /** @internal */
  constructor(runner: Runner, mirrors: MirrorJobs) {
    this.#runner = runner;
    this.#mirrors = mirrors;
  }

  /** Creates a table in a folder, on the local disk or on an object store, and loads `from` into it. */
  async createTable<T extends object = Row>(
    location: string,
    options: CreateTableOptions,
  ): Promise<Table<T>> {
    checkOptions("createTable", options);
    const place = inFolder(this.#runner.services, location, options.format);
    return new Table(
      this.#runner,
      await this.#runner.track(() => createTable(this.#runner, place, options), options.signal),
    );
  }

  /** Opens the table in a folder, whichever its format, or an Iceberg table by its metadata file, read-only. */
  async openTable<T extends object = Row>(
    location: string,
    options: OpenTableOptions = {},
  ): Promise<Table<T>> {
    checkOptions("openTable", options);
    return this.#runner.track(async () => {
      const store = await this.#runner.services.tables.open(location, options);
      await store.snapshot();
      return new Table<T>(this.#runner, store);
    });
  }

  /** One of the catalogs that `connect`, the environment or the config file defines. */
  catalog(name: string): Catalog {
    if (typeof name !== "string") throw invalidOption("A catalog's name must be a string");
    return new Catalog(this.#runner, name);
  }

  /** Deletes the table in a folder, for good. It needs `purge`. */
  async dropTable(location: string, options: DropOptions = {}): Promise<DropResult> {
    checkOptions("dropTable", options);
    return this.#runner.track(() => dropPlace(this.#runner.services, { location }, options));
  }

  /** Runs one statement that changes something, and commits it. */
  async execute(statement: SqlText, options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions("a write", options);
    return execute(this.#runner, statement, options);
  }

  /** Like `execute`, but leaves the commit to the caller. */
  async stage(statement: SqlText, options: WriteOptions = {}): Promise<StagedWrite> {
    checkOptions("a write", options);
    return stage(this.#runner, statement, options);
  }

  /** Runs a SELECT, SHOW or DESCRIBE, or EXPLAIN of a query or a write, and returns all its rows. */
  async query<T extends object = Row>(query: SqlText, options: QueryOptions = {}): Promise<T[]> {
    checkOptions("query", options);
    return this.#runner.track(
      () => readRows(this.#runner, parseRead(this.#runner, query, options)) as Promise<T[]>,
    );
  }

  /** Like `query`, but streams Arrow's record batches, of which there is always one. It needs the package `apache-arrow`. */
  async *queryBatches<Batch extends ArrowBatch = ArrowBatch>(
    query: SqlText,
    options: QueryOptions = {},
  ): AsyncGenerator<Batch, void, undefined> {
    checkOptions("query", options);
    yield* asArrow<Batch>(readChunks(this.#runner, parseRead(this.#runner, query, options)));
  }

  /** Parses statements that semicolons part, and then runs them in order, each as its own commit, until one fails. */
  async script(statements: SqlText, options: ScriptOptions = {}): Promise<ScriptStep[]> {
    checkOptions("script", options);
    return runScript(this.#runner, parseScript(this.#runner, statements, options), options);
  }

  /** Keeps PostgreSQL's tables, or Kafka's topics, in the lake. It runs until the signal aborts or, with `once`, it has caught up. */
  async mirror(options: MirrorOptions): Promise<MirrorResult> {
    return runMirror(this.#runner, this.#mirrors, options);
  }

  /** @internal The command line streams a query's rows, and prints each kind of statement in its own way. */
  get [RUNNER](): Runner {
    return this.#runner;
  }

  /** Waits for the calls under way, aborts writes that are only staged, and frees everything. */
  close(): Promise<void> {
    return this.#runner.close();
  }

  /** For `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

function keyIndexBytes({ keyIndexSize, memoryLimit }: ConnectOptions): number {
  if (keyIndexSize !== undefined) return bytesOf(keyIndexSize);
  if (memoryLimit !== undefined) return bytesOf(memoryLimit) / 4;
  // DuckDB takes up to 80% then. Zero means that no container sets a limit.
  return Math.min(totalmem(), process.constrainedMemory() || Infinity) / 10;
}

/** @internal For tests: they inject faults, replay time and chance, and split the work as a cluster would. */
export async function connectWith(
  options: ConnectOptions,
  {
    storage: injected,
    // Each injected storage stands for a process.
    writerGroup = injected ?? process,
    ambient = systemAmbient,
    filesPerTask = Infinity,
    asCluster,
    gpu,
  }: {
    storage?: Storage;
    writerGroup?: object;
    ambient?: Ambient;
    filesPerTask?: number;
    asCluster?: ClusterTuning;
    gpu?: GpuTuning;
  },
): Promise<Lake> {
  checkOptions("connect", options);
  const { dialect, clouds, catalogs: named, kms: keyService, mirrors } = await loadConfig(options);
  const engine = await Engine.start(options);
  const cacheBytes = options.cacheSize === undefined ? undefined : bytesOf(options.cacheSize);
  const storage = injected ?? routedStorage({ clouds, cacheBytes, tempFolder: engine.tempFolder });
  const kms = keyService && new KeyService(keyService, () => ambient.nowMs());
  const context = { storage, ambient, parquet: parquetCodec(engine, storage), kms };
  const tables = new Tables(context, { allowMoved: options.allowMoved, preferred: options.format });
  const catalogs = new Catalogs(context, tables, named, clouds.s3);
  const devices = new Devices(
    { memoryBytes: keyIndexBytes(options), gpuBytes: bytesOf(options.gpuMemory ?? "2GB") },
    gpu,
  );
  const clusters = new Clusters({ engine, storage, ambient }, asCluster);
  const feed: Feed = (store, from, to, signal) =>
    feedRows(feedChunks({ engine, storage, ambient, store, from, to, signal }));
  const services = {
    engine,
    storage,
    ambient,
    tables,
    catalogs,
    feed,
    devices,
    clusters,
    kms,
    writerGroup,
    filesPerTask,
  };
  return new Lake(new Runner(services, dialect), mirrors);
}

/** Starts an engine in this process. */
export function connect(options: ConnectOptions = {}): Promise<Lake> {
  return connectWith(options, {});
}
