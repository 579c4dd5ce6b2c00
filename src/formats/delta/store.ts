import { UnsupportedFeatureError } from "../../errors.js";
import type { ChangeLog, HistoryEntry, Snapshot, TableStore } from "../../table/snapshot.js";
import type { VersionSelector } from "../../table/versions.js";
import { getOrCreate } from "../../util/collections.js";
import type { FormatContext } from "../format.js";
import { DeltaChangeLog } from "./changes.js";
import { assertReadable } from "./features.js";
import { noSnapshotIds, readHistory, versionAtTime } from "./history.js";
import type { LogKeeper } from "./log-keeper.js";
import { DeltaLog } from "./log.js";
import type { LogState } from "./log-state.js";
import { checkNotVacuumed } from "./restore.js";
import { deltaSnapshot, type FileCache } from "./snapshot.js";
import { readShape, type TableShape } from "./table-shape.js";

export class DeltaStore implements TableStore {
  readonly format = "delta";
  readonly branch = undefined;
  readonly name: string | undefined;
  readonly #log: DeltaLog;
  readonly #snapshots = new WeakMap<LogState, Snapshot>();
  #recent: { readonly shape: TableShape; readonly files: FileCache } | undefined;

  constructor(
    context: FormatContext,
    readonly location: string,
    keeper?: LogKeeper,
  ) {
    this.name = keeper?.name;
    this.#log = new DeltaLog(context, location, keeper);
  }

  onBranch(): TableStore {
    throw new UnsupportedFeatureError("A Delta table has no branches");
  }

  async snapshot(at?: VersionSelector): Promise<Snapshot> {
    const state = await this.#stateAt(at);
    return getOrCreate(this.#snapshots, state, () => this.#snapshotOf(state));
  }

  async history(limit: number): Promise<HistoryEntry[]> {
    return readHistory(this.#log, await this.#newestReadable(), limit);
  }

  changeLog(): ChangeLog {
    return new DeltaChangeLog(this.#log);
  }

  async #stateAt(at: VersionSelector | undefined): Promise<LogState> {
    if (!at) return this.#log.newest();
    if ("snapshotId" in at || "tag" in at) throw noSnapshotIds();
    const version =
      "version" in at
        ? at.version
        : await versionAtTime(this.#log, await this.#newestReadable(), at.timestampMs);
    const state = await this.#log.at(version);
    // Damage to later entries must not bar the way to an earlier version.
    const newest = await this.#log.newest().catch(() => state);
    checkNotVacuumed(newest, version);
    return state;
  }

  async #newestReadable(): Promise<LogState> {
    const state = await this.#log.newest();
    assertReadable(state.protocol);
    return state;
  }

  #snapshotOf(state: LogState): Snapshot {
    const { protocol, metadata } = state;
    if (this.#recent?.shape.protocol !== protocol || this.#recent.shape.metadata !== metadata.action) {
      this.#recent = { shape: readShape(state), files: new WeakMap() };
    }
    return deltaSnapshot(this.#log, state, this.#recent.shape, this.#recent.files);
  }
}
