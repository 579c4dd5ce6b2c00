// Makes ready what a scan is about to read: it downloads and decrypts chunks, verifies checksums, and makes stand-ins.
import { rm } from "node:fs/promises";
import type { ChunkSelection, Session } from "../duckdb/session.js";
import { missingFile, present, withReferrer } from "../errors.js";
import { decodingOf, storedNamesOf } from "../parquet/decoding.js";
import { CHECKED_FILES_AT_ONCE, checkPages, type PageTally } from "../parquet/page-checks.js";
import { totalLength } from "../storage/byte-ranges.js";
import { cacheStem } from "../storage/object-cache.js";
import { isNotFound, type RangeCache, type RangeRequest, type Storage } from "../storage/storage.js";
import type { Field } from "../table/schema.js";
import { mapConcurrently } from "../util/collections.js";
import type { ParquetFile } from "./parquet-file.js";
import { patchesFor, writeStandIn } from "./stand-ins.js";

export interface FileReader {
  readonly session: Session;
  readonly storage: Storage;
}

export interface ChunkRequest<File extends ParquetFile = ParquetFile> extends ChunkSelection {
  readonly file: File;
  /** The caller has these columns in memory, so the file only keeps its place among the others. */
  readonly isSkipped?: boolean;
  /** The pages whose checksums are verified. By default all that are asked for. */
  readonly checked?: ChunkSelection;
}

interface Fetch<File> {
  /** Ready to be scanned, in the order of their requests. */
  readonly files: Promise<File[]>;
  /** Closing the session does this too. */
  release(): Promise<void>;
}

/** A filter on positions is the same for all files of a scan, so a file needs its own scan to skip row groups. */
export const MAX_OWN_SCANS = 64;

// Parts start small, so that work begins early, and grow, since each one costs a query.
const FIRST_PART_BYTES = 32e6;
const LARGEST_PART_BYTES = 512e6;

export function chunkRequests<File extends ParquetFile>(
  files: readonly File[],
  columns: readonly Field[],
): ChunkRequest<File>[] {
  return files.map((file) => ({ file, columns }));
}

/** Up to here, verifying a column takes under a tenth of the time of decoding it. */
const CHEAPLY_CHECKED_ROW_BYTES = 2;

/** For columns whose values go into no new file: those that cost little to verify, which beside a download all do. */
export function cheapToCheck({ footer }: ParquetFile, columns: readonly Field[]): ChunkSelection {
  const isCheap = (column: Field): boolean =>
    (footer.columnBytes(column) ?? 0) <= CHEAPLY_CHECKED_ROW_BYTES * footer.recordCount;
  return { columns: footer.remote ? columns : columns.filter(isCheap) };
}

/** The file must have been fetched. */
export async function checkChunks(
  { signal }: Pick<Session, "signal">,
  { location, listedIn, footer, fetched }: ParquetFile,
  { columns, rowGroups }: Partial<ChunkSelection>,
): Promise<PageTally> {
  // Decrypting them has proved more than a checksum could.
  if (footer.encrypted) return { checkedBytes: totalLength(footer.chunksOf(columns, rowGroups)) };
  const local = { path: fetched?.original ?? location, name: location, sizeBytes: footer.sizeBytes };
  return checkPages(local, footer.chunksOf(columns, rowGroups), signal).catch((error: unknown) => {
    throw withReferrer(isNotFound(error) ? missingFile(location) : error, listedIn);
  });
}

function remoteOf({ file, isSkipped }: ChunkRequest): ParquetFile["footer"]["remote"] {
  return isSkipped ? undefined : file.footer.remote;
}

function wantedBy(request: ChunkRequest): RangeRequest[] {
  const remote = remoteOf(request);
  return remote
    ? [{ object: remote.object, ranges: remote.rangesOf(request.columns, request.rowGroups) }]
    : [];
}

function cacheFor(storage: Storage, requests: readonly ChunkRequest[]): RangeCache | undefined {
  const remote = requests.find(remoteOf);
  return remote && storage.remoteFor?.(remote.file.location)?.cache;
}

function startDownload<File extends ParquetFile>(
  { session, storage }: FileReader,
  requests: readonly ChunkRequest<File>[],
): Fetch<File> {
  const hold = cacheFor(storage, requests)?.hold(requests.flatMap(wantedBy), session.signal);
  if (!hold)
    return { files: Promise.resolve(requests.map(({ file }) => file)), release: () => Promise.resolve() };
  for (const { file, columns, rowGroups } of requests)
    session.fetchedChunks.set(file.location, { columns, rowGroups });
  const files = hold.paths.then(
    (paths) => {
      const unused = paths.values();
      return requests.map((request) => {
        if (!remoteOf(request)) return request.file;
        const path = present(unused.next().value);
        return { ...request.file, fetched: { path, original: path, columns: request.columns } };
      });
    },
    (error: unknown) => {
      session.signal?.throwIfAborted();
      throw error;
    },
  );
  return { files, release: session.untilClosed(() => hold.release()) };
}

/** The file with a plain copy of these chunks, if it is encrypted. That is noted in `made`. */
async function decrypted<File extends ParquetFile>(
  session: Session,
  { file, columns, rowGroups }: ChunkRequest<File>,
  made: string[],
): Promise<File> {
  const { footer, location, listedIn, fetched } = file;
  if (!footer.encrypted) return file;
  const path = session.tempFile(`-${cacheStem(location)}.parquet`);
  made.push(path);
  const stored = { path: fetched?.original ?? location, name: location, sizeBytes: footer.sizeBytes };
  const chunks = {
    fields: storedNamesOf(footer.decoding, columns),
    rowGroups: rowGroups?.map(({ index }) => index),
  };
  await footer.encrypted.decrypt(stored, path, chunks, session.signal).catch((error: unknown) => {
    throw withReferrer(isNotFound(error) ? missingFile(location) : error, listedIn);
  });
  return { ...file, fetched: { path, original: path, columns } };
}

