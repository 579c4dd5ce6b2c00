// Fixtures that clean up after the test that asked for them.
import { mkdtemp, readdir, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { connectWith } from "../../src/api/lake.js";
import { CHOSEN_TASKS } from "./as-cluster.js";
import { FarDisk } from "./far-disk.js";

export const FORMATS = ["iceberg", "delta"] as const;

export async function tempFolder() {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "lakemerge-test-")));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

export async function tempLake(
  options: Parameters<typeof connectWith>[0] = {},
  internals: Parameters<typeof connectWith>[1] = {},
) {
  // With this, any suite also checks that remote tables are fetched as far as they are read.
  const far = process.env.LAKEMERGE_FAR_DISK && !internals.storage ? { storage: new FarDisk() } : {};
  const lake = await connectWith(options, { ...CHOSEN_TASKS, ...internals, ...far });
  onTestFinished(() => lake.close());
  return lake;
}

/** Every file under the folder, relative to it and sorted. */
export async function listFiles(folder: string) {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();
}
