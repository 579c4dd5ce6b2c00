import { parquetMetadata, parquetSchema } from "hyparquet/src/metadata.js";
import { damagedFile, decoding, missingFile, UnsupportedFeatureError, withReferrer } from "../errors.js";
import { readTableFile, type Storage } from "../storage/storage.js";
import { groupBy, sum } from "../table/collections.js";
import { asBuffer } from "../table/scalar.js";
import { allFields, isPrimitive, type Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { type ChunkMap, chunkMap } from "./chunk-map.js";
import type { RemoteParts, ScanFile } from "./scan.js";
import {
  findStored,
  hasLegacyLayout,
  namesAgreeWithIds,
  storedField,
  type StoredField,
  structsShareFields,
  withMappedIds,
} from "./stored-fields.js";

type FileFacts = Pick<ScanFile, "location" | "listedIn" | "sizeBytes" | "recordCount">;

export interface RowGroup {
  readonly index: number;
  readonly firstRow: number;
  readonly rows: number;
}

export interface Footer {
  readonly recordCount: number;
  readonly rowGroups: readonly RowGroup[];
  /** See `ScanFile.storedFields`. */
  readonly storedFields: readonly StoredField[] | undefined;
  /** Undefined for a file on the local disk. */
  readonly remote: RemoteParts | undefined;
  /** The compressed size of a column; undefined if the file does not hold it. */
  columnBytes(column: Field): number | undefined;
}

const FIRST_READ_BYTES = 32 * 1024;
/** The footer's length, and the magic number. */
const TRAILER_BYTES = 8;
/** Positions are 32 bits wide on their way into bitmaps. */
const MAX_ROWS = 2 ** 32;

/** The end of a file, with at least its footer. */
interface Tail {
  readonly bytes: Uint8Array;
  readonly footerLength: number;
  /** Of the file, as storage has it. */
  readonly sizeBytes: number;
}

async function readTail(storage: Storage, { location, sizeBytes }: FileFacts): Promise<Tail> {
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
  if (trailer.toString("latin1", 4) === "PARE")
    throw new UnsupportedFeatureError(`Parquet encryption is not supported: ${location}`);
  if (trailer.toString("latin1", 4) !== "PAR1")
    throw damagedFile(location, "it does not end as a Parquet file does");
  const length = trailer.readUInt32LE() + TRAILER_BYTES;
  if (length > bytes.length && length <= size) bytes = await tail(size, length);
  return { bytes, footerLength: length, sizeBytes: size };
}

/** The file's fields with their ids, and whether `read_parquet` can fit them to the schema. */
function fieldsOf(
  given: readonly StoredField[],
  { location }: FileFacts,
  { findColumnsBy, schema, nameMapping }: ReadLayout,
): { fields: readonly StoredField[]; fits: boolean } {
  if (findColumnsBy !== "name" && given.every(({ id }) => id === undefined)) {
    if (nameMapping) return { fields: withMappedIds(given, nameMapping), fits: false };
    throw new UnsupportedFeatureError(`${location} has no field ids, and the table has no name mapping`);
  }
  const byId = findColumnsBy !== "name";
  const fits =
    !hasLegacyLayout(given) &&
    schema.every(
      (column) =>
        isPrimitive(column.type) || structsShareFields(findStored(given, column, byId), column, byId),
    ) &&
    (findColumnsBy !== "both" || namesAgreeWithIds(given, schema)) &&
    !allFields(schema).some(({ storedAs }) => storedAs === "variant");
  return { fields: given, fits };
}

function remoteParts(chunks: ChunkMap, fields: readonly StoredField[], byId: boolean): RemoteParts {
  // Change files have a column that is found by name, however the table's are.
  const storedName = (column: Field): string[] => {
    const found = findStored(fields, column, byId) ?? findStored(fields, column, false);
    return found ? [found.name] : [];
  };
  return {
    object: chunks.object,
    rangesOf: (columns, rowGroups) =>
      chunks.rangesOf(
        new Set(columns.flatMap(storedName)),
        rowGroups?.map(({ index }) => index),
      ),
  };
}

function decodeFooter(tail: Tail, file: FileFacts, layout: ReadLayout, isRemote: boolean): Footer {
  const { bytes, footerLength, sizeBytes } = tail;
  const metadata = parquetMetadata(bytes, { geoparquet: false });
  let recordCount = 0;
  const rowGroups = metadata.row_groups.map((group, index) => {
    const firstRow = recordCount;
    recordCount += Number(group.num_rows);
    return { index, firstRow, rows: recordCount - firstRow };
  });
  if (recordCount !== (file.recordCount ?? recordCount)) {
    throw new Error(`it holds ${recordCount} rows, where ${String(file.recordCount)} are recorded`);
  }
  if (recordCount > MAX_ROWS)
    throw new UnsupportedFeatureError(`${file.location} has more than ${MAX_ROWS} rows`);
  const { fields, fits } = fieldsOf(parquetSchema(metadata).children.map(storedField), file, layout);
  const hiding = fits ? undefined : fields.find(({ name }) => /^file_(index|row_number)$/i.test(name));
  if (hiding) {
    throw new UnsupportedFeatureError(
      `A column called "${hiding.name}" is not supported in ${file.location}, which has a name mapping, variants, legacy lists or a struct of dropped fields`,
    );
  }
  const chunks = groupBy(
    metadata.row_groups.flatMap((group) => group.columns),
    (chunk) => chunk.meta_data?.path_in_schema[0],
  );
  const sizes = new Map(
    fields.map((field) => [
      field,
      sum(chunks.get(field.name) ?? [], (chunk) => Number(chunk.meta_data?.total_compressed_size)),
    ]),
  );
  return {
    recordCount,
    rowGroups,
    storedFields: fits ? undefined : fields,
    remote: isRemote
      ? remoteParts(
          chunkMap({ location: file.location, sizeBytes }, bytes.subarray(-footerLength), metadata),
          fields,
          layout.findColumnsBy !== "name",
        )
      : undefined,
    columnBytes(column) {
      const found = findStored(fields, column, layout.findColumnsBy !== "name");
      return found && sizes.get(found);
    },
  };
}

/** The file, with what its footer adds. Any file that we did not write must be scanned so. */
export function withFooter<File extends FileFacts>(
  file: File,
  { recordCount, storedFields, remote }: Footer,
): File & Pick<Footer, "recordCount" | "storedFields" | "remote"> {
  return { ...file, recordCount, storedFields, remote };
}

/** Reads a data file's footer, and checks it against the table's metadata. */
export async function readFooter(storage: Storage, layout: ReadLayout, file: FileFacts): Promise<Footer> {
  try {
    const tail = await readTail(storage, file);
    const cache = storage.remoteFor?.(file.location)?.cache;
    const footer = decoding(file.location, () => decodeFooter(tail, file, layout, cache !== undefined));
    if (footer.remote) await cache?.keepTail(footer.remote.object, tail.bytes);
    return footer;
  } catch (error) {
    throw withReferrer(error, file.listedIn);
  }
}
