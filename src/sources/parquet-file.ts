// One Parquet source, read with the corrections that a table's file would get.
import { oddityOf } from "../duckdb/failures.js";
import { quoteName, quotePaths, READ_OPTIONS } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { CorruptTableError, InvalidInputError, present } from "../errors.js";
import { type Decoding, decodingOf, isDecodedByDuckDb } from "../parquet/decoding.js";
import { CHECKED_FILES_AT_ONCE, checkFilePages } from "../parquet/page-checks.js";
import { readLocalTail } from "../parquet/parquet-metadata.js";
import { allStored, pairsWithin, type StoredField, storedFieldsOf } from "../parquet/stored-fields.js";
import { storedTypeOf } from "../parquet/stored-types.js";
import { asRead, correctedColumn } from "../scan/correction-sql.js";
import { fieldFrom, withLeaves } from "../scan/projection.js";
import { patchesFor, writeStandIn } from "../scan/stand-ins.js";
import {
  allFields,
  type DataType,
  type Field,
  markVariants,
  newField,
  numberFields,
} from "../table/schema.js";
import { layoutByName, type ReadLayout } from "../table/snapshot.js";
import { mapConcurrently, sum } from "../util/collections.js";
import type { SourceFile } from "./source-file.js";
import { checkColumnNames } from "./staged.js";

export interface ParquetSource extends SourceFile {
  readonly decoding: Decoding;
}

/** Parquet's older annotations mean an instant, which DuckDB reads as a time without a zone. */
function isLegacyInstant({ element }: StoredField): boolean {
  return storedTypeOf(element).label.startsWith("TIMESTAMP_");
}

function ownType(stored: StoredField): DataType | undefined {
  if (isLegacyInstant(stored)) return { kind: "timestamptz" };
  const [first, second] = stored.children.map(ownField);
  if (stored.kind === "primitive" || !first) return storedTypeOf(stored.element).type;
  if (stored.kind === "list") return { kind: "list", element: first };
  if (stored.kind === "map" && second) return { kind: "map", key: first, value: second };
  return { kind: "struct", fields: stored.children.map(ownField) };
}

/** A type that no table has is left to DuckDB. */
function ownField(stored: StoredField): Field {
  const text = newField(stored.name, { kind: "string" });
  if (stored.kind !== "primitive" && isDecodedByDuckDb(stored)) return { ...text, storedAs: "variant" };
  const type = ownType(stored);
  return type ? newField(stored.name, type) : { ...text, storedAs: "void" };
}

function asSourceFault(cause: unknown): never {
  throw cause instanceof CorruptTableError ? new InvalidInputError("INVALID_SOURCE", cause.message) : cause;
}

/** Fails if a page does not match its checksum. */
export async function checkSourcePages({ signal }: Session, files: readonly SourceFile[]): Promise<void> {
  const check = ({ path, name }: SourceFile): Promise<void> => checkFilePages(path, name, signal);
  await mapConcurrently(files, check, CHECKED_FILES_AT_ONCE).catch(asSourceFault);
}

async function open(
  { makesVariants }: Session,
  file: SourceFile,
  layouts: Map<string, ReadLayout>,
): Promise<ParquetSource> {
  const { metadata } = await readLocalTail(file.path, file.name).catch(asSourceFault);
  const key = JSON.stringify(metadata.schema);
  const columns = (): Field[] =>
    markVariants(storedFieldsOf(metadata).map(ownField), { refusesTypes: makesVariants });
  const layout = layouts.get(key) ?? layoutByName(numberFields(columns()), true);
  layouts.set(key, layout);
  if (file.tally) file.tally.rows = sum(metadata.row_groups, (group) => Number(group.num_rows));
  return { ...file, decoding: decodingOf(metadata, layout, file.name) };
}

function isVariant({ storedAs }: Field): boolean {
  return storedAs === "variant";
}

/** Whether DuckDB reads every column rightly by itself. */
function isPlain({ layout, fields, corrections }: Decoding): boolean {
  return (
    corrections.size === 0 &&
    !allFields(layout.schema).some(isVariant) &&
    !allStored(fields).some(isLegacyInstant)
  );
}

