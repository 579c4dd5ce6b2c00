// Debezium's own PostgreSQL connector, embedded in a JVM.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { QUICK_JVM } from "../servers/jvm.js";

export const LAUNCHER = fileURLToPath(new URL("../peers/debezium/Capture.java", import.meta.url));

function propertiesOf(name, uri, own) {
  const { hostname, port, username, password, pathname } = new URL(uri);
  return {
    name,
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "database.hostname": hostname,
    "database.port": port,
    "database.user": username,
    "database.password": password,
    "database.dbname": pathname.slice(1),
    "plugin.name": "pgoutput",
    "slot.name": name,
    "publication.name": name,
    "topic.prefix": name,
    "poll.interval.ms": 50,
    "errors.max.retries": 0,
    ...own,
  };
}

export function propertiesFile(folder, name, uri, own) {
  const file = path.join(folder, `${name}.properties`);
  const lines = Object.entries(propertiesOf(name, uri, own)).map((pair) => `${pair.join("=")}\n`);
  fs.writeFileSync(file, lines.join(""));
  return file;
}

function startJava(jars, launcher, args) {
  return spawn("java", ["-Xmx512m", ...QUICK_JVM, "-cp", path.join(jars, "*"), launcher, ...args], {
    env: { PATH: process.env.PATH, LC_ALL: "C.UTF-8", TZ: "UTC" },
    stdio: ["ignore", "pipe", "pipe"],
  });
}

/** Sends a database's changes to topics that start with `name`, and outlasts the server's restarts. Returns its stop. */
export function publishWithDebezium({ jars, folder, uri }, name, broker) {
  const file = propertiesFile(folder, name, uri, {
    "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
    "offset.storage.file.filename": path.join(folder, `${name}.offsets`),
    "offset.flush.interval.ms": 0,
    "errors.max.retries": -1,
    "retriable.restart.connector.wait.ms": 1000,
  });
  const child = startJava(jars, path.join(LAUNCHER, "..", "Publish.java"), [file, broker]);
  const ended = once(child, "close");
  child.stderr.pipe(fs.createWriteStream(path.join(folder, `${name}.log`)));
  return () => (child.kill("SIGKILL"), ended);
}

/**
 * @param {{ jars: string, folder: string, uri: string }} where
 * @param {Record<string, Record<string, string>>} connectors By name, the settings that differ from the defaults.
 */
export function startDebezium({ jars, folder, uri }, connectors) {
  const files = Object.entries(connectors).map(([name, own]) => propertiesFile(folder, name, uri, own));
  const child = startJava(jars, LAUNCHER, files);
  const [changes, ended, lines] = [new EventEmitter(), once(child, "close"), []];
  let [errors, hasEnded] = ["", false];
  child.stderr.on("data", (text) => (errors += text));
  child.once("close", () => ((hasEnded = true), changes.emit("change")));
  createInterface(child.stdout).on("line", (line) => (lines.push(line.split("\t")), changes.emit("change")));

  /** @type {(connector: string, form: string) => string[]} */
  const events = (connector, form) =>
    lines.flatMap(([name, own, json]) => (name === connector && own === form ? [json] : []));
  return {
    events,
    /** @param {string} text Waits until each connector has given, in all forms, an event that holds it. */
    async waitFor(text) {
      const hasIt = (name) => events(name, "bare flat").some((json) => json.includes(text));
      while (!Object.keys(connectors).every(hasIt)) {
        if (hasEnded) throw new Error(`Debezium ended:\n${errors.slice(-4000)}`);
        await once(changes, "change");
      }
    },
    stop: () => (child.kill("SIGKILL"), ended),
  };
}
