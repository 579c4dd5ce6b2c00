// `npm run build:python`: a wheel for this platform in python/dist/, with the engine and all the packages that it may load.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { installOnce, run } from "../../interop/harness/install.js";
import { pythonTypes } from "./types.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const source = path.join(root, "python/src/lakemerge");
const engine = path.join(source, "engine");
const BUILDER = "hatchling==1.33.0";
/** It is as large as all the rest. */
const LEFT_OUT = ["webgpu"];
/** Node loads none of these. Licences stay. */
const NEVER_LOADED = /(\.map|\.[cm]?ts|(?<!(licen[cs]e|notice|copying)[^/]*)\.md)$|\/(dist-types|@types)$/i;

const manifestOf = (folder) => JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));

/** As Node would find it from that folder. Undefined for an optional one of another platform. */
function installed(name, from) {
  const folder = path.join(from, "node_modules", name);
  if (fs.existsSync(folder)) return folder;
  return path.resolve(from) === path.resolve(root) ? undefined : installed(name, path.dirname(from));
}

/** Python's users cannot add an optional peer, so they get those too. */
function neededPackages() {
  const { dependencies, peerDependencies } = manifestOf(root);
  const own = Object.keys({ ...dependencies, ...peerDependencies }).filter(
    (name) => !LEFT_OUT.includes(name),
  );
  const folders = new Set(own.map((name) => path.join(root, "node_modules", name)));
  for (const folder of folders) {
    const manifest = manifestOf(folder);
    for (const name of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
      const found = name.startsWith("@types/") ? undefined : installed(name, folder);
      if (found) folders.add(found);
    }
  }
  return folders;
}

function copyEngine() {
  fs.rmSync(engine, { recursive: true, force: true });
  const copy = (from, leavesOut) =>
    fs.cpSync(from, path.join(engine, path.relative(root, from)), {
      recursive: true,
      filter: (file) => file !== path.join(from, leavesOut) && !(file !== from && NEVER_LOADED.test(file)),
    });
  copy(path.join(root, "dist"), "modules");
  for (const folder of neededPackages()) copy(folder, "node_modules");
  for (const name of ["package.json", "LICENSE"])
    fs.copyFileSync(path.join(root, name), path.join(engine, name));
}

/** Returns its path. */
export function buildWheel() {
  for (const [name, text] of pythonTypes(root)) fs.writeFileSync(path.join(source, name), text);
  copyEngine();
  const builder = installOnce("wheel-builder", [BUILDER], (folder) => {
    run("python3", ["-m", "venv", folder]);
    run(path.join(folder, "bin", "python"), ["-m", "pip", "install", "--quiet", BUILDER]);
  });
  const dist = path.join(root, "python/dist");
  fs.rmSync(dist, { recursive: true, force: true });
  execFileSync(path.join(builder, "bin", "python"), ["-m", "hatchling", "build", "--target", "wheel"], {
    cwd: path.dirname(dist),
    stdio: "inherit",
  });
  fs.rmSync(engine, { recursive: true });
  return path.join(dist, fs.readdirSync(dist)[0]);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) buildWheel();
