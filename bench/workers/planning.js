// Two upserts in a new process. The first one's time starts before the table is opened, and each ends at its probe.
import { peakRssBytes, workerJob } from "../support/measure.js";
import { withLake } from "../support/tables.js";

const { location, sources } = workerJob();
const [times, results] = [[], []];
await withLake(async (lake) => {
  let table;
  for (const [turn, source] of sources.entries()) {
    const start = performance.now();
    const onProgress = ({ phase }) => void (phase === "probe" && (times[turn] ??= performance.now() - start));
    table ??= await lake.openTable(location);
    const { updated, filesScanned } = await table.upsert(source, { key: ["id"], onProgress });
    results.push({ updated, filesScanned });
  }
});
process.send({ coldMs: times[0], warmMs: times[1], results, peakRssBytes: peakRssBytes() });
