// Installs the pinned peers, once for each set of pins, from whichever registries pip and Maven are set up for.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { QUICK_JVM } from "../servers/jvm.js";

export const PEER_SOURCES = fileURLToPath(new URL("../peers", import.meta.url));
const PIN_FILES = [
  "requirements.txt",
  "pom.xml",
  path.join("rest", "pom.xml"),
  path.join("debezium", "pom.xml"),
  path.join("unity", "UCSingleCatalog.java"),
];

/** Spark brings its own Hadoop, Parquet and Jackson, which the copies that Delta asks for would shadow. */
const JAR_GROUPS = "org.apache.iceberg,io.delta,io.unitycatalog,org.postgresql,org.xerial";

function installationIn(folder) {
  return {
    python: path.join(folder, "venv", "bin", "python"),
    jars: path.join(folder, "jars"),
    restJars: path.join(folder, "rest-jars"),
    debeziumJars: path.join(folder, "debezium-jars"),
  };
}

export function run(program, args, env = {}) {
  try {
    execFileSync(program, args, { stdio: ["ignore", "inherit", "inherit"], env: { ...env, ...process.env } });
  } catch (cause) {
    throw new Error(
      `${program} failed. The peers need Python 3.10+ with venv, a JDK 17+, Maven and micromamba.`,
      {
        cause,
      },
    );
  }
}

export function copyJars(pom, ...options) {
  if (!fs.existsSync(pom)) return;
  const goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", ...options];
  run("mvn", ["--batch-mode", "--quiet", "--file", pom, ...goal], { MAVEN_OPTS: QUICK_JVM.join(" ") });
}

/** Compiles a class for Spark into a jar beside the others. */
function addClass(folder, jars, source) {
  const lib = path.join(folder, "venv", "lib");
  const sparkJars = path.join(lib, fs.readdirSync(lib)[0], "site-packages", "pyspark", "jars");
  const [classes, classPath] = [
    path.join(folder, "classes"),
    [jars, sparkJars].map((own) => path.join(own, "*")),
  ];
  run("javac", ["-proc:none", "-nowarn", "-d", classes, "-cp", classPath.join(path.delimiter), source]);
  run("jar", ["--create", "--file", path.join(jars, "stand-ins.jar"), "-C", classes, "."]);
}

function installInto(folder, [requirements, sparkPom, restPom, debeziumPom, unityCatalog]) {
  const { python, jars, restJars, debeziumJars } = installationIn(folder);
  run("python3", ["-m", "venv", path.join(folder, "venv")]);
  // Most modules are never imported, and PySpark's wheel is built here from jars that are compressed already.
  const buildSettings = path.join(folder, "build.cfg");
  fs.writeFileSync(buildSettings, "[bdist_wheel]\ncompression = stored\n");
  run(python, ["-m", "pip", "install", "--quiet", "--no-compile", "--requirement", requirements], {
    DIST_EXTRA_CONFIG: buildSettings,
  });
  copyJars(sparkPom, `-DincludeGroupIds=${JAR_GROUPS}`, `-DoutputDirectory=${jars}`);
  copyJars(restPom, `-DoutputDirectory=${restJars}`);
  copyJars(debeziumPom, `-DoutputDirectory=${debeziumJars}`);
  if (fs.existsSync(unityCatalog)) addClass(folder, jars, unityCatalog);
}

/** Returns the folder that `install` has filled, once for each set of pins. */
export function installOnce(name, pinned, install) {
  const pins = createHash("sha256").update(pinned.join("\n")).digest("hex").slice(0, 12);
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache");
  const home = path.resolve(process.env.LAKEMERGE_PEERS || path.join(cache, "lakemerge", `${name}-${pins}`));
  // A venv cannot be moved, so it is built in place, and a link to it appears only once it is whole.
  const ready = path.join(home, `ready-${pins}`);
  if (!fs.existsSync(ready)) {
    fs.mkdirSync(home, { recursive: true });
    const attempt = fs.mkdtempSync(path.join(home, "install-"));
    console.error(`Installing ${name} into ${attempt}`);
    try {
      install(attempt);
      fs.symlinkSync(path.basename(attempt), `${attempt}.link`);
      fs.renameSync(`${attempt}.link`, ready);
    } catch (error) {
      fs.rmSync(attempt, { recursive: true, force: true });
      throw error;
    }
  }
  return fs.realpathSync(ready);
}

/** `sources` is a folder with some of the `PIN_FILES`. */
export function installPeers(sources = PEER_SOURCES) {
  const pinFiles = PIN_FILES.map((name) => path.join(sources, name));
  const pinned = [...pinFiles.filter(fs.existsSync).map((file) => fs.readFileSync(file)), JAR_GROUPS];
  return installationIn(installOnce("peers", pinned, (folder) => installInto(folder, pinFiles)));
}
