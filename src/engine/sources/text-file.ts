// A file as text, whatever its compression and encoding.
import { createReadStream } from "node:fs";
import { appendFile, stat, writeFile } from "node:fs/promises";
import { pipeline } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { messageOf } from "../../errors.js";
import { onDisk } from "../../storage/local.js";
import type { Session } from "../session.js";
import { decoderFor, encodingNamed } from "./decoders.js";
import {
  ENCODING_ADVICE,
  isAllUtf8,
  markedEncoding,
  requireWindows1252,
  unmarkedUtf16,
  UTF_8,
} from "./encoding.js";
import { unreadable } from "./read-options.js";

export const HEAD_BYTES = 256 * 1024;
/** Ctrl-Z, with which DOS programs end a file. */
const END_MARK = "\x1A";

const OTHER_KINDS: readonly (readonly [magic: string, kind: string])[] = [
  ["PK\x03\x04", "a ZIP archive or a workbook"],
  ["\xD0\xCF\x11\xE0", "an Excel 97 workbook"],
  ["\x28\xB5\x2F\xFD", "compressed with Zstandard"],
  ["\xFD7zXZ", "compressed with xz"],
  ["ARROW1\0", "an Arrow file"],
  ["\xFF\xFE\0\0", "UTF-32 text"],
  ["\0\0\xFE\xFF", "UTF-32 text"],
];

export interface SourceFile {
  readonly path: string;
  /** What errors call it. */
  readonly name: string;
}

interface ByteFile extends SourceFile {
  readonly isGzip: boolean;
  readonly signal: AbortSignal | undefined;
}

export interface TextFile extends ByteFile {
  /** Undefined while only the head is known to be UTF-8. */
  readonly encoding: string | undefined;
  readonly head: string;
  readonly isHeadWhole: boolean;
  readonly hasEndMark: boolean;
}

async function* bytesOf({ path, name, isGzip, signal }: ByteFile): AsyncGenerator<Buffer> {
  const raw = createReadStream(path, { highWaterMark: HEAD_BYTES });
  try {
    for await (const chunk of isGzip
      ? pipeline(raw, createGunzip({ chunkSize: HEAD_BYTES }), () => undefined)
      : raw) {
      signal?.throwIfAborted();
      yield chunk as Buffer;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw unreadable(name, `${isGzip ? "gzip: " : ""}${messageOf(error)}`);
  }
}

async function firstBytes(file: ByteFile): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of bytesOf(file)) {
    chunks.push(chunk);
    if ((length += chunk.length) >= HEAD_BYTES) break;
  }
  return Buffer.concat(chunks);
}

function withoutEndMark(text: string): string {
  return text.endsWith(END_MARK) ? text.slice(0, -1) : text;
}

/** A gzip file is not searched, since that would unpack all of it. */
async function endsInMark({ path, isGzip }: ByteFile): Promise<boolean> {
  if (isGzip) return false;
  return onDisk("read", path, async () => {
    const { size } = await stat(path);
    return (await readText(createReadStream(path, { start: size - 1 }))) === END_MARK;
  });
}

export async function isParquet(file: SourceFile): Promise<boolean> {
  const head = await firstBytes({ ...file, isGzip: false, signal: undefined });
  // A control byte follows the magic, which tells it from a CSV column called PAR1.
  return head.toString("latin1", 0, 4) === "PAR1" && (head[4] === 0x15 || head.includes(0));
}

export async function openText(
  { signal }: Session,
  source: SourceFile,
  givenEncoding: string | undefined,
): Promise<TextFile> {
  const stored = await firstBytes({ ...source, signal, isGzip: false });
  const file = { ...source, signal, isGzip: stored[0] === 0x1f && stored[1] === 0x8b };
  const head = file.isGzip ? await firstBytes(file) : stored;
  const [, kind] = OTHER_KINDS.find(([magic]) => head.toString("latin1", 0, magic.length) === magic) ?? [];
  if (kind) throw unreadable(file.name, `it is ${kind}. Save it as CSV, JSON or Parquet`);
  const isHeadWhole = head.length < HEAD_BYTES;
  const encoding =
    markedEncoding(head) ??
    (givenEncoding === undefined ? unmarkedUtf16(head) : encodingNamed(givenEncoding)) ??
    ((await isAllUtf8([head], isHeadWhole)) ? undefined : await requireWindows1252(bytesOf(file), file.name));
  // Unless it streams, Node decodes Windows-1252 as Latin-1, which has no euro sign.
  const text = decoderFor(encoding ?? UTF_8, { fatal: false }).decode(head, { stream: true });
  const hasEndMark = isHeadWhole ? text.endsWith(END_MARK) : await endsInMark(file);
  return { ...file, encoding, isHeadWhole, hasEndMark, head: isHeadWhole ? withoutEndMark(text) : text };
}

/** Whether DuckDB may be able to read it as it is. */
export function isCleanUtf8({ encoding = UTF_8, hasEndMark }: TextFile): boolean {
  return encoding === UTF_8 && !hasEndMark;
}

export function compressionSetting({ isGzip }: TextFile): string {
  return `compression = '${isGzip ? "gzip" : "uncompressed"}'`;
}

/** All the text, in pieces, without a byte-order mark or an end mark. */
export async function* textOf(file: TextFile): AsyncGenerator<string> {
  const encoding =
    file.encoding ??
    ((await isAllUtf8(bytesOf(file), true)) ? UTF_8 : await requireWindows1252(bytesOf(file), file.name));
  const decoder = decoderFor(encoding, { fatal: true });
  const decode = (chunk?: Buffer): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw unreadable(file.name, `it is cut short, or not all ${encoding}. ${ENCODING_ADVICE}`);
    }
  };
  let held = "";
  for await (const chunk of bytesOf(file)) {
    const text = held + decode(chunk);
    held = text.endsWith(END_MARK) ? END_MARK : "";
    yield withoutEndMark(text);
  }
  yield withoutEndMark(held + decode());
}

/** Returns the path of a file that goes with the session. */
export async function writeTemporary(
  session: Session,
  pieces: AsyncIterable<string | Buffer>,
): Promise<string> {
  const file = session.tempFile(".copy");
  await onDisk("write", file, () => writeFile(file, ""));
  for await (const piece of pieces) await onDisk("write", file, () => appendFile(file, piece));
  return file;
}

/** A pipe can be read only once. */
export async function spoolPipe(session: Session, pipe: SourceFile): Promise<SourceFile> {
  const path = await writeTemporary(session, bytesOf({ ...pipe, isGzip: false, signal: session.signal }));
  return { ...pipe, path };
}
