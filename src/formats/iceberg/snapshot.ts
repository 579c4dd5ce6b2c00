import { damagedFile, decoding, invariant, present, withReferrer } from "../../errors.js";
import type { Ambient } from "../../table/ambient.js";
import type { ChangeSet, CommitOutcome } from "../../table/change-set.js";
import { mapConcurrently, sum } from "../../table/collections.js";
import type { Summary, SummaryFilter } from "../../table/files.js";
import { printJson } from "../../table/json.js";
import type { ParquetCodec } from "../../table/parquet-codec.js";
import type { PartitionField } from "../../table/partitioning.js";
import type { Revision } from "../../table/revision.js";
import type { Schema } from "../../table/schema.js";
import type {
  FileListing,
  Lineage,
  MappedName,
  Snapshot,
  VersionSelector,
  WriteIntent,
  WriteLayout,
} from "../../table/snapshot.js";
import { isOwnProperty, txnPrefix } from "./branches.js";
import { IcebergDataFile } from "./data-file.js";
import { DeleteIndex, type TrackedEntry } from "./delete-index.js";
import { isLive } from "./manifest.js";
import type { ManifestCache } from "./manifest-cache.js";
import { liveFileCount, type Manifest, ManifestContent } from "./manifest-list.js";
import { branchNames, type MetadataJson, parseMetadata, type SnapshotJson } from "./metadata.js";
import type { MetadataFile, MetadataKeeper } from "./metadata-file.js";
import { nextMetadata } from "./metadata-updates.js";
import { manifestSummary } from "./metrics.js";
import { isPromotion, reviseMetadata } from "./revise.js";
import { writeRuleProperties } from "./settings.js";
import { SnapshotDraft } from "./snapshot-draft.js";
import { TablePaths } from "./table-paths.js";
import { TableState } from "./table-state.js";
import { checkWritable, writeLayout } from "./write-layout.js";

/** What the snapshots of one table share. */
export interface TableParts {
  readonly branch: string;
  readonly keeper: MetadataKeeper;
  readonly cache: ManifestCache;
  readonly ambient: Ambient;
  readonly parquet: ParquetCodec;
}

async function kept<T>(
  items: readonly T[],
  filter: SummaryFilter | undefined,
  summaryOf: (item: T) => Summary,
): Promise<readonly T[]> {
  if (!filter || items.length === 0) return items;
  const verdicts = await filter(items.map(summaryOf));
  return items.filter((_, index) => verdicts[index]);
}

export class IcebergSnapshot implements Snapshot {
  readonly format = "iceberg";
  readonly findColumnsBy = "id";
  readonly location: string;
  readonly name: string | undefined;
  readonly tableId: string;
  readonly version: number;
  readonly snapshotId: bigint | undefined;
  readonly stateId: string;
  readonly writeRulesId: string;
  readonly formatVersion: string;
  readonly schema: Schema;
  readonly partitioning: readonly PartitionField[];
  readonly properties: ReadonlyMap<string, string>;
  readonly lineage: Lineage | undefined;
  readonly nameMapping: readonly MappedName[] | undefined;
  readonly key: readonly string[];
  readonly checks = [];
  readonly identityMarks = new Map<number, bigint>();
  readonly branch: string;
  readonly branches: readonly string[];
  readonly widens = isPromotion;
  readonly #table: TableParts;
  readonly #file: MetadataFile;
  readonly #state: TableState;
  readonly #isPast: boolean;
  readonly #revision: Revision | undefined;
  /** By path, so that a commit need not read the manifests that a listing pruned. */
  readonly #listed = new Map<string, IcebergDataFile>();

  constructor(table: TableParts, file: MetadataFile, at?: VersionSelector, revision?: Revision) {
    const location = file.paths.folder;
    let state = new TableState(location, file, at, table.branch);
    if (revision) {
      const next = parseMetadata(reviseMetadata(state, revision));
      const revised = {
        ...file,
        metadata: next,
        paths: new TablePaths(location, next, file.paths.isMoved),
      };
      state = new TableState(location, revised, at, table.branch);
    }
    const { metadata } = state;
    this.#revision = revision;
    this.#table = table;
    this.#file = file;
    this.#state = state;
    this.#isPast = at !== undefined;
    this.location = location;
    this.name = table.keeper.name;
    this.tableId = metadata.json["table-uuid"] ?? state.paths.root;
    this.version = state.snapshot?.sequenceNumber ?? 0;
    this.snapshotId = state.snapshot?.id;
    this.stateId = `${file.digest}:${this.snapshotId ?? ""}`;
    this.formatVersion = String(metadata.formatVersion);
    this.schema = state.schema;
    this.partitioning = state.partitioning;
    this.properties = new Map([...metadata.properties].filter(([key]) => !isOwnProperty(key)));
    this.lineage = state.lineage;
    this.nameMapping = state.nameMapping;
    this.key = state.key;
    this.branch = table.branch;
    this.branches = branchNames(metadata);
    // From parsed values, since each engine spells the same schema and spec in its own way.
    this.writeRulesId = printJson([
      metadata.formatVersion,
      metadata.json["last-column-id"],
      state.schema,
      state.key,
      state.nameMapping,
      state.defaultSpec.id,
      state.defaultSpec.fields.map(({ id, transform, field }) => [id, transform, field?.source.field.id]),
      writeRuleProperties(metadata.properties),
    ]);
  }

