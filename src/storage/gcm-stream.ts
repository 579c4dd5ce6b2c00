// Iceberg's AES GCM Stream: a header, and blocks that are each encrypted alone, and bound to their place.
import { damagedFile } from "../errors.js";
import { type FileKey, NOT_AUTHENTIC } from "../table/file-key.js";
import { GCM_OVERHEAD_BYTES, gcmDecrypt, gcmEncrypt } from "../util/aes-gcm.js";
import { getOrCreate } from "../util/collections.js";
import { type ByteRange, readTableFile, type Storage } from "./storage.js";

/** Java writes and reads no other size. */
const BLOCK_BYTES = 2 ** 20;
const STORED_BLOCK_BYTES = BLOCK_BYTES + GCM_OVERHEAD_BYTES;

function littleEndian(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

const HEADER = Buffer.concat([Buffer.from("AGS1"), littleEndian(BLOCK_BYTES)]);

function blockAad({ aadPrefix }: FileKey, index: number): Buffer {
  return Buffer.concat([aadPrefix, littleEndian(index)]);
}

function blocksOf(bytes: Uint8Array, size: number): Uint8Array[] {
  const count = Math.max(1, Math.ceil(bytes.length / size));
  return Array.from({ length: count }, (_, index) => bytes.subarray(index * size, (index + 1) * size));
}

export function encryptStream(key: FileKey, plain: Uint8Array): Buffer {
  const blocks = blocksOf(plain, BLOCK_BYTES).flatMap((block, index) =>
    gcmEncrypt(key.key, blockAad(key, index), block),
  );
  return Buffer.concat([HEADER, ...blocks]);
}

function afterHeader(location: string, stored: Uint8Array): Uint8Array {
  if (HEADER.equals(stored.subarray(0, HEADER.length))) return stored.subarray(HEADER.length);
  throw damagedFile(location, "it does not start as an encrypted file does");
}

function decryptBlock(location: string, key: FileKey, index: number, stored: Uint8Array): Buffer {
  const plain = gcmDecrypt(key.key, blockAad(key, index), stored);
  if (plain) return plain;
  throw damagedFile(location, stored.length === 0 ? "it is cut short" : NOT_AUTHENTIC);
}

/** `sizeBytes` must come with the key. Without it, a file that was cut at a block's end would pass. */
export function decryptStream(location: string, key: FileKey, sizeBytes: number, stored: Uint8Array): Buffer {
  if (stored.length !== sizeBytes)
    throw damagedFile(location, `it has ${stored.length} bytes, where ${sizeBytes} were encrypted`);
  const blocks = blocksOf(afterHeader(location, stored), STORED_BLOCK_BYTES);
  return Buffer.concat(blocks.map((block, index) => decryptBlock(location, key, index, block)));
}

/** A block holds many small ranges, so it is kept for as long as the key's object is. */
const blocksRead = new WeakMap<FileKey, Map<number, Promise<Buffer>>>();

async function readBlock(storage: Storage, location: string, key: FileKey, index: number): Promise<Buffer> {
  const end = HEADER.length + (index + 1) * STORED_BLOCK_BYTES;
  const offset = index === 0 ? 0 : end - STORED_BLOCK_BYTES;
  const stored = await readTableFile(storage, location, { offset, length: end - offset });
  return decryptBlock(location, key, index, index === 0 ? afterHeader(location, stored) : stored);
}

/** The range is one of the plaintext. */
export async function readEncryptedRange(
  storage: Storage,
  location: string,
  key: FileKey,
  { offset, length }: ByteRange,
): Promise<Buffer> {
  const known = getOrCreate(blocksRead, key, () => new Map());
  const pieces: Buffer[] = [];
  for (let at = offset; at < offset + length;) {
    const [index, start] = [Math.floor(at / BLOCK_BYTES), at % BLOCK_BYTES];
    const block = await getOrCreate(known, index, () => readBlock(storage, location, key, index)).catch(
      (error: unknown) => {
        known.delete(index);
        throw error;
      },
    );
    const piece = block.subarray(start, start + offset + length - at);
    if (piece.length === 0) throw damagedFile(location, "it is cut short");
    pieces.push(piece);
    at += piece.length;
  }
  return Buffer.concat(pieces);
}
