// Makes a cluster of a scheduler.
import { UnsupportedFeatureError } from "../errors.js";
import type { WriteLayout } from "../table/snapshot.js";
import type { ReportingServices } from "../tasks/tasks.js";
import { attemptTask, type WorkerServices } from "./attempt.js";
import type { Cluster, ClusterTuning, Scheduler } from "./cluster.js";
import { ClusterExecutor } from "./executor.js";
import { ClusterRewriter } from "./rewriter.js";
import { Staging } from "./staging.js";

export function inThisProcess(services: WorkerServices): Scheduler {
  return {
    async *run(ticket, tasks, signal) {
      for (let task = 0; task < tasks; task++) yield await attemptTask(services, ticket, task, signal);
    },
    check: () => Promise.resolve(),
    close: () => Promise.resolve(),
  };
}

export function clusterOf(scheduler: Scheduler, tuning: ClusterTuning, services: WorkerServices): Cluster {
  const schedulers = { executors: scheduler, driver: inThisProcess(services) };
  const stagingFor = ({ folder, dataKeyBytes }: WriteLayout, own: ReportingServices): Staging => {
    if (dataKeyBytes === undefined) return new Staging(folder, schedulers, own);
    throw new UnsupportedFeatureError(
      "A cluster (executor) is not supported on an encrypted table, since its tasks would put keys and rows in the table's folder",
    );
  };
  return {
    executor: (plan, own) => ClusterExecutor.start(plan, stagingFor(plan.write, own), tuning),
    rewriter: (plan, own) => new ClusterRewriter(plan, stagingFor(plan.write, own), tuning),
    check: (signal) => scheduler.check(signal),
    close: () => scheduler.close(),
  };
}
