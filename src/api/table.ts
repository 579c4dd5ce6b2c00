import { feedRows } from "../changes/feed.js";
import { isPlainObject } from "../duckdb/js-values.js";
import { helperName } from "../duckdb/quote.js";
import { type ResultChunk, rowBatches } from "../duckdb/result-chunk.js";
import { InvalidInputError, invalidOption, present } from "../errors.js";
import { compact } from "../maintenance/compact.js";
import { describeSnapshot } from "../maintenance/describe.js";
import { restore } from "../maintenance/restore.js";
import type {
  CompactOptions,
  CompactResult,
  EraseResult,
  RestoreResult,
  TableDescription,
  VacuumOptions,
  VacuumResult,
  VerifyResult,
} from "../maintenance/types.js";
import { vacuum } from "../maintenance/vacuum.js";
import { verify } from "../maintenance/verify.js";
import type { Parameters } from "../sql/parameters.js";
import { alterStatement, filteredStatement, insertStatement, overwriteStatement } from "../sql/shapes.js";
import { Sql } from "../sql/sql.js";
import type { Statement } from "../sql/tree.js";
import { toUpsertRule } from "../sql/upsert-rule.js";
import { eachWithCallSignal } from "../storage/call-signal.js";
import type { StreamEvent, StreamResult } from "../streaming/types.js";
import type { HistoryEntry, TableFormat, TableStore } from "../table/snapshot.js";
import type { WriteResult } from "../write/result.js";
import {
  onBranch,
  storeOfTable,
  toAlterSteps,
  toAssignments,
  toCondition,
  toInput,
  toSelector,
} from "./arguments.js";
import { asArrow } from "./arrow.js";
import { changeChunks } from "./changes.js";
import { erase } from "./erase.js";
import { IN_BATCHES } from "./in-batches.js";
import { MergeBuilder } from "./merge-builder.js";
import { checkOptions } from "./options.js";
import { readChunks } from "./queries.js";
import { boundInputs, type Runner } from "./runner.js";
import { upsertStream } from "./stream.js";
import type {
  Change,
  ChangesOptions,
  DescribeOptions,
  HistoryOptions,
  ScanOptions,
  VerifyOptions,
} from "./types/reading.js";
import type { ArrowBatch, Row, Source, SqlText } from "./types/values.js";
import type {
  AlterOptions,
  Alteration,
  DeleteOptions,
  EraseOptions,
  OverwriteOptions,
  RestoreOptions,
  StreamOptions,
  UpdateOptions,
  UpsertOptions,
  WriteOptions,
} from "./types/writing.js";

const SCANNED = helperName("scanned");

/** A handle on a table: each call starts from its newest version. In expressions the table is `t`. */
export class Table<T extends object = Row> {
  readonly format: TableFormat;
  /** An absolute path, or a URI such as `s3://…`. */
  readonly location: string;
  /** `catalog.namespace.table`, for a table in a catalog. */
  readonly name: string | undefined;
  readonly #runner: Runner;
  readonly #store: TableStore;

  /** @internal */
  constructor(runner: Runner, store: TableStore) {
    this.format = store.format;
    this.location = store.location;
    this.name = store.name;
    this.#runner = runner;
    this.#store = store;
    storeOfTable.set(this, store);
  }

  get [Symbol.toStringTag](): "Table" {
    return "Table";
  }

