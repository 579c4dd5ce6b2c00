// The live files and vectors of every version, read from the log or the manifests, and not through a Snapshot.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseNumberAndBigInt } from "lossless-json";
import type { Action, AddFile } from "../../src/formats/delta/actions.js";
import { vectorPlace } from "../../src/formats/delta/deletion-vectors.js";
import { decodeManifest, type Entry, Status } from "../../src/formats/iceberg/manifest.js";
import { Content, decodeManifestList } from "../../src/formats/iceberg/manifest-list.js";
import { localPath } from "../../src/storage/locations.js";
import type { TableFormat } from "../../src/table/snapshot.js";

export interface RawVersion {
  /** As a result names it. In Iceberg a change of properties leaves it as it was. */
  readonly number: number;
  /** Delta keeps a partition's value out of the file. */
  readonly files: { location: string; partition?: string | null }[];
  readonly vectors: { dataFile: string; location: string; offset: number; frameLength: number }[];
}

/** The file whose creation is the table's nth commit. The table's creation is commit 0. */
export function commitFile(format: TableFormat, root: string, commit: number) {
  return format === "delta"
    ? join(root, "_delta_log", `${String(commit).padStart(20, "0")}.json`)
    : join(root, "metadata", `v${commit + 1}.metadata.json`);
}

function deltaReader(root: string) {
  const live = new Map<string, AddFile>();
  const keyOf = ({ path, deletionVector: vector }: Pick<AddFile, "path" | "deletionVector">) =>
    `${path} ${vector?.pathOrInlineDv} ${vector?.offset}`;
  const locationOf = ({ path }: AddFile) => join(root, decodeURIComponent(path));
  return (text: string, number: number): RawVersion => {
    const actions = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line) as Action);
    for (const { remove } of actions) if (remove) live.delete(keyOf(remove));
    for (const { add } of actions) if (add) live.set(keyOf(add), add);
    const adds = [...live.values()];
    return {
      number,
      files: adds.map((add) => ({ location: locationOf(add), partition: add.partitionValues?.p })),
      vectors: adds.flatMap((add) => {
        const content = add.deletionVector && vectorPlace(root, add.deletionVector).content;
        return content && "location" in content ? [{ dataFile: locationOf(add), ...content }] : [];
      }),
    };
  };
}

interface IcebergMetadata {
  "current-snapshot-id"?: bigint;
  snapshots?: { "snapshot-id": bigint; "sequence-number": bigint; "manifest-list": string }[];
}

function icebergReader() {
  const entriesByManifest = new Map<string, Entry[]>();
  return (text: string): RawVersion => {
    const metadata = parse(text, null, parseNumberAndBigInt) as IcebergMetadata;
    const current = metadata.snapshots?.find((one) => one["snapshot-id"] === metadata["current-snapshot-id"]);
    if (!current) return { number: 0, files: [], vectors: [] };
    const live = decodeManifestList(readFileSync(localPath(current["manifest-list"])))
      .flatMap((manifest) => {
        const path = localPath(manifest.manifest_path);
        const entries = entriesByManifest.get(path) ?? decodeManifest(readFileSync(path), manifest);
        entriesByManifest.set(path, entries);
        return entries;
      })
      .filter(({ status }) => status !== Status.DELETED)
      .map((entry) => entry.data_file);
    return {
      number: Number(current["sequence-number"]),
      files: live
        .filter(({ content }) => content === Content.DATA)
        .map((file) => ({ location: localPath(file.file_path) })),
      vectors: live
        .filter(({ content }) => content !== Content.DATA)
        .map((vector) => ({
          dataFile: localPath(String(vector.referenced_data_file)),
          location: localPath(vector.file_path),
          offset: Number(vector.content_offset),
          frameLength: Number(vector.content_size_in_bytes),
        })),
    };
  };
}

/** One for each commit, in order. */
export function readRawVersions(format: TableFormat, root: string) {
  const read = format === "delta" ? deltaReader(root) : icebergReader();
  const versions: RawVersion[] = [];
  for (let file; existsSync((file = commitFile(format, root, versions.length)));)
    versions.push(read(readFileSync(file, "utf8"), versions.length));
  return versions;
}
