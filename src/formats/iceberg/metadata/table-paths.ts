// Between the paths that a table records and the locations at which storage finds its files.
import { UnsupportedFeatureError } from "../../../errors.js";
import {
  bucketUri,
  cloudOf,
  hasScheme,
  isRemote,
  storageLocation,
  uriOf,
} from "../../../storage/locations.js";
import type { TableMetadata } from "./metadata.js";

/** One table spells its place as s3: and s3a:, or with a host and without. */
const SCHEME_AND_HOST = /^([A-Za-z][A-Za-z\d+.-]+:(\/\/[^/]*)?|\.\/)/;

function withoutSchemeAndHost(path: string): string {
  return path.replace(SCHEME_AND_HOST, "");
}

export class TablePaths {
  /** As the table records it. */
  readonly root: string;
  readonly #allowsRelative: boolean;

  constructor(
    readonly folder: string,
    { location, formatVersion }: Pick<TableMetadata, "location" | "formatVersion">,
    readonly isMoved = false,
  ) {
    this.root = location ?? uriOf(folder);
    this.#allowsRelative = formatVersion >= 4;
  }

  /** Java compares paths as text. But tools that move a table leave the old host in its delete files. */
  get ignoredPrefix(): string | undefined {
    return this.isMoved ? SCHEME_AND_HOST.source : undefined;
  }

  /** The form in which a delete entry and its data file are compared. */
  comparable(path: string): string {
    return this.isMoved ? withoutSchemeAndHost(this.absolute(path)) : this.absolute(path);
  }

  /** Before version 4, a path stands as it is. */
  absolute(path: string): string {
    return this.#allowsRelative && !hasScheme(path) && !path.startsWith("/") ? `${this.root}/${path}` : path;
  }

  locate(recorded: string): string {
    const path = this.absolute(recorded);
    const prefix = `${withoutSchemeAndHost(this.root)}/`;
    return this.isMoved && withoutSchemeAndHost(path).startsWith(prefix)
      ? `${this.folder}/${withoutSchemeAndHost(path).slice(prefix.length)}`
      : storageLocation(path);
  }

  /** Spells a new file's path as the table spells its own, since Java compares paths as text. */
  record(location: string): string {
    if (location.startsWith(`${this.folder}/`)) return this.root + location.slice(this.folder.length);
    if (!this.isMoved && isRemote(this.root) && bucketUri(location) === bucketUri(this.folder))
      return bucketUri(this.root) + location.slice(bucketUri(location).length);
    if (!this.isMoved && cloudOf(location) === "s3" && cloudOf(this.root) === "s3")
      return this.root.slice(0, this.root.indexOf(":")) + location.slice("s3".length);
    if (!this.isMoved) return uriOf(location);
    throw new UnsupportedFeatureError(
      `A moved table cannot have its files written outside its folder, as in ${location}`,
    );
  }
}
