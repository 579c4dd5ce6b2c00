// What must hold of every history.
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { CommitUnknownError, ConflictError, InvalidInputError, StorageError } from "../../src/errors.js";
import { isContentFile, type RawVersion, readRawVersions, usedLocations } from "../support/raw-metadata.js";
import { readStoredVersions } from "../support/stored-rows.js";
import { checkFeeds, checkRowIds } from "./change-checks.js";
import type { Call, Commit, History } from "./history.js";
import { describeRows, type Row, VACUUM } from "./model.js";
import { MAX_RETRIES, MERGE_VECTORS, type PlannedWrite } from "./plan.js";
import { demand } from "./rules.js";
import { filesUnder, type World } from "./world.js";

interface State {
  readonly rows: readonly Row[];
  readonly txns: ReadonlyMap<string, bigint>;
  readonly properties: ReadonlySet<string>;
  readonly hasNewColumn?: boolean;
}

function hasSeen({ txns }: State, { txn }: PlannedWrite) {
  return txn !== undefined && (txns.get(txn.appId) ?? -1n) >= txn.version;
}

/** The model's state after each commit. */
function replaySerially(commits: readonly Commit[]) {
  const states: State[] = [];
  let state: State = { rows: [], txns: new Map(), properties: new Set() };
  for (const commit of commits) {
    if (commit.kind === "write") {
      demand("exactly once", !hasSeen(state, commit), `commit ${states.length} repeats a txn`);
      const { txn, statement } = commit;
      const txns = txn ? new Map(state.txns).set(txn.appId, txn.version) : state.txns;
      const hasNewColumn = state.hasNewColumn || statement.addsColumn;
      state = { ...state, txns, hasNewColumn, rows: statement.apply(state.rows).rows };
    } else if (commit.kind === "column") {
      state = { ...state, hasNewColumn: true };
    } else if (commit.kind === "restore") {
      state = { ...state, rows: states.at(-1 - commit.stepsBack)!.rows };
    } else if (commit.kind === "property") {
      state = { ...state, properties: new Set(state.properties).add(commit.key) };
    }
    states.push(state);
  }
  return states;
}

/** The first request and its four repeats all went unanswered, and none had landed: any may yet. */
function neverHeardBack({ error, faults }: Pick<Call, "error" | "faults">) {
  const unanswered = faults.filter(
    (fault) => fault === "unclear, not applied" || fault === "unclear, applied late",
  );
  return error instanceof CommitUnknownError && unanswered.length >= 5;
}

function checkFiles({ root, calls, vacuumed }: History, versions: readonly RawVersion[]) {
  versions.forEach(({ files, vectors }, commit) => {
    for (const names of [files.map((file) => file.location), vectors.map((vector) => vector.dataFile)])
      demand(
        "one live vector",
        new Set(names).size === names.length,
        `commit ${commit} lists ${names.join()}`,
      );
    for (const { dataFile } of vectors) {
      const isLive = files.some(({ location }) => location === dataFile);
      demand("one live vector", isLive, `commit ${commit} keeps a vector for the removed ${dataFile}`);
    }
  });
  const used = usedLocations(versions);
  for (const location of used) demand("no missing file", existsSync(location), location);
  for (const { location, newest } of vacuumed)
    demand(
      "no missing file",
      !usedLocations(versions.slice(newest).map((own) => ({ ...own, changeFiles: [] }))).has(location),
      `vacuum took ${location}`,
    );

  // Only a crash, an error or an unknown outcome keeps a writer from cleaning up.
  if (
    calls.some(({ faults }) => faults.includes("crash") || faults.includes("error")) ||
    calls.some(neverHeardBack)
  )
    return;
  for (const location of filesUnder(root).filter(isContentFile))
    demand("no stray file", used.has(location), location);
}

