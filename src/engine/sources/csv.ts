// DuckDB's sniffer takes a file with one bad line for another dialect. So the header is read here,
// and DuckDB is told the columns, which makes it report the line.
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { InvalidInputError, messageOf } from "../../errors.js";
import { foldName } from "../../table/schema.js";
import { quotePaths, quoteText } from "../quote.js";
import type { Session } from "../session.js";
import { TEXT } from "../types.js";
import { checkColumnNames, type StagedSource, stageNothing } from "./staged.js";

export interface CsvOptions {
  readonly delimiter?: string;
  readonly nullText?: string;
}

/** The first wins a tie: a name is likelier to hold a comma than a tab. */
const DELIMITERS = ["\t", ",", ";", "|"];
const HEADER_BYTES = 256 * 1024;
const QUOTED = /"[^"]*"/g;

function unreadable(file: string, reason: string): InvalidInputError {
  return new InvalidInputError("INVALID_SOURCE", `Cannot read ${file}: ${reason}`);
}

async function firstBytes(file: string): Promise<Buffer> {
  const raw = createReadStream(file);
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of /\.gz$/i.test(file) ? pipeline(raw, createGunzip(), () => undefined) : raw) {
    chunks.push(chunk as Buffer);
    if ((length += (chunk as Buffer).length) >= HEADER_BYTES) break;
  }
  return Buffer.concat(chunks);
}

/** The first line, or nothing if the file is blank. */
async function headerLine(file: string): Promise<string | undefined> {
  const bytes = await firstBytes(file).catch((error: unknown) => {
    throw unreadable(file, messageOf(error));
  });
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === "") return undefined;
  const end = text.replace(QUOTED, (quoted) => "_".repeat(quoted.length)).search(/[\r\n]/);
  if (end < 0 && bytes.length >= HEADER_BYTES)
    throw unreadable(file, `its header is longer than ${HEADER_BYTES} bytes`);
  const line = end < 0 ? text : text.slice(0, end);
  if (/[\0\uFFFD]/.test(line)) throw unreadable(file, "it is not UTF-8 text");
  if (line.trim() === "") throw unreadable(file, "its first line is empty, where the header must be");
  return line;
}

function splitHeader(line: string, delimiter: string): string[] {
  const names: string[] = [];
  let start = 0;
  for (const { length } of line.replace(QUOTED, (quoted) => "\0".repeat(quoted.length)).split(delimiter)) {
    const cell = line.slice(start, start + length).trim();
    const name = /^".*"$/s.test(cell) ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
    names.push(name || `column${names.length}`);
    start += length + delimiter.length;
  }
  return names;
}

export async function stageCsv(
  session: Session,
  files: readonly string[],
  options: CsvOptions,
  label: string,
): Promise<StagedSource> {
  const headed: { file: string; line: string }[] = [];
  for (const file of files) {
    const line = await headerLine(file);
    if (line !== undefined) headed.push({ file, line });
  }
  const [first] = headed;
  if (!first) return stageNothing(session, label);
  const width = (delimiter: string): number => splitHeader(first.line, delimiter).length;
  const delimiter =
    options.delimiter ?? DELIMITERS.reduce((best, next) => (width(next) > width(best) ? next : best));
  const names = splitHeader(first.line, delimiter);
  checkColumnNames(names, label);
  const settings = [
    `auto_detect = false, header = true, quote = '"', escape = '"', strict_mode = true`,
    `allow_quoted_nulls = false, hive_partitioning = false, delim = ${quoteText(delimiter)}`,
    `nullstr = ${quoteText(options.nullText ?? "")}`,
  ].join(", ");
  // Files may order their columns differently. Runs of alike ones keep the source in the files' order.
  const runs: { columns: string; files: string[] }[] = [];
  for (const { file, line } of headed) {
    const places = splitHeader(line, delimiter).map((name) => names.map(foldName).indexOf(foldName(name)));
    if (places.toSorted((a, b) => a - b).join() !== [...names.keys()].join())
      throw unreadable(file, `its header has other columns than that of ${first.file}`);
    const columns = places.map((place) => `c${place}: 'VARCHAR'`).join(", ");
    if (runs.at(-1)?.columns !== columns) runs.push({ columns, files: [] });
    runs.at(-1)?.files.push(file);
  }
  const reads = runs.map(
    (run) => `SELECT * FROM read_csv(${quotePaths(run.files)}, ${settings}, columns = {${run.columns}})`,
  );
  const table = await session.materialize("source", reads.join(" UNION ALL BY NAME "));
  return {
    table,
    label,
    columns: names.map((name) => ({ name, type: TEXT, guess: "any" })),
    emptyIsNull: true,
  };
}
