// Arrow IPC files and streams, which the optional package apache-arrow reads.
import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import type * as Arrow from "apache-arrow";
import xxhash from "xxhash-wasm";
import type { Session } from "../../duckdb/session.js";
import { LakemergeError, messageOf } from "../../errors.js";
import { asBuffer } from "../../table/scalar.js";
import { loadArrow } from "../../util/arrow.js";
import { BufferCursor } from "../byte-cursor.js";
import type { HeldSource } from "../held.js";
import { unreadable } from "../read-options.js";
import { endsWith, firstBytes, type SourceFile } from "../source-file.js";
import { loadZstd } from "../zstd.js";
import { type ArrowPart, stageArrow } from "./batches.js";

const FILE_MAGIC = "ARROW1";
const END_OF_STREAM = "\xFF\xFF\xFF\xFF\0\0\0\0";
const LZ4_FLAGS = { contentChecksum: 0x04, blockChecksums: 0x10 };

/** The package has no codecs of its own, and Feather files are compressed by default. */
async function addCodecs({ compressionRegistry, CompressionType }: Partial<typeof Arrow>): Promise<void> {
  if (!compressionRegistry || !CompressionType) return;
  const [unzstd, hashes, { default: lz4 }] = await Promise.all([loadZstd(), xxhash(), import("lz4js")]);
  const unlz4 = (frame: Buffer): Uint8Array => {
    const flags = frame.readUInt8(4);
    // lz4js looks for those in the wrong place, and verifies no checksum.
    if (flags & LZ4_FLAGS.blockChecksums) throw new Error("LZ4 with checksums of blocks is not supported");
    const plain = lz4.decompress(frame);
    if (flags & LZ4_FLAGS.contentChecksum && hashes.h32Raw(plain) !== frame.readUInt32LE(frame.length - 4))
      throw new Error("a buffer fails its checksum");
    return plain;
  };
  const decoders = [
    [CompressionType.LZ4_FRAME, unlz4],
    // A copy, since Arrow needs its buffers aligned.
    [
      CompressionType.ZSTD,
      (frame: Buffer) => new Uint8Array(Buffer.concat([...unzstd(new BufferCursor(frame))])),
    ],
  ] as const;
  for (const [type, decode] of decoders) {
    const own = compressionRegistry.get(type);
    if (!own?.decode) compressionRegistry.set(type, { ...own, decode: (bytes) => decode(asBuffer(bytes)) });
  }
}

async function* batchesOf(
  { RecordBatchReader, Table }: typeof Arrow,
  file: SourceFile,
): AsyncGenerator<object> {
  const isFile = (await firstBytes(file)).toString("latin1", 0, FILE_MAGIC.length) === FILE_MAGIC;
  // A stream that is cut between two batches would pass for a shorter one.
  if (!(await endsWith(file, isFile ? FILE_MAGIC : END_OF_STREAM)))
    throw new Error("it is cut short, or its writer never closed it");
  const [handle, stream] = isFile ? [await open(file.path)] : [undefined, createReadStream(file.path)];
  try {
    const readers = handle ? [await RecordBatchReader.from(handle)] : RecordBatchReader.readAll(stream);
    for await (const reader of readers) {
      await reader.open();
      // A file without batches still has its columns.
      yield new Table(reader.schema, []);
      yield* reader;
    }
  } finally {
    stream?.destroy();
    await handle?.close();
  }
}

export async function stageArrowFiles(
  session: Session,
  files: readonly SourceFile[],
  label: string,
): Promise<HeldSource> {
  const arrow = await loadArrow(`${label} is Arrow, which`);
  await addCodecs(arrow);
  async function* parts(): AsyncGenerator<ArrowPart> {
    for (const file of files) {
      try {
        for await (const rows of batchesOf(arrow, file)) yield { rows, file };
      } catch (error) {
        throw error instanceof LakemergeError ? error : unreadable(file.name, `Arrow: ${messageOf(error)}`);
      }
    }
  }
  return stageArrow(session, parts(), label);
}
