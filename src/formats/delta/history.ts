// When each version was committed, and by what operation.
import { damagedFile, InvalidInputError, present } from "../../errors.js";
import type { Storage } from "../../storage/storage.js";
import { mapConcurrently } from "../../table/collections.js";
import { isJsonObject, primitiveText, printJson } from "../../table/json.js";
import type { HistoryEntry } from "../../table/snapshot.js";
import { propertiesOf } from "./actions.js";
import { usesInCommitTimestamps } from "./features.js";
import { commitInfoOf, commitLocation, inCommitTimestampOf, type LogEntry, readEntry } from "./log-files.js";
import type { LogState } from "./log-state.js";
import type { DeltaLog } from "./log.js";
import { firstInCommitTimestampVersion } from "./settings.js";

interface Timeline {
  /** The older versions, which are dated by their files, in ascending order. */
  readonly fileTimes: ReadonlyMap<number, number>;
  /** The newer versions, which carry their own time, in ascending order. */
  readonly stamped: readonly number[];
}

/** Clocks differ between writers, so each time is raised above the one before, as Spark does it. */
async function monotonicFileTimes(
  storage: Storage,
  root: string,
  versions: readonly number[],
): Promise<Map<number, number>> {
  const stats = await mapConcurrently(versions, (version) => storage.stat(commitLocation(root, version)));
  const times = new Map<number, number>();
  let previous = -Infinity;
  for (const [index, version] of versions.entries()) {
    const stat = stats[index];
    if (!stat) continue;
    previous = Math.max(stat.modifiedMs, previous + 1);
    times.set(version, previous);
  }
  return times;
}

async function timelineOf(log: DeltaLog, newest: LogState): Promise<Timeline> {
  const properties = propertiesOf(newest.metadata.action);
  const firstStamped = usesInCommitTimestamps(newest.protocol, properties)
    ? firstInCommitTimestampVersion(properties)
    : Infinity;
  const versions = (await log.list()).commits.filter((version) => version <= newest.version);
  const unstamped = versions.filter((version) => version < firstStamped);
  return {
    fileTimes: await monotonicFileTimes(log.context.storage, log.root, unstamped),
    stamped: versions.slice(unstamped.length),
  };
}

function requireTimestamp(entry: LogEntry): number {
  const timestamp = inCommitTimestampOf(entry);
  if (timestamp === undefined) throw damagedFile(entry.location, "it has no in-commit timestamp");
  return timestamp;
}

/** The newest version that was committed at or before the time. */
export async function versionAtTime(log: DeltaLog, newest: LogState, timestampMs: number): Promise<number> {
  const { fileTimes, stamped } = await timelineOf(log, newest);
  let [low, high] = [0, stamped.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const entry = await readEntry(log.context.storage, log.root, present(stamped[middle]));
    if (requireTimestamp(entry) <= timestampMs) low = middle + 1;
    else high = middle;
  }
  const version = stamped[low - 1] ?? [...fileTimes].findLast(([, time]) => time <= timestampMs)?.[0];
  if (version !== undefined) return version;
  const time = new Date(timestampMs).toJSON();
  throw new InvalidInputError("VERSION_NOT_FOUND", `${log.root} has no version from ${time} or before`);
}

export async function readHistory(log: DeltaLog, newest: LogState, limit: number): Promise<HistoryEntry[]> {
  const { fileTimes, stamped } = await timelineOf(log, newest);
  const versions = [...fileTimes.keys(), ...stamped].reverse().slice(0, limit);
  return mapConcurrently(versions, async (version) => {
    const entry = await readEntry(log.context.storage, log.root, version);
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
