import { decoding, UnsupportedFeatureError } from "../../errors.js";
import type { PartitionField } from "../../table/partitioning.js";
import { allFields, findNamed, isPrimitive, type Schema } from "../../table/schema.js";
import { type Metadata, propertiesOf, type Protocol } from "./actions.js";
import { assertReadable, supportsColumnMapping } from "./features.js";
import { digestOf } from "./log-files.js";
import type { Logged } from "./log-state.js";
import { type ParsedSchema, parseSchema } from "./schema-json.js";
import { bearsOnWrites, type MappingMode, mappingMode, type Properties } from "./settings.js";
import { assertOnlyWidened } from "./type-changes.js";

/** All that the protocol and the metadata say of a table that we can read. */
export interface TableShape extends ParsedSchema {
  readonly root: string;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly properties: Properties;
  readonly mapping: MappingMode;
  readonly partitioning: readonly PartitionField[];
  readonly writeRulesId: string;
}

function partitionField(schema: Schema, name: string): PartitionField {
  const field = findNamed(schema, name);
  if (!field || !isPrimitive(field.type)) throw new Error(`the table cannot be partitioned by "${name}"`);
  return { source: { path: [field], field, type: field.type }, transform: { kind: "identity" } };
}

function writeRulesIdOf(protocol: Protocol, metadata: Metadata, properties: Properties): string {
  // Sorted and without nulls, so that a checkpoint and a commit give the same id.
  const rules = [
    protocol.minReaderVersion,
    protocol.minWriterVersion,
    (protocol.readerFeatures ?? []).toSorted(),
    (protocol.writerFeatures ?? []).toSorted(),
    metadata.schemaString,
    metadata.partitionColumns ?? [],
    [...properties.keys()]
      .filter(bearsOnWrites)
      .sort()
      .map((key) => [key, properties.get(key)]),
  ];
  return digestOf(JSON.stringify(rules));
}

/** Refuses, by name, a table that we would misread. */
export function readShape(
  root: string,
  protocol: Protocol,
  { action: metadata, source }: Logged<Metadata>,
): TableShape {
  assertReadable(protocol);
  const provider = metadata.format?.provider ?? "parquet";
  if (provider.toLowerCase() !== "parquet") {
    throw new UnsupportedFeatureError(`Data files in the format "${provider}" are not supported`);
  }
  const properties = propertiesOf(metadata);
  const mapping = supportsColumnMapping(protocol) ? mappingMode(properties) : "none";
  const parsed = decoding(source, () => parseSchema(metadata.schemaString ?? "{}", mapping !== "none"));
  for (const notes of parsed.notes.values()) assertOnlyWidened(notes);
  // Delta gives the parts of lists and maps no ids, and the scan finds all fields in one way.
  if (
    mapping === "id" &&
    allFields(parsed.schema).some(({ type }) => type.kind === "list" || type.kind === "map")
  ) {
    throw new UnsupportedFeatureError(
      "Column mapping by id is not supported in a table with list or map columns",
    );
  }
  const partitioning = decoding(source, () =>
    (metadata.partitionColumns ?? []).map((name) => partitionField(parsed.schema, name)),
  );
  const writeRulesId = writeRulesIdOf(protocol, metadata, properties);
  return { ...parsed, root, protocol, metadata, properties, mapping, partitioning, writeRulesId };
}
