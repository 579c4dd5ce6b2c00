// PostgreSQL as a mirror's source: one slot for all tables, after a copy of each.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { postgresTarget } from "../../catalogs/postgres-uri.js";
import { ConflictError } from "../../errors.js";
import { bytesOf } from "../../util/sizes.js";
import type { ChangeSource, MirrorContext } from "../change-source.js";
import type { MirroredTable } from "../mirrored-table.js";
import { Database } from "./connection.js";
import { Follower } from "./follower.js";
import {
  idleExclusions,
  type JobSession,
  nameProblems,
  openTables,
  readPlans,
  slotFault,
  tableProblems,
  unfit,
} from "./job-tables.js";
import { Ledger } from "./ledger.js";
import { identifySystem, publicationProblems, serverProblems } from "./requirements.js";
import { JobServer } from "./server.js";
import { Setup } from "./setup.js";
import { verifyTables } from "./verify.js";

const STANDBY_POLL_MS = 500;
const SLOT_WATCH_MS = 10_000;

/** The same for every run into one place, and another for each place, since two readers would take each other's changes. */
function defaultName({ destination }: MirrorContext, database: string): string {
  const stem = destination.lastPart
    .toLowerCase()
    .replace(/[^a-z\d]/g, "_")
    .slice(0, 30);
  return `lakemerge_${stem}_${createHash("sha256").update(`${database}\0${destination.root}`).digest("hex").slice(0, 8)}`;
}

export class PostgresSource implements ChangeSource {
  readonly name: string;
  slotBytes: number | undefined;
  readonly #database: Database;
  readonly #setup = new Setup();
  #follower: Follower | undefined;
  /** While tables are copied, no change is read. */
  #pausedSinceMs: number | undefined;
  /** With `once`: where the server stood at the start. */
  #target: bigint | undefined;
  #reportedBytes = 0;
  /** Whether what has the job's name on the server is known to be the job's. */
  #ownsName = false;

  constructor(
    private readonly context: MirrorContext,
    private readonly lakeTables: Map<string, MirroredTable>,
  ) {
    const { source, options } = context.job;
    const target = postgresTarget("The source", source, options.password);
    this.#database = new Database(target, context.signal);
    this.name = options.name ?? defaultName(context, target.url.pathname);
  }

  pendingSinceMs(name: string): number | undefined {
    return this.#pausedSinceMs ?? this.#follower?.pendingSinceMs(name);
  }

  follow(): Promise<void> {
    return this.#onServer(async (server) => {
      const session = await this.#openSession(server);
      if (this.context.job.options.once) this.#target ??= await server.mark();
      if (!(await this.#awaitTurn(session))) return;
      const taken = this.#ownsName ? [] : await nameProblems(session);
      if (taken.length > 0) throw unfit(taken);
      this.#ownsName = true;
      this.context.report("running");
      // Also during a long copy, when the slot holds back most.
      const watch = setInterval(() => void this.#watchSlot(server).catch(() => undefined), SLOT_WATCH_MS);
      try {
        for (let isDone = false; !isDone;) {
          this.#pausedSinceMs ??= Date.now();
          await this.#watchSlot(server);
          const tables = await this.#setup.run(session);
          if (!tables) continue;
          this.#follower = new Follower(session, this.#setup, tables, () => this.#watchSlot(server));
          this.#pausedSinceMs = undefined;
          isDone = await this.#follower.run(this.#target);
        }
      } finally {
        clearInterval(watch);
      }
    });
  }

  check(): Promise<string[]> {
    return this.#onServer(async (server) => {
      const problems = await serverProblems(this.#database, server);
      // A server that is too old or a standby cannot answer the rest.
      if (problems.some((words) => /too old|standby/.test(words))) return problems;
      const session = await this.#sessionOf(server, await identifySystem(this.#database).catch(() => ""));
      const taken = await nameProblems(session);
      if (taken.length > 0) return [...problems, ...taken];
      const { plans, refusals, idle } = await readPlans(session);
      const tables = await openTables(session, plans);
      this.slotBytes = (await server.slot())?.heldBytes;
      const ofLake =
        problems.length > 0
          ? []
          : await tableProblems(session, tables, await slotFault(session), this.context.job.recopied);
      return [
        ...problems,
        ...idle,
        ...(await idleExclusions(session)),
        ...refusals.values(),
        ...tables.flatMap((table) => table.definitionProblem() ?? []),
        ...(await publicationProblems(server, plans)),
        ...ofLake,
      ];
    });
  }

