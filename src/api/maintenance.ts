// What the calls that maintain a table share.
import { OwnedFiles } from "../storage/owned-files.js";
import type { Committer } from "../merge/commit-loop.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { Services } from "./runner.js";

export function committerFor(
  { ambient, writerGroup, storage }: Services,
  store: TableStore,
  base: Snapshot,
  signal: AbortSignal | undefined,
): Committer {
  return {
    store,
    base,
    signal,
    ambient,
    writerGroup,
    owned: new OwnedFiles(storage),
    startedMs: ambient.nowMs(),
  };
}
