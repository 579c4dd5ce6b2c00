// Brings a job to where every table can follow the slot: publishes the tables, makes the slot, and copies what needs it.
import { InvalidInputError, invalidOption } from "../../errors.js";
import { mapConcurrently } from "../../util/collections.js";
import { matchesAny } from "../patterns.js";
import type { MirrorWarning } from "../types.js";
import { withCopy } from "./copy.js";
import type { FollowedTable } from "./followed-table.js";
import {
  idleExclusions,
  type JobSession,
  openTables,
  problemList,
  readPlans,
  slotFault,
  tableProblems,
  unfit,
} from "./job-tables.js";
import { NewTables } from "./new-tables.js";
import { publicationProblems } from "./requirements.js";
import { createSlot, type ExportedSnapshot } from "./server.js";
import type { Plans, TablePlan } from "./table-plan.js";

/** One is read while the other is written. */
const CONCURRENT_COPIES = 2;
const SNAPSHOT_OVERDUE_MS = 10_000;

/** It outlasts a connection, since it knows what this run has done already. */
export class Setup {
  /** Whether it has made the slot, and no table depends on that yet. */
  isSlotUnused = false;
  /** By name: why the log could not be followed. */
  readonly copyReasons = new Map<string, string>();
  /** The tables that `recopy` names, and that are still to be copied. Undefined before the first start. */
  #recopied: Set<string> | undefined;
  readonly #reported = new Set<string>();
  readonly #newTables = new NewTables();

  /** Undefined if a table changed under its copy, so that all must be planned again. */
  async run(session: JobSession): Promise<FollowedTable[] | undefined> {
    const { context, server, ledger, database } = session;
    const plans = await this.#plan(session);
    const tables = await openTables(session, plans);
    const names = plans.map(({ name }) => name);
    const recopied = (this.#recopied ??= new Set(
      names.filter((name) => matchesAny(context.job.recopied, name)),
    ));
    const fault = await slotFault(session);
    const undefinable = tables.flatMap((table) => table.definitionProblem() ?? []);
    if (undefinable.length > 0) throw invalidOption(problemList(undefinable));
    const problems = await tableProblems(session, tables, fault, [...recopied]);
    if (problems.length > 0) throw new InvalidInputError("CHANGES_LOST", problemList(problems));

