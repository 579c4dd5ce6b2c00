// Kafka's own broker, with a plain listener and one that takes TLS and SASL, and Apicurio's schema registry.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { copyJars, installOnce, run } from "../harness/install.js";
import { QUICK_JVM } from "./jvm.js";
import { freePort, startServer } from "./process.js";

export const KAFKA_USER = "mirror";
export const KAFKA_PASSWORD = "kafka-secret-of-the-tests";

const POM = fileURLToPath(new URL("../peers/kafka/pom.xml", import.meta.url));
const ENV = { PATH: process.env.PATH, LC_ALL: "C.UTF-8" };

/** Its subfolder `registry` has the registry. */
export function installKafka() {
  return installOnce("kafka", [fs.readFileSync(POM)], (folder) => {
    copyJars(POM, `-DoutputDirectory=${folder}`);
    const archive = fs.readdirSync(folder).find((name) => name.endsWith(".tar.gz"));
    fs.mkdirSync(path.join(folder, "registry"));
    run("tar", ["-xzf", path.join(folder, archive), "-C", path.join(folder, "registry")]);
  });
}

function secureListener(folder) {
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "ignore" });
  const store = path.join(folder, "store.pem");
  fs.writeFileSync(
    store,
    ["key.pem", "ca.pem"].map((name) => fs.readFileSync(path.join(folder, name))).join(""),
  );
  const modules = "org.apache.kafka.common.security";
  return {
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": store,
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    "listener.name.secure.plain.sasl.jaas.config": `${modules}.plain.PlainLoginModule required user_${KAFKA_USER}="${KAFKA_PASSWORD}";`,
    "listener.name.secure.scram-sha-512.sasl.jaas.config": `${modules}.scram.ScramLoginModule required;`,
  };
}

export async function startKafka(folder) {
  fs.mkdirSync(folder, { recursive: true });
  const [plain, secure, controller] = [await freePort(), await freePort(), await freePort()].map(
    (port) => `127.0.0.1:${port}`,
  );
  const listeners = `PLAINTEXT://${plain},SECURE://${secure}`;
  const settings = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.quorum.voters": `1@${controller}`,
    "controller.listener.names": "CONTROLLER",
    listeners: `${listeners},CONTROLLER://${controller}`,
    "advertised.listeners": listeners,
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
    "log.dirs": path.join(folder, "data"),
    "log.index.size.max.bytes": 65536,
    "log.cleaner.dedupe.buffer.size": 2 ** 22,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    // So that it need not wait long for its earlier self after a kill.
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
    ...secureListener(folder),
  };
  const [file, log] = [path.join(folder, "server.properties"), path.join(folder, "kafka.log")];
  fs.writeFileSync(
    file,
    Object.entries(settings)
      .map((pair) => `${pair.join("=")}\n`)
      .join(""),
  );
  const jars = installKafka();
  const java = ["-Xmx512m", ...QUICK_JVM, "-cp", path.join(jars, "*")];
  const scram = `SCRAM-SHA-512=[name=${KAFKA_USER},password=${KAFKA_PASSWORD}]`;
  const format = ["format", "--cluster-id", "bGFrZW1lcmdlLXRlc3RzIQ", "--config", file, "--add-scram", scram];
  execFileSync("java", [...java, "kafka.tools.StorageTool", ...format], { env: ENV, stdio: "pipe" });
  const start = () => {
    fs.rmSync(log, { force: true });
    const isReady = async () => fs.readFileSync(log, "utf8").includes("Kafka Server started");
    return startServer("java", [...java, "kafka.Kafka", file], { log, env: ENV, isReady });
  };
  let stop = await start();
  return {
    plain,
    secure,
    jars,
    certificate: path.join(folder, "ca.pem"),
    async restart() {
      await stop();
      stop = await start();
    },
    stop: () => stop(),
  };
}

/** Its `uri` has Confluent's API. */
export async function startRegistry(folder) {
  const home = path.join(installKafka(), "registry");
  const jar = fs.readdirSync(home).find((name) => name.endsWith("-runner.jar"));
  const port = await freePort();
  const uri = `http://127.0.0.1:${port}/apis/ccompat/v6`;
  const options = ["-Dquarkus.http.host=127.0.0.1", `-Dquarkus.http.port=${port}`];
  const stop = await startServer(
    "java",
    ["-Xmx384m", ...QUICK_JVM, ...options, "-jar", path.join(home, jar)],
    {
      cwd: folder,
      log: path.join(folder, "registry.log"),
      env: ENV,
      isReady: async () => (await fetch(`${uri}/subjects`)).ok,
    },
  );
  return { uri, stop };
}
