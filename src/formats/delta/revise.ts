// Applies a revision to a table's protocol and metadata, by Delta's rules.
import { createHash } from "node:crypto";
import { invalidOption, invalidSchema, UnsupportedFeatureError } from "../../errors.js";
import type { Properties } from "../../table/properties.js";
import {
  type FieldChange,
  isRenamed,
  isRetyped,
  pairFields,
  type Revision,
  withChanges,
} from "../../table/revision.js";
import { scalarText } from "../../table/scalar.js";
import { allPaths, dottedName, foldName, type PrimitiveType, type Schema } from "../../table/schema.js";
import type { Protocol } from "./actions.js";
import { clusteringPaths } from "./clustering.js";
import { listsFeature, timestampKey } from "./features.js";
import type { LogState } from "./log-state.js";
import {
  assertStatsColumnsExist,
  checkProperties,
  finishDraft,
  nameThatNeedsMapping,
} from "./new-metadata.js";
import { readPropertyChanges } from "./new-properties.js";
import { lackingFeatures, usedFeatures, withFeatures } from "./protocol.js";
import { isOn, mappingMode, STATS_COLUMNS, statsColumnPaths } from "./settings.js";
import type { TableShape } from "./table-shape.js";
import { isWidening } from "./type-changes.js";

const MAPPING_ADVICE = "needs column mapping. First set delta.columnMapping.mode = name";
const STAMPING = "delta.enableInCommitTimestamps";

export interface RevisedShape {
  readonly shape: TableShape;
  /** What Spark's history calls a commit that does nothing else. */
  readonly operation: string;
}

export function widens(
  { protocol, properties }: TableShape,
  from: PrimitiveType,
  to: PrimitiveType,
): boolean {
  return (
    listsFeature(protocol, "typeWidening") &&
    isOn(properties, "delta.enableTypeWidening") &&
    isWidening(from, to)
  );
}

function checkChange(base: TableShape, state: LogState, properties: Properties, change: FieldChange): void {
  const { before, after } = change;
  const name = dottedName(change.path);
  if (!before && after) {
    if (after.required)
      throw invalidSchema(`The new column "${name}" cannot be NOT NULL, since old rows lack it`);
    if (after.generatedAs !== undefined || after.identity)
      throw invalidSchema(`Delta takes a generated or identity column ("${name}") only in a new table`);
    if (after.defaultExpression !== undefined)
      throw invalidSchema(`Delta takes no default for a new column. Add "${name}", and then set its default`);
  }
  if ((!after || isRenamed(change)) && mappingMode(properties) === "none")
    throw invalidSchema(`${after ? "Renaming a column to" : "Dropping"} "${name}" ${MAPPING_ADVICE}`);
  if (!after) {
    const paths = [
      ...base.partitioning.map(({ source }) => source.path),
      ...clusteringPaths(state, base.schema),
    ];
    if (paths.some((path) => path.some((field) => field.id === before?.id)))
      throw invalidSchema(`Cannot drop "${name}", by which the table is partitioned or clustered`);
  }
  if (before && after && isRetyped(change)) {
    if (!isWidening(before.type as PrimitiveType, after.type as PrimitiveType))
      throw invalidSchema(
        `Delta cannot change the type of "${name}" in this way, which is no widening that it knows`,
      );
    if (!isOn(properties, "delta.enableTypeWidening"))
      throw invalidSchema(`Widening "${name}" needs the table property delta.enableTypeWidening = true`);
  }
}

