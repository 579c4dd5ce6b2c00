import { damagedFile, decoding, InvalidInputError, present, withReferrer } from "../../../errors.js";
import { byFieldId, indexKeyOf } from "../../../table/index-key.js";
import type { PartitionField } from "../../../table/partitioning.js";
import { MASTER_KEY_ID } from "../../../table/properties.js";
import {
  dottedName,
  type Field,
  leavesOf,
  newField,
  type Schema,
  unusedName,
} from "../../../table/schema.js";
import type { Lineage, MappedName, ReadLayout } from "../../../table/snapshot.js";
import type { VersionSelector } from "../../../table/versions.js";
import { ownValue, toBigInt } from "../../../util/json.js";
import type { Manifest } from "../manifests/manifest-list.js";
import { ancestry, headOf, MAIN_BRANCH, type SnapshotRecord, type TableMetadata } from "./metadata.js";
import type { MetadataFile } from "./metadata-file.js";
import { nameMappingOf } from "./name-mapping.js";
import { bindSpec, type Spec } from "./partition-spec.js";
import { parseSchema, type SchemaJson } from "./schema-json.js";
import type { TablePaths } from "./table-paths.js";

function notFound(location: string, what: string): InvalidInputError {
  return new InvalidInputError("VERSION_NOT_FOUND", `The table at ${location} has ${what}`);
}

/** Undefined stands for the empty table, before its first snapshot. */
export function selectSnapshot(
  location: string,
  metadata: TableMetadata,
  at: VersionSelector,
  branch: string,
): SnapshotRecord | undefined {
  if ("tag" in at) {
    const ref = ownValue(metadata.json.refs, at.tag);
    if (ref?.type !== "tag") throw notFound(location, `no tag "${at.tag}"`);
    return selectSnapshot(location, metadata, { snapshotId: toBigInt(ref["snapshot-id"]) }, branch);
  }
  if ("version" in at) {
    const all = [...metadata.snapshots.values()];
    const matches = all.filter((snapshot) => snapshot.sequenceNumber === at.version);
    if (matches.length > 1)
      throw notFound(location, `several snapshots at version ${at.version}; name one by its id`);
    const beganEmpty =
      all.length === 0 || all.some((first) => first.sequenceNumber === 1 && first.parentId === undefined);
    if (matches[0] || (at.version === 0 && beganEmpty)) return matches[0];
    throw notFound(location, `no version ${at.version}`);
  }
  // Only the main branch has a log.
  const log = branch === MAIN_BRANCH ? metadata.snapshotLog : ancestry(metadata, branch).reverse();
  const id =
    "snapshotId" in at ? at.snapshotId : log.findLast((entry) => entry.timestampMs <= at.timestampMs)?.id;
  const snapshot = id === undefined ? undefined : metadata.snapshots.get(id);
  if (snapshot) return snapshot;
  throw notFound(
    location,
    "snapshotId" in at
      ? `no snapshot ${at.snapshotId}`
      : `no snapshot as old as ${new Date(at.timestampMs).toJSON()}`,
  );
}

function schemaAt(metadata: TableMetadata, snapshot: SnapshotRecord | undefined): SchemaJson {
  if (!snapshot) return present(metadata.schemas[0]);
  const id = snapshot.json["schema-id"];
  return metadata.schemas.find((schema) => schema["schema-id"] === id) ?? metadata.currentSchema;
}

/** Readers find these columns by id, so their names can step aside for a user's. */
function lineageOf(schema: Schema): Lineage {
  const hidden = (inherits: Field["inherits"], id: number, name: string): Field => ({
    ...newField(unusedName(schema, name), { kind: "long" }),
    id,
    inherits,
  });
  return {
    rowId: hidden("rowId", 2147483540, "_row_id"),
    rowVersion: hidden("rowVersion", 2147483539, "_last_updated_sequence_number"),
  };
}

/** One snapshot, with the schema and the partition specs under which it is read. */
export class TableState implements ReadLayout {
  readonly findColumnsBy = "id";
  readonly rebasesCalendars = false;
  readonly location: string;
  readonly metadata: TableMetadata;
  readonly snapshot: SnapshotRecord | undefined;
  readonly schema: Schema;
  readonly lineage: Lineage | undefined;
  readonly nameMapping: readonly MappedName[] | undefined;
  readonly paths: TablePaths;
  readonly key: readonly string[];
  readonly indexKey: readonly Field[];
  readonly specs: readonly Spec[];
  readonly defaultSpec: Spec;
  readonly partitioning: readonly PartitionField[];

  constructor(
    /** The metadata file, which is to blame for what does not fit together. */
    private readonly source: Pick<MetadataFile, "location" | "metadata" | "paths">,
    at?: VersionSelector,
    readonly branch = MAIN_BRANCH,
  ) {
    const { metadata } = source;
    this.location = source.paths.folder;
    this.metadata = metadata;
    this.snapshot = at ? selectSnapshot(this.location, metadata, at, branch) : headOf(metadata, branch);
    const schemaJson = at ? schemaAt(metadata, this.snapshot) : metadata.currentSchema;
    this.schema = decoding(source.location, () => parseSchema(schemaJson));
    this.lineage = metadata.formatVersion >= 3 ? lineageOf(this.schema) : undefined;
    this.nameMapping = decoding(source.location, () => nameMappingOf(metadata.properties));
    this.paths = source.paths;
    const identifiers = leavesOf(this.schema).filter(({ field }) =>
      schemaJson["identifier-field-ids"]?.includes(field.id),
    );
    this.key = identifiers.map(({ path }) => dottedName(path));
    const primaryKey = identifiers.map(({ field }) => field);
    this.indexKey = metadata.properties.has(MASTER_KEY_ID)
      ? []
      : indexKeyOf(metadata.properties, this.schema, primaryKey, byFieldId);
    this.specs = decoding(source.location, () =>
      metadata.specs.map((spec) => bindSpec(spec, this.schema, metadata.schemas)),
    );
    this.defaultSpec = present(this.specs.find((spec) => spec.json === metadata.defaultSpec));
    this.partitioning = this.defaultSpec.fields.flatMap(({ field }) => field ?? []);
  }

  /** A lagging counter would give new rows the ids of old ones, or put them under old deletes. */
  checkCounters(): void {
    const { snapshots, lastSequenceNumber, nextRowId, formatVersion } = this.metadata;
    decoding(this.source.location, () => {
      for (const { id, sequenceNumber, rowIdsEnd } of snapshots.values()) {
        if (sequenceNumber > lastSequenceNumber) {
          throw new Error(`its last-sequence-number is below that of snapshot ${id}`);
        }
        if (formatVersion >= 3 && rowIdsEnd > nextRowId) {
          throw new Error(`its next-row-id is below the row ids of snapshot ${id}`);
        }
      }
    });
  }

  specOf({ partition_spec_id: id, manifest_path: path, listedIn }: Manifest): Spec {
    const spec = this.specs.find((candidate) => candidate.id === id);
    if (spec) return spec;
    const reason = `it lacks partition spec ${id}, which ${path} uses`;
    throw withReferrer(damagedFile(this.source.location, reason), listedIn);
  }
}
