// Reads a path, a glob or a folder as a source, whatever its format.
import type { Session } from "../duckdb/session.js";
import { InvalidInputError, LakemergeError, present, StorageError } from "../errors.js";
import type { FileReader } from "../scan/fetch.js";
import { mapConcurrently, sum } from "../util/collections.js";
import type { ColumnRules } from "./common-columns.js";
import { formatByExtension, formatByMagic } from "./file-kinds.js";
import { fetchFiles, listFiles, type Listing } from "./file-listing.js";
import { folderColumnsOf, withFolderColumns } from "./folder-columns.js";
import { HeldSource } from "./held.js";
import { checkSourcePages } from "./parquet-file.js";
import { parquetRows, viewParquet } from "./parquet.js";
import { checkOptionsApply, type FileFormat, type ReadOptions, unreadable } from "./read-options.js";
import { firstBytes, sizeOf, type SourceFile } from "./source-file.js";
import { checkColumnNames, type StagedSource, stageQuery } from "./staged.js";
import { stageCsv } from "./text/csv.js";
import type { KnownNames } from "./text/csv-header.js";
import { isReadFailure } from "./text/file-reads.js";
import { stageJson } from "./text/json.js";
import { openText, type TextFile } from "./text/text-file.js";

export interface FileInput extends ReadOptions {
  readonly path: string;
}

export interface StagingOptions extends KnownNames, ColumnRules {
  /** Whether a field that a row lacks is told from one that is NULL. */
  readonly notesAbsence?: boolean;
  /** Whether the caller will call `verify` if a query fails. */
  readonly verifiesLate?: boolean;
}