/** The SQL of each column that needs correcting. A variant becomes JSON text, as a table's does. */
function replacements({ layout: { schema }, fields, corrections }: Decoding, file: string): string[] {
  return schema.flatMap((column, place) => {
    const [name, stored] = [quoteName(column.name), present(fields[place])];
    const read = allFields([column]).some(isVariant)
      ? fieldFrom([stored], () => name, asRead(column, corrections), false)
      : name;
    const instants = pairsWithin(column, stored, false).filter((pair) => isLegacyInstant(pair.stored));
    const value = withLeaves(
      correctedColumn(read, column, corrections, { file, keepsTypes: true }),
      column,
      (leaf) =>
        instants.some(({ field }) => field.id === leaf.id)
          ? (moment) => `CAST(${moment} AS TIMESTAMPTZ)`
          : undefined,
    );
    return value === name ? [] : [`${value} AS ${name}`];
  });
}

/** A query for files that need the same corrections, with any `extra` columns after theirs. */
function alikeRows([first, ...others]: readonly ParquetSource[], extra: readonly string[]): string {
  if (!first) return "";
  const label = others.length > 0 ? `${first.name}, or of a file after it,` : first.name;
  const replaced = isPlain(first.decoding) ? [] : replacements(first.decoding, label);
  if (replaced.length > 0) checkColumnNames(first.decoding.fields, first.name);
  const columns = [replaced.length > 0 ? `* REPLACE (${replaced.join(", ")})` : "*", ...extra];
  const paths = quotePaths([first, ...others].map(({ path }) => path));
  return `SELECT ${columns.join(", ")} FROM read_parquet(${paths}, ${READ_OPTIONS})`;
}

/** A query for the files' rows, in their order. One read would cut its files down to the first one's columns and types. */
export function sourceRows(files: readonly ParquetSource[], ...extra: string[]): string {
  const runs: ParquetSource[][] = [];
  for (const file of files) {
    const [{ decoding }, last] = [file, runs.at(-1)];
    const before = last?.[0]?.decoding;
    const isAlike =
      before === decoding || (before?.layout === decoding.layout && isPlain(before) && isPlain(decoding));
    if (last && isAlike) last.push(file);
    else runs.push([file]);
  }
  return runs.map((run) => alikeRows(run, extra)).join(" UNION ALL BY NAME ");
}

const INT96_ODDITY = new Set(["int96"] as const);

/** A source is read only once, so it is searched beforehand for an INT96 that needs a stand-in. */
async function hasOddInt96(session: Session, file: ParquetSource): Promise<boolean> {
  const { decoding } = file;
  const columns = decoding.layout.schema.filter((column) =>
    [...patchesFor(decoding, [column], INT96_ODDITY).values()].includes("bytes"),
  );
  if (columns.length === 0) return false;
  try {
    await session.run(
      `SELECT max(hash(${columns.map((column) => quoteName(column.name)).join(", ")})) FROM (${sourceRows([file])})`,
    );
    return false;
  } catch (error) {
    if (!oddityOf(error)) throw error;
    return true;
  }
}

/** The file, or a stand-in where DuckDB would lose an INT96, or take a variant's null for NULL. */
async function withExactValues(session: Session, file: ParquetSource): Promise<ParquetSource> {
  const { decoding, path: original, name } = file;
  const oddities = (await hasOddInt96(session, file)) ? INT96_ODDITY : undefined;
  const patches = patchesFor(decoding, decoding.layout.schema, oddities);
  if (patches.size === 0) return file;
  const path = session.tempFile(".parquet");
  const names = new Set(decoding.fields.map((field) => field.name));
  const metadata = await writeStandIn(path, { original, patches, names });
  return { ...file, path, decoding: decodingOf(metadata, decoding.layout, name) };
}

export async function openParquet(session: Session, files: readonly SourceFile[]): Promise<ParquetSource[]> {
  const layouts = new Map<string, ReadLayout>();
  const exact: ParquetSource[] = [];
  for (const file of await mapConcurrently(files, (own) => open(session, own, layouts)))
    exact.push(await withExactValues(session, file));
  return exact;
}
