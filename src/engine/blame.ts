import {
  damagedFile,
  InvalidInputError,
  messageOf,
  missingFile,
  StorageError,
  withReferrer,
} from "../errors.js";
import type { Storage } from "../storage/storage.js";
import type { ReadLayout } from "../table/snapshot.js";
import { readFooter, withFooter } from "./footers.js";
import { quoteName } from "./quote.js";
import { POSITION, type ScanFile, scanQuery } from "./scan.js";
import type { Session } from "./session.js";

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
  { session, storage }: { session: Session; storage: Storage },
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<unknown> {
  if (clearsFiles(error)) return error;
  const named = files.filter((file) => messageOf(error).includes(file.location));
  for (const file of named.length > 0 ? named : files) {
    if (!(await storage.stat(file.location))) return withReferrer(missingFile(file.location), file.listedIn);
    const columns = [...layout.schema.map((column) => quoteName(column.name)), POSITION].join(", ");
    // A footer names its own damage, and storage that fails here says nothing of the file.
    const opened = withFooter(file, await readFooter(storage, layout, file));
    try {
      await session.run(`SELECT max(hash(${columns})) FROM (${scanQuery(layout, [opened], layout.schema)})`);
    } catch (cause) {
      if (clearsFiles(cause)) return cause;
      return withReferrer(damagedFile(file.location, messageOf(cause), cause), file.listedIn);
    }
  }
  return error;
}
