/** Splits even a tiny statement into tasks and source parts. They pass through storage as on a cluster, and run in this process. */
export const SMALL_TASKS = { asCluster: { taskBytes: 2500, sourcePartRows: 3 } };

/** With `LAKEMERGE_AS_CLUSTER=1`, most suites write so. */
export const CHOSEN_TASKS = process.env.LAKEMERGE_AS_CLUSTER ? SMALL_TASKS : {};
