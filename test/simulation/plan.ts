// Who does what in a history. It is all decided from the seed, before anything runs.
import type { WriteOptions } from "../../src/index.js";
import { type FaultProfile, type Method, randomLatencyMs } from "./faults.js";
import * as model from "./model.js";
import { Random } from "./random.js";

export const LAYOUTS = [
  { format: "iceberg", isPartitioned: false, changeFeed: false, tracksRows: true, isIndexed: true },
  { format: "iceberg", isPartitioned: true, changeFeed: false, tracksRows: true, isIndexed: false },
  { format: "delta", isPartitioned: false, changeFeed: true, tracksRows: true, isIndexed: false },
  { format: "delta", isPartitioned: true, changeFeed: true, tracksRows: true, isIndexed: true },
  { format: "delta", isPartitioned: false, changeFeed: true, tracksRows: false, isIndexed: true },
  { format: "delta", isPartitioned: true, changeFeed: false, tracksRows: false, isIndexed: false },
  { format: "delta", isPartitioned: false, changeFeed: false, tracksRows: true, isIndexed: true },
] as const;
export type Layout = (typeof LAYOUTS)[number];

export interface PlannedWrite extends Pick<WriteOptions, "txn" | "onConflict" | "mode"> {
  readonly kind: "write";
  readonly statement: model.Statement;
}

/** Another engine's commit. A restore goes back to the state that lies `stepsBack` commits behind. */
export type ForeignCommit =
  | { readonly kind: "compact" }
  | { readonly kind: "restore"; readonly stepsBack: number }
  | { readonly kind: "column"; readonly name: string }
  | { readonly kind: "property"; readonly key: string; readonly value: string };

export interface Writer {
  readonly startMs: number;
  readonly faults: FaultProfile;
  readonly latencyMs: (method: Method, random: Random) => number;
  readonly writes: readonly PlannedWrite[];
}

export interface Plan {
  readonly seed: number;
  readonly layout: Layout;
  readonly filesPerTask: number;
  /** Whether `changes()` is checked too, which costs queries for each commit. */
  readonly readsFeed: boolean;
  readonly writers: readonly Writer[];
  readonly foreign: readonly { readonly atMs: number; readonly commit: ForeignCommit }[];
}

export const MERGE_VECTORS = "commit.row-level.concurrent-dv-merge.enabled";
export const MAX_RETRIES = "commit.retry.num-retries";

const { where } = model;
const KEYS = 12;
const PARTITIONS = ["a", "b"];
const LONG_AFTER_MS = 60_000;

const startingRows = (ids: number[]) => ids.map((id) => ({ id, v: id, p: id < 6 ? "a" : "b" }));

/** Leaves files with a vector, one without, and three keys that no live row has. */
export const STARTING_STATEMENTS = [
  model.append(startingRows([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])),
  model.append(startingRows([10])),
  model.deleteWhere(where.idIn([1, 8])),
];

function statementMaker(random: Random, isPartitioned = false) {
  // Shared by the history's statements, so that they meet on rows and not only on files.
  const hotKeys = [random.below(KEYS), random.pick([1, 8, 11])];
  const key = () => (random.chance(0.4) ? random.pick(hotKeys) : random.below(KEYS));
  const keys = () => [...new Set(Array.from({ length: 1 + random.below(3) }, key))];
  const source = () => keys().map((id) => ({ id, v: 10 + random.below(990), p: random.pick(PARTITIONS) }));
  const range = (low = key()) => where.idBetween(low, low + 1 + random.below(2));
  const byKey = () => where.idIn(keys());
  const conditions = [
    ...[byKey, byKey, byKey, range, range],
    () => where.remainder(random.below(3)),
    () => where.partition(random.pick(PARTITIONS)),
  ];
  const condition = () => random.pick(conditions)();
  const upsert = () => model.upsert(source());
  const deleteWhere = () => model.deleteWhere(condition());
  const update = () =>
    model.update(
      random.chance(0.1) ? where.greatest() : condition(),
      1 + random.below(9),
      random.chance(0.25) ? random.pick(PARTITIONS) : undefined,
    );
  const overwrite = () => {
    const [rows, p] = [source(), random.pick(PARTITIONS)];
    if (random.chance(0.15)) return model.overwrite(rows);
    if (random.chance(0.5)) return model.overwrite(rows, where.idIn([key(), ...rows.map(({ id }) => id)]));
    return model.overwrite(
      rows.map((row) => ({ ...row, p })),
      where.partition(p),
    );
  };
  const makers = [
    ...[upsert, upsert, update, update, update, deleteWhere, deleteWhere, overwrite],
    () => model.append(source()),
    () => model.insertMissing(source()),
    () => model.mergeBySource(source(), condition()),
    ...[model.insertOnConflict, model.updateFrom, model.deleteUsing, model.mergeByName].map(
      (make) => () => make(source()),
    ),
    ...(isPartitioned ? [() => model.overwritePartitions(source())] : []),
  ];
  return () => random.pick(makers)();
}

