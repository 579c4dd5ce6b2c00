// Applies a revision to a table's metadata, by Iceberg's rules.
import { invalidSchema, UnsupportedFeatureError } from "../../../errors.js";
import { byFieldId, columnListText, INDEX_BY } from "../../../table/index-key.js";
import {
  type FieldChange,
  isRenamed,
  isRetyped,
  pairFields,
  type Revision,
  withChanges,
} from "../../../table/revision.js";
import {
  allFields,
  allPaths,
  dottedName,
  isNewField,
  mapFields,
  type PrimitiveType,
  type Schema,
} from "../../../table/schema.js";
import { checkMasterKeyChange, refuseKeyIndex } from "../encryption/settings.js";
import {
  checkFitsVersion,
  upgradeFormatVersion,
  VERSION_PROPERTY,
  writableVersion,
} from "../metadata/format-version.js";
import { type MetadataJson, parseMetadata } from "../metadata/metadata.js";
import { mappingAfter, NAME_MAPPING } from "../metadata/name-mapping.js";
import { BLOOM_ENABLED, BLOOM_RATE, checkBloomFilters } from "../metadata/parquet-settings.js";
import { keyFieldIds, printSchema } from "../metadata/print-schema.js";
import { parseSchema } from "../metadata/schema-json.js";
import { COLUMN_METRICS, COLUMN_STATISTICS } from "../metadata/settings.js";
import { checkNewProperties } from "../metadata/table-properties.js";
import type { TableState } from "../metadata/table-state.js";
import { withPartitioning, withSortOrder } from "./layout.js";
import { asRevision, withoutRows } from "./replace.js";
import { changeRef } from "./tags.js";

/** Version 3 also lets a date become a timestamp, which Java does not read yet. */
export function isPromotion(from: PrimitiveType, to: PrimitiveType): boolean {
  if (from.kind === "decimal")
    return to.kind === "decimal" && to.scale === from.scale && to.precision >= from.precision;
  return (from.kind === "int" && to.kind === "long") || (from.kind === "float" && to.kind === "double");
}

function checkChange({ metadata, schema }: TableState, change: FieldChange): void {
  const { path, before, after } = change;
  const name = dottedName(path);
  const specFields = metadata.specs.flatMap((spec) => spec.fields);
  const isInKey = path.some((field, depth) => {
    const parent = path[depth - 1]?.type;
    return parent?.kind === "map" && parent.key === field;
  });
  if (isInKey && (!before || !after || isRenamed(change) || isRetyped(change)))
    throw invalidSchema(`Iceberg cannot change "${name}", which is in a map's key`);
  if (!after) {
    const sorted = metadata.json["sort-orders"]?.flatMap((order) => order.fields) ?? [];
    const used = new Set([...specFields, ...sorted].map((field) => field["source-id"]));
    if (allFields(allFields(schema).filter((field) => field === before)).some(({ id }) => used.has(id)))
      throw invalidSchema(`Cannot drop "${name}", by which the table is or was partitioned or sorted`);
    return;
  }
  if (!before && after.required && after.writeDefault === undefined)
    throw invalidSchema(
      `The new column "${name}" can be NOT NULL only with a default, since old rows lack it`,
    );
  if (
    specFields.some((field) => field.name === name && field["source-id"] !== after.id) &&
    (!before || isRenamed(change))
  )
    throw invalidSchema(`The name "${name}" belongs to a partition field`);
  if (
    before &&
    isRetyped(change) &&
    !isPromotion(before.type as PrimitiveType, after.type as PrimitiveType)
  ) {
    throw invalidSchema(
      `Iceberg cannot change the type of "${name}" in this way. It widens INTEGER to BIGINT, FLOAT to DOUBLE, and a decimal's precision`,
    );
  }
}

/** Those that end in a column's name. Java moves only the first three along with it, and leaves the others stranded. */
const COLUMN_PROPERTIES = [
  COLUMN_METRICS,
  COLUMN_STATISTICS,
  BLOOM_ENABLED,
  BLOOM_RATE,
  "write.parquet.bloom-filter-ndv.column.",
  "write.parquet.dict-encoding-enabled.column.",
];

