// What a format tells vacuum: which versions go, and which files go with them.
import { invalidOption } from "../errors.js";
import type { CommitOutcome } from "./change-set.js";
import { durationProperty } from "./properties.js";

export const ORPHAN_GRACE = "lakemerge.orphan-grace";

/** For how long a file that no version refers to may still be on its way into one. */
export function orphanGraceMs(properties: ReadonlyMap<string, string>): number {
  const ms = durationProperty(properties, ORPHAN_GRACE, "3d");
  if (ms >= 1000) return ms;
  throw invalidOption(`The table property ${ORPHAN_GRACE} must be at least "1s", or no write could commit`);
}

/** A version stays if either rule keeps it. */
export interface Retention {
  readonly nowMs: number;
  /** Keeps each version that was the newest at some time in this span. By default the table's own. */
  readonly retainMs: number | undefined;
  readonly versions: number;
  /** What the table's folders held a moment ago. */
  readonly stored: readonly StoredFile[];
}

export interface StoredFile {
  readonly location: string;
  readonly sizeBytes: number;
  readonly modifiedMs: number;
  /** When it may have come to this location, if storage keeps a file's time as it is moved or copied. */
  readonly arrivedMs?: number;
}

/** Of one state of the table. Locations are as its metadata spells them. */
export interface Inventory {
  /** What the kept versions refer to. */
  readonly needed: ReadonlySet<string>;
  /** What the others refer to, needed or not. */
  readonly expired: ReadonlySet<string>;
  /** Of the needed files, those that hold values beside the data files. */
  readonly sideFiles: readonly string[];
}

export interface OldMetadata {
  /** Oldest first, which is the order in which they must go. */
  readonly removable: readonly StoredFile[];
  /** Those that stay for now, and may hold the bounds of deleted rows. */
  readonly waiting: readonly StoredFile[];
  /** The like of those, which time alone does not free. The reason says what does. */
  readonly held: readonly { readonly files: readonly StoredFile[]; readonly reason: string }[];
  /** Whether another table keeps files in this folder, so that no file can be called an orphan. */
  readonly isShared: boolean;
}

export interface Expiry {
  readonly expiredVersions: number;
  /** Those before the newest. */
  readonly keptVersions: number;
  /** The branches and tags beside the main branch. */
  readonly refs: readonly string[];
  /** Those that are past their age, and go. */
  readonly expiredRefs?: readonly string[];
  /** Absent if there is nothing to record. Once it is committed, nobody can return to an expired version. */
  readonly commit: ((commitId: string) => Promise<CommitOutcome>) | undefined;
  /** Present if the table's files are for its catalog to delete: how that is known. */
  readonly leftToCatalog?: string;
  inventory(): Promise<Inventory>;
  /** Whether a writer of this format would put a file there. The path is relative to the table's folder. */
  mayBeOrphan(path: string): boolean;
  /** Whether it is one of those in which a reader finds the table's versions. `folders` are the table's own. */
  isVersionFile(location: string, folders: readonly string[]): boolean;
  /** The files that make the versions themselves. Unless it is a dry run, it writes what lets them go. */
  oldMetadata(stored: readonly StoredFile[], agedBeforeMs: number, isDryRun: boolean): Promise<OldMetadata>;
}