  async listFiles(filter?: SummaryFilter): Promise<FileListing> {
    const state = this.#state;
    const live = (await this.#manifests()).filter((manifest) => liveFileCount(manifest) > 0);
    const data = live.filter((manifest) => manifest.content === ManifestContent.DATA);
    const deletes = new DeleteIndex(
      state,
      await this.#liveEntries(live.filter((manifest) => manifest.content !== ManifestContent.DATA)),
    );
    const isPartitioned = data.some((manifest) => state.specOf(manifest).fields.length > 0);
    const relevant = await kept(data, isPartitioned ? filter : undefined, (manifest) =>
      manifestSummary(manifest, state.specOf(manifest)),
    );
    const files = new Map<string, IcebergDataFile>();
    for (const tracked of await this.#liveEntries(relevant)) {
      const file = new IcebergDataFile(state, tracked, deletes);
      const { path } = file;
      if (files.has(path))
        throw damagedFile(
          state.paths.locate(tracked.manifest.manifest_path),
          `it lists ${path} a second time`,
        );
      files.set(path, file);
      this.#listed.set(path, file);
    }
    return {
      files: await kept([...files.values()], filter, (file) => file),
      total: sum(data, liveFileCount),
    };
  }

  txnVersion(appId: string): bigint | undefined {
    const text = this.#state.metadata.properties.get(txnPrefix(this.#table.branch) + appId);
    return text === undefined ? undefined : decoding(this.#file.location, () => BigInt(text));
  }

  revised(revision: Revision): Snapshot {
    return new IcebergSnapshot(this.#table, this.#file, undefined, revision);
  }

  layoutFor(intent: WriteIntent): WriteLayout {
    this.#table.keeper.checkWritable(this.#state.metadata);
    return writeLayout(this.#state, intent);
  }

  async commit(changes: ChangeSet): Promise<CommitOutcome> {
    invariant(!this.#isPast, "a commit builds on the newest state, not on one from time travel");
    const { keeper, cache, ambient, parquet, branch } = this.#table;
    const state = this.#state;
    const touched = [...changes.masked, ...changes.removed];
    keeper.checkWritable(state.metadata);
    checkWritable(state, touched.length > 0);
    // Java refuses a log that runs backwards, and time travel needs the times apart.
    const timeMs = Math.max(ambient.nowMs(), state.metadata.lastUpdatedMs + 1);
    const next = (snapshot: SnapshotJson | undefined, head = branch): MetadataJson =>
      nextMetadata(state.metadata, this.#file.path, { snapshot, branch: head, txn: changes.txn, timeMs });
    // A branch must point at a snapshot, so one of an empty table gets an empty snapshot.
    const { kind, name } = this.#revision?.branch ?? {};
    const emptyBranch = kind === "create" && !state.snapshot ? name : undefined;
    return keeper.swap(this.#file, branch, async (owned) => {
      if (changes.operation === "ALTER" && emptyBranch === undefined) return next(undefined);
      if (touched.some(({ file }) => !this.#listed.has(file.path))) await this.listFiles();
      const fileAt = (path: string): IcebergDataFile =>
        present(this.#listed.get(path), `the changed file ${path}`);
      const draft = new SnapshotDraft(
        { state, manifests: await this.#manifests(), cache, parquet, fileAt },
        ambient,
      );
      const snapshot = await draft.build(changes, timeMs);
      await mapConcurrently(draft.files, ({ location, bytes }) => owned.write(location, bytes));
      return next(snapshot, emptyBranch);
    });
  }

  async #manifests(): Promise<readonly Manifest[]> {
    const { snapshot } = this.#state;
    if (!snapshot) return [];
    return this.#table.cache.manifestsOf(snapshot).catch((error: unknown) => {
      throw withReferrer(error, this.#file.location);
    });
  }

  async #liveEntries(manifests: readonly Manifest[]): Promise<TrackedEntry[]> {
    const entries = await mapConcurrently(manifests, async (manifest) =>
      (await this.#table.cache.entriesOf(manifest)).filter(isLive).map((entry) => ({ manifest, entry })),
    );
    return entries.flat();
  }
}
