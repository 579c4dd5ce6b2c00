// Sends a commit to a catalog, and finds out what became of it.
import { messageOf } from "../../../errors.js";
import { waitToRetry } from "../../../storage/network.js";
import { isJsonObject } from "../../../table/json.js";
import type { SnapshotRecord, TableMetadata } from "../metadata.js";
import type { MetadataFile } from "../metadata-file.js";
import type { Proposal, Reply } from "./client.js";
import { showsChanges } from "./rest-updates.js";

export interface Attempt {
  readonly proposal: Proposal;
  readonly base: MetadataFile;
  readonly next: TableMetadata;
  readonly load: () => Promise<MetadataFile | undefined>;
}

export type Verdict =
  | { readonly status: "committed" }
  /** `idleReason` is the catalog's, if it refused though the table is as it was. */
  | { readonly status: "lost"; readonly idleReason?: string }
  | { readonly status: "unknown"; readonly reason: string };

/**
 * What a later version says of a commit. "overtaken": it is not there, and can no longer take effect.
 * "absent": it is not there, but a request that is still under way might yet put it there.
 */
type Evidence = "present" | "overtaken" | "absent" | "none";

const MAX_SENDS = 6;

function byLineage({ proposal, base }: Attempt, newest: MetadataFile): Evidence {
  const earlier = (newest.metadata.json["metadata-log"] ?? []).map((entry) =>
    isJsonObject(entry) ? entry["metadata-file"] : undefined,
  );
  if (proposal.path === undefined) return "none";
  if (newest.path === proposal.path || earlier.includes(proposal.path)) return "present";
  return earlier.includes(base.path) ? "overtaken" : "none";
}

/** Only one snapshot gets each sequence number. Where none has ours, ours may have come and expired. */
function bySnapshot(ours: SnapshotRecord, { snapshots, lastSequenceNumber }: TableMetadata): Evidence {
  if (snapshots.has(ours.id)) return "present";
  if (lastSequenceNumber < ours.sequenceNumber) return "absent";
  return [...snapshots.values()].some((other) => other.sequenceNumber === ours.sequenceNumber)
    ? "overtaken"
    : "none";
}

function evidenceIn(attempt: Attempt, newest: MetadataFile | undefined, wasUnclear: boolean): Evidence {
  const { base, next } = attempt;
  if (!newest || newest.metadata.json["table-uuid"] !== base.metadata.json["table-uuid"]) return "none";
  if (newest.digest === base.digest) return "absent";
  const lineage = byLineage(attempt, newest);
  if (lineage !== "none") return lineage;
  const ours = [...next.snapshots.values()].find(({ id }) => !base.metadata.snapshots.has(id));
  if (ours) return bySnapshot(ours, newest.metadata);
  // A change of metadata alone bears no id. After a plain refusal, the same change is another writer's.
  if (!wasUnclear) return "none";
  if (showsChanges(newest.metadata, base.metadata, next)) return "present";
  // Where only snapshots were added since, nobody has undone our change.
  return showsChanges(newest.metadata, next, base.metadata) ? "absent" : "none";
}

async function afterRefusal(
  attempt: Attempt,
  { reason, error }: Reply & { status: "refused" },
): Promise<Verdict> {
  // A gateway that tries again by itself turns a success into a conflict, and our files must then stay.
  const loaded = await attempt.load().then(
    (newest) => ({ newest }),
    (cause: unknown) => ({ cause }),
  );
  if ("cause" in loaded) {
    if (error) throw error;
    return { status: "unknown", reason: `${reason}. Then: ${messageOf(loaded.cause)}` };
  }
  if (evidenceIn(attempt, loaded.newest, false) === "present") return { status: "committed" };
  if (loaded.newest?.digest !== attempt.base.digest) return { status: "lost" };
  if (error) throw error;
  return { status: "lost", idleReason: reason };
}

/** Not finding our commit proves nothing while its request may be under way, so it is sent until one try is answered. */
async function afterUnclear(attempt: Attempt, first: Reply): Promise<Verdict> {
  for (let sends = 1, reply = first; reply.status !== "applied"; sends++) {
    const newest = await attempt.load();
    const evidence = evidenceIn(attempt, newest, true);
    if (evidence === "present") break;
    if (evidence === "overtaken") return { status: "lost" };
    const isBarred = reply.status === "refused" && !reply.error && newest?.digest !== attempt.base.digest;
    if (evidence === "absent" && isBarred) return { status: "lost" };
    if (evidence === "none" || sends === MAX_SENDS) return { status: "unknown", reason: reply.reason };
    await waitToRetry(sends);
    reply = await attempt.proposal.send();
  }
  return { status: "committed" };
}

/** A throw means that nothing was committed. */
export async function settle(attempt: Attempt): Promise<Verdict> {
  const reply = await attempt.proposal.send();
  if (reply.status === "applied") return { status: "committed" };
  if (reply.status === "refused") return afterRefusal(attempt, reply);
  return afterUnclear(attempt, reply).catch((error: unknown) => ({
    status: "unknown",
    reason: `${reply.reason}. Then: ${messageOf(error)}`,
  }));
}
