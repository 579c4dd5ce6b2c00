// Packs the worker: this package as it is installed, with what it needs of its dependencies.
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { packTar } from "modern-tar/fs";
import { UnsupportedFeatureError } from "../../errors.js";
import type { Cloud } from "../../storage/locations.js";
import { packageFile } from "../../util/package-files.js";

export const WORKER_PATH = "dist/worker.js";

/** Only the driver uses them. */
const LEFT_OUT = new Set(["avsc", "libsql", "modern-tar"]);
/** The optional peers that a worker needs there. They are large, and so go only where they are needed. */
const CLOUD_PACKAGES: Readonly<Record<Cloud, readonly string[]>> = {
  s3: [],
  azure: ["@azure/storage-blob", "@azure/identity"],
  gcs: ["google-auth-library"],
};
const NEVER_RUN = /\.(map|[cm]?ts|md|tsbuildinfo)$/;
const SKIPPED_FOLDERS = new Set(["node_modules", "dist-types"]);

interface TarEntry {
  readonly type: "file";
  readonly source: string;
  readonly target: string;
}

function filesIn(source: string, target: string): TarEntry[] {
  return readdirSync(source, { withFileTypes: true }).flatMap((entry) => {
    const inner = { source: path.join(source, entry.name), target: `${target}/${entry.name}` };
    if (entry.isDirectory())
      return SKIPPED_FOLDERS.has(entry.name) ? [] : filesIn(inner.source, inner.target);
    return NEVER_RUN.test(entry.name) ? [] : [{ type: "file", ...inner }];
  });
}

/** As Node finds it from a package's folder. */
function findPackage(name: string, from: string): string | undefined {
  const candidate = path.join(from, "node_modules", name);
  if (existsSync(path.join(candidate, "package.json"))) return realpathSync(candidate);
  return path.dirname(from) === from ? undefined : findPackage(name, path.dirname(from));
}

function dependenciesOf(folder: string): string[] {
  const manifest = JSON.parse(readFileSync(path.join(folder, "package.json"), "utf8")) as Record<
    string,
    object | undefined
  >;
  return Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies });
}

/** By its folder in the archive, each package's on this machine. One goes to the top, unless another version is there. */
function layOut(root: string, peers: readonly string[]): Map<string, string> {
  const placed = new Map<string, string>();
  const queue = [{ source: realpathSync(root), chain: ["."] }];
  for (const { source, chain } of queue) {
    const names = dependenciesOf(source);
    for (const name of chain.length > 1 ? names : [...names.filter((one) => !LEFT_OUT.has(one)), ...peers]) {
      const found = findPackage(name, source);
      const seen = chain.map((folder) => placed.get(`${folder}/node_modules/${name}`)).findLast(Boolean);
      if (found === undefined || found === seen) continue;
      const above = seen === undefined ? ["."] : chain;
      const target = `${above.at(-1) ?? "."}/node_modules/${name}`;
      placed.set(target, found);
      queue.push({ source: found, chain: [...above, target] });
    }
  }
  return placed;
}

export function peersFor(cloud: Cloud | undefined): readonly string[] {
  return cloud ? CLOUD_PACKAGES[cloud] : [];
}

export async function packWorker(
  signal: AbortSignal | undefined,
  peers: readonly string[] = [],
): Promise<Buffer> {
  const root = packageFile(".");
  if (root === undefined || !existsSync(path.join(root, WORKER_PATH)))
    throw new UnsupportedFeatureError(
      "A cluster needs lakemerge as npm installed it, and not in a bundle, to send it to the executors",
    );
  const entries: TarEntry[] = [
    { type: "file", source: path.join(root, "package.json"), target: "package.json" },
    ...filesIn(path.join(root, "dist"), "dist").filter(({ target }) => !target.startsWith("dist/modules/")),
    ...[...layOut(root, peers)].flatMap(([target, source]) => filesIn(source, target.slice("./".length))),
  ];
  return pipeline(
    packTar(entries, { dereference: true }),
    createGzip({ level: 1, chunkSize: 2 ** 20 }),
    buffer,
    { signal },
  );
}
