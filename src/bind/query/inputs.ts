import { oddityOf, withColumnSuggestion } from "../../duckdb/failures.js";
import { castText } from "../../duckdb/literals.js";
import { quoteName } from "../../duckdb/quote.js";
import { Rescan, rescanning } from "../../duckdb/rescan.js";
import type { Session } from "../../duckdb/session.js";
import { descendants, parseQueries, printQuery, type SyntaxNode, tableNames } from "../../duckdb/syntax.js";
import { UsedColumns } from "../../duckdb/used-columns.js";
import { InvalidInputError, present } from "../../errors.js";
import { blameFile } from "../../scan/blame.js";
import { tableQueries, type TableRead } from "../../scan/live-rows.js";
import { stageIterable } from "../../sources/iterables.js";
import { blameCell, type StorableRows } from "../../sources/blame-cell.js";
import { formatByExtension } from "../../sources/file-kinds.js";
import { parquetQuery, stageFile, type StagingOptions } from "../../sources/files.js";
import { HeldSource } from "../../sources/held.js";
import { sourceQuery, type StagedSource, stageQuery } from "../../sources/staged.js";
import { isReadFailure } from "../../sources/text/file-reads.js";
import { typeSource } from "../../sources/typing/typed.js";
import { asWritten } from "../../sql/as-written.js";
import { shownName } from "../../sql/catalog-names.js";
import { type SparkQuery, wholeTable } from "../../sql/spark/syntax/tree.js";
import { type InputColumn, type TableColumns, translateQuery } from "../../sql/spark/translate.js";
import { withDialectHint } from "../../sql/sparkisms.js";
import { mayHaveKeyword } from "../../sql/tokens.js";
import type { Input, SqlQuery } from "../../sql/tree.js";
import { type Field, findNamed, foldName, holdsVariant, type Schema } from "../../table/schema.js";
import type { Snapshot, TableStore } from "../../table/snapshot.js";
import { refuseRoundedIds } from "../key-spelling.js";
import { hiddenColumnsOf, hideFromStars } from "./hidden-columns.js";
import { InputNames, type Resolved } from "./input-names.js";
import {
  type Definition,
  type Exposure,
  type InputContext,
  InputTables,
  type TableScan,
} from "./input-tables.js";

const ALL_OF_ONE = /^\s*(SELECT\s*\*\s*)?FROM\s*('[^']*'|"[^"]*"|\w+)\s*$/i;

/** The name of the one input of which the query takes all. */
async function wholeTableOf(session: Session, sql: SqlQuery): Promise<string | undefined> {
  if (typeof sql !== "string") return wholeTable(sql.query);
  return ALL_OF_ONE.test(sql) ? tableNames(present((await parseQueries(session, [sql]))[0]))[0] : undefined;
}

interface View {
  readonly name: string;
  readonly readsTarget: boolean;
  /** Whether it suits any later query, as against only the one that it was made for. */
  readonly isLasting: boolean;
  readonly hidden: readonly string[];
}

/** What the bindings of one call share, so that each input is read once. */
class InputCache {
  readonly snapshots = new Map<TableStore | Resolved, Snapshot>();
  readonly held = new Map<Resolved, { readonly source: HeldSource; readonly readsTarget: boolean }>();
  /** By folded name, since that is how DuckDB finds a view. */
  readonly views = new Map<string, View>();
  /** What queries have asked of inputs that have no rows, and so no columns. */
  readonly askedColumns = new Map<string, string>();
  readonly usedColumns = new UsedColumns();
}

export interface ExposedQuery {
  /** Whether the query's tree had to change. */
  readonly isChanged: boolean;
  /** Runs the query once for each part of a table whose fetching was postponed, or else just once. */
  eachPart<T>(run: () => AsyncIterable<T>): AsyncIterable<T>;
}

/** All that a statement reads beside its target, for one state of that target. */
export class Inputs {
  readonly #tables: InputTables;
  readonly #underWay = new Set<Resolved>();

  constructor(
    private readonly context: InputContext,
    readonly names = new InputNames(context),
    private readonly cache = new InputCache(),
    private readonly target?: Snapshot,
  ) {
    this.#tables = new InputTables(context, target, cache.snapshots);
  }

  /** The inputs for a binding to this snapshot. Only those that read the target are read again. */
  against(target: Snapshot): Inputs {
    const { context, names, cache } = this;
    context.session.makesVariants = target.schema.some(holdsVariant);
    for (const kept of [cache.held, cache.views] as Map<unknown, { readsTarget: boolean }>[])
      for (const [key, { readsTarget }] of kept) if (readsTarget) kept.delete(key);
    return new Inputs(context, names, cache, target);
  }

  get scans(): readonly TableScan[] {
    return this.#tables.scans;
  }

  get mayCollate(): boolean {
    return this.context.texts.some((text) => /\bcollate\b/i.test(text) && mayHaveKeyword(text, "COLLATE"));
  }

