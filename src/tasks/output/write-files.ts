import { rename } from "node:fs/promises";
import path from "node:path";
import { helperName, quoteName, quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { invariant, present } from "../../errors.js";
import { addIndexes } from "../../key-index/embedded/add-indexes.js";
import type { IndexedColumns } from "../../key-index/embedded/index-writer.js";
import { assemble, type AssembledFile } from "../../parquet/assemble.js";
import { openChunked } from "../../parquet/chunks.js";
import { withTableTypes } from "../../parquet/table-types.js";
import { type OriginFile, type TextKey, textKeys } from "../../scan/partition-texts.js";
import { leafSql } from "../../scan/scan.js";
import { parsePartitionKey, partitionKeySql } from "../../scan/transforms.js";
import { onDisk } from "../../storage/local.js";
import type { OwnedFiles } from "../../storage/owned-files.js";
import type { ColumnMetrics, NewFile } from "../../table/files.js";
import type { PartitionField } from "../../table/partitioning.js";
import { parseScalar, type Scalar } from "../../table/scalar.js";
import { type Field, isFloating, type Leaf, leavesOf } from "../../table/schema.js";
import type { WriteLayout } from "../../table/snapshot.js";
import { mapConcurrently } from "../../util/collections.js";
import { copyOptions, physicalLeafSql, storedColumns, storedSql } from "./copy-statement.js";
import { type TakenFile, takingFinishedFiles } from "./finished-files.js";
import { sortKeysSql } from "./ordering.js";
import { type PublishedFile, withOutputFolder } from "./output-folder.js";

const MIN_ROW_GROUP_BYTES = 4 * 2 ** 20;
const USUAL_ROW_GROUP_BYTES = 120 * 2 ** 20;
const SEALED_AT_ONCE = 4;

interface WrittenFile {
  filename: string;
  count: bigint;
  file_size_bytes: bigint;
  column_statistics: Map<string, Map<string, string>>;
  partition_keys: Map<string, string | null> | null;
}

interface FinishedFile {
  readonly assembled: AssembledFile;
  readonly published: PublishedFile;
}

function metricsOf(leaf: Leaf, written: WrittenFile, file: AssembledFile): ColumnMetrics {
  const statistics = written.column_statistics.get(
    leaf.path.map((field) => quoteName(field.physicalName)).join("."),
  );
  const count = (name: string): number | undefined =>
    statistics?.has(name) ? Number(statistics.get(name)) : undefined;
  const bound = (name: string, zero: number): Scalar | undefined => {
    const text = statistics?.get(name);
    const value = text === undefined ? undefined : parseScalar(leaf.type, text);
    // DuckDB does not tell the zeros apart, but readers of the bounds do.
    return value === 0 ? zero : Number.isNaN(value) ? undefined : value;
  };
  return {
    sizeBytes: file.leafBytes(leaf.path.map(({ physicalName }) => physicalName)),
    nullCount: count("null_count"),
    nanCount: isFloating(leaf.type) ? count("nan_count") : undefined,
    lower: bound("min", -0),
    upper: bound("max", 0),
  };
}

export interface FileWrite {
  readonly layout: WriteLayout;
  /** It has the table's columns and the hidden ones, by name. */
  readonly query: string;
  /** Stored beside the table's columns. */
  readonly hidden: readonly Field[];
  /** Unique to this write. */
  readonly namePrefix: string;
  /** The value of `$1` in the query. */
  readonly parameter?: string;
  /** The files that the query's `ORIGIN_FILE` refers to. */
  readonly origins?: readonly OriginFile[];
}

/** Undefined for a table without a key index. */
export function indexedColumns(
  { indexKey: key }: WriteLayout,
  hidden: readonly Field[],
): IndexedColumns | undefined {
  return key.length > 0 ? { key, rowId: hidden.find(({ inherits }) => inherits === "rowId") } : undefined;
}

/** Gives a file that DuckDB wrote its checksums, and the table's types. */
async function sealFile(
  file: string,
  columns: readonly Field[],
  signal?: AbortSignal,
): Promise<AssembledFile> {
  const draft = `${file}.sealed`;
  const sealed = await assemble(draft, withTableTypes(await openChunked(file), columns), signal);
  await onDisk("write", file, () => rename(draft, file));
  return sealed;
}

function partitionKeyName(index: number): string {
  return helperName(`partition${index}`);
}

/** `placing` has the options that say how rows are spread over files, and `name` is that of a lone file. */
async function copyToFiles(
  session: Session,
  owned: OwnedFiles,
  { layout, query, hidden, parameter }: FileWrite,
  target: {
    partitioning: readonly PartitionField[];
    textKeys?: readonly TextKey[];
    placing: readonly string[];
    name?: string;
    rowGroupLimit?: number;
  },
): Promise<NewFile[]> {
  const stored = storedColumns(layout, hidden);
  const keys = target.partitioning.map((field, index) => ({ field, name: partitionKeyName(index) }));
  const spellings = target.textKeys ?? [];
  const columns = [
    ...stored.map((column) => storedSql(`new_rows.${quoteName(column.name)}`, column)),
    ...keys.map(({ field, name }) => `${partitionKeySql(field, leafSql(field.source))} AS ${name}`),
    ...spellings.map(({ name }) => name),
  ];
  const options = [
    ...copyOptions(layout, stored, { limitBytes: target.rowGroupLimit }),
    "RETURN_STATS",
    ...target.placing,
  ];
  const leaves = leavesOf(stored);
  const indexed = indexedColumns(layout, hidden);
  return withOutputFolder(session, owned, layout, async (folder) => {
    const destination = quoteText(path.join(folder.path, target.name ?? ""));
    const copy = (): Promise<WrittenFile[]> =>
      session.rows<WrittenFile>(
        `COPY (SELECT ${columns.join(", ")} FROM (${query}) new_rows ${spellings.map(({ join }) => join).join(" ")}) TO ${destination} (${options.join(", ")})`,
        ...(parameter === undefined ? [] : [parameter]),
      );
    const publish = async (on: Session, paths: readonly string[]): Promise<FinishedFile[]> => {
      const sealed = await mapConcurrently(
        paths,
        (file) => sealFile(file, stored, session.signal),
        SEALED_AT_ONCE,
      );
      const sizes = indexed ? await addIndexes(on, paths, indexed) : sealed.map(({ sizeBytes }) => sizeBytes);
      return mapConcurrently([...paths.entries()], async ([place, file]) => ({
        assembled: present(sealed[place]),
        published: await folder.publish(path.basename(file), present(sizes[place])),
      }));
    };
    // This session is still writing the later files.
    const publishEarly = async (file: string): Promise<FinishedFile> => {
      const sibling = await session.openSibling(session.signal);
      return present((await publish(sibling, [file]).finally(() => sibling.close()))[0]);
    };
    const { result: all, taken } =
      target.name === undefined && owned.storage.remoteFor?.(layout.folder)
        ? await takingFinishedFiles(folder.path, copy, publishEarly)
        : { result: await copy(), taken: new Map<string, TakenFile<FinishedFile>>() };
    const written = all.filter((file) => file.count > 0n);
    const late = written.filter(({ filename }) => !taken.has(path.basename(filename)));
    const finished = await publish(
      session,
      late.map(({ filename }) => filename),
    );
    const lateFiles = new Map(late.map((file, place) => [file, finished[place]]));
    return written.map((file): NewFile => {
      const early = taken.get(path.basename(file.filename));
      invariant(
        !early || early.sizeBytes === Number(file.file_size_bytes),
        "a file that was sent early was whole",
      );
      const { assembled, published } = present(early?.outcome ?? lateFiles.get(file));
      return {
        ...published,
        recordCount: Number(file.count),
        partition: keys.map(({ field, name }) =>
          parsePartitionKey(field, file.partition_keys?.get(name) ?? null),
        ),
        ...(spellings.length > 0 && {
          partitionTexts: spellings.flatMap(
            ({ name, texts }) => texts[Number(file.partition_keys?.get(name) ?? NaN)] ?? [],
          ),
        }),
        metrics: new Map(leaves.map((leaf) => [leaf.field.id, metricsOf(leaf, file, assembled)])),
      };
    });
  });
}

/** Writes rows as Parquet files, apart by partition and rolled over at the target size. Only a sort order gives them one. */
export async function writeDataFiles(
  session: Session,
  owned: OwnedFiles,
  write: FileWrite,
): Promise<NewFile[]> {
  const { partitioning, targetFileSizeBytes, order } = write.layout;
  const sortKeys = order?.kind === "sort" ? sortKeysSql(order.fields, physicalLeafSql) : [];
  const spellings = textKeys(partitioning, write.origins ?? []);
  const keys = [
    ...partitioning.map((_, index) => partitionKeyName(index)),
    ...spellings.map(({ name }) => name),
  ];
  // Each thread holds a row group several times over while it encodes it, and cannot spill that.
  const rowGroupBytes = Math.max(MIN_ROW_GROUP_BYTES, Math.floor(session.memoryPerThread / 8));
  const placing = [
    `OVERWRITE_OR_IGNORE, FILE_SIZE_BYTES ${targetFileSizeBytes}, FILENAME_PATTERN '${write.namePrefix}-{i}'`,
    ...(keys.length > 0 ? [`PARTITION_BY (${keys.join(", ")}), HIVE_FILE_PATTERN false`] : []),
    ...(sortKeys.length > 0 ? [`ORDER BY (${sortKeys.join(", ")})`] : []),
    ...(keys.length + sortKeys.length === 0 ? ["WRITE_EMPTY_FILE false"] : []),
  ];
  const rowGroupLimit = rowGroupBytes < USUAL_ROW_GROUP_BYTES ? rowGroupBytes : undefined;
  const files = await copyToFiles(session, owned, write, {
    partitioning,
    textKeys: spellings,
    placing,
    rowGroupLimit,
  });
  return sortKeys.length > 0 ? files.map((file) => ({ ...file, isOrdered: true })) : files;
}

/** Writes rows as one file, or none if there are no rows. DuckDB keeps their order only so. */
export function writeFileInOrder(session: Session, owned: OwnedFiles, write: FileWrite): Promise<NewFile[]> {
  const target = { partitioning: [], placing: ["PRESERVE_ORDER true"], name: `${write.namePrefix}.parquet` };
  return copyToFiles(session, owned, write, target);
}