function randomFaults(random: Random): FaultProfile {
  if (random.chance(0.65)) return { kind: "none" };
  const kind = random.pick(["errors", "lost replies", "lost reply, then outage", "crash"] as const);
  return kind === "crash" ? { kind, atCall: 4 + random.below(40) } : { kind };
}

function randomForeignCommit(random: Random, { format }: Layout): ForeignCommit {
  const kind = random.pick(["compact", "restore", "property"] as const);
  if (kind === "compact") return { kind };
  if (kind === "restore") return { kind, stepsBack: 1 + random.below(STARTING_STATEMENTS.length - 1) };
  const ofFormat =
    format === "delta"
      ? ([
          ["delta.checkpointInterval", "2"],
          ["delta.dataSkippingNumIndexedCols", "1"],
        ] as const)
      : ([
          ["write.parquet.compression-codec", "snappy"],
          ["write.metadata.metrics.default", "counts"],
        ] as const);
  const [key, value] = random.pick([
    ["owner", "etl"],
    [MERGE_VECTORS, "false"],
    [MAX_RETRIES, "1"],
    ...ofFormat,
  ]);
  return { kind, key, value };
}

/** The formats take turns. */
export function layoutOf(seed: number) {
  const ofFormat = LAYOUTS.filter(({ format }) => format === (seed % 2 === 0 ? "iceberg" : "delta"));
  return ofFormat[Math.floor(seed / 2) % ofFormat.length] as Layout;
}

export function randomPlan(seed: number): Plan {
  const random = new Random("plan", seed);
  const layout = layoutOf(seed);
  const statement = statementMaker(random, layout.isPartitioned);
  const modes = new Random("modes", seed);
  // Histories with few copies keep their vectors long enough for writers to meet on them.
  const copyingShare = modes.pick([0, 0.3, 0.3, 0.8]);
  const write = (txn?: PlannedWrite["txn"]): PlannedWrite => ({
    kind: "write",
    statement: statement(),
    onConflict: random.chance(0.12) ? "fail" : "repair",
    mode: modes.chance(copyingShare) ? "copy-on-write" : "merge-on-read",
    txn,
  });
  const writer = (writes: PlannedWrite[], startMs = random.below(20)) => ({
    startMs,
    faults: randomFaults(random),
    latencyMs: randomLatencyMs,
    writes,
  });

  const batch = write(random.chance(0.45) ? { appId: "job", version: 1n } : undefined);
  const writers = [writer([batch]), writer(random.chance(0.15) ? [write(), write()] : [write()])];
  if (!batch.txn) writers.push(writer([write()]));
  else if (random.chance(0.7)) writers.push(writer([batch]));
  else writers.push(writer([write({ appId: random.pick(["job", "other job"]), version: 2n })]));
  if (random.chance(0.2)) writers.push(writer([write()], random.below(100)));
  if (batch.txn && random.chance(0.4)) writers.push(writer([batch], random.pick([200, LONG_AFTER_MS])));

  const foreign = Array.from({ length: random.pick([0, 0, 0, 1, 1, 2]) }, () => ({
    atMs: 10 + random.below(200),
    commit: randomForeignCommit(random, layout),
  }));
  const filesPerTask = random.chance(0.1) ? 1 : Infinity;
  return { seed, layout, filesPerTask, readsFeed: random.chance(0.1), writers, foreign };
}

