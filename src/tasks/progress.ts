import type { WorkDone } from "../duckdb/meter.js";
import { countText, secondsText, sizeText } from "../util/amounts.js";

/** The five steps of a write. */
export type Phase = "bind" | "prune" | "probe" | "apply" | "commit";

/** Reported as each step of a write begins, as its tasks end, and every second or so of long work. */
export interface Progress {
  readonly phase: Phase;
  /** From 1. It rises with each lost race. */
  readonly attempt: number;
  /** On a cluster, and in a compaction. */
  readonly tasks?: { readonly done: number; readonly total: number };
  /** Once a step has run for a second, if its size is known. */
  readonly work?: WorkDone;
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
  probe: "reading the table",
  apply: "writing files",
  commit: "publishing",
};

function workText({ unit, done, total, secondsLeft }: WorkDone): string {
  const amounts =
    unit === "bytes"
      ? `${sizeText(done)} of ${sizeText(total)}`
      : `${countText(done)} of ${countText(total, unit === "rows" ? "row" : "file")}`;
  return done < total ? `${amounts}, about ${secondsText(secondsLeft)} left` : amounts;
}

/** For people. */
export function progressText({ phase, attempt, tasks, work }: Progress): string {
  const more = [
    attempt > 1 && `attempt ${attempt}`,
    work ? workText(work) : tasks && `${tasks.done} of ${tasks.total} tasks`,
  ];
  return [PHASE_WORK[phase], ...more.filter((part) => typeof part === "string")].join(", ");
}
