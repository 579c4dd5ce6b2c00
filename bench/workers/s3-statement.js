// Times a workload on a table behind the slow proxy, from opening it to the commit, each time with an empty cache.
import { connect } from "lakemerge";
import { medianRun, timed, workerJob } from "../support/measure.js";
import { restoreS3Table } from "../support/s3-tables.js";
import { withLake } from "../support/tables.js";
import { WORKLOADS } from "../workloads.js";

const { name, table, endpoint, source, runs } = workerJob();
const workload = WORKLOADS[name];
const measured = [];
for (let run = 0; run < runs; run++) {
  await restoreS3Table(table);
  if (workload.prepare)
    await withLake(async (lake) => workload.prepare(await lake.openTable(table.location)));
  const lake = await connect({ s3: { endpoint }, memoryLimit: workload.memoryLimit });
  const marks = [{ phase: "open", ms: Date.now() }];
  const onProgress = ({ phase }) => marks.push({ phase, ms: Date.now() });
  const { ms } = await timed(async () =>
    workload.run(await lake.openTable(table.location), source, { onProgress }),
  );
  measured.push({ ms, marks, endMs: Date.now() });
  await lake.close();
}
process.send({ ...medianRun(measured), firstMs: measured[0].ms });
