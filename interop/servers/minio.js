import fs from "node:fs";
import path from "node:path";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { condaFile } from "../harness/conda.js";
import { freePort, startServer } from "./process.js";

const VERSION = "2025.01.20.14.49.07";

export const BUCKET = "lake";
export const REGION = "us-east-1";
export const ROOT_KEYS = { accessKeyId: "lakemerge-tests", secretAccessKey: "minio-secret-of-the-tests" };

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

/** From conda-forge, unless LAKEMERGE_MINIO names the program. */
function minioProgram() {
  return (
    process.env.LAKEMERGE_MINIO ||
    condaFile([`minio-server=${VERSION}`], "bin/minio", "Or set LAKEMERGE_MINIO to the program.")
  );
}

export function s3Client(endpoint) {
  return new S3Client({ endpoint, region: REGION, credentials: { ...ROOT_KEYS }, forcePathStyle: true });
}

/** With the bucket `BUCKET`. */
export async function startMinio(folder) {
  fs.mkdirSync(folder, { recursive: true });
  const address = `127.0.0.1:${await freePort()}`;
  const endpoint = `http://${address}`;
  const args = ["server", "--quiet", "--address", address, "--certs-dir", path.join(folder, "certs")];
  const stop = await startServer(minioProgram(), [...args, path.join(folder, "data")], {
    log: path.join(folder, "minio.log"),
    env: {
      PATH: process.env.PATH,
      HOME: folder,
      MINIO_ROOT_USER: ROOT_KEYS.accessKeyId,
      MINIO_ROOT_PASSWORD: ROOT_KEYS.secretAccessKey,
      MINIO_BROWSER: "off",
      // It would look for a newer release.
      MINIO_UPDATE: "off",
    },
    isReady: async () => (await fetch(`${endpoint}/minio/health/cluster`)).ok,
  });
  await s3Client(endpoint).send(new CreateBucketCommand({ Bucket: BUCKET }));
  return { endpoint, stop };
}
