// Seeded histories of racing writers over failing storage, checked against a serial model.
// LAKEMERGE_HISTORIES sets their number, and LAKEMERGE_SEED the first seed.
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { messageOf } from "../../src/errors.js";
import { KeyTable } from "../../src/key-index/key-table.js";
import { checkHistory } from "./checks.js";
import { type History, runHistory } from "./history.js";
import { crashPlan, layoutOf, maintainedPlan, type Plan, randomPlan, streamedPlan } from "./plan.js";
import { PLANTED_BUGS } from "./planted-bugs.js";
import { describeHistory, outcomesOf, Tally } from "./report.js";
import { Violation } from "./rules.js";
import { World } from "./world.js";
import { MODES } from "../support/features.js";
import { IS_FULL_RUN } from "../support/full-run.js";
import { FORMATS } from "../support/lake.js";
import { inTurn } from "../support/turns.js";

const DEFAULT_HISTORIES = 30;
const HISTORIES = Number(process.env.LAKEMERGE_HISTORIES ?? (IS_FULL_RUN ? DEFAULT_HISTORIES : 12));
const FIRST_SEED = Number(process.env.LAKEMERGE_SEED ?? 0);
const IS_LONG_RUN = HISTORIES >= 250;
const MAX_FAILURES = 10;
const SEEDS_TO_CATCH_A_BUG = 100;

const world = await World.create();
afterAll(() => world.close());
afterEach(() => vi.restoreAllMocks());

function seedsFrom(first: number, count: number) {
  return Array.from({ length: count }, (_, index) => first + index);
}

function failureOf(history: History) {
  return checkHistory(world, history).then(
    () => undefined,
    (error: unknown) => error,
  );
}

async function runChecked(plan: Plan) {
  const history = await runHistory(world, plan).catch((cause: unknown) => {
    throw new Error(`Seed ${plan.seed} did not run to its end: ${messageOf(cause)}`, { cause });
  });
  const cause = await failureOf(history);
  if (cause) throw new Error(`${messageOf(cause)}\n${describeHistory(history)}`, { cause });
  return history;
}

/** Not through the console, whose output the reporter may hold back. */
function print(text: string) {
  if (IS_LONG_RUN) process.stderr.write(`${text}\n`);
}

/** Goes on after a failure, so that one long run shows them all. */
async function checkHistories(
  planOf: (seed: number) => Plan,
  count: number,
  note: (history: History) => void,
) {
  const failures: string[] = [];
  const cpuAtStart = process.cpuUsage();
  for (let done = 1; done <= count && failures.length < MAX_FAILURES; done++) {
    const seed = FIRST_SEED + done - 1;
    try {
      note(await runChecked(planOf(seed)));
    } catch (error) {
      const failure = `${messageOf(error)}\nReplay with LAKEMERGE_SEED=${seed} LAKEMERGE_HISTORIES=1`;
      failures.push(failure);
      print(failure);
    }
    if (done % 250 === 0) {
      const { user, system } = process.cpuUsage(cpuAtStart);
      const cpuMs = Math.round((user + system) / 1000 / done);
      const megabytes = Math.round(process.memoryUsage.rss() / 2 ** 20);
      print(
        `${done}/${count} histories, ${failures.length} failed, ${cpuMs} ms of CPU each, ${megabytes} MiB`,
      );
    }
  }
  if (failures.length > 0) expect.fail(failures.join("\n\n"));
}

test(
  `${HISTORIES} histories from seed ${FIRST_SEED} are serial`,
  { timeout: 180_000 + HISTORIES * 5000 },
  async () => {
    const tally = new Tally();
    await checkHistories(randomPlan, HISTORIES, (history) => tally.add(history));
    print(tally.toString());

    // A quick run, or a replay from a chosen seed, need not reach everything.
    if (!IS_LONG_RUN && (FIRST_SEED !== 0 || HISTORIES < DEFAULT_HISTORIES)) return;
    expect([...tally.keys()]).toEqual(
      expect.arrayContaining([
        "rebased",
        "repaired",
        "repaired, with copies",
        "repaired, an overwrite",
        "looked up in an index",
        "spliced",
        "several retries",
        "skipped at once",
        "skipped after a race",
        "unknown, not committed",
        "failed: IO",
        "failed: ROW_CONFLICT",
        "overtaken by compact",
        "overtaken by property",
        "overtaken by restore",
      ]),
    );
  },
);

const MAINTAINED = Math.ceil(HISTORIES / (IS_LONG_RUN ? 5 : 2));

