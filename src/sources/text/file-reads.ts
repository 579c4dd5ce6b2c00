// DuckDB reads clean UTF-8 in place. Any other file is read from a clean copy.
import { quotePaths } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { InvalidInputError, present, StorageError } from "../../errors.js";
import type { SourceFile } from "../source-file.js";

/** One file, and a query for any number of files that are read alike. */
export interface FileRead {
  readonly path: string;
  readonly query: (paths: string) => string;
}

type Counted = Pick<SourceFile, "tally">;

/** Whether DuckDB gave up on a file's content. */
export function isReadFailure(error: unknown): boolean {
  return error instanceof InvalidInputError
    ? error.cause !== undefined
    : error instanceof StorageError && error.code === "IO";
}

/** Runs of alike files keep the source in the files' order. */
function unionOf(reads: readonly FileRead[]): string {
  const runs: { query: FileRead["query"]; paths: string[] }[] = [];
  for (const { path, query } of reads) {
    if (runs.at(-1)?.query("") !== query("")) runs.push({ query, paths: [] });
    runs.at(-1)?.paths.push(path);
  }
  return runs.map(({ query, paths }) => query(quotePaths(paths))).join(" UNION ALL BY NAME ");
}

/** One file at a time, so that each one's rows are counted. */
async function readCounted(
  session: Session,
  reads: readonly FileRead[],
  files: readonly Counted[],
): Promise<string> {
  const table = await session.materialize("source", `FROM (${unionOf(reads.slice(0, 1))}) LIMIT 0`);
  const meter = session.meter("files", reads.length);
  for (const [index, read] of reads.entries()) {
    present(files[index]?.tally).rows = await session.run(`INSERT INTO ${table} BY NAME ${unionOf([read])}`);
    meter.add(1);
  }
  return table;
}

/** Returns a table of all the files' rows. What is wrong beyond a file's head shows only when DuckDB gets there. */
export async function readFiles<File extends Counted>(
  session: Session,
  files: readonly File[],
  inPlace: (file: File) => FileRead | undefined,
  fromCopy: (file: File) => Promise<FileRead>,
): Promise<string> {
  const copies = new Map<File, FileRead>();
  const attempt = async (shortcut: typeof inPlace): Promise<string> => {
    const reads: FileRead[] = [];
    for (const file of files) {
      let read = copies.get(file) ?? shortcut(file);
      if (!read) copies.set(file, (read = await fromCopy(file)));
      reads.push(read);
    }
    return files[0]?.tally
      ? readCounted(session, reads, files)
      : session.materialize("source", unionOf(reads));
  };
  try {
    return await attempt(inPlace);
  } catch (error) {
    if (!isReadFailure(error) || copies.size === files.length) throw error;
    return attempt(() => undefined);
  }
}