  verify(): Promise<string[]> {
    return this.#onServer(async (server) => {
      const session = await this.#openSession(server);
      const { plans, refusals, idle } = await readPlans(session);
      return [
        ...idle,
        ...refusals.values(),
        ...(await verifyTables(session, await openTables(session, plans))),
      ];
    });
  }

  drop(): Promise<void> {
    return this.#onServer(async (server) => {
      if (!(await server.tryLock()))
        throw new ConflictError("TABLE_CHANGED", `The job ${this.name} is running. Stop it first`);
      const [jobs, slot] = [await server.jobNames(), await server.slot()];
      if (!jobs.includes(this.name) || slot?.isForeign) {
        const others = jobs.filter((name) => name !== this.name);
        throw unfit([
          slot
            ? `The slot ${this.name} is no mirror's, or has lost its publications. If nothing needs it, run SELECT pg_drop_replication_slot('${this.name}')`
            : `The database has no job ${this.name}.${others.length > 0 ? ` Give one of these as --name: ${others.join(", ")}` : ""}`,
        ]);
      }
      await server.dropSlot();
      await server.dropPublications();
    });
  }

  /** A slot that nobody reads fills the server's disk in the end. */
  afterFailure(): Promise<string | undefined> {
    return this.#onServer(async (server) => {
      if (!(await server.tryLock())) return undefined;
      if (this.#setup.isSlotUnused) {
        await server.dropSlot();
        await server.dropPublications();
      }
      const slot = await server.slot();
      return this.#ownsName && slot?.isForeign === false && !slot.isLost
        ? `Until the mirror runs again, the slot ${this.name} holds back the server's log. If it will not, remove the slot with --drop`
        : undefined;
    }).catch(() => undefined);
  }

  #onServer<T>(work: (server: JobServer) => Promise<T>): Promise<T> {
    return this.#database.using((connection) => work(new JobServer(connection, this.name)));
  }

  async #openSession(server: JobServer): Promise<JobSession> {
    const problems = await serverProblems(this.#database, server);
    if (problems.length > 0) throw unfit(problems);
    return this.#sessionOf(server, await identifySystem(this.#database));
  }

  async #sessionOf(server: JobServer, system: string): Promise<JobSession> {
    const { context, lakeTables, name } = this;
    const ledger = await Ledger.open(context, name);
    return { context, database: this.#database, server, ledger, identity: { job: name, system }, lakeTables };
  }

  /** False if, with `once`, the other copy of the job has done the work meanwhile. */
  async #awaitTurn({ server, ledger }: JobSession): Promise<boolean> {
    const { context } = this;
    for (let tries = 1; !(await server.tryLock()); tries++) {
      context.report("standby");
      // Not at once, since a copy that was just killed may still seem to be there.
      if (tries === 3)
        context.warn({
          code: "STANDING_BY",
          message: `Another copy of the job ${this.name} is running. This one takes over when that ends`,
        });
      await sleep(STANDBY_POLL_MS, undefined, { signal: context.signal });
      if (this.#target === undefined || context.job.recopied.length > 0) continue;
      await ledger.refresh();
      if (ledger.completePosition >= this.#target) return false;
    }
    await ledger.refresh();
    return true;
  }

  async #watchSlot(server: JobServer): Promise<void> {
    const bytes = (this.slotBytes = (await server.slot())?.heldBytes) ?? 0;
    const limit = bytesOf(this.context.job.options.slotWarning ?? "1GB");
    if (bytes < limit) this.#reportedBytes = 0;
    if (bytes < Math.max(limit, 2 * this.#reportedBytes)) return;
    this.#reportedBytes = bytes;
    this.context.warn({
      code: "SLOT_BEHIND",
      message: `The slot ${this.name} holds back ${Math.round(bytes / 1e6)} MB of the server's log, which can fill its disk. The server's max_slot_wal_keep_size sets a limit`,
    });
  }
}
