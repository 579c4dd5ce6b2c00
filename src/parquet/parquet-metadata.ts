// A Parquet file's metadata, refused by name where DuckDB could read none of the file.
import type { FileMetaData } from "hyparquet";
import { parquetMetadata } from "hyparquet/src/metadata.js";
import { damagedFile, decoding, missingFile, UnsupportedFeatureError } from "../errors.js";
import { LocalStorage } from "../storage/local.js";
import { readTableFile, type Storage } from "../storage/storage.js";
import type { FileKey } from "../table/file-key.js";
import { asBuffer } from "../table/scalar.js";
import { type DecryptedFooter, decryptFooter } from "./encryption/decrypt-footer.js";
import { ENCRYPTED_MAGIC, MAGIC } from "./format.js";

const FIRST_READ_BYTES = 32 * 1024;
/** The footer's length, and the magic number. */
export const TRAILER_BYTES = 8;

export interface FileTail {
  readonly metadata: FileMetaData;
  /** All that was read of the file's end. */
  readonly bytes: Uint8Array;
  /** From the start of the metadata to the file's end. */
  readonly footer: Uint8Array;
  /** Of the file, as storage has it. */
  readonly sizeBytes: number;
  /** Of an encrypted file. `metadata` is then parsed from this. */
  readonly decrypted?: DecryptedFooter;
}

function unsupportedIn(metadata: FileMetaData): string | undefined {
  if (metadata.row_groups.some(({ columns }) => columns.some((chunk) => chunk.crypto_metadata)))
    return "Parquet encryption";
  const { schema } = metadata;
  const bson = schema.find(({ converted_type }) => converted_type === "BSON");
  if (bson) return `The type BSON of "${bson.name}"`;
  const keysOnly = schema.find(
    ({ converted_type }, place) => converted_type === "MAP" && schema[place + 1]?.num_children === 1,
  );
  if (keysOnly) return `The map "${keysOnly.name}", which has keys and no values,`;
  return undefined;
}

/** `name` is what errors call the file. */
export async function readTail(
  storage: Storage,
  {
    location,
    sizeBytes,
    key,
  }: { readonly location: string; readonly sizeBytes: number; readonly key?: FileKey },
  name = location,
): Promise<FileTail> {
  const tail = (size: number, length: number): Promise<Uint8Array> =>
    readTableFile(storage, location, { offset: Math.max(0, size - length), length: length + 1 });
  let size = sizeBytes;
  let bytes = await tail(size, FIRST_READ_BYTES);
  if (bytes.length !== Math.min(size, FIRST_READ_BYTES)) {
    // Some writers record a wrong size, which other readers forgive.
    size = (await storage.stat(location))?.sizeBytes ?? -1;
    if (size < 0) throw missingFile(name);
    bytes = await tail(size, FIRST_READ_BYTES);
  }
  const trailer = asBuffer(bytes).subarray(-TRAILER_BYTES);
  const magic = trailer.subarray(4);
  if (!key && magic.equals(ENCRYPTED_MAGIC))
    throw new UnsupportedFeatureError(
      `Parquet encryption is not supported without a key from an Iceberg table: ${name}`,
    );
  if (!magic.equals(key ? ENCRYPTED_MAGIC : MAGIC))
    throw damagedFile(
      name,
      `it does not end as a Parquet file ${key ? "with an encrypted footer " : ""}does`,
    );
  const length = trailer.readUInt32LE() + TRAILER_BYTES;
  if (length > bytes.length && length <= size) {
    const rest = await readTableFile(storage, location, {
      offset: size - length,
      length: length - bytes.length,
    });
    bytes = Buffer.concat([rest, bytes]);
  }
  return decoding(name, () => {
    const footer = bytes.subarray(-length);
    const decrypted = key && decryptFooter(footer.subarray(0, -TRAILER_BYTES), key, name);
    const metadata = parquetMetadata(decrypted?.plain ?? bytes, { geoparquet: false });
    const unsupported = unsupportedIn(metadata);
    if (unsupported) throw new UnsupportedFeatureError(`${unsupported} is not supported: ${name}`);
    return { metadata, bytes, footer, sizeBytes: size, decrypted };
  });
}

/** For a file on the local disk, whose size nobody has recorded. */
export async function readLocalTail(path: string, name = path): Promise<FileTail> {
  const disk = new LocalStorage();
  return readTail(disk, { location: path, sizeBytes: (await disk.stat(path))?.sizeBytes ?? 0 }, name);
}
