// A key service in memory, and a search of files for what must not be in them.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { gcmDecrypt, gcmEncrypt } from "../../src/util/aes-gcm.js";
import { listFiles } from "./lake.js";

export const ENCRYPTED = { "encryption.key-id": "master" };

export function memoryKms() {
  const master = randomBytes(32);
  const keys: Buffer[] = [];
  const kms = {
    /** Those that it has wrapped. */
    keys,
    unwrapped: 0,
    wrapKey(key: Uint8Array, keyId: string) {
      if (keyId !== "master") throw new Error("There is no such key");
      keys.push(Buffer.from(key));
      return Buffer.concat(gcmEncrypt(master, Buffer.from(keyId), key));
    },
    async unwrapKey(wrapped: Uint8Array, keyId: string) {
      kms.unwrapped++;
      const key = gcmDecrypt(master, Buffer.from(keyId), wrapped);
      if (!key) throw new Error("It was wrapped by another key");
      return key;
    },
  };
  return kms;
}

/** The files under the folder that hold one of them. A file that goes meanwhile holds none. */
export async function filesHolding(folder: string, sought: readonly (string | Buffer)[]) {
  const found: string[] = [];
  for (const name of await listFiles(folder).catch(() => [])) {
    const bytes = await readFile(join(folder, name)).catch(() => Buffer.alloc(0));
    if (sought.some((own) => bytes.includes(own))) found.push(name);
  }
  return found;
}
