// Unity Catalog does not read the log, so it must be told what a commit changes.
import { type Action, type Metadata, propertiesOf, type Protocol } from "../../formats/delta/actions.js";
import type { LogState } from "../../formats/delta/log-state.js";
import { sum } from "../../util/collections.js";
import { isJsonObject, parseJson } from "../../util/json.js";

const MIRRORED_DOMAINS = ["delta.clustering", "delta.rowTracking"];

/** The log's JSON of a type, with the API's names. A field's own metadata stays as it is. */
function wireType(type: unknown): unknown {
  if (Array.isArray(type)) return type.map(wireType);
  if (!isJsonObject(type)) return type;
  const entries = Object.entries(type).map(([name, inner]) => [
    name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`),
    name === "metadata" ? inner : wireType(inner),
  ]);
  return Object.fromEntries(entries);
}

function columnsOf({ schemaString }: Metadata): unknown {
  return wireType(parseJson(schemaString ?? "{}"));
}

function wireProtocol({
  minReaderVersion,
  minWriterVersion,
  readerFeatures,
  writerFeatures,
}: Protocol): object {
  return {
    "min-reader-version": minReaderVersion,
    "min-writer-version": minWriterVersion,
    "reader-features": readerFeatures ?? undefined,
    "writer-features": writerFeatures ?? undefined,
  };
}

function domainsIn(actions: readonly Action[]): Record<string, unknown> | undefined {
  const domains = actions.flatMap(({ domainMetadata: own }) =>
    own && !own.removed && MIRRORED_DOMAINS.includes(own.domain)
      ? [[own.domain, parseJson(own.configuration)] as const]
      : [],
  );
  if (domains.length === 0) return undefined;
  // Spark's writers add the domain's name, which the API does not take.
  const fields = (json: unknown): object => ({ ...(json as object), domainName: undefined });
  return Object.fromEntries(domains.map(([domain, json]) => [domain, fields(json)]));
}

export function timestampOf(actions: readonly Action[]): unknown {
  return actions[0]?.commitInfo?.timestamp;
}

/** The part of a request to create a table that describes its first entry. */
export function describeFirst(actions: readonly Action[], protocol: Protocol, metadata: Metadata): object {
  return {
    columns: columnsOf(metadata),
    "partition-columns": metadata.partitionColumns,
    properties: Object.fromEntries(propertiesOf(metadata)),
    protocol: wireProtocol(protocol),
    "domain-metadata": domainsIn(actions),
    "last-commit-timestamp-ms": timestampOf(actions),
  };
}

function metadataUpdates(before: Metadata, after: Metadata): (object | false)[] {
  const [old, fresh] = [propertiesOf(before), propertiesOf(after)];
  const changed = [...fresh].filter(([key, value]) => old.get(key) !== value);
  const removals = [...old.keys()].filter((key) => !fresh.has(key));
  const partitions = after.partitionColumns ?? [];
  return [
    before.schemaString !== after.schemaString && { action: "set-columns", columns: columnsOf(after) },
    // One may have been renamed.
    JSON.stringify(before.partitionColumns ?? []) !== JSON.stringify(partitions) && {
      action: "set-partition-columns",
      "partition-columns": partitions,
    },
    changed.length > 0 && { action: "set-properties", updates: Object.fromEntries(changed) },
    removals.length > 0 && { action: "remove-properties", removals },
  ];
}

export function updatesFor(base: LogState, actions: readonly Action[]): object[] {
  const protocol = actions.find((action) => action.protocol)?.protocol;
  const metadata = actions.find((action) => action.metaData)?.metaData;
  const domains = domainsIn(actions);
  return [
    protocol && { action: "set-protocol", protocol: wireProtocol(protocol) },
    ...(metadata ? metadataUpdates(base.metadata.action, metadata) : []),
    domains && { action: "set-domain-metadata", updates: domains },
  ].flatMap((update) => update || []);
}

/** The catalog schedules its own maintenance by it. */
export function reportOn(actions: readonly Action[]): object {
  const [added, removed] = [
    actions.flatMap(({ add }) => add ?? []),
    actions.flatMap(({ remove }) => remove ?? []),
  ];
  return {
    "commit-report": {
      "num-files-added": added.length,
      "num-bytes-added": sum(added, ({ size }) => size),
      "num-files-removed": removed.length,
      "num-bytes-removed": sum(removed, ({ size }) => size ?? 0),
    },
  };
}
