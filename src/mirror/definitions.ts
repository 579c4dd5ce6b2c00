// The tables that a mirror creates, and what it needs of a table to follow its source's columns.
import { finishSchema } from "../sql/ddl.js";
import { parsePartitioning } from "../sql/partition-by.js";
import type { AlterStep } from "../sql/tree.js";
import type { TableDefinition } from "../table/definition.js";
import { partitionText } from "../table/partitioning.js";
import {
  type Field,
  mapFields,
  newField,
  type PrimitiveType,
  requireNamed,
  type Schema,
} from "../table/schema.js";
import type { Snapshot, TableFormat } from "../table/snapshot.js";
import type { TableSettings } from "./job.js";

/** The table property that says which source a table mirrors. */
export const SOURCE_PROPERTY = "lakemerge.mirror";
export const DELETED_FLAG = "_deleted";

const WIDENING = "delta.enableTypeWidening";

export interface Columns {
  readonly columns: Schema;
  readonly key: readonly string[];
}

export function retentionProperties(format: TableFormat, ms: number): [string, string][] {
  if (format === "iceberg") return [["history.expire.max-snapshot-age-ms", String(Math.ceil(ms))]];
  return ["deletedFile", "log"].map((kind) => [
    `delta.${kind}RetentionDuration`,
    `interval ${Math.ceil(ms / 1000)} seconds`,
  ]);
}

/** Delta has no UUID, and Spark reads no table that has a TIME. */
export function storableFields(fields: Schema, format: TableFormat): Field[] {
  return mapFields(fields, (field) =>
    field.type.kind === "time" || (field.type.kind === "uuid" && format === "delta")
      ? { ...field, type: { kind: "string" } }
      : field,
  );
}

/** Those of Delta's features stay by themselves, and ours describe the old columns. */
function keptProperties(old: Snapshot | undefined): [string, string][] {
  return [...(old?.properties ?? [])].filter(
    ([key]) => !/^(lakemerge\.(?!orphan)|delta\.(?!\w+RetentionDuration|enableChangeDataFeed))/.test(key),
  );
}

/** `old` is the table that it replaces. */
export function definitionOf(
  { columns, key }: Columns,
  { mode, partitionBy, properties = {} }: TableSettings,
  own: readonly (readonly [string, string])[],
  record: object,
  old?: Snapshot,
): TableDefinition {
  const keyNames = key.map((name) => requireNamed(columns, name, "The source").name);
  const schema = finishSchema([
    ...columns.map((column) => ({ ...column, required: column.required || keyNames.includes(column.name) })),
    ...(mode === "soft-delete" ? [newField(DELETED_FLAG, { kind: "boolean" })] : []),
  ]);
  return {
    schema,
    key: keyNames,
    partitioning: parsePartitioning(schema, partitionBy ?? old?.partitioning.map(partitionText) ?? []),
    properties: new Map([
      ...own,
      ...keptProperties(old),
      ...Object.entries(properties),
      [SOURCE_PROPERTY, JSON.stringify(record)],
    ]),
    formatVersion: undefined,
    changeFeed: false,
    checks: [],
    clusterBy: [],
  };
}

export function recordStep(record: object): AlterStep {
  return { kind: "property", name: SOURCE_PROPERTY, value: JSON.stringify(record) };
}

/** Whether the table widens so, once `withFeatures` has had its say. */
export function canWiden(snapshot: Snapshot, from: PrimitiveType, to: PrimitiveType): boolean {
  const properties = new Map(snapshot.format === "delta" ? [[WIDENING, "true"]] : []);
  return snapshot.revised({ seed: "", properties }).widens(from, to);
}

/** Each of Delta's features shuts some readers out, so a table gets it only once a step needs it. */
export function withFeatures({ format, properties }: Snapshot, steps: readonly AlterStep[]): AlterStep[] {
  const has = (...kinds: AlterStep["kind"][]): boolean =>
    format === "delta" && steps.some(({ kind }) => kinds.includes(kind));
  const isMapped = (properties.get("delta.columnMapping.mode") ?? "none") !== "none";
  const needed: (readonly [string, string] | false)[] = [
    has("rename", "drop") && !isMapped && ["delta.columnMapping.mode", "name"],
    has("retype") && [WIDENING, "true"],
  ];
  return [
    ...needed
      .filter((pair) => pair !== false)
      .map(([name, value]) => ({ kind: "property" as const, name, value })),
    ...steps,
  ];
}
