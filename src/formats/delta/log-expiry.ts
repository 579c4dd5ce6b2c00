// Which files of `_delta_log` go with the versions below the floor, and why the others stay.
import { isOrLiesInScratch } from "../../storage/scratch.js";
import type { OldMetadata, Retention, StoredFile } from "../../table/expiry.js";
import type { Properties } from "../../table/properties.js";
import type { CommitBase } from "./commit.js";
import { protectedBeforeVersion } from "./features.js";
import { logFolder, type LogListing } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { CHECKPOINT_RETENTION, cleansLog, durationMs, LOG_RETENTION, logRetentionMs } from "./settings.js";
import { oldSidecars } from "./sidecar-expiry.js";
import { writeCheckpoint } from "./write-checkpoint.js";

/** A version's files, sidecars, hints and Hadoop's checksums. Any other may be a commit that was cut off. */
const KNOWN_NAME = /^((_staged_commits\/)?\d{20}\.|_sidecars\/|_last_\w+$)|\.crc$/;

const UNKNOWN = "lakemerge does not know them, so delete them yourself if no engine needs them";

interface LogExpiry {
  readonly listing: LogListing;
  readonly floor: number;
  readonly floorState: () => Promise<LogState>;
  readonly stored: readonly StoredFile[];
  /** An entry or a checkpoint that is younger than its `retainMs` stays. */
  readonly retention: Retention;
  readonly agedBeforeMs: number;
  readonly isDryRun: boolean;
}

function isCheckpoint({ location }: StoredFile): boolean {
  return /\/\d{20}\.checkpoint\.[^/]*$/.test(location);
}

/** The property by which the table itself keeps a file of its log. No option of vacuum overrides it. */
function retainingProperty(properties: Properties, file: StoredFile, nowMs: number): string | undefined {
  if (!cleansLog(properties)) return "delta.enableExpiredLogCleanup";
  return [LOG_RETENTION, ...(isCheckpoint(file) ? [CHECKPOINT_RETENTION] : [])].find(
    (key) => file.modifiedMs > nowMs - durationMs(properties, key, -Infinity),
  );
}

export async function oldLogFiles(
  { log, state, shape: { protocol, properties } }: CommitBase,
  expiry: LogExpiry,
): Promise<OldMetadata> {
  const { listing, floor, stored, agedBeforeMs } = expiry;
  const { nowMs, retainMs = logRetentionMs(properties) } = expiry.retention;
  const prefix = `${logFolder(state.root)}/`;
  const inLog = stored.filter(({ location }) => location.startsWith(prefix));
  const versionOf = ({ location }: StoredFile): number =>
    Number(/^(?:_staged_commits\/)?(\d{20})\./.exec(location.slice(prefix.length))?.[1]);
  const checkpointUpTo = (limit: number): number =>
    listing.checkpoints.findLast(({ version }) => version <= limit)?.version ?? 0;

  const old = inLog.filter((file) => versionOf(file) < floor).sort((a, b) => versionOf(a) - versionOf(b));
  const refusal = log.keeper.refusalOf("log clean-up");
  if (refusal)
    return { removable: [], waiting: [], held: [{ files: old, reason: refusal.message }], isShared: false };
  // Neither may a commit go, nor a checkpoint be written, before it is published.
  if (!expiry.isDryRun) await log.keeper.publish();
  const retainers = old.map((file) => retainingProperty(properties, file, nowMs));
  const dueBeforeMs = Math.min(agedBeforeMs, nowMs - retainMs);
  const young = old.find(
    ({ modifiedMs }, index) => retainers[index] !== undefined || modifiedMs > dueBeforeMs,
  );
  const due = young ? checkpointUpTo(versionOf(young)) : floor;
  // The versions before a dropped feature go all at once, or not at all.
  const boundary = protectedBeforeVersion(protocol, properties);
  const start = due < boundary ? 0 : due;
  if (start > checkpointUpTo(start) && !expiry.isDryRun)
    await writeCheckpoint(log.context, await expiry.floorState(), {
      isNewest: start >= (listing.checkpoints.at(-1)?.version ?? 0),
    });

  const checkpoints = listing.checkpoints.filter(({ version }) => version >= start);
  const sidecars = await oldSidecars(
    log,
    checkpoints,
    expiry,
    cleansLog(properties) ? agedBeforeMs : -Infinity,
  );
  const removable = old.filter((file) => versionOf(file) < start);
  // A protected checkpoint must outlast the entries that it hides from readers, also if we are cut off.
  if (boundary > 0) removable.sort((a, b) => Number(isCheckpoint(a)) - Number(isCheckpoint(b)));
  const retained = [...old.filter((file) => versionOf(file) >= start), ...sidecars.waiting];
  const retainer = retainers.find((key) => key !== undefined);
  const unknown = inLog.filter(
    ({ location }) => !KNOWN_NAME.test(location.slice(prefix.length)) && !isOrLiesInScratch(location),
  );
  const kept = (key: string): OldMetadata["held"][number] => ({
    files: retained,
    reason: `the table keeps them with ${key} = ${String(properties.get(key))}, so change or unset that, and vacuum again`,
  });
  return {
    removable: [...removable, ...sidecars.removable],
    waiting: retainer === undefined ? retained : [],
    held: [...(retainer === undefined ? [] : [kept(retainer)]), { files: unknown, reason: UNKNOWN }],
    isShared: false,
  };
}
