import fs from "node:fs";
import path from "node:path";
import type { TestProject } from "vitest/node";
import { scratchRoot } from "../../test/support/scratch-root.js";
import { startAzurite } from "../servers/azurite.js";
import { startFakeGcs } from "../servers/fake-gcs.js";
import { startMinio } from "../servers/minio.js";
import { startNessie } from "../servers/nessie.js";
import { startPostgres } from "../servers/postgres.js";
import { startRestCatalog } from "../servers/rest-catalog.js";
import { startUnity } from "../servers/unity.js";
import { installPeers } from "./install.js";

declare module "vitest" {
  interface ProvidedContext {
    installation: { python: string; jars: string; restJars: string; debeziumJars: string };
    warehouse: string;
    servers: {
      s3: string;
      azure: string;
      gcs: string;
      rest: string;
      postgres: string;
      unity: string;
      nessie: string;
    };
  }
}

/** Returns a function that stops the servers and removes the warehouse, which is made in `root`. */
export async function setUpPeers(
  project: TestProject,
  root: string,
  { hasAllCatalogs = true } = {},
): Promise<() => Promise<void>> {
  const installation = installPeers();
  project.provide("installation", installation);
  const warehouse = fs.realpathSync(fs.mkdtempSync(path.join(root, "lakemerge-interop-")));
  project.provide("warehouse", warehouse);
  const minio = await startMinio(path.join(warehouse, "minio"));
  const [rest, postgres, azure, gcs, unity, nessie] = await Promise.all([
    startRestCatalog(path.join(warehouse, "rest"), installation.restJars, minio.endpoint),
    startPostgres({ settings: ["max_replication_slots=40", "max_wal_senders=40"] }),
    startAzurite(path.join(warehouse, "azurite")),
    startFakeGcs(path.join(warehouse, "gcs")),
    hasAllCatalogs ? startUnity(path.join(warehouse, "unity")) : undefined,
    hasAllCatalogs ? startNessie(path.join(warehouse, "nessie"), minio.endpoint) : undefined,
  ]);
  project.provide("servers", {
    s3: minio.endpoint,
    azure: azure.origin,
    gcs: gcs.endpoint,
    rest: rest.uri,
    postgres: postgres.uri,
    unity: unity?.uri ?? "",
    nessie: nessie?.uri ?? "",
  });
  return async () => {
    await Promise.all([minio, rest, postgres, azure, gcs, unity, nessie].map((server) => server?.stop()));
    if (process.env.LAKEMERGE_KEEP_TABLES) console.log(`The tables and peers.log are in ${warehouse}`);
    else fs.rmSync(warehouse, { recursive: true, force: true, maxRetries: 5 });
  };
}

export default (project: TestProject) => setUpPeers(project, scratchRoot());
