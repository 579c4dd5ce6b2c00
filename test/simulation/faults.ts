// What goes wrong at each of a writer's storage calls.
import type { Storage } from "../../src/storage/storage.js";
import type { Random } from "./random.js";

export type Method = keyof Storage;

/** An unclear write is a `createIfAbsent` whose reply is lost. After a crash every call is an error. */
export type Fault = "error" | "crash" | "unclear, applied" | "unclear, not applied" | "unclear, applied late";

export type FaultProfile =
  | { readonly kind: "none" | "errors" | "lost replies" | "lost reply, then outage" }
  | { readonly kind: "crash"; readonly atCall: number };

export type FaultSource = (method: Method) => Fault | undefined;

const UNCLEAR = ["unclear, applied", "unclear, not applied", "unclear, applied late"] as const;

export function faultSource(profile: FaultProfile, random: Random): FaultSource {
  let calls = 0;
  let outageCalls = 0;
  let hasClaimed = false;
  return (method) => {
    const call = calls++;
    const isClaim = method === "createIfAbsent";
    hasClaimed ||= isClaim;
    switch (profile.kind) {
      case "none":
        return undefined;
      case "crash":
        return call === profile.atCall ? "crash" : undefined;
      case "errors":
        // An early error ends a write before it has met anyone.
        return random.chance(hasClaimed ? 0.15 : 0.03) ? "error" : undefined;
      case "lost replies":
        return isClaim && random.chance(0.7) ? random.pick(UNCLEAR) : undefined;
      case "lost reply, then outage":
        if (outageCalls-- > 0) return "error";
        if (!isClaim) return undefined;
        outageCalls = random.below(16);
        return random.pick(UNCLEAR);
    }
  };
}

/** Claims are slow so that races are lost, and now and then a writer stalls while the others finish. */
export function randomLatencyMs(method: Method, random: Random) {
  if (random.chance(0.005)) return 100 + random.below(400);
  return method === "createIfAbsent" ? 30 + random.below(60) : 1 + random.below(3);
}
