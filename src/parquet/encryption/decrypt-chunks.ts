// Decrypts some chunks of a file into a sparse plain one, since DuckDB cannot read Iceberg's encryption.
import type { FileMetaData } from "hyparquet";
import { decoding } from "../../errors.js";
import { onDisk, withFile } from "../../storage/local.js";
import type { ByteRange } from "../../storage/storage.js";
import { ByteReader } from "../../util/bytes.js";
import { pageRangeOf } from "../chunk-extents.js";
import { FileOutput } from "../file-output.js";
import { PAGE } from "../format.js";
import { type LocalFile, partBatches } from "../part-batches.js";
import { fieldsOf, filler, i32, SHORTEST_FILLER_BYTES, struct } from "../thrift.js";
import type { DecryptedFooter } from "./decrypt-footer.js";
import {
  BLOOM_FILTER_MODULES,
  DATA_PAGE_MODULES,
  DICTIONARY_MODULES,
  type ModulePair,
  PADDING_FIELD,
} from "./modules.js";

/** The pages of a chunk, or its Bloom filter. */
interface EncryptedPart extends ByteRange {
  readonly field: string;
  readonly group: number;
  readonly ordinals: readonly [number, number];
  /** What it starts with. All that follows are data pages. */
  readonly first: ModulePair;
}

function partsOf({ row_groups: groups }: FileMetaData): EncryptedPart[] {
  const parts = groups.flatMap(({ columns, ordinal }, group) =>
    columns.flatMap(({ meta_data: data }, column): EncryptedPart[] => {
      const place = {
        field: data?.path_in_schema[0] ?? "",
        group,
        ordinals: [ordinal ?? group, column] as const,
      };
      const first = data?.dictionary_page_offset ? DICTIONARY_MODULES : DATA_PAGE_MODULES;
      const filter = {
        offset: Number(data?.bloom_filter_offset ?? 0),
        length: data?.bloom_filter_length ?? 0,
      };
      if (filter.offset > 0 && filter.length === 0) throw new Error("a Bloom filter lacks its length");
      return [
        { ...place, ...pageRangeOf(data), first },
        { ...place, ...filter, first: BLOOM_FILTER_MODULES },
      ];
    }),
  );
  return parts.filter(({ length }) => length > 0).sort((a, b) => a.offset - b.offset);
}

export class EncryptedChunks {
  readonly #footer: DecryptedFooter;
  readonly #parts: readonly EncryptedPart[];

  constructor(
    footer: DecryptedFooter,
    metadata: FileMetaData,
    private readonly footerStart: number,
  ) {
    this.#footer = footer;
    this.#parts = partsOf(metadata);
  }

  /** As that of a plain file. */
  get footer(): Buffer {
    return this.#footer.plain;
  }

  /** Writes the footer, and these top-level fields of some row groups or all. */
  async decrypt(
    file: LocalFile,
    path: string,
    { fields, rowGroups }: { fields: ReadonlySet<string>; rowGroups: readonly number[] | undefined },
    signal: AbortSignal | undefined,
  ): Promise<void> {
    const groups = rowGroups && new Set(rowGroups);
    const parts = this.#parts
      .filter(({ field, group }) => fields.has(field) && groups?.has(group) !== false)
      .map((part) => ({ ...part, file }));
    const write = async (output: FileOutput): Promise<void> => {
      for await (const batch of partBatches(parts, signal)) {
        for (const [part, bytes] of batch) {
          await output.seek(part.offset);
          for (const piece of decoding(file.name, () => this.#plainPieces(part, bytes))) output.add(piece);
        }
        await output.release();
      }
      await output.seek(this.footerStart);
      output.add(this.#footer.plain);
      await output.flush();
    };
    await onDisk("write", path, () => withFile(path, "wx", (handle) => write(new FileOutput(handle))));
  }

  /** As long as the stored bytes. */
  #plainPieces({ first, ordinals }: EncryptedPart, stored: Buffer): Uint8Array[] {
    const { cipher } = this.#footer;
    const pieces: Uint8Array[] = [];
    const reader = new ByteReader(stored);
    for (let kind = first, page = 0; reader.offset < stored.length; kind = DATA_PAGE_MODULES) {
      const start = reader.offset;
      const place = kind === DATA_PAGE_MODULES ? [...ordinals, page++] : ordinals;
      const fields = fieldsOf(cipher.decrypt(kind.header, place, reader));
      const body = cipher.decrypt(kind.body, place, reader);
      // A page's checksum is that of the ciphertext.
      const sizes =
        kind === BLOOM_FILTER_MODULES
          ? {}
          : { [PAGE.storedBytes]: i32(body.length), [PAGE.checksum]: undefined };
      const padded = (bytes: number): Uint8Array =>
        struct({ ...sizes, [PADDING_FIELD]: filler(SHORTEST_FILLER_BYTES + bytes) }, fields).bytes;
      pieces.push(padded(reader.offset - start - body.length - padded(0).length), body);
    }
    return pieces;
  }
}
