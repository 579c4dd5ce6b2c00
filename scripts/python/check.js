// `npm run test:python`: builds the wheel, installs it outside the checkout, and checks it there with no Node on the PATH.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "../../interop/harness/install.js";
import { buildWheel } from "./build-wheel.js";

const project = fileURLToPath(new URL("../../python", import.meta.url));
const wheel = buildWheel();
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lakemerge-python-"));
const bin = path.join(folder, "bin");
try {
  run("python3", ["-m", "venv", folder]);
  const pins = path.join(project, "requirements-dev.txt");
  run(path.join(bin, "pip"), ["install", "--quiet", "--no-compile", "--constraint", pins, wheel]);
  const env = {
    PATH: "",
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: "true",
    METADATA_SERVER_DETECTION: "none",
  };
  const inside = (program, ...args) =>
    execFileSync(path.join(bin, program), args, { cwd: project, env, stdio: "inherit" });
  // Before the tools come, so that they cannot stand in for a dependency that the wheel has forgotten.
  inside("python", "-c", "import lakemerge; assert lakemerge.connect().query('SELECT 1').num_rows == 1");
  run(path.join(bin, "pip"), ["install", "--quiet", "--no-compile", "--requirement", pins]);
  inside("ruff", "check", "--no-cache");
  inside("ruff", "format", "--check", "--no-cache");
  inside("mypy", "--cache-dir", path.join(folder, "mypy"));
  inside(
    "pytest",
    "-p",
    "no:cacheprovider",
    "--basetemp",
    path.join(folder, "tests"),
    ...process.argv.slice(2),
  );
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
