import { CommitUnknownError, invalidOption, invalidSchema, present } from "../../errors.js";
import { claimVersion } from "../../storage/claim-version.js";
import type { Storage } from "../../storage/storage.js";
import type { TableDefinition } from "../../table/definition.js";
import { partitionText } from "../../table/partitioning.js";
import { withChanges } from "../../table/revision.js";
import { allPaths, dottedName, type Field, repeatedName } from "../../table/schema.js";
import type { Ambient } from "../../util/ambient.js";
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
import type { TableShape } from "./table-shape.js";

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
  kept: ReadonlyMap<string, string> = new Map([["delta.enableDeletionVectors", "true"]]),
): Map<string, string> {
  const properties = withChanges(kept, given);
  if (changeFeed) properties.set("delta.enableChangeDataFeed", "true");
  const awkward = nameThatNeedsMapping(schema);
  if (awkward !== undefined && mappingMode(properties) === "none") {
    if (given.has("delta.columnMapping.mode"))
      throw invalidSchema(`The name "${awkward}" needs column mapping, but delta.columnMapping.mode is none`);
    properties.set("delta.columnMapping.mode", "name");
  }
  return properties;
}

/** What a table that is replaced keeps. */
export interface Predecessor {
  readonly shape: TableShape;
  readonly properties: ReadonlyMap<string, string>;
  readonly version: number;
}

/** The shape of a new table, or of one in the place of `old`, and its clustering. */
export function definedShape(
  ambient: Pick<Ambient, "uuid" | "nowMs">,
  root: string,
  definition: TableDefinition,
  demanded: readonly string[],
  old?: Predecessor,
): { shape: TableShape; clustering: Field[][] } {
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
  const properties = withDefaults(definition, changes, old?.properties);
  assertStatsColumnsExist(schema, partitionColumns, properties);

  const shape = finishDraft({
    root,
    protocol: withFeatures(old?.shape.protocol ?? OLDEST_PROTOCOL, [
      ...usedFeatures(schema, properties),
      ...features,
      ...demanded,
      ...(clusterBy.length > 0 ? ["clustering"] : []),
    ]),
    metadata: {
      ...(old?.shape.metadata ?? {
        id: ambient.uuid(),
        format: { provider: "parquet", options: {} },
        createdTime: ambient.nowMs(),
      }),
      partitionColumns,
    },
    schema,
    properties,
    keys: { key: key.length > 0 ? key : undefined, indexBy },
    base: undefined,
    version: old ? old.version + 1 : 0,
    uuid: () => ambient.uuid(),
  });
  // Looked up anew, since only now do the fields have their physical names.
  const clustering = clusterBy.map((wanted) =>
    present(allPaths(shape.schema).find((path) => dottedName(path) === dottedName(wanted))),
  );
  return { shape, clustering };
}

/** The entry of version 0. `demanded` are features that a catalog asks for. */
export function firstActions(
  ambient: Ambient,
  root: string,
  definition: TableDefinition,
  demanded: readonly string[] = [],
): Action[] {
  const { shape, clustering } = definedShape(ambient, root, definition, demanded);
  const { protocol, metadata: metaData, properties } = shape;
  const nowMs = ambient.nowMs();
  const commitInfo = {
    inCommitTimestamp: isOn(properties, "delta.enableInCommitTimestamps") ? nowMs : undefined,
    timestamp: nowMs,
    ...describeCommit("CREATE TABLE", ambient.uuid(), undefined, {}),
    operationParameters: {
      partitionBy: JSON.stringify(metaData.partitionColumns),
      properties: JSON.stringify(metaData.configuration),
    },
    isBlindAppend: true,
  };
  const domains = clustering.length > 0 ? [{ domainMetadata: clusteringDomain(clustering) }] : [];
  return withActionCount([{ commitInfo }, { protocol }, { metaData }, ...domains]);
}

/** Returns false if another writer made a table first. */
export async function claimFirstEntry(
  storage: Storage,
  root: string,
  actions: readonly Action[],
): Promise<boolean> {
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
