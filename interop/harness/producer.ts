// Kafka's own Java producer, so that the records and their compression are not the reading client's.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { QUICK_JVM } from "../servers/jvm.js";

const LAUNCHER = fileURLToPath(new URL("../peers/kafka/Produce.java", import.meta.url));

/** An object is sent as JSON. */
type Datum = Buffer | string | object | null;

export interface TestRecord {
  readonly key?: Datum;
  readonly value: Datum;
  readonly partition?: number;
}

function wordOf(datum: Datum): string {
  if (datum === null) return "-";
  return Buffer.from(
    Buffer.isBuffer(datum) || typeof datum === "string" ? datum : JSON.stringify(datum),
  ).toString("base64");
}

export function startProducer({ jars, plain }: { jars: string; plain: string }) {
  const child = spawn("java", ["-Xmx256m", ...QUICK_JVM, "-cp", join(jars, "*"), LAUNCHER, plain], {
    env: { PATH: process.env.PATH },
  });
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  let log = "";
  child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
  const run = async (...commands: string[][]) => {
    child.stdin.write(commands.map((words) => `${words.join("\t")}\n`).join(""));
    for (let left = commands.length; left > 0; left--)
      if ((await answers.next()).done) throw new Error(`The producer ended:\n${log}`);
  };
  return {
    run: (...words: string[]) => run(words),
    send: (topic: string, records: readonly TestRecord[]) =>
      run(
        ...records.map(({ key = null, value, partition = 0 }) => [
          "send",
          topic,
          String(partition),
          wordOf(key),
          wordOf(value),
        ]),
        ["flush"],
      ),
    stop: () => void child.kill("SIGKILL"),
  };
}
