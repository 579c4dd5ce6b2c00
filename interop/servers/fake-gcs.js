// An emulator of Google Cloud Storage. It takes any token.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { condaFile } from "../harness/conda.js";
import { installOnce, run } from "../harness/install.js";
import { BUCKET } from "./minio.js";
import { freePort, startServer } from "./process.js";

const MODULE = "github.com/fsouza/fake-gcs-server@v1.56.1";

/** No registry of programs has it. Compiling takes minutes, so nothing is optimized, and gRPC's extras are left out. */
function installProgram() {
  const install = (folder) => {
    const version = /go1\.(\d+)/.exec(spawnSync("go", ["version"], { encoding: "utf8" }).stdout ?? "")?.[1];
    const go = version >= 26 ? "go" : condaFile(["go-nocgo=1.26"], "bin/go", "Or install Go 1.26.");
    const flags = ["-tags=disable_grpc_modules", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"];
    run(go, ["install", ...flags, MODULE], { GOBIN: folder, CGO_ENABLED: "0", GOGC: "400" });
  };
  return path.join(installOnce("fake-gcs-server", [MODULE], install), "fake-gcs-server");
}

/** With the bucket `BUCKET`. */
export async function startFakeGcs(folder) {
  fs.mkdirSync(path.join(folder, "seed", BUCKET), { recursive: true });
  const port = String(await freePort());
  const endpoint = `http://127.0.0.1:${port}`;
  const settings = {
    scheme: "http",
    host: "127.0.0.1",
    port,
    backend: "memory",
    data: path.join(folder, "seed"),
    "public-host": `127.0.0.1:${port}`,
    "external-url": endpoint,
    "log-level": "error",
  };
  const args = Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
  const stop = await startServer(installProgram(), args, {
    log: path.join(folder, "fake-gcs.log"),
    env: {},
    isReady: async () => (await fetch(`${endpoint}/storage/v1/b/${BUCKET}`)).ok,
  });
  return { endpoint, stop };
}
