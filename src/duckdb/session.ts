import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import path from "node:path";
import type {
  DuckDBAppender,
  DuckDBConnection,
  DuckDBDataChunk,
  DuckDBResult,
  DuckDBType,
} from "@duckdb/node-api";
import { InvalidInputError } from "../errors.js";
import type { Field } from "../table/schema.js";
import { type Oddity, translateFailure } from "./failures.js";
import { Meter, type WorkDone } from "./meter.js";
import { helperName } from "./quote.js";
import { ResultChunk, rowBatches } from "./result-chunk.js";
import { SPARK_FUNCTION } from "./spark/names.js";
import { type Row, rowsOfChunk } from "./values.js";

/** A type as DuckDB has it. Sources and expressions have more of them than tables do. */
export type EngineType = DuckDBType;

export interface EngineColumn {
  readonly name: string;
  readonly type: EngineType;
}

/** Some column chunks of a Parquet file. */
export interface ChunkSelection {
  readonly columns: readonly Field[];
  /** By default all. */
  readonly rowGroups?: readonly {
    readonly index: number;
    readonly firstRow: number;
    readonly rows: number;
  }[];
}

const INTERRUPT_INTERVAL_MS = 20;
const STREAMED_FROM_ROWS = 60_000;

/** One statement's connection. Its temporary tables and files go when it is closed. Calls must not overlap. */
export class Session {
  /** Aborting it interrupts the running query, which then throws the signal's reason. */
  signal: AbortSignal | undefined;
  /** By location: what it last fetched of each remote file, so that the search for a damaged one downloads no more. */
  readonly fetchedChunks = new Map<string, ChunkSelection>();
  /** Whether what it reads goes into a table that has variants. */
  makesVariants = false;
  /** Hears how far long work has come. */
  onWork: ((work: WorkDone) => void) | undefined;
  readonly #tempFiles: string[] = [];
  readonly #releases = new Set<() => Promise<void>>();
  /** By name: the statements that make the tables which are only declared so far. */
  readonly #declared = new Map<string, string>();
  #names = 0;
  #isWatched = false;
  #closed = false;
  #running: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly connection: DuckDBConnection,
    private readonly tempFolder: string,
    /** In bytes. Infinite if the user has set no limit. */
    readonly memoryPerThread: number,
    readonly threads: number,
    /** By location: the files in which the engine has met odd values. Files never change, so it stays true. */
    readonly oddFiles: Map<string, ReadonlySet<Oddity>>,
    private readonly onClose: () => void,
    /** Opens another on the same engine, which sees none of this one's tables. The caller must close it. */
    readonly openSibling: (signal: AbortSignal | undefined) => Promise<Session>,
    private readonly loadSparkFunctions: () => Promise<void>,
  ) {}

  uniqueName(stem: string): string {
    return helperName(`${stem}_${++this.#names}`);
  }

  tempFile(extension: string): string {
    const file = path.join(this.tempFolder, randomUUID() + extension);
    this.#tempFiles.push(file);
    return file;
  }

  /** Has `release` called when the session closes, unless the function that this returns is called first. */
  untilClosed(release: () => Promise<void>): () => Promise<void> {
    this.#releases.add(release);
    return () => (this.#releases.delete(release) ? release() : Promise.resolve());
  }

  meter(unit: WorkDone["unit"], total: number): Meter {
    return new Meter(this, unit, total);
  }

  async watchQueries(): Promise<() => number> {
    if (!this.#isWatched)
      await this.run("SET enable_progress_bar = true; SET enable_progress_bar_print = false");
    this.#isWatched = true;
    return () => (this.#closed ? 0 : this.connection.progress.percentage / 100);
  }

  /** Returns the number of rows changed. */
  async run(sql: string): Promise<number> {
    const result = await this.#query(sql, () => this.connection.run(sql));
    const { rowsChanged } = result;
    result.closeSync();
    return rowsChanged;
  }

  /** `types` is by the columns' names, which must need no quotes. */
  async createTable(stem: string, types: Readonly<Record<string, string>>): Promise<string> {
    const name = this.declareTable(stem, types);
    await this.#createDeclared(name);
    return name;
  }

  /** Like `createTable`, for one that may never be needed: it is made by the first call that names it. */
  declareTable(stem: string, types: Readonly<Record<string, string>>): string {
    const name = this.uniqueName(stem);
    const definitions = Object.entries(types).map((column) => column.join(" "));
    this.#declared.set(name, `CREATE TEMP TABLE ${name} (${definitions.join(", ")})`);
    return name;
  }

  /** Runs a query once, and keeps its rows in order in a table that can spill. */
  async materialize(stem: string, query: string): Promise<string> {
    const name = this.uniqueName(stem);
    await this.run(`CREATE TEMP TABLE ${name} AS ${query}`);
    return name;
  }

  async rows<T = Row>(sql: string, ...texts: string[]): Promise<T[]> {
    const result = await this.#query(sql, () =>
      this.connection.run(sql, texts.length > 0 ? texts : undefined),
    );
    const names = result.deduplicatedColumnNames();
    const rows: Row[] = [];
    for await (const chunk of this.#chunksOf(result)) rows.push(...rowsOfChunk(chunk, names));
    return rows as T[];
  }

  async count(from: string): Promise<number> {
    const [row] = await this.rows<{ n: bigint }>(`SELECT count(*) AS n FROM ${from}`);
    return Number(row?.n);
  }

  /** Binds a query without running it. */
  async columns(query: string): Promise<EngineColumn[]> {
    const result = await this.#query(query, () => this.connection.run(`SELECT * FROM (${query}) LIMIT 0`));
    const columns = result.columnNames().map((name, index) => ({ name, type: result.columnType(index) }));
    result.closeSync();
    return columns;
  }

  /** Streams a result, so that it need not fit in memory. There is always a chunk. */
  async *results(query: string): AsyncGenerator<ResultChunk> {
    const result = await this.#query(query, () => this.connection.stream(query));
    const columns = result
      .deduplicatedColumnNames()
      .map((name, index) => ({ name, type: result.columnType(index) }));
    let isEmpty = true;
    for await (const chunk of this.#chunksOf(result)) {
      isEmpty = false;
      yield new ResultChunk(columns, chunk);
    }
    if (isEmpty) yield new ResultChunk(columns);
  }

  batches(query: string): AsyncGenerator<Row[]> {
    return rowBatches(this.results(query));
  }

  /** A result that is known to have few rows comes sooner whole than as a stream. */
  async *chunks(query: string, mostRows = Infinity): AsyncGenerator<DuckDBDataChunk> {
    const start = mostRows > STREAMED_FROM_ROWS ? "stream" : "run";
    yield* this.#chunksOf(await this.#query(query, () => this.connection[start](query)));
  }

  async append(table: string, fill: (appender: DuckDBAppender) => void): Promise<void> {
    await this.#query(table, async () => {
      const appender = await this.connection.createAppender(table, "main", "temp");
      try {
        fill(appender);
      } finally {
        appender.closeSync();
      }
    });
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.connection.interrupt();
    await this.#running;
    this.connection.closeSync();
    await Promise.all(Array.from(this.#releases, (release) => release()));
    this.onClose();
    await Promise.all(this.#tempFiles.map((file) => rm(file, { force: true })));
  }

  async *#chunksOf(result: DuckDBResult): AsyncGenerator<DuckDBDataChunk> {
    try {
      for (;;) {
        const chunk = await this.#call(() => result.fetchChunk());
        if (!chunk || chunk.rowCount === 0) return;
        yield chunk;
      }
    } finally {
      result.closeSync();
    }
  }

  async #createDeclared(sql: string): Promise<void> {
    for (const [name, creation] of this.#declared) {
      if (!sql.includes(name)) continue;
      (await this.#call(() => this.connection.run(creation))).closeSync();
      this.#declared.delete(name);
    }
  }

  async #query<T>(sql: string, start: () => Promise<T>): Promise<T> {
    await this.#createDeclared(sql);
    if (sql.includes(SPARK_FUNCTION)) await this.loadSparkFunctions();
    return this.#call(start);
  }

  #assertUsable(): void {
    this.signal?.throwIfAborted();
    if (this.#closed) throw new InvalidInputError("CLOSED", "The lake is closed");
  }

  async #call<T>(start: () => Promise<T>): Promise<T> {
    this.#assertUsable();
    const { signal } = this;
    let timer: NodeJS.Timeout | undefined;
    // Repeated, since an interrupt that arrives before the query has started is forgotten.
    const interrupt = (): void => {
      this.connection.interrupt();
      timer = setTimeout(interrupt, INTERRUPT_INTERVAL_MS);
    };
    signal?.addEventListener("abort", interrupt);
    try {
      const call = start();
      this.#running = call.catch(() => undefined);
      return await call;
    } catch (error) {
      this.#assertUsable();
      throw translateFailure(error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", interrupt);
    }
  }
}
