// The storage of one cloud.
import { randomUUID } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import path from "node:path";
import { onDisk } from "../local.js";
import { type Cloud, objectName } from "../locations.js";
import type { Remote, Storage } from "../storage.js";
import type { CloudOptions } from "./access.js";
import { createIfAbsent } from "./conditional-put.js";
import type { GrantedFolders } from "./grants.js";
import { listFiles, listFolder } from "./listing.js";
import { deleteObject, downloadObject, getObject, headObject, putObject } from "./objects.js";
import { Requests } from "./requests.js";
import type { OpenStore } from "./store.js";
import { Uploads } from "./upload.js";

export type ObjectStorage = Required<Omit<Storage, "remoteFor" | "grant" | "actingFor">> &
  Omit<Remote, "cache">;

/** Each is loaded on first use, since an SDK takes longer to load than a small write to run. */
const STORES: Readonly<Record<Cloud, () => Promise<{ openStore: OpenStore }>>> = {
  s3: () => import("../s3/store.js"),
  azure: () => import("../azure/store.js"),
  gcs: () => import("../gcs/store.js"),
};

export async function objectStorage(
  cloud: Cloud,
  options: CloudOptions,
  grants: GrantedFolders,
  tempFolder: string,
): Promise<ObjectStorage> {
  const requests = new Requests((await STORES[cloud]()).openStore, options, grants);
  const uploads = new Uploads(requests);
  return {
    async canonical(location) {
      const { bucket, key } = objectName(location);
      const { store } = await requests.connectionTo(location);
      return `${store.bucketUri(bucket)}/${key}`.replace(/\/+$/, "");
    },
    list: (folder, hint) => listFolder(requests, folder, hint),
    listTree: (folder) => listFiles(requests, `${folder}/`),
    filesFrom: (prefix) => listFiles(requests, prefix),
    stat: (location) => headObject(requests, location),
    read: (location, range) => getObject(requests, location, range),
    download: (location, localPath, signal) => downloadObject(requests, location, localPath, signal),
    write: (location, bytes) => putObject(requests, location, bytes),
    createIfAbsent: (location, bytes) => createIfAbsent(requests, location, bytes),
    replace: (location, bytes) => putObject(requests, location, bytes),
    remove: (location) => deleteObject(requests, location),
    async withScratchFolder(_folder, work) {
      const scratch = path.join(tempFolder, randomUUID());
      await onDisk("create", scratch, () => mkdir(scratch));
      try {
        return await work(scratch);
      } finally {
        await rm(scratch, { recursive: true, force: true }).catch(() => undefined);
      }
    },
    async publish(localPath, location, signal) {
      await uploads.send(localPath, location, signal);
      await onDisk("delete", localPath, () => rm(localPath));
    },
    settingsFor: async (location) => (await requests.connectionTo(location)).store.settings,
    close() {
      requests.close();
      return Promise.resolve();
    },
  };
}
