// What a mirror asks of PostgreSQL and of Kafka.
import { ConflictError } from "../errors.js";
import type { StreamHost } from "../streaming/store-target.js";
import type { Destination } from "./destination.js";
import type { Job } from "./job.js";
import type { MirrorStatus, MirrorWarning } from "./types.js";

/** A job as it runs. */
export interface MirrorContext {
  readonly host: StreamHost;
  readonly job: Job;
  readonly destination: Destination;
  readonly signal: AbortSignal;
  warn(warning: MirrorWarning): void;
  report(state: MirrorStatus["state"]): void;
}

/** It keeps its position in the tables alone, so that `follow` may be called again after any failure. */
export interface ChangeSource {
  /** The job's, given or by default. */
  readonly name: string;
  readonly slotBytes?: number;
  /** Commits the source's changes until the signal aborts or, with `once`, until it has caught up. */
  follow(): Promise<void>;
  /** What keeps the job from running. */
  check(): Promise<string[]>;
  /** The tables that differ from their source. */
  verify?(): Promise<string[]>;
  drop?(): Promise<void>;
  /** When the source committed the oldest change that the table may lack. */
  pendingSinceMs(source: string): number | undefined;
  /** Called once the job has failed for good. Returns what the user must still see to. */
  afterFailure?(): Promise<string | undefined>;
}

/** How many tables commit at once. Each waits for storage much of its time. */
export const CONCURRENT_TABLES = 4;

export function overtaken(table: string): ConflictError {
  return new ConflictError("TABLE_CHANGED", `Another writer has moved the mirror's position in ${table}`);
}
