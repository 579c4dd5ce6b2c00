// A REST catalog takes no metadata file, but the changes to make and what they presume.
import { ownValue, printJson, toBigInt } from "../../../util/json.js";
import { type EncryptedKeyJson, MAIN_BRANCH, type MetadataJson, type TableMetadata } from "./metadata.js";
import { defaultOrderId, UNSORTED } from "./sort-order.js";

type Refs = NonNullable<MetadataJson["refs"]>;

/** Older metadata has its main branch only as the current snapshot. */
export function refsOf({ json, currentSnapshot }: TableMetadata): Refs {
  const main = currentSnapshot && { [MAIN_BRANCH]: { "snapshot-id": currentSnapshot.id, type: "branch" } };
  return { ...main, ...json.refs };
}

function headIn(refs: Refs, name: string): bigint | null {
  const ref = ownValue(refs, name);
  return ref ? toBigInt(ref["snapshot-id"]) : null;
}

function stateOf(refs: Refs, name: string): string {
  return printJson([
    headIn(refs, name),
    (ownValue(refs, name) as Record<string, unknown> | undefined)?.["max-ref-age-ms"],
  ]);
}

function changedRefs(base: Refs, next: Refs): string[] {
  return Object.keys({ ...base, ...next }).filter((name) => stateOf(base, name) !== stateOf(next, name));
}

function changedProperties(base: TableMetadata, next: TableMetadata): string[] {
  const keys = new Set([...base.properties.keys(), ...next.properties.keys()]);
  return [...keys].filter((key) => base.properties.get(key) !== next.properties.get(key));
}

export function requirementsOf(base: TableMetadata, next: TableMetadata): object[] {
  const { json } = base;
  const refs = refsOf(base);
  // Every branch, since a commit to any of them takes the sequence number and row ids that we have used.
  const branches = Object.keys(refs).filter((name) => refs[name]?.type === "branch");
  const names = new Set([MAIN_BRANCH, ...branches, ...changedRefs(refs, refsOf(next))]);
  return [
    ...(json["table-uuid"] === undefined ? [] : [{ type: "assert-table-uuid", uuid: json["table-uuid"] }]),
    ...Array.from(names, (ref) => ({
      type: "assert-ref-snapshot-id",
      ref,
      "snapshot-id": headIn(refs, ref),
    })),
    { type: "assert-current-schema-id", "current-schema-id": base.currentSchema["schema-id"] ?? 0 },
    { type: "assert-last-assigned-field-id", "last-assigned-field-id": json["last-column-id"] },
    { type: "assert-default-spec-id", "default-spec-id": base.defaultSpec["spec-id"] },
    // The server numbers a new spec, and our manifests must have the same number for it.
    ...(hasNewSpec(base, next)
      ? [
          {
            type: "assert-last-assigned-partition-id",
            "last-assigned-partition-id": json["last-partition-id"],
          },
        ]
      : []),
    ...(hasNewOrder(base, next)
      ? [{ type: "assert-default-sort-order-id", "default-sort-order-id": defaultOrderId(base) }]
      : []),
  ];
}

function hasNewSpec(base: TableMetadata, next: TableMetadata): boolean {
  return base.defaultSpec["spec-id"] !== next.defaultSpec["spec-id"];
}

function hasNewOrder(base: TableMetadata, next: TableMetadata): boolean {
  return defaultOrderId(base) !== defaultOrderId(next);
}

/** Without a base, the table is new. */
function layoutUpdates(base: TableMetadata | undefined, next: TableMetadata): object[] {
  const { defaultSpec: spec } = next;
  const orderIn = (metadata: TableMetadata | undefined): object | undefined =>
    metadata?.json["sort-orders"]?.find((own) => own["order-id"] === defaultOrderId(next));
  const isKnownSpec = base?.specs.some((own) => own["spec-id"] === spec["spec-id"]);
  const order = orderIn(next) ?? { "order-id": UNSORTED, fields: [] };
  return [
    ...(isKnownSpec ? [] : [{ action: "add-spec", spec }]),
    ...(!base || hasNewSpec(base, next)
      ? [{ action: "set-default-spec", "spec-id": isKnownSpec ? spec["spec-id"] : -1 }]
      : []),
    ...(!base || hasNewOrder(base, next)
      ? orderIn(base)
        ? [{ action: "set-default-sort-order", "sort-order-id": defaultOrderId(next) }]
        : [
            { action: "add-sort-order", "sort-order": order },
            { action: "set-default-sort-order", "sort-order-id": -1 },
          ]
      : []),
  ];
}

function hasNewSchema(base: TableMetadata, next: TableMetadata): boolean {
  return (base.currentSchema["schema-id"] ?? 0) !== (next.currentSchema["schema-id"] ?? 0);
}

