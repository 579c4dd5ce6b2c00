// Which deletion vectors and delete files apply to a data file.
import { damagedFile, decoding, UnsupportedFeatureError } from "../../../errors.js";
import type { FileKey } from "../../../table/file-key.js";
import type { DeleteFile, Deletes, VectorLocation } from "../../../table/files.js";
import { POSITION_DELETE_IDS } from "../../../table/parquet-codec.js";
import { leavesOf, type Schema } from "../../../table/schema.js";
import { getOrCreate, groupBy } from "../../../util/collections.js";
import { printJson } from "../../../util/json.js";
import { fileKeyOf } from "../encryption/key-metadata.js";
import { parseFieldsOf } from "../metadata/schema-json.js";
import type { TableState } from "../metadata/table-state.js";
import { type ContentFile, type Entry, partitionValue } from "./manifest.js";
import { Content, type Manifest } from "./manifest-list.js";
import { type ByFieldId, metricOf } from "./packed-metrics.js";

/** An entry, and the manifest that must be rewritten to remove it. */
export interface TrackedEntry {
  readonly manifest: Manifest;
  readonly entry: Entry;
}

export interface TrackedDeletes extends Omit<Deletes, "path"> {
  /** The entries that concern this data file alone, and so go when it is removed or gets new deletes. */
  readonly own: readonly TrackedEntry[];
}

const NO_DELETES: TrackedDeletes = { vector: undefined, deleteFiles: [], own: [] };

export function refuseUnreadable(file: ContentFile, role: string): void {
  const format = file.file_format.toUpperCase();
  if (format !== "PARQUET" && !isVector(file))
    throw new UnsupportedFeatureError(
      `${format} ${role} files are not supported, and the table has one: ${file.file_path}`,
    );
}

export function isVector({ content, file_format: format }: ContentFile): boolean {
  return content === Content.POSITION_DELETES && format.toUpperCase() === "PUFFIN";
}

/** The one data file that a delete entry is known to concern. */
export function targetOf(
  { paths }: TableState,
  { entry: { data_file: file } }: TrackedEntry,
): string | undefined {
  if (file.content !== Content.POSITION_DELETES) return undefined;
  const bound = (bounds: ByFieldId<Buffer> | null | undefined): string | undefined =>
    metricOf(bounds, POSITION_DELETE_IDS.file_path)?.toString();
  const lower = bound(file.lower_bounds);
  const path = file.referenced_data_file ?? (lower === bound(file.upper_bounds) ? lower : undefined);
  return path === undefined ? undefined : paths.comparable(path);
}

const EVERYWHERE = "";

export class DeleteIndex {
  readonly #byTarget: Map<string | undefined, TrackedEntry[]>;
  readonly #byPartition: Map<string, TrackedEntry[]>;
  readonly #described = new Map<TrackedEntry, DeleteFile>();
  /** The vectors of one Puffin file share its key's object, and so its decrypted blocks. */
  readonly #puffinKeys = new Map<string, FileKey | undefined>();

