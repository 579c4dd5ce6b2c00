import { stat } from "node:fs/promises";
import path from "node:path";
import { InvalidInputError, StorageError } from "../../errors.js";
import { localPath } from "../../storage/locations.js";
import { escapeGlob, quoteText } from "../quote.js";
import type { Session } from "../session.js";
import { type CsvOptions, stageCsv } from "./csv.js";
import { stageJson } from "./json.js";
import { type StagedSource, stageQuery } from "./staged.js";

export type FileFormat = "csv" | "json" | "parquet";

export interface FileInput extends CsvOptions {
  readonly path: string;
  readonly format?: FileFormat;
}

export function formatByExtension(file: string): FileFormat | undefined {
  if (/\.(csv|tsv)(\.gz)?$/i.test(file)) return "csv";
  if (/\.(json|jsonl|ndjson)(\.gz)?$/i.test(file)) return "json";
  return /\.(parquet|parq|pq)$/i.test(file) ? "parquet" : undefined;
}

/** A path that names a file is that file, even if it looks like a glob. */
async function pathsSql(input: FileInput): Promise<string> {
  const absolute = path.resolve(localPath(input.path));
  const found = await stat(absolute).catch(() => undefined);
  if (found?.isDirectory()) {
    throw new InvalidInputError(
      "INVALID_SOURCE",
      `${input.path} is a folder, but no table; name files, or a glob such as *.parquet`,
    );
  }
  if (!found && !/[*?[]/.test(input.path))
    throw new InvalidInputError("SOURCE_NOT_FOUND", `There is no file or table at ${input.path}`);
  const pattern = path.resolve(escapeGlob(process.cwd()), localPath(input.path));
  return quoteText(found ? escapeGlob(absolute) : pattern);
}

async function matchingFiles(session: Session, paths: string): Promise<string[]> {
  const rows = await session.rows<{ file: string }>(`SELECT file FROM glob(${paths}) ORDER BY file`);
  if (rows.length === 0) throw new StorageError("NOT_FOUND", `No file matches ${paths}`);
  return rows.map((row) => row.file);
}

async function reading<T>(input: FileInput, read: (paths: string) => Promise<T>): Promise<T> {
  const paths = await pathsSql(input);
  try {
    return await read(paths);
  } catch (cause) {
    if (cause instanceof StorageError && cause.code === "NOT_FOUND") {
      throw new InvalidInputError("SOURCE_NOT_FOUND", `No file matches ${input.path}`, { cause });
    }
    const isUnreadable =
      cause instanceof InvalidInputError
        ? cause.cause !== undefined
        : cause instanceof StorageError && cause.code === "IO";
    if (!isUnreadable) throw cause;
    // What follows these words is advice on options of DuckDB's that we do not have.
    const reason = (cause as Error).message.replace(
      /\s*(Possible (fixes|Solution)|If you are trying|Try setting)[^]*$/,
      "",
    );
    throw new InvalidInputError("INVALID_SOURCE", `Cannot read ${input.path}: ${reason}`, { cause });
  }
}

function readParquet(paths: string): string {
  return `SELECT * FROM read_parquet(${paths}, hive_partitioning = false)`;
}

/** A query that reads Parquet in place; undefined for files that must be staged to get their types. */
export async function parquetQuery(session: Session, input: FileInput): Promise<string | undefined> {
  if ((input.format ?? formatByExtension(input.path)) !== "parquet") return undefined;
  return reading(input, (paths) => session.columns(readParquet(paths)).then(() => readParquet(paths)));
}

export function stageFile(session: Session, input: FileInput, notesAbsence: boolean): Promise<StagedSource> {
  return reading(input, async (paths) => {
    switch (input.format ?? formatByExtension(input.path)) {
      case "csv":
        return stageCsv(session, await matchingFiles(session, paths), input, input.path);
      case "json":
        return stageJson(session, paths, input.path, notesAbsence);
      case "parquet":
        return stageQuery(session, readParquet(paths), input.path);
      case undefined:
        throw new InvalidInputError(
          "INVALID_SOURCE",
          `Cannot tell the format of ${input.path} from its name; give it: csv, json or parquet`,
        );
    }
  });
}
