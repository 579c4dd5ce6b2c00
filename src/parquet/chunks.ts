// A local Parquet file as the pieces from which another can be put together: its column chunks, and its shape.
import type { ColumnChunk, ColumnMetaData, FileMetaData } from "hyparquet";
import { decoding } from "../errors.js";
import { pageRangeOf } from "./chunk-extents.js";
import { CHUNK, FILE, ROW_GROUP } from "./format.js";
import { type FileTail, readLocalTail } from "./parquet-metadata.js";
import type { FilePart, LocalFile } from "./part-batches.js";
import { fieldsOf, itemsOf, required, type ThriftFields, type ThriftValue } from "./thrift.js";

/** How many of the fields on the way to a leaf may be NULL or repeat, and how many repeat. */
export interface Levels {
  readonly definition: number;
  readonly repetition: number;
}

export interface LeafColumn extends Levels {
  /** In the footer's schema. */
  readonly place: number;
  readonly path: readonly string[];
}

/** A change to the pages of a chunk that DuckDB wrote, for what it cannot write itself. */
export interface Reshape {
  /** As written. */
  readonly levels: Levels;
  /** Makes the top-level field optional, or required. */
  readonly top?: "optional" | "required";
  readonly requiresLeaf?: boolean;
  /** Makes each value so many bytes, with no length before it. */
  readonly width?: number;
}

/** Its range is that of its pages. */
export interface Chunk extends FilePart {
  readonly entry: ColumnChunk;
  readonly metadata: ColumnMetaData;
  /** The same metadata, with all that we do not know of it. */
  readonly fields: ThriftFields;
  readonly reshape?: Reshape;
}

export interface ChunkGroup {
  readonly rows: number;
  /** One for each leaf. */
  readonly chunks: readonly Chunk[];
}

/** A footer without its row groups. */
export interface FileShape {
  readonly fields: ThriftFields;
  readonly elements: readonly ThriftValue[];
  readonly leaves: readonly LeafColumn[];
}

export interface ChunkedFile {
  readonly metadata: FileMetaData;
  readonly shape: FileShape;
  readonly groups: readonly ChunkGroup[];
}

export function leafKey(path: readonly string[]): string {
  return path.join("\0");
}

export function leafColumnsOf({ schema }: Pick<FileMetaData, "schema">): LeafColumn[] {
  const leaves: LeafColumn[] = [];
  let next = 1;
  const visitChildren = (count: number, parent: Omit<LeafColumn, "place">): void => {
    for (let left = count; left > 0 && next < schema.length; left--) {
      const place = next++;
      const { name = "", repetition_type: kind, num_children: children = 0 } = schema[place] ?? {};
      const own = {
        path: [...parent.path, name],
        definition: parent.definition + Number(kind === "OPTIONAL" || kind === "REPEATED"),
        repetition: parent.repetition + Number(kind === "REPEATED"),
      };
      if (children > 0) visitChildren(children, own);
      else leaves.push({ ...own, place });
    }
  };
  visitChildren(schema[0]?.num_children ?? 0, { path: [], definition: 0, repetition: 0 });
  return leaves;
}

export function chunkedFile(
  file: LocalFile,
  { metadata, footer }: Pick<FileTail, "metadata" | "footer">,
): ChunkedFile {
  const fields = fieldsOf(footer);
  const leaves = leafColumnsOf(metadata);
  const groups = itemsOf(required(fields, FILE.rowGroups)).map((group, index): ChunkGroup => {
    const { columns = [], num_rows: rows } = metadata.row_groups[index] ?? {};
    const chunks = itemsOf(required(fieldsOf(group.bytes), ROW_GROUP.chunks)).map((raw, leaf): Chunk => {
      const entry = columns[leaf];
      if (!entry?.meta_data || entry.file_path) throw new Error("a column chunk is not in it");
      const own = fieldsOf(required(fieldsOf(raw.bytes), CHUNK.metadata).bytes);
      return { file, ...pageRangeOf(entry.meta_data), entry, metadata: entry.meta_data, fields: own };
    });
    if (chunks.length !== leaves.length) throw new Error("a row group lacks some of its columns");
    return { rows: Number(rows), chunks };
  });
  return { metadata, shape: { fields, elements: itemsOf(required(fields, FILE.schema)), leaves }, groups };
}

/** `name` is what errors call the file. */
export async function openChunked(path: string, name = path): Promise<ChunkedFile> {
  const tail = await readLocalTail(path, name);
  return decoding(name, () => chunkedFile({ path, name, sizeBytes: tail.sizeBytes }, tail));
}
