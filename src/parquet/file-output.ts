import type { FileHandle } from "node:fs/promises";
import { writeAt } from "../storage/object-cache.js";
import type { ByteRange } from "../storage/storage.js";
import { sum } from "../util/collections.js";

/** Less than this is copied and held, which is quicker than a call. */
const WRITTEN_FROM_BYTES = 2 ** 16;

/** Writes a local file from its start, many pieces with one call. */
export class FileOutput {
  /** Where the next piece goes. */
  offset = 0;
  #written = 0;
  #pieces: Uint8Array[] = [];

  constructor(private readonly file: FileHandle) {}

  /** The bytes must stay as they are until `release` or `flush` has ended. */
  add(...pieces: Uint8Array[]): ByteRange {
    const range = { offset: this.offset, length: sum(pieces, ({ length }) => length) };
    this.#pieces.push(...pieces);
    this.offset += range.length;
    return range;
  }

  /** What it passes over stays a hole. */
  async seek(offset: number): Promise<void> {
    if (offset === this.offset) return;
    if (this.#pieces.length > 0) await this.flush();
    this.offset = this.#written = offset;
  }

  async release(): Promise<void> {
    if (this.offset - this.#written >= WRITTEN_FROM_BYTES) await this.flush();
    else this.#pieces = [Buffer.concat(this.#pieces)];
  }

  async flush(): Promise<void> {
    const [pieces, start] = [this.#pieces, this.#written];
    [this.#pieces, this.#written] = [[], this.offset];
    const { bytesWritten } = await this.file.writev(pieces, start);
    // A disk that fills up takes a part, and reports it only on the next call.
    if (start + bytesWritten < this.#written)
      await writeAt(this.file, Buffer.concat(pieces).subarray(bytesWritten), start + bytesWritten);
  }
}
