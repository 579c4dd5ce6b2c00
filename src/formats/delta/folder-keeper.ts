// A log in which whoever creates a version's file has committed it.
import { claimVersion, type VersionClaim } from "../../storage/claim-version.js";
import type { Storage } from "../../storage/storage.js";
import { type Action, printActionLines } from "./actions.js";
import { commitLocation, listLog } from "./log-files.js";
import type { LogKeeper } from "./log-keeper.js";

async function isInHistory(storage: Storage, root: string, version: number): Promise<boolean> {
  // Clean-up deletes the oldest entries first, so while the one before stands, ours was never deleted.
  if (version > 0 && (await storage.stat(commitLocation(root, version - 1)))) return true;
  const { newest, checkpoints } = await listLog(storage, root);
  return newest === version || checkpoints.every((checkpoint) => checkpoint.version < version);
}

/** The claim to a version, but for what is to follow it. */
export function logEntryClaim(
  storage: Storage,
  root: string,
  version: number,
  actions: readonly Action[],
): Omit<VersionClaim, "afterCommit"> {
  return {
    location: commitLocation(root, version),
    bytes: printActionLines(actions),
    version,
    snapshotId: undefined,
    isInHistory: () => isInHistory(storage, root, version),
  };
}

export function folderKeeper(storage: Storage): LogKeeper {
  return {
    tail: () => Promise.resolve(undefined),
    publish: () => Promise.resolve(),
    refusalOf: () => undefined,
    async claim({ base, actions, follows, prepare, afterPublishing }) {
      // If the table was made anew or its log cleaned up, the next number can be free and yet not follow ours.
      if (!(await follows())) return { status: "lost" };
      return claimVersion(storage, async (files) => {
        await prepare(files);
        return {
          ...logEntryClaim(storage, base.root, base.version + 1, actions),
          afterCommit: afterPublishing,
        };
      });
    },
  };
}
