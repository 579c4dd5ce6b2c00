// A server as a child process on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const START_TIMEOUT_MS = 120_000;
/** A longer turn is another server's install, which blocks this process, and says nothing of this one. */
const LONGEST_TURN_MS = 5000;

export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function freePort() {
  const server = net.createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

/** Returns a function that stops it. `isReady` is tried until it resolves to true. */
export async function startServer(program, args, { log, isReady, stopSignal = "SIGKILL", ...options }) {
  const output = fs.openSync(log, "a");
  const child = spawn(program, args, { ...options, stdio: ["ignore", output, output] });
  fs.closeSync(output);
  const kill = () => child.kill(stopSignal);
  process.once("exit", kill);
  let ending;
  const ended = new Promise((resolve) => child.once("exit", resolve).once("error", resolve)).then((how) => {
    process.off("exit", kill);
    ending = `ended (${how})`;
  });
  let [waitedMs, turnMs] = [0, Date.now()];
  for (; !(await isReady().catch(() => false)); await sleep(100)) {
    waitedMs += Math.min(LONGEST_TURN_MS, Date.now() - turnMs);
    turnMs = Date.now();
    if (ending === undefined && waitedMs < START_TIMEOUT_MS) continue;
    kill();
    throw new Error(`${program} ${ending ?? "did not start"}:\n${fs.readFileSync(log, "utf8").slice(-4000)}`);
  }
  return (signal = stopSignal) => (child.kill(signal), ended);
}
