import { constants, copyFile, stat } from "node:fs/promises";
import { quotePaths } from "../duckdb/quote.js";
import type { EngineColumn, Session } from "../duckdb/session.js";
import { isNullType } from "../duckdb/types.js";
import { present } from "../errors.js";
import { onDisk } from "../storage/local.js";
import { foldName } from "../table/schema.js";
import { getOrCreate } from "../util/collections.js";
import { type ColumnRules, commonColumns } from "./common-columns.js";
import { openParquet, sourceRows } from "./parquet-file.js";
import { unreadable } from "./read-options.js";
import type { SourceFile } from "./source-file.js";
import type { StagedSource } from "./staged.js";

/** A smaller file is as quick to load into a table, unless that would crowd the memory. */
const VIEWED_FROM_BYTES = 2 ** 26;
const MEMORY_SHARE = 1 / 64;

/** One file for each way in which the files declare their columns. */
async function unlikeFiles(session: Session, paths: string): Promise<string[]> {
  const rows = await session.rows<{ file: string }>(
    `SELECT min(file_name) AS file FROM (
       SELECT file_name, list((name, type, type_length, num_children, converted_type, scale, precision, logical_type) ORDER BY column_id) AS fields
       FROM parquet_schema(${paths}) GROUP BY file_name)
     GROUP BY fields ORDER BY file`,
  );
  return rows.map(({ file }) => file);
}

/** A column that is all NULL, as pandas writes one, fits any type. */
function checkTypesAgree(files: readonly { name: string; columns: readonly EngineColumn[] }[]): void {
  const seen = new Map<string, { file: string; type: string }>();
  for (const { name: file, columns } of files) {
    for (const { name, type } of columns.filter((column) => !isNullType(column.type))) {
      const first = getOrCreate(seen, foldName(name), () => ({ file, type: type.toString() }));
      if (first.type === type.toString()) continue;
      throw unreadable(
        file,
        `its column "${name}" is ${type.toString()}, but ${first.type} in ${first.file}. Write the two kinds of file one after the other`,
      );
    }
  }
}

/** A query for the files' rows. */
export async function parquetRows(
  session: Session,
  files: readonly SourceFile[],
  rules: ColumnRules,
): Promise<string> {
  const opened = await openParquet(session, files);
  const byPath = new Map(opened.map((file) => [file.path, file]));
  const unlike = files.length > 1 ? await unlikeFiles(session, quotePaths([...byPath.keys()])) : [];
  if (unlike.length <= 1) return sourceRows(opened);
  const kinds = [];
  for (const file of unlike.map((path) => present(byPath.get(path))))
    kinds.push({ name: file.name, columns: await session.columns(sourceRows([file])) });
  const namesIn = ({ columns }: { columns: readonly EngineColumn[] }): string[] =>
    columns.map(({ name }) => name);
  commonColumns(
    kinds.map((kind) => ({ name: kind.name, columns: namesIn(kind) })),
    rules,
  );
  checkTypesAgree(kinds);
  return sourceRows(opened);
}

/** Stages a large file as a view of a copy, which costs no decoding and no memory. Undefined if it must be loaded. */
export async function viewParquet(
  session: Session,
  { path: file, name }: SourceFile,
): Promise<(Pick<StagedSource, "table" | "columns"> & { readonly copy: string }) | undefined> {
  const { size } = await onDisk("read", file, () => stat(file));
  if (size < Math.min(VIEWED_FROM_BYTES, session.memoryPerThread * MEMORY_SHARE)) return undefined;
  const isHiding = (column: EngineColumn): boolean => foldName(column.name) === "file_row_number";
  // The original may change while the statement runs.
  const copy = session.tempFile(".parquet");
  await onDisk("copy", file, () => copyFile(file, copy, constants.COPYFILE_FICLONE));
  // Loading it will name the fault.
  const opened = await openParquet(session, [{ path: copy, name }]).catch(() => undefined);
  const columns = opened && (await session.columns(sourceRows(opened)).catch(() => undefined));
  if (!opened || !columns || columns.some(isHiding)) return undefined;
  const table = session.uniqueName("source");
  const names = [...columns.map((_, index) => `c${index}`), "rowid"];
  await session.run(
    `CREATE TEMP VIEW ${table} (${names.join(", ")}) AS ${sourceRows(opened, "file_row_number")}`,
  );
  return { table, columns, copy };
}
