// Proposes a staged commit to Unity Catalog, and finds out what became of it.
import { type LakemergeError, messageOf } from "../../errors.js";
import { waitToRetry } from "../../storage/network.js";

export type ProposalReply =
  | { readonly status: "ratified" }
  /** Too many commits wait to be published. */
  | { readonly status: "backlog"; readonly reason: string; readonly error: LakemergeError }
  | { readonly status: "refused"; readonly reason: string; readonly error: LakemergeError }
  | { readonly status: "conflict" | "unclear"; readonly reason: string };

export interface Proposal {
  /** It may be sent again, since only one commit gets a version. A throw means that this try had no effect. */
  send(): Promise<ProposalReply>;
  /** Whose commit has the version. */
  winner(): Promise<"ours" | "another" | "none">;
  publish(): Promise<void>;
}

export type Verdict =
  { readonly status: "committed" | "lost" } | { readonly status: "unknown"; readonly reason: string };

const MAX_SENDS = 6;

/** Even a refusal is checked, since a gateway that tries again by itself turns a success into one. */
async function afterFailure(
  proposal: Proposal,
  first: Exclude<ProposalReply, { status: "ratified" }>,
): Promise<Verdict | { readonly error: unknown }> {
  let mayYetLand = false;
  for (let sends = 1, reply: ProposalReply = first; reply.status !== "ratified"; sends++) {
    const winner = await proposal.winner();
    if (winner !== "none") return { status: winner === "ours" ? "committed" : "lost" };
    // A conflict without a winner may come from a stale answer.
    mayYetLand ||= !("error" in reply);
    const isLast = reply.status === "refused" || sends === MAX_SENDS;
    if (isLast) return "error" in reply && !mayYetLand ? reply : { status: "unknown", reason: reply.reason };
    if (reply.status !== "backlog") await waitToRetry(sends);
    else {
      const failure = await proposal.publish().then(
        () => undefined,
        (error: unknown) => ({ error }),
      );
      if (failure) return mayYetLand ? { status: "unknown", reason: messageOf(failure.error) } : failure;
    }
    reply = await proposal.send();
  }
  return { status: "committed" };
}

/** A throw means that nothing was committed. */
export async function ratify(proposal: Proposal): Promise<Verdict> {
  const reply = await proposal.send();
  if (reply.status === "ratified") return { status: "committed" };
  const verdict = await afterFailure(proposal, reply).catch((error: unknown): Verdict => ({
    status: "unknown",
    reason: `${reply.reason}. Then: ${messageOf(error)}`,
  }));
  if ("error" in verdict) throw verdict.error;
  return verdict;
}
