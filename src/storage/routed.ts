import { statfsSync } from "node:fs";
import path from "node:path";
import { LocalStorage } from "./local.js";
import { isOnS3 } from "./locations.js";
import { ObjectCache } from "./object-cache.js";
import type { S3Access, S3Options, S3Settings } from "./s3/access.js";
import type { S3Storage } from "./s3/s3.js";
import type { ByteRange, ListHint, Remote, Storage } from "./storage.js";

export interface RoutingOptions {
  readonly s3: S3Options;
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

/** Sends each call to the local disk or to S3, by its location. */
export class RoutedStorage implements Storage {
  readonly #options: RoutingOptions;
  readonly #disk = new LocalStorage();
  readonly #grants = new Map<string, S3Access>();
  readonly #ownAccess: S3Access = {};
  #s3: Promise<S3Storage> | undefined;
  #remote: Remote | undefined;

  constructor(options: RoutingOptions) {
    this.#options = options;
  }

  async canonical(location: string): Promise<string> {
    return (await this.#of(location)).canonical(location);
  }

  async list(folder: string, hint?: ListHint): Promise<string[]> {
    return (await this.#of(folder)).list(folder, hint);
  }

  async listTree(folder: string): ReturnType<Storage["listTree"]> {
    return (await this.#of(folder)).listTree(folder);
  }

  async stat(location: string): ReturnType<Storage["stat"]> {
    return (await this.#of(location)).stat(location);
  }

  async read(location: string, range?: ByteRange): Promise<Uint8Array> {
    return (await this.#of(location)).read(location, range);
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    return (await this.#of(location)).write(location, bytes);
  }

  async createIfAbsent(location: string, bytes: Uint8Array): Promise<boolean> {
    return (await this.#of(location)).createIfAbsent(location, bytes);
  }

  async replace(location: string, bytes: Uint8Array): Promise<void> {
    return (await this.#of(location)).replace(location, bytes);
  }

  async withScratchFolder<T>(folder: string, work: (scratch: string) => Promise<T>): Promise<T> {
    return (await this.#of(folder)).withScratchFolder(folder, work);
  }

  async publish(localPath: string, location: string, signal?: AbortSignal): Promise<void> {
    return (await this.#of(location)).publish(localPath, location, signal);
  }

  async remove(location: string): Promise<void> {
    return (await this.#of(location)).remove(location);
  }

  remoteFor(location: string): Remote | undefined {
    if (!isOnS3(location)) return undefined;
    const { tempFolder, cacheBytes } = this.#options;
    return (this.#remote ??= {
      cache: new ObjectCache(
        this,
        path.join(tempFolder, "cache"),
        cacheBytes ?? defaultCacheBytes(tempFolder),
      ),
      download: async (...call) => (await this.#loadS3()).download(...call),
      filesFrom: async (prefix) => (await this.#loadS3()).filesFrom(prefix),
    });
  }

  grant(folder: string, access: S3Access): void {
    this.#grants.set(folder, access);
  }

  async settingsFor(location: string): Promise<S3Settings> {
    return (await this.#loadS3()).settingsFor(location);
  }

  async close(): Promise<void> {
    await (await this.#s3)?.close();
  }

  /** The innermost folder's. */
  #accessTo(location: string): S3Access {
    for (let end = location.length; end > 0; end = location.lastIndexOf("/", end - 1)) {
      const access = this.#grants.get(location.slice(0, end));
      if (access) return access;
    }
    return this.#ownAccess;
  }

  /** On first use, since the SDK takes longer to load than a small write to run. */
  #loadS3(): Promise<S3Storage> {
    const { s3, tempFolder } = this.#options;
    return (this.#s3 ??= import("./s3/s3.js").then(
      ({ S3Storage }) => new S3Storage(s3, (location) => this.#accessTo(location), tempFolder),
    ));
  }

  #of(location: string): Storage | Promise<Storage> {
    return isOnS3(location) ? this.#loadS3() : this.#disk;
  }
}
