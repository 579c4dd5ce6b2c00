import { raiseSql } from "../duckdb/failures.js";
import { withoutPositions } from "../duckdb/positions.js";
import { quoteName, quoteText } from "../duckdb/quote.js";
import { sqlType } from "../duckdb/types.js";
import { present } from "../errors.js";
import { type RowGroup, rowGroupsWith } from "../parquet/footers.js";
import { groupSummaries } from "../parquet/group-summaries.js";
import { hasDeletes } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import { isAlways, type Predicate } from "../table/predicate.js";
import type { Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { chunked } from "../util/collections.js";
import { readDeleted } from "./deleted-rows.js";
import { type ChunkRequest, fetchInParts, type FileReader, MAX_OWN_SCANS, startFetch } from "./fetch.js";
import { openFiles, type ParquetFile } from "./parquet-file.js";
import { mayHold } from "./prune.js";
import { rowTestSql } from "./range-test.js";
import { fenced, inRowGroups, POSITION, type ScanFile, scanQuery, SLOT, droppingRows } from "./scan.js";

export interface LiveScan<File = ParquetFile> {
  readonly layout: ReadLayout;
  readonly files: readonly File[];
  readonly columns: readonly Field[];
  /** Rows that fail it may be left out. */
  readonly predicate: Predicate;
  /** For a lone file. By default all. */
  readonly rowGroups?: readonly RowGroup[];
}

export interface PickedFile extends ScanFile {
  /** Its only live rows that can matter, if an index has found those. */
  readonly picked?: Positions;
}

type OpenedFile = ParquetFile<PickedFile> & {
  /** Its only row groups that can matter, if their statistics have shown that. */
  readonly groups?: readonly RowGroup[];
};

export interface TableRead extends LiveScan<PickedFile> {
  /** The query's columns. Those that are not among `columns` are an error to use. */
  readonly shown: readonly Field[];
  /** Those of `columns` whose checksums are verified also on the local disk, where a query may skip most of a file. */
  readonly checked: readonly Field[];
}

/** How many footers are read before the first rows of a scan in parts. */
const FILES_PER_ROUND = 32;

/** Like `scanQuery`, without the deleted rows, which no outer expression ever sees. */
export async function liveScanQuery(reader: FileReader, scan: LiveScan): Promise<string> {
  const { layout, files, columns, predicate, rowGroups } = scan;
  const vectors = await readDeleted(reader, layout, files);
  const deleted = files.map(({ recordCount }, slot) => ({
    rows: recordCount,
    positions: present(vectors[slot]),
  }));
  const candidates = `SELECT * FROM (${scanQuery(layout, droppingRows(files, vectors), columns)}) WHERE ${rowGroups ? `(${inRowGroups(rowGroups)}) AND ` : ""}(${rowTestSql(predicate)})`;
  return fenced(await withoutPositions(reader.session, candidates, [SLOT, POSITION], deleted));
}

function unfetched({ name }: Field): string {
  return `The query uses the remote column "${name}" in a way that lakemerge did not foresee. Name that column in it`;
}

/** The fence keeps the query's own filters from deleted rows. */
function pickedRows({ layout, columns }: TableRead, file: OpenedFile, positions: Positions): string {
  const scan = scanQuery(layout, [{ ...file, kept: { side: "inside", positions } }], columns);
  const rows = `SELECT * FROM (${scan}) WHERE (${inRowGroups(rowGroupsWith(file.footer, positions))}) AND ${POSITION} IN (${positions.toArray().join(", ")})`;
  return hasDeletes(file) ? fenced(rows) : rows;
}

/** DuckDB would skip those row groups by itself, but only after all had been decrypted. */
async function openPruned(
  reader: FileReader,
  { layout, predicate }: TableRead,
  given: readonly PickedFile[],
): Promise<OpenedFile[]> {
  const files: OpenedFile[] = [];
  let ownScans = isAlways(predicate) ? 0 : MAX_OWN_SCANS;
  for (const file of await openFiles(reader, layout, given)) {
    const { encrypted, rowGroups, decoding, hasTrustedWriter } = file.footer;
    const mayPrune = encrypted && hasTrustedWriter && rowGroups.length > 1 && ownScans > 0;
    const kept = mayPrune
      ? await mayHold(reader.session, predicate, groupSummaries(encrypted.footer, decoding, file.location))
      : [];
    const groups = kept.includes(false) ? rowGroups.filter(({ index }) => kept[index]) : undefined;
    if (groups?.length === 0) continue;
    files.push(groups ? { ...file, groups } : file);
    ownScans -= Number(groups !== undefined);
  }
  return files;
}

function requestsFor(
  { columns, checked }: TableRead,
  files: readonly OpenedFile[],
): ChunkRequest<OpenedFile>[] {
  return files.map((file) => {
    const rowGroups = file.picked ? rowGroupsWith(file.footer, file.picked) : file.groups;
    return {
      file,
      columns,
      rowGroups,
      checked: { columns: file.footer.remote ? columns : checked, rowGroups },
    };
  });
}

async function liveRows(reader: FileReader, read: TableRead, files: readonly OpenedFile[]): Promise<string> {
  const { layout, columns, shown } = read;
  const whole = files.filter((file) => !file.picked && !file.groups && !hasDeletes(file));
  const masked = files.filter((file) => !file.picked && !file.groups && hasDeletes(file));
  // Files without deletes need no fence, so DuckDB can push every filter into them.
  const parts = whole.length > 0 || files.length === 0 ? [scanQuery(layout, whole, columns)] : [];
  if (masked.length > 0) parts.push(await liveScanQuery(reader, { ...read, files: masked }));
  for (const file of files) if (file.picked) parts.push(pickedRows(read, file, file.picked));
  for (const file of files)
    if (file.groups)
      parts.push(await liveScanQuery(reader, { ...read, files: [file], rowGroups: file.groups }));
  const values = shown.map((column) =>
    columns.includes(column)
      ? quoteName(column.name)
      : `CAST(${raiseSql("INVALID_STATEMENT", quoteText(unfetched(column)))} AS ${sqlType(column.type)}) AS ${quoteName(column.name)}`,
  );
  // Above the union, of which DuckDB computes the first column even if none is used.
  const stored = [...columns.map(({ name }) => quoteName(name)), POSITION].join(", ");
  return `SELECT ${values.join(", ")} FROM (${parts.map((part) => `SELECT ${stored} FROM (${part})`).join(" UNION ALL ")})`;
}

/** A query for the live rows of the files. It can run for as long as the session is open. */
export async function tableQuery(reader: FileReader, read: TableRead): Promise<string> {
  const files = await openPruned(reader, read, read.files);
  return liveRows(reader, read, await startFetch(reader, requestsFor(read, files)).files);
}

/** The same rows in several queries, for remote files of any size. Each can run until the next is asked for. */
export async function* tableQueries(reader: FileReader, read: TableRead): AsyncGenerator<string> {
  for (const round of chunked(read.files, FILES_PER_ROUND)) {
    const files = await openPruned(reader, read, round);
    for await (const part of fetchInParts(reader, requestsFor(read, files)))
      yield await liveRows(reader, read, part);
  }
}
