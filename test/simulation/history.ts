// Runs a plan, and records what each writer was told and who really made each commit.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import type { WriteResult } from "../../src/index.js";
import type { Ambient } from "../../src/util/ambient.js";
import { commitFile } from "../support/raw-metadata.js";
import { type Fault, faultSource } from "./faults.js";
import { type Row, VACUUM } from "./model.js";
import { commitAsAnotherEngine } from "./other-engine.js";
import { type ForeignCommit, type Plan, type PlannedWrite, STARTING_STATEMENTS } from "./plan.js";
import { Random } from "./random.js";
import { type Actor, Scheduler } from "./scheduler.js";
import { SimulatedStorage } from "./simulated-storage.js";
import { EPOCH_MS, type World } from "./world.js";

/** One run of a planned write. Twins and replays share their statement, but not this. */
export interface Call extends PlannedWrite {
  readonly writer: number;
  readonly faults: Fault[];
  /** The newest commits when it began and when it ended. */
  readonly firstSeen: number;
  lastSeen: number;
  result?: WriteResult;
  error?: unknown;
}

export type Commit = { readonly kind: "create" } | PlannedWrite | ForeignCommit;

export interface History {
  readonly plan: Plan;
  readonly root: string;
  /** As storage saw them happen, whatever their writers believe. */
  readonly commits: Commit[];
  readonly calls: Call[];
  /** What vacuum deleted, with the newest commit at that moment. It is all put back at the end, for the checks. */
  readonly vacuumed: { location: string; content: Buffer; newest: number; by: Call }[];
  /** After a vacuum: what a new lake read before that. */
  finalRows?: Row[];
  /** Every storage call, in order. */
  readonly trace: string[];
}

async function runWriter(world: World, history: History, scheduler: Scheduler, actor: Actor, writer: number) {
  const { plan, root, commits, calls, trace } = history;
  const { faults, latencyMs, writes } = plan.writers[writer]!;
  const stream = (name: string) => new Random(name, plan.seed, writer);
  const delays = stream("latency");
  const storage = new SimulatedStorage(
    scheduler,
    actor,
    (method) => latencyMs(method, delays),
    faultSource(faults, stream("faults")),
  );
  const random = stream("ambient");
  const ambient: Ambient = {
    nowMs: () => EPOCH_MS + Math.floor(scheduler.nowMs),
    uuid: () => random.uuid(),
    random: () => random.fraction(),
    sleep: actor.wait,
  };
  const lake = world.lake(storage, ambient, plan.filesPerTask);
  let table;
  for (const write of writes) {
    if (storage.hasCrashed) return;
    const call: Call = { ...write, writer, faults: [], firstSeen: commits.length - 1, lastSeen: Infinity };
    calls.push(call);
    storage.witness = {
      onCreated: (location) => {
        // A checkpoint is created in the same way.
        if (location === commitFile(plan.layout.format, root, commits.length)) commits.push(call);
      },
      onRemoving: (location) => {
        if (write.statement === VACUUM && existsSync(location))
          history.vacuumed.push({
            location,
            content: readFileSync(location),
            newest: commits.length - 1,
            by: call,
          });
      },
      onCall: (method, fault) => {
        trace.push(`${scheduler.nowMs} ms: writer ${writer} ${method} ${fault ?? ""}`);
        if (fault) call.faults.push(fault);
      },
    };
    try {
      table ??= await lake.openTable(root, { format: plan.layout.format });
      const { txn, onConflict, mode } = write;
      call.result = await write.statement.run(lake, table, { txn, onConflict, mode });
    } catch (error) {
      call.error = error;
    }
    call.lastSeen = commits.length - 1;
  }
}

export async function runHistory(world: World, plan: Plan) {
  const root = world.resetTable(plan.layout);
  const commits: Commit[] = [
    { kind: "create" },
    ...STARTING_STATEMENTS.map((statement) => ({ kind: "write" as const, statement })),
  ];
  const history: History = { plan, root, commits, calls: [], vacuumed: [], trace: [] };
  const scheduler = new Scheduler();
  plan.writers.forEach(({ startMs }, writer) =>
    scheduler.spawn(startMs, (actor) => runWriter(world, history, scheduler, actor, writer)),
  );
  for (const { atMs, commit } of plan.foreign) {
    scheduler.spawn(atMs, async () => {
      await commitAsAnotherEngine(world, plan.layout, root, commit);
      if (existsSync(commitFile(plan.layout.format, root, commits.length))) commits.push(commit);
    });
  }
  try {
    await scheduler.runToEnd();
    if (history.vacuumed.length > 0)
      history.finalRows = await world.lake().query<Row>("FROM t", { tables: { t: root } });
  } finally {
    for (const { location, content } of history.vacuumed) writeFileSync(location, content);
  }
  return history;
}