/** The property names columns, so it must follow them. */
function followStatsColumns(base: TableShape, schema: Schema, properties: Map<string, string>): void {
  const isNamed = (names: readonly string[]) => (path: Schema) =>
    foldName(dottedName(path)) === foldName(names.join("."));
  const paths = statsColumnPaths(properties)?.flatMap((names) => {
    const id = allPaths(base.schema).find(isNamed(names))?.at(-1)?.id;
    const path = allPaths(schema).find((candidate) => candidate.at(-1)?.id === id);
    return path ? [path.map(({ name }) => `\`${name.replaceAll("`", "``")}\``).join(".")] : [];
  });
  if (paths) properties.set(STATS_COLUMNS, paths.join(","));
}

/** Under the one name that the table's other engines look for. */
function setStamping(protocol: Protocol, properties: Map<string, string>, value: string | null): void {
  for (const key of [STAMPING, `${STAMPING}-preview`]) properties.delete(key);
  if (value !== null) properties.set(timestampKey(protocol, STAMPING), value);
}

/** A property or a constraint asks for its feature. A column does not, since nobody expects it to lock engines out. */
function revisedProtocol(
  base: TableShape,
  schema: Schema,
  properties: Properties,
  asked: readonly string[],
): Protocol {
  const usedBefore = usedFeatures(base.schema, base.properties);
  const newlyUsed = (columns: Schema): string[] =>
    usedFeatures(columns, properties).filter((used) => !usedBefore.includes(used));
  const protocol = withFeatures(base.protocol, [...newlyUsed([]), ...asked]);
  const [lacking] = lackingFeatures(protocol, newlyUsed(schema));
  if (lacking === undefined) return protocol;
  throw new UnsupportedFeatureError(
    `The new or changed columns need the Delta feature ${lacking}, which older engines lack. To add it, set delta.feature.${lacking} = supported` +
      (lacking === "timestampNtz" ? ". A TIMESTAMPTZ column, which is Spark's TIMESTAMP, needs none" : ""),
  );
}

function operationOf(fields: readonly FieldChange[], revision: Revision): string {
  const checks = [...(revision.checks?.values() ?? [])];
  if (fields.some(({ before }) => !before)) return "ADD COLUMNS";
  if (fields.some(({ after }) => !after)) return "DROP COLUMNS";
  if (fields.some(isRenamed)) return "RENAME COLUMN";
  if (revision.schema) return "CHANGE COLUMN";
  if (checks.length > 0) return checks.includes(null) ? "DROP CONSTRAINT" : "ADD CONSTRAINT";
  if (revision.key ?? revision.indexBy) return "SET TBLPROPERTIES";
  const removesOnly = [...(revision.properties?.values() ?? [])].every((value) => value === null);
  return removesOnly ? "UNSET TBLPROPERTIES" : "SET TBLPROPERTIES";
}

export function uuidsFrom(seed: string): () => string {
  let count = 0;
  return () =>
    scalarText({ kind: "uuid" }, createHash("sha256").update(`${seed}/${++count}`).digest().subarray(0, 16));
}

export function reviseShape(base: TableShape, state: LogState, revision: Revision): RevisedShape {
  const { schema = base.schema } = revision;
  if (revision.properties?.has("format-version"))
    throw invalidOption(
      "A format version is for Iceberg; a Delta table's protocol follows from its features",
    );
  if (revision.ref) throw new UnsupportedFeatureError("A Delta table has no branches or tags");
  if (revision.partitioning)
    throw new UnsupportedFeatureError(
      "A Delta table's partitioning changes only with CREATE OR REPLACE TABLE … AS SELECT",
    );
  if (revision.sortBy)
    throw new UnsupportedFeatureError("A Delta table has no sort order. Compact it with sortBy or zorderBy");
  const { changes, features } = readPropertyChanges(
    new Map([...(revision.properties ?? []), ...checkProperties(revision.checks ?? [])]),
    base.properties,
  );
  const properties = withChanges(base.properties, changes);
  const stamping = changes.get(STAMPING);
  if (stamping !== undefined) setStamping(base.protocol, properties, stamping);
  const fields = pairFields(base.schema, schema);
  const awkward = nameThatNeedsMapping(fields.flatMap(({ before, after }) => (!before && after) || []));
  if (awkward !== undefined && revision.mapsColumns && mappingMode(properties) === "none")
    properties.set("delta.columnMapping.mode", "name");
  const mapping = mappingMode(properties);
  if (mapping !== base.mapping && (base.mapping !== "none" || mapping !== "name")) {
    throw new UnsupportedFeatureError(
      `Changing delta.columnMapping.mode from ${base.mapping} to ${mapping} is not supported`,
    );
  }
  for (const change of fields) checkChange(base, state, properties, change);
  if (awkward !== undefined && mapping === "none")
    throw invalidSchema(`The name "${awkward}" ${MAPPING_ADVICE}`);

  const partitionColumns = base.partitioning.flatMap(
    ({ source }) => schema.find(({ id }) => id === source.field.id)?.name ?? [],
  );
  if (changes.has(STATS_COLUMNS)) assertStatsColumnsExist(schema, partitionColumns, properties);
  else if (fields.some((change) => !change.after || isRenamed(change)))
    followStatsColumns(base, schema, properties);

  const shape = finishDraft({
    root: base.root,
    protocol: revisedProtocol(base, schema, properties, features),
    metadata: { ...base.metadata, partitionColumns },
    schema,
    properties,
    keys: revision,
    base,
    version: state.version + 1,
    uuid: uuidsFrom(revision.seed),
  });
  return { shape, operation: operationOf(fields, revision) };
}
