// Streams a file of events into a table. A batch's time runs from the commit before it, and so includes the upkeep.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { workerJob } from "../support/measure.js";
import { withLake } from "../support/tables.js";

const { location, lines, batchSize } = workerJob();
const samples = [];
await withLake(async (lake) => {
  const table = await lake.openTable(location);
  let last = performance.now();
  await table.upsertStream(createInterface({ input: createReadStream(lines) })[Symbol.asyncIterator](), {
    key: ["id"],
    appId: "soak",
    offset: "position",
    batchSize,
    batchTime: "1h",
    retainVersions: 100,
    onBatch() {
      const now = performance.now();
      const { rss, heapTotal, arrayBuffers } = process.memoryUsage();
      samples.push({ ms: now - last, rssBytes: rss, heapBytes: heapTotal, bufferBytes: arrayBuffers });
      last = now;
    },
  });
});
process.send(samples);
