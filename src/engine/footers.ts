import { parquetMetadata, parquetSchema } from "hyparquet/src/metadata.js";
import { damagedFile, decoding, missingFile, UnsupportedFeatureError, withReferrer } from "../errors.js";
import { readTableFile, type Storage } from "../storage/storage.js";
import { groupBy, sum } from "../table/collections.js";
import { asBuffer } from "../table/scalar.js";
import { allFields, isPrimitive, type Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import type { ScanFile } from "./scan.js";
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
  readonly firstRow: number;
  readonly rows: number;
}

export interface Footer {
  readonly recordCount: number;
  readonly rowGroups: readonly RowGroup[];
  /** See `ScanFile.storedFields`. */
  readonly storedFields: readonly StoredField[] | undefined;
  /** The compressed size of a column; undefined if the file does not hold it. */
  columnBytes(column: Field): number | undefined;
}

const FIRST_READ_BYTES = 32 * 1024;
/** The footer's length, and the magic number. */
const TRAILER_BYTES = 8;
/** Positions are 32 bits wide on their way into bitmaps. */
const MAX_ROWS = 2 ** 32;

async function footerBytes(storage: Storage, { location, sizeBytes }: FileFacts): Promise<Uint8Array> {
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
  return length > bytes.length && length <= size ? tail(size, length) : bytes;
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

function decodeFooter(bytes: Uint8Array, file: FileFacts, layout: ReadLayout): Footer {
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
    columnBytes(column) {
      const found = findStored(fields, column, layout.findColumnsBy !== "name");
      return found && sizes.get(found);
    },
  };
}

/** The file, with what its footer adds. Any file that we did not write must be scanned so. */
export function withFooter<File extends FileFacts>(
  file: File,
  { recordCount, storedFields }: Footer,
): File & Pick<Footer, "recordCount" | "storedFields"> {
  return { ...file, recordCount, storedFields };
}

/** Reads a data file's footer, and checks it against the table's metadata. */
export async function readFooter(storage: Storage, layout: ReadLayout, file: FileFacts): Promise<Footer> {
  try {
    const bytes = await footerBytes(storage, file);
    return decoding(file.location, () => decodeFooter(bytes, file, layout));
  } catch (error) {
    throw withReferrer(error, file.listedIn);
  }
}