function isJustified({ error, faults, onConflict, firstSeen, lastSeen }: Call, states: readonly State[]) {
  if (error instanceof StorageError || error instanceof CommitUnknownError)
    return faults.includes("error") || faults.includes("crash") || neverHeardBack({ error, faults });
  if (error instanceof InvalidInputError)
    return error.code === "MISSING_COLUMN" && states[lastSeen]!.hasNewColumn;
  if (!(error instanceof ConflictError) || lastSeen === firstSeen) return false;
  const { properties } = states[lastSeen]!;
  if (error.code === "VECTOR_CONFLICT") return properties.has(MERGE_VECTORS);
  if (error.code === "RETRIES_EXHAUSTED") return properties.has(MAX_RETRIES);
  return onConflict === "fail" && error.code !== "TABLE_REPLACED";
}

/** A vacuum starts again if another takes files from under it. It then also expires what was committed meanwhile. */
function mayCommitAgain(call: Call, { vacuumed }: History) {
  return (
    call.statement === VACUUM &&
    vacuumed.some(({ by, newest }) => by !== call && call.firstSeen <= newest && newest <= call.lastSeen)
  );
}

function checkCall(call: Call, history: History, states: readonly State[], versions: readonly RawVersion[]) {
  const { result, error, statement, firstSeen, lastSeen } = call;
  const who = `writer ${call.writer}`;
  const at = history.commits.lastIndexOf(call);
  demand(
    "exactly once",
    at === history.commits.indexOf(call) || mayCommitAgain(call, history),
    `${who} committed twice`,
  );
  if (!result) {
    demand(
      "failure commits nothing",
      at < 0 || error instanceof CommitUnknownError || statement.outlastsCommit,
      `${who} made commit ${at}`,
    );
    demand("failure has a cause", isJustified(call, states), `${who}: ${(error as Error).stack}`);
    return;
  }

  const counts = { inserted: result.inserted, updated: result.updated, deleted: result.deleted };
  if (at >= 0) {
    const isReported = !result.skipped && at <= lastSeen && result.version === versions[at]!.number;
    demand("exactly once", isReported, `${who} made commit ${at}, and was told otherwise`);
    const expected = statement.apply(states[at - 1]!.rows).counts;
    demand(
      "serial counts",
      isDeepStrictEqual(counts, expected),
      `${who} should count ${JSON.stringify(expected)}`,
    );
    return;
  }

  // Success without a commit is right only if, at some moment of the call, there was nothing to do.
  const isZero = (given: typeof counts) => given.inserted + given.updated + given.deleted === 0;
  const hadNothingToDo = (state: State) =>
    result.skipped ? hasSeen(state, call) : !call.txn && isZero(statement.apply(state.rows).counts);
  const isExplained = states.some(
    (state, commit) =>
      firstSeen <= commit &&
      commit <= lastSeen &&
      versions[commit]!.number === result.version &&
      hadNothingToDo(state),
  );
  demand("exactly once", isZero(counts) && isExplained, `${who} was acknowledged, and committed nothing`);
}

export async function checkHistory(world: World, history: History) {
  const { plan, root, commits, calls } = history;
  const versions = readRawVersions(plan.layout.format, root);
  demand("exactly once", versions.length === commits.length, `the table has ${versions.length} commits`);
  checkFiles(history, versions);
  const states = replaySerially(commits);
  const stored = await readStoredVersions(
    (text) => world.engine.withSession((session) => session.rows(text)),
    versions,
  );
  stored.forEach(({ rows }, commit) => {
    const [found, expected] = [rows, states[commit]!.rows].map(describeRows);
    demand("serial rows", found === expected, `commit ${commit}\n  holds ${found}\n  model ${expected}`);
  });
  if (history.finalRows)
    demand(
      "serial rows",
      describeRows(history.finalRows) === describeRows(states.at(-1)!.rows),
      "after the vacuums",
    );
  for (const call of calls) checkCall(call, history, states, versions);
  if (plan.layout.tracksRows) checkRowIds(history, stored);
  await checkFeeds(world, history, stored);
}
