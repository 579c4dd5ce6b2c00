import path from "node:path";
import type { OwnedFiles } from "../storage/owned-files.js";
import { mapConcurrently } from "../table/collections.js";
import type { ColumnMetrics, NewFile } from "../table/files.js";
import { parseScalar, type Scalar } from "../table/scalar.js";
import {
  childrenOf,
  type DataType,
  type Field,
  isFloating,
  type Leaf,
  leavesOf,
  mapFields,
} from "../table/schema.js";
import type { WriteLayout } from "../table/snapshot.js";
import { helperName, quoteName, quoteText } from "./quote.js";
import { leafSql } from "./scan.js";
import type { Session } from "./session.js";
import { packStruct } from "./strict-cast.js";
import { parsePartitionKey, partitionKeySql } from "./transforms.js";
import { sqlType } from "./types.js";

/** The column of a query to be written that holds an updated row's id. */
export const ROW_ID = helperName("row_id");

interface WrittenFile {
  filename: string;
  count: bigint;
  file_size_bytes: bigint;
  column_statistics: Map<string, Map<string, string>>;
  partition_keys: Map<string, string | null> | null;
}

function physicalType(field: Field): DataType {
  const [renamed = field] = mapFields([field], (inner) => ({ ...inner, name: inner.physicalName }));
  return renamed.type;
}

/** Gives nested fields their physical names. A cast would not do, since it pairs fields by name. */
function physicalValue(value: string, field: Field, depth = 0): string {
  const { type } = field;
  if (sqlType(physicalType(field)) === sqlType(type)) return value;
  const item = helperName(`item${depth}`);
  const child = (inner: Field, sql: string): string => physicalValue(sql, inner, depth + 1);
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${child(type.element, item)})`;
  if (type.kind === "map") {
    const entry = `{key: ${child(type.key, `${item}.key`)}, value: ${child(type.value, `${item}.value`)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  const renamed = childrenOf(type).map((inner) => ({ ...inner, name: inner.physicalName }));
  const packed = packStruct(renamed, (inner, index) =>
    child(childrenOf(type)[index] ?? inner, `struct_extract_at(${value}, ${index + 1})`),
  );
  return `CASE WHEN ${value} IS NOT NULL THEN ${packed} END`;
}

function fieldIds(fields: readonly Field[]): string[] {
  return fields.map((field) => {
    const nested = fieldIds(childrenOf(field.type));
    const ids = nested.length === 0 ? field.id : `{__duckdb_field_id: ${field.id}, ${nested.join(", ")}}`;
    return `${quoteName(field.physicalName)}: ${ids}`;
  });
}

function metricsOf(leaf: Leaf, written: WrittenFile): ColumnMetrics {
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
    sizeBytes: count("column_size_bytes"),
    nullCount: count("null_count"),
    nanCount: isFloating(leaf.type) ? count("nan_count") : undefined,
    lower: bound("min", -0),
    upper: bound("max", 0),
  };
}

export interface FileWrite {
  readonly layout: WriteLayout;
  /** It has the table's columns by name, and `ROW_ID` if `keepsRowIds`. */
  readonly query: string;
  readonly keepsRowIds: boolean;
  /** Unique to this write. */
  readonly namePrefix: string;
}

/** Writes rows as Parquet files, apart by partition and rolled over at the target size. */
export async function writeDataFiles(
  session: Session,
  owned: OwnedFiles,
  write: FileWrite,
): Promise<NewFile[]> {
  const { layout } = write;
  const partitionSources = new Set(layout.partitioning.map((field) => field.source.field.id));
  const stored = layout.schema.filter(
    (column) => layout.storesPartitionColumns || !partitionSources.has(column.id),
  );
  const rowIds = write.keepsRowIds && layout.rowIdField ? [layout.rowIdField] : [];
  const keys = layout.partitioning.map((field, index) => ({ field, name: helperName(`partition${index}`) }));
  const columns = [
    ...stored.map(
      (column) =>
        `${physicalValue(`new_rows.${quoteName(column.name)}`, column)} AS ${quoteName(column.physicalName)}`,
    ),
    ...rowIds.map((field) => `${ROW_ID} AS ${quoteName(field.physicalName)}`),
    ...keys.map(({ field, name }) => `${partitionKeySql(field, leafSql(field.source))} AS ${name}`),
  ];
  const options = [
    "FORMAT parquet, PARQUET_VERSION v1, RETURN_STATS, OVERWRITE_OR_IGNORE",
    `COMPRESSION ${quoteText(layout.compression)}`,
    `FILE_SIZE_BYTES ${layout.targetFileSizeBytes}`,
    `FILENAME_PATTERN '${write.namePrefix}-{i}'`,
    keys.length > 0
      ? `PARTITION_BY (${keys.map((key) => key.name).join(", ")}), HIVE_FILE_PATTERN false`
      : "WRITE_EMPTY_FILE false",
    ...(layout.storesFieldIds ? [`FIELD_IDS {${fieldIds([...stored, ...rowIds]).join(", ")}}`] : []),
  ];
  const leaves = leavesOf([...stored, ...rowIds]);
  return owned.storage.withScratchFolder(layout.folder, async (scratch) => {
    const written = await session.rows<WrittenFile>(
      `COPY (SELECT ${columns.join(", ")} FROM (${write.query}) new_rows) TO ${quoteText(scratch)} (${options.join(", ")})`,
    );
    return mapConcurrently(
      written.filter((file) => file.count > 0n),
      async (file): Promise<NewFile> => {
        const location = `${layout.folder}/${path.basename(file.filename)}`;
        const sizeBytes = Number(file.file_size_bytes);
        await owned.publish(file.filename, location, sizeBytes);
        return {
          location,
          sizeBytes,
          recordCount: Number(file.count),
          partition: keys.map(({ field, name }) =>
            parsePartitionKey(field, file.partition_keys?.get(name) ?? null),
          ),
          metrics: new Map(leaves.map((leaf) => [leaf.field.id, metricsOf(leaf, file)])),
        };
      },
    );
  });
}
