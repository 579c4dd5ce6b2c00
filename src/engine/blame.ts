import { damagedFile, InvalidInputError, messageOf, missingFile, StorageError } from "../errors.js";
import { cacheStem } from "../storage/object-cache.js";
import type { ReadLayout } from "../table/snapshot.js";
import { type FileReader, lastFetched, withFetched } from "./fetch.js";
import { readFooter, withFooter } from "./footers.js";
import { quoteName } from "./quote.js";
import { inRowGroups, POSITION, type ScanFile, scanQuery } from "./scan.js";

/** Failures that no file can have caused, so that reading each again would be in vain. */
function clearsFiles(error: unknown): boolean {
  if (error instanceof StorageError) return error.code !== "IO" && error.code !== "NOT_FOUND";
  if (!(error instanceof InvalidInputError)) return true;
  if (error.code === "BAD_CAST") return !/Parquet|reading file/i.test(error.message);
  return error.code !== "INVALID_VALUE" || /^(Division by zero|Overflow in)/.test(error.message);
}

/** DuckDB does not always say which file it failed on. This reads each alone, to return an error that does. */
export async function blameFile(
  error: unknown,
  reader: FileReader,
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<unknown> {
  if (clearsFiles(error)) return error;
  const { session, storage } = reader;
  const message = messageOf(error);
  const named = files.filter(
    ({ location }) => message.includes(location) || message.includes(cacheStem(location)),
  );
  for (const file of named.length > 0 ? named : files) {
    // Of a remote file only what was read, or a user's slip could download the table.
    const read = storage.remoteFor?.(file.location)
      ? lastFetched(session, file.location)
      : { columns: layout.schema };
    if (!read) continue;
    if (!(await storage.stat(file.location))) return missingFile(file.location);
    const names = [...read.columns.map((column) => quoteName(column.name)), POSITION].join(", ");
    const filter = read.rowGroups ? inRowGroups(read.rowGroups) : "true";
    // A footer names its own damage, and storage that fails here says nothing of the file.
    const opened = withFooter(file, await readFooter(storage, layout, file));
    try {
      await withFetched(reader, [{ file: opened, ...read }], (fetched) =>
        session.run(
          `SELECT max(hash(${names})) FROM (${scanQuery(layout, fetched, read.columns)}) WHERE ${filter}`,
        ),
      );
    } catch (cause) {
      if (clearsFiles(cause)) return cause;
      return damagedFile(file.location, messageOf(cause), cause);
    }
  }
  return error;
}
