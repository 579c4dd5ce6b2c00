// What each cloud must do. Each call is one request, tried once. Retries, limits and the cache are the same for all.
import type { Agents } from "../http/agents.js";
import type { ObjectName } from "../locations.js";
import type { ByteRange } from "../storage.js";
import type { Access, CloudOptions } from "./access.js";

export interface ObjectStat {
  readonly sizeBytes: number;
  /** Infinite if the store does not say, so that the file is never old. */
  readonly modifiedMs: number;
}

export interface Download {
  readonly body: AsyncIterable<Uint8Array>;
  readonly length: number | undefined;
  /** HTTP lets a server ignore a range. */
  readonly isPartial: boolean;
}

/** The answer may hold more than is asked for, in any order. */
export interface ListRequest {
  /** Its key is the prefix. */
  readonly start: ObjectName;
  /** Whether it stops at the next slash. */
  readonly isShallow: boolean;
  readonly afterKey: string | undefined;
  readonly pageToken: string | undefined;
}

export interface ListPage {
  readonly files: readonly (ObjectStat & { readonly key: string })[];
  /** Keys that end in a slash. */
  readonly folders: readonly string[];
  readonly nextPageToken: string | undefined;
}

/** What is to be stored. */
export interface Content {
  readonly length: number;
  readonly md5: Buffer;
  pieces(): AsyncIterable<Uint8Array>;
}

/** The store is the one to use now, since credentials may be renewed between two parts. */
export interface PartUploader {
  start(name: ObjectName): Promise<string>;
  /** Parts count from 1. Returns what `finish` needs to know of it. */
  put(name: ObjectName, upload: string, number: number, bytes: Uint8Array): Promise<unknown>;
  finish(name: ObjectName, upload: string, parts: readonly unknown[]): Promise<void>;
  abort(name: ObjectName, upload: string): Promise<void>;
}

/** What an error says, in the terms of HTTP. */
export interface Complaint {
  /** Undefined if no whole answer came. A name that is taken is 412. */
  readonly status: number | undefined;
  /** The store's own word for it. */
  readonly name: string;
  readonly kind?: "transient" | "denial" | "noBucket" | "noSpace";
  /** A sentence on what to do. */
  readonly advice?: string;
}

export interface ObjectStore {
  /** As they were found, in the environment too. No secret is among them. */
  readonly settings: CloudOptions;
  /** For files too large for one request. A store has one or the other. */
  readonly large:
    PartUploader | ((name: ObjectName, content: Content, signal?: AbortSignal) => Promise<void>);
  /** The one spelling of a bucket's URI. It throws if no store could have that bucket. */
  bucketUri(bucket: string): string;
  /** Undefined for a folder. */
  head(name: ObjectName): Promise<ObjectStat | undefined>;
  get(name: ObjectName, range: ByteRange | undefined, signal?: AbortSignal): Promise<Download>;
  /** Undefined if the answer is no whole listing. */
  list(request: ListRequest): Promise<ListPage | undefined>;
  put(name: ObjectName, bytes: Uint8Array, ifAbsent: boolean): Promise<void>;
  delete(name: ObjectName): Promise<void>;
  complaintOf(error: unknown): Complaint;
  /** Those that no message may show. */
  secrets(hasAnswered: boolean): Promise<(string | undefined)[]>;
}

export type OpenStore = (options: CloudOptions, access: Access, agents: Agents) => Promise<ObjectStore>;