test.runIf(IS_LONG_RUN || IS_FULL_RUN)(
  `${MAINTAINED} histories beside our compaction and vacuum are serial`,
  { timeout: 180_000 + MAINTAINED * 5000 },
  async () => {
    let [overtaken, deleted] = [0, 0];
    await checkHistories(maintainedPlan, MAINTAINED, ({ calls, commits, vacuumed }) => {
      deleted += vacuumed.length;
      overtaken += calls.filter(
        (call) => call.statement.text.startsWith("compact") && commits.indexOf(call) > call.firstSeen + 1,
      ).length;
    });
    if (HISTORIES >= DEFAULT_HISTORIES) expect(Math.min(overtaken, deleted)).toBeGreaterThan(0);
  },
);

const STREAMED = Math.ceil(HISTORIES / (IS_LONG_RUN ? 5 : 2));

test.runIf(IS_LONG_RUN || IS_FULL_RUN)(
  `${STREAMED} histories beside twin streams and new columns are serial`,
  { timeout: 180_000 + STREAMED * 5000 },
  async () => {
    const tally = new Tally();
    const lookUps = vi.spyOn(KeyTable.prototype, "join");
    let indexed = 0;
    await checkHistories(streamedPlan, STREAMED, (history) => {
      tally.add(history);
      indexed += lookUps.mock.calls.length;
      lookUps.mockClear();
    });
    print(tally.toString());
    if (!IS_LONG_RUN && (FIRST_SEED !== 0 || HISTORIES < DEFAULT_HISTORIES)) return;
    expect(indexed).toBeGreaterThan(0);
    expect([...tally.keys()]).toEqual(
      expect.arrayContaining([
        "a batch overtaken",
        "a batch left to its twin",
        "overtaken by a stream's column",
        "failed: MISSING_COLUMN",
      ]),
    );
  },
);

test("a history replays from its seed, call for call", async () => {
  for (const seed of seedsFrom(FIRST_SEED, IS_LONG_RUN ? 24 : 2)) {
    const record = async () => {
      const history = await runHistory(world, randomPlan(seed));
      return [describeHistory(history), ...history.trace];
    };
    expect(await record()).toEqual(await record());
  }
});

// Each format is swept in each mode. The seeds of one format are its table without partitions and with them.
const SWEEPS = MODES.flatMap((mode, turn) =>
  [
    [0, 2],
    [1, 3],
  ]
    .flatMap((seeds, format) => (IS_LONG_RUN ? seeds : inTurn(seeds, turn + format)))
    .map((seed) => ({ seed, mode, ...layoutOf(seed) })),
);

test.runIf(IS_LONG_RUN || IS_FULL_RUN).each(SWEEPS)(
  "a crash at any storage call of a write loses nothing: $format, $mode, partitioned $isPartitioned",
  async ({ seed, mode }) => {
    const tally = new Tally();
    for (let atCall = 0; ; atCall++) {
      const history = await runChecked(crashPlan(seed, mode, atCall));
      const batches = history.commits.filter((commit) => commit.kind === "write" && commit.txn);
      expect(batches, `after a crash at call ${atCall}`).toHaveLength(1);
      tally.add(history);
      if (outcomesOf(history).includes("fault: crash")) continue;
      // The write has run out of calls to crash at. They must have included those of a lost race.
      expect(history.calls[0]?.result?.resolution).toBe("repaired");
      expect(history.trace.filter((line) => line.includes("writer 0 createIfAbsent"))).toHaveLength(2);
      break;
    }
    expect([...tally.keys()]).toEqual(expect.arrayContaining(["failed: IO", "unknown, committed"]));
  },
);

describe.each(IS_LONG_RUN || IS_FULL_RUN ? FORMATS : [])("planted bugs in %s", (format) => {
  test.each(PLANTED_BUGS.filter(({ onlyIn = format }) => onlyIn === format))(
    "catches $name",
    async ({ plant, breaks, planOf = randomPlan }) => {
      let otherFailure: unknown;
      for (const seed of seedsFrom(0, SEEDS_TO_CATCH_A_BUG).filter(
        (one) => layoutOf(one).format === format,
      )) {
        plant();
        // The corruption may also trip another engine's commit, which leaves no history to check.
        const failure = await runHistory(world, planOf(seed)).then(failureOf, (error: unknown) => error);
        vi.restoreAllMocks();
        if (failure instanceof Violation && failure.rule === breaks) {
          // Without the bug the same seed must pass.
          await runChecked(planOf(seed));
          return;
        }
        otherFailure ??= failure;
      }
      throw new Error(`No seed below ${SEEDS_TO_CATCH_A_BUG} broke "${breaks}"`, { cause: otherFailure });
    },
  );
});
