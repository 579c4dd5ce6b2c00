// A restore takes back the `txn` versions that our users' writes set. Other engines' jobs keep theirs, as in Spark's RESTORE.
import { chunked, mapConcurrently } from "../../util/collections.js";
import { toBigInt } from "../../util/json.js";
import type { SetTransaction } from "./actions.js";
import { ENGINE_INFO } from "./commit-info.js";
import type { DeltaLog } from "./log.js";
import { commitInfoOf, type LogEntry, versionRange } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { isMark, NO_VERSION, prefixOf } from "./marks.js";

const ENTRIES_PER_BATCH = 64;

export interface TxnRewind {
  /** Each keeps its time, by which a table may let it expire. */
  readonly txns: readonly SetTransaction[];
  readonly unknown: readonly string[];
}

function txnIn({ transactions }: LogState, appId: string): SetTransaction {
  return transactions.get(appId) ?? { appId, version: NO_VERSION };
}

/** Newest first. Undefined stands for one that has been cleaned up. */
async function* undoneEntries(log: DeltaLog, versions: number[]): AsyncGenerator<LogEntry | undefined> {
  for (const batch of chunked(versions.toReversed(), ENTRIES_PER_BATCH))
    yield* await mapConcurrently(batch, (version) => log.entryUnlessGone(version));
}

export async function txnRewind(log: DeltaLog, state: LogState, past: LogState): Promise<TxnRewind> {
  const differs = ({ appId, version }: SetTransaction): boolean =>
    toBigInt(version) !== toBigInt(txnIn(state, appId).version);
  const moved = [...state.transactions.keys()].filter(
    (appId) => !isMark(appId) && differs(txnIn(past, appId)),
  );
  const earlier = new Map(moved.map((appId) => [appId, txnIn(past, appId)]));
  /** Those that, so far back, only we have set. */
  const ours = new Set(moved);
  let unknown: string[] = [];
  const undone = ours.size > 0 ? versionRange(past.version + 1, state.version) : [];
  for await (const entry of undoneEntries(log, undone)) {
    if (!entry) unknown = [...ours];
    if (!entry || ours.size === 0) break;
    if (commitInfoOf(entry).engineInfo === ENGINE_INFO) continue;
    for (const { txn } of entry.actions) if (txn && ours.delete(txn.appId)) earlier.set(txn.appId, txn);
  }
  return {
    txns: [...earlier.values()].filter((txn) => !unknown.includes(txn.appId) && differs(txn)),
    unknown,
  };
}

/** Spark's RESTORE leaves a stream's offsets as they are, and so past the rows. */
export async function hasStaleOffsets(log: DeltaLog, state: LogState, appId: string): Promise<boolean> {
  for (let { version } = state; version >= 0; version--) {
    const entry = await log.entryUnlessGone(version);
    if (!entry || entry.actions.some(({ txn }) => txn?.appId.startsWith(prefixOf(appId)))) break;
    const { operation, engineInfo } = commitInfoOf(entry);
    if (operation === "RESTORE" && engineInfo !== ENGINE_INFO) return true;
  }
  return false;
}
