// The key of a file as its manifest holds it: a version, and Avro of the key, the AAD prefix and the file's size.
import avsc from "avsc";
import { decoding, UnsupportedFeatureError } from "../../../errors.js";
import { decryptStream, encryptStream } from "../../../storage/gcm-stream.js";
import { FileKey } from "../../../table/file-key.js";
import { asBuffer } from "../../../table/scalar.js";
import { AES_KEY_LENGTHS } from "../../../util/aes-gcm.js";

const VERSION = 1;

interface KeyMetadata {
  readonly key: Buffer;
  readonly aadPrefix: Buffer | null;
  readonly sizeBytes: number | null;
}

let compiled: avsc.Type | undefined;

function keyMetadataType(): avsc.Type {
  const fields = [
    { name: "key", type: "bytes" },
    { name: "aadPrefix", type: ["null", "bytes"] },
    { name: "sizeBytes", type: ["null", "long"] },
  ];
  return (compiled ??= avsc.Type.forSchema({ type: "record", name: "KeyMetadata", fields }));
}

export function encodeKeyMetadata({ key, aadPrefix }: FileKey, sizeBytes: number): Buffer {
  const record = { key: asBuffer(key), aadPrefix: asBuffer(aadPrefix), sizeBytes };
  return Buffer.concat([Buffer.of(VERSION), keyMetadataType().toBuffer(record)]);
}

/** `location` is the file's whose key it is. */
function decodeKeyMetadata(location: string, bytes: Buffer): { key: FileKey; sizeBytes: number | null } {
  if (bytes[0] !== VERSION)
    throw new UnsupportedFeatureError(
      `Key metadata other than Iceberg's standard one is not supported: ${location}`,
    );
  return decoding(`The key metadata of ${location}`, () => {
    // Early writers end after the prefix. A zero then says that there is no size.
    const padded = Buffer.concat([bytes, Buffer.of(0)]);
    const stored = keyMetadataType().decode(padded, 1).value as KeyMetadata | undefined;
    if (!stored || !AES_KEY_LENGTHS.includes(stored.key.length)) throw new Error("it holds no AES key");
    return { key: new FileKey(stored.key, stored.aadPrefix ?? Buffer.alloc(0)), sizeBytes: stored.sizeBytes };
  });
}

export function fileKeyOf(location: string, keyMetadata: Buffer | null | undefined): FileKey | undefined {
  return keyMetadata ? decodeKeyMetadata(location, keyMetadata).key : undefined;
}

/** Of a manifest or a manifest list. */
export function plaintextOf(
  location: string,
  keyMetadata: Buffer | null | undefined,
  stored: Uint8Array,
): Uint8Array {
  if (!keyMetadata) return stored;
  const { key, sizeBytes } = decodeKeyMetadata(location, keyMetadata);
  if (sizeBytes !== null) return decryptStream(location, key, sizeBytes, stored);
  throw new UnsupportedFeatureError(`Key metadata without the file's length is not supported: ${location}`);
}

/** A manifest, a manifest list or a Puffin file as it is stored. It gets a key of its own, if the table is encrypted. */
export function storedForm(
  plain: Uint8Array,
  keyBytes: number | undefined,
): { bytes: Uint8Array; keyMetadata: Buffer | undefined } {
  if (keyBytes === undefined) return { bytes: plain, keyMetadata: undefined };
  const key = FileKey.generate(keyBytes);
  const bytes = encryptStream(key, plain);
  return { bytes, keyMetadata: encodeKeyMetadata(key, bytes.length) };
}