  /** The label of a blank file that the statement has read, if there is one. */
  get blankFile(): string | undefined {
    return [...this.cache.held.values()].find(({ source }) => source.about.isBlankFile)?.source.about.label;
  }

  get #targetColumns(): string[] {
    return this.target?.schema.map(({ name }) => name) ?? [];
  }

  get haveReadTarget(): boolean {
    return this.#tables.targetReads > 0;
  }

  hiddenColumnsOf(table: Snapshot): Field[] {
    return hiddenColumnsOf(table, this.context.texts);
  }

  /** With all its columns. */
  async stage(input: Input, options?: StagingOptions): Promise<StagedSource> {
    return (await this.hold(input, options)).stage();
  }

  async hold(unresolved: Input, options: StagingOptions = {}): Promise<HeldSource> {
    const input = await this.names.resolve(unresolved);
    const known = this.cache.held.get(input);
    this.#tables.targetReads += Number(known?.readsTarget ?? false);
    if (known) return known.source;
    if (this.#underWay.has(input))
      throw new InvalidInputError("INVALID_STATEMENT", "A named query refers to itself");
    this.#underWay.add(input);
    const readsBefore = this.#tables.targetReads;
    const read = (): Promise<HeldSource> =>
      this.#read(input, options).catch(async (error: unknown) => {
        throw oddityOf(error) ? await this.blame(error) : error;
      });
    const source = await rescanning(read).finally(() => this.#underWay.delete(input));
    this.cache.held.set(input, { source, readsTarget: this.#tables.targetReads > readsBefore });
    return source;
  }

  /** The columns of all that a piece of Spark SQL reads. */
  async tablesOf({ tables, outline }: Pick<SparkQuery, "tables" | "outline">): Promise<TableColumns> {
    const { session } = this.context;
    const columns = new Map<string, readonly InputColumn[]>();
    for (const name of tables) {
      const input = await this.names.resolve({ kind: "name", name });
      if (input.kind === "table") {
        columns.set(name, await this.#tables.columnsOf(input));
        continue;
      }
      // The outline gives an input without rows its columns.
      const [query] = await parseQueries(session, [`SELECT *, ${outline} FROM ${quoteName(name)}`]);
      await this.expose(present(query), { runsOnce: true });
      columns.set(name, await session.columns(`FROM ${quoteName(name)}`));
    }
    return columns;
  }

  async toDuckDb(sql: SqlQuery): Promise<string> {
    return typeof sql === "string" ? sql : translateQuery(sql, await this.tablesOf(sql));
  }

  /** Makes a view for each table or file that a query names. */
  async expose(query: SyntaxNode, exposure: Exposure = { runsOnce: false }): Promise<ExposedQuery> {
    let postponed: { name: string; read: TableRead } | undefined;
    const nodes = descendants(query);
    const ownNames = nodes.flatMap((node) => node.cte_map?.map ?? []).map(({ key }) => foldName(key));
    for (const name of nodes.flatMap((node) => node.column_names?.at(-1) ?? []))
      this.cache.askedColumns.set(foldName(name), name);
    this.cache.usedColumns.note(query);
    for (const name of new Set(tableNames(query))) {
      if (ownNames.includes(foldName(name)) && !findNamed(this.context.bindings, name)) continue;
      const view = this.cache.views.get(foldName(name));
      if (view && view.name !== name && !findNamed(this.context.bindings, name)) {
        throw new InvalidInputError(
          "INVALID_STATEMENT",
          `"${shownName(view.name)}" and "${shownName(name)}" differ only in case; bind them to names`,
        );
      }
      this.#tables.targetReads += Number(view?.readsTarget ?? false);
      if (view?.isLasting) continue;
      const readsBefore = this.#tables.targetReads;
      const defined = await this.#define(name, await this.names.resolve({ kind: "name", name }), exposure);
      const { isLasting, hidden = [] } = defined;
      await this.#createView(name, defined.definition);
      if (defined.postponed) postponed = { name, read: defined.postponed };
      this.cache.views.set(foldName(name), {
        name,
        isLasting,
        hidden,
        readsTarget: this.#tables.targetReads > readsBefore,
      });
    }
    return {
      isChanged: hideFromStars(query, (name) => this.cache.views.get(foldName(name))?.hidden ?? []),
      eachPart: (run) => (postponed ? this.#eachPart(postponed.name, postponed.read, run) : run()),
    };
  }

  async *#eachPart<T>(name: string, read: TableRead, run: () => AsyncIterable<T>): AsyncGenerator<T> {
    for await (const query of tableQueries(this.context, read)) {
      await this.#createView(name, query);
      yield* run();
    }
  }

  /** The error to throw in place of one that a query met, if a table's file or a mistyped column is at fault. */
  async blame(error: unknown): Promise<unknown> {
    for (const { snapshot, files } of this.scans) {
      const blamed = await blameFile(error, this.context, snapshot, files);
      // The views read the files as they were known before.
      if (blamed instanceof Rescan) this.cache.views.clear();
      if (blamed !== error) return blamed;
    }
    if (error instanceof InvalidInputError && error.code === "SYNTAX")
      error.message = asWritten(error.message);
    const columns = [
      ...(this.target?.schema ?? []),
      ...this.scans.flatMap(({ snapshot }) => snapshot.schema),
    ];
    return withColumnSuggestion(withDialectHint(error), [
      ...columns.map(({ name }) => name),
      ...[...this.cache.held.values()].flatMap(({ source }) => source.names),
    ]);
  }

  /** The error with its place in the source, if that is damaged or a cell there could not be stored. */
  async blameCell(error: unknown, rows: StorableRows | undefined): Promise<unknown> {
    try {
      for (const { source } of isReadFailure(error) ? this.cache.held.values() : [])
        await source.about.verify?.();
    } catch (damage) {
      if (damage instanceof InvalidInputError && damage.code === "INVALID_SOURCE") return damage;
    }
    return rows ? await blameCell(error, this.context.session, rows) : error;
  }

  async #read(input: Resolved, options: StagingOptions): Promise<HeldSource> {
    const { session } = this.context;
    if (input.kind === "rows") return stageIterable(session, input.rows, options.notesAbsence ?? false);
    if (input.kind === "file")
      return stageFile(this.context, input.file, {
        tableColumns: this.#targetColumns,
        sqlTexts: this.context.texts,
        ...options,
      });
    if (input.kind === "table") return HeldSource.of(session, await this.#tables.stage(input));
    if (input.kind === "relation") return this.#tables.holdRelation(input);
    if (input.kind === "staged") return HeldSource.of(session, input.source);
    if (input.kind === "deferred")
      return HeldSource.of(session, await input.read(session, (other) => this.stage(other)));
    const name = await wholeTableOf(session, input.sql);
    const whole = name !== undefined && (await this.names.resolve({ kind: "name", name }));
    // Its text is then read by the table's types, and keeps its spelling.
    if (
      whole &&
      (whole.kind === "rows" || (whole.kind === "file" && formatByExtension(whole.file.path) !== "parquet"))
    )
      return this.hold(whole, { ...options, notesAbsence: false });
    const text = await this.toDuckDb(input.sql);
    const query = present((await parseQueries(session, [text]))[0]);
    // One that reads the target runs again after a lost race.
    const names = tableNames(query).filter((name) => formatByExtension(name) !== "parquet");
    const { isChanged } = await this.expose(query, { runsOnce: names.length === 0 });
    const sql = isChanged ? await printQuery(session, query) : text;
    const fixed = input.columns ? `SELECT ${input.columns.map(quoteName).join(", ")} FROM (${sql})` : sql;
    return HeldSource.of(session, await stageQuery(session, fixed, "the source query"));
  }

  async #createView(name: string, definition: string): Promise<void> {
    await this.context.session.run(`CREATE OR REPLACE TEMP VIEW ${quoteName(name)} AS ${definition}`);
  }

  /** An input without rows has the target's columns and any that are asked for, so that an empty batch is no error. */
  #blankQuery(schema: Schema): string {
    const asked = [...this.cache.askedColumns.values()].filter((name) => !findNamed(schema, name));
    const columns = [
      ...schema.map(({ name, type }) => `${castText(undefined, type)} AS ${quoteName(name)}`),
      ...asked.map((name) => `NULL AS ${quoteName(name)}`),
    ];
    return `SELECT ${columns.join(", ") || "NULL"} WHERE false`;
  }

  async #define(name: string, input: Resolved, exposure: Exposure): Promise<Definition> {
    const { session } = this.context;
    const isUsed = (column: string): boolean => this.cache.usedColumns.includes(name, column);
    if (input.kind === "table") return this.#tables.define(input, exposure, isUsed);
    const inPlace =
      exposure.runsOnce && input.kind === "file"
        ? await parquetQuery(this.context, input.file, this.#targetColumns)
        : undefined;
    if (inPlace) return { definition: inPlace, isLasting: false };
    const held = await this.hold(input);
    const staged = await held.stage(isUsed);
    const schema = this.target?.schema ?? [];
    if (staged.columns.length === 0) return { definition: this.#blankQuery(schema), isLasting: false };
    await refuseRoundedIds(session, staged, schema);
    // The query may mean to convert the text itself, so only a text column of the target claims it.
    const typed = await typeSource(session, staged, ({ name: column, guess }) => {
      const field = findNamed(schema, column);
      return guess && field?.type.kind === "string" ? field : undefined;
    });
    return { definition: sourceQuery(typed), isLasting: staged.columns.length === held.names.length };
  }
}
