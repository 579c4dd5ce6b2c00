// A table's `encryption-keys`. The master key wraps key encryption keys, and those encrypt the keys of manifest lists.
import { randomBytes } from "node:crypto";
import { damagedFile } from "../../../errors.js";
import { type KeyService, keyUnavailable, noKeyService } from "../../../kms/key-service.js";
import { gcmDecrypt, gcmEncrypt } from "../../../util/aes-gcm.js";
import type { EncryptedKeyJson, MetadataJson } from "../metadata/metadata.js";
import type { Encryption } from "./settings.js";

/** When a key encryption key was made. All that it encrypts is bound to this, so that it cannot be made younger. */
const TIMESTAMP = "KEY_TIMESTAMP";
/** Java's, from NIST SP 800-57. */
const LIFESPAN_MS = 730 * 86_400_000;

function keysOf(json: MetadataJson): readonly EncryptedKeyJson[] {
  return json["encryption-keys"] ?? [];
}

function bytesOf(entry: EncryptedKeyJson): Buffer {
  return Buffer.from(entry["encrypted-key-metadata"], "base64");
}

function aadOf(kek: EncryptedKeyJson): Buffer {
  return Buffer.from(kek.properties?.[TIMESTAMP] ?? "");
}

function newEntry(bytes: Buffer, encryptedBy: string): EncryptedKeyJson {
  return {
    "key-id": randomBytes(16).toString("base64"),
    "encrypted-key-metadata": bytes.toString("base64"),
    "encrypted-by-id": encryptedBy,
  };
}

/** The key encryption key, and the entry that it opens. */
async function openEntry(
  kms: KeyService,
  kek: EncryptedKeyJson,
  entry: EncryptedKeyJson,
  subject: string,
): Promise<{ key: Buffer; plain: Buffer }> {
  const masterKeyId = kek["encrypted-by-id"] ?? "";
  const key = await kms.unwrap(bytesOf(kek), masterKeyId, subject);
  const plain = gcmDecrypt(key, aadOf(kek), bytesOf(entry));
  if (plain) return { key, plain };
  kms.forget(bytesOf(kek), masterKeyId);
  throw keyUnavailable(
    subject,
    `the key that "${masterKeyId}" unwraps does not fit. The service has another key of that name, or the table's encryption-keys were changed`,
  );
}

/** The key metadata of the manifest list at `location`. */
export async function manifestListKey(
  kms: KeyService | undefined,
  json: MetadataJson,
  keyId: string,
  location: string,
): Promise<Buffer> {
  if (!kms) throw noKeyService(`${location} is encrypted`);
  const entry = keysOf(json).findLast((own) => own["key-id"] === keyId);
  const kek = entry && keysOf(json).find((own) => own["key-id"] === entry["encrypted-by-id"]);
  if (!entry || !kek)
    throw damagedFile(`The metadata that lists ${location}`, "its encryption-keys lack that file's");
  return (await openEntry(kms, kek, entry, `decrypt ${location}`)).plain;
}

/** One that is young enough, and has proved to be the table's by opening an entry; or else a new one. */
async function keyEncryptionKey(
  kms: KeyService,
  json: MetadataJson,
  { masterKeyId, keyBytes }: Encryption,
  nowMs: number,
  subject: string,
): Promise<{ kek: EncryptedKeyJson; key: Buffer; isNew: boolean }> {
  for (const kek of keysOf(json)) {
    const isCurrent =
      kek["encrypted-by-id"] === masterKeyId && nowMs - Number(kek.properties?.[TIMESTAMP]) < LIFESPAN_MS;
    const entry = isCurrent && keysOf(json).findLast((own) => own["encrypted-by-id"] === kek["key-id"]);
    if (entry) return { kek, key: (await openEntry(kms, kek, entry, subject)).key, isNew: false };
  }
  const { key, wrapped } = await kms.newKey(keyBytes, masterKeyId, subject);
  return {
    kek: { ...newEntry(wrapped, masterKeyId), properties: { [TIMESTAMP]: String(nowMs) } },
    key,
    isNew: true,
  };
}

/** Returns the id for the snapshot, and the entries that the table must gain with it. */
export async function storeManifestListKey(
  kms: KeyService,
  json: MetadataJson,
  encryption: Encryption,
  { keyMetadata, nowMs, table }: { keyMetadata: Buffer; nowMs: number; table: string },
): Promise<{ keyId: string; entries: EncryptedKeyJson[] }> {
  const { kek, key, isNew } = await keyEncryptionKey(kms, json, encryption, nowMs, `encrypt ${table}`);
  const entry = newEntry(Buffer.concat(gcmEncrypt(key, aadOf(kek), keyMetadata)), kek["key-id"]);
  return { keyId: entry["key-id"], entries: isNew ? [kek, entry] : [entry] };
}
