// CREATE OR REPLACE. As in Java, the main branch starts anew, and the earlier snapshots stay until they expire.
import { UnsupportedFeatureError } from "../../../errors.js";
import type { TableDefinition } from "../../../table/definition.js";
import { INDEX_BY } from "../../../table/index-key.js";
import type { Revision } from "../../../table/revision.js";
import {
  childrenOf,
  type Field,
  foldName,
  isPrimitive,
  type Schema,
  withChildren,
} from "../../../table/schema.js";
import { VERSION_PROPERTY } from "../metadata/format-version.js";
import { MAIN_BRANCH, type MetadataJson } from "../metadata/metadata.js";
import { refuseDeltaRules } from "../metadata/metadata-updates.js";
import type { TableState } from "../metadata/table-state.js";

function isAlike(old: Field, { type, storedAs, required }: Field): boolean {
  const isSameType = isPrimitive(type)
    ? JSON.stringify(old.type) === JSON.stringify(type)
    : old.type.kind === type.kind;
  return isSameType && old.storedAs === storedAs && (old.required || !required);
}

/** A field that stays as it is keeps its id, so that the other branches keep its values. */
function withOldIds(fields: Schema, before: Schema): Field[] {
  return fields.map((field) => {
    const old = before.find((own) => foldName(own.name) === foldName(field.name) && isAlike(own, field));
    const { id = 0, initialDefault } = old ?? {};
    return withChildren(
      { ...field, id, initialDefault },
      withOldIds(childrenOf(field.type), old ? childrenOf(old.type) : []),
    );
  });
}

export function asRevision(
  { schema, branch }: TableState,
  definition: TableDefinition,
  seed: string,
): Revision {
  if (branch !== MAIN_BRANCH)
    throw new UnsupportedFeatureError("Replacing a table on a branch is not supported");
  refuseDeltaRules(definition);
  const { formatVersion, key, indexBy, partitioning } = definition;
  const properties = new Map<string, string | null>([[INDEX_BY, null], ...definition.properties]);
  if (formatVersion !== undefined) properties.set(VERSION_PROPERTY, String(formatVersion));
  return {
    seed,
    schema: withOldIds(definition.schema, schema),
    key,
    indexBy,
    partitioning,
    sortBy: [],
    properties,
    replacement: definition,
  };
}

export function withoutRows(json: MetadataJson): MetadataJson {
  const refs = Object.entries(json.refs ?? {}).filter(([name]) => name !== MAIN_BRANCH);
  return { ...json, "current-snapshot-id": undefined, refs: Object.fromEntries(refs) };
}
