// When each version was committed, and by what operation.
import { damagedFile, InvalidInputError, invalidOption, missingFile, present } from "../../errors.js";
import type { HistoryEntry } from "../../table/snapshot.js";
import { mapConcurrently } from "../../util/collections.js";
import { isJsonObject, primitiveText, printJson } from "../../util/json.js";
import { propertiesOf } from "./actions.js";
import { firstInCommitTimestampVersion, usesInCommitTimestamps } from "./features.js";
import type { DeltaLog } from "./log.js";
import { commitInfoOf, commitLocation, inCommitTimestampOf, type LogEntry } from "./log-files.js";
import type { LogState } from "./log-state.js";

interface Timeline {
  /** The older versions, which are dated by their files, in ascending order. */
  readonly fileTimes: ReadonlyMap<number, number>;
  /** The newer versions, which carry their own time, in ascending order. */
  readonly stamped: readonly number[];
}

/** Clocks differ between writers, so each time is raised above the one before, as Spark does it. */
async function monotonicFileTimes(
  { context: { storage }, root }: DeltaLog,
  versions: readonly number[],
  afterMs = -Infinity,
): Promise<Map<number, number>> {
  const stats = await mapConcurrently(versions, (version) => storage.stat(commitLocation(root, version)));
  const times = new Map<number, number>();
  let previous = afterMs;
  for (const [index, version] of versions.entries()) {
    const stat = stats[index];
    if (!stat) continue;
    previous = Math.max(stat.modifiedMs, previous + 1);
    times.set(version, previous);
  }
  return times;
}

function firstStampedVersion({ protocol, metadata }: LogState): number {
  const properties = propertiesOf(metadata.action);
  return usesInCommitTimestamps(protocol, properties)
    ? firstInCommitTimestampVersion(protocol, properties)
    : Infinity;
}

async function timelineOf(log: DeltaLog, newest: LogState): Promise<Timeline> {
  const firstStamped = firstStampedVersion(newest);
  const versions = (await log.list()).commits.filter((version) => version <= newest.version);
  const unstamped = versions.filter((version) => version < firstStamped);
  return {
    fileTimes: await monotonicFileTimes(log, unstamped),
    stamped: versions.slice(unstamped.length),
  };
}

function requireTimestamp(entry: LogEntry): number {
  const timestamp = inCommitTimestampOf(entry);
  if (timestamp === undefined) throw damagedFile(entry.location, "it has no in-commit timestamp");
  return timestamp;
}

/** The time of one commit. Given that of the commit before, it need not look at the rest of the log. */
export async function commitTime(
  log: DeltaLog,
  newest: LogState,
  entry: LogEntry,
  previousMs: number | undefined,
): Promise<number> {
  if (entry.version >= firstStampedVersion(newest)) return requireTimestamp(entry);
  const times =
    previousMs === undefined
      ? (await timelineOf(log, newest)).fileTimes
      : await monotonicFileTimes(log, [entry.version], previousMs);
  const time = times.get(entry.version);
  if (time === undefined) throw missingFile(entry.location);
  return time;
}

/** The newest version that was committed at or before the time, if the log has one. */
export async function findVersionAtTime(
  log: DeltaLog,
  newest: LogState,
  timestampMs: number,
): Promise<number | undefined> {
  const { fileTimes, stamped } = await timelineOf(log, newest);
  let [low, high] = [0, stamped.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const entry = await log.entry(present(stamped[middle]));
    if (requireTimestamp(entry) <= timestampMs) low = middle + 1;
    else high = middle;
  }
  return stamped[low - 1] ?? [...fileTimes].findLast(([, time]) => time <= timestampMs)?.[0];
}

export async function versionAtTime(log: DeltaLog, newest: LogState, timestampMs: number): Promise<number> {
  const version = await findVersionAtTime(log, newest, timestampMs);
  if (version !== undefined) return version;
  const time = new Date(timestampMs).toJSON();
  throw new InvalidInputError("VERSION_NOT_FOUND", `${log.label} has no version from ${time} or before`);
}

export async function readHistory(log: DeltaLog, newest: LogState, limit: number): Promise<HistoryEntry[]> {
  const { fileTimes, stamped } = await timelineOf(log, newest);
  const versions = [...fileTimes.keys(), ...stamped].reverse().slice(0, limit);
  return mapConcurrently(versions, async (version) => {
    const entry = await log.entry(version);
    const { operation, operationMetrics } = commitInfoOf(entry);
    const metrics = Object.entries(isJsonObject(operationMetrics) ? operationMetrics : {});
    return {
      version,
      timestamp: new Date(fileTimes.get(version) ?? requireTimestamp(entry)).toISOString(),
      operation: primitiveText(operation) ?? "UNKNOWN",
      metrics: Object.fromEntries(
        metrics.map(([name, value]) => [name, primitiveText(value) ?? printJson(value)]),
      ),
    };
  });
}

export function noSnapshotIds(): InvalidInputError {
  return invalidOption("A Delta table has no snapshot ids or tags; name a version or a time");
}
