// Where a folder table's metadata lives, and how it is swapped: by creating `v<N+1>.metadata.json`.
import path from "node:path";
import {
  CorruptTableError,
  InvalidInputError,
  missingFile,
  present,
  UnsupportedFeatureError,
} from "../../../errors.js";
import { claimVersion, type VersionClaim } from "../../../storage/claim-version.js";
import { cloudOf, isRemote, isReachable, storageLocation } from "../../../storage/locations.js";
import type { OwnedFiles } from "../../../storage/owned-files.js";
import { readIfPresent, type Storage } from "../../../storage/storage.js";
import type { CommitOutcome } from "../../../table/change-set.js";
import { asBuffer } from "../../../table/scalar.js";
import { digestOf } from "../../../util/digest.js";
import type { OpenOptions } from "../../format.js";
import { METADATA_NAME } from "../../two-formats.js";
import { type CommitStatus, checkCommitStatus, followsAnother } from "../commit/commit-status.js";
import { headOf, type MetadataJson, metadataLog, parseMetadata, type TableMetadata } from "./metadata.js";
import { decodeMetadata, encodeMetadata, type MetadataFile, type MetadataKeeper } from "./metadata-file.js";
import { writeSettings } from "./settings.js";
import { TablePaths } from "./table-paths.js";

interface VersionName {
  readonly name: string;
  readonly number: number;
}

const VERSION_NAME = /^v(\d+)(?:\.metadata\.json|\.gz\.metadata\.json|\.metadata\.json\.gz)$/;
const CATALOG_NAME = /^\d{5,}-[\da-f]{8}-.*\.metadata\.json(\.gz)?$/;

export class MetadataFolder implements MetadataKeeper {
  readonly name = undefined;
  readonly #folder: string;
  readonly #hint: string;
  #lastSeen: MetadataFile | undefined;
  /** Comparing these is many times quicker than a digest, and they grow with the history. */
  readonly #bytes = new WeakMap<MetadataFile, Uint8Array>();

  constructor(
    private readonly storage: Storage,
    readonly location: string,
    private readonly opening: OpenOptions = {},
  ) {
    this.#folder = `${location}/metadata`;
    this.#hint = `${this.#folder}/version-hint.text`;
  }

  get isPinned(): boolean {
    return this.opening.metadataFile !== undefined;
  }

