import { missingFile, StorageError } from "../errors.js";
import type { StoredFile } from "../table/expiry.js";
import { storageLocation, uriOf } from "./locations.js";
import type { Access, CloudOptions } from "./object-store/access.js";

export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

/** A write whose request was sent and whose reply was lost: it may have taken effect, or yet take it. */
export class UnclearWriteError extends StorageError {
  constructor(message: string, options?: { cause?: unknown }) {
    super("IO", message, options);
  }
}

/** The names that a caller needs. Where a listing is slow, storage may leave out the others. */
export interface ListHint {
  readonly prefixes?: readonly string[];
  /** Only names that sort after it. */
  readonly after?: string;
  /** Any one such name will do. */
  readonly until?: (name: string) => boolean;
}

export interface RemoteObject {
  readonly location: string;
  readonly sizeBytes: number;
  /** Tells it from another object that has had its name. */
  readonly version: string;
}

export interface RangeRequest {
  readonly object: RemoteObject;
  readonly ranges: readonly ByteRange[];
}

export interface CacheLease {
  /** One for each wanted object, once all their ranges are there. */
  readonly paths: Promise<string[]>;
  /** Stops the fetching, and lets the cache drop the files. */
  release(): Promise<void>;
}

/** Local stand-ins for remote files, with the needed ranges filled in. */
export interface RangeCache {
  readonly sizeBytes: number;
  /** What holding the ranges takes, gaps that are not worth a request included. */
  bytesToHold(ranges: readonly ByteRange[]): number;
  /** Keeps bytes that have been read anyway. They must reach to the object's end. */
  keepTail(object: RemoteObject, bytes: Uint8Array): Promise<void>;
  /** Starts to fetch. The caller must release the hold, whatever comes of it. */
  hold(wanted: readonly RangeRequest[], signal?: AbortSignal): CacheLease;
}

/** How files that are not on the local disk get there, which is the only place where DuckDB reads. */
export interface Remote {
  readonly cache: RangeCache;
  /** Copies one version of a whole file. */
  download(location: string, localPath: string, signal?: AbortSignal): Promise<void>;
  /** Every file whose location starts so, at any depth. */
  filesFrom(prefix: string): Promise<StoredFile[]>;
}

/** Where tables are kept. Every failure is a `StorageError`; a write that returns is durable. */
export interface Storage {
  /** One spelling for all the names of a location, which need not exist. */
  canonical(location: string): Promise<string>;
  /** The names in a folder; none if it does not exist. */
  list(folder: string, hint?: ListHint): Promise<string[]>;
  /** Every file in a folder, at any depth. Links are left out, and not followed. A local scratch folder counts as one file. */
  listTree(folder: string): Promise<StoredFile[]>;
  /** Undefined if there is no such file. */
  stat(location: string): Promise<{ sizeBytes: number; modifiedMs: number } | undefined>;
  /** A range past the end comes back short. */
  read(location: string, range?: ByteRange): Promise<Uint8Array>;
  /** Writes a file under a name that nobody else uses. */
  write(location: string, bytes: Uint8Array): Promise<void>;
  /**
   * Atomically creates a whole file, and returns false if the name is taken. Any error other than
   * an `UnclearWriteError` promises that the file was not created.
   */
  createIfAbsent(location: string, bytes: Uint8Array): Promise<boolean>;
  /** Atomically replaces a hint, which need not be durable. */
  replace(location: string, bytes: Uint8Array): Promise<void>;
  /** Lends a local folder in which to write files that are bound for `folder`, and then removes it. */
  withScratchFolder<T>(folder: string, work: (scratch: string) => Promise<T>): Promise<T>;
  /** Moves a file from a scratch folder to its location. */
  publish(localPath: string, location: string, signal?: AbortSignal): Promise<void>;
  /** Succeeds if there is no such file. */
  remove(location: string): Promise<void>;
  /** Undefined for a location on the local disk. */
  remoteFor?(location: string): Remote | undefined;
  /** From now on, reaches a table's files in the folder as its catalog has said, or else with the user's own settings. */
  grant?(table: string, folder: string, access: Access | undefined): void;
  /** Where tables share a folder, the work uses this one's grant. */
  actingFor?<T>(table: string | undefined, work: () => T): T;
  /** How another process reaches a location, given keys of its own. */
  settingsFor?(location: string): Promise<CloudOptions>;
  /** Ends its connections. */
  close?(): Promise<void>;
}

/** How a new table records the place that a user named. A scheme of Hadoop's stays, since its users have only that one set up. */
export async function recordedUri(storage: Storage, given: string): Promise<string> {
  const location = await storage.canonical(storageLocation(given));
  return /^(s3[an]:\/\/|(abfs|wasbs?):\/\/[^/]*@)/i.test(given)
    ? given.replace(/^\w+/, (scheme) => scheme.toLowerCase()).replace(/\/+$/, "")
    : uriOf(location);
}

export function actingFor<T>(storage: Storage, table: { readonly name?: string }, work: () => T): T {
  return storage.actingFor ? storage.actingFor(table.name, work) : work();
}

export function isNotFound(error: unknown): boolean {
  return error instanceof StorageError && error.code === "NOT_FOUND";
}

export function readIfPresent(storage: Storage, location: string): Promise<Uint8Array | undefined> {
  return storage.read(location).catch((error: unknown) => {
    if (isNotFound(error)) return undefined;
    throw error;
  });
}

/** Reads a file that the table's metadata refers to. */
export async function readTableFile(
  storage: Storage,
  location: string,
  range?: ByteRange,
): Promise<Uint8Array> {
  try {
    return await storage.read(location, range);
  } catch (error) {
    throw isNotFound(error) ? missingFile(location) : error;
  }
}
