// Rows on their way from PostgreSQL, in a temporary file of COPY's text format. So no transaction is too large, and
// DuckDB reads them without their becoming JavaScript values. Each line starts with a field that marks its kind.
import { randomUUID } from "node:crypto";
import { appendFileSync, rmSync } from "node:fs";
import path from "node:path";
import { messageOf, StorageError } from "../../errors.js";
import { type Tuple, UNCHANGED } from "./pgoutput.js";

/** An insert, an update, a delete, or the new row of a change of key, which follows the delete of the old one. */
export type RowKind = "i" | "u" | "d" | "m";

const FIRST_BUFFER_BYTES = 2 ** 12;
const BUFFER_BYTES = 2 ** 17;
const [TAB, NEWLINE, BACKSLASH, CAPITAL_N] = [9, 10, 92, 78];
/** By byte: the letter that stands for it after a backslash, or else 0. */
const ESCAPES = new Uint8Array(256);
for (const [character, letter] of Object.entries({ "\t": "t", "\n": "n", "\r": "r", "\\": "\\" }))
  ESCAPES[character.charCodeAt(0)] = letter.charCodeAt(0);

export class Spool {
  readonly path: string;
  rows = 0;
  longestLine = 0;
  hasDeletes = false;
  /** Whether a change of key lacks a value, which only the old key's row has. */
  movesUnchanged = false;
  /** The places of the columns that some row lacks. Such a row lists them after its kind, as in `u,2,5,`. */
  readonly unchanged = new Set<number>();
  #buffer = Buffer.alloc(0);
  #length = 0;

  constructor(folder: string) {
    this.path = path.join(folder, `${randomUUID()}.tsv`);
  }

  /** A row as COPY gives it. */
  addLine(line: Buffer): void {
    const start = this.#reserve(line.length + 2);
    const buffer = this.#buffer;
    buffer[start] = "i".charCodeAt(0);
    buffer[start + 1] = TAB;
    buffer.set(line, start + 2);
    this.#endLine(start + 2 + line.length);
  }

  addTuple(kind: RowKind, message: Buffer, tuple: Tuple): void {
    const { count, starts, ends } = tuple;
    let at = this.#reserve(2 * message.length + 8 * count);
    const buffer = this.#buffer;
    buffer[at++] = kind.charCodeAt(0);
    if (kind === "d") this.hasDeletes = true;
    else if (tuple.hasUnchanged) at += buffer.write(this.#noteUnchanged(kind, tuple), at);
    for (let place = 0; place < count; place++) {
      buffer[at++] = TAB;
      const start = starts[place] as number;
      if (start < 0) {
        buffer[at++] = BACKSLASH;
        buffer[at++] = CAPITAL_N;
      }
      for (let from = start, end = ends[place] as number; from < end; from++) {
        const byte = message[from] as number;
        const letter = ESCAPES[byte] as number;
        if (letter !== 0) buffer[at++] = BACKSLASH;
        buffer[at++] = letter || byte;
      }
    }
    buffer[at++] = NEWLINE;
    this.#endLine(at);
  }

  /** Before the file is read. */
  finish(): void {
    this.#flush();
    this.#buffer = Buffer.alloc(0);
  }

  remove(): void {
    rmSync(this.path, { force: true });
  }

  #noteUnchanged(kind: RowKind, { starts, count }: Tuple): string {
    const places = [...starts.subarray(0, count).keys()].filter((place) => starts[place] === UNCHANGED);
    for (const place of places) this.unchanged.add(place);
    this.movesUnchanged ||= kind === "m";
    return `,${places.join()},`;
  }

  /** Most of a job's tables get few rows, so the buffer starts small. */
  #reserve(bytes: number): number {
    const { length } = this.#buffer;
    if (this.#length + bytes <= length) return this.#length;
    this.#flush();
    const wanted = Math.max(bytes, FIRST_BUFFER_BYTES, Math.min(4 * length, BUFFER_BYTES));
    if (wanted !== length) this.#buffer = Buffer.allocUnsafeSlow(wanted);
    return 0;
  }

  #endLine(end: number): void {
    this.longestLine = Math.max(this.longestLine, end - this.#length);
    this.#length = end;
    this.rows++;
  }

  /** It blocks, which is what holds the server back while the disk is slower. */
  #flush(): void {
    try {
      if (this.#length > 0) appendFileSync(this.path, this.#buffer.subarray(0, this.#length));
      this.#length = 0;
    } catch (cause) {
      const code = (cause as NodeJS.ErrnoException).code === "ENOSPC" ? "NO_SPACE" : "IO";
      throw new StorageError(
        code,
        `Cannot hold the source's rows in tempDir (--temp-dir): ${messageOf(cause)}`,
        { cause },
      );
    }
  }
}
