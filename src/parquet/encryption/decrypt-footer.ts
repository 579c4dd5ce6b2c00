// The footer of an encrypted file, as that of a plain file whose chunks lie at the same offsets.
import { UnsupportedFeatureError } from "../../errors.js";
import { type FileKey, NOT_AUTHENTIC } from "../../table/file-key.js";
import { ByteReader } from "../../util/bytes.js";
import { asFooter } from "../footer-patch.js";
import { AES_GCM, AES_GCM_V1, CHUNK, FILE, FILE_CRYPTO, ROW_GROUP, WITH_FOOTER_KEY } from "../format.js";
import {
  bytesIn,
  fieldsOf,
  itemsOf,
  list,
  readFields,
  required,
  struct,
  type ThriftValue,
} from "../thrift.js";
import { FOOTER_MODULE, ModuleCipher } from "./modules.js";

export interface DecryptedFooter {
  readonly cipher: ModuleCipher;
  /** With its length and the magic number. */
  readonly plain: Buffer;
}

/** Page indexes go too: nothing here reads them, and they would each need decrypting. */
function plainChunk({ bytes }: ThriftValue, name: string): ThriftValue {
  const fields = fieldsOf(bytes);
  const crypto = fields.get(CHUNK.cryptoMetadata);
  if (!crypto || !fieldsOf(crypto.bytes).has(WITH_FOOTER_KEY))
    throw new UnsupportedFeatureError(
      `Parquet encryption with a key for each column, or of only some columns, is not supported: ${name}`,
    );
  return struct({
    [CHUNK.offset]: fields.get(CHUNK.offset),
    [CHUNK.metadata]: required(fields, CHUNK.metadata),
  });
}

/** `stored` runs from the start of the footer to its length. */
export function decryptFooter(stored: Uint8Array, key: FileKey, name: string): DecryptedFooter {
  const reader = new ByteReader(stored);
  const algorithm = fieldsOf(required(readFields(reader), FILE_CRYPTO.algorithm).bytes).get(AES_GCM_V1);
  if (!algorithm)
    throw new UnsupportedFeatureError(`Parquet encryption other than AES_GCM_V1 is not supported: ${name}`);
  const cipher = new ModuleCipher(key, bytesIn(required(fieldsOf(algorithm.bytes), AES_GCM.aadFileUnique)));
  const fields = fieldsOf(cipher.decrypt(FOOTER_MODULE, [], reader));
  if (reader.offset !== stored.length) throw new Error(NOT_AUTHENTIC);
  const groups = itemsOf(required(fields, FILE.rowGroups)).map(({ bytes }) => {
    const group = fieldsOf(bytes);
    const chunks = itemsOf(required(group, ROW_GROUP.chunks)).map((chunk) => plainChunk(chunk, name));
    return struct({ [ROW_GROUP.chunks]: list(chunks) }, group);
  });
  return { cipher, plain: asFooter(struct({ [FILE.rowGroups]: list(groups) }, fields)) };
}
