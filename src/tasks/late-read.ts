// Reads further columns of the rows that were hit, from the row groups that hold them.
import { helperName } from "../duckdb/quote.js";
import { type RowGroup, rowGroupsWith } from "../parquet/footers.js";
import { MAX_OWN_SCANS, type ChunkRequest } from "../scan/fetch.js";
import type { ParquetFile } from "../scan/parquet-file.js";
import { inRowGroups, isStored, POSITION, type ScanLayout, scanQuery, SLOT } from "../scan/scan.js";
import type { Field } from "../table/schema.js";
import { sum } from "../util/collections.js";
import { type ApplyFile, fileIdSql, isOneOf } from "./tasks.js";

export const FILE_ID = helperName("file");

export type HitFile = ParquetFile<ApplyFile>;

function groupsWithHits({ footer, hits }: HitFile): RowGroup[] {
  return rowGroupsWith(footer, hits);
}

/** The columns' share of the file's row groups that have a hit. */
export function lateBytes(file: HitFile, columns: readonly Field[]): number {
  const { footer } = file;
  const share = sum(groupsWithHits(file), ({ rows }) => rows) / Math.max(1, footer.recordCount);
  return Math.round(share * sum(columns, (column) => footer.columnBytes(column) ?? 0));
}

/** What `lateRead` reads, provided that it is given no more than `MAX_OWN_SCANS` files. */
export function lateReadRequests<File extends HitFile>(
  files: readonly File[],
  columns: readonly Field[],
): ChunkRequest<File>[] {
  return files.map((file) => {
    const rowGroups = groupsWithHits(file);
    return {
      file,
      columns,
      rowGroups: file.footer.needsFetch ? rowGroups : undefined,
      checked: { columns, rowGroups },
    };
  });
}

export interface TargetRows {
  readonly query: string;
  readonly bytesRead: number;
}

/** A query for the columns, `FILE_ID` and `POSITION`, of at least the rows that were hit. Remote files must have been fetched. */
export function lateRead(
  layout: ScanLayout,
  files: readonly HitFile[],
  columns: readonly Field[],
  touchTable?: string,
): TargetRows {
  const stored = columns.filter((column) => isStored(column, files));
  const reads = files.map((file) => {
    const { footer } = file;
    const groups = groupsWithHits(file);
    const bytes = sum(stored, (column) => footer.columnBytes(column) ?? 0);
    return {
      file: { ...file, kept: { side: "inside", positions: file.hits } as const },
      groups,
      bytes,
      skippedShare: 1 - sum(groups, (group) => group.rows) / footer.recordCount,
    };
  });
  const selective = reads
    .filter((read) => read.skippedShare > 0)
    .sort((a, b) => b.bytes * b.skippedShare - a.bytes * a.skippedShare)
    .slice(0, MAX_OWN_SCANS);
  const whole = reads.filter((read) => !selective.includes(read));
  const wholeFiles = whole.map((read) => read.file);

  const scan = (group: readonly ApplyFile[], filter: string): string =>
    `SELECT * EXCLUDE (${SLOT}), ${fileIdSql(group)} AS ${FILE_ID}
     FROM (${scanQuery(layout, group, columns)}) WHERE ${filter}`;
  const parts = selective.map(({ file, groups }) => scan([file], inRowGroups(groups)));
  if (whole.length > 0) parts.push(scan(wholeFiles, "true"));
  const rows = parts.join(" UNION ALL ");
  // DuckDB pushes a join on one column into the scan, which then decodes only the rows at these positions.
  const touched = touchTable && `SELECT position FROM ${touchTable} WHERE ${isOneOf(files)}`;
  return {
    query: touched ? `SELECT * FROM (${rows}) WHERE ${POSITION} IN (${touched})` : rows,
    bytesRead: Math.round(
      sum(whole, (read) => read.bytes) + sum(selective, (read) => read.bytes * (1 - read.skippedShare)),
    ),
  };
}
