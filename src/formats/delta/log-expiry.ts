// Which files of `_delta_log` go with the versions below the floor, and why the others stay.
import { isOrLiesInScratch } from "../../storage/scratch.js";
import type { OldMetadata, StoredFile } from "../../table/expiry.js";
import type { CommitBase } from "./commit.js";
import { listsFeature } from "./features.js";
import { logFolder, type LogListing } from "./log-files.js";
import type { LogState } from "./log-state.js";
import { oldSidecars } from "./sidecar-expiry.js";
import { allowsCheckpoints, writeCheckpoint } from "./write-checkpoint.js";

/** A version's files, sidecars, hints and Hadoop's checksums. Any other may be a commit that was cut off. */
const KNOWN_NAME = /^(\d{20}\.|_sidecars\/|_last_\w+$)|\.crc$/;

const PROTECTED = "the table's checkpointProtection forbids lakemerge to delete them";
const NO_CHECKPOINT =
  "they can go only after a checkpoint, which lakemerge does not write with this table's settings: let Spark write one, " +
  "or set delta.checkpoint.writeStatsAsStruct=false and delta.checkpoint.writeStatsAsJson=true, and vacuum again";
const UNKNOWN = "lakemerge does not know them, so delete them yourself if no engine needs them";

interface LogExpiry {
  readonly listing: LogListing;
  readonly floor: number;
  readonly floorState: () => Promise<LogState>;
  readonly stored: readonly StoredFile[];
  /** An entry or a checkpoint from after this time stays. */
  readonly retainedFromMs: number;
  readonly agedBeforeMs: number;
  readonly isDryRun: boolean;
}

export async function oldLogFiles(
  { log, state, shape }: CommitBase,
  expiry: LogExpiry,
): Promise<OldMetadata> {
  const { listing, floor, stored, agedBeforeMs } = expiry;
  const prefix = `${logFolder(state.root)}/`;
  const inLog = stored.filter(({ location }) => location.startsWith(prefix));
  const versionOf = ({ location }: StoredFile): number =>
    Number(/^\d{20}(?=\.)/.exec(location.slice(prefix.length))?.[0]);
  const checkpointUpTo = (limit: number): number =>
    listing.checkpoints.findLast(({ version }) => version <= limit)?.version ?? 0;

  const old = inLog.filter((file) => versionOf(file) < floor).sort((a, b) => versionOf(a) - versionOf(b));
  const young = old.find(({ modifiedMs }) => modifiedMs > Math.min(agedBeforeMs, expiry.retainedFromMs));
  const isProtected = listsFeature(shape.protocol, "checkpointProtection");
  // Where the log will start once every file has aged, and where it starts now.
  const goal = isProtected ? 0 : allowsCheckpoints(shape) ? floor : checkpointUpTo(floor);
  const start = young ? Math.min(goal, checkpointUpTo(versionOf(young))) : goal;
  if (start > checkpointUpTo(start) && !expiry.isDryRun)
    await writeCheckpoint(log.context, await expiry.floorState(), {
      isNewest: start >= (listing.checkpoints.at(-1)?.version ?? 0),
    });

  const checkpoints = listing.checkpoints.filter(({ version }) => version >= start);
  const sidecars = await oldSidecars(
    log.context,
    { root: state.root, checkpoints, floor },
    stored,
    agedBeforeMs,
  );
  const stuck = old.filter((file) => versionOf(file) >= goal);
  const aging = old.filter((file) => versionOf(file) >= start && versionOf(file) < goal);
  const unknown = inLog.filter(
    ({ location }) => !KNOWN_NAME.test(location.slice(prefix.length)) && !isOrLiesInScratch(location),
  );
  return {
    removable: [...old.filter((file) => versionOf(file) < start), ...sidecars.removable],
    waiting: stuck.length > 0 ? aging : [...aging, ...sidecars.waiting],
    held: [
      {
        files: stuck.length > 0 ? [...stuck, ...sidecars.waiting] : [],
        reason: isProtected ? PROTECTED : NO_CHECKPOINT,
      },
      { files: unknown, reason: UNKNOWN },
    ],
    isShared: false,
  };
}
