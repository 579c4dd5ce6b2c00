import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { installPeers } from "../../interop/harness/install.js";
import { startSparkCluster } from "../../interop/servers/spark-cluster.js";

/** `work` gets the address, and a function for the peak memory of each worker process since its last call. */
export async function withCluster(folder, workers, work) {
  const peaks = path.join(folder, `peaks-${workers}`);
  writeFileSync(peaks, "");
  const env = {
    NODE_OPTIONS: `--import ${new URL("note-peak.js", import.meta.url).href}`,
    LAKEMERGE_PEAKS: peaks,
  };
  const { address, stop } = await startSparkCluster(
    path.join(folder, `spark-${workers}`),
    installPeers().python,
    { workers, env },
  );
  const takePeaks = () => {
    const lines = readFileSync(peaks, "utf8").split("\n").filter(Boolean);
    writeFileSync(peaks, "");
    return lines.map(Number);
  };
  try {
    return await work(address, takePeaks);
  } finally {
    await stop();
  }
}
