// A source's bytes, as a plain file that can be read more than once.
import { createReadStream } from "node:fs";
import { appendFile, stat, writeFile } from "node:fs/promises";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import type { Session } from "../duckdb/session.js";
import { LakemergeError, messageOf } from "../errors.js";
import { onDisk, withFile } from "../storage/local.js";
import { type ByteCursor, FileCursor } from "./byte-cursor.js";
import { compressionOf } from "./file-kinds.js";
import { unreadable } from "./read-options.js";

export const HEAD_BYTES = 256 * 1024;

export interface SourceFile {
  readonly path: string;
  /** What errors call it. */
  readonly name: string;
  /** Present if whoever reads the file must note how many rows it has. */
  readonly tally?: { rows: number };
}

export async function sizeOf({ path, name }: SourceFile): Promise<number> {
  return (await onDisk("read", name, () => stat(path))).size;
}

/** `start` must be absent for a pipe. */
export async function* bytesOf(
  { path, name }: SourceFile,
  signal?: AbortSignal,
  start?: number,
): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of createReadStream(path, { highWaterMark: HEAD_BYTES, start })) {
      signal?.throwIfAborted();
      yield chunk as Buffer;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw unreadable(name, messageOf(error));
  }
}

/** At least `HEAD_BYTES`, if the file has so many. */
export async function firstBytes(file: SourceFile): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of bytesOf(file)) {
    chunks.push(chunk);
    if ((length += chunk.length) >= HEAD_BYTES) break;
  }
  return Buffer.concat(chunks);
}

/** `end` is bytes, as Latin-1. */
export function endsWith({ path }: SourceFile, end: string): Promise<boolean> {
  return withFile(path, "r", async (file) => {
    const [{ size }, bytes] = [await file.stat(), Buffer.alloc(end.length)];
    await file.read(bytes, 0, end.length, Math.max(0, size - end.length));
    return bytes.toString("latin1") === end;
  });
}

/** Returns the path of a file that goes with the session. */
export async function writeTemporary(
  session: Session,
  pieces: AsyncIterable<string | Uint8Array>,
): Promise<string> {
  const file = session.tempFile(".copy");
  await onDisk("write", file, () => writeFile(file, ""));
  for await (const piece of pieces) await onDisk("write", file, () => appendFile(file, piece));
  return file;
}

/** For a pipe, which can be read only once, or a file that may change. */
export async function copied(session: Session, file: SourceFile): Promise<SourceFile> {
  return { ...file, path: await writeTemporary(session, bytesOf(file, session.signal)) };
}

async function* gunzipped(file: SourceFile, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
  const gunzip = createGunzip({ chunkSize: HEAD_BYTES });
  try {
    for await (const chunk of pipeline(bytesOf(file, signal), gunzip, () => undefined)) {
      signal?.throwIfAborted();
      yield chunk as Buffer;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof LakemergeError ? error : unreadable(file.name, `gzip: ${messageOf(error)}`);
  }
  // zlib stops in silence at zeros, which may be padding, or a further member whose start is wiped.
  for await (const rest of bytesOf(file, signal, gunzip.bytesWritten))
    if (rest.some(Boolean)) throw unreadable(file.name, "gzip: other bytes follow the compressed data");
}

async function* unzstded(file: SourceFile, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  const { loadZstd } = await import("./zstd.js");
  const decompress = await loadZstd();
  yield* readingBytes(file, signal, "zstd", decompress);
}

/** Gives what `decode` makes of a file, and names the file in what it throws. */
export function* readingBytes<T>(
  { path, name }: SourceFile,
  signal: AbortSignal | undefined,
  format: string,
  decode: (bytes: ByteCursor) => Iterable<T>,
): Generator<T> {
  let cursor: FileCursor | undefined;
  try {
    for (const item of decode((cursor = new FileCursor(path)))) {
      signal?.throwIfAborted();
      yield item;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof LakemergeError ? error : unreadable(name, `${format}: ${messageOf(error)}`);
  } finally {
    cursor?.close();
  }
}

/** Not left to DuckDB, which does not verify gzip's checksum. */
export async function unpacked(session: Session, file: SourceFile): Promise<SourceFile> {
  const compression = compressionOf(await firstBytes(file));
  if (!compression) return file;
  const unpack = compression === "gzip" ? gunzipped : unzstded;
  return { ...file, path: await writeTemporary(session, unpack(file, session.signal)) };
}