/** The file with its stand-in, if it needs one for these columns. That is noted in `made`. */
async function withStandIn<File extends ParquetFile>(
  session: Session,
  { file, columns, rowGroups, isSkipped }: ChunkRequest<File>,
  made: string[],
): Promise<File> {
  const { footer, location, fetched } = file;
  const { decoding } = footer;
  const oddities = session.oddFiles.get(location);
  const marked = oddities ? { ...file, isOdd: true } : file;
  const patches = patchesFor(decoding, columns, oddities);
  if (isSkipped || patches.size === 0) return marked;
  session.signal?.throwIfAborted();
  const path = session.tempFile(".parquet");
  made.push(path);
  const original = fetched?.original ?? location;
  const metadata = await writeStandIn(path, {
    original,
    patches,
    names: storedNamesOf(decoding, columns),
    rowGroups: rowGroups?.map(({ index }) => index),
  });
  return {
    ...marked,
    fetched: { path, original, columns, decoding: decodingOf(metadata, decoding.layout, location) },
  };
}

export function startFetch<File extends ParquetFile>(
  reader: FileReader,
  requests: readonly ChunkRequest<File>[],
): Fetch<File> {
  const { session } = reader;
  const download = startDownload(reader, requests);
  const made: string[] = [];
  const ready = async (request: ChunkRequest<File>): Promise<File> => {
    const { isSkipped, checked = request } = request;
    const file = isSkipped ? request.file : await decrypted(session, request, made);
    if (!isSkipped && checked.columns.length > 0) await checkChunks(session, file, checked);
    return withStandIn(session, { ...request, file }, made);
  };
  const files = download.files.then((fetched) =>
    mapConcurrently(
      requests.map((request, index) => ({ ...request, file: present(fetched[index]) })),
      ready,
      CHECKED_FILES_AT_ONCE,
    ),
  );
  // One that runs ahead may never be awaited.
  const settled = files.catch(() => undefined);
  const release = async (): Promise<void> => {
    await download.release();
    await settled;
    await Promise.all(made.map((path) => rm(path, { force: true })));
  };
  return { files, release };
}

export async function withFetched<File extends ParquetFile, Result>(
  reader: FileReader,
  requests: readonly ChunkRequest<File>[],
  work: (files: File[]) => Promise<Result>,
): Promise<Result> {
  const fetch = startFetch(reader, requests);
  try {
    return await work(await fetch.files);
  } finally {
    await fetch.release();
  }
}

interface Part<File extends ParquetFile> {
  readonly requests: ChunkRequest<File>[];
  bytes: number;
}

function bytesToFetch(request: ChunkRequest, cache: RangeCache | undefined): number {
  const { file, columns, rowGroups, isSkipped } = request;
  const [wanted] = wantedBy(request);
  if (cache && wanted) return cache.bytesToHold(wanted.ranges);
  return file.footer.encrypted && !isSkipped ? totalLength(file.footer.chunksOf(columns, rowGroups)) : 0;
}

function partsOf<File extends ParquetFile>(
  requests: readonly ChunkRequest<File>[],
  cache: RangeCache | undefined,
): Part<File>[] {
  const parts: Part<File>[] = [];
  const maxFiles = requests.some(({ rowGroups }) => rowGroups) ? MAX_OWN_SCANS : Infinity;
  for (const request of requests) {
    const bytes = bytesToFetch(request, cache);
    const limit = Math.min(
      FIRST_PART_BYTES * 2 ** (parts.length - 1),
      LARGEST_PART_BYTES,
      (cache?.sizeBytes ?? Infinity) / 2,
    );
    const last = parts.at(-1);
    if (last && last.bytes + bytes <= limit && last.requests.length < maxFiles) {
      last.requests.push(request);
      last.bytes += bytes;
    } else {
      parts.push({ requests: [request], bytes });
    }
  }
  return parts;
}

/** Yields the files in parts that fit the cache, and fetches each part while the one before is worked on. */
export async function* fetchInParts<File extends ParquetFile>(
  reader: FileReader,
  requests: readonly ChunkRequest<File>[],
): AsyncGenerator<File[]> {
  const cache = cacheFor(reader.storage, requests);
  const isFetched = cache ?? requests.some(({ file }) => file.footer.encrypted);
  const parts = isFetched ? partsOf(requests, cache) : [{ requests, bytes: 0 }];
  let ahead: Fetch<File> | undefined;
  try {
    for (const [index, part] of parts.entries()) {
      const current = ahead ?? startFetch(reader, part.requests);
      ahead = undefined;
      try {
        const files = await current.files;
        const next = parts[index + 1];
        if (next && part.bytes + next.bytes <= (cache?.sizeBytes ?? Infinity))
          ahead = startFetch(reader, next.requests);
        yield files;
      } finally {
        await current.release();
      }
    }
  } finally {
    await ahead?.release();
  }
}

/** `fetchInParts`, for the same columns of every row group of every file. */
export function fetchColumns<File extends ParquetFile>(
  reader: FileReader,
  files: readonly File[],
  columns: readonly Field[],
): AsyncGenerator<File[]> {
  return fetchInParts(reader, chunkRequests(files, columns));
}
