// One table of Unity Catalog. The catalog ratifies a catalog-managed table's commits, and only hears of an external one's.
import { InvalidInputError, StorageError, UnsupportedFeatureError } from "../../errors.js";
import { printActionLines } from "../../formats/delta/actions.js";
import { folderKeeper } from "../../formats/delta/folder-keeper.js";
import { commitLocation, type LogTail, stagedFolder, stagedName } from "../../formats/delta/log-files.js";
import type { LogKeeper, Maintenance, NextEntry } from "../../formats/delta/log-keeper.js";
import type { FormatContext } from "../../formats/format.js";
import { isRemote } from "../../storage/locations.js";
import { OwnedFiles } from "../../storage/owned-files.js";
import type { CommitOutcome } from "../../table/change-set.js";
import type { TableName } from "../catalog.js";
import { Grants } from "../grants.js";
import { catchUnclearWrite } from "../http/client.js";
import type { RestResponse } from "../http/transport.js";
import { qualifiedName } from "../table-names.js";
import type { UnityApi } from "./api.js";
import { tableCredentials } from "./credentials.js";
import { reportOn, timestampOf, updatesFor } from "./mirror.js";
import { publishTail, txnIdAt } from "./publish.js";
import { type Proposal, type ProposalReply, ratify } from "./ratify.js";
import { loadTable, type TableInfo, tableInfoOf } from "./table-info.js";

const PERMITS: Readonly<Record<Maintenance, string>> = {
  compaction: "DATA_REORGANIZATION",
  vacuum: "DATA_CLEANUP",
  "log clean-up": "METADATA_CLEANUP",
};

const ignore = (): undefined => undefined;

export class UnityKeeper implements LogKeeper {
  readonly name: string;
  readonly #grants: Grants;
  #writeRefusal: string | undefined;

  constructor(
    private readonly context: FormatContext,
    private readonly api: UnityApi,
    private readonly table: TableName,
    private info: TableInfo,
  ) {
    this.name = qualifiedName(api.name, table);
    this.#grants = new Grants(context.storage, this.name, () => this.fetchCredentials());
  }

  async fetchCredentials(onlyForWriting = false): Promise<void> {
    if (!isRemote(this.info.location)) return;
    const { vended, writeRefusal } = await tableCredentials(this.api, this.table, this.info, onlyForWriting);
    if (vended) this.#grants.update([this.info.location], vended);
    this.#writeRefusal = writeRefusal;
  }

