// The records of a Delta log. Checkpoints spell an absent field as null, and commits leave it out.
import { isPossiblePath } from "../../table/recorded-path.js";
import { isJsonObject, type JsonNumber, parseJsonValues, printJson } from "../../util/json.js";
import { hasFields, isCount, isLong, isText, listOf, mapOf, optional } from "../../util/json-shape.js";

export type TextMap = Readonly<Record<string, string | null>>;

export interface Protocol {
  readonly minReaderVersion: number;
  readonly minWriterVersion: number;
  readonly readerFeatures?: readonly string[] | null;
  readonly writerFeatures?: readonly string[] | null;
}

export interface Metadata {
  readonly id: string;
  readonly format?: { readonly provider: string; readonly options?: TextMap | null } | null;
  readonly schemaString?: string | null;
  readonly partitionColumns?: readonly string[] | null;
  readonly configuration?: TextMap | null;
  readonly createdTime?: number | null;
}

export interface VectorDescriptor {
  readonly storageType: string;
  readonly pathOrInlineDv: string;
  readonly offset?: number | null;
  readonly sizeInBytes: number;
  readonly cardinality: number;
}

export interface FileAction {
  readonly path: string;
  readonly partitionValues?: TextMap | null;
  readonly dataChange: boolean;
  readonly tags?: TextMap | null;
  readonly deletionVector?: VectorDescriptor | null;
  readonly baseRowId?: JsonNumber | null;
  readonly defaultRowCommitVersion?: JsonNumber | null;
}

export interface AddFile extends FileAction {
  readonly size: number;
  readonly modificationTime: number;
  readonly stats?: string | null;
  readonly clusteringProvider?: string | null;
}

export interface RemoveFile extends FileAction {
  readonly size?: number | null;
  readonly deletionTimestamp?: number | null;
  readonly extendedFileMetadata?: boolean | null;
}

export interface ChangeFile extends FileAction {
  readonly size: number;
}

export interface SetTransaction {
  readonly appId: string;
  readonly version: JsonNumber;
  readonly lastUpdated?: number | null;
}

export interface DomainMetadata {
  readonly domain: string;
  readonly configuration: string;
  readonly removed: boolean;
}

export interface Action {
  /** Free-form, so nothing in it can be relied on. */
  readonly commitInfo?: Readonly<Record<string, unknown>> | null;
  readonly protocol?: Protocol | null;
  readonly metaData?: Metadata | null;
  readonly add?: AddFile | null;
  readonly remove?: RemoveFile | null;
  readonly cdc?: ChangeFile | null;
  readonly txn?: SetTransaction | null;
  readonly domainMetadata?: DomainMetadata | null;
  readonly sidecar?: { readonly path: string } | null;
}

/** Just below the longest string that Node can hold. */
const MAX_ENTRY_BYTES = 500 * 2 ** 20;

const isTextList = listOf(isText);
const isTextMap = mapOf(optional(isText));

const FILE_FIELDS = {
  path: isPossiblePath,
  partitionValues: optional(isTextMap),
  baseRowId: optional(isLong),
  defaultRowCommitVersion: optional(isLong),
  deletionVector: optional(
    hasFields({
      storageType: isText,
      pathOrInlineDv: isText,
      offset: optional(isCount),
      sizeInBytes: isCount,
      cardinality: isCount,
    }),
  ),
};

const ACTION_CHECKS = Object.entries({
  protocol: hasFields({
    minReaderVersion: isCount,
    minWriterVersion: isCount,
    readerFeatures: optional(isTextList),
    writerFeatures: optional(isTextList),
  }),
  metaData: hasFields({
    id: isText,
    format: optional(hasFields({ provider: optional(isText) })),
    schemaString: optional(isText),
    partitionColumns: optional(isTextList),
    configuration: optional(isTextMap),
  }),
  add: hasFields({ ...FILE_FIELDS, size: isCount, stats: optional(isText) }),
  remove: hasFields(FILE_FIELDS),
  cdc: hasFields({ ...FILE_FIELDS, size: isCount }),
  txn: hasFields({ appId: isText, version: isLong }),
  domainMetadata: hasFields({ domain: isText, configuration: isText }),
  sidecar: hasFields({ path: isPossiblePath }),
}).map(([name, check]) => [name, optional(check)] as const);

/** Checks the fields that we rely on. Unknown actions and fields pass, as the protocol asks. */
export function parseAction(text: string, parse = parseJsonValues): Action {
  const action = parse(text);
  if (!isJsonObject(action)) throw new Error("an action is not a JSON object");
  for (const [name, check] of ACTION_CHECKS) {
    if (!check(action[name])) throw new Error(`its "${name}" action lacks a field, or has a malformed one`);
  }
  return action;
}

/**
 * A log entry that is cut at the end of a line is still valid, so ours say how many actions they have.
 * Readers pass over what they do not know in `commitInfo`, which must be the first action.
 */
export function withActionCount(actions: readonly Action[]): Action[] {
  const [first, ...others] = actions;
  return [{ commitInfo: { ...first?.commitInfo, lakemergeActionCount: actions.length } }, ...others];
}

export function parseActionLines(bytes: Uint8Array): Action[] {
  if (bytes.length > MAX_ENTRY_BYTES) throw new Error("it is larger than 500 MiB");
  const lines = new TextDecoder("utf-8", { fatal: true }).decode(bytes).split("\n");
  const actions = lines.filter((line) => line.trim() !== "").map((line) => parseAction(line));
  if (actions.length === 0) throw new Error("it is empty");
  const count = actions[0]?.commitInfo?.lakemergeActionCount;
  if (typeof count === "number" && actions.length < count)
    throw new Error(`it is cut short: it has ${actions.length} of its ${count} actions`);
  return actions;
}

export function vectorId({ storageType, pathOrInlineDv, offset }: VectorDescriptor): string {
  return `${storageType}${pathOrInlineDv}${typeof offset === "number" ? `@${offset}` : ""}`;
}

export function propertiesOf({ configuration }: Metadata): Map<string, string> {
  return new Map(
    Object.entries(configuration ?? {}).filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

export function printActionLines(actions: readonly Action[]): Buffer {
  return Buffer.from(actions.map((action) => `${printJson(action)}\n`).join(""));
}
