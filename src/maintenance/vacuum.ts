import { commitLoop } from "../commit/commit-loop.js";
import { onNewest } from "../commit/vanished-files.js";
import { present, StorageError } from "../errors.js";
import { actingFor } from "../storage/storage.js";
import { type Expiry, orphanGraceMs, type StoredFile } from "../table/expiry.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { mapConcurrently, sum } from "../util/collections.js";
import { durationMsOf } from "../util/durations.js";
import { leftoversOf, leftToCatalog } from "./leftovers.js";
import { measureFiles } from "./measure.js";
import { committerFor, type MaintenanceServices } from "./services.js";
import { withStrayValues } from "./stray-values.js";
import { checksumsOf, type Folders, listFolders, locationsOf, planSweep } from "./sweep.js";
import type { VacuumOptions, VacuumResult } from "./types.js";

interface Expired {
  /** The state that the expiry was planned on. */
  readonly snapshot: Snapshot;
  readonly expiry: Expiry;
  readonly versionsExpired: number;
  readonly refsExpired: readonly string[];
  /** That of its commit, if it made one. */
  readonly version: number | undefined;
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
  const committed = earlier?.version === undefined ? undefined : earlier;
  return {
    ...plan,
    versionsExpired: (committed?.versionsExpired ?? 0) + plan.expiry.expiredVersions,
    refsExpired: [...(committed?.refsExpired ?? []), ...(plan.expiry.expiredRefs ?? [])],
    version: commit?.version ?? earlier?.version,
  };
}

/** What one start of a vacuum works on. */
interface Pass {
  readonly services: MaintenanceServices;
  readonly options: VacuumOptions;
  readonly folders: Folders;
  readonly agedBeforeMs: number;
  /** Why the folders could not be listed. */
  readonly denial: string | undefined;
  /** So far. */
  readonly removed: StoredFile[];
}

interface Deleted {
  readonly files: readonly StoredFile[];
  /** Some of those. */
  readonly orphans: readonly StoredFile[];
}

const NOTHING: Deleted = { files: [], orphans: [] };

const sizeOf = (files: readonly StoredFile[]): number => sum(files, (file) => file.sizeBytes);

async function remove({ services, options, removed }: Pass, file: StoredFile): Promise<void> {
  options.signal?.throwIfAborted();
  if (options.dryRun) return;
  await services.storage.remove(file.location);
  removed.push(file);
}

/** A managed catalog, such as S3 Tables, lets nobody else list or delete. Any other error is thrown. */
function denialOf(error: unknown, { name }: Snapshot): string {
  if (name !== undefined && error instanceof StorageError && error.code === "ACCESS_DENIED")
    return error.message;
  throw error;
}

function withoutSweep({ removed }: Pass, expired: Expired, reason: string): VacuumResult {
  const { snapshot, versionsExpired, refsExpired, version = snapshot.version } = expired;
  const deleted = { filesDeleted: removed.length, bytesDeleted: sizeOf(removed), orphans: [] };
  return { version, versionsExpired, refsExpired, ...deleted, leftovers: [leftToCatalog(reason)] };
}

async function sweep(pass: Pass, expired: Expired, earlier: Deleted): Promise<VacuumResult> {
  const { services, folders, agedBeforeMs } = pass;
  const { storage, engine } = services;
  const { dryRun = false, signal } = pass.options;
  const { snapshot, expiry, versionsExpired, refsExpired, version = snapshot.version } = expired;
  const inventory = await expiry.inventory();
  const { files: live } = await snapshot.listFiles();
  const measured = await engine.withSession(
    (session) => measureFiles({ session, storage }, snapshot, live),
    signal,
  );
  const remnants = await snapshot.remnants();
  const old = await expiry.oldMetadata(folders.stored, agedBeforeMs, dryRun);
  const files = await planSweep(storage, folders, inventory, {
    format: snapshot.format,
    agedBeforeMs,
    mayBeOrphan: (path) => !old.isShared && expiry.mayBeOrphan(path),
  });
  const removable = [...files.expired, ...files.orphans];
  const unordered = [...removable, ...checksumsOf([...removable, ...old.removable], folders.stored)];
  await mapConcurrently(unordered, (file) => remove(pass, file));
  await mapConcurrently(old.removable, (file) => remove(pass, file), 1);
  const removed = [...earlier.files, ...unordered, ...old.removable];
  const deletedRows = sum(measured, (file) => file.deletedRows);
  // While earlier versions are kept, nothing is erased anyway.
  const stray = expiry.keptVersions === 0 ? await withStrayValues(storage, snapshot, live, signal) : [];
  return {
    version,
    versionsExpired,
    filesDeleted: removed.length,
    bytesDeleted: sizeOf(removed),
    orphans: locationsOf([...earlier.orphans, ...files.orphans]),
    refsExpired,
    ...(dryRun && { preview: locationsOf(removed) }),
    leftovers: leftoversOf({
      deletedRows,
      stray: stray.map(({ location }) => location),
      remnants,
      expiry,
      inventory,
      old,
      files,
    }),
  };
}

