import { randomBytes } from "node:crypto";

const AAD_PREFIX_BYTES = 16;

/** What encrypts one file. Its fields are private, so that no log and no JSON shows them. */
export class FileKey {
  readonly #key: Uint8Array;
  readonly #aadPrefix: Uint8Array;

  constructor(key: Uint8Array, aadPrefix: Uint8Array) {
    this.#key = key;
    this.#aadPrefix = aadPrefix;
  }

  static generate(keyBytes: number): FileKey {
    return new FileKey(randomBytes(keyBytes), randomBytes(AAD_PREFIX_BYTES));
  }

  get key(): Uint8Array {
    return this.#key;
  }

  /** Every part of the file is bound to it, so that none can pass for another file's. */
  get aadPrefix(): Uint8Array {
    return this.#aadPrefix;
  }
}

export const NOT_AUTHENTIC = "it fails decryption, so it was changed, or its key is another";
