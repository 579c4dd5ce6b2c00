// The snapshots along one branch, as a change feed sees them.
import { ConflictError, InvalidInputError, UnsupportedFeatureError } from "../../../errors.js";
import {
  type CommitContent,
  changesExpired,
  type FeedCommit,
  NO_CHANGES,
  tableReplaced,
  versionRolledBack,
} from "../../../table/feed.js";
import { type ChangeLog, type CommitRange, readLayoutOf, type Timeline } from "../../../table/snapshot.js";
import type { CommitSelector } from "../../../table/versions.js";
import { ancestry, branchNames, MAIN_BRANCH, type SnapshotRecord } from "../metadata/metadata.js";
import type { MetadataFile } from "../metadata/metadata-file.js";
import { TableState } from "../metadata/table-state.js";
import type { TableParts } from "../snapshot.js";
import { SnapshotFiles } from "./changes-files.js";

class IcebergTimeline implements Timeline {
  readonly newest: number;
  /** Oldest first. */
  readonly #line: readonly SnapshotRecord[];
  /** The head at the reader's last look, which stays known even once it has expired. */
  #previous: SnapshotRecord | undefined;

  constructor(
    private readonly table: TableParts,
    readonly file: MetadataFile,
  ) {
    if (file.metadata.formatVersion < 2) throw this.#unnumbered();
    this.#line = ancestry(file.metadata, table.branch).reverse();
    this.newest = this.#line.at(-1)?.sequenceNumber ?? 0;
  }

