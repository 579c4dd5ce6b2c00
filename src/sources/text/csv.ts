import { quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { TEXT } from "../../duckdb/types.js";
import { present } from "../../errors.js";
import { foldName } from "../../table/schema.js";
import { type ColumnRules, commonColumns } from "../common-columns.js";
import { HeldSource } from "../held.js";
import { type ReadOptions, unreadable } from "../read-options.js";
import { copied, type SourceFile, writeTemporary } from "../source-file.js";
import { checkColumnNames, spellingOf, type StagedSource } from "../staged.js";
import { checkFirstRow, type KnownNames } from "./csv-header.js";
import { sample } from "./csv-layout.js";
import { type QuotedLayout, quotedLayoutOf } from "./csv-quoting.js";
import { type CsvRecord, recordsOf } from "./csv-records.js";
import { faultOf, isRow } from "./csv-rows.js";
import { countLineEnds } from "./encoding.js";
import { type FileRead, readFiles } from "./file-reads.js";
import { isCleanUtf8, type TextFile } from "./text-file.js";

const SETTINGS = `auto_detect = false, strict_mode = true, hive_partitioning = false, compression = 'uncompressed'`;
/** DuckDB's limit. */
const MAX_DELIMITER_BYTES = 4;
/** DuckDB takes tens of kilobytes for each column that it reads, used or not. */
const WIDE_COLUMNS = 2000;

interface CsvFile extends QuotedLayout, Pick<SourceFile, "tally"> {
  /** For each of its cells, the source's column. */
  readonly places: readonly number[];
  readonly hasBreakInFirstRecord: boolean;
}

function readSql(paths: string, places: readonly number[], quote: string, settings: string): string {
  const columns = places.map((place) => `c${place}: 'VARCHAR'`).join(", ");
  const quoting = `quote = ${quoteText(quote)}, escape = ${quoteText(quote)}`;
  return `SELECT * FROM read_csv(${paths}, ${SETTINGS}, ${quoting}, ${settings}, columns = {${columns}})`;
}

/** `isRow` in SQL. Most rows are settled by their first character. */
function isRowSql({ places }: CsvFile, nullText: string): string {
  const cells = places.map((place) => (nullText === "" ? `c${place}` : `coalesce(c${place}, 'null')`));
  const isEmptyText = places.length === 1 ? "c0 = ''" : "false";
  return `CASE WHEN c0 >= '!' OR ${isEmptyText} THEN true ELSE trim(concat(${cells.join(", ")}), ' \t') <> '' END`;
}

function inPlace(csv: CsvFile, nullTexts: readonly string[], width: number): FileRead | undefined {
  const { file, delimiter, quote, header, places, hasQuotedNulls } = csv;
  const [nullText, anotherNull] = nullTexts;
  const isPlain =
    isCleanUtf8(file) &&
    places.length === width &&
    csv.skipLines === 0 &&
    csv.escape === "" &&
    !csv.isSpaced &&
    Buffer.byteLength(delimiter) <= MAX_DELIMITER_BYTES;
  // DuckDB takes the file's first line break for its line end, and an empty line for a lone NULL.
  const misleads = csv.hasBreakInFirstRecord || (places.length === 1 && (nullText !== "" || hasQuotedNulls));
  if (!isPlain || misleads || nullText === undefined || anotherNull !== undefined) return undefined;
  const settings = `header = ${header !== undefined}, delim = ${quoteText(delimiter)}, nullstr = ${quoteText(nullText)},
    allow_quoted_nulls = ${hasQuotedNulls}`;
  return {
    path: file.path,
    query: (paths) => `${readSql(paths, places, quote, settings)} WHERE ${isRowSql(csv, nullText)}`,
  };
}

function checkRecord(record: CsvRecord, layout: QuotedLayout): void {
  const fault = faultOf(record, layout);
  if (fault !== undefined) throw unreadable(layout.file.name, fault);
}

/** Of the source's columns at the places `used`. */
async function* cleanText(
  csv: CsvFile,
  nullTexts: readonly string[],
  used: readonly number[],
): AsyncGenerator<string> {
  const cellOf = new Map(csv.places.map((place, at) => [place, at]));
  const cellPlaces = used.map((place) => cellOf.get(place));
  const cleanLine = (record: CsvRecord): string => {
    checkRecord(record, csv);
    let quoted: Set<number> | undefined;
    const cells = cellPlaces.map((at) => {
      if (at === undefined) return "";
      const cell = present(record.cells[at]);
      if (
        nullTexts.includes(cell) &&
        ((cell === "" && csv.hasQuotedNulls) || !(quoted ??= new Set(record.quoted)).has(at))
      )
        return "";
      return cell === "" || /[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
    });
    return `${cells.join()}\n`;
  };
  yield `${used.join()}\n`;
  for await (const records of recordsOf(csv.file, csv))
    yield records
      .filter((record) => isRow(record, csv))
      .map(cleanLine)
      .join("");
}

async function fromCopy(
  session: Session,
  csv: CsvFile,
  nullTexts: readonly string[],
  used: readonly number[],
): Promise<FileRead> {
  const path = await writeTemporary(session, cleanText(csv, nullTexts, used));
  const settings = "header = true, delim = ',', allow_quoted_nulls = false";
  return { path, query: (paths) => readSql(paths, [...used.keys()], '"', settings) };
}

/** Reads the files again, so that a source without faults pays nothing for its line numbers. */
async function locate(
  files: readonly CsvFile[],
  row: number,
  column: number | undefined,
): Promise<string | undefined> {
  let remaining = row;
  for (const csv of files) {
    for await (const records of recordsOf(csv.file, csv)) {
      const rows = records.filter((record) => isRow(record, csv));
      const found = rows[remaining];
      remaining -= rows.length;
      if (!found) continue;
      const before = found.cells.slice(0, column === undefined ? 0 : Math.max(csv.places.indexOf(column), 0));
      return `line ${found.line + countLineEnds(before.join())} of ${csv.file.name}`;
    }
  }
  return undefined;
}

/** Its header is checked, and then it keeps no more of its text, since a glob's heads could fill the memory. */
async function settled(session: Session, layout: QuotedLayout): Promise<Omit<CsvFile, "places">> {
  const { file, header, names } = layout;
  if (header) checkRecord(header, layout);
  const hasBreakInFirstRecord = /[\r\n]/.test(sample(file, layout, 1)[0]?.cells.join() ?? "");
  // A wide file is read when its columns are asked for, perhaps twice, and must not change meanwhile.
  const { path } = names.length > WIDE_COLUMNS ? await copied(session, file) : file;
  return { ...layout, hasBreakInFirstRecord, tally: file.tally, file: { ...file, path, head: "" } };
}

/** Names that one file has shown to be a header are one in the next. */
function checkLaterHeader(layout: QuotedLayout, first: QuotedLayout): void {
  const known = new Set(first.names.map(foldName));
  if (layout.header && !layout.names.some((name) => known.has(foldName(name))))
    throw unreadable(
      layout.file.name,
      `its first row has none of the columns of ${first.file.name}. If it is no part of the export, name the parts with a glob. If only the first part has a header, join them into one file`,
    );
  checkFirstRow(layout, { tableColumns: first.names });
}

export async function stageCsv(
  session: Session,
  texts: AsyncIterable<TextFile>,
  options: ReadOptions,
  label: string,
  knownNames: KnownNames & ColumnRules,
): Promise<HeldSource> {
  const layouts: Omit<CsvFile, "places">[] = [];
  for await (const text of texts) {
    const layout = await quotedLayoutOf(text, options);
    if (!layout) continue;
    const [first] = layouts;
    if (options.header !== true) {
      if (first) checkLaterHeader(layout, first);
      else checkFirstRow(layout, knownNames);
    }
    if (layout.names.join() !== first?.names.join()) checkColumnNames(layout.names, label);
    layouts.push(await settled(session, layout));
  }
  if (layouts.length === 0) return HeldSource.empty(session, { label });
  const names = commonColumns(
    layouts.map((layout) => ({ name: layout.file.name, columns: layout.names })),
    knownNames,
  );
  // Files may order their columns differently.
  const placeOf = new Map(names.map((name, place) => [foldName(name), place]));
  const files = layouts.map((layout): CsvFile => ({
    ...layout,
    places: layout.names.map((name) => present(placeOf.get(foldName(name)))),
  }));
  // One part of an export may show how all of them write NULL.
  const shared = files.find(({ nullTexts }) => nullTexts)?.nullTexts ?? [""];
  const held = new HeldSource(session, names, { label }, async (used, usedNames): Promise<StagedSource> => ({
    table: await readFiles(
      session,
      files,
      (csv) => (used.length < names.length ? undefined : inPlace(csv, csv.nullTexts ?? shared, names.length)),
      (csv) => fromCopy(session, csv, csv.nullTexts ?? shared, used),
    ),
    label,
    columns: usedNames.map((name) => ({ name, type: TEXT, guess: "any" })),
    emptyIsNull: true,
    spelling: spellingOf(options, files),
    locate: (row, column) => locate(files, row, column === undefined ? undefined : used[column]),
  }));
  if (names.length <= WIDE_COLUMNS) await held.stage();
  return held;
}
