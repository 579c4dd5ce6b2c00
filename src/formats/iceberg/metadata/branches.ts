// Branches, and the `txn` versions that each has seen. A property outlives the snapshot that set it, which a summary does not.
import { invalidOption } from "../../../errors.js";
import type { RefChange } from "../../../table/revision.js";
import { ownValue } from "../../../util/json.js";
import {
  ancestry,
  headOf,
  MAIN_BRANCH,
  type MetadataJson,
  type SnapshotJson,
  type TableMetadata,
} from "./metadata.js";

/** Those that we keep for ourselves, and do not show. */
export function isOwnProperty(key: string): boolean {
  return /^lakemerge\.((branch-)?txn\.|(offsets|fingerprints)\.|create-id$)/.test(key);
}

/** The job's `appId` follows it. */
export function txnPrefix(branch: string): string {
  return branch === MAIN_BRANCH ? "lakemerge.txn." : `lakemerge.branch-txn.${encodeURIComponent(branch)}/`;
}

export function withHead(json: MetadataJson, branch: string, id: SnapshotJson["snapshot-id"]): MetadataJson {
  return {
    ...json,
    ...(branch === MAIN_BRANCH && { "current-snapshot-id": id }),
    refs: { ...json.refs, [branch]: { ...ownValue(json.refs, branch), "snapshot-id": id, type: "branch" } },
  };
}

/** A branch that takes over another's commits has seen its jobs too. */
function withTxnsOf(json: MetadataJson, from: string, to: string): MetadataJson {
  const copies = Object.entries(json.properties ?? {})
    .filter(([key]) => key.startsWith(txnPrefix(from)))
    .map(([key, version]) => [txnPrefix(to) + key.slice(txnPrefix(from).length), version] as const);
  return { ...json, properties: { ...json.properties, ...Object.fromEntries(copies) } };
}

export function withoutRef(json: MetadataJson, name: string): MetadataJson {
  const properties = Object.entries(json.properties ?? {}).filter(
    ([key]) => !key.startsWith(txnPrefix(name)),
  );
  const refs = Object.entries(json.refs ?? {}).filter(([other]) => other !== name);
  return { ...json, properties: Object.fromEntries(properties), refs: Object.fromEntries(refs) };
}

/** `current` is the branch that is written to. A branch of an empty table is left for its first snapshot to make. */
export function changeBranch(
  metadata: TableMetadata,
  current: string,
  { kind, name }: RefChange,
): MetadataJson {
  const { json } = metadata;
  const head = headOf(metadata, current);
  if (kind === "create") {
    if (name === MAIN_BRANCH || ownValue(json.refs, name))
      throw invalidOption(`There is a branch or tag "${name}" already`);
    return withTxnsOf(head ? withHead(json, name, head.id) : json, current, name);
  }
  const line = ancestry(metadata, name);
  if (kind === "drop") {
    if (name === MAIN_BRANCH || name === current)
      throw invalidOption(`Cannot drop "${name}", which is the main branch or the one that is written to`);
    return withoutRef(json, name);
  }
  if (head && !line.includes(head))
    throw invalidOption(`Cannot fast-forward "${current}" to "${name}", which lacks some of its commits`);
  return line[0] ? withTxnsOf(withHead(json, current, line[0].id), name, current) : json;
}
