// A child process that makes the increments it is sent, each under its own txn version, and reports as it goes.
import { once } from "node:events";
import { connect } from "../../dist/index.js";

// It stays until its parent lets go, so that every planned kill finds it, and it never outlives the test.
process.on("disconnect", () => process.exit());

const [{ table, options, appId, steps }] = await once(process, "message");
const lake = await connect(options);
for (const { version, ids } of steps) {
  const { skipped, updated } = await lake.execute(
    `UPDATE ${table} SET v = v + 1 WHERE id IN (${ids.join()})`,
    {
      txn: { appId, version },
      onProgress: ({ phase }) => process.send({ version, phase }),
    },
  );
  process.send({ version, phase: "done", skipped, updated });
}
