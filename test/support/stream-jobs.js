// A child process for the crash test: a stream that resumes from the table's offsets, a second writer, or a caretaker.
import { once } from "node:events";
import { connect, sql } from "../../dist/index.js";

process.on("disconnect", () => process.exit());

const [{ role, location, events, batchSize }] = await once(process, "message");
const lake = await connect({ threads: 1, memoryLimit: "256MB", tempDir: process.argv[2] });
const table = await lake.openTable(location);

if (role === "stream") {
  const offsets = await table.offsets("job");
  // From a little too early, as a consumer does whose own note lags.
  const replay = events.filter(({ p, o }) => o >= Number(offsets[p] ?? 0) - 3);
  const onBatch = ({ inserted, updated }) => process.send({ applied: inserted + updated });
  await table.upsertStream(replay, {
    key: ["id"],
    appId: "job",
    partition: "p",
    offset: "o",
    batchSize,
    partial: true,
    onBatch,
  });
  process.send({ isDone: true });
} else {
  for (let round = 1; ; round++) {
    let updated = 0;
    if (role === "writer")
      ({ updated } = await table.update({
        set: { touches: sql`coalesce(touches, 0) + 1`, name: "touched" },
        where: "id % 2 = 0",
      }));
    else await table.compact().then(() => table.vacuum({ retain: "0" }));
    process.send({ round, updated });
    await once(process, "message");
  }
}
