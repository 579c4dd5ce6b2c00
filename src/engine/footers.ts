import type { SchemaElement, SchemaTree } from "hyparquet";
import { parquetMetadata, parquetSchema } from "hyparquet/src/metadata.js";
import { damagedFile, decoding, missingFile, UnsupportedFeatureError } from "../errors.js";
import { readTableFile, type Storage } from "../storage/storage.js";
import { groupBy, sum } from "../table/collections.js";
import { asBuffer } from "../table/scalar.js";
import { childrenOf, type Field, foldName } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import type { ScanFile } from "./scan.js";

export interface RowGroup {
  readonly firstRow: number;
  readonly rows: number;
}

export interface Footer {
  readonly recordCount: number;
  readonly rowGroups: readonly RowGroup[];
  /** The compressed size of a column; undefined if the file does not hold it. */
  columnBytes(column: Field): number | undefined;
}

const FIRST_READ_BYTES = 32 * 1024;
/** The footer's length, and the magic number. */
const TRAILER_BYTES = 8;
/** Positions are 32 bits wide on their way into bitmaps. */
const MAX_ROWS = 2 ** 32;

async function footerBytes(storage: Storage, { location, sizeBytes }: ScanFile): Promise<Uint8Array> {
  const tail = (size: number, length: number): Promise<Uint8Array> =>
    readTableFile(storage, location, { offset: Math.max(0, size - length), length: length + 1 });
  let size = sizeBytes;
  let bytes = await tail(size, FIRST_READ_BYTES);
  if (bytes.length !== Math.min(size, FIRST_READ_BYTES)) {
    // Some writers record a wrong size, which other readers forgive.
    size = (await storage.stat(location))?.sizeBytes ?? -1;
    if (size < 0) throw missingFile(location);
    bytes = await tail(size, FIRST_READ_BYTES);
  }
  const trailer = asBuffer(bytes).subarray(-TRAILER_BYTES);
  if (trailer.toString("latin1", 4) !== "PAR1")
    throw damagedFile(location, "it does not end as a Parquet file does");
  const length = trailer.readUInt32LE() + TRAILER_BYTES;
  return length > bytes.length && length <= size ? tail(size, length) : bytes;
}

/** Whether a repeated field is the middle level of a list or map, with the names that today's writers give it. */
function isStandardRepetition({ element, children }: SchemaTree, parent: SchemaElement): boolean {
  const kind = parent.logical_type?.type ?? parent.converted_type ?? "";
  if (kind.startsWith("MAP")) return children.map((child) => child.element.name).join() === "key,value";
  return kind === "LIST" && element.name === "list" && children.length === 1;
}

/** When DuckDB fits any other layout to a schema, it reads the elements as NULL, or fails beyond recovery. */
function hasLegacyLayout({ element, children }: SchemaTree): boolean {
  return children.some(
    (child) =>
      (child.element.repetition_type === "REPEATED" && !isStandardRepetition(child, element)) ||
      hasLegacyLayout(child),
  );
}

/** Whether finding the fields by name finds what their ids would. */
function namesAgreeWithIds({ children }: SchemaTree, fields: readonly Field[]): boolean {
  return children.every((child) => {
    const { name, field_id: id, repetition_type: repetition } = child.element;
    if (repetition === "REPEATED") {
      return fields.every(({ type }, index) => {
        const part = child.children[index];
        return part !== undefined && namesAgreeWithIds(part, childrenOf(type));
      });
    }
    const named = fields.find((field) => foldName(field.physicalName) === foldName(name));
    const isSame = named === fields.find((field) => field.id === id);
    return isSame && (!named || namesAgreeWithIds(child, childrenOf(named.type)));
  });
}

function decodeFooter(bytes: Uint8Array, file: ScanFile, { findColumnsBy, schema }: ReadLayout): Footer {
  const metadata = parquetMetadata(bytes, { geoparquet: false });
  let recordCount = 0;
  const rowGroups = metadata.row_groups.map((group) => {
    const firstRow = recordCount;
    recordCount += Number(group.num_rows);
    return { firstRow, rows: recordCount - firstRow };
  });
  if (recordCount !== (file.recordCount ?? recordCount)) {
    throw new Error(`it holds ${recordCount} rows, where ${String(file.recordCount)} are recorded`);
  }
  if (recordCount > MAX_ROWS)
    throw new UnsupportedFeatureError(`${file.location} has more than ${MAX_ROWS} rows`);
  const tree = parquetSchema(metadata);
  if (hasLegacyLayout(tree))
    throw new UnsupportedFeatureError(
      `${file.location} has lists or maps in one of Parquet's legacy layouts, which is not supported`,
    );
  const columns = tree.children.map(({ element }) => element);
  if (findColumnsBy === "id" && columns.every((column) => column.field_id === undefined)) {
    throw new UnsupportedFeatureError(`${file.location} has no field ids, and name mapping is not supported`);
  }
  if (findColumnsBy === "both" && !namesAgreeWithIds(tree, schema)) {
    throw new UnsupportedFeatureError(
      `The names in ${file.location} differ from its field ids, which is not supported with lists, maps or row tracking`,
    );
  }
  const chunks = groupBy(
    metadata.row_groups.flatMap((group) => group.columns),
    (chunk) => chunk.meta_data?.path_in_schema[0],
  );
  const sizes = new Map(
    columns.map(({ name, field_id }) => [
      findColumnsBy === "id" ? field_id : foldName(name),
      sum(chunks.get(name) ?? [], (chunk) => Number(chunk.meta_data?.total_compressed_size)),
    ]),
  );
  return {
    recordCount,
    rowGroups,
    columnBytes: (column) => sizes.get(findColumnsBy === "id" ? column.id : foldName(column.physicalName)),
  };
}

/** Reads a data file's footer, and checks it against the table's metadata. */
export async function readFooter(storage: Storage, layout: ReadLayout, file: ScanFile): Promise<Footer> {
  const bytes = await footerBytes(storage, file);
  return decoding(file.location, () => decodeFooter(bytes, file, layout));
}
