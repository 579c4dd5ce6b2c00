// AES-GCM as Iceberg and Parquet both store it: the nonce, the ciphertext and the tag.
import { type CipherGCMTypes, createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
export const GCM_OVERHEAD_BYTES = NONCE_BYTES + TAG_BYTES;
export const AES_KEY_LENGTHS: readonly number[] = [16, 24, 32];

function cipherFor(key: Uint8Array): CipherGCMTypes {
  return `aes-${8 * key.length}-gcm` as CipherGCMTypes;
}

/** In pieces, so that a large text is not copied again. */
export function gcmEncrypt(key: Uint8Array, aad: Uint8Array, plain: Uint8Array): Buffer[] {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(cipherFor(key), key, nonce).setAAD(aad);
  const text = cipher.update(plain);
  cipher.final();
  return [nonce, text, cipher.getAuthTag()];
}

/** Undefined unless the key, the AAD and every byte are those of the encryption. */
export function gcmDecrypt(key: Uint8Array, aad: Uint8Array, stored: Uint8Array): Buffer | undefined {
  if (stored.length < GCM_OVERHEAD_BYTES) return undefined;
  const decipher = createDecipheriv(cipherFor(key), key, stored.subarray(0, NONCE_BYTES));
  decipher.setAAD(aad).setAuthTag(stored.subarray(-TAG_BYTES));
  const plain = decipher.update(stored.subarray(NONCE_BYTES, -TAG_BYTES));
  try {
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}
