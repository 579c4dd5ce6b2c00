// A statement's hidden folder in the table's storage, through which its jobs pass.
import type { Session } from "../duckdb/session.js";
import { invariant, present } from "../errors.js";
import type { FileReader } from "../scan/fetch.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import { scratchIn } from "../storage/scratch.js";
import type { Storage } from "../storage/storage.js";
import type { ReportingServices } from "../tasks/tasks.js";
import { mapConcurrently } from "../util/collections.js";
import { digestOf } from "../util/digest.js";
import type { Scheduler } from "./cluster.js";
import {
  type Job,
  type Jobs,
  type JobTicket,
  type ResultFile,
  resultPrefix,
  taskLocation,
} from "./messages.js";
import { fromShipped } from "./shipped-errors.js";
import { decode, encode } from "./wire.js";

/** Where a job runs: on the cluster, or in this process. */
export type TaskSite = "executors" | "driver";

export class Staging implements FileReader {
  readonly session: Session;
  readonly storage: Storage;
  readonly owned: OwnedFiles;
  /** Closing the session does this too. */
  readonly remove: () => Promise<void>;
  readonly #folder: string;
  #names = 0;

  constructor(
    parent: string,
    private readonly schedulers: Readonly<Record<TaskSite, Scheduler>>,
    private readonly services: ReportingServices,
  ) {
    ({ session: this.session, storage: this.storage, owned: this.owned } = services);
    this.#folder = scratchIn(parent, services.ambient.uuid());
    // What stays behind is an orphan, which vacuum removes.
    this.remove = this.session.untilClosed(() => this.#removeAll().catch(() => undefined));
  }

  newLocation(stem: string): string {
    return `${this.#folder}/${stem}-${++this.#names}`;
  }

  /** Of each task one attempt counts, and the caller must take over its files. Those of the others are deleted. */
  async run<Kind extends keyof Jobs>(
    kind: Kind,
    shared: Jobs[Kind]["shared"],
    tasks: readonly Jobs[Kind]["task"][],
    site: TaskSite = "executors",
  ): Promise<Jobs[Kind]["result"][]> {
    if (tasks.length === 0) return [];
    const { storage, session } = this;
    const job = encode({ kind, shared, stagingFolder: this.#folder } satisfies Job<Kind>);
    const location = this.newLocation("job");
    const clouds = storage.remoteFor?.(location) && (await storage.settingsFor?.(location));
    const ticket = { location, digest: digestOf(job), clouds };
    let counted: readonly string[] = [];
    try {
      await storage.write(location, job);
      await mapConcurrently([...tasks.entries()], ([index, task]) => {
        session.signal?.throwIfAborted();
        return storage.write(taskLocation(ticket, index), encode(task));
      });
      const locations = await this.#schedule(this.schedulers[site], ticket, tasks.length);
      const results = await mapConcurrently(locations, (result) => this.#readResult(result));
      counted = locations;
      return results.map(({ result }) => result as Jobs[Kind]["result"]);
    } finally {
      await this.#dismiss(ticket, new Set(counted)).catch(() => undefined);
    }
  }

  /** Returns the location of each task's result. */
  async #schedule(scheduler: Scheduler, ticket: JobTicket, total: number): Promise<string[]> {
    const { signal } = this.session;
    const results = new Map<number, string>();
    let done = 0;
    this.services.onTasks?.({ done, total });
    for await (const progress of scheduler.run(ticket, total, signal)) {
      signal?.throwIfAborted();
      if (typeof progress !== "number") {
        if ("error" in progress) throw fromShipped(progress.error);
        invariant(!results.has(progress.task), "a task has one result");
        results.set(progress.task, resultPrefix(ticket) + progress.result);
      }
      const ended = Math.min(total, Math.max(results.size, typeof progress === "number" ? progress : 0));
      if (ended > done) this.services.onTasks?.({ done: (done = ended), total });
    }
    return Array.from({ length: total }, (_, task) =>
      present(results.get(task), `the result of task ${task}`),
    );
  }

  async #readResult(location: string): Promise<ResultFile> {
    return decode(await this.storage.read(location)) as ResultFile;
  }

  async #dismiss(ticket: JobTicket, counted: ReadonlySet<string>): Promise<void> {
    const { storage } = this;
    await storage.remove(ticket.location);
    const prefix = resultPrefix(ticket).slice(this.#folder.length + 1);
    const names = await storage.list(this.#folder, { prefixes: [prefix] });
    const results = names.filter((name) => name.startsWith(prefix)).map((name) => `${this.#folder}/${name}`);
    for (const location of results.filter((result) => !counted.has(result))) {
      // One that is still being written will be deleted by its worker.
      const { written = [] } = (await this.#readResult(location).catch(() => undefined)) ?? {};
      await mapConcurrently(written, (file) => storage.remove(file));
    }
  }

  async #removeAll(): Promise<void> {
    const { storage } = this;
    if (!storage.remoteFor?.(this.#folder)) return storage.remove(this.#folder);
    await mapConcurrently(await storage.listTree(this.#folder), ({ location }) => storage.remove(location));
  }
}
