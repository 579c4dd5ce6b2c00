// Holds back a table that appears while the job runs, for as long as taking it on would stop or stall the others.
import { getOrCreate } from "../../util/collections.js";
import type { JobSession } from "./job-tables.js";
import { mayPublish } from "./requirements.js";
import type { Plans } from "./table-plan.js";

/** On a busy server some transaction is always open, and mostly ends within a batch. */
const REPORTED_AFTER_MS = 30_000;

export class NewTables {
  /** By name: which transactions had begun when it was first seen. */
  readonly #seen = new Map<string, { horizon: string; atMs: number }>();

  async heldBack<T extends Plans>({ server, lakeTables, context }: JobSession, all: T): Promise<T> {
    const fresh = all.plans.filter(({ name }) => !lakeTables.has(name));
    for (const name of this.#seen.keys())
      if (!fresh.some((plan) => plan.name === name)) this.#seen.delete(name);
    if (fresh.length === 0) return all;
    const [found, refusals, held] = [
      await server.readPublications(),
      new Map(all.refusals),
      new Set<string>(),
    ];
    const now = { horizon: await server.horizon(), atMs: Date.now() };
    for (const plan of fresh) {
      const { name } = plan;
      const { horizon, atMs } = getOrCreate(this.#seen, name, () => now);
      if (!mayPublish(server, found, plan)) {
        const { additions } = server.publicationChanges(found, [plan]);
        refusals.set(
          name,
          `${name} is not published, and the role may not do that. Have its owner run: ${additions.join("; ")}`,
        );
        held.add(name);
      } else if (!context.job.options.once && (await server.hasOpenBefore(horizon))) {
        // The snapshot for its copy would wait for them, and no other table commits meanwhile.
        if (Date.now() - atMs > REPORTED_AFTER_MS)
          refusals.set(name, `${name} is copied once the server's older transactions have ended`);
        held.add(name);
      }
    }
    return { ...all, plans: all.plans.filter(({ name }) => !held.has(name)), refusals };
  }
}
