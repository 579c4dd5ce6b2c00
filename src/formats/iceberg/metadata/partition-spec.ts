import {
  acceptsType,
  type PartitionField,
  partitionName,
  partitionType,
  type Transform,
} from "../../../table/partitioning.js";
import {
  dottedName,
  type Leaf,
  leavesOf,
  newField,
  type PrimitiveType,
  type Schema,
} from "../../../table/schema.js";
import { primitiveTypeOf, type SchemaJson } from "./schema-json.js";

interface SpecFieldJson {
  readonly name: string;
  readonly transform: string;
  readonly "source-id"?: number;
  readonly "source-ids"?: readonly number[];
  readonly "field-id"?: number;
}

export interface SpecJson {
  readonly "spec-id": number;
  readonly fields: readonly SpecFieldJson[];
}

export interface SpecField {
  readonly id: number;
  readonly name: string;
  readonly transform: string;
  /** Of its values. Undefined under a transform that we do not know. */
  readonly type: PrimitiveType | undefined;
  /** Undefined also when its source column was dropped. */
  readonly field: PartitionField | undefined;
}

/** A partition spec, bound to one schema. */
export interface Spec {
  readonly id: number;
  readonly json: SpecJson;
  readonly fields: readonly SpecField[];
}

export const FIRST_PARTITION_FIELD_ID = 1000;

const PLAIN_TRANSFORMS = ["identity", "void", "year", "month", "day", "hour"] as const;

export function parseTransform(text: string): Transform | undefined {
  const [, sized, size] = /^(bucket|truncate)\[([1-9]\d*)\]$/.exec(text) ?? [];
  if (sized === "bucket" || sized === "truncate") return { kind: sized, size: Number(size) };
  const kind = PLAIN_TRANSFORMS.find((candidate) => candidate === text);
  return kind && { kind };
}

function droppedSource(id: number, schemas: readonly SchemaJson[]): Leaf | undefined {
  const type = schemas.map((schema) => primitiveTypeOf(schema, id)).findLast((found) => found !== undefined);
  return type && { path: [], field: newField("", type), type };
}

/** `history` gives the types of dropped columns, which old files are still partitioned by. */
export function bindSpec(json: SpecJson, schema: Schema, history: readonly SchemaJson[]): Spec {
  const leaves = leavesOf(schema);
  const fields = json.fields.map((entry, index): SpecField => {
    const text = entry.transform.toLowerCase();
    const transform = parseTransform(text);
    const sourceId = entry["source-id"] ?? entry["source-ids"]?.[0];
    if (sourceId === undefined) throw new Error(`the partition field "${entry.name}" has no source`);
    const live = leaves.find((leaf) => leaf.field.id === sourceId);
    const source = live ?? droppedSource(sourceId, history);
    const field =
      transform && source && acceptsType(transform, source.type) ? { source, transform } : undefined;
    return {
      // Version 1 leaves the ids implied.
      id: entry["field-id"] ?? FIRST_PARTITION_FIELD_ID + index,
      name: entry.name,
      transform: text,
      type: field ? partitionType(field) : text === "void" ? { kind: "int" } : undefined,
      field: live && field && (partitionName(field) === entry.name ? field : { ...field, name: entry.name }),
    };
  });
  return { id: json["spec-id"], json, fields };
}

export function transformText(transform: Transform): string {
  return "size" in transform ? `${transform.kind}[${transform.size}]` : transform.kind;
}

/**
 * Names the fields as Java does, which refuses a name that repeats, or that is another column's. A field that one of
 * the `earlier` specs has keeps its id and its name.
 */
export function printSpec(
  partitioning: readonly PartitionField[],
  schema: Schema,
  earlier: readonly SpecJson[] = [],
  lastId = FIRST_PARTITION_FIELD_ID - 1,
): SpecJson {
  const columns = new Set([
    ...schema.map((column) => column.name),
    ...leavesOf(schema).map(({ path }) => dottedName(path)),
  ]);
  const known = earlier.flatMap(({ fields }) => fields);
  const taken = new Set<string>();
  let nextId = lastId + 1;
  const fields = partitioning.map((field, index): SpecFieldJson => {
    const { source } = field;
    const transform = transformText(field.transform);
    const old = known.findLast(
      (own) =>
        own["source-id"] === source.field.id &&
        own.transform === transform &&
        own.name === (field.name ?? own.name),
    );
    let name = field.name ?? old?.name ?? partitionName(field);
    const isOthers = (): boolean =>
      !old && known.some((own) => own.name === name && own["source-id"] === source.field.id);
    while (taken.has(name) || isOthers() || (name !== dottedName(source.path) && columns.has(name)))
      name += `_${index}`;
    taken.add(name);
    return { name, transform, "source-id": source.field.id, "field-id": old?.["field-id"] ?? nextId++ };
  });
  const textOf = (own: readonly SpecFieldJson[]): string =>
    JSON.stringify(own.map((field) => [field.name, field.transform, field["source-id"]]));
  const highest = earlier.reduce((last, spec) => Math.max(last, spec["spec-id"]), -1);
  return earlier.find((spec) => textOf(spec.fields) === textOf(fields)) ?? { "spec-id": highest + 1, fields };
}