/** Undefined for a blank file whose name does not say. */
async function formatOf(
  session: Session,
  file: SourceFile,
  input: FileInput,
): Promise<FileFormat | undefined> {
  const shown = formatByMagic(file.name, await firstBytes(file), input.format === undefined);
  if (shown && input.format && shown !== input.format)
    throw unreadable(file.name, `it is ${shown}, and not ${input.format}`);
  const known = shown ?? input.format ?? formatByExtension(file.name);
  if (known) return known;
  const { head } = await openText(session, file, input.encoding);
  if (head.trim() === "") return undefined;
  return /^\s*(\{\s*["}]|\[\s*[{\]])/.test(head) ? "json" : "csv";
}

async function commonFormat(
  session: Session,
  files: readonly SourceFile[],
  input: FileInput,
): Promise<FileFormat> {
  const formats = await mapConcurrently(files, (file) => formatOf(session, file, input));
  const first = formats.findIndex(Boolean);
  const odd = formats.findIndex((format) => format && format !== formats[first]);
  const said = (place: number): string => `${present(files[place]).name} is ${present(formats[place])}`;
  if (odd >= 0) throw unreadable(input.path, `${said(first)}, but ${said(odd)}. Name one kind with a glob`);
  const format = formats[first] ?? "csv";
  checkOptionsApply(input, format, input.path);
  return format;
}

async function* openEach(
  session: Session,
  files: readonly SourceFile[],
  input: FileInput,
): AsyncGenerator<TextFile> {
  for (const file of files) yield await openText(session, file, input.encoding);
}

function inUsersTerms(cause: unknown, input: FileInput, files: readonly SourceFile[]): unknown {
  if (cause instanceof LakemergeError)
    for (const { path: copy, name } of files) cause.message = cause.message.replaceAll(copy, () => name);
  if (cause instanceof StorageError && cause.code === "NOT_FOUND")
    return new InvalidInputError("SOURCE_NOT_FOUND", `No file matches ${input.path}`, { cause });
  if (!isReadFailure(cause)) return cause;
  // What follows these words is advice on options of DuckDB's that we do not have.
  const reason = (cause as Error).message.replace(
    /\s*(Possible (fixes|Solution)|If you are trying|Try setting)[^]*$/,
    "",
  );
  return new InvalidInputError("INVALID_SOURCE", `Cannot read ${input.path}: ${reason}`, { cause });
}

async function reading<T>(
  reader: FileReader,
  input: FileInput,
  listing: Listing,
  read: (files: readonly SourceFile[], format: FileFormat) => Promise<T>,
): Promise<T> {
  let files: readonly SourceFile[] = [];
  try {
    files = await fetchFiles(reader, listing);
    return await read(files, await commonFormat(reader.session, files, input));
  } catch (cause) {
    throw inUsersTerms(cause, input, files);
  }
}

async function stageParquet(
  session: Session,
  files: readonly SourceFile[],
  input: FileInput,
  mayView: boolean,
  rules: ColumnRules,
): Promise<StagedSource> {
  await checkSourcePages(session, files);
  const [only, another] = files;
  const view = mayView && only && !another ? await viewParquet(session, only) : undefined;
  if (!view) return stageQuery(session, await parquetRows(session, files, rules), input.path);
  const { table, columns, copy } = view;
  checkColumnNames(columns, input.path);
  const verify = (): Promise<unknown> =>
    session.run(`SELECT max(hash(*COLUMNS(*))) FROM ${table}`).catch((cause: unknown) => {
      throw inUsersTerms(cause, input, [{ path: copy, name: input.path }]);
    });
  return { table, columns, label: input.path, verify };
}

/** A query that reads Parquet in place; undefined for files that must be staged to get their columns or types. */
export async function parquetQuery(
  reader: FileReader & { readonly onlyReads: boolean },
  input: FileInput,
  tableColumns: readonly string[] = [],
): Promise<string | undefined> {
  if ((input.format ?? formatByExtension(input.path)) !== "parquet") return undefined;
  const listing = await listFiles(reader, input.path);
  if (listing.files.length === 0 || folderColumnsOf(listing, tableColumns).length > 0) return undefined;
  return reading(reader, input, listing, async (files, format) => {
    if (format !== "parquet") return undefined;
    if (!reader.onlyReads) await checkSourcePages(reader.session, files);
    return parquetRows(reader.session, files, { tableColumns });
  });
}

async function stageFormat(
  session: Session,
  files: readonly SourceFile[],
  input: FileInput & { readonly format: FileFormat },
  { notesAbsence = false, verifiesLate = false, ...knownNames }: StagingOptions,
): Promise<HeldSource> {
  const { format, path: label } = input;
  if (format === "parquet")
    return HeldSource.of(session, await stageParquet(session, files, input, verifiesLate, knownNames));
  if (format === "avro") return (await import("./avro.js")).stageAvro(session, files, label);
  if (format === "arrow")
    return (await import("./arrow/ipc-files.js")).stageArrowFiles(session, files, label);
  const texts = openEach(session, files, input);
  const held = await (format === "csv"
    ? stageCsv(session, texts, input, label, knownNames)
    : stageJson(session, texts, input, label, notesAbsence));
  if (held.names.length > 0) return held;
  for await (const { head } of openEach(session, files, input)) if (head.trim() !== "") return held;
  return HeldSource.empty(session, { label, isBlankFile: true });
}

export async function stageFile(
  reader: FileReader,
  input: FileInput,
  options: StagingOptions,
): Promise<HeldSource> {
  const { session } = reader;
  const listing = await listFiles(reader, input.path);
  if (listing.files.length === 0) return HeldSource.empty(session, { label: input.path, isBlankFile: true });
  const columns = folderColumnsOf(listing, options.tableColumns ?? []);
  const stage = async (files: readonly SourceFile[], format: FileFormat): Promise<HeldSource> => {
    const areTexts = files.length > 1 && (format === "csv" || format === "json");
    if (columns.length === 0 && !areTexts) return stageFormat(session, files, { ...input, format }, options);
    const counted = files.map((file) => ({ ...file, tally: { rows: 0 } }));
    const held = await stageFormat(
      session,
      counted,
      { ...input, format },
      { ...options, verifiesLate: false },
    );
    return held.names.length === 0 || columns.length === 0
      ? held
      : withFolderColumns(session, held, columns, counted);
  };
  return reading(reader, input, listing, async (files, format) => {
    // Those are read, and counted, one by one.
    if (files.length > 1 && (format === "csv" || format === "json")) return stage(files, format);
    const bytes = session.onWork ? sum(await mapConcurrently(files, sizeOf), (size) => size) : 0;
    return session.meter("bytes", bytes).during(bytes, () => stage(files, format));
  });
}
