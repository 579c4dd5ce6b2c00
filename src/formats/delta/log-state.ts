// Reconciles actions into the state of a table.
import { damagedFile, decoding } from "../../errors.js";
import {
  type Action,
  type AddFile,
  type DomainMetadata,
  type FileAction,
  type Metadata,
  type Protocol,
  type RemoveFile,
  type SetTransaction,
  vectorId,
} from "./actions.js";
import { inCommitTimestampOf, type LogEntry, logFolder } from "./log-files.js";
import { sweptUntilMs } from "./marks.js";
import { resolvePath } from "./paths.js";

/** An action with the log file that holds it, which is to blame if it makes no sense. */
export interface Logged<T> {
  readonly action: T;
  readonly source: string;
}

export interface LogState {
  readonly root: string;
  readonly version: number;
  /** Of this version's log entry; undefined if only its checkpoint is left. */
  readonly entryDigest: string | undefined;
  readonly inCommitTimestamp: number | undefined;
  readonly protocol: Protocol;
  readonly metadata: Logged<Metadata>;
  readonly files: ReadonlyMap<string, Logged<AddFile>>;
  readonly tombstones: ReadonlyMap<string, RemoveFile>;
  readonly transactions: ReadonlyMap<string, SetTransaction>;
  readonly domains: ReadonlyMap<string, DomainMetadata>;
}

/** Builds one new state, and leaves the one that it starts from untouched. */
export class Replay {
  /** It must bring the protocol and the metadata. */
  #firstSource: string | undefined;
  #protocol: Protocol | undefined;
  #metadata: Logged<Metadata> | undefined;
  readonly #files: Map<string, Logged<AddFile>>;
  readonly #tombstones: Map<string, RemoveFile>;
  readonly #transactions: Map<string, SetTransaction>;
  readonly #domains: Map<string, DomainMetadata>;
  readonly #sweptBeforeMs: number;

  constructor(
    private readonly root: string,
    base?: LogState,
  ) {
    this.#protocol = base?.protocol;
    this.#metadata = base?.metadata;
    this.#files = new Map(base?.files);
    this.#tombstones = new Map(base?.tombstones);
    this.#transactions = new Map(base?.transactions);
    this.#domains = new Map(base?.domains);
    this.#sweptBeforeMs = base ? sweptUntilMs(base) : 0;
  }

  apply(source: string, actions: readonly Action[]): void {
    this.#firstSource ??= source;
    decoding(source, () => {
      for (const action of actions) this.#applyOne(source, action);
    });
  }

  finish(version: number, entry: LogEntry | undefined): LogState {
    if (!this.#protocol || !this.#metadata) {
      const lacking = this.#protocol ? "metaData" : "protocol";
      throw damagedFile(this.#firstSource ?? logFolder(this.root), `it has no ${lacking} action`);
    }
    this.#dropSweptTombstones();
    return {
      root: this.root,
      version,
      entryDigest: entry?.digest,
      inCommitTimestamp: entry && inCommitTimestampOf(entry),
      protocol: this.#protocol,
      metadata: this.#metadata,
      files: this.#files,
      tombstones: this.#tombstones,
      transactions: this.#transactions,
      domains: this.#domains,
    };
  }

  /** Each new vector leaves one, so a stream's would soon outnumber its files many times. */
  #dropSweptTombstones(): void {
    const sweptMs = sweptUntilMs({ transactions: this.#transactions });
    if (sweptMs === this.#sweptBeforeMs) return;
    for (const [key, { deletionTimestamp }] of this.#tombstones)
      if ((deletionTimestamp ?? Infinity) < sweptMs) this.#tombstones.delete(key);
  }

  #applyOne(source: string, { protocol, metaData, add, remove, txn, domainMetadata }: Action): void {
    if (protocol) this.#protocol = protocol;
    if (metaData) this.#metadata = { action: metaData, source };
    if (txn) this.#transactions.set(txn.appId, txn);
    if (domainMetadata?.removed) this.#domains.delete(domainMetadata.domain);
    else if (domainMetadata) this.#domains.set(domainMetadata.domain, domainMetadata);
    if (add) {
      const key = this.#keyOf(add);
      this.#files.set(key, { action: add, source });
      this.#tombstones.delete(key);
    }
    if (remove) {
      const key = this.#keyOf(remove);
      this.#files.delete(key);
      this.#tombstones.set(key, remove);
    }
  }

  /** Resolved, since writers spell one path in several ways. */
  #keyOf({ path, deletionVector }: FileAction): string {
    return `${resolvePath(this.root, path)}\0${deletionVector ? vectorId(deletionVector) : ""}`;
  }
}
