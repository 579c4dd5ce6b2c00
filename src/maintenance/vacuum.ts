import { measureFiles } from "./measure.js";
import { checksumsOf, type Folders, listFolders, planSweep } from "./sweep.js";
import { commitLoop } from "../commit/commit-loop.js";
import { onNewest } from "../commit/vanished-files.js";
import { present } from "../errors.js";
import { mapConcurrently, sum } from "../table/collections.js";
import { durationMsOf } from "../table/durations.js";
import { type Expiry, orphanGraceMs } from "../table/expiry.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { committerFor, type MaintenanceServices } from "./services.js";
import type { Leftover, VacuumOptions, VacuumResult } from "./types.js";

const SHOWN_NAMES = 5;
const WHEN_AGED =
  'vacuum again once they are older than retain and orphanGrace, or stop all writers and set both to "0" (--retain 0 --orphan-grace 0)';

interface Expired {
  /** The state that the expiry was planned on. */
  readonly snapshot: Snapshot;
  readonly expiry: Expiry;
  readonly versionsExpired: number;
  /** That of its commit, if it made one. */
  readonly version: number | undefined;
}

function leftover(
  kind: Leftover["kind"],
  count: number,
  what: string,
  names: readonly string[] = [],
): Leftover[] {
  const shown =
    names.length > 0
      ? `: ${names.slice(0, SHOWN_NAMES).join(", ")}${names.length > SHOWN_NAMES ? ", …" : ""}`
      : "";
  return count > 0 ? [{ kind, count, message: `${count} ${what}${shown}` }] : [];
}

/** First the commit, and only then the deleting, so that no restore can bring back what is about to go. */
async function expire(
  services: MaintenanceServices,
  store: TableStore,
  first: Snapshot,
  { stored }: Folders,
  options: VacuumOptions,
  earlier: Expired | undefined,
): Promise<Expired> {
  const { retain = options.retainVersions === undefined ? undefined : "0", retainVersions: versions = 1 } =
    options;
  const retention = {
    nowMs: services.ambient.nowMs(),
    retainMs: retain === undefined ? undefined : durationMsOf(retain),
    versions,
    stored,
  };
  const last: { plan?: Pick<Expired, "snapshot" | "expiry"> } = {};
  const commit = await commitLoop(committerFor(services, store, first, options.signal), async (snapshot) => {
    last.plan = { snapshot, expiry: await snapshot.planExpiry(retention) };
    return options.dryRun ? undefined : last.plan.expiry.commit;
  });
  const plan = present(last.plan);
  const expiredEarlier = earlier?.version === undefined ? 0 : earlier.versionsExpired;
  return {
    ...plan,
    versionsExpired: expiredEarlier + plan.expiry.expiredVersions,
    version: commit?.version ?? earlier?.version,
  };
}

async function sweep(
  { storage, engine }: MaintenanceServices,
  { snapshot, expiry, versionsExpired, version = snapshot.version }: Expired,
  folders: Folders,
  agedBeforeMs: number,
  { dryRun = false, signal }: VacuumOptions,
): Promise<VacuumResult> {
  const inventory = await expiry.inventory();
  const { files: live } = await snapshot.listFiles();
  const measured = await engine.withSession(
    (session) => measureFiles({ session, storage }, snapshot, live),
    signal,
  );
  const remnants = await snapshot.remnants();
  const old = await expiry.oldMetadata(folders.stored, agedBeforeMs, dryRun);
  const mayBeOrphan = (path: string): boolean => !old.isShared && expiry.mayBeOrphan(path);
  const { removable, young, outside } = await planSweep(storage, folders, inventory, {
    agedBeforeMs,
    mayBeOrphan,
  });
  const unordered = [...removable, ...checksumsOf([...removable, ...old.removable], folders.stored)];
  const remove = ({ location }: { location: string }): Promise<void> => {
    signal?.throwIfAborted();
    return dryRun ? Promise.resolve() : storage.remove(location);
  };
  await mapConcurrently(unordered, remove);
  await mapConcurrently(old.removable, remove, 1);
  const removed = [...unordered, ...old.removable];
  return {
    version,
    versionsExpired,
    filesDeleted: removed.length,
    bytesDeleted: sum(removed, (file) => file.sizeBytes),
    ...(dryRun && { preview: removed.map(({ location }) => location).sort() }),
    leftovers: [
      ...leftover(
        "deletedRows",
        sum(measured, (file) => file.deletedRows),
        "deleted row(s) are still in live files; compact with purge (--purge), and vacuum again",
      ),
      ...leftover(
        "remnants",
        remnants.length,
        "metadata or delete file(s) may hold values of removed rows; compact with purge (--purge), and vacuum again",
        remnants,
      ),
      ...leftover(
        "versions",
        expiry.keptVersions,
        'earlier version(s) are kept; retain "0" (--retain 0) expires them',
      ),
      ...leftover("refs", expiry.refs.length, "branch(es) or tag(s) keep their files", expiry.refs),
      ...leftover(
        "sideFiles",
        inventory.sideFiles.length,
        "change, delete or statistics file(s) are kept",
        inventory.sideFiles,
      ),
      ...leftover(
        "logFiles",
        old.waiting.length,
        `log file(s) of expired versions hold least and greatest values; ${WHEN_AGED}`,
      ),
      ...old.held.flatMap(({ files, reason }) =>
        leftover(
          "heldLogFiles",
          files.length,
          `log file(s) may hold deleted values; ${reason}`,
          files.map(({ location }) => location),
        ),
      ),
      ...leftover("youngFiles", young.length, `file(s) belong to no version; ${WHEN_AGED}`),
      ...leftover(
        "outsideFiles",
        outside.length,
        "expired file(s) lie outside the table, and were left",
        outside,
      ),
      ...leftover(
        "sharedFolder",
        Number(old.isShared),
        "other table has files in this folder, so no orphan was deleted",
      ),
    ],
  };
}

export function vacuum(
  services: MaintenanceServices,
  store: TableStore,
  options: VacuumOptions,
): Promise<VacuumResult> {
  // Another vacuum can make this one start again after its commit, which must still be reported.
  let expired: Expired | undefined;
  return onNewest(store, async (first) => {
    const graceMs = durationMsOf(options.orphanGrace ?? "") ?? orphanGraceMs(first.properties);
    const agedBeforeMs = services.ambient.nowMs() - graceMs;
    // Listed before the state is read, so that whatever was committed by then is known to be needed.
    const folders = await listFolders(services.storage, first.ownFolders());
    expired = await expire(services, store, first, folders, options, expired);
    return sweep(services, expired, folders, agedBeforeMs, options);
  });
}
