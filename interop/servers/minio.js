import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { freePort, startServer } from "./process.js";

const VERSION = "2025.01.20.14.49.07";

export const BUCKET = "lake";
export const REGION = "us-east-1";
export const ROOT_KEYS = { accessKeyId: "lakemerge-tests", secretAccessKey: "minio-secret-of-the-tests" };

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

/** From conda-forge, unless LAKEMERGE_MINIO names the program. */
function minioProgram() {
  if (process.env.LAKEMERGE_MINIO) return process.env.LAKEMERGE_MINIO;
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache");
  const prefix = path.join(cache, "lakemerge", `minio-${VERSION}`);
  const program = path.join(prefix, "bin", "minio");
  if (fs.existsSync(program)) return program;
  try {
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"];
    execFileSync("micromamba", [...args, `minio-server=${VERSION}`], {
      stdio: ["ignore", "ignore", "inherit"],
    });
  } catch (cause) {
    throw new Error("Installing MinIO needs micromamba. Or set LAKEMERGE_MINIO to the program.", { cause });
  }
  return program;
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
