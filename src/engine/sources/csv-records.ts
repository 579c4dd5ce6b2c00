// Splits CSV as DuckDB does, but with any mix of line ends, and knowing each record's line.
import { countLineEnds } from "./encoding.js";
import { unreadable } from "./read-options.js";
import { type TextFile, textOf } from "./text-file.js";

const MAX_RECORD_CHARACTERS = 2_000_000;

export interface Dialect {
  readonly delimiter: string;
  /** Whether spaces after a separator are layout, and no part of the cell. */
  readonly isSpaced: boolean;
  /** Lines that are not parsed at all. */
  readonly skipLines: number;
}

export interface CsvRecord {
  readonly line: number;
  readonly cells: string[];
  /** The places of the cells that were in quotes. */
  readonly quoted: number[];
  hasBadQuote: boolean;
}

export function isBlank(cell: string | undefined = ""): boolean {
  return /^[ \t]*$/.test(cell);
}

function closingQuote(text: string, opening: number): number {
  let at = text.indexOf('"', opening + 1);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at;
}

export class CsvSplitter {
  line = 1;
  pending = "";
  readonly #cellEnd: RegExp;

  constructor(private readonly dialect: Dialect) {
    this.#cellEnd = new RegExp(`[\\r\\n]|${dialect.delimiter.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}|$`, "g");
  }

  /** The records that this piece completes. */
  *split(piece: string, isLast: boolean): Generator<CsvRecord> {
    const text = this.pending + piece;
    let start = 0;
    while (start < text.length) {
      const record = { line: this.line, cells: [], quoted: [], hasBadQuote: false };
      const isSkipped = this.line <= this.dialect.skipLines;
      const end = isSkipped
        ? start + text.slice(start).search(/[\r\n]|$/)
        : this.#readCells(text, start, record, isLast);
      // The next piece may begin with the LF of a CRLF.
      if (!isLast && end >= text.length - 1) break;
      this.line += 1 + (record.quoted.length > 0 ? countLineEnds(text.slice(start, end)) : 0);
      start = end + (text.startsWith("\r\n", end) ? 2 : 1);
      if (!isSkipped) yield record;
    }
    this.pending = text.slice(start);
  }

  /** Returns where the record ends. */
  #readCells(text: string, start: number, record: CsvRecord, isLast: boolean): number {
    const { delimiter, isSpaced } = this.dialect;
    for (let at = start; ; at += delimiter.length) {
      while (isSpaced && at > start && text[at] === " ") at++;
      const opening = text[at] === " " && delimiter !== " " ? at + 1 : at;
      const isQuoted = text[opening] === '"';
      const closing = isQuoted ? closingQuote(text, opening) : -1;
      if (isQuoted && closing < 0 && !isLast) return text.length;
      this.#cellEnd.lastIndex = closing < 0 ? at : closing;
      const end = this.#cellEnd.exec(text)?.index ?? text.length;
      if (isQuoted) record.hasBadQuote ||= closing < 0 || !isBlank(text.slice(closing + 1, end));
      if (closing >= 0) record.quoted.push(record.cells.length);
      record.cells.push(
        closing < 0 ? text.slice(at, end) : text.slice(opening + 1, closing).replaceAll('""', '"'),
      );
      if (!text.startsWith(delimiter, end)) return end;
      at = end;
    }
  }
}

/** Every record of the file, in batches. */
export async function* recordsOf(file: TextFile, dialect: Dialect): AsyncGenerator<CsvRecord[]> {
  const splitter = new CsvSplitter(dialect);
  for await (const piece of textOf(file)) {
    yield [...splitter.split(piece, false)];
    if (splitter.pending.length > MAX_RECORD_CHARACTERS)
      throw unreadable(
        file.name,
        `line ${splitter.line} is longer than 2 MB, or has a quote that is never closed`,
      );
  }
  yield [...splitter.split("", true)];
}
