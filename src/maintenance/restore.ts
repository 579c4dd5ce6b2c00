import { commitLoop } from "../commit/commit-loop.js";
import { missingFile } from "../errors.js";
import { actingFor, type Storage } from "../storage/storage.js";
import type { DataFile } from "../table/files.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { VersionSelector } from "../table/versions.js";
import { mapConcurrently } from "../util/collections.js";
import { committerFor, type MaintenanceServices } from "./services.js";
import type { MaintenanceOptions, RestoreResult } from "./types.js";

function locationsOf(files: readonly DataFile[]): Set<string> {
  return new Set(
    files.flatMap(({ location, vector, deleteFiles }) => [
      location,
      ...(vector && "location" in vector.content ? [vector.content.location] : []),
      ...deleteFiles.map((file) => file.location),
    ]),
  );
}

/** Another engine's clean-up may have taken a version's files and left the version. */
async function checkFilesRemain(storage: Storage, past: Snapshot, newest: Snapshot): Promise<void> {
  const live = locationsOf((await newest.listFiles()).files);
  const returning = [...locationsOf((await past.listFiles()).files)].filter(
    (location) => !live.has(location),
  );
  await mapConcurrently(returning, async (location) => {
    if (!(await storage.stat(location))) throw missingFile(location);
  });
}

export async function restore(
  services: MaintenanceServices,
  store: TableStore,
  at: VersionSelector,
  { signal, dryRun }: MaintenanceOptions,
): Promise<RestoreResult> {
  const [first, past] = [await store.snapshot(), await store.snapshot(at)];
  await checkFilesRemain(services.storage, past, first);
  // A moment could mean another version by the next attempt.
  const fixed = past.snapshotId === undefined ? { version: past.version } : { snapshotId: past.snapshotId };
  let unrewoundAppIds: readonly string[] = [];
  const commit = await actingFor(services.storage, store, () =>
    commitLoop(committerFor(services, store, first, signal), async (newest) => {
      const plan = await newest.restoring(fixed);
      ({ unrewoundAppIds } = plan);
      return dryRun ? undefined : plan.commit;
    }),
  );
  const { version, snapshotId } = commit ?? (await store.snapshot());
  return {
    version,
    ...(snapshotId === undefined ? {} : { snapshotId }),
    restoredVersion: past.version,
    ...(unrewoundAppIds.length > 0 && { unrewoundAppIds }),
  };
}
