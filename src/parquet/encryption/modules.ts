// Parquet's modular encryption: each part of a file is encrypted alone, and bound to its file, its kind and its place.
import { UnsupportedFeatureError } from "../../errors.js";
import { type FileKey, NOT_AUTHENTIC } from "../../table/file-key.js";
import { asBuffer } from "../../table/scalar.js";
import { GCM_OVERHEAD_BYTES, gcmDecrypt, gcmEncrypt } from "../../util/aes-gcm.js";
import type { ByteReader } from "../../util/bytes.js";

/** The kinds of module, as headers and what follows them. */
export const DATA_PAGE_MODULES = { header: 4, body: 2 } as const;
export const DICTIONARY_MODULES = { header: 5, body: 3 } as const;
export const BLOOM_FILTER_MODULES = { header: 8, body: 9 } as const;
export const FOOTER_MODULE = 0;

export interface ModulePair {
  readonly header: number;
  readonly body: number;
}

/** A field that Parquet does not have. It lengthens a decrypted header, so that no offset in the file moves. */
export const PADDING_FIELD = 1000;

const LENGTH_BYTES = 4;
export const MODULE_OVERHEAD_BYTES = LENGTH_BYTES + GCM_OVERHEAD_BYTES;
const MAX_ORDINAL = 2 ** 15 - 1;

export class ModuleCipher {
  readonly #key: FileKey;
  readonly #fileAad: Buffer;

  constructor(key: FileKey, fileUnique: Uint8Array) {
    this.#key = key;
    this.#fileAad = Buffer.concat([key.aadPrefix, fileUnique]);
  }

  /** `ordinals` are those of the row group, the column and the data page, as far as the kind has them. */
  encrypt(kind: number, ordinals: readonly number[], plain: Uint8Array): Buffer[] {
    if (ordinals.some((ordinal) => ordinal > MAX_ORDINAL))
      throw new UnsupportedFeatureError(
        `An encrypted file cannot have more than ${MAX_ORDINAL} row groups, columns, or pages in a chunk`,
      );
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32LE(GCM_OVERHEAD_BYTES + plain.length);
    return [length, ...gcmEncrypt(this.#key.key, this.#aadOf(kind, ordinals), plain)];
  }

  /** Leaves the reader at the module's end. */
  decrypt(kind: number, ordinals: readonly number[], reader: ByteReader): Buffer {
    reader.skip(LENGTH_BYTES);
    const start = reader.offset;
    reader.offset += asBuffer(reader.bytes).readUInt32LE(start - LENGTH_BYTES);
    const plain =
      reader.offset <= reader.bytes.length &&
      gcmDecrypt(this.#key.key, this.#aadOf(kind, ordinals), reader.bytes.subarray(start, reader.offset));
    if (!plain) throw new Error(NOT_AUTHENTIC);
    return plain;
  }

  #aadOf(kind: number, ordinals: readonly number[]): Buffer {
    const aad = Buffer.allocUnsafe(this.#fileAad.length + 1 + 2 * ordinals.length);
    let at = aad.writeUInt8(kind, this.#fileAad.copy(aad));
    for (const ordinal of ordinals) at = aad.writeInt16LE(ordinal, at);
    return aad;
  }
}
