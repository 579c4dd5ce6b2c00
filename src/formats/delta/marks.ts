// What we keep in `txn` actions. Checkpoints carry them, and they conflict with no other engine's commit.
import { UnsupportedFeatureError } from "../../errors.js";
import type { Fingerprint, Fingerprints, Offsets, OffsetsUpdate } from "../../table/change-set.js";
import { toBigInt } from "../../util/json.js";
import type { Action, SetTransaction } from "./actions.js";

/** The part of a log's state that holds the marks. */
interface TxnState {
  readonly transactions: ReadonlyMap<string, SetTransaction>;
}

const OFFSET_PREFIX = "lakemerge.offset/";
const VACUUM_FLOOR = "lakemerge.vacuum-floor";
const SWEPT_UNTIL = "lakemerge.swept-until";
const TXN_RETENTION = "delta.setTransactionRetentionDuration";
/** An action cannot be taken back, so this stands for none, as it does in Spark. */
export const NO_VERSION = -1n;

/** As against the `appId` of a job. */
export function isMark(appId: string): boolean {
  return appId.startsWith(OFFSET_PREFIX) || appId === VACUUM_FLOOR || appId === SWEPT_UNTIL;
}

export function prefixOf(appId: string): string {
  return `${OFFSET_PREFIX}${encodeURIComponent(appId)}/`;
}

/** The topic, a slash and the partition follow it. The action's version is the digest. */
function fingerprintPrefixOf(appId: string): string {
  return `${OFFSET_PREFIX}${encodeURIComponent(appId)}#`;
}

export function offsetsIn({ transactions }: TxnState, appId: string): Offsets {
  const prefix = prefixOf(appId);
  const own = [...transactions.values()].filter(
    (txn) => txn.appId.startsWith(prefix) && toBigInt(txn.version) >= 0n,
  );
  return new Map(own.map((txn) => [txn.appId.slice(prefix.length), toBigInt(txn.version)]));
}

export function fingerprintsIn({ transactions }: TxnState, appId: string): Fingerprints {
  const prefix = fingerprintPrefixOf(appId);
  const found = new Map<string, Fingerprint>();
  for (const { appId: name, version, lastUpdated } of transactions.values()) {
    if (!name.startsWith(prefix) || toBigInt(version) < 0n) continue;
    const slash = name.indexOf("/", prefix.length);
    const partition = name.slice(slash + 1);
    // One from another commit than its offset is of an earlier event: an older release has moved the offset since.
    if (transactions.get(prefixOf(appId) + partition)?.lastUpdated !== lastUpdated) continue;
    const topic = decodeURIComponent(name.slice(prefix.length, slash));
    found.set(partition, { digest: Number(toBigInt(version)), topic: topic === "" ? undefined : topic });
  }
  return found;
}

/** Spark's checkpoints would forget an idle partition's offset, and a replay would then apply its events twice. */
export function refuseExpiringOffsets(properties: ReadonlyMap<string, string>): void {
  if (!properties.has(TXN_RETENTION)) return;
  throw new UnsupportedFeatureError(
    `A stream's offsets would expire, since the table has ${TXN_RETENTION}. Unset it`,
  );
}

export function offsetActions(
  { appId, offsets, fingerprints }: OffsetsUpdate,
  lastUpdated: number,
): Action[] {
  return [
    ...Array.from(offsets, ([partition, version]) => ({ appId: prefixOf(appId) + partition, version })),
    ...Array.from(fingerprints ?? [], ([partition, { digest, topic = "" }]) => ({
      appId: `${fingerprintPrefixOf(appId)}${encodeURIComponent(topic)}/${partition}`,
      version: digest,
    })),
  ].map((txn) => ({ txn: { ...txn, lastUpdated } }));
}

export function rewindingActions(state: TxnState, past: TxnState, lastUpdated: number): Action[] {
  return [...state.transactions.values()].flatMap(({ appId, version: now }) => {
    const version = toBigInt(past.transactions.get(appId)?.version ?? NO_VERSION);
    return appId.startsWith(OFFSET_PREFIX) && version !== toBigInt(now)
      ? [{ txn: { appId, version, lastUpdated } }]
      : [];
  });
}

/** The oldest version whose files our vacuum has kept. */
export function vacuumFloor({ transactions }: TxnState): number {
  return Number(toBigInt(transactions.get(VACUUM_FLOOR)?.version ?? 0));
}

/** Files that were removed before this time have been vacuumed, so their tombstones protect nothing. */
export function sweptUntilMs({ transactions }: TxnState): number {
  return Number(toBigInt(transactions.get(SWEPT_UNTIL)?.version ?? 0));
}

export function sweptUntilAction(version: number, lastUpdated: number): Action {
  return { txn: { appId: SWEPT_UNTIL, version, lastUpdated } };
}

export function floorAction(version: number, lastUpdated: number): Action {
  return { txn: { appId: VACUUM_FLOOR, version, lastUpdated } };
}
