// A table's files, partitions, snapshots, refs and changes, as rows for a query.
import type { Row } from "../../duckdb/values.js";
import type { TypedRows } from "../../sources/typed-rows.js";
import type { TableRelation } from "../../sql/tree.js";
import { CHANGE_TYPE, COMMIT_TIMESTAMP, COMMIT_VERSION } from "../../table/feed.js";
import type { DataFile } from "../../table/files.js";
import { partitionText, partitionType } from "../../table/partitioning.js";
import { scalarText } from "../../table/scalar.js";
import { type DataType, newField } from "../../table/schema.js";
import type { Snapshot, TableStore } from "../../table/snapshot.js";
import type { VersionSelector } from "../../table/versions.js";
import { groupBy, sum } from "../../util/collections.js";

/** The change feed, which lies above this layer. */
export type Feed = (
  store: TableStore,
  from: VersionSelector,
  to: VersionSelector,
  signal: AbortSignal | undefined,
) => AsyncIterable<Row[]>;

const TEXT: DataType = { kind: "string" };
const LONG: DataType = { kind: "long" };
const MOMENT: DataType = { kind: "timestamptz" };
const TEXTS: DataType = { kind: "map", key: newField("key", TEXT, true), value: newField("value", TEXT) };

function columnsOf(types: Readonly<Record<string, DataType>>): TypedRows["columns"] {
  return Object.entries(types).map(([name, type]) => ({ name, type }));
}

function partitionOf(file: DataFile): Map<string, string | null> {
  return new Map(
    file
      .partitionRanges()
      .map(({ field, range: { lower } }) => [
        partitionText(field),
        lower === undefined ? null : scalarText(partitionType(field), lower),
      ]),
  );
}

function sizesOf(files: readonly DataFile[]): Row {
  const isCounted = files.every(({ recordCount }) => recordCount !== undefined);
  return {
    record_count: isCounted ? sum(files, ({ recordCount = 0 }) => recordCount) : null,
    // Only a scan could count what delete files take.
    deleted_count: files.some(({ deleteFiles }) => deleteFiles.length > 0)
      ? null
      : sum(files, ({ vector }) => vector?.cardinality ?? 0),
    size_bytes: sum(files, ({ sizeBytes }) => sizeBytes),
  };
}

const SIZES = { record_count: LONG, deleted_count: LONG, size_bytes: LONG };

async function metadataRows(
  store: TableStore,
  snapshot: Snapshot,
  kind: Exclude<TableRelation["kind"], "changes">,
): Promise<TypedRows> {
  if (kind === "refs") {
    const rows = snapshot.refs.map(({ name, type, snapshotId }) => ({ name, type, snapshot_id: snapshotId }));
    return { columns: columnsOf({ name: TEXT, type: TEXT, snapshot_id: LONG }), rows };
  }
  if (kind === "snapshots") {
    const rows = (await store.history(Infinity)).map(
      ({ version, snapshotId = null, timestamp, operation, metrics }) => ({
        version,
        snapshot_id: snapshotId,
        committed_at: timestamp,
        operation,
        summary: new Map(Object.entries(metrics)),
      }),
    );
    return {
      columns: columnsOf({
        version: LONG,
        snapshot_id: LONG,
        committed_at: MOMENT,
        operation: TEXT,
        summary: TEXTS,
      }),
      rows,
    };
  }
  const { files } = await snapshot.listFiles();
  if (kind === "files") {
    const rows = files.map((file) => ({
      file_path: file.location,
      partition: partitionOf(file),
      ...sizesOf([file]),
    }));
    return { columns: columnsOf({ file_path: TEXT, partition: TEXTS, ...SIZES }), rows };
  }
  const rows = [...groupBy(files, (file) => file.partitionId()).values()].flatMap((own) =>
    own[0] ? [{ partition: partitionOf(own[0]), file_count: own.length, ...sizesOf(own) }] : [],
  );
  return { columns: columnsOf({ partition: TEXTS, file_count: LONG, ...SIZES }), rows };
}

/** `snapshot` is the table's newest. There is always a first part. */
export async function* relationRows(
  store: TableStore,
  snapshot: Snapshot,
  relation: TableRelation,
  feed: (...bounds: [TableStore, VersionSelector, VersionSelector]) => AsyncIterable<Row[]>,
): AsyncGenerator<TypedRows> {
  if (relation.kind !== "changes") {
    yield await metadataRows(store, snapshot, relation.kind);
    return;
  }
  const { from, to = { version: snapshot.version } } = relation;
  const { schema } = relation.to ? await store.snapshot(to) : snapshot;
  const columns = [
    ...schema,
    ...columnsOf({ [CHANGE_TYPE]: TEXT, [COMMIT_VERSION]: LONG, [COMMIT_TIMESTAMP]: MOMENT }),
  ];
  yield { columns, rows: [] };
  for await (const rows of feed(store, from, to)) yield { columns, rows };
}
