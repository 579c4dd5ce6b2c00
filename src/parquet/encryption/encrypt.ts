// Writes a file again as Iceberg encrypts one: AES_GCM_V1, one key for all, the footer encrypted, the AAD prefix not stored.
import { randomBytes } from "node:crypto";
import { present } from "../../errors.js";
import { onDisk, withFile } from "../../storage/local.js";
import type { ByteRange } from "../../storage/storage.js";
import type { FileKey } from "../../table/file-key.js";
import { ByteReader } from "../../util/bytes.js";
import { sum } from "../../util/collections.js";
import { type Chunk, type ChunkedFile, openChunked } from "../chunks.js";
import { FileOutput } from "../file-output.js";
import { asFooter } from "../footer-patch.js";
import {
  AES_GCM,
  AES_GCM_V1,
  CHUNK,
  COLUMN,
  ENCRYPTED_MAGIC,
  FILE,
  FILE_CRYPTO,
  PAGE,
  ROW_GROUP,
  WITH_FOOTER_KEY,
} from "../format.js";
import { pagesOf, valueCountOf } from "../pages.js";
import { partBatches } from "../part-batches.js";
import { binary, i16, i32, i64, list, readFields, struct, type ThriftValue, TRUE_FIELD } from "../thrift.js";
import {
  BLOOM_FILTER_MODULES,
  DATA_PAGE_MODULES,
  DICTIONARY_MODULES,
  FOOTER_MODULE,
  MODULE_OVERHEAD_BYTES,
  ModuleCipher,
  PADDING_FIELD,
} from "./modules.js";

const FILE_UNIQUE_BYTES = 8;

interface MovedChunk extends Chunk {
  readonly ordinals: readonly [number, number];
  pages?: ByteRange & { readonly firstDataPage: number };
  bloomFilter?: ByteRange;
}

function addPages(
  output: FileOutput,
  cipher: ModuleCipher,
  { ordinals }: MovedChunk,
  bytes: Buffer,
): MovedChunk["pages"] {
  const { offset } = output;
  let [firstDataPage, dataPages] = [offset, 0];
  for (const page of pagesOf(bytes)) {
    const isData = valueCountOf(page) !== undefined;
    const [kind, place] = isData
      ? [DATA_PAGE_MODULES, [...ordinals, dataPages++]]
      : [DICTIONARY_MODULES, ordinals];
    // The tag does a checksum's work.
    const changes = {
      [PAGE.storedBytes]: i32(page.body.length + MODULE_OVERHEAD_BYTES),
      [PAGE.checksum]: undefined,
      [PADDING_FIELD]: undefined,
    };
    output.add(...cipher.encrypt(kind.header, place, struct(changes, page.header).bytes));
    output.add(...cipher.encrypt(kind.body, place, page.body));
    if (!isData) firstDataPage = output.offset;
  }
  return { offset, length: output.offset - offset, firstDataPage };
}

function addBloomFilter(
  output: FileOutput,
  cipher: ModuleCipher,
  { ordinals }: MovedChunk,
  bytes: Buffer,
): ByteRange {
  const reader = new ByteReader(bytes);
  const header = struct({ [PADDING_FIELD]: undefined }, readFields(reader));
  return output.add(
    ...cipher.encrypt(BLOOM_FILTER_MODULES.header, ordinals, header.bytes),
    ...cipher.encrypt(BLOOM_FILTER_MODULES.body, ordinals, bytes.subarray(reader.offset)),
  );
}

function chunkEntry({ fields, pages, bloomFilter }: MovedChunk): ThriftValue {
  const { offset, length, firstDataPage } = present(pages);
  const moved = {
    [COLUMN.storedBytes]: i64(length),
    [COLUMN.dataPage]: i64(firstDataPage),
    [COLUMN.dictionaryPage]: firstDataPage > offset ? i64(offset) : undefined,
    [COLUMN.bloomFilter]: bloomFilter && i64(bloomFilter.offset),
    [COLUMN.bloomFilterBytes]: bloomFilter && i32(bloomFilter.length),
  };
  return struct({
    [CHUNK.offset]: i64(0),
    [CHUNK.metadata]: struct(moved, fields),
    [CHUNK.cryptoMetadata]: struct({ [WITH_FOOTER_KEY]: struct({}) }),
  });
}

function metadataOf({ shape, groups }: ChunkedFile, moved: readonly (readonly MovedChunk[])[]): ThriftValue {
  const entries = moved.map((chunks, index) =>
    struct({
      [ROW_GROUP.chunks]: list(chunks.map(chunkEntry)),
      [ROW_GROUP.plainBytes]: i64(sum(chunks, ({ metadata }) => Number(metadata.total_uncompressed_size))),
      [ROW_GROUP.rows]: i64(present(groups[index]).rows),
      [ROW_GROUP.offset]: i64(present(chunks[0]?.pages).offset),
      [ROW_GROUP.storedBytes]: i64(sum(chunks, ({ pages }) => present(pages).length)),
      [ROW_GROUP.ordinal]: i16(index),
    }),
  );
  return struct({ [FILE.rowGroups]: list(entries) }, shape.fields);
}

/** `from` is a local file that `assemble` wrote. Returns the new file's size. */
export async function encryptFile(
  from: string,
  to: string,
  key: FileKey,
  signal?: AbortSignal,
): Promise<number> {
  const file = await openChunked(from);
  const fileUnique = randomBytes(FILE_UNIQUE_BYTES);
  const cipher = new ModuleCipher(key, fileUnique);
  const groups = file.groups.map(({ chunks }, group) =>
    chunks.map((chunk, column): MovedChunk => ({ ...chunk, ordinals: [group, column] })),
  );
  const filters = groups.flat().flatMap((chunk) => {
    const { bloom_filter_offset: offset, bloom_filter_length: length } = chunk.metadata;
    return offset && length ? [{ chunk, file: chunk.file, offset: Number(offset), length }] : [];
  });
  const write = async (output: FileOutput): Promise<number> => {
    output.add(ENCRYPTED_MAGIC);
    for await (const batch of partBatches(groups.flat(), signal)) {
      for (const [chunk, bytes] of batch) chunk.pages = addPages(output, cipher, chunk, bytes);
      await output.release();
    }
    for await (const batch of partBatches(filters, signal)) {
      for (const [{ chunk }, bytes] of batch)
        chunk.bloomFilter = addBloomFilter(output, cipher, chunk, bytes);
      await output.release();
    }
    const gcm = struct({
      [AES_GCM.aadFileUnique]: binary(fileUnique),
      [AES_GCM.supplyAadPrefix]: TRUE_FIELD,
    });
    const bytes = Buffer.concat([
      struct({ [FILE_CRYPTO.algorithm]: struct({ [AES_GCM_V1]: gcm }) }).bytes,
      ...cipher.encrypt(FOOTER_MODULE, [], metadataOf(file, groups).bytes),
    ]);
    output.add(asFooter({ bytes }, ENCRYPTED_MAGIC));
    await output.flush();
    return output.offset;
  };
  return onDisk("write", to, () => withFile(to, "wx", (handle) => write(new FileOutput(handle))));
}