  /** Adds the source's rows. It must have every column that the table does not fill itself. */
  async append(source: Source, options: WriteOptions = {}): Promise<WriteResult> {
    checkOptions("a write", options);
    return this.#execute(options, (parameters) =>
      insertStatement(toInput(source, parameters), { kind: "star" }),
    );
  }

  /** Replaces the rows whose key the source has, and inserts the rest. It never creates a duplicate key. */
  async upsert(source: Source, options: UpsertOptions = {}): Promise<WriteResult> {
    checkOptions("upsert", options);
    return this.#execute(options, (parameters) => ({
      operation: "MERGE",
      targetAlias: "t",
      source: { input: toInput(source, parameters), alias: "s" },
      clauses: [],
      upsert: toUpsertRule(options, parameters),
    }));
  }

  /** Upserts events in batches until they end, the last of each key winning. With offsets, each is applied exactly once. */
  async upsertStream(
    events: Iterable<StreamEvent> | AsyncIterable<StreamEvent>,
    options: StreamOptions = {},
  ): Promise<StreamResult> {
    checkOptions("upsertStream", options);
    return upsertStream(this.#runner, this.#store, events, options);
  }

  /** By source partition: the offset of the last event that a stream has committed. */
  async offsets(appId: string): Promise<Record<string, bigint>> {
    checkOptions("upsertStream", { appId: (appId as string | undefined) ?? "" });
    return this.#runner.track(async () => Object.fromEntries((await this.#store.snapshot()).offsets(appId)));
  }

  /** Replaces the rows that `where` takes, or all of them, by the source's, in one commit. */
  async overwrite(source: Source, options: OverwriteOptions = {}): Promise<WriteResult> {
    checkOptions("overwrite", options);
    const { where, dynamicPartitions } = options;
    if (where !== undefined && dynamicPartitions)
      throw invalidOption("Give where or dynamicPartitions, not both");
    return this.#execute(options, (parameters) => ({
      ...overwriteStatement(toInput(source, parameters), { kind: "star" }, toCondition(where, parameters)),
      partitions: { columns: [] },
    }));
  }

  /** Changes columns, properties, partitioning, branches or tags, in one commit, and rewrites no data. */
  async alter(alteration: Alteration, options: AlterOptions = {}): Promise<WriteResult> {
    checkOptions("an alteration", alteration);
    checkOptions("alter", options);
    return this.#execute(options, ({ dialect }) => alterStatement(toAlterSteps(alteration, dialect)));
  }

  /** Sets columns in the rows that `where` takes. */
  async update(options: UpdateOptions): Promise<WriteResult> {
    checkOptions("update", options);
    return this.#execute(options, (parameters) =>
      filteredStatement("t", toAssignments(options.set, parameters), toCondition(options.where, parameters)),
    );
  }

  /** Deletes the rows that `where` takes. Their values stay in the files until `erase`, or `compact` and `vacuum`, have run. */
  async delete(options: DeleteOptions): Promise<WriteResult> {
    checkOptions("delete", options);
    return this.#execute(options, (parameters) =>
      filteredStatement("t", { kind: "delete" }, toCondition(options.where, parameters)),
    );
  }

  /** Deletes the rows that `where` takes, and then removes their values from storage, and with them every earlier version. */
  async erase(options: EraseOptions): Promise<EraseResult> {
    checkOptions("erase", options);
    return erase(this.#runner, this.#store, options);
  }

  /** Starts a MERGE of the source, `s`, into this table, `t`. */
  merge(source: Source, on: SqlText): MergeBuilder {
    return new MergeBuilder({ runner: this.#runner, store: this.#store, source, on, clauses: [] });
  }

  /** Streams rows, in no set order. */
  async *scan(options: ScanOptions = {}): AsyncGenerator<T, void, undefined> {
    for await (const batch of rowBatches(this.#scan(options))) yield* batch as T[];
  }

  /** Like `scan`, as Arrow's record batches, of which there is always one. It needs the package `apache-arrow`. */
  async *scanBatches<Batch extends ArrowBatch = ArrowBatch>(
    options: ScanOptions = {},
  ): AsyncGenerator<Batch, void, undefined> {
    yield* asArrow<Batch>(this.#scan(options));
  }

  #scan(options: ScanOptions): AsyncGenerator<ResultChunk> {
    checkOptions("scan", options);
    const { columns, version, where } = options;
    if (typeof where === "string" && where.trim() === "")
      throw new InvalidInputError("SYNTAX", "The SQL is empty");
    const runner = this.#runner;
    const parameters = runner.parameters(options);
    // Both dialects take backquotes.
    const selected = columns?.map((name) => `t.\`${name.replaceAll("`", "``")}\``).join(", ") ?? "*";
    const all = `SELECT ${selected} FROM ${SCANNED} t`;
    const query =
      where === undefined
        ? new Sql([all], [])
        : new Sql([`${all} WHERE (`, ")"], [typeof where === "string" ? new Sql([where], []) : where]);
    const table = { kind: "table", store: onBranch(this.#store, options), at: toSelector(version) } as const;
    const command = { kind: "query", sql: parameters.query(query) } as const;
    const scope = {
      namedInputs: [[SCANNED, table] as const, ...boundInputs(options, parameters)],
      catalog: options.catalog,
      signal: options.signal,
    };
    return readChunks(runner, { command, scope, options });
  }

  /** Streams what commits changed: by commit, and within one deletes, preimages, postimages and inserts. */
  async *changes(options: ChangesOptions): AsyncGenerator<Change<T>, void, undefined> {
    for await (const batch of feedRows(this[IN_BATCHES](options))) yield* batch as Change<T>[];
  }

  /** Like `changes`, as Arrow's record batches, none of which spans two commits. It needs the package `apache-arrow`. */
  async *changeBatches<Batch extends ArrowBatch = ArrowBatch>(
    options: ChangesOptions,
  ): AsyncGenerator<Batch, void, undefined> {
    yield* asArrow<Batch>(this[IN_BATCHES](options));
  }

  /** @internal */
  [IN_BATCHES](options: ChangesOptions): AsyncGenerator<ResultChunk> {
    const signal =
      isPlainObject(options) && options.signal instanceof AbortSignal ? options.signal : undefined;
    return eachWithCallSignal(signal, changeChunks(this.#runner, this.#store, options));
  }

  /** The schema, partitioning, properties and size. */
  async describe(options: DescribeOptions = {}): Promise<TableDescription> {
    checkOptions("describe", options);
    const { engine, storage } = this.#runner.services;
    return this.#runner.track(async () => {
      const snapshot = await onBranch(this.#store, options).snapshot(toSelector(options.version));
      return engine.withSession((session) => describeSnapshot(session, storage, snapshot));
    });
  }

  /** Reads every file of one version, and lists what is damaged: sizes, counts, checksums, deletion vectors and key indexes. */
  async verify(options: VerifyOptions = {}): Promise<VerifyResult> {
    checkOptions("verify", options);
    const { engine, storage } = this.#runner.services;
    return this.#runner.track(async () => {
      const snapshot = await onBranch(this.#store, options).snapshot(toSelector(options.version));
      return engine.withSession((session) => {
        session.onWork = (work) => options.onProgress?.({ phase: "probe", attempt: 1, work });
        return verify({ session, storage }, snapshot);
      }, options.signal);
    }, options.signal);
  }

  /** The commits that the table still remembers, newest first. */
  async history(options: HistoryOptions = {}): Promise<HistoryEntry[]> {
    checkOptions("history", options);
    return this.#runner.track(() => onBranch(this.#store, options).history(options.limit ?? Infinity));
  }

  /** Merges small files, and drops deleted rows from those that have many. No row changes. */
  async compact(options: CompactOptions = {}): Promise<CompactResult> {
    checkOptions("compact", options);
    const where = toCondition(options.where, this.#runner.parameters(options));
    return this.#runner.track(
      () => compact(this.#runner.services, onBranch(this.#store, options), { ...options, where }),
      options.signal,
    );
  }

  /** Expires old versions, and deletes the files that no kept version needs. */
  async vacuum(options: VacuumOptions = {}): Promise<VacuumResult> {
    checkOptions("vacuum", options);
    return this.#runner.track(() => vacuum(this.#runner.services, this.#store, options), options.signal);
  }

  /** Brings back the rows and stream offsets of an earlier version. Columns and properties stay as they are. */
  async restore(options: RestoreOptions): Promise<RestoreResult> {
    checkOptions("restore", options);
    const at = present(toSelector(options.version));
    return this.#runner.track(
      () => restore(this.#runner.services, onBranch(this.#store, options), at, options),
      options.signal,
    );
  }

  #execute(options: WriteOptions, statement: (parameters: Parameters) => Statement): Promise<WriteResult> {
    return this.#runner.execute(options, (parameters) => ({
      target: this.#store,
      statement: statement(parameters),
    }));
  }
}
