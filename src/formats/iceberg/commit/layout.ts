// A table's partitioning and sort order, as a revision changes them.
import type { PartitionField } from "../../../table/partitioning.js";
import type { SortField } from "../../../table/row-order.js";
import { leavesOf, type Schema } from "../../../table/schema.js";
import { type MetadataJson, parseMetadata, type SortFieldJson } from "../metadata/metadata.js";
import { FIRST_PARTITION_FIELD_ID, printSpec, transformText } from "../metadata/partition-spec.js";
import { UNSORTED } from "../metadata/sort-order.js";

/** A field may have been given before its column had its id. */
function inSchema<T extends PartitionField>(field: T, schema: Schema): T {
  const pathText = ({ path }: T["source"]): string => JSON.stringify(path.map(({ name }) => name));
  return {
    ...field,
    source: leavesOf(schema).find((leaf) => pathText(leaf) === pathText(field.source)) ?? field.source,
  };
}

export function withPartitioning(
  json: MetadataJson,
  partitioning: readonly PartitionField[],
  schema: Schema,
): MetadataJson {
  const { specs } = parseMetadata(json);
  const lastOf = (ids: readonly (number | undefined)[]): number =>
    ids.reduce<number>((last, id = 0) => Math.max(last, id), FIRST_PARTITION_FIELD_ID - 1);
  const lastId = lastOf([
    json["last-partition-id"],
    ...specs.flatMap(({ fields }) => fields.map((field) => field["field-id"])),
  ]);
  const spec = printSpec(
    partitioning.map((field) => inSchema(field, schema)),
    schema,
    specs,
    lastId,
  );
  return {
    ...json,
    "partition-specs": specs.includes(spec) ? specs : [...specs, spec],
    "default-spec-id": spec["spec-id"],
    "last-partition-id": lastOf([lastId, ...spec.fields.map((field) => field["field-id"])]),
  };
}

export function withSortOrder(
  json: MetadataJson,
  sortBy: readonly SortField[],
  schema: Schema,
): MetadataJson {
  const orders = json["sort-orders"] ?? [];
  const fields = sortBy.map((field): SortFieldJson => ({
    transform: transformText(field.transform),
    "source-id": inSchema(field, schema).source.field.id,
    direction: field.isDescending ? "desc" : "asc",
    "null-order": field.hasNullsFirst ? "nulls-first" : "nulls-last",
  }));
  const textOf = (own: readonly SortFieldJson[]): string =>
    JSON.stringify(
      own.map((field) => [field.transform, field["source-id"], field.direction, field["null-order"]]),
    );
  const known = orders.find((order) => textOf(order.fields) === textOf(fields));
  const newId =
    fields.length === 0
      ? UNSORTED
      : orders.reduce((last, order) => Math.max(last, order["order-id"]), UNSORTED) + 1;
  return {
    ...json,
    "sort-orders": known ? orders : [...orders, { "order-id": newId, fields }],
    "default-sort-order-id": known?.["order-id"] ?? newId,
  };
}
