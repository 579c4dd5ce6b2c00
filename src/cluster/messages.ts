// What the driver and its workers tell each other. A job is one step of a statement, and has many tasks.
import type { CloudOptions } from "../storage/object-store/access.js";
import type { Positions } from "../table/positions.js";
import type { ApplyOutput, ContestedRow } from "../tasks/executor.js";
import type { Plan } from "../tasks/plan.js";
import type { RewriteGroup, RewritePlan, RewriteResult } from "../tasks/rewrite-task.js";
import type { ProbeResult } from "../tasks/tasks.js";
import type { SharedColumn, SharedFile, SharedRows } from "./shared-tables.js";
import type { ShippedFile } from "./shipped-files.js";

/** All that passes through the scheduler, whose logs may show it. The rest is in storage. */
export interface JobTicket {
  /** Of the job's file. Once that is gone, its workers give up. */
  readonly location: string;
  /** Of its bytes, which hold SQL for workers to run. */
  readonly digest: string;
  readonly clouds: CloudOptions | undefined;
}

export interface ShippedError {
  readonly name: string;
  readonly code: string;
  readonly message: string;
}

/** How an attempt at a task ended. The scheduler passes on one for each task. */
export type TaskOutcome = { readonly task: number } & (
  { readonly result: string } | { readonly error: ShippedError }
);

export interface ResultFile<Result = unknown> {
  readonly result: Result;
  /** To be deleted if the attempt does not count. */
  readonly written: readonly string[];
}

export interface StatementJob {
  /** Its source's query is left empty. */
  readonly plan: Plan;
  /** The source's columns that the step reads. */
  readonly sourceColumns: readonly SharedColumn[];
  /** What subqueries read, by name. */
  readonly relations: ReadonlyMap<string, SharedRows>;
  readonly feeds: boolean;
}

export interface ProbeTask {
  readonly files: readonly ShippedFile[];
  /** Ids. A file that is in neither list may match, and no more. */
  readonly unmatchable: readonly number[];
  readonly takeable: readonly number[];
  readonly source: readonly SharedFile[];
}

export interface ApplyTask {
  readonly files: readonly (ShippedFile & {
    readonly hits: Positions;
    readonly updated: Positions;
    /** Only in copy-on-write. */
    readonly gone?: Positions;
  })[];
  readonly touches: readonly { readonly file: SharedFile; readonly ids: readonly number[] }[];
  readonly source: readonly SharedFile[];
}

export interface InsertTask {
  readonly source: readonly SharedFile[];
  /** The rows to insert, by their `SOURCE_POSITION`. */
  readonly positions: Positions;
  readonly identityMarks: ReadonlyMap<number, bigint>;
}

export interface ApplyResult extends ApplyOutput {
  readonly bytesRead: number;
}

/** By kind of job: what all its tasks share, one task, and its result. */
export interface Jobs {
  probe: {
    shared: StatementJob;
    task: ProbeTask;
    result: ProbeResult & { readonly contested?: ContestedRow; readonly touches?: SharedFile };
  };
  apply: { shared: StatementJob; task: ApplyTask | InsertTask; result: ApplyResult };
  rewrite: {
    shared: RewritePlan;
    task: { readonly groups: readonly RewriteGroup<ShippedFile>[] };
    result: { readonly groups: readonly RewriteResult[]; readonly moves: SharedFile };
  };
}

export interface Job<Kind extends keyof Jobs> {
  readonly kind: Kind;
  readonly shared: Jobs[Kind]["shared"];
  /** For the files that outlive the job, but not the statement. */
  readonly stagingFolder: string;
}

export type AnyJob = Job<"probe"> | Job<"apply"> | Job<"rewrite">;

export function taskLocation(job: Pick<JobTicket, "location">, task: number): string {
  return `${job.location}-task-${task}`;
}

export function resultPrefix(job: Pick<JobTicket, "location">): string {
  return `${job.location}-result-`;
}
