// The table metadata document, in versions 1 to 4.
import { InvalidInputError, UnsupportedFeatureError } from "../../../errors.js";
import { isPossiblePath } from "../../../table/recorded-path.js";
import { isJsonObject, type JsonNumber, ownValue, primitiveText, toBigInt } from "../../../util/json.js";
import { checkMetadataShape, checkSnapshotShape } from "./metadata-shape.js";
import type { SpecJson } from "./partition-spec.js";
import type { SchemaJson } from "./schema-json.js";

export const DEFAULT_FORMAT_VERSION = 3;
export const NEWEST_FORMAT_VERSION = 4;
export const MAIN_BRANCH = "main";

export interface SnapshotJson {
  readonly "snapshot-id": JsonNumber;
  readonly "parent-snapshot-id"?: JsonNumber | null;
  readonly "sequence-number"?: JsonNumber;
  readonly "timestamp-ms": JsonNumber;
  readonly "schema-id"?: number | null;
  readonly "manifest-list"?: string;
  readonly manifests?: readonly string[];
  readonly summary?: Readonly<Record<string, unknown>>;
  readonly "first-row-id"?: JsonNumber;
  readonly "added-rows"?: JsonNumber;
  readonly "key-id"?: string | null;
}

export interface EncryptedKeyJson {
  readonly "key-id": string;
  /** In base64. */
  readonly "encrypted-key-metadata": string;
  /** Another entry, or a master key. */
  readonly "encrypted-by-id"?: string | null;
  readonly properties?: Readonly<Record<string, string>> | null;
}

export interface SortFieldJson {
  readonly "source-id"?: number;
  readonly "source-ids"?: readonly number[];
  readonly transform?: string;
  readonly direction?: string;
  readonly "null-order"?: string;
}

export interface MetadataJson {
  readonly "format-version": number;
  readonly "table-uuid"?: string;
  readonly location?: string;
  readonly "last-sequence-number"?: JsonNumber;
  readonly "last-updated-ms": JsonNumber;
  readonly "next-row-id"?: JsonNumber;
  readonly schema?: SchemaJson;
  readonly schemas?: readonly SchemaJson[];
  readonly "current-schema-id"?: number;
  readonly "last-column-id"?: number;
  readonly "sort-orders"?: readonly {
    readonly "order-id": number;
    readonly fields: readonly SortFieldJson[];
  }[];
  readonly "default-sort-order-id"?: number | null;
  readonly "partition-spec"?: SpecJson["fields"];
  readonly "partition-specs"?: readonly SpecJson[];
  readonly "default-spec-id"?: number;
  readonly "last-partition-id"?: number;
  readonly properties?: Readonly<Record<string, unknown>>;
  readonly "current-snapshot-id"?: JsonNumber | null;
  readonly snapshots?: readonly SnapshotJson[];
  readonly refs?: Readonly<Record<string, { "snapshot-id": JsonNumber; type: string }>>;
  readonly "snapshot-log"?: readonly { "snapshot-id": JsonNumber; "timestamp-ms": JsonNumber }[];
  readonly "metadata-log"?: readonly unknown[];
  readonly "encryption-keys"?: readonly EncryptedKeyJson[];
  readonly [other: string]: unknown;
}

export interface SnapshotRecord {
  readonly id: bigint;
  readonly parentId: bigint | undefined;
  readonly sequenceNumber: number;
  readonly timestampMs: number;
  /** Past the last row id that it assigned. */
  readonly rowIdsEnd: bigint;
  readonly json: SnapshotJson;
}

export interface TableMetadata {
  /** As it was read, so that a commit carries along what we do not interpret. */
  readonly json: MetadataJson;
  readonly formatVersion: number;
  /** As recorded, without a trailing slash. Version 4 may leave it out. */
  readonly location: string | undefined;
  readonly lastSequenceNumber: bigint;
  readonly lastUpdatedMs: number;
  readonly nextRowId: bigint;
  readonly schemas: readonly SchemaJson[];
  readonly currentSchema: SchemaJson;
  readonly specs: readonly SpecJson[];
  readonly defaultSpec: SpecJson;
  readonly properties: ReadonlyMap<string, string>;
  readonly snapshots: ReadonlyMap<bigint, SnapshotRecord>;
  readonly currentSnapshot: SnapshotRecord | undefined;
  readonly snapshotLog: readonly { readonly id: bigint; readonly timestampMs: number }[];
}

function requireField<T>(value: T | null | undefined, what: string): T {
  if (value === undefined || value === null) throw new Error(`it lacks ${what}`);
  return value;
}

function snapshotIdOf(value: JsonNumber | null | undefined): bigint | undefined {
  const id = toBigInt(value ?? -1);
  return id === -1n ? undefined : id;
}

function timeOf(value: JsonNumber | undefined): number {
  const ms = Number(toBigInt(requireField(value, "a timestamp")));
  if (Number.isNaN(new Date(ms).getTime())) throw new Error(`${ms} is not a time`);
  return ms;
}

export function textEntries(object: Readonly<Record<string, unknown>> | undefined): [string, string][] {
  return Object.entries(object ?? {}).map(([key, value]) => [key, primitiveText(value) ?? ""]);
}

