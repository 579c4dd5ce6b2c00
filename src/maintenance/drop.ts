// DROP TABLE. Files go only with a purge, and then only those that a vacuum could delete.
import { invalidOption, StorageError, UnsupportedFeatureError } from "../errors.js";
import { actingFor, type Storage } from "../storage/storage.js";
import type { StoredFile } from "../table/expiry.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { mapConcurrently, sum } from "../util/collections.js";
import type { MaintenanceServices } from "./services.js";
import { checksumsOf, listFolders, locationsOf, planSweep } from "./sweep.js";
import type { DropResult } from "./types.js";

/** A table's name in a catalog. */
export interface CatalogEntry {
  /** Whether the catalog deletes the files with the name, whatever it is told. */
  readonly ownsFiles: boolean;
  drop(purges: boolean): Promise<unknown>;
}

interface Purge {
  /** Those that make the table's versions, oldest first. */
  readonly versions: readonly StoredFile[];
  readonly others: readonly StoredFile[];
  readonly left: readonly string[];
}

const KEPT: DropResult = { filesDeleted: 0, bytesDeleted: 0, filesLeft: [] };

function versionOf({ location }: StoredFile): number {
  return Number(/\/v?(\d+)[^/]*$/.exec(location)?.[1] ?? -1);
}

async function planPurge(storage: Storage, snapshot: Snapshot, nowMs: number): Promise<Purge> {
  const { format, location, properties } = snapshot;
  const refusal = (reason: string): Error =>
    new UnsupportedFeatureError(`Purging ${snapshot.name ?? location} is refused, since ${reason}`);
  if (properties.get("gc.enabled")?.toLowerCase() === "false")
    throw refusal("it has gc.enabled=false: its files may be another's too");
  const folders = await listFolders(storage, snapshot.ownFolders());
  const { stored, own } = folders;
  const expiry = await snapshot.planExpiry({ nowMs, retainMs: 0, versions: 1, stored });
  const { needed, expired } = await expiry.inventory();
  const { isShared } = await expiry.oldMetadata(stored, nowMs, true);
  const inventory = { needed: new Set<string>(), expired: new Set([...needed, ...expired]), sideFiles: [] };
  const sweep = await planSweep(storage, folders, inventory, {
    format,
    agedBeforeMs: Infinity,
    mayBeOrphan: (path) => expiry.mayBeOrphan(path),
  });
  if (isShared || sweep.neighbours.length > 0)
    throw refusal(`${sweep.neighbours.join(" and ") || "another table"} shares its folder`);
  const isVersion = (file: StoredFile): boolean => expiry.isVersionFile(file.location, own);
  const versions = stored.filter(isVersion).sort((a, b) => versionOf(a) - versionOf(b));
  const files = [...sweep.expired, ...sweep.orphans].filter((file) => !isVersion(file));
  return {
    versions,
    others: [...files, ...checksumsOf([...files, ...versions], stored).filter((file) => !isVersion(file))],
    left: [...locationsOf([...sweep.unknown, ...sweep.shared]), ...sweep.outside],
  };
}

/** The table goes first, and never back to an older version, so that no reader finds it with files missing. */
async function purge(storage: Storage, { versions, others, left }: Purge): Promise<DropResult> {
  await mapConcurrently(versions, ({ location }) => storage.remove(location), 1);
  await mapConcurrently(others, ({ location }) => storage.remove(location));
  const files = [...versions, ...others];
  return {
    filesDeleted: files.length,
    bytesDeleted: sum(files, ({ sizeBytes }) => sizeBytes),
    filesLeft: left,
  };
}

export async function dropTable(
  { storage, ambient }: MaintenanceServices,
  store: TableStore,
  entry: CatalogEntry | undefined,
  purges: boolean,
): Promise<DropResult> {
  const ownsFiles = entry?.ownsFiles ?? false;
  if (!purges && (!entry || ownsFiles)) {
    const reason = entry
      ? "The catalog deletes a managed table's files with it"
      : "A table in a folder is nothing but its files";
    throw invalidOption(
      `${reason}, so dropping ${store.name ?? store.location} needs PURGE (purge, --purge)`,
    );
  }
  return actingFor(storage, store, async () => {
    const plan =
      purges && !ownsFiles
        ? await planPurge(storage, await store.snapshot(), ambient.nowMs()).catch((error: unknown) => {
            // A catalog that lets nobody list its files deletes them itself.
            if (entry && error instanceof StorageError && error.code === "ACCESS_DENIED") return undefined;
            throw error;
          })
        : undefined;
    await entry?.drop(purges && !plan);
    return plan ? purge(storage, plan) : KEPT;
  });
}
