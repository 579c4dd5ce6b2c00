// An emulator of AWS, for its key service. It has a Python of its own, since it pins another botocore than the peers do.
import path from "node:path";
import { installOnce, run } from "../harness/install.js";
import { freePort, startServer } from "./process.js";

const PINS = ["moto==5.2.7", "flask==3.1.3", "flask-cors==6.1.0"];

export async function startMoto(folder) {
  const home = installOnce("moto", PINS, (own) => {
    run("python3", ["-m", "venv", own]);
    run(path.join(own, "bin", "python"), ["-m", "pip", "install", "--quiet", "--no-compile", ...PINS]);
  });
  const port = String(await freePort());
  const endpoint = `http://127.0.0.1:${port}`;
  const stop = await startServer(
    path.join(home, "bin", "python"),
    ["-m", "moto.server", "-H", "127.0.0.1", "-p", port],
    {
      log: path.join(folder, "moto.log"),
      env: { AWS_EC2_METADATA_DISABLED: "true" },
      isReady: async () => (await fetch(`${endpoint}/moto-api/`)).ok,
    },
  );
  return { endpoint, stop };
}
