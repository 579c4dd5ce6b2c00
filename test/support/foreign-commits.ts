// Commits that other engines make and our API cannot. Each adds one version to a table's folder by an
// atomic create, and returns false if it lost the race. They need the table's whole, uncompressed history.
import { randomUUID } from "node:crypto";
import { ConflictError, present } from "../../src/errors.js";
import type { Action, AddFile, Metadata } from "../../src/formats/delta/actions.js";
import { commitLocation, listLog, readEntry } from "../../src/formats/delta/log-files.js";
import { encodeManifestList } from "../../src/formats/iceberg/manifests/manifest-list.js";
import type { MetadataJson } from "../../src/formats/iceberg/metadata/metadata.js";
import type { MetadataFile } from "../../src/formats/iceberg/metadata/metadata-file.js";
import { MetadataFolder } from "../../src/formats/iceberg/metadata/metadata-folder.js";
import { nextMetadata } from "../../src/formats/iceberg/metadata/metadata-updates.js";
import type { Lake, Table } from "../../src/index.js";
import { LocalStorage } from "../../src/storage/local.js";
import { printJson } from "../../src/util/json.js";

type TableFolder = Pick<Table, "format" | "location">;

const storage = new LocalStorage();

/** A compaction: the same rows, in new files. A table without rows gets no new version. */
export async function rewriteFiles(lake: Lake, table: TableFolder) {
  const own = await lake.openTable(table.location);
  const column = `"${present((await own.describe()).columns[0]).name}"`;
  try {
    await lake.execute(`UPDATE t SET ${column} = ${column}`, { tables: { t: own }, onConflict: "fail" });
    return true;
  } catch (error) {
    if (error instanceof ConflictError) return false;
    throw error;
  }
}

/** Brings back the files and vectors of an earlier version. The schema, properties and txns stay. */
export function restore({ format, location }: TableFolder, version: number) {
  return format === "iceberg"
    ? commitIceberg(location, (base) => restoredMetadata(location, base, version))
    : commitDelta(location, "RESTORE", (entries) =>
        differences(liveFiles(entries), liveFiles(entries.slice(0, version + 1))),
      );
}

export function setProperty({ format, location }: TableFolder, key: string, value: string) {
  return format === "iceberg"
    ? alterIceberg(location, ({ properties }) => ({ properties: { ...properties, [key]: value } }))
    : alterDelta(location, "SET TBLPROPERTIES", ({ configuration }) => ({
        configuration: { ...configuration, [key]: value },
      }));
}

/** Adds a nullable VARCHAR column at the end. A Delta table must be without column mapping. */
export function addColumn({ format, location }: TableFolder, name: string) {
  if (format === "delta") {
    return alterDelta(location, "ADD COLUMNS", ({ schemaString }) => {
      const schema = JSON.parse(present(schemaString)) as { fields: object[] };
      schema.fields.push({ name, type: "string", nullable: true, metadata: {} });
      return { schemaString: JSON.stringify(schema) };
    });
  }
  return alterIceberg(location, (json) => {
    const schemas = present(json.schemas);
    const current = present(schemas.find((schema) => schema["schema-id"] === json["current-schema-id"]));
    const id = Number(json["last-column-id"]) + 1;
    const fields = [...current.fields, { id, name, required: false, type: "string" }];
    return {
      "last-column-id": id,
      "current-schema-id": schemas.length,
      schemas: [...schemas, { ...current, "schema-id": schemas.length, fields }],
    };
  });
}

async function commitIceberg(
  location: string,
  next: (base: MetadataFile) => MetadataJson | Promise<MetadataJson>,
) {
  const base = await new MetadataFolder(storage, location).newest();
  const bytes = Buffer.from(printJson(await next(base)));
  return storage.createIfAbsent(`${location}/metadata/v${base.number + 1}.metadata.json`, bytes);
}

/** As in Java, a change of metadata alone makes no snapshot, so the table's version number stays. */
export function alterIceberg(location: string, change: (json: MetadataJson) => Partial<MetadataJson>) {
  return commitIceberg(location, ({ metadata: { json, lastUpdatedMs }, path }) => ({
    ...json,
    ...change(json),
    "last-updated-ms": lastUpdatedMs + 1,
    "metadata-log": [
      ...(json["metadata-log"] ?? []),
      { "timestamp-ms": lastUpdatedMs, "metadata-file": path },
    ],
  }));
}

async function restoredMetadata(location: string, { metadata, path }: MetadataFile, version: number) {
  const old = [...metadata.snapshots.values()].find(({ sequenceNumber }) => sequenceNumber === version);
  const sequenceNumber = metadata.lastSequenceNumber + 1n;
  const snapshot = {
    "sequence-number": sequenceNumber,
    // Our own ids are random, so a small one is free, and a replayed history gets the same.
    "snapshot-id": sequenceNumber,
    "parent-snapshot-id": metadata.currentSnapshot?.id,
    "timestamp-ms": metadata.lastUpdatedMs + 1,
    summary: { ...old?.json.summary, operation: "overwrite" },
    "manifest-list": version === 0 ? await emptyManifestList(location) : present(old?.json["manifest-list"]),
    "schema-id": metadata.currentSchema["schema-id"],
    "first-row-id": metadata.nextRowId,
    "added-rows": 0,
  };
  return nextMetadata(metadata, path, {
    snapshot,
    branch: "main",
    txn: undefined,
    timeMs: snapshot["timestamp-ms"],
  });
}

async function emptyManifestList(location: string) {
  const list = `${location}/metadata/snap-${randomUUID()}.avro`;
  await storage.write(list, encodeManifestList([], { "format-version": "3" }));
  return `file://${list}`;
}

async function commitDelta(
  location: string,
  operation: string,
  next: (entries: (readonly Action[])[]) => Action[],
) {
  const { newest } = await listLog(storage, location);
  const entries = [];
  for (let version = 0; version <= newest; version++) {
    entries.push((await readEntry(storage, commitLocation(location, version), version)).actions);
  }
  const actions = [{ commitInfo: { timestamp: Date.now(), operation } }, ...next(entries)];
  const bytes = Buffer.from(actions.map((action) => `${printJson(action)}\n`).join(""));
  return storage.createIfAbsent(commitLocation(location, newest + 1), bytes);
}

function alterDelta(location: string, operation: string, change: (metadata: Metadata) => Partial<Metadata>) {
  return commitDelta(location, operation, (entries) => {
    const metadata = present(entries.flat().findLast((action) => action.metaData)?.metaData);
    return [{ metaData: { ...metadata, ...change(metadata) } }];
  });
}

/** By path and vector, which together identify a file in the log. */
function liveFiles(entries: (readonly Action[])[]) {
  const identity = ({ path, deletionVector: vector }: Pick<AddFile, "path" | "deletionVector">) =>
    printJson([path, vector?.pathOrInlineDv, vector?.offset]);
  const files = new Map<string, AddFile>();
  for (const { add, remove } of entries.flat()) {
    if (remove) files.delete(identity(remove));
    if (add) files.set(identity(add), add);
  }
  return files;
}

function differences(from: Map<string, AddFile>, to: Map<string, AddFile>): Action[] {
  const onlyIn = (mine: typeof from, other: typeof from) =>
    [...mine].flatMap(([identity, add]) => (other.has(identity) ? [] : [add]));
  return [
    ...onlyIn(from, to).map(({ path, partitionValues, size, deletionVector }) => ({
      remove: {
        path,
        partitionValues,
        size,
        deletionVector,
        deletionTimestamp: Date.now(),
        dataChange: true,
      },
    })),
    ...onlyIn(to, from).map((add) => ({ add })),
  ];
}