  constructor(
    private readonly state: TableState,
    entries: readonly TrackedEntry[],
  ) {
    this.#byTarget = groupBy(entries, (tracked) => targetOf(state, tracked));
    this.#byPartition = groupBy(this.#byTarget.get(undefined) ?? [], (tracked) => {
      const isGlobal =
        tracked.entry.data_file.content === Content.EQUALITY_DELETES &&
        state.specOf(tracked.manifest).fields.every(({ transform }) => transform === "void");
      return isGlobal ? EVERYWHERE : this.#partitionKey(tracked);
    });
  }

  of(data: TrackedEntry): TrackedDeletes {
    const path = this.state.paths.comparable(data.entry.data_file.file_path);
    const own = this.#byTarget.get(path) ?? [];
    if (own.length + this.#byPartition.size === 0) return NO_DELETES;
    const shared =
      this.#byPartition.size > 0
        ? [EVERYWHERE, this.#partitionKey(data)].flatMap((key) => this.#byPartition.get(key) ?? [])
        : [];
    const isEquality = ({ entry }: TrackedEntry): boolean =>
      entry.data_file.content === Content.EQUALITY_DELETES;
    // An equality delete spares the rows of its own commit.
    const applying = [...own, ...shared].filter(
      (tracked) =>
        tracked.entry.sequence_number >= data.entry.sequence_number + (isEquality(tracked) ? 1n : 0n),
    );
    const [vector, second] = applying.filter(({ entry }) => isVector(entry.data_file));
    if (second) throw damagedFile(this.#blame(second), `it lists a second deletion vector for ${path}`);
    return {
      own,
      vector: vector && this.#place(vector),
      // A vector holds all that position delete files said.
      deleteFiles: (vector ? applying.filter(isEquality) : applying).map((tracked) =>
        getOrCreate(this.#described, tracked, () => this.#describe(tracked)),
      ),
    };
  }

  #blame({ manifest }: TrackedEntry): string {
    return this.state.paths.locate(manifest.manifest_path);
  }

  #partitionKey(tracked: TrackedEntry): string {
    const { id, fields } = this.state.specOf(tracked.manifest);
    const unknown = fields.find(({ type }) => !type);
    if (unknown)
      throw new UnsupportedFeatureError(
        `Delete files under the partition transform ${unknown.transform} are not supported`,
      );
    return decoding(this.#blame(tracked), () =>
      printJson([
        id,
        ...fields
          .map((field) => partitionValue(tracked.entry.data_file, field))
          .map((value) => (typeof value === "number" ? [String(value)] : value)),
      ]),
    );
  }

  #place(tracked: TrackedEntry): VectorLocation {
    const file = tracked.entry.data_file;
    refuseUnreadable(file, "delete");
    const { referenced_data_file: target, content_offset: offset, content_size_in_bytes: size } = file;
    if (typeof target !== "string" || typeof offset !== "bigint" || typeof size !== "bigint" || offset < 0n)
      throw damagedFile(this.#blame(tracked), "a deletion vector lacks its data file, offset or size");
    const location = this.state.paths.locate(file.file_path);
    const content = {
      location,
      ...(file.key_metadata && {
        key: getOrCreate(this.#puffinKeys, location, () => fileKeyOf(location, file.key_metadata)),
      }),
      offset: Number(offset),
      frameLength: Number(size),
    };
    return {
      id: `${file.file_path}@${offset}`,
      cardinality: Number(file.record_count),
      listedIn: this.#blame(tracked),
      content,
    };
  }

  /** A field may have been dropped since, so older schemas are asked too. */
  #equalityFields(tracked: TrackedEntry): Schema {
    const { currentSchema, schemas } = this.state.metadata;
    const ids = [...new Set(tracked.entry.data_file.equality_ids?.map(Number))];
    for (const json of ids.length > 0 ? [currentSchema, ...schemas.toReversed()] : []) {
      const fields = decoding(this.#blame(tracked), () => parseFieldsOf(json, ids));
      if (leavesOf(fields).length === ids.length) return fields;
    }
    throw damagedFile(
      this.#blame(tracked),
      `an equality delete names fields that the table never had: [${ids.join(", ")}]`,
    );
  }

  #describe(tracked: TrackedEntry): DeleteFile {
    const file = tracked.entry.data_file;
    refuseUnreadable(file, "delete");
    if (file.content !== Content.POSITION_DELETES && file.content !== Content.EQUALITY_DELETES)
      throw damagedFile(this.#blame(tracked), "it lists a data file among its delete files");
    const location = this.state.paths.locate(file.file_path);
    return {
      location,
      key: fileKeyOf(location, file.key_metadata),
      sizeBytes: Number(file.file_size_in_bytes),
      listedIn: this.#blame(tracked),
      ignoredPrefix: this.state.paths.ignoredPrefix,
      equalityFields: file.content === Content.EQUALITY_DELETES ? this.#equalityFields(tracked) : undefined,
    };
  }
}
