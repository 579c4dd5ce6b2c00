// Databricks writes a job's files in place, and only its markers say which of them count.
import path from "node:path";
import type { Storage } from "../storage/storage.js";
import { mapConcurrently } from "../util/collections.js";
import { unreadable } from "./read-options.js";

const COMMIT_MARKER = /\/_committed_\d+$/;

/** The locations of the files that a job has committed, and of those that it has replaced. */
function listsOf(marker: string, bytes: Uint8Array): Record<"added" | "removed", string[]> {
  const located = (names: string[]): string[] => names.map((name) => `${path.posix.dirname(marker)}/${name}`);
  try {
    const { added, removed } = JSON.parse(new TextDecoder().decode(bytes)) as ReturnType<typeof listsOf>;
    return { added: located(added), removed: located(removed) };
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
  const listed = new Set(all);
  const commits = await mapConcurrently(
    all.filter((name) => COMMIT_MARKER.test(name)),
    async (marker) => listsOf(marker, await storage.read(marker)),
  );
  const added = new Set(commits.flatMap((commit) => commit.added));
  const removed = new Set(commits.flatMap((commit) => commit.removed));
  for (const file of files) {
    const [, folder, job] = /^(.*)\/[^/]*-tid-(\d+)-[^/]*$/s.exec(file) ?? [];
    const isMarked = ["started", "committed"].some((kind) =>
      listed.has(`${String(folder)}/_${kind}_${String(job)}`),
    );
    const fault = removed.has(file)
      ? "has overwritten it"
      : isMarked && !added.has(file) && "has not committed it";
    if (fault)
      throw unreadable(
        file,
        `Databricks ${fault}. Run VACUUM on the folder there, or name the right files with a glob`,
      );
  }
}