  locate(recorded: string): string {
    return present(this.#lastSeen).paths.locate(recorded);
  }

  checkWritable({ properties }: TableMetadata): void {
    if (writeSettings(properties).metadataPath !== undefined) {
      throw new UnsupportedFeatureError(
        "Keeping metadata outside the table's folder needs a catalog, and the table has the property write.metadata.path",
      );
    }
    const { metadataFile } = this.opening;
    if (metadataFile === undefined) return;
    throw new UnsupportedFeatureError(
      `A table that is opened by its metadata file is read-only, since ${metadataFile} may not be the newest: ${this.location}`,
    );
  }

  async newest(): Promise<MetadataFile> {
    let vanished: string | undefined;
    for (;;) {
      const [version] = await this.#versions();
      if (!version)
        throw new InvalidInputError("TABLE_NOT_FOUND", `There is no Iceberg table at ${this.location}`);
      const location = `${this.#folder}/${version.name}`;
      if (location === vanished) throw missingFile(location);
      const [bytes, hinted] = await Promise.all([readIfPresent(this.storage, location), this.#readHint()]);
      if (hinted > version.number) await this.#checkNotLost(hinted);
      if (bytes) return this.#load(version, bytes);
      // Another writer's clean-up may have taken it since the listing.
      vanished = location;
    }
  }

  /** Zero where there is none that names a version. */
  async #readHint(): Promise<number> {
    if (this.isPinned) return 0;
    const text = asBuffer((await readIfPresent(this.storage, this.#hint)) ?? new Uint8Array()).toString();
    return /^\s*\d{1,15}\s*$/.test(text) ? Number(text) : 0;
  }

  /** A hint is written after its version, so a later listing without that version shows a loss. */
  async #checkNotLost(hinted: number): Promise<void> {
    const [listed] = await this.#versions();
    // The hint changes if the table was made anew meanwhile.
    if (!listed || listed.number >= hinted || (await this.#readHint()) !== hinted) return;
    throw new CorruptTableError(
      "MISSING_FILE",
      `${this.#folder}/v${hinted}.metadata.json is the table's newest version, but it is missing. ` +
        `Restore it, or delete ${this.#hint} to go on from ${listed.name} without the later commits`,
    );
  }

  /** Returns false if another writer made the table first. */
  async create(json: MetadataJson): Promise<boolean> {
    const { file, bytes } = this.#encode(1, json, undefined);
    this.checkWritable(file.metadata);
    if (!(await this.storage.createIfAbsent(file.location, bytes))) return false;
    await this.#writeHint(file).catch(() => undefined);
    return true;
  }

  async swap(
    base: MetadataFile,
    branch: string,
    prepare: (files: OwnedFiles) => Promise<MetadataJson>,
  ): Promise<CommitOutcome> {
    // Otherwise a high version of a dropped table would bury the table that was made in its place.
    if (!(await this.#isUnchanged(base))) return { status: "lost" };
    return claimVersion(this.storage, async (files): Promise<VersionClaim> => {
      const { file, bytes } = this.#encode(base.number + 1, await prepare(files), base);
      this.checkWritable(file.metadata);
      const head = headOf(file.metadata, branch);
      const { deletesOldMetadata } = writeSettings(file.metadata.properties);
      let status: CommitStatus | undefined;
      return {
        location: file.location,
        bytes,
        version: head?.sequenceNumber ?? 0,
        snapshotId: head?.id,
        isInHistory: async () => (status = await this.#commitStatusOf(file, base)) === "committed",
        isOvertaken: () => Promise.resolve(status === "overtaken"),
        afterCommit: () => {
          this.#lastSeen = file;
          return deletesOldMetadata ? this.#cleanUpAfter(file) : this.#writeHint(file);
        },
      };
    });
  }

  /** Newest first. The hint does not decide, since it may lag or point at a deleted file. */
  async #versions(): Promise<VersionName[]> {
    if (this.opening.metadataFile !== undefined) return [{ name: this.opening.metadataFile, number: 0 }];
    // A catalog that takes a table over starts its names at 00000.
    const names = await this.storage.list(this.#folder, { prefixes: ["v", "00"] });
    const versions = names.flatMap((name) => {
      const [, number] = VERSION_NAME.exec(name) ?? [];
      return number === undefined ? [] : [{ name, number: Number(number) }];
    });
    const isMetadata = (name: string): boolean => METADATA_NAME.test(name);
    const foreign =
      versions.length > 0
        ? names.find((name) => CATALOG_NAME.test(name))
        : (await this.storage.list(this.#folder, { until: isMetadata })).find(isMetadata);
    if (foreign !== undefined) {
      throw new UnsupportedFeatureError(
        `The Iceberg table at ${this.location} belongs to a catalog, which alone knows whether ${foreign} is current. Open it through its catalog or, to read it, by its metadata file`,
      );
    }
    // Of two files for one version, Java takes the uncompressed one, whose name is the shorter.
    return versions.sort((a, b) => b.number - a.number || a.name.length - b.name.length);
  }

  async #load(version: VersionName, bytes: Uint8Array): Promise<MetadataFile> {
    const location = `${this.#folder}/${version.name}`;
    if (this.#lastSeen?.location === location && this.#holds(this.#lastSeen, bytes)) return this.#lastSeen;
    const metadata = decodeMetadata(location, bytes);
    const paths = new TablePaths(this.location, metadata, await this.#isMoved(metadata.location));
    return (this.#lastSeen = this.#describe(version, bytes, metadata, paths));
  }

  /** The paths in a copied table still lead to the original, which we would read and change instead. */
  async #isMoved(recorded: string | undefined): Promise<boolean> {
    if (recorded === undefined) return false;
    const place = isReachable(recorded) ? storageLocation(recorded) : "";
    const isAbsolute = isRemote(place) || path.isAbsolute(place);
    const isAlike = isAbsolute && cloudOf(place) === cloudOf(this.location);
    if (isAlike && (await this.storage.canonical(place)) === this.location) return false;
    if (this.opening.allowMoved) return true;
    throw new UnsupportedFeatureError(
      `The Iceberg table at ${this.location} was moved or copied: it records its location as ${recorded}. ` +
        "To take its files from this folder, give allowMoved (--allow-moved)",
    );
  }

  #describe(
    { name, number }: VersionName,
    bytes: Uint8Array,
    metadata: TableMetadata,
    paths: TablePaths,
  ): MetadataFile {
    const location = `${this.#folder}/${name}`;
    const file = { location, path: paths.record(location), number, digest: digestOf(bytes), metadata, paths };
    this.#bytes.set(file, bytes);
    return file;
  }

  #holds(file: MetadataFile, bytes: Uint8Array): boolean {
    return asBuffer(bytes).equals(present(this.#bytes.get(file)));
  }

  #encode(
    number: number,
    json: MetadataJson,
    base: MetadataFile | undefined,
  ): { file: MetadataFile; bytes: Uint8Array } {
    const metadata = parseMetadata(json);
    // Racing writers exclude one another only if they choose the same name, so the version before decides it.
    const { bytes, extension } = encodeMetadata(json, (base?.metadata ?? metadata).properties);
    const name = `v${number}${extension}`;
    const paths = new TablePaths(this.location, metadata, base?.paths.isMoved);
    return { file: this.#describe({ name, number }, bytes, metadata, paths), bytes };
  }

  /** A writer that stalls can create a version anew that clean-up has deleted, behind the table's back. */
  async #commitStatusOf(ours: MetadataFile, base: MetadataFile): Promise<CommitStatus> {
    const versions = await this.#versions();
    const hasTwin = versions.filter(({ number }) => number === ours.number).length > 1;
    if (hasTwin) return "unknown";
    if (versions[0]?.number === ours.number) return "committed";
    const successor = versions.find(({ number }) => number === ours.number + 1);
    const location = successor && `${this.#folder}/${successor.name}`;
    const bytes = location === undefined ? undefined : await readIfPresent(this.storage, location);
    const next = location && bytes ? decodeMetadata(location, bytes) : undefined;
    // Our clean-up goes oldest first, so while the base is there, no earlier holder of our name was deleted.
    // Java's need not, and so the next version is asked too.
    if (next && !followsAnother(next, ours) && (await this.#isUnchanged(base))) return "committed";
    return checkCommitStatus((await this.newest()).metadata, next, base.metadata, ours);
  }

  async #isUnchanged(file: MetadataFile): Promise<boolean> {
    const bytes = await readIfPresent(this.storage, file.location);
    return bytes !== undefined && this.#holds(file, bytes);
  }

  /** PyIceberg and DuckDB go by the hint alone, so ours must not stay in the place of a faster writer's. */
  async #writeHint({ number, location }: MetadataFile): Promise<void> {
    const successor = (of: number): string => location.replace(/v\d+(?=[^/]*$)/, `v${of + 1}`);
    await this.#hintAt(number);
    let newest = number;
    while (await this.storage.stat(successor(newest))) newest++;
    if (newest > number) await this.#hintAt(newest);
  }

  #hintAt(number: number): Promise<void> {
    return this.storage.replace(this.#hint, Buffer.from(String(number)));
  }

  /** Writes the hint, and deletes the versions before those that the file's log names. */
  async #cleanUpAfter({ number, metadata }: MetadataFile): Promise<void> {
    let versions: VersionName[] = [];
    // A late hint would name a deleted file, from which Java cannot start, and with gaps only a listing finds the newest.
    for (let hinted = 0, newest = number; newest > hinted; newest = versions[0]?.number ?? 0) {
      await this.#hintAt((hinted = newest));
      versions = await this.#versions();
    }
    const firstKept = number - metadataLog(metadata).length;
    // Oldest first, and none past a failure. A stalled writer whose base was left would take its re-creation for a commit.
    for (const { name } of versions.filter((version) => version.number < firstKept).reverse()) {
      await this.storage.remove(`${this.#folder}/${name}`);
      if (!isRemote(this.#folder)) await this.storage.remove(`${this.#folder}/.${name}.crc`);
    }
  }
}