/** With the keys of objects in order, since a server prints a schema in its own way. */
function shapeOf({ currentSchema }: TableMetadata): string {
  const sorted = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(sorted);
    if (typeof value !== "object" || value === null)
      return typeof value === "string" ? value.replaceAll(", ", ",") : value;
    return Object.entries(value)
      .filter(([, inner]) => inner !== undefined && inner !== null)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(sorted);
  };
  return printJson(sorted([currentSchema.fields, [...(currentSchema["identifier-field-ids"] ?? [])].sort()]));
}

/** Java does not add a schema that the table has had, and then has none "just added". */
function formerSchemaId(base: TableMetadata, next: TableMetadata): number | undefined {
  const shape = hasNewSchema(base, next) ? shapeOf(next) : undefined;
  return base.schemas.find((currentSchema) => shape && shapeOf({ ...base, currentSchema }) === shape)?.[
    "schema-id"
  ];
}

function keysOnlyIn({ json }: TableMetadata, other: TableMetadata): EncryptedKeyJson[] {
  const ids = new Set(other.json["encryption-keys"]?.map((key) => key["key-id"]));
  return json["encryption-keys"]?.filter((key) => !ids.has(key["key-id"])) ?? [];
}

export function updatesOf(base: TableMetadata, next: TableMetadata): object[] {
  const refs = refsOf(next);
  const changed = changedProperties(base, next);
  const set = changed.filter((key) => next.properties.has(key));
  const removals = changed.filter((key) => !next.properties.has(key));
  const formerId = formerSchemaId(base, next);
  const added = [...next.snapshots.values()].filter(({ id }) => !base.snapshots.has(id));
  const expired = [...base.snapshots.keys()].filter((id) => !next.snapshots.has(id));
  const when = (condition: unknown, update: object): object[] => (condition ? [update] : []);
  return [
    ...when(next.formatVersion !== base.formatVersion, {
      action: "upgrade-format-version",
      "format-version": next.formatVersion,
    }),
    ...when(next.location !== base.location, { action: "set-location", location: next.location }),
    ...when(hasNewSchema(base, next) && formerId === undefined, {
      action: "add-schema",
      schema: next.currentSchema,
      "last-column-id": next.json["last-column-id"],
    }),
    // -1 is the one just added, whatever id the server gives it.
    ...when(hasNewSchema(base, next), { action: "set-current-schema", "schema-id": formerId ?? -1 }),
    ...layoutUpdates(base, next),
    ...keysOnlyIn(next, base).map((key) => ({ action: "add-encryption-key", "encryption-key": key })),
    ...added.map(({ json }) => ({
      action: "add-snapshot",
      snapshot: { ...json, "schema-id": formerId ?? json["schema-id"] },
    })),
    ...changedRefs(refsOf(base), refs).map((name) => {
      const ref = ownValue(refs, name);
      return { ...ref, action: ref ? "set-snapshot-ref" : "remove-snapshot-ref", "ref-name": name };
    }),
    // Java's servers up to 1.8 take only one id in each.
    ...expired.map((id) => ({ action: "remove-snapshots", "snapshot-ids": [id] })),
    ...keysOnlyIn(base, next).map((key) => ({ action: "remove-encryption-key", "key-id": key["key-id"] })),
    ...when(set.length, {
      action: "set-properties",
      updates: Object.fromEntries(set.map((key) => [key, next.properties.get(key)])),
    }),
    ...when(removals.length, { action: "remove-properties", removals }),
  ];
}

/** For a table that the catalog has only staged. */
export function creationUpdates(staged: TableMetadata, next: TableMetadata): object[] {
  return [
    { action: "assign-uuid", uuid: staged.json["table-uuid"] },
    { action: "upgrade-format-version", "format-version": staged.formatVersion },
    { action: "add-schema", schema: staged.currentSchema, "last-column-id": staged.json["last-column-id"] },
    { action: "set-current-schema", "schema-id": -1 },
    ...layoutUpdates(undefined, staged),
    { action: "set-location", location: staged.location },
    { action: "set-properties", updates: Object.fromEntries(staged.properties) },
    ...updatesOf(staged, next),
  ];
}

/** Whether `newest` is as `to` is, in all that differs between `from` and `to`. */
export function showsChanges(newest: TableMetadata, from: TableMetadata, to: TableMetadata): boolean {
  return (
    [...from.snapshots.keys(), ...to.snapshots.keys()].every(
      (id) =>
        from.snapshots.has(id) === to.snapshots.has(id) || newest.snapshots.has(id) === to.snapshots.has(id),
    ) &&
    (from.formatVersion === to.formatVersion || newest.formatVersion === to.formatVersion) &&
    (!hasNewSpec(from, to) || !hasNewSpec(newest, to)) &&
    (!hasNewOrder(from, to) || !hasNewOrder(newest, to)) &&
    (!hasNewSchema(from, to) || shapeOf(newest) === shapeOf(to)) &&
    changedProperties(from, to).every((key) => newest.properties.get(key) === to.properties.get(key)) &&
    changedRefs(refsOf(from), refsOf(to)).every(
      (name) => headIn(refsOf(newest), name) === headIn(refsOf(to), name),
    )
  );
}
