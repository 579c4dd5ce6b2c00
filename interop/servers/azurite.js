// Microsoft's emulator of Azure's blob service.
import fs from "node:fs";
import path from "node:path";
import { BlobServiceClient, StorageSharedKeyCredential } from "@azure/storage-blob";
import { installOnce, run } from "../harness/install.js";
import { BUCKET } from "./minio.js";
import { freePort, startServer } from "./process.js";

/** The last for Node 20. It is no dependency of ours, since it takes 120 MB. */
const PACKAGE = "azurite@3.35.0";

export const ACCOUNT = "tests";
export const ACCOUNT_KEY = btoa("azurite-secret-of-the-tests");

function installProgram() {
  const options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  const folder = installOnce("azurite", [PACKAGE], (own) =>
    run("npm", ["install", "--prefix", own, ...options, PACKAGE]),
  );
  return path.join(folder, "node_modules", ".bin", "azurite-blob");
}

export function azureContainer(endpoint) {
  const key = new StorageSharedKeyCredential(ACCOUNT, ACCOUNT_KEY);
  return new BlobServiceClient(endpoint, key, { retryOptions: { maxTries: 1 } }).getContainerClient(BUCKET);
}

/** With the container `BUCKET`. The account's name follows its `origin`. */
export async function startAzurite(folder) {
  fs.mkdirSync(folder, { recursive: true });
  const port = String(await freePort());
  const origin = `http://127.0.0.1:${port}`;
  const flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"];
  const stop = await startServer(
    process.execPath,
    [installProgram(), "--blobHost", "127.0.0.1", "--blobPort", port, ...flags],
    {
      cwd: folder,
      log: path.join(folder, "azurite.log"),
      env: { AZURITE_ACCOUNTS: `${ACCOUNT}:${ACCOUNT_KEY}` },
      isReady: async () => Boolean(await azureContainer(`${origin}/${ACCOUNT}`).createIfNotExists()),
    },
  );
  return { origin, stop };
}