/** The properties that name columns must follow them. */
function propertiesUnder({ metadata, schema, nameMapping }: TableState, after: Schema): Map<string, string> {
  const properties = new Map(metadata.properties);
  const names = new Map(allPaths(after).map((path) => [path.at(-1)?.id, dottedName(path)]));
  const moves = allPaths(schema).flatMap((path) =>
    COLUMN_PROPERTIES.map((prefix) => {
      const key = prefix + dottedName(path);
      properties.delete(key);
      return { prefix, name: names.get(path.at(-1)?.id), value: metadata.properties.get(key) };
    }),
  );
  for (const { prefix, name, value } of moves) {
    if (name !== undefined && value !== undefined) properties.set(prefix + name, value);
  }
  if (nameMapping) properties.set(NAME_MAPPING, mappingAfter(nameMapping, schema, after));
  return properties;
}

function withSchema(
  state: TableState,
  json: MetadataJson,
  { schema = state.schema, key, replacement }: Revision,
): MetadataJson {
  const { schemas, currentSchema, formatVersion } = parseMetadata(json);
  for (const change of pairFields(state.schema, schema)) {
    const { before, after } = change;
    if (!replacement) checkChange(state, change);
    if (after && (!before || before.writeDefault !== after.writeDefault))
      checkFitsVersion([after], formatVersion);
  }
  let lastId = allFields(state.schema).reduce(
    (last, { id }) => Math.max(last, id),
    json["last-column-id"] ?? 0,
  );
  const numbered = mapFields(schema, (field) =>
    isNewField(field) ? { ...field, id: ++lastId, initialDefault: field.writeDefault } : field,
  );
  const schemaId = schemas.reduce((last, known) => Math.max(last, known["schema-id"] ?? 0), 0) + 1;
  const identifierIds = key ? keyFieldIds(numbered, key) : (currentSchema["identifier-field-ids"] ?? []);
  return {
    ...json,
    "last-column-id": lastId,
    "current-schema-id": schemaId,
    schemas: [...schemas, printSchema(schemaId, numbered, identifierIds)],
  };
}

export function reviseMetadata(state: TableState, given: Revision): MetadataJson {
  const revision = given.replacement ? asRevision(state, given.replacement, given.seed) : given;
  if (revision.checks?.size) throw new UnsupportedFeatureError("Iceberg has no CHECK constraints");
  const changes = new Map(revision.properties);
  const version = changes.get(VERSION_PROPERTY);
  changes.delete(VERSION_PROPERTY);
  const base =
    version === undefined
      ? state.metadata.json
      : upgradeFormatVersion(state.metadata.json, writableVersion(version), revision.seed);
  const revised = (revision.schema ?? revision.key) ? withSchema(state, base, revision) : base;
  const schema = revision.schema ? parseSchema(parseMetadata(revised).currentSchema) : state.schema;
  const properties = withChanges(
    revision.schema ? propertiesUnder(state, schema) : state.metadata.properties,
    changes,
  );
  if (revision.indexBy) properties.set(INDEX_BY, columnListText(schema, revision.indexBy, byFieldId));
  checkNewProperties(withChanges(new Map(), changes));
  checkMasterKeyChange(state.metadata, properties);
  if (revision.indexBy ?? changes.has(INDEX_BY)) refuseKeyIndex(properties);
  checkBloomFilters(new Map([...properties].filter(([key]) => revision.schema ?? changes.has(key))), schema);
  let json: MetadataJson = { ...revised, properties: Object.fromEntries(properties) };
  if (revision.partitioning) {
    const unknown = state.defaultSpec.fields.find(({ field, transform }) => !field && transform !== "void");
    if (unknown && !revision.replacement)
      throw new UnsupportedFeatureError(
        `Changing a partitioning that has the transform ${unknown.transform} is not supported`,
      );
    json = withPartitioning(json, revision.partitioning, schema);
  }
  if (revision.sortBy) json = withSortOrder(json, revision.sortBy, schema);
  if (revision.replacement) return withoutRows(json);
  return revision.ref ? changeRef(parseMetadata(json), state, revision.ref) : json;
}