/** A version that we write has the very objects of the one before, so each is parsed once. */
function onceEach<Json extends object, Parsed>(parse: (json: Json) => Parsed): (json: Json) => Parsed {
  const known = new WeakMap<Json, Parsed>();
  return (json) => {
    const parsed = known.get(json) ?? parse(json);
    known.set(json, parsed);
    return parsed;
  };
}

const parseLogEntry = onceEach((entry: NonNullable<MetadataJson["snapshot-log"]>[number]) => ({
  id: toBigInt(entry["snapshot-id"]),
  timestampMs: timeOf(entry["timestamp-ms"]),
}));

const parseSnapshot = onceEach((json: SnapshotJson): SnapshotRecord => {
  checkSnapshotShape(json);
  if (
    !(json["manifest-list"] === undefined
      ? json.manifests?.every(isPossiblePath)
      : isPossiblePath(json["manifest-list"]))
  ) {
    throw new Error("a snapshot lacks its manifest list");
  }
  return {
    id: requireField(snapshotIdOf(json["snapshot-id"]), "a snapshot's id"),
    parentId: snapshotIdOf(json["parent-snapshot-id"]),
    sequenceNumber: Number(toBigInt(json["sequence-number"] ?? 0)),
    timestampMs: timeOf(json["timestamp-ms"]),
    rowIdsEnd: toBigInt(json["first-row-id"] ?? 0) + toBigInt(json["added-rows"] ?? 0),
    json,
  };
});

export function parseMetadata(document: unknown): TableMetadata {
  if (!isJsonObject(document) || !Number.isInteger(document["format-version"])) {
    throw new Error("it is not Iceberg table metadata");
  }
  const json = document as MetadataJson;
  const formatVersion = json["format-version"];
  if (formatVersion < 1 || formatVersion > NEWEST_FORMAT_VERSION) {
    throw new UnsupportedFeatureError(`Iceberg format version ${formatVersion} is not supported`);
  }
  checkMetadataShape(document);
  const schemas = json.schemas ?? [requireField(json.schema, "a schema")];
  const currentSchema = json.schemas
    ? schemas.find((schema) => schema["schema-id"] === json["current-schema-id"])
    : json.schema;
  const specs = json["partition-specs"] ?? [{ "spec-id": 0, fields: json["partition-spec"] ?? [] }];
  const defaultSpec = specs.find((spec) => spec["spec-id"] === (json["default-spec-id"] ?? 0));
  const snapshots = new Map(
    (json.snapshots ?? []).map(parseSnapshot).map((snapshot) => [snapshot.id, snapshot]),
  );
  const currentId = snapshotIdOf(json["current-snapshot-id"]);
  if (json.refs?.main && snapshotIdOf(json.refs.main["snapshot-id"]) !== currentId) {
    throw new Error("its main branch is not at its current snapshot");
  }
  return {
    json,
    formatVersion,
    location: (formatVersion < 4 ? requireField(json.location, "a location") : json.location)?.replace(
      /\/+$/,
      "",
    ),
    lastSequenceNumber: toBigInt(
      formatVersion < 2 ? 0 : requireField(json["last-sequence-number"], "last-sequence-number"),
    ),
    lastUpdatedMs: timeOf(json["last-updated-ms"]),
    nextRowId: toBigInt(json["next-row-id"] ?? 0),
    schemas,
    currentSchema: requireField(currentSchema, "its current schema"),
    specs,
    defaultSpec: requireField(defaultSpec, "its default partition spec"),
    properties: new Map(textEntries(json.properties)),
    snapshots,
    currentSnapshot:
      currentId === undefined ? undefined : requireField(snapshots.get(currentId), "its current snapshot"),
    snapshotLog: (json["snapshot-log"] ?? []).map(parseLogEntry),
  };
}

/** The earlier metadata files that a version names, oldest first. */
export function metadataLog({ json }: TableMetadata): { path: string; timestampMs: number }[] {
  return (json["metadata-log"] ?? []).filter(isJsonObject).map((entry) => ({
    path: String(entry["metadata-file"]),
    timestampMs: Number(primitiveText(entry["timestamp-ms"])),
  }));
}

export function branchNames({ json }: TableMetadata): string[] {
  const named = Object.entries(json.refs ?? {}).filter(([, ref]) => ref.type === "branch");
  return [...new Set([MAIN_BRANCH, ...named.map(([name]) => name)])];
}

/** Undefined for a main branch that has no snapshot yet. */
export function headOf(metadata: TableMetadata, branch = MAIN_BRANCH): SnapshotRecord | undefined {
  if (branch === MAIN_BRANCH) return metadata.currentSnapshot;
  const ref = ownValue(metadata.json.refs, branch);
  const head = ref?.type === "branch" ? metadata.snapshots.get(toBigInt(ref["snapshot-id"])) : undefined;
  if (head) return head;
  throw new InvalidInputError(
    "BRANCH_NOT_FOUND",
    `${metadata.location ?? "The table"} has no branch "${branch}". Its branches are: ${branchNames(metadata).join(", ")}`,
  );
}

/** A branch's head and those of its ancestors that have not expired, newest first. */
export function ancestry(metadata: TableMetadata, branch?: string): SnapshotRecord[] {
  const line = new Set<SnapshotRecord>();
  let snapshot = headOf(metadata, branch);
  while (snapshot && !line.has(snapshot)) {
    line.add(snapshot);
    snapshot = snapshot.parentId === undefined ? undefined : metadata.snapshots.get(snapshot.parentId);
  }
  return [...line];
}
