// Tells storage how one table's folders are reached. Other tables, even in the same folder, keep their own ways.
import { cloudOf, isRemote, objectName, storageLocation } from "../storage/locations.js";
import type { S3Access } from "../storage/s3/options.js";
import type { Storage } from "../storage/storage.js";
import { accessOf, type Config } from "./vended-access.js";

export interface VendedCredential {
  /** A URI, or only a scheme. */
  readonly prefix: string;
  readonly config: Config;
  readonly expiresMs?: number;
}

export interface StorageConfig {
  readonly config: Config;
  readonly credentials: readonly VendedCredential[];
  readonly sign?: S3Access["sign"];
}

function folderOf(uri: string): string {
  return storageLocation(uri).replace(/\/+$/, "");
}

function covers(prefix: string, folder: string): boolean {
  const [, scheme] = /^(\w+):?\/{0,2}$/.exec(prefix) ?? [];
  if (scheme !== undefined) return cloudOf(`${scheme}://`) === cloudOf(folder);
  return isRemote(prefix) && folder.startsWith(folderOf(prefix));
}

export class Grants {
  readonly #granted = new Map<string, string>();

  constructor(
    private readonly storage: Storage,
    private readonly table: string,
    private readonly renew: () => Promise<unknown>,
  ) {}

  /** `uris` are the table's folders. */
  update(uris: readonly (string | undefined)[], { config, credentials, sign }: StorageConfig): void {
    const vended = credentials.toSorted((a, b) => b.prefix.length - a.prefix.length);
    const prefixes = vended.map(({ prefix }) => prefix).filter((prefix) => objectName(prefix).key !== "");
    for (const uri of [...uris, ...prefixes]) {
      if (uri === undefined || !isRemote(uri)) continue;
      const folder = folderOf(uri);
      const own = vended.find(({ prefix }) => covers(prefix, folder));
      const { expiresMs = own?.expiresMs, ...ways } = accessOf({ ...config, ...own?.config }, folder);
      const text = JSON.stringify([ways, expiresMs, sign !== undefined]);
      // An equal grant would only cost storage its connection.
      if (text === this.#granted.get(folder)) continue;
      this.#granted.set(folder, text);
      const isEmpty = !sign && Object.values(ways).every((way) => JSON.stringify(way) === "{}");
      const access = { ...ways, s3: { ...ways.s3, sign }, expiresMs, renew: this.renew };
      this.storage.grant?.(this.table, folder, isEmpty ? undefined : access);
    }
  }
}
