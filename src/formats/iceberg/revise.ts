// Applies a revision to a table's metadata, by Iceberg's rules.
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import {
  type FieldChange,
  isRenamed,
  isRetyped,
  pairFields,
  type Revision,
  withChanges,
} from "../../table/revision.js";
import {
  allFields,
  allPaths,
  dottedName,
  isNewField,
  mapFields,
  type PrimitiveType,
  type Schema,
} from "../../table/schema.js";
import { changeBranch } from "./branches.js";
import { checkFitsVersion, upgraded, VERSION_PROPERTY, writableVersion } from "./format-version.js";
import { type MetadataJson, parseMetadata } from "./metadata.js";
import { keyFieldIds, printSchema } from "./print-schema.js";
import { COLUMN_METRICS } from "./settings.js";
import type { TableState } from "./table-state.js";

/** Version 3 also lets a date become a timestamp, which Java does not read yet. */
export function isPromotion(from: PrimitiveType, to: PrimitiveType): boolean {
  if (from.kind === "decimal")
    return to.kind === "decimal" && to.scale === from.scale && to.precision >= from.precision;
  return (from.kind === "int" && to.kind === "long") || (from.kind === "float" && to.kind === "double");
}

function refusal(message: string): InvalidInputError {
  return new InvalidInputError("INVALID_SCHEMA", message);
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
    throw refusal(`Iceberg cannot change "${name}", which is in a map's key`);
  if (!after) {
    const sorted = metadata.json["sort-orders"]?.flatMap((order) => order.fields) ?? [];
    const used = new Set([...specFields, ...sorted].map((field) => field["source-id"]));
    if (allFields(allFields(schema).filter((field) => field === before)).some(({ id }) => used.has(id)))
      throw refusal(`Cannot drop "${name}", by which the table is or was partitioned or sorted`);
    return;
  }
  if (!before && after.required && after.writeDefault === undefined)
    throw refusal(`The new column "${name}" can be NOT NULL only with a default, since old rows lack it`);
  if (
    specFields.some((field) => field.name === name && field["source-id"] !== after.id) &&
    (!before || isRenamed(change))
  )
    throw refusal(`The name "${name}" belongs to a partition field`);
  if (
    before &&
    isRetyped(change) &&
    !isPromotion(before.type as PrimitiveType, after.type as PrimitiveType)
  ) {
    throw refusal(
      `Iceberg cannot change the type of "${name}" in this way. It widens INTEGER to BIGINT, FLOAT to DOUBLE, and a decimal's precision`,
    );
  }
}

/** These properties name a column, so they must follow it. */
function followMetricsProperties(before: Schema, after: Schema, properties: Map<string, string>): void {
  const names = new Map(allPaths(after).map((path) => [path.at(-1)?.id, dottedName(path)]));
  const moves = allPaths(before).map((path) => {
    const key = COLUMN_METRICS + dottedName(path);
    const mode = properties.get(key);
    properties.delete(key);
    return { name: names.get(path.at(-1)?.id), mode };
  });
  for (const { name, mode } of moves) {
    if (name !== undefined && mode !== undefined) properties.set(COLUMN_METRICS + name, mode);
  }
}

function withSchema(
  state: TableState,
  json: MetadataJson,
  { schema = state.schema, key }: Revision,
): MetadataJson {
  const { schemas, currentSchema, formatVersion } = parseMetadata(json);
  for (const change of pairFields(state.schema, schema)) {
    const { before, after } = change;
    checkChange(state, change);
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

export function reviseMetadata(state: TableState, revision: Revision): MetadataJson {
  if (revision.checks?.size) throw new UnsupportedFeatureError("Iceberg has no CHECK constraints");
  const properties = new Map(state.metadata.properties);
  if (revision.schema) followMetricsProperties(state.schema, revision.schema, properties);
  const changes = new Map(revision.properties);
  const version = changes.get(VERSION_PROPERTY);
  changes.delete(VERSION_PROPERTY);
  const base =
    version === undefined
      ? state.metadata.json
      : upgraded(state.metadata.json, writableVersion(version), revision.seed);
  const json = {
    ...((revision.schema ?? revision.key) ? withSchema(state, base, revision) : base),
    properties: Object.fromEntries(withChanges(properties, changes)),
  };
  return revision.branch ? changeBranch(parseMetadata(json), state.branch, revision.branch) : json;
}
