// What a format tells of its commits, from which the change feed is made.
import { ConflictError, InvalidInputError } from "../errors.js";
import type { DataFile } from "./files.js";
import type { ReadLayout, VersionSelector } from "./snapshot.js";

// The columns that a change feed has beside the table's.
export const CHANGE_TYPE = "_change_type";
export const COMMIT_VERSION = "_commit_version";
export const COMMIT_TIMESTAMP = "_commit_timestamp";
export const FEED_COLUMNS = [CHANGE_TYPE, COMMIT_VERSION, COMMIT_TIMESTAMP];

/** What happened to a row of the change feed. */
export type ChangeType = "insert" | "delete" | "update_preimage" | "update_postimage";

/** One data file on both sides of a commit. A side on which it is not live is undefined. */
export interface FileChange {
  readonly before: DataFile | undefined;
  readonly after: DataFile | undefined;
}

export type CommitContent =
  /** Change files, whose rows carry their `CHANGE_TYPE`. */
  | { readonly kind: "recorded"; readonly files: readonly DataFile[] }
  | {
      readonly kind: "derived";
      readonly files: readonly FileChange[];
      /** False if the format promises that the rows which left are deletes, and those which came inserts. */
      readonly mayMoveRows: boolean;
    };

export const NO_CHANGES: CommitContent = { kind: "recorded", files: [] };

export interface FeedCommit {
  readonly version: number;
  readonly snapshotId: bigint | undefined;
  readonly timestampMs: number;
  readonly content: CommitContent;
}

/** Commits in a row, and the one layout in which all their files are read: that of the last. */
export interface Stretch {
  readonly layout: ReadLayout;
  readonly key: readonly string[];
  readonly commits: AsyncIterable<FeedCommit>;
}

/** A table's history at one moment. What has expired is an error, and is never left out. */
export interface Timeline {
  readonly newest: number;
  /** The version with which a feed starts. For a time after the newest commit it is `newest + 1`. */
  firstFrom(from: VersionSelector): Promise<number>;
  /** The version with which a feed ends. For a time before the oldest commit it is -1. */
  lastUpTo(to: VersionSelector): Promise<number>;
  /** Both ends are inclusive, and `last` is at most `newest`. With `first` above it there are no commits. */
  stretch(first: number, last: number): Promise<Stretch>;
}

/** One reader's hold on a table's history. */
export interface ChangeLog {
  /** Fails unless the table carries on the history that the last call saw. */
  timeline(): Promise<Timeline>;
}

export function expired(location: string, what: string, reason: string): InvalidInputError {
  return new InvalidInputError(
    "VERSION_EXPIRED",
    `The changes of ${location} ${what} have expired: ${reason}`,
  );
}

export function replaced(location: string): ConflictError {
  return new ConflictError("TABLE_REPLACED", `${location} was replaced while its changes were being read`);
}

export function rolledBack(location: string, version: number): ConflictError {
  return new ConflictError(
    "TABLE_CHANGED",
    `Version ${version} is no longer in the history of ${location}, so no feed carries on from it`,
  );
}
