// `npm run bench:gpu`: the GPU's probe beside the index in memory and DuckDB's join. Each part can run alone, and
// `kernels` loads no DuckDB.
import { spawnSync } from "node:child_process";
import { readFlags, refuse } from "./support/flags.js";

const PARTS = ["kernels", "join", "batches"];
const flags = readFlags({
  only: { initial: PARTS.join(","), help: "The parts to run" },
  keys: {
    initial: 100_000_000,
    help: "Resident keys for kernels and join; they take 9 bytes each on the GPU, and 14 in memory",
  },
  batch: { initial: 1_000_000, help: "Keys in a batch" },
  software: { initial: false, help: "Use Mesa's software adapter, whose times say nothing of a GPU's" },
});
const parts = flags.only.split(",");
if (!parts.every((name) => PARTS.includes(name))) refuse(`--only takes some of ${PARTS.join(",")}.`);
if (flags.batch > Math.min(flags.keys, flags.rows)) refuse("--batch must be at most --keys and --rows.");
if (flags.software) {
  const { adapterEnvironment } = await import("../interop/gpu/adapter.js");
  const args = process.argv.slice(1).filter((word) => word !== "--software");
  const env = { ...process.env, ...adapterEnvironment() };
  process.exit(spawnSync(process.execPath, args, { env, stdio: "inherit" }).status ?? 1);
}
for (const name of parts) await (await import(`./gpu/${name}.js`)).measure(flags);
