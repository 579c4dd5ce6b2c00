import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestProject } from "vitest/node";
import { setUpPeers } from "../harness/global-setup.js";
import { ACCOUNT_KEY } from "../servers/azurite.js";
import { startSparkCluster } from "../servers/spark-cluster.js";

declare module "vitest" {
  interface ProvidedContext {
    cluster: { folder: string; gates: string; port: number; address: string };
  }
}

export default async function setUp(project: TestProject) {
  // On the disk, since the workers' native code is unpacked here, and /dev/shm may be mounted noexec.
  const stopPeers = await setUpPeers(project, os.tmpdir(), { hasAllCatalogs: false });
  const { warehouse, installation, servers } = project.getProvidedContext();
  const [folder, gates] = [path.join(warehouse, "cluster"), path.join(warehouse, "gates")];
  fs.mkdirSync(gates);
  const { stop, ...cluster } = await startSparkCluster(folder, installation.python, {
    env: {
      NODE_OPTIONS: `--import ${new URL("worker-gate.js", import.meta.url).href}`,
      LAKEMERGE_GATES: gates,
      METADATA_SERVER_DETECTION: "none",
      AZURE_STORAGE_KEY: ACCOUNT_KEY,
      STORAGE_EMULATOR_HOST: servers.gcs,
    },
    settings: {
      "spark.speculation": true,
      "spark.speculation.quantile": 0.5,
      "spark.speculation.minTaskRuntime": "10s",
      "spark.speculation.efficiency.enabled": false,
      "spark.connect.progress.reportInterval": "500ms",
    },
  }).catch(async (error: unknown) => {
    await stopPeers();
    throw error;
  });
  project.provide("cluster", { ...cluster, folder, gates });
  return async () => {
    await stop();
    await stopPeers();
  };
}