    // The slot moves on without a table that has left the job, and a new slot lacks every table's past.
    const beyond = (await server.flushed()) + 1n;
    const stale = ledger.tables.filter((name) => fault !== undefined || !names.includes(name));
    const unlisted = names.filter((name) => ledger.leastPositionOf(name) === undefined);
    await ledger.note([...stale, ...unlisted].map((name) => [name, beyond]));
    if (fault !== undefined) await server.dropSlot();
    if (!(await this.#publish(session, tables))) return undefined;

    const copied = await this.#toCopy(session, tables);
    if (fault === undefined && copied.length === 0) return tables;
    const areCopied = await database.using(
      async (exporter) => {
        const overdue = setTimeout(() => {
          context.warn({
            code: "AWAITING_TRANSACTIONS",
            message:
              "No table commits until the server's open transactions have ended, since a copy waits for them. pg_stat_activity shows them by their backend_xid",
          });
        }, SNAPSHOT_OVERDUE_MS);
        const snapshot = await createSlot(exporter, fault === undefined ? undefined : server.name).finally(
          () => {
            clearTimeout(overdue);
          },
        );
        this.isSlotUnused ||= fault !== undefined;
        if (fault !== undefined) await ledger.noteSlot(snapshot.position);
        return mapConcurrently(copied, (table) => this.#copy(session, table, snapshot), CONCURRENT_COPIES);
      },
      { replicates: true },
    );
    return areCopied.every(Boolean) ? tables : undefined;
  }

  /** Without the tables that have appeared since the start, and must wait. */
  async readPlans(session: JobSession): ReturnType<typeof readPlans> {
    const all = await readPlans(session);
    return this.#recopied === undefined ? all : this.#newTables.heldBack(session, all);
  }

  /** Whether the job's tables are still these. */
  isCurrent(tables: readonly FollowedTable[], { plans, refusals }: Plans): boolean {
    const isSame = ({ name, table, settings, hasUnusedKey }: TablePlan, index: number): boolean => {
      const old = tables[index]?.plan;
      return (
        old?.name === name &&
        old.table.oid === table.oid &&
        old.settings.mode === settings.mode &&
        old.hasUnusedKey === hasUnusedKey
      );
    };
    return (
      plans.length === tables.length &&
      plans.every(isSame) &&
      [...refusals.values()].every((words) => this.#reported.has(words))
    );
  }

  /** A table that appears while the job runs does not stop it, since a migration may be about to give it a key. */
  async #plan(session: JobSession): Promise<readonly TablePlan[]> {
    const { context, server, ledger, lakeTables } = session;
    const { plans, refusals, idle } = await this.readPlans(session);
    const isStart = this.#recopied === undefined;
    const problems = [
      ...(isStart ? [...idle, ...(await idleExclusions(session))] : []),
      ...[...refusals].flatMap(([name, words]) => (isStart || lakeTables.has(name) ? words : [])),
      ...(await publicationProblems(server, plans)),
    ];
    if (problems.length > 0) {
      await server.unpublishKeyless();
      throw unfit(problems);
    }
    // A renamed table is published anew, so that its table under the old name can tell that it was left out.
    const isKnown = ({ name, table }: TablePlan): boolean =>
      !table.isOwned || (isStart ? ledger.leastPositionOf(name) !== undefined : lakeTables.has(name));
    await server.run(
      server.publicationChanges(await server.readPublications(), plans.filter(isKnown)).removals,
    );
    const gone = [...lakeTables.keys()].filter((name) => !plans.some((plan) => plan.name === name));
    for (const name of gone) lakeTables.delete(name);
    const report = (code: MirrorWarning["code"], message: string): void => {
      if (!this.#reported.has(message)) context.warn({ code, message });
      this.#reported.add(message);
    };
    for (const words of refusals.values()) report("TABLE_LEFT_OUT", words);
    for (const name of gone)
      report("TABLE_LEFT_OUT", `${name} was dropped or renamed. Its table in the lake stays as it is`);
    for (const { name } of plans.filter(({ hasUnusedKey }) => hasUnusedKey))
      report(
        "STILL_APPENDING",
        `${name} has a key now, and still gets only its inserts. To replace its rows by a copy that follows all changes, run with --recopy ${name}`,
      );
    return plans;
  }

  /** False if the tables have changed meanwhile. */
  async #publish(session: JobSession, tables: readonly FollowedTable[]): Promise<boolean> {
    const { server } = session;
    const { additions } = server.publicationChanges(
      await server.readPublications(),
      tables.map(({ plan }) => plan),
    );
    if (additions.length === 0) return true;
    await server.run(additions);
    const now = await this.readPlans(session);
    if (!this.isCurrent(tables, now)) return false;
    for (const [index, table] of tables.entries()) table.plan = now.plans[index] ?? table.plan;
    return true;
  }

  async #toCopy({ context, server }: JobSession, tables: readonly FollowedTable[]): Promise<FollowedTable[]> {
    for (const table of tables) {
      const { name, plan, record } = table;
      if (!record && plan.numbersAsText.length > 0)
        context.warn({
          code: "NUMBERS_AS_TEXT",
          message: `${name} has numbers that no DECIMAL is sure to hold, which are stored and sorted as text: ${plan.numbersAsText.join(", ")}. To store a DECIMAL, give its type as "schema" in perTable`,
        });
      if (!record || this.#recopied?.has(name)) continue;
      table.copyReason = this.copyReasons.get(name);
      await table.judge(server.connection);
      if (table.copyReason === undefined) continue;
      if (plan.settings.mode === "append") throw table.refusalToReplace();
      context.warn({ code: "COPYING_AGAIN", message: `${name} is copied again. ${table.copyReason}` });
    }
    return tables.filter(
      ({ name, record, copyReason }) => !record || copyReason !== undefined || this.#recopied?.has(name),
    );
  }

  async #copy(
    { context, database, server }: JobSession,
    table: FollowedTable,
    snapshot: ExportedSnapshot,
  ): Promise<boolean> {
    const {
      name,
      plan,
      lake: { tally },
    } = table;
    const source = {
      database,
      control: server.connection,
      snapshot: snapshot.name,
      tempFolder: context.host.services.engine.tempFolder,
    };
    tally.state = "copying";
    return withCopy(source, plan, tally, async (spool) => {
      await table.load(spool, snapshot.position, this.#recopied?.has(name) ?? false);
      tally.addRows(spool.rows);
      this.isSlotUnused = false;
      this.#recopied?.delete(name);
      this.copyReasons.delete(name);
    });
  }
}
