/** The five steps of a write. */
export type Phase = "bind" | "prune" | "probe" | "apply" | "commit";

/** Reported as each step of a write begins, and as its tasks end. */
export interface Progress {
  readonly phase: Phase;
  /** From 1. It rises with each lost race. */
  readonly attempt: number;
  /** On a cluster, and in a compaction. */
  readonly tasks?: { readonly done: number; readonly total: number };
}

export type TaskProgress = NonNullable<Progress["tasks"]>;

/** Where work runs, and who hears of it. */
export interface TaskOptions {
  /** `"local"`, the default, or a Spark Connect address such as `"sc://host:15002"`, whose executors then do the work. */
  readonly executor?: string;
  readonly onProgress?: (progress: Progress) => void;
}

const PHASE_WORK: Readonly<Record<Phase, string>> = {
  bind: "reading the source",
  prune: "choosing files",
  probe: "matching rows",
  apply: "writing files",
  commit: "publishing",
};

/** For people. */
export function progressText({ phase, attempt, tasks }: Progress): string {
  const more = [attempt > 1 && `attempt ${attempt}`, tasks && `${tasks.done} of ${tasks.total} tasks`];
  return [`${phase}: ${PHASE_WORK[phase]}`, ...more.filter((part) => typeof part === "string")].join(", ");
}