  carryOn(earlier: IcebergTimeline): void {
    const { location, name } = this.table.keeper;
    const { json, snapshots } = this.file.metadata;
    if (json["table-uuid"] !== earlier.file.metadata.json["table-uuid"]) throw tableReplaced(location);
    const head = (this.#previous = earlier.#line.at(-1));
    if (!head || this.#line.some(({ id, parentId }) => id === head.id || parentId === head.id)) return;
    const [only, another] = snapshots.values();
    if (
      name !== undefined &&
      only &&
      !another &&
      only.parentId === undefined &&
      only.sequenceNumber > head.sequenceNumber
    )
      throw new UnsupportedFeatureError(
        `Following the changes of ${name} is not supported, since its catalog keeps only the newest snapshot, without its parent, as Nessie does`,
      );
    const next = head.sequenceNumber + 1;
    if (snapshots.has(head.id) || (this.#line[0]?.sequenceNumber ?? 0) <= next)
      throw versionRolledBack(location, head.sequenceNumber);
    throw changesExpired(location, `from version ${next}`, "their snapshots are gone");
  }

  firstFrom(from: CommitSelector): Promise<number> {
    if ("snapshotId" in from) return Promise.resolve(this.#versionOf(from.snapshotId));
    if ("version" in from) {
      this.#assertNotUndone(from.version - 1);
      return Promise.resolve(from.version);
    }
    const first = this.#line.find(({ timestampMs }) => timestampMs >= from.timestampMs);
    // Expired commits may lie between the time and the oldest one.
    const reachesFurther = first === this.#line[0] && first?.timestampMs !== from.timestampMs;
    return Promise.resolve(reachesFurther ? 0 : (first?.sequenceNumber ?? this.newest + 1));
  }

  lastUpTo(to: CommitSelector): Promise<number> {
    if ("snapshotId" in to) return Promise.resolve(this.#versionOf(to.snapshotId));
    if ("version" in to) return Promise.resolve(to.version);
    const last = this.#line.findLast(({ timestampMs }) => timestampMs <= to.timestampMs);
    return Promise.resolve(last?.sequenceNumber ?? -1);
  }

  commitRange(first: number, last: number): Promise<CommitRange> {
    if (last < 0 || first <= last) this.#assertRetained(first);
    const snapshots = this.#line.filter(
      ({ sequenceNumber }) => first <= sequenceNumber && sequenceNumber <= last,
    );
    if (snapshots[0]?.sequenceNumber === 0) throw this.#unnumbered();
    // The newest version has the current schema, which may be younger than its snapshot.
    const end = last < this.newest ? snapshots.at(-1) : undefined;
    const { branch, cache } = this.table;
    const state = new TableState(this.file, end && { snapshotId: end.id }, branch);
    return Promise.resolve({
      layout: readLayoutOf(state),
      key: state.key,
      commits: commitsOf(snapshots, new SnapshotFiles(cache, state)),
    });
  }

  #versionOf(snapshotId: bigint): number {
    const found = this.#line.find(({ id }) => id === snapshotId);
    if (found) return found.sequenceNumber;
    const { location } = this.table.keeper;
    if (this.#line[0]?.parentId === snapshotId)
      throw changesExpired(location, `in snapshot ${snapshotId}`, "it is gone");
    throw new InvalidInputError(
      "VERSION_NOT_FOUND",
      `${location} has no snapshot ${snapshotId} on the branch ${this.table.branch}`,
    );
  }

  /** Whoever asks for the changes after a version holds its rows, which a rollback took away with no commit. */
  #assertNotUndone(version: number): void {
    const { snapshots, snapshotLog } = this.file.metadata;
    const snapshot = [...snapshots.values()].find(({ sequenceNumber }) => sequenceNumber === version);
    const [oldest] = this.#line;
    if (!snapshot || this.#line.includes(snapshot) || version + 1 < (oldest?.sequenceNumber ?? 0)) return;
    const wasCurrent = this.table.branch === MAIN_BRANCH && snapshotLog.some(({ id }) => id === snapshot.id);
    // Replacing a table starts a line with no parent.
    const wasReplaced =
      oldest?.parentId === undefined &&
      oldest?.sequenceNumber === version + 1 &&
      !this.#onBranches().has(version);
    if (wasCurrent || wasReplaced) throw versionRolledBack(this.table.keeper.location, version);
  }

  /** Below the oldest ancestor, a sequence number is no loss only if another branch accounts for it. */
  #assertRetained(first: number): void {
    const [oldest] = this.#line;
    if (!oldest || oldest.sequenceNumber <= first) return;
    if (this.#previous && oldest.parentId === this.#previous.id) return;
    const elsewhere = this.#onBranches();
    for (let version = Math.max(first, 1); version < oldest.sequenceNumber; version++) {
      if (elsewhere.has(version)) continue;
      const isKept = [...this.file.metadata.snapshots.values()].some((own) => own.sequenceNumber === version);
      if (isKept && oldest.parentId === undefined)
        throw new ConflictError(
          "TABLE_REPLACED",
          `${this.table.keeper.location} was replaced in version ${oldest.sequenceNumber}, and no feed crosses that. Start again from a scan`,
        );
      const reason = `its history reaches back to version ${oldest.sequenceNumber}`;
      throw changesExpired(this.table.keeper.location, `from version ${version}`, reason);
    }
  }

  #onBranches(): Set<number> {
    const { metadata } = this.file;
    const snapshots = branchNames(metadata).flatMap((name) => ancestry(metadata, name));
    return new Set(snapshots.map((snapshot) => snapshot.sequenceNumber));
  }

  #unnumbered(): UnsupportedFeatureError {
    return new UnsupportedFeatureError(
      `A change feed over snapshots of Iceberg format version 1 is not supported, since they have no numbers: ${this.table.keeper.location}`,
    );
  }
}

async function* commitsOf(
  snapshots: readonly SnapshotRecord[],
  files: SnapshotFiles,
): AsyncGenerator<FeedCommit> {
  for (const snapshot of snapshots) {
    const content: CommitContent =
      snapshot.json.summary?.operation === "replace"
        ? NO_CHANGES
        : { kind: "derived", files: await files.changedBy(snapshot), mayMoveRows: true };
    yield {
      version: snapshot.sequenceNumber,
      snapshotId: snapshot.id,
      timestampMs: snapshot.timestampMs,
      content,
    };
  }
}

export function icebergChangeLog(parts: TableParts): ChangeLog {
  // A cache of its own, since old snapshots would push the newest out of the table's.
  const table = { ...parts, cache: parts.cache.fresh() };
  let seen: IcebergTimeline | undefined;
  return {
    async timeline(): Promise<Timeline> {
      const file = await table.keeper.newest();
      if (seen?.file === file) return seen;
      const timeline = new IcebergTimeline(table, file);
      if (seen) timeline.carryOn(seen);
      return (seen = timeline);
    },
  };
}
