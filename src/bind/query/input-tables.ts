// The tables that a statement reads beside its target, each at one version.
import type { Session } from "../../duckdb/session.js";
import { narrowByIndex } from "../../key-index/embedded/narrowed-read.js";
import { tableQueries, tableQuery, type TableRead } from "../../scan/live-rows.js";
import { mayHold } from "../../scan/prune.js";
import { type ScanFile, toScanFile } from "../../scan/scan.js";
import type { HeldSource } from "../../sources/held.js";
import { type StagedSource, stageQuery } from "../../sources/staged.js";
import { stageTypedRows } from "../../sources/typed-rows.js";
import { ALWAYS, type Predicate } from "../../table/predicate.js";
import { type Field, holdsVariant, markVariants, type Schema } from "../../table/schema.js";
import type { Snapshot, TableStore } from "../../table/snapshot.js";
import { hiddenColumnsOf } from "./hidden-columns.js";
import type { NameContext, Resolved } from "./input-names.js";
import { type Feed, relationRows } from "./table-relations.js";

export interface InputContext extends NameContext {
  readonly session: Session;
  /** All the SQL of the call. */
  readonly texts: readonly string[];
  /** Whether nothing that it reads can go into a table. */
  readonly onlyReads: boolean;
  readonly feed: Feed;
}

type TableInput = Resolved & { kind: "table" };

export interface Definition {
  readonly definition: string;
  readonly isLasting: boolean;
  readonly hidden?: readonly string[];
  /** What is left out of the view, to be fetched part by part. */
  readonly postponed?: TableRead;
}

/** What a query lets its views do. */
export interface Exposure {
  /** Only a query that runs once may read a file in place, since the file may change. */
  readonly runsOnce: boolean;
  /** Says which rows of its one table the query needs. */
  readonly narrow?: (snapshot: Snapshot) => Promise<Predicate>;
  /** Leaves a remote table's view empty, to be filled part by part. */
  readonly postponesFetching?: boolean;
  /** It reads one table, and shows plainly which of its columns. */
  readonly isRowByRow?: boolean;
  /** It hands every row to JavaScript, beside which verifying their pages costs little. */
  readonly returnsAllRows?: boolean;
}

export interface TableScan {
  readonly snapshot: Snapshot;
  readonly files: readonly ScanFile[];
  /** Numbers of files. Those that are neither looked up nor scanned were pruned. */
  readonly total: number;
  readonly lookedUp: number;
  readonly scanned: number;
}

export class InputTables {
  readonly scans: TableScan[] = [];
  targetReads = 0;

  constructor(
    private readonly context: InputContext,
    private readonly target: Snapshot | undefined,
    /** Those that the call has read so far: by table, or by input where that names a version. */
    private readonly snapshots: Map<TableStore | Resolved, Snapshot>,
  ) {}

  async #snapshotOf(input: TableInput): Promise<Snapshot> {
    const { store, at, namesBranch } = input;
    if (at ?? store.isPinned) {
      // A view may be made again, and a moment that is yet to come must not then mean a later version.
      const past = this.snapshots.get(input) ?? (await store.snapshot(at));
      this.snapshots.set(input, past);
      return past;
    }
    // A write to a branch sees that branch under the table's name.
    // Two tables of a catalog can share a folder, and so can two formats.
    const isTarget =
      store.location === this.target?.location &&
      store.name === this.target.name &&
      store.format === this.target.format;
    if (this.target && isTarget && (!namesBranch || store.branch === this.target.branch)) {
      this.targetReads++;
      return this.target;
    }
    const snapshot = this.snapshots.get(store) ?? (await store.snapshot());
    this.snapshots.set(store, snapshot);
    return snapshot;
  }

  async #listTable(
    snapshot: Snapshot,
    hidden: readonly Field[],
    narrow?: Exposure["narrow"],
  ): Promise<TableRead> {
    const { session } = this.context;
    const predicate = (await narrow?.(snapshot)) ?? ALWAYS;
    const listing = await snapshot.listFiles((summaries) => mayHold(session, predicate, summaries));
    const { files, lookedUp } = await narrowByIndex(
      this.context,
      snapshot,
      predicate,
      listing.files.map(toScanFile),
    );
    this.scans.push({
      snapshot,
      files,
      total: listing.total,
      lookedUp,
      scanned: listing.files.length - lookedUp,
    });
    const columns = [...markVariants(snapshot.schema, { refusesTypes: session.makesVariants }), ...hidden];
    return { layout: snapshot, files, predicate, columns, shown: columns, checked: columns };
  }

  /** Whether its columns may have to be downloaded, decrypted or copied to stand-ins, before they are read. */
  #isFetched({ files, layout }: TableRead): boolean {
    return (
      files.some(({ location, key }) => key ?? this.context.storage.remoteFor?.(location)) ||
      layout.schema.some(holdsVariant)
    );
  }

  /** With the lineage columns that the SQL may name. */
  async columnsOf(input: TableInput): Promise<Schema> {
    const snapshot = await this.#snapshotOf(input);
    return [...snapshot.schema, ...hiddenColumnsOf(snapshot, this.context.texts)];
  }

  async holdRelation({ store, relation }: Resolved & { kind: "relation" }): Promise<HeldSource> {
    const { session, feed } = this.context;
    const snapshot = await this.#snapshotOf({ kind: "table", store });
    const parts = relationRows(store, snapshot, relation, (...bounds) => feed(...bounds, session.signal));
    return stageTypedRows(session, parts, `the ${relation.kind} of ${store.name ?? store.location}`);
  }

  async stage(input: TableInput): Promise<StagedSource> {
    const { context } = this;
    const snapshot = await this.#snapshotOf(input);
    const read = await this.#listTable(snapshot, []);
    const isFetched = this.#isFetched(read);
    const first = await tableQuery(context, isFetched ? { ...read, files: [] } : read);
    const staged = await stageQuery(context.session, first, snapshot.name ?? snapshot.location);
    for await (const query of isFetched ? tableQueries(context, read) : [])
      await context.session.run(`INSERT INTO ${staged.table} SELECT * FROM (${query})`);
    return staged;
  }

  async define(
    input: TableInput,
    exposure: Exposure,
    isUsed: (column: string) => boolean,
  ): Promise<Definition> {
    const snapshot = await this.#snapshotOf(input);
    const hidden = hiddenColumnsOf(snapshot, this.context.texts);
    let read = await this.#listTable(snapshot, hidden, exposure.narrow);
    const isFetched = this.#isFetched(read);
    const used = read.shown.filter((column) => isUsed(column.name));
    // DuckDB binds every column of a view, once for each kind of file.
    const columns = isFetched || exposure.isRowByRow ? used : read.columns;
    read = { ...read, columns, checked: this.context.onlyReads && !exposure.returnsAllRows ? [] : used };
    const postponed = isFetched && exposure.postponesFetching ? read : undefined;
    return {
      definition: await tableQuery(this.context, postponed ? { ...read, files: [] } : read),
      postponed,
      // A later query may use other columns.
      isLasting: (this.context.onlyReads ? columns : used).length === read.shown.length,
      hidden: hidden.map((column) => column.name),
    };
  }
}
