// Commits the slot's batches to the tables, and lets the slot move past each, for as long as the job's plan holds.
import { present } from "../../errors.js";
import { mapConcurrently } from "../../util/collections.js";
import { CONCURRENT_TABLES } from "../change-source.js";
import type { Batch } from "./batch.js";
import type { FollowedTable } from "./followed-table.js";
import type { JobSession } from "./job-tables.js";
import { LogDecoder } from "./log-decoder.js";
import { LogReader } from "./log-reader.js";
import type { Setup } from "./setup.js";
import { layoutOf } from "./table-record.js";

export class Follower {
  #reader: LogReader | undefined;
  /** The one that is being committed. */
  #batch: Batch | undefined;
  /** The server's position one batch ago, and now. A reader that has not reached the first has a backlog. */
  #serverPositions: readonly [bigint, bigint] = [0n, 0n];
  readonly #startMs = Date.now();
  readonly #byName: ReadonlyMap<string, FollowedTable>;

  constructor(
    private readonly session: JobSession,
    private readonly setup: Setup,
    private readonly tables: readonly FollowedTable[],
    private readonly afterBatch: () => Promise<void>,
  ) {
    this.#byName = new Map(tables.map((table) => [table.name, table]));
  }

  pendingSinceMs(name: string): number | undefined {
    const [reader, table] = [this.#reader, this.#byName.get(name)];
    if (!reader || !table) return undefined;
    const { decoder, position } = reader;
    const { oid } = table.plan.table;
    const committing =
      this.#batch && this.#batch.end !== table.position ? this.#batch.tables.get(oid) : undefined;
    const backlogMs = position < this.#serverPositions[0] ? (decoder.commitMs ?? this.#startMs) : undefined;
    return (committing ?? decoder.batch.tables.get(oid))?.sinceMs ?? backlogMs;
  }

  /** Returns true once the tables have reached `target`, and false if the job must be set up again. */
  async run(target: bigint | undefined): Promise<boolean> {
    const { context, database, server, ledger } = this.session;
    const wanted = new Map(this.tables.map((table) => [table.plan.table.oid, table.wanted()]));
    const flushed = await server.flushed();
    const reader = new LogReader(
      await database.connect({ replicates: true }),
      new LogDecoder(wanted, context.host.services.engine.tempFolder),
      { slot: server.name, publications: server.publications, from: present(ledger.slotPosition) },
    );
    [this.#reader, this.#serverPositions] = [reader, [flushed, flushed]];
    server.connection.onLost = (error) => {
      reader.fail(error);
    };
    for (const { lake } of this.tables) lake.tally.state = "following";
    try {
      for (;;) {
        const batch = (this.#batch = await reader.next(context.job.batchMs, target));
        try {
          if (!(await this.#commit(reader, batch))) return false;
        } finally {
          batch.discard();
          this.#batch = undefined;
        }
        await ledger.noteBatch(
          this.tables.map(({ name, position }) => [name, present(position)]),
          batch.end,
        );
        reader.confirm(batch.end);
        this.#serverPositions = [this.#serverPositions[1], await server.flushed()];
        await this.afterBatch();
        if (target !== undefined && batch.end >= target) return true;
      }
    } finally {
      this.#reader = undefined;
      await reader.close();
    }
  }

  /** False unless every table has taken the batch. */
  async #commit(reader: LogReader, batch: Batch): Promise<boolean> {
    const { context, server } = this.session;
    const changesOf = ({ plan }: FollowedTable): ReturnType<Batch["tables"]["get"]> =>
      batch.tables.get(plan.table.oid);
    if (!(await this.#catchUpWithCatalog(reader, batch))) return false;
    await mapConcurrently(
      this.tables,
      async (table) => {
        await table.judge(server.connection, changesOf(table));
        await table.apply(changesOf(table), batch.end, context.host.services.engine.tempFolder);
        if (table.copyReason !== undefined) this.setup.copyReasons.set(table.name, table.copyReason);
      },
      CONCURRENT_TABLES,
    );
    return this.tables.every(({ copyReason }) => copyReason === undefined);
  }

  /**
   * The catalog is read after the batch, so it shows all DDL up to the batch's end, and perhaps later DDL too. If columns
   * have changed, the batch is extended past that change, and a table then takes the change whole.
   */
  async #catchUpWithCatalog(reader: LogReader, batch: Batch): Promise<boolean> {
    const { session, tables } = this;
    for (let layouts = tables.map(({ logRecord }) => layoutOf(logRecord)); ;) {
      const now = await this.setup.readPlans(session);
      if (!this.setup.isCurrent(tables, now)) return false;
      for (const [index, table] of tables.entries()) table.plan = present(now.plans[index]);
      const before = layouts;
      layouts = tables.map(({ currentRecord }) => layoutOf(currentRecord));
      if (layouts.every((layout, index) => layout === before[index])) return true;
      batch.extend(await reader.upTo(await session.server.mark()));
    }
  }
}