/** Deletes what can go without a write. `waiting` are the files that only a commit would free. */
async function makeRoom(
  pass: Pass,
  { snapshot, expiry }: Expired,
): Promise<Deleted & { waiting: readonly StoredFile[] }> {
  const { services, folders, agedBeforeMs } = pass;
  const { isShared } = await expiry.oldMetadata(folders.stored, agedBeforeMs, true);
  const { expired, orphans } = await planSweep(services.storage, folders, await expiry.inventory(), {
    format: snapshot.format,
    agedBeforeMs,
    mayBeOrphan: (path) => !isShared && expiry.mayBeOrphan(path),
  });
  const removable = expiry.commit ? orphans : [...expired, ...orphans];
  const files = [...removable, ...checksumsOf(removable, folders.stored)];
  await mapConcurrently(files, (file) => remove(pass, file));
  return { files, orphans, waiting: expiry.commit ? expired : [] };
}

function isDiskFull(error: unknown): error is StorageError {
  return error instanceof StorageError && error.code === "NO_SPACE";
}

function stillFull(
  cause: StorageError,
  { files, orphans }: Deleted,
  waiting: readonly StoredFile[],
): StorageError {
  const [largest] = [...waiting].sort((a, b) => b.sizeBytes - a.sizeBytes);
  const sentences = [
    `${cause.message}. Vacuum has to write a little metadata before it can delete more`,
    files.length > 0 && `It has deleted ${files.length} file(s), which was not enough`,
    orphans.length > 0 && `The orphans among them: ${locationsOf(orphans).join(", ")}`,
    largest &&
      `It would delete ${sizeOf(waiting)} bytes. Of those, ${largest.location} (${largest.sizeBytes} bytes) is safe to delete by hand, as only expiring versions need it`,
    "Free some space, and run the same vacuum again",
  ];
  return new StorageError("NO_SPACE", sentences.filter(Boolean).join(". "), { cause });
}

export function vacuum(
  services: MaintenanceServices,
  store: TableStore,
  options: VacuumOptions,
): Promise<VacuumResult> {
  return actingFor(services.storage, store, () => vacuumTable(services, store, options));
}

async function vacuumTable(
  services: MaintenanceServices,
  store: TableStore,
  options: VacuumOptions,
): Promise<VacuumResult> {
  const inPass = <T>(work: (pass: Pass, first: Snapshot) => Promise<T>): Promise<T> =>
    onNewest(store, async (first) => {
      const graceMs = durationMsOf(options.orphanGrace ?? "") ?? orphanGraceMs(first.properties);
      const agedBeforeMs = services.ambient.nowMs() - graceMs;
      // Listed before the state is read, so that whatever was committed by then is known to be needed.
      let denial: string | undefined;
      const folders = await listFolders(services.storage, first.ownFolders()).catch((error: unknown) => {
        denial = denialOf(error, first);
        return { roots: [], own: [], stored: [] };
      });
      return work({ services, options, folders, agedBeforeMs, denial, removed: [] }, first);
    });
  // Another vacuum or a full disk can make this one start again after its commit, which must still be reported.
  let expired: Expired | undefined;
  const run = (earlier: Deleted): Promise<VacuumResult> =>
    inPass(async (pass, first) => {
      const own = (expired = await expire(services, store, first, pass.folders, options, expired));
      const reason = own.expiry.leftToCatalog ?? pass.denial;
      if (reason !== undefined) return withoutSweep(pass, own, reason);
      return sweep(pass, own, earlier).catch((error: unknown) =>
        withoutSweep(pass, own, denialOf(error, first)),
      );
    });
  try {
    return await run(NOTHING);
  } catch (error) {
    if (!isDiskFull(error) || options.dryRun) throw error;
  }
  const room = await inPass(async (pass, first) =>
    makeRoom(
      pass,
      await expire(services, store, first, pass.folders, { ...options, dryRun: true }, undefined),
    ),
  );
  return run(room).catch((error: unknown) => {
    throw isDiskFull(error) ? stillFull(error, room, room.waiting) : error;
  });
}
