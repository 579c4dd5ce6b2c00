// Databricks writes a job's files in place, and only its markers say which of them count.
import path from "node:path";
import type { Storage } from "../storage/storage.js";
import { mapConcurrently } from "../util/collections.js";
import { unreadable } from "./read-options.js";

const MARKER = /\/_(started|committed)_(\d+)$/;

function removedBy(marker: string, bytes: Uint8Array): unknown[] {
  try {
    const { removed = [] } = JSON.parse(new TextDecoder().decode(bytes)) as { removed?: unknown[] };
    return [...removed];
  } catch {
    throw unreadable(marker, "it is no list of a job's files, so the job may not have committed");
  }
}

/** `all` has the markers too. */
export async function refuseUncommitted(
  storage: Storage,
  all: readonly string[],
  files: readonly string[],
): Promise<void> {
  const [listed, data] = [new Set(all), new Set(files)];
  const refusal = (file: string, what: string): Error =>
    unreadable(
      file,
      `Databricks ${what}. Run VACUUM on the folder there, or name the right files with a glob`,
    );
  for (const file of files) {
    const [, folder, id] = /^(.*)\/[^/]*-tid-(\d+)-[^/]*$/s.exec(file) ?? [];
    const has = (marker: string): boolean => listed.has(`${String(folder)}/_${marker}_${String(id)}`);
    if (has("started") && !has("committed")) throw refusal(file, "has not committed the job that wrote it");
  }
  const commits = all.filter((name) => MARKER.exec(name)?.[1] === "committed");
  await mapConcurrently(commits, async (marker) => {
    const removed = removedBy(marker, await storage.read(marker));
    const stale = removed
      .map((name) => `${path.posix.dirname(marker)}/${String(name)}`)
      .find((name) => data.has(name));
    if (stale !== undefined) throw refusal(stale, "has overwritten it");
  });
}
