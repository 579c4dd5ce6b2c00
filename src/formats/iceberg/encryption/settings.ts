// Whether a table asks for encryption, and what may be done to one that does.
import { invalidOption, UnsupportedFeatureError } from "../../../errors.js";
import { type KeyService, noKeyService } from "../../../kms/key-service.js";
import { INDEX_BY } from "../../../table/index-key.js";
import {
  choiceProperty,
  invalidProperty,
  MASTER_KEY_ID,
  type Properties,
} from "../../../table/properties.js";
import { AES_KEY_LENGTHS } from "../../../util/aes-gcm.js";
import type { TableMetadata } from "../metadata/metadata.js";

const DATA_KEY_LENGTH = "encryption.data-key-length";

export interface Encryption {
  readonly masterKeyId: string;
  readonly keyBytes: number;
}

export function encryptionOf(properties: Properties): Encryption | undefined {
  const masterKeyId = properties.get(MASTER_KEY_ID);
  if (masterKeyId === undefined) return undefined;
  if (masterKeyId.trim() === "") throw invalidProperty(MASTER_KEY_ID, masterKeyId, "the id of a master key");
  const keyBytes = Number(choiceProperty(properties, DATA_KEY_LENGTH, AES_KEY_LENGTHS.map(String), "16"));
  return { masterKeyId, keyBytes };
}

function hasEncryptedSnapshot({ snapshots }: TableMetadata): boolean {
  for (const { json } of snapshots.values()) if (json["key-id"]) return true;
  return false;
}

/** Asked before anything is written. `name` is what errors call the table. */
export function checkEncryptable(name: string, metadata: TableMetadata, kms: KeyService | undefined): void {
  if (!encryptionOf(metadata.properties)) {
    if (!hasEncryptedSnapshot(metadata)) return;
    // Its next manifest list would show the keys of all its files.
    throw new UnsupportedFeatureError(
      `Writing to ${name} is not supported: it has encrypted snapshots, and has lost the property ${MASTER_KEY_ID}`,
    );
  }
  if (metadata.formatVersion < 3)
    throw new UnsupportedFeatureError(
      `The property ${MASTER_KEY_ID} needs format version 3, and ${name} has version ${metadata.formatVersion}`,
    );
  if (!kms) throw noKeyService(`${name} asks for encryption by its property ${MASTER_KEY_ID}`);
}

/** The index would lie in the clear between a file's pages and its footer. */
export function refuseKeyIndex(properties: Properties): void {
  if (properties.has(MASTER_KEY_ID) && (properties.get(INDEX_BY) ?? "[]") !== "[]")
    throw new UnsupportedFeatureError(
      "An encrypted table has no key index, so it takes no indexBy (--index-by)",
    );
}

/** A table that only bears the property, as Spark leaves one in most catalogs, may lose it. */
export function checkMasterKeyChange(before: TableMetadata, after: Properties): void {
  const [old, now] = [before.properties.get(MASTER_KEY_ID), after.get(MASTER_KEY_ID)];
  if (old === now || (now === undefined && !hasEncryptedSnapshot(before))) return;
  const keys = before.json["encryption-keys"] ?? [];
  if (old === undefined && keys.some((key) => key["encrypted-by-id"] === now)) return;
  throw invalidOption(
    old === undefined
      ? `${MASTER_KEY_ID} can be set only when a table is created, since its files would stay in the clear. Copy the rows into a new table`
      : `${MASTER_KEY_ID} cannot be changed or removed, since the table's keys are wrapped by it. Rotate the key in its service, or copy the rows into a new table`,
  );
}