/** A random history, beside one or two writers who compact and, in every other pair of seeds, vacuum. */
export function maintainedPlan(seed: number): Plan {
  const [plan, random] = [randomPlan(seed), new Random("compaction", seed)];
  const compaction = (): PlannedWrite => ({
    kind: "write",
    statement: model.compact(random.pick([{}, { purge: true }, { sortBy: ["v DESC"] }])),
  });
  const vacuums = seed % 4 >= 2;
  const vacuum: PlannedWrite[] = vacuums ? [{ kind: "write", statement: model.VACUUM }] : [];
  const caretakers = Array.from({ length: 1 + random.below(2) }, () => ({
    startMs: random.below(80),
    faults: randomFaults(random),
    latencyMs: randomLatencyMs,
    writes: [compaction(), ...vacuum, compaction(), ...vacuum],
  }));
  // Neither a restore nor the feed can reach a version that has expired.
  const foreign = plan.foreign.filter(({ commit }) => !vacuums || commit.kind !== "restore");
  return {
    ...plan,
    writers: [...plan.writers, ...caretakers],
    foreign,
    readsFeed: plan.readsFeed && !vacuums,
  };
}

/**
 * A random history beside a stream and its twin, whose later events bring a new column. In every other pair of seeds, another
 * engine adds one too. Each twin keeps its lake, and so comes to find its rows through the key index.
 */
export function streamedPlan(seed: number): Plan {
  const [plan, random] = [randomPlan(seed), new Random("stream", seed)];
  const writes = [1, 2, 3, 4].map((batch): PlannedWrite => {
    const rows = [...new Set([random.below(KEYS), random.below(KEYS)])].map((id) => ({
      id,
      v: 10 + random.below(990),
      p: random.pick(PARTITIONS),
      ...(batch % 2 === 0 && { note: `batch ${batch}` }),
    }));
    return {
      kind: "write",
      statement: model.streamBatch(rows),
      txn: { appId: "stream", version: BigInt(10 * batch) },
      mode: random.chance(0.3) ? "copy-on-write" : "merge-on-read",
    };
  });
  const twins = [0, random.below(300)].map((startMs) => ({
    startMs,
    faults: randomFaults(random),
    latencyMs: randomLatencyMs,
    writes,
  }));
  const column = { atMs: 10 + random.below(400), commit: { kind: "column", name: "other" } } as const;
  return {
    ...plan,
    // Later than otherwise, so that they meet the new columns.
    writers: [
      ...plan.writers.map((writer) => ({ ...writer, startMs: writer.startMs + random.below(300) })),
      ...twins,
    ],
    // The model does not follow offsets or columns through a restore, or the feed across a new column.
    foreign: [
      ...plan.foreign.filter(({ commit }) => commit.kind !== "restore"),
      ...(seed % 4 >= 2 ? [column] : []),
    ],
    readsFeed: false,
  };
}

/** An upsert that a DELETE overtakes, that crashes at the given call, and whose job then runs it again. */
export function crashPlan(seed: number, mode: WriteOptions["mode"], atCall: number): Plan {
  const batch: PlannedWrite = {
    kind: "write",
    statement: model.upsert([
      { id: 2, v: 20, p: "b" },
      { id: 3, v: 30, p: "b" },
      { id: 8, v: 80, p: "b" },
    ]),
    txn: { appId: "job", version: 1n },
    mode,
  };
  const rival: PlannedWrite = { kind: "write", statement: model.deleteWhere(where.idIn([2])) };
  const steady = { faults: { kind: "none" }, latencyMs: () => 1 } as const;
  // The rival comes and goes while the upsert's first claim is under way.
  const latencyMs = (method: Method) => (method === "createIfAbsent" ? 1000 : 1);
  const writers: Writer[] = [
    { startMs: 0, faults: { kind: "crash", atCall }, latencyMs, writes: [batch] },
    { ...steady, startMs: 500, writes: [rival] },
    { ...steady, startMs: LONG_AFTER_MS, writes: [batch] },
  ];
  return { seed, layout: layoutOf(seed), filesPerTask: Infinity, readsFeed: false, writers, foreign: [] };
}

/** An UPDATE that loses two races, the second on its own row. Few random histories have one. */
export function twiceOvertakenPlan(seed: number): Plan {
  const writer = (startMs: number, statement: model.Statement, claimMs = 1): Writer => ({
    startMs,
    faults: { kind: "none" },
    latencyMs: (method) => (method === "createIfAbsent" ? claimMs : 1),
    writes: [{ kind: "write", statement, mode: "merge-on-read" }],
  });
  const increment = model.update(where.idIn([2]), 1, undefined);
  const writers = [
    // Its waits are at most 10 s, so each rival comes while a claim is under way.
    writer(0, increment, 20_000),
    writer(10_000, model.deleteWhere(where.idIn([4]))),
    writer(35_000, increment),
  ];
  return { seed, layout: layoutOf(seed), filesPerTask: Infinity, readsFeed: false, writers, foreign: [] };
}
