import { decoding, UnsupportedFeatureError, withReferrer } from "../errors.js";
import type { ByteRange, RemoteObject, Storage } from "../storage/storage.js";
import type { FileKey } from "../table/file-key.js";
import type { Positions } from "../table/positions.js";
import type { Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { type ChunkExtent, ChunkExtents } from "./chunk-extents.js";
import { type ChunkMap, chunkMap } from "./chunk-map.js";
import { type Decoding, decodingOf, storedNamesOf } from "./decoding.js";
import { EncryptedChunks } from "./encryption/decrypt-chunks.js";
import { type IndexPointer, pointerIn } from "./index-pointer.js";
import { type FileTail, readTail } from "./parquet-metadata.js";
import { findStored } from "./stored-fields.js";
import { isTrustedWriter, mayHaveCategoricals } from "./writers.js";

/** What must be fetched of a remote file for DuckDB to read some of it. */
interface RemoteParts {
  readonly object: RemoteObject;
  rangesOf(columns: readonly Field[], rowGroups?: readonly { readonly index: number }[]): ByteRange[];
}

export interface FileFacts {
  readonly location: string;
  readonly key?: FileKey;
  readonly listedIn?: string;
  readonly sizeBytes: number;
  readonly recordCount: number | undefined;
}

export interface RowGroup {
  readonly index: number;
  readonly firstRow: number;
  readonly rows: number;
}

export interface Footer {
  readonly recordCount: number;
  readonly rowGroups: readonly RowGroup[];
  readonly decoding: Decoding;
  readonly keyIndex: IndexPointer | undefined;
  /** All of that index, if it is so small that it was read with the footer. */
  readonly indexBytes: Buffer | undefined;
  /** Undefined for a file on the local disk. */
  readonly remote: RemoteParts | undefined;
  readonly encrypted: EncryptedChunks | undefined;
  /** Whether DuckDB can read only the chunks that were downloaded or decrypted for it. */
  readonly needsFetch: boolean;
  /** As storage has it, which a table may record wrongly. */
  readonly sizeBytes: number;
  readonly hasTrustedWriter: boolean;
  /** Whether its dictionaries may hold values of rows that it never had. */
  readonly mayHaveCategoricals: boolean;
  /** By default of every field that the file has, and of every row group. */
  chunksOf(columns?: readonly Field[], rowGroups?: readonly { readonly index: number }[]): ChunkExtent[];
  /** The compressed size of a column; undefined if the file does not hold it. */
  columnBytes(column: Field): number | undefined;
}

/** Those that hold one of the positions. */
export function rowGroupsWith({ rowGroups }: Footer, positions: Positions): RowGroup[] {
  const sorted = positions.toArray();
  let next = 0;
  return rowGroups.filter(({ firstRow, rows }) => {
    const first = next;
    while ((sorted[next] ?? Infinity) < firstRow + rows) next++;
    return next > first;
  });
}

/** Positions are 32 bits wide on their way into bitmaps. */
const MAX_ROWS = 2 ** 32;

function remoteParts(chunks: ChunkMap, own: Decoding): RemoteParts {
  return {
    object: chunks.object,
    rangesOf: (columns, rowGroups) =>
      chunks.rangesOf(
        storedNamesOf(own, columns),
        rowGroups?.map(({ index }) => index),
      ),
  };
}

/** Apart from `decodeFooter`, so that its closures keep no metadata alive. */
function columnChunks(extents: ChunkExtents, own: Decoding): Pick<Footer, "chunksOf" | "columnBytes"> {
  return {
    chunksOf: (columns, rowGroups) => extents.of(columns && storedNamesOf(own, columns), rowGroups),
    columnBytes(column) {
      const found = findStored(own.fields, column, own.layout.findColumnsBy !== "name");
      return found && extents.bytesOf(found.name);
    },
  };
}

function decodeFooter(tail: FileTail, file: FileFacts, layout: ReadLayout, isRemote: boolean): Footer {
  const { metadata, footer, sizeBytes, decrypted } = tail;
  const { location } = file;
  let recordCount = 0;
  const rowGroups = metadata.row_groups.map((group, index) => {
    const firstRow = recordCount;
    recordCount += Number(group.num_rows);
    return { index, firstRow, rows: recordCount - firstRow };
  });
  if (recordCount !== (file.recordCount ?? recordCount)) {
    throw new Error(`it holds ${recordCount} rows, where ${String(file.recordCount)} are recorded`);
  }
  if (recordCount > MAX_ROWS) throw new UnsupportedFeatureError(`${location} has more than ${MAX_ROWS} rows`);
  const own = decodingOf(metadata, layout, location);
  const extents = new ChunkExtents(metadata);
  const footerStart = sizeBytes - footer.length;
  const keyIndex = decrypted ? undefined : pointerIn(metadata, footerStart);
  const dataEnd = keyIndex?.offset ?? footerStart;
  const hasIndex = keyIndex && sizeBytes - dataEnd <= tail.bytes.length;
  return {
    recordCount,
    rowGroups,
    decoding: own,
    keyIndex,
    indexBytes: hasIndex
      ? Buffer.copyBytesFrom(tail.bytes.subarray(dataEnd - sizeBytes, -footer.length))
      : undefined,
    remote: isRemote
      ? remoteParts(chunkMap({ location, sizeBytes }, footer, metadata, dataEnd), own)
      : undefined,
    encrypted: decrypted && new EncryptedChunks(decrypted, metadata, footerStart),
    needsFetch: isRemote || decrypted !== undefined,
    sizeBytes,
    hasTrustedWriter: isTrustedWriter(metadata),
    mayHaveCategoricals: mayHaveCategoricals(metadata),
    ...columnChunks(extents, own),
  };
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