  async tail(): Promise<LogTail | undefined> {
    const info = await loadTable(this.api, this.table);
    if (info?.id !== this.info.id || info.location !== this.info.location) {
      const what = info ? "has been replaced by another table. Open it again" : "no longer exists";
      throw new InvalidInputError("TABLE_NOT_FOUND", `${this.name} ${what}`);
    }
    this.info = info;
    // The right to write may have been granted since.
    if (this.#writeRefusal !== undefined && (info.tail ?? info.isExternal)) await this.fetchCredentials(true);
    return info.tail;
  }

  refusalOf(work: "write" | Maintenance): Error | undefined {
    const { tail, isExternal, allowed } = this.info;
    if (!tail && !isExternal)
      return new UnsupportedFeatureError(
        `Writing to ${this.name} is not supported, since it is a managed table without the feature catalogManaged`,
      );
    if (this.#writeRefusal !== undefined)
      return new StorageError(
        "ACCESS_DENIED",
        `The catalog lets you only read ${this.name}: ${this.#writeRefusal}`,
      );
    if (work === "write" || !tail || allowed.includes(PERMITS[work])) return undefined;
    return new UnsupportedFeatureError(
      `The catalog manages ${this.name}, and does not allow its clients a ${work}`,
    );
  }

  claim(next: NextEntry): Promise<CommitOutcome> {
    return this.info.tail ? this.#propose(next) : this.#commitAndTell(next);
  }

  async publish(): Promise<void> {
    await this.#publish(await this.tail());
  }

  #update(updates: readonly object[], isOnce = false): Promise<RestResponse> {
    const requirements = [{ type: "assert-table-uuid", uuid: this.info.id }];
    return this.api.call(this.api.tableRoute(this.table), { body: { requirements, updates }, isOnce });
  }

  async #publish(tail: LogTail | undefined, known?: ReadonlyMap<string, Uint8Array>): Promise<void> {
    if (!tail?.staged.size) return;
    await publishTail(this.context.storage, this.info.location, tail, known);
    const answer = await this.#update([
      { action: "set-latest-backfilled-version", "latest-published-version": tail.newest },
    ]);
    // Another writer's report or commit may be in the way, and a later one makes up for it.
    if (answer.status >= 300 && answer.status !== 409)
      throw this.api.transport.failure(`note what is published of ${this.name}`, answer);
  }

  async #commitAndTell(next: NextEntry): Promise<CommitOutcome> {
    const outcome = await folderKeeper(this.context.storage).claim(next);
    const updates = next.actions.some(({ metaData, protocol }) => metaData ?? protocol)
      ? updatesFor(next.base, next.actions)
      : [];
    if (outcome.status !== "committed" || updates.length === 0 || !(await this.api.hasDeltaApi()))
      return outcome;
    const at = {
      "last-commit-version": outcome.version,
      "last-commit-timestamp-ms": timestampOf(next.actions),
    };
    // Engines go by the log, and the catalog's copy is only shown.
    await this.#update([...updates, { action: "update-metadata-snapshot-version", ...at }]).catch(ignore);
    return outcome;
  }

  async #propose({ base, actions, prepare, afterPublishing }: NextEntry): Promise<CommitOutcome> {
    const { storage, ambient } = this.context;
    const [version, bytes] = [base.version + 1, printActionLines(actions)];
    const fileName = stagedName(version, ambient.uuid());
    const location = `${stagedFolder(base.root)}/${fileName}`;
    const files = new OwnedFiles(storage);
    let tail: LogTail | undefined;
    const send = async (): Promise<ProposalReply> => {
      const file = {
        "file-name": fileName,
        "file-size": bytes.length,
        "file-modification-timestamp": ambient.nowMs(),
      };
      const commit = { action: "add-commit", commit: { version, timestamp: timestampOf(actions), ...file } };
      const answer = await this.#update([commit, ...updatesFor(base, actions)], true).catch(
        catchUnclearWrite,
      );
      if ("unclear" in answer) return { status: "unclear", reason: answer.unclear };
      const { status, reason, json } = answer;
      if (status === 409) return { status: "conflict", reason };
      if (status >= 300)
        return {
          status: status === 429 ? "backlog" : "refused",
          reason,
          error: this.api.transport.failure(`commit to ${this.name}`, answer),
        };
      // Not every 200 is a catalog's: a portal or a proxy may answer in its place.
      tail = await Promise.resolve()
        .then(() => tableInfoOf(this.name, json)?.tail)
        .catch(ignore);
      return tail?.staged.get(version) === location ? { status: "ratified" } : { status: "unclear", reason };
    };
    const winner: Proposal["winner"] = async () => {
      tail = await this.tail();
      if (!tail || tail.newest < version) return "none";
      const staged = tail.staged.get(version);
      const isOurs = staged
        ? staged === location
        : (await txnIdAt(storage, commitLocation(base.root, version), version)) ===
          actions[0]?.commitInfo?.txnId;
      return isOurs ? "ours" : "another";
    };
    try {
      await prepare(files);
      await files.write(location, bytes);
      const verdict = await ratify({ send, winner, publish: () => this.#publish(tail) });
      if (verdict.status === "lost") return { status: "lost" };
      files.release();
      if (verdict.status === "unknown") return verdict;
    } finally {
      await files.discard();
    }
    const metrics = { body: { "table-id": this.info.id, report: reportOn(actions) }, isOnce: true };
    // The commit stands, and the next writer publishes what we could not.
    await Promise.all([
      this.#publish(tail, new Map([[location, bytes]]))
        .then(afterPublishing)
        .catch(ignore),
      this.api.call(this.api.tableRoute(this.table, "metrics"), metrics).catch(ignore),
    ]);
    return { status: "committed", version, snapshotId: undefined, bytesWritten: files.bytesWritten };
  }
}
