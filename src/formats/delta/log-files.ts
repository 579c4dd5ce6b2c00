// The names in `_delta_log`, and what a listing of them says.
import { decoding } from "../../errors.js";
import { readIfPresent, readTableFile, type Storage } from "../../storage/storage.js";
import { asBuffer } from "../../table/scalar.js";
import { digestOf } from "../../util/digest.js";
import { type Action, parseActionLines } from "./actions.js";

export interface Checkpoint {
  readonly version: number;
  readonly locations: readonly string[];
}

export interface LogListing {
  /** Ascending. */
  readonly commits: readonly number[];
  /** The complete ones, ascending. */
  readonly checkpoints: readonly Checkpoint[];
  /** -1 if the log is empty. */
  readonly newest: number;
  readonly nameCount: number;
  readonly hasStagingFolder: boolean;
}

/** The end of a catalog-managed log. Files of later versions do not count. */
export interface LogTail {
  readonly newest: number;
  /** By version, the files of the newest commits. They go before those that the folder has under their numbers. */
  readonly staged: ReadonlyMap<number, string>;
}

export interface LogEntry {
  readonly version: number;
  readonly location: string;
  readonly digest: string;
  readonly actions: readonly Action[];
}

/** That of an external log store. */
export const STAGING_FOLDER = ".tmp";

const COMMIT_NAME = /^\d{20}\.json$/;
const CHECKPOINT_NAME = /^\d{20}\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[^.]+\.(?:json|parquet))$/;

export function logFolder(root: string): string {
  return `${root}/_delta_log`;
}

export function sidecarFolder(root: string): string {
  return `${logFolder(root)}/_sidecars`;
}

function versionedLocation(root: string, version: number, suffix: string): string {
  return `${logFolder(root)}/${String(version).padStart(20, "0")}.${suffix}`;
}

export function commitLocation(root: string, version: number): string {
  return versionedLocation(root, version, "json");
}

export function stagedFolder(root: string): string {
  return `${logFolder(root)}/_staged_commits`;
}

export function stagedName(version: number, uuid: string): string {
  return `${String(version).padStart(20, "0")}.${uuid}.json`;
}

export function checkpointLocation(root: string, version: number): string {
  return versionedLocation(root, version, "checkpoint.parquet");
}

/** Both ends are inclusive. */
export function versionRange(first: number, last: number): number[] {
  return Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => first + index);
}

/** Where a long listing can start. It may be stale or wrong, so the listing alone says what there is. */
export async function lastCheckpointHint(storage: Storage, root: string): Promise<number | undefined> {
  const bytes = (await readIfPresent(storage, `${logFolder(root)}/_last_checkpoint`)) ?? new Uint8Array();
  const [, version] = /^\s*\{\s*"version"\s*:\s*(\d{1,15})\b/.exec(asBuffer(bytes).toString()) ?? [];
  return version === undefined ? undefined : Number(version);
}

/** The listing may leave out the versions before `from`. */
export async function listLog(storage: Storage, root: string, from?: number): Promise<LogListing> {
  const after = from === undefined ? undefined : String(from).padStart(20, "0");
  const commits: number[] = [];
  const checkpoints: Checkpoint[] = [];
  const partsBySet = new Map<string, string[]>();
  const names = await storage.list(logFolder(root), { after });
  for (const name of names.sort()) {
    const version = Number(name.slice(0, 20));
    if (COMMIT_NAME.test(name)) {
      commits.push(version);
      continue;
    }
    const [isCheckpoint, partCount] = CHECKPOINT_NAME.exec(name) ?? [];
    if (!isCheckpoint) continue;
    const set = partCount === undefined ? name : `${version}/${partCount}`;
    const locations = partsBySet.get(set) ?? [];
    partsBySet.set(set, locations);
    locations.push(`${logFolder(root)}/${name}`);
    if (locations.length === Number(partCount ?? 1)) checkpoints.push({ version, locations });
  }
  const newest = Math.max(commits.at(-1) ?? -1, checkpoints.at(-1)?.version ?? -1);
  return {
    commits,
    checkpoints,
    newest,
    nameCount: names.length,
    hasStagingFolder: names.includes(STAGING_FOLDER),
  };
}

/** The folder's listing as a catalog corrects it. */
export function withTail(listing: LogListing, { newest, staged }: LogTail): LogListing {
  const commits = new Set([...listing.commits.filter((version) => version <= newest), ...staged.keys()]);
  return {
    ...listing,
    commits: [...commits].sort((a, b) => a - b),
    checkpoints: listing.checkpoints.filter(({ version }) => version <= newest),
    newest,
  };
}

export async function readEntry(storage: Storage, location: string, version: number): Promise<LogEntry> {
  const bytes = await readTableFile(storage, location);
  const actions = decoding(location, () => parseActionLines(bytes));
  return { version, location, digest: digestOf(bytes), actions };
}

export function commitInfoOf({ actions }: LogEntry): Readonly<Record<string, unknown>> {
  return actions.find((action) => action.commitInfo)?.commitInfo ?? {};
}

export function inCommitTimestampOf(entry: LogEntry): number | undefined {
  const { inCommitTimestamp } = commitInfoOf(entry);
  return typeof inCommitTimestamp === "number" ? inCommitTimestamp : undefined;
}
