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
import { Engine } from "./engine.js";
import { isCrash } from "./failures.js";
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

/** A footer names its own damage, and storage that fails here says nothing of the file. */
async function wholeReadOf(storage: Storage, layout: ReadLayout, file: ScanFile): Promise<string> {
  const columns = layout.schema.map((column) => quoteName(column.name));
  const opened = withFooter(file, await readFooter(storage, layout, file));
  const scan = scanQuery(layout, [opened], layout.schema);
  // Only a filter makes DuckDB decode a column's statistics.
  const filter = columns.map((column) => `${column} IS NOT NULL`).join(" AND ");
  return `SELECT max(hash(${[...columns, POSITION].join(", ")})) FROM (${scan}); SELECT count(*) FROM (${scan}) WHERE ${filter}`;
}

/** The lake's DuckDB answers nothing after a crash, so a new one looks for a file that repeats it. */
async function blameForCrash(
  error: unknown,
  storage: Storage,
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<unknown> {
  const engine = await Engine.start({ threads: 1 });
  try {
    for (const file of files) {
      const query = await wholeReadOf(storage, layout, file);
      const crashes = await engine.withSession((session) => session.run(query)).then(() => false, isCrash);
      if (crashes) return withReferrer(damagedFile(file.location, messageOf(error), error), file.listedIn);
    }
    return error;
  } finally {
    await engine.close();
  }
}

/** DuckDB does not always say which file it failed on. This reads each alone, to return an error that does. */
export async function blameFile(
  error: unknown,
  { session, storage }: { session: Session; storage: Storage },
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<unknown> {
  if (isCrash(error)) return blameForCrash(error, storage, layout, files).catch(() => error);
  if (clearsFiles(error)) return error;
  const named = files.filter((file) => messageOf(error).includes(file.location));
  for (const file of named.length > 0 ? named : files) {
    if (!(await storage.stat(file.location))) return withReferrer(missingFile(file.location), file.listedIn);
    const query = await wholeReadOf(storage, layout, file);
    try {
      await session.run(query);
    } catch (cause) {
      if (clearsFiles(cause)) return cause;
      return withReferrer(damagedFile(file.location, messageOf(cause), cause), file.listedIn);
    }
  }
  return error;
}
