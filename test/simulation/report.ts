// Histories in words: for the tally of a run, and for whoever must understand a failure.
import { CommitUnknownError, LakemergeError } from "../../src/errors.js";
import type { Call, Commit, History } from "./history.js";

function outcomesOfCall(call: Call, { commits }: History) {
  const { result, error, firstSeen } = call;
  if (error instanceof CommitUnknownError)
    return [commits.includes(call) ? "unknown, committed" : "unknown, not committed"];
  if (!result) return [error instanceof LakemergeError ? `failed: ${error.code}` : "threw"];
  const isBatch = call.statement.text.startsWith("stream");
  if (result.skipped && isBatch) return ["a batch left to its twin"];
  if (result.skipped) return [result.attempts > 1 ? "skipped after a race" : "skipped at once"];
  const at = commits.indexOf(call);
  if (at < 0) return ["nothing to do"];
  const winners = commits.slice(firstSeen + 1, at);
  if (isBatch && winners.length > 0) return ["a batch overtaken"];
  if (result.resolution === "none") return ["unopposed"];
  const foreign = winners.filter(({ kind }) => kind !== "write");
  const firstNote = commits.find((commit) => commit.kind === "write" && commit.statement.addsColumn);
  return [
    result.resolution,
    ...(result.copied > 0 ? [`${result.resolution}, with copies`] : []),
    ...(call.statement.text.startsWith("overwrite") ? [`${result.resolution}, an overwrite`] : []),
    ...(result.attempts > 2 ? ["several retries"] : []),
    ...(firstNote && winners.includes(firstNote) ? ["overtaken by a stream's column"] : []),
    ...foreign.map(({ kind }) => `overtaken by ${kind}`),
  ];
}

export function outcomesOf(history: History) {
  return history.calls.flatMap((call) => [
    ...outcomesOfCall(call, history),
    ...(call.result?.filesLookedUp ? ["looked up in an index"] : []),
    ...(call.result?.bytesCopied ? ["spliced"] : []),
    ...[...new Set(call.faults)].map((fault) => `fault: ${fault}`),
  ]);
}

function describeCommit(commit: Commit) {
  if (commit.kind !== "write") return JSON.stringify(commit);
  const { statement, txn, onConflict, mode } = commit;
  return [
    "writer" in commit && `writer ${commit.writer}:`,
    statement.text,
    txn && `[txn ${txn.appId} ${txn.version}]`,
    mode === "copy-on-write" && `[${mode}]`,
    onConflict === "fail" && "[fail on conflict]",
  ]
    .filter(Boolean)
    .join(" ");
}

function describeCall(call: Call, history: History) {
  const { result, firstSeen, lastSeen, faults } = call;
  const counts =
    result && `+${result.inserted} ~${result.updated} -${result.deleted}, version ${result.version}`;
  const facts = [
    `ran from commit ${firstSeen} to ${lastSeen}`,
    ...outcomesOfCall(call, history),
    counts,
    ...faults,
  ];
  return `  ${describeCommit(call)}\n    ${facts.filter(Boolean).join("; ")}`;
}

export function describeHistory(history: History) {
  return [
    `Seed ${history.plan.seed}, ${JSON.stringify(history.plan.layout)}`,
    "Commits:",
    ...history.commits.map((commit, index) => `  ${index}. ${describeCommit(commit)}`),
    "Calls:",
    ...history.calls.map((call) => describeCall(call, history)),
  ].join("\n");
}

export class Tally extends Map<string, number> {
  add(history: History) {
    for (const outcome of outcomesOf(history)) this.set(outcome, (this.get(outcome) ?? 0) + 1);
  }

  override toString() {
    return [...this.keys()]
      .sort()
      .map((outcome) => `${String(this.get(outcome)).padStart(8)}  ${outcome}`)
      .join("\n");
  }
}
