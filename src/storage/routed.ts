import { statfsSync } from "node:fs";
import path from "node:path";
import { present } from "../errors.js";
import { getOrCreate } from "../util/collections.js";
import { LocalStorage } from "./local.js";
import { type Cloud, cloudOf, isRemote } from "./locations.js";
import { ObjectCache } from "./object-cache.js";
import type { CloudOptions } from "./object-store/access.js";
import { GrantedFolders } from "./object-store/grants.js";
import type { ObjectStorage } from "./object-store/object-storage.js";
import type { Remote, Storage } from "./storage.js";

export interface RoutingOptions {
  readonly clouds: CloudOptions;
  /** It must exist, and go when the lake does. */
  readonly tempFolder: string;
  readonly cacheBytes: number | undefined;
}

const DEFAULT_CACHE_BYTES = 10e9;

/** The other half is left for spilled rows and new files. */
function defaultCacheBytes(folder: string): number {
  const { bavail, bsize } = statfsSync(folder);
  return Math.min(DEFAULT_CACHE_BYTES, (bavail * bsize) / 2);
}

/** Sends each call to the local disk or to a cloud, by its location. */
export function routedStorage({ clouds, tempFolder, cacheBytes }: RoutingOptions): Required<Storage> {
  const disk = new LocalStorage();
  const grants = new GrantedFolders();
  const loaded = new Map<Cloud, Promise<ObjectStorage>>();
  let remote: Remote | undefined;

  function cloudStorage(location: string): Promise<ObjectStorage> {
    const cloud = present(cloudOf(location));
    return getOrCreate(loaded, cloud, async () =>
      (await import("./object-store/object-storage.js")).objectStorage(cloud, clouds, grants, tempFolder),
    );
  }
  const storageOf = (location: string): Storage | Promise<Storage> =>
    isRemote(location) ? cloudStorage(location) : disk;

  const routed: Required<Storage> = {
    canonical: async (location) => (await storageOf(location)).canonical(location),
    list: async (folder, hint) => (await storageOf(folder)).list(folder, hint),
    listTree: async (folder) => (await storageOf(folder)).listTree(folder),
    stat: async (location) => (await storageOf(location)).stat(location),
    read: async (location, range) => (await storageOf(location)).read(location, range),
    write: async (location, bytes) => (await storageOf(location)).write(location, bytes),
    createIfAbsent: async (location, bytes) => (await storageOf(location)).createIfAbsent(location, bytes),
    replace: async (location, bytes) => (await storageOf(location)).replace(location, bytes),
    withScratchFolder: async (folder, work) => (await storageOf(folder)).withScratchFolder(folder, work),
    publish: async (localPath, location, signal) =>
      (await storageOf(location)).publish(localPath, location, signal),
    remove: async (location) => (await storageOf(location)).remove(location),
    remoteFor(location) {
      if (!isRemote(location)) return undefined;
      return (remote ??= {
        cache: new ObjectCache(
          routed,
          path.join(tempFolder, "cache"),
          cacheBytes ?? defaultCacheBytes(tempFolder),
        ),
        download: async (object, ...call) => (await cloudStorage(object)).download(object, ...call),
        filesFrom: async (prefix) => (await cloudStorage(prefix)).filesFrom(prefix),
      });
    },
    grant: grants.add.bind(grants),
    actingFor: grants.actingFor.bind(grants),
    settingsFor: async (location) => (await cloudStorage(location)).settingsFor(location),
    async close() {
      await Promise.allSettled(Array.from(loaded.values(), async (storage) => (await storage).close()));
    },
  };
  return routed;
}
