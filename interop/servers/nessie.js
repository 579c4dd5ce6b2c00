// Project Nessie's own server, as an Iceberg REST catalog with its tables on MinIO. It signs its clients' requests.
import fs from "node:fs";
import path from "node:path";
import { condaFile } from "../harness/conda.js";
import { installOnce, run } from "../harness/install.js";
import { QUICK_JVM } from "./jvm.js";
import { BUCKET, REGION, ROOT_KEYS } from "./minio.js";
import { freePort, startServer } from "./process.js";

/** Later releases have no runnable jar on Maven Central. */
const ARTIFACT = "org.projectnessie.nessie:nessie-quarkus:0.99.0:jar:runner";

function installJar() {
  const folder = installOnce("nessie", [ARTIFACT], (own) => {
    const goal = ["org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy", `-Dartifact=${ARTIFACT}`];
    run("mvn", ["--batch-mode", "--quiet", ...goal, `-DoutputDirectory=${own}`], {
      MAVEN_OPTS: QUICK_JVM.join(" "),
    });
  });
  return path.join(folder, fs.readdirSync(folder)[0]);
}

export async function startNessie(folder, s3Endpoint) {
  fs.mkdirSync(folder, { recursive: true });
  const port = await freePort();
  const uri = `http://127.0.0.1:${port}/iceberg`;
  const s3 = "nessie.catalog.service.s3.default-options";
  const settings = {
    "quarkus.http.host": "127.0.0.1",
    "quarkus.http.port": port,
    "quarkus.management.host": "127.0.0.1",
    "quarkus.management.port": await freePort(),
    "quarkus.otel.sdk.disabled": true,
    "quarkus.log.level": "WARN",
    "nessie.version.store.type": "IN_MEMORY",
    "nessie.catalog.default-warehouse": "lake",
    "nessie.catalog.warehouses.lake.location": `s3://${BUCKET}/nessie`,
    [`${s3}.endpoint`]: s3Endpoint,
    [`${s3}.path-style-access`]: true,
    [`${s3}.region`]: REGION,
    [`${s3}.access-key`]: "urn:nessie-secret:quarkus:minio-keys",
    "minio-keys.name": ROOT_KEYS.accessKeyId,
    "minio-keys.secret": ROOT_KEYS.secretAccessKey,
  };
  const properties = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  // Spark's JDK may be 17, which is too old for it.
  const java = condaFile(["openjdk=21"], "bin/java", "Nessie needs Java 21.");
  const stop = await startServer(java, ["-Xmx768m", ...QUICK_JVM, ...properties, "-jar", installJar()], {
    cwd: folder,
    log: path.join(folder, "nessie.log"),
    env: {
      PATH: process.env.PATH,
      LC_ALL: "C.UTF-8",
      AWS_EC2_METADATA_DISABLED: "true",
      NO_GCE_CHECK: "true",
    },
    isReady: async () => (await fetch(`${uri}/v1/config`)).ok,
  });
  return { uri, stop };
}
