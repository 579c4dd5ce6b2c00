// Rows as CSV. NULL is an empty cell, and empty text is quoted, as lakemerge reads them.
import type { Row } from "../../api/types/values.js";
import { cellText } from "./values.js";

export const CSV_TEXTS = ["guarded", "exact", "spreadsheet"] as const;
export type CsvText = (typeof CSV_TEXTS)[number];

/** A signed number starts no formula. */
const FORMULA = /^\s*[=@＝＋－＠]|^\s*[+-](?![\d.,]*$)|^[\t\r]/;
/** A spreadsheet would take it for a number, a date, a truth value or an error. */
const CONVERTED = /^[\s'#(+\-.\d\p{Sc}]|^(true|false)$|^[a-z]{3,9}[\s./-]*\d/iu;

export class CsvPrinter {
  /** How many texts have got an apostrophe. */
  marked = 0;

  constructor(private readonly mode: CsvText) {}

  header(names: readonly string[]): string {
    // Excel takes a file without the mark for one in the system's code page.
    return `${this.mode === "spreadsheet" ? "\uFEFF" : ""}${names.map((name) => this.#cell(name, true)).join(",")}\n`;
  }

  /** `isText` tells a column of text from one of decimals or dates, which are strings too. */
  line(row: Row, columns: readonly { readonly name: string; readonly isText: boolean }[]): string {
    return `${columns.map(({ name, isText }) => (row[name] === null ? "" : this.#cell(cellText(row[name]), isText))).join(",")}\n`;
  }

  #cell(text: string, isText: boolean): string {
    const { mode } = this;
    const isMarked =
      isText && mode !== "exact" && (FORMULA.test(text) || (mode === "spreadsheet" && CONVERTED.test(text)));
    this.marked += Number(isMarked);
    const own = isMarked ? `'${text}` : text;
    // Where the separator is a semicolon, a spreadsheet would start a new cell after one.
    return /^$|^\s|\s$|[",;\t\r\n]/.test(own) ? `"${own.replaceAll('"', '""')}"` : own;
  }
}
