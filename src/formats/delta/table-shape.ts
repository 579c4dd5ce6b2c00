import { decoding, UnsupportedFeatureError } from "../../errors.js";
import type { Check } from "../../table/definition.js";
import type { PartitionField } from "../../table/partitioning.js";
import type { Properties } from "../../table/properties.js";
import { allFields, findNamed, isPrimitive, type Schema } from "../../table/schema.js";
import type { ReadLayout } from "../../table/snapshot.js";
import { digestOf } from "../../util/digest.js";
import { optionalBigInt, primitiveText, printJson } from "../../util/json.js";
import { type Metadata, propertiesOf, type Protocol } from "./actions.js";
import { assertReadable, supportsColumnMapping } from "./features.js";
import { keysOf, type TableKeys } from "./keys.js";
import type { LogState } from "./log-state.js";
import { lineageOf } from "./row-tracking.js";
import { Key, type ParsedSchema, parseSchema } from "./schema-json.js";
import { bearsOnWrites, constraintsIn, type MappingMode, mappingMode } from "./settings.js";
import { assertOnlyWidened } from "./type-changes.js";

/** All that the protocol and the metadata say of a table that we can read. */
export interface TableShape extends ParsedSchema, ReadLayout, TableKeys {
  readonly root: string;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly properties: Properties;
  readonly mapping: MappingMode;
  readonly partitioning: readonly PartitionField[];
  readonly checks: readonly Check[];
  readonly identityMarks: ReadonlyMap<number, bigint>;
  readonly writeRulesId: string;
}

function partitionField(schema: Schema, name: string): PartitionField {
  const field = findNamed(schema, name);
  if (!field || !isPrimitive(field.type)) throw new Error(`the table cannot be partitioned by "${name}"`);
  return { source: { path: [field], field, type: field.type }, transform: { kind: "identity" } };
}

function checksOf({ notes }: ParsedSchema, properties: Properties): Check[] {
  const invariants = [...notes.values()].flatMap(({ name, metadata }) => {
    const text = primitiveText(metadata[Key.INVARIANT]);
    if (text === undefined) return [];
    const { expression } = (JSON.parse(text) as { expression: { expression?: unknown } }).expression;
    if (typeof expression !== "string") throw new Error(`the invariant of "${name}" has no expression`);
    return [{ name: `invariant of ${name}`, expression }];
  });
  return [...invariants, ...constraintsIn(properties)];
}

function identityMarksOf({ notes }: ParsedSchema): Map<number, bigint> {
  return new Map(
    [...notes].flatMap(([id, { metadata }]) => {
      const mark = optionalBigInt(metadata[Key.IDENTITY_MARK]);
      return mark === undefined ? [] : [[id, mark]];
    }),
  );
}

function writeRulesIdOf(
  protocol: Protocol,
  metadata: Metadata,
  { schema, notes }: ParsedSchema,
  properties: Properties,
): string {
  // Sorted and without nulls, so that a checkpoint and a commit give the same id.
  const rules = [
    protocol.minReaderVersion,
    protocol.minWriterVersion,
    (protocol.readerFeatures ?? []).toSorted(),
    (protocol.writerFeatures ?? []).toSorted(),
    schema,
    // An identity column's mark moves with every insert, and bears only on the rows that take a number.
    [...notes.values()].map((field) =>
      Object.entries(field.metadata)
        .filter(([key]) => key !== Key.IDENTITY_MARK)
        .sort(([a], [b]) => (a < b ? -1 : 1)),
    ),
    metadata.partitionColumns ?? [],
    [...properties.keys()]
      .filter(bearsOnWrites)
      .sort()
      .map((key) => [key, properties.get(key)]),
  ];
  return digestOf(printJson(rules));
}

/** Refuses, by name, a table that we would misread. */
export function readShape(state: Pick<LogState, "root" | "protocol" | "metadata">): TableShape {
  const { root, protocol } = state;
  const { action: metadata, source } = state.metadata;
  assertReadable(protocol);
  const provider = metadata.format?.provider ?? "parquet";
  if (provider.toLowerCase() !== "parquet") {
    throw new UnsupportedFeatureError(`Data files in the format "${provider}" are not supported`);
  }
  const properties = propertiesOf(metadata);
  const mapping = supportsColumnMapping(protocol) ? mappingMode(properties) : "none";
  return decoding(source, () => {
    const parsed = parseSchema(metadata.schemaString ?? "{}", mapping !== "none");
    for (const notes of parsed.notes.values()) assertOnlyWidened(notes);
    const lineage = lineageOf(protocol, properties, parsed.schema);
    // Hidden columns and the parts of lists and maps have no ids, and a scan finds all fields in one way.
    const lacksIds =
      lineage ?? allFields(parsed.schema).some(({ type }) => type.kind === "list" || type.kind === "map");
    return {
      ...parsed,
      ...keysOf(parsed.schema, properties, metadata.partitionColumns ?? []),
      root,
      protocol,
      metadata,
      properties,
      mapping,
      lineage,
      findColumnsBy: mapping !== "id" ? "name" : lacksIds ? "both" : "id",
      rebasesCalendars: true,
      partitioning: (metadata.partitionColumns ?? []).map((name) => partitionField(parsed.schema, name)),
      checks: checksOf(parsed, properties),
      identityMarks: identityMarksOf(parsed),
      writeRulesId: writeRulesIdOf(protocol, metadata, parsed, properties),
    };
  });
}
