// Unity Catalog's own server, with the catalog `main` on the local disk.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { copyJars, installOnce } from "../harness/install.js";
import { QUICK_JVM } from "./jvm.js";
import { freePort, startServer } from "./process.js";

const LAUNCHER = fileURLToPath(new URL("../peers/unity/UnityServer.java", import.meta.url));
const POM = path.join(LAUNCHER, "..", "pom.xml");

function installJars() {
  return installOnce("unity", [fs.readFileSync(POM)], (folder) =>
    copyJars(POM, `-DoutputDirectory=${folder}`),
  );
}

/** External tables may lie in its subfolder `external`. */
export async function startUnity(folder) {
  const [settings, external] = [path.join(folder, "etc", "conf"), path.join(folder, "external")];
  for (const made of [settings, external]) fs.mkdirSync(made, { recursive: true });
  const write = (name, lines) => fs.writeFileSync(path.join(settings, name), lines.join("\n"));
  write("server.properties", [
    "server.authorization=disable",
    "server.managed-table.enabled=true",
    `server.external-local-roots=${external}`,
    "aws.accessKey=unused",
    "aws.secretKey=unused",
    "aws.region=us-east-1",
  ]);
  write("hibernate.properties", [
    "hibernate.connection.driver_class=org.h2.Driver",
    "hibernate.connection.url=jdbc:h2:mem:unity;DB_CLOSE_DELAY=-1",
    "hibernate.hbm2ddl.auto=update",
  ]);
  const port = await freePort();
  const uri = `http://127.0.0.1:${port}`;
  const catalogs = `${uri}/api/2.1/unity-catalog/catalogs`;
  const args = ["-Xmx512m", ...QUICK_JVM, "-cp", path.join(installJars(), "*"), LAUNCHER, String(port)];
  const stop = await startServer("java", args, {
    cwd: folder,
    log: path.join(folder, "unity.log"),
    env: { PATH: process.env.PATH, LC_ALL: "C.UTF-8", AWS_EC2_METADATA_DISABLED: "true" },
    isReady: async () => (await fetch(catalogs)).ok,
  });
  const body = JSON.stringify({ name: "main", storage_root: `file://${path.join(folder, "managed")}` });
  const made = await fetch(catalogs, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  if (!made.ok) throw new Error(`Unity made no catalog: ${await made.text()}`);
  return { uri, stop };
}
