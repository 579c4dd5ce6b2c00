// Who says which commit has each version: the log's folder, or a catalog.
import type { OwnedFiles } from "../../storage/owned-files.js";
import type { CommitOutcome } from "../../table/change-set.js";
import type { Action } from "./actions.js";
import type { LogTail } from "./log-files.js";
import type { LogState } from "./log-state.js";

export interface NextEntry {
  /** The state that it follows. */
  readonly base: LogState;
  readonly actions: readonly Action[];
  /** Whether the log's folder still ends with `base`, and may be written to. */
  readonly follows: () => Promise<boolean>;
  /** Writes the files that only this attempt refers to. */
  readonly prepare: (files: OwnedFiles) => Promise<void>;
  /** For once the entry is in the folder. The commit stands whatever becomes of it. */
  readonly afterPublishing: () => Promise<void>;
}

export type Maintenance = "compaction" | "vacuum" | "log clean-up";

export interface LogKeeper {
  /** As in `Snapshot`. */
  readonly name?: string;
  /** Undefined if the folder alone tells. */
  tail(): Promise<LogTail | undefined>;
  /** As `Snapshot.commit`. */
  claim(next: NextEntry): Promise<CommitOutcome>;
  /** Brings every commit into the folder. */
  publish(): Promise<void>;
  /** Undefined if it is allowed. */
  refusalOf(work: "write" | Maintenance): Error | undefined;
}
