/** A service that keeps master keys, and encrypts other keys with them. `keyId` is a table's `encryption.key-id`. */
export interface Kms {
  /** Encrypts a key with the master key. */
  wrapKey(key: Uint8Array, keyId: string): Uint8Array | Promise<Uint8Array>;
  /** Gives back the key that was wrapped. */
  unwrapKey(wrapped: Uint8Array, keyId: string): Uint8Array | Promise<Uint8Array>;
}

/** The service itself, AWS KMS, or the path of a JavaScript module that exports `wrapKey` and `unwrapKey`. */
export type KmsOption = Kms | "aws" | { readonly module: string };
