// What the calls that read take.
import type { CommitMark } from "../../changes/feed.js";
import type { ChangeType } from "../../table/feed.js";
import type { Progress } from "../../tasks/progress.js";
import type { Duration } from "../../util/durations.js";
import type { Row, SqlOptions, SqlText, Version } from "./values.js";
import type { WriteOptions } from "./writing.js";

/** What `lake.query` takes. */
export interface QueryOptions extends SqlOptions {
  /** For EXPLAIN of a write: the `device` that the write would be given. */
  readonly device?: WriteOptions["device"];
}

/** Which state of a table `table.describe` describes. By default the newest. */
export interface DescribeOptions {
  readonly version?: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which commits `table.history` lists. */
export interface HistoryOptions {
  /** Only this many of the newest. */
  readonly limit?: number;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which rows and columns `table.scan` streams. */
export interface ScanOptions extends SqlOptions {
  readonly where?: SqlText;
  readonly columns?: readonly string[];
  readonly version?: Version;
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
}

/** Which commits `table.changes` reads. */
export interface ChangesOptions {
  /** The first commit. A moment means the first commit at or after it. */
  readonly from: Version;
  /** The last commit, which also gives the rows their schema. By default the newest. */
  readonly to?: Version;
  /** Pairs updates where rows have no ids. By default the table's identifier fields. */
  readonly key?: readonly string[];
  readonly columns?: readonly string[];
  /** Iceberg: a branch other than `main`. */
  readonly branch?: string;
  /** Waits for new commits, until `to`, the signal or the closing of the lake. */
  readonly follow?: boolean;
  /** How often `follow` looks for them. By default `"1s"`. */
  readonly pollInterval?: Duration;
  /** Awaited once a commit's last row has been consumed, also if it has none. */
  readonly onCommit?: (commit: CommitMark) => unknown;
  readonly signal?: AbortSignal;
}

/** A row of the change feed. */
export type Change<T extends object = Row> = T & {
  _change_type: ChangeType;
  _commit_version: number;
  _commit_timestamp: string;
};

/** Which version `table.verify` reads. */
export interface VerifyOptions extends DescribeOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
}
