// The types of the metadata's fields that are used long after it is parsed, when no file would be blamed.
import { isPossiblePath } from "../../../table/recorded-path.js";
import { isJsonObject } from "../../../util/json.js";
import {
  type Check,
  hasFields,
  isCount,
  isLong,
  isText,
  listOf,
  mapOf,
  optional,
} from "../../../util/json-shape.js";

export const isId: Check = (value) => isCount(value) && (value as number) < 2 ** 31;
/** Of 64 bits, so that a manifest can hold it. */
const isInt64: Check = (value) =>
  isLong(value) && BigInt.asIntN(64, BigInt(String(value))) === BigInt(String(value));
const isSchema = hasFields({ "schema-id": optional(isId), "identifier-field-ids": optional(listOf(isId)) });
const isSpecFields = listOf(hasFields({ name: isText, transform: isText, "field-id": optional(isId) }));

const FIELD_CHECKS = Object.entries({
  "table-uuid": isText,
  location: isPossiblePath,
  "last-sequence-number": isInt64,
  "next-row-id": isInt64,
  "last-column-id": isId,
  schema: isSchema,
  schemas: listOf(isSchema),
  "partition-spec": isSpecFields,
  "partition-specs": listOf(hasFields({ "spec-id": isId, fields: isSpecFields })),
  "sort-orders": listOf(hasFields({ fields: listOf(isJsonObject) })),
  "default-sort-order-id": isId,
  properties: isJsonObject,
  snapshots: listOf(isJsonObject),
  refs: mapOf(hasFields({ "snapshot-id": isInt64, type: isText })),
  "metadata-log": Array.isArray,
  "encryption-keys": listOf(
    hasFields({
      "key-id": isText,
      "encrypted-key-metadata": isText,
      "encrypted-by-id": optional(isText),
      properties: optional(mapOf(isText)),
    }),
  ),
} satisfies Record<string, Check>);

export function checkMetadataShape(document: Readonly<Record<string, unknown>>): void {
  for (const [name, check] of FIELD_CHECKS) {
    if (!optional(check)(document[name])) throw new Error(`its "${name}" is malformed`);
  }
}

const isSnapshot = hasFields({ "snapshot-id": isInt64, summary: optional(isJsonObject) });

export function checkSnapshotShape(snapshot: object): void {
  if (!isSnapshot(snapshot)) throw new Error('its "snapshots" is malformed');
}
