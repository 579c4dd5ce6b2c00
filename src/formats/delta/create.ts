import { CommitUnknownError, invalidOption, invalidSchema, present } from "../../errors.js";
import { claimVersion } from "../../storage/claim-version.js";
import { partitionText } from "../../table/partitioning.js";
import { withChanges } from "../../table/revision.js";
import { allPaths, dottedName, repeatedName } from "../../table/schema.js";
import type { TableDefinition } from "../../table/snapshot.js";
import type { Ambient } from "../../util/ambient.js";
import type { FormatContext } from "../format.js";
import { type Action, withActionCount } from "./actions.js";
import { clusteringDomain } from "./clustering.js";
import { describeCommit } from "./commit-info.js";
import { ExternalLogStoreGuard } from "./external-log-store.js";
import { logEntryClaim } from "./folder-keeper.js";
import { listLog } from "./log-files.js";
import {
  assertStatsColumnsExist,
  checkProperties,
  finishDraft,
  nameThatNeedsMapping,
} from "./new-metadata.js";
import { readPropertyChanges } from "./new-properties.js";
import { OLDEST_PROTOCOL, usedFeatures, withFeatures } from "./protocol.js";
import { isOn, mappingMode } from "./settings.js";

function partitionColumnsOf({ schema, partitioning }: TableDefinition): string[] {
  const names = partitioning.map((field) => {
    const { source, transform } = field;
    if (transform.kind !== "identity" || source.path.length > 1) {
      throw invalidSchema(`Delta partitions only by whole top-level columns, not by ${partitionText(field)}`);
    }
    return source.field.name;
  });
  const repeated = repeatedName(names);
  if (repeated !== undefined) throw invalidSchema(`The table is partitioned by "${repeated}" twice`);
  if (names.length === schema.length)
    throw invalidSchema("A Delta table needs a column that it is not partitioned by");
  return names;
}

function withDefaults(
  { schema, changeFeed }: TableDefinition,
  given: ReadonlyMap<string, string | null>,
): Map<string, string> {
  const properties = withChanges(new Map([["delta.enableDeletionVectors", "true"]]), given);
  if (changeFeed) properties.set("delta.enableChangeDataFeed", "true");
  const awkward = nameThatNeedsMapping(schema);
  if (awkward !== undefined && mappingMode(properties) === "none") {
    if (given.has("delta.columnMapping.mode"))
      throw invalidSchema(`The name "${awkward}" needs column mapping, but delta.columnMapping.mode is none`);
    properties.set("delta.columnMapping.mode", "name");
  }
  return properties;
}

/** The entry of version 0. `demanded` are features that a catalog asks for. */
export function firstActions(
  ambient: Ambient,
  root: string,
  definition: TableDefinition,
  demanded: readonly string[] = [],
): Action[] {
  if (definition.formatVersion !== undefined) {
    throw invalidOption("formatVersion is for Iceberg; a Delta table's protocol follows from its features");
  }
  const { schema, clusterBy, checks, key, indexBy } = definition;
  const partitionColumns = partitionColumnsOf(definition);
  if (clusterBy.length > 0 && partitionColumns.length > 0)
    throw invalidSchema("A Delta table is either partitioned or clustered, not both");
  const { changes, features } = readPropertyChanges(
    new Map([
      ...definition.properties,
      ...checkProperties(checks.map(({ name, expression }) => [name, expression])),
    ]),
  );
  const properties = withDefaults(definition, changes);
  assertStatsColumnsExist(schema, partitionColumns, properties);

  const nowMs = ambient.nowMs();
  const shape = finishDraft({
    root,
    protocol: withFeatures(OLDEST_PROTOCOL, [
      ...usedFeatures(schema, properties),
      ...features,
      ...demanded,
      ...(clusterBy.length > 0 ? ["clustering"] : []),
    ]),
    metadata: {
      id: ambient.uuid(),
      format: { provider: "parquet", options: {} },
      partitionColumns,
      createdTime: nowMs,
    },
    schema,
    properties,
    keys: { key: key.length > 0 ? key : undefined, indexBy },
    base: undefined,
    version: 0,
    uuid: () => ambient.uuid(),
  });
  const { protocol, metadata: metaData } = shape;
  // Looked up anew, since only now do the fields have their physical names.
  const clustering = clusterBy.map((wanted) =>
    present(allPaths(shape.schema).find((path) => dottedName(path) === dottedName(wanted))),
  );
  const commitInfo = {
    inCommitTimestamp: isOn(properties, "delta.enableInCommitTimestamps") ? nowMs : undefined,
    timestamp: nowMs,
    ...describeCommit("CREATE TABLE", ambient.uuid(), undefined, {}),
    operationParameters: {
      partitionBy: JSON.stringify(partitionColumns),
      properties: JSON.stringify(metaData.configuration),
    },
    isBlindAppend: true,
  };
  const domains = clustering.length > 0 ? [{ domainMetadata: clusteringDomain(clustering) }] : [];
  return withActionCount([{ commitInfo }, { protocol }, { metaData }, ...domains]);
}

export async function createTable(
  { storage, ambient }: FormatContext,
  root: string,
  definition: TableDefinition,
): Promise<boolean> {
  const actions = firstActions(ambient, root, definition);
  // Version 0 is free again in a table whose log has been cleaned up.
  const listing = await listLog(storage, root);
  if (listing.newest >= 0) return false;
  if (listing.hasStagingFolder) await new ExternalLogStoreGuard(storage, root).assertAbsent();
  const claim = { ...logEntryClaim(storage, root, 0, actions), afterCommit: () => Promise.resolve() };
  const outcome = await claimVersion(storage, () => Promise.resolve(claim));
  if (outcome.status !== "unknown") return outcome.status === "committed";
  throw new CommitUnknownError(`Cannot tell whether ${root} was created: ${outcome.reason}`, {
    cause: outcome.cause,
  });
}
