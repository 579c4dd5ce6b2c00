import { CommitUnknownError, InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import { claimVersion } from "../../storage/claim-version.js";
import type { Ambient } from "../../table/ambient.js";
import { partitionText } from "../../table/partitioning.js";
import { allFields, childrenOf, findNamed, repeatedName, type Schema } from "../../table/schema.js";
import type { TableDefinition } from "../../table/snapshot.js";
import type { FormatContext } from "../format.js";
import type { Action, Metadata, Protocol } from "./actions.js";
import { ENGINE_INFO } from "./commit-info.js";
import { logEntryClaim } from "./log-entry-claim.js";
import { commitLocation, listLog } from "./log-files.js";
import { validateNewProperties } from "./new-properties.js";
import { type MapColumn, printSchema } from "./schema-json.js";
import { isOn, mappingMode, type Properties, statsColumnPaths } from "./settings.js";
import { readShape } from "./table-shape.js";

/** Spark takes these in a column's name only under column mapping. */
const NEEDS_MAPPING = /[ ,;{}()\n\t=]/;

function invalidSchema(message: string): InvalidInputError {
  return new InvalidInputError("INVALID_SCHEMA", message);
}

function partitionColumnsOf({ schema, partitioning }: TableDefinition): string[] {
  const names = partitioning.map((field) => {
    const { source, transform } = field;
    if (transform.kind !== "identity" || source.path.length > 1) {
      throw invalidSchema(`Delta partitions only by whole top-level columns, not by ${partitionText(field)}`);
    }
    if (source.type.kind === "binary") {
      throw invalidSchema(
        `Partitioning a Delta table by the binary column "${source.field.name}" is not supported`,
      );
    }
    return source.field.name;
  });
  const repeated = repeatedName(names);
  if (repeated !== undefined) throw invalidSchema(`The table is partitioned by "${repeated}" twice`);
  if (names.length === schema.length)
    throw invalidSchema("A Delta table needs a column that it is not partitioned by");
  return names;
}

function assertStatsColumnsExist(
  schema: Schema,
  partitionColumns: readonly string[],
  properties: Properties,
): void {
  for (const path of statsColumnPaths(properties) ?? []) {
    let fields: Schema = schema.filter((column) => !partitionColumns.includes(column.name));
    for (const name of path) {
      const field = findNamed(fields, name);
      if (!field) {
        throw new InvalidInputError(
          "INVALID_OPTION",
          `The table property delta.dataSkippingStatsColumns names "${path.join(".")}", which is no data column`,
        );
      }
      fields = field.type.kind === "struct" ? childrenOf(field.type) : [];
    }
  }
}

function withDefaults({ schema, properties: given }: TableDefinition): Map<string, string> {
  const properties = new Map([["delta.enableDeletionVectors", "true"], ...given]);
  const awkward = allFields(schema).find((field) => NEEDS_MAPPING.test(field.name));
  if (awkward && mappingMode(given) === "none") {
    if (given.has("delta.columnMapping.mode")) {
      throw invalidSchema(
        `The name "${awkward.name}" needs column mapping, but delta.columnMapping.mode is none`,
      );
    }
    properties.set("delta.columnMapping.mode", "name");
  }
  return properties;
}

/** The lowest protocol that has what the table uses. */
function protocolFor(schema: Schema, properties: Properties): Protocol {
  const readerFeatures = Object.entries({
    deletionVectors: isOn(properties, "delta.enableDeletionVectors"),
    timestampNtz: allFields(schema).some((field) => field.type.kind === "timestamp"),
    columnMapping: mappingMode(properties) !== "none",
  }).flatMap(([feature, isUsed]) => (isUsed ? [feature] : []));
  const features = [
    ...readerFeatures,
    ...(isOn(properties, "delta.enableInCommitTimestamps") ? ["inCommitTimestamp"] : []),
  ];
  if (features.length === 0) return { minReaderVersion: 1, minWriterVersion: 2 };
  // Writer version 2 implies these two, and Spark enforces NOT NULL as an invariant.
  const writerFeatures = [...features, "appendOnly", "invariants"];
  return readerFeatures.length === 0
    ? { minReaderVersion: 1, minWriterVersion: 7, writerFeatures }
    : { minReaderVersion: 3, minWriterVersion: 7, readerFeatures, writerFeatures };
}

function firstActions(ambient: Ambient, root: string, definition: TableDefinition): Action[] {
  const { schema } = definition;
  const defaulted = allFields(schema).find(
    (field) => (field.writeDefault ?? field.initialDefault) !== undefined,
  );
  if (defaulted)
    throw new UnsupportedFeatureError(`A default for the Delta column "${defaulted.name}" is not supported`);
  validateNewProperties(definition.properties);
  const partitionColumns = partitionColumnsOf(definition);
  const properties = withDefaults(definition);
  assertStatsColumnsExist(schema, partitionColumns, properties);

  let lastColumnId = 0;
  const mapColumn: MapColumn = () => ({ id: ++lastColumnId, physicalName: `col-${ambient.uuid()}` });
  const schemaString = printSchema(schema, mappingMode(properties) === "none" ? undefined : mapColumn);
  if (lastColumnId > 0) properties.set("delta.columnMapping.maxColumnId", String(lastColumnId));

  const nowMs = ambient.nowMs();
  const protocol = protocolFor(schema, properties);
  const metaData: Metadata = {
    id: ambient.uuid(),
    format: { provider: "parquet", options: {} },
    schemaString,
    partitionColumns,
    configuration: Object.fromEntries(properties),
    createdTime: nowMs,
  };
  // Refuses a table that we could not open again.
  readShape(root, protocol, { action: metaData, source: commitLocation(root, 0) });
  const commitInfo = {
    inCommitTimestamp: isOn(properties, "delta.enableInCommitTimestamps") ? nowMs : undefined,
    timestamp: nowMs,
    operation: "CREATE TABLE",
    operationParameters: {
      partitionBy: JSON.stringify(partitionColumns),
      properties: JSON.stringify(metaData.configuration),
    },
    isolationLevel: "Serializable",
    isBlindAppend: true,
    operationMetrics: {},
    engineInfo: ENGINE_INFO,
    txnId: ambient.uuid(),
  };
  return [{ commitInfo }, { protocol }, { metaData }];
}

export async function createTable(
  { storage, ambient }: FormatContext,
  root: string,
  definition: TableDefinition,
): Promise<boolean> {
  if (definition.formatVersion !== undefined) {
    throw new InvalidInputError(
      "INVALID_OPTION",
      "formatVersion is for Iceberg; a Delta table's protocol follows from its features",
    );
  }
  const actions = firstActions(ambient, root, definition);
  // Version 0 is free again in a table whose log has been cleaned up.
  if ((await listLog(storage, root)).newest >= 0) return false;
  const claim = { ...logEntryClaim(storage, root, 0, actions), afterCommit: () => Promise.resolve() };
  const outcome = await claimVersion(storage, () => Promise.resolve(claim));
  if (outcome.status !== "unknown") return outcome.status === "committed";
  throw new CommitUnknownError(`Cannot tell whether ${root} was created: ${outcome.reason}`, {
    cause: outcome.cause,
  });
}
