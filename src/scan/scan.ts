import { castText, scalarLiteral } from "../duckdb/literals.js";
import { insideTest } from "../duckdb/positions.js";
import { helperName, quoteName, quotePaths, quoteText, READ_OPTIONS } from "../duckdb/quote.js";
import { sqlType } from "../duckdb/types.js";
import { invariant, present } from "../errors.js";
import { type Corrections, mayRefuseValues } from "../parquet/corrections.js";
import { type Decoding, scanKinds } from "../parquet/decoding.js";
import type { FileFacts, Footer } from "../parquet/footers.js";
import { coalesceRanges } from "../storage/byte-ranges.js";
import type { DataFile, PartitionText, ReadableDeletes } from "../table/files.js";
import type { Positions } from "../table/positions.js";
import type { Scalar } from "../table/scalar.js";
import { childrenOf, type Field, isPrimitive, type Leaf } from "../table/schema.js";
import { type ReadLayout, readLayoutOf } from "../table/snapshot.js";
import { groupBy, sum } from "../util/collections.js";
import { asRead, correctedColumn } from "./correction-sql.js";
import { fieldFrom, withPadding } from "./projection.js";

/** What finds and reads a data file, and no more. It cannot stand in for a `DataFile` in a commit. */
export interface ScanFile extends FileFacts, ReadableDeletes {
  readonly firstRowId: bigint | undefined;
  readonly rowVersion: bigint | undefined;
  readonly constants: ReadonlyMap<number, Scalar | null>;
  readonly partitionTexts?: readonly PartitionText[];
  /** Any file that we did not write must be scanned with it. See `ParquetFile`. */
  readonly footer?: Footer;
  /** The local file that is read in its place, the columns that are in that, and how it is read if it was patched. */
  readonly fetched?: {
    readonly path: string;
    /** The same, or the local file of which that is a patched copy. */
    readonly original: string;
    readonly columns: readonly Field[];
    readonly decoding?: Decoding;
  };
  /** Whether a scan has stopped at one of its values. */
  readonly isOdd?: boolean;
  /** The rows that the query keeps. In an odd file, the values of the others stop nothing. */
  readonly kept?: { readonly side: "inside" | "outside"; readonly positions: Positions };
}

export interface ScanLayout extends ReadLayout {
  readonly replacesInvalidText?: boolean;
}

/** For a scan whose text is only tested, or is that of rows on their way out: bytes that are not UTF-8 give U+FFFD. */
export function withLenientText(layout: ReadLayout): ScanLayout {
  return { ...readLayoutOf(layout), replacesInvalidText: true };
}

/** The files, for a query that goes on to drop these positions of each. */
export function droppingRows<File extends ScanFile>(
  files: readonly File[],
  dropped: readonly Positions[],
): File[] {
  return files.map((file, slot) => ({
    ...file,
    kept: { side: "outside", positions: present(dropped[slot]) },
  }));
}

export function toScanFile(file: DataFile): ScanFile {
  const { path, location, sizeBytes, recordCount, vector, deleteFiles, firstRowId, rowVersion } = file;
  return {
    path,
    location,
    key: file.key,
    listedIn: file.listedIn,
    sizeBytes,
    recordCount,
    vector,
    deleteFiles,
    firstRowId,
    rowVersion,
    constants: file.constants(),
    partitionTexts: file.partitionTexts?.(),
  };
}

/** For a file that is no data file of a snapshot. */
export function plainScanFile({
  location,
  key,
  sizeBytes,
  recordCount,
}: Pick<ScanFile, "location" | "key" | "sizeBytes" | "recordCount">): ScanFile {
  const none = { vector: undefined, deleteFiles: [], firstRowId: undefined, rowVersion: undefined };
  return { path: location, location, key, sizeBytes, recordCount, ...none, constants: new Map() };
}

/** A scan's columns beside the table's: the file's place in the scanned list, and the row's in the file. */
export const SLOT = helperName("slot");
export const POSITION = helperName("position");

/** How `read_parquet` finds a field, and what it calls it. */
function fieldEntry(field: Field, key: string, name: string, layout: ReadLayout): string {
  const { type } = field;
  const children = childrenOf(type).map((child, index) => {
    if (type.kind === "struct") return fieldEntry(child, child.physicalName, child.name, layout);
    if (type.kind === "list") return fieldEntry(child, "list", "element", layout);
    const role = index === 0 ? "key" : "value";
    return fieldEntry(child, role, role, layout);
  });
  const fallback = field.initialDefault === undefined ? "NULL" : quoteText(field.initialDefault);
  const nested = children.length === 0 ? "NULL" : `MAP {${children.join(", ")}}`;
  const definition = `{name: ${quoteText(name)}, type: ${quoteText(sqlType(type))}, default_value: ${fallback}, children: ${nested}}`;
  return `${layout.findColumnsBy === "id" ? field.id : quoteText(key)}: ${definition}`;
}

/** Looks up one value for each scanned file. */
export function bySlot(values: readonly (string | number)[], slot: string): string {
  const [first] = values;
  return values.every((value) => value === first) ? String(first) : `[${values.join(", ")}][${slot} + 1]`;
}

/** Whether a column is read from the files, as against known from metadata. */
export function isStored(column: Field, files: readonly ScanFile[]): boolean {
  return !files.every((file) => file.constants.has(column.id));
}

/** A query for no rows, with the columns of `scanQuery`. */
export function emptyScan(columns: readonly Field[]): string {
  const values = columns.map((column) => `${castText(undefined, column.type)} AS ${quoteName(column.name)}`);
  return `SELECT ${[...values, `0::BIGINT AS ${SLOT}`, `0::BIGINT AS ${POSITION}`].join(", ")} WHERE false`;
}

/** Below this, either side of a join makes a small hash table. */
const ESTIMATED_FROM_ROWS = 10_000;

/**
 * Given a schema, DuckDB takes any list of files for one row, whatever `explicit_cardinality` says,
 * and builds a join's hash table on it. A branch that looks large and yields nothing sets it right.
 */
function withEstimate(scan: string, width: number, rows: number): string {
  if (rows < ESTIMATED_FROM_ROWS) return scan;
  return `SELECT * FROM (${scan} UNION ALL (SELECT ${Array(width).fill("NULL").join(", ")} FROM range(${rows}) LIMIT (SELECT 0)))`;
}

/** What a row that stores no id or version of its own inherits from its file. */
function inheritedSql(
  { inherits }: Field,
  files: readonly ScanFile[],
  slot: string,
  position: string,
): string {
  const bases = files.map((file) => (inherits === "rowId" ? file.firstRowId : file.rowVersion));
  const literals = bases.map((value) => String(value ?? "NULL"));
  const base = `CAST(${bySlot(literals, slot)} AS BIGINT)`;
  return inherits === "rowId" ? `${base} + ${position}` : base;
}

function readablePath({ location, footer, fetched }: ScanFile, columns: readonly Field[]): string {
  if (!footer?.needsFetch && !fetched) return location;
  const has = ({ id, physicalName }: Field): boolean =>
    fetched?.columns.some((own) => own.id === id && own.physicalName === physicalName) ?? false;
  invariant(
    fetched && columns.every(has),
    "a remote or encrypted file's columns are fetched before they are scanned",
  );
  return fetched.path;
}

function decodingIn({ footer, fetched }: ScanFile): Decoding | undefined {
  return fetched?.decoding ?? footer?.decoding;
}

/** Its errors then name it, and spare the rows that are not kept. */
function needsOwnScan(file: ScanFile): boolean {
  const corrections = file.isOdd ? (decodingIn(file)?.corrections.values() ?? []) : [];
  return [...corrections].some(mayRefuseValues);
}

function droppedTest(file: ScanFile): string | undefined {
  if (!file.kept || !needsOwnScan(file)) return undefined;
  const isInside = insideTest("file_row_number", file.kept.positions, present(file.recordCount));
  return file.kept.side === "inside" ? `NOT (${isInside})` : isInside;
}

/** Files that are read in one way. `slots` are their places in the whole scan. */
function alikeScan(
  layout: ScanLayout,
  files: readonly ScanFile[],
  columns: readonly Field[],
  slots: readonly number[] | undefined,
): string {
  const first = present(files[0]);
  const decoding = decodingIn(first);
  const storedFields = decoding?.fits === false ? decoding.fields : undefined;
  const corrections: Corrections = decoding?.corrections ?? new Map();
  const context = {
    file: first.location,
    isDropped: droppedTest(first),
    replacesInvalidText: layout.replacesInvalidText,
  };
  const storedName = (index: number): string => helperName(`column${index}`);
  const slot = "CAST(file_index AS BIGINT)";
  const entries: string[] = [];
  const values = columns.map((column, place) => {
    const { type } = column;
    // A field may be asked for under two names, but is read once.
    const index = columns.findIndex(
      ({ id, physicalName }) => id === column.id && physicalName === column.physicalName,
    );
    if (isPrimitive(type) && !isStored(column, files)) {
      const constants = files.map((file) => scalarLiteral(type, file.constants.get(column.id) ?? null));
      return `${withPadding(bySlot(constants, slot), column)} AS ${quoteName(column.name)}`;
    }
    invariant(
      files.every((file) => !decodingIn(file)?.nullableVariants.has(column.id)),
      "a variant that may be NULL is read from a stand-in",
    );
    const readAs = asRead(column, corrections);
    // Under a generated name, a column cannot hide `file_row_number`.
    if (index === place) entries.push(fieldEntry(readAs, column.physicalName, `c${index}`, layout));
    const read = storedFields
      ? fieldFrom(storedFields, storedName, readAs, layout.findColumnsBy !== "name")
      : `c${index}`;
    const stored = correctedColumn(read, column, corrections, context);
    const value = column.inherits
      ? `coalesce(${stored}, ${inheritedSql(column, files, slot, "file_row_number")})`
      : withPadding(stored, column);
    return `${value} AS ${quoteName(column.name)}`;
  });
  if (entries.length === 0)
    entries.push(fieldEntry(present(layout.schema[0]), helperName("none"), "c", layout));
  const start = `read_parquet(${quotePaths(files.map((file) => readablePath(file, columns)))}, ${READ_OPTIONS}`;
  const from = storedFields
    ? `${start}) stored(${storedFields.map((_, index) => storedName(index)).join(", ")})`
    : `${start}, schema = MAP {${entries.join(", ")}})`;
  const place = slots ? `CAST(${bySlot(slots, slot)} AS BIGINT)` : slot;
  return `SELECT ${[...values, `${place} AS ${SLOT}`, `file_row_number AS ${POSITION}`].join(", ")} FROM ${from}`;
}

type Slotted = readonly [slot: number, file: ScanFile];

/** Stand-ins and odd files break up a group where they lie, so that rows come in one order with or without them. */
function runsOf(group: readonly Slotted[], kindOf: (decoding: Decoding | undefined) => number): Slotted[][] {
  const runs: Slotted[][] = [];
  let previous: string | number | undefined;
  for (const [slot, file] of group) {
    const way = needsOwnScan(file) ? `own ${slot}` : kindOf(decodingIn(file));
    if (runs.length === 0 || way !== previous) runs.push([]);
    runs.at(-1)?.push([slot, file]);
    previous = way;
  }
  return runs;
}

/** Like `scanQuery`, for a query without a join. The rows of each file keep their order. */
export function orderedScanQuery(
  layout: ScanLayout,
  files: readonly ScanFile[],
  columns: readonly Field[],
): string {
  if (files.length === 0) return emptyScan(columns);
  const kindOf = scanKinds(columns);
  // A migrated file lacks its partition columns, so it cannot share a scan with one that must be asked for them.
  const wayOf = ({ footer, constants }: ScanFile): string =>
    [kindOf(footer?.decoding), ...columns.filter(({ id }) => constants.has(id)).map(({ id }) => id)].join();
  const groups = [...groupBy(files.entries(), ([, file]) => wayOf(file)).values()].flatMap((group) =>
    runsOf(group, kindOf),
  );
  const parts = groups.map((group) =>
    alikeScan(
      layout,
      group.map(([, file]) => file),
      columns,
      groups.length > 1 ? group.map(([slot]) => slot) : undefined,
    ),
  );
  return parts.length === 1 ? present(parts[0]) : `SELECT * FROM (${parts.join(" UNION ALL ")})`;
}

/** A query for every physical row of the files, deleted ones included: the columns, `SLOT` and `POSITION`. */
export function scanQuery(layout: ScanLayout, files: readonly ScanFile[], columns: readonly Field[]): string {
  return withEstimate(
    orderedScanQuery(layout, files, columns),
    columns.length + 2,
    sum(files, (file) => file.recordCount ?? file.sizeBytes),
  );
}

/** A filter on `POSITION`, by which DuckDB skips every other row group. */
export function inRowGroups(
  groups: readonly { readonly firstRow: number; readonly rows: number }[],
  position = POSITION,
): string {
  return coalesceRanges(groups.map(({ firstRow, rows }) => ({ offset: firstRow, length: rows })))
    .map(({ offset, length }) => `${position} BETWEEN ${offset} AND ${offset + length - 1}`)
    .join(" OR ");
}

/** The SQL of a leaf, in a relation whose columns have the table's names. */
export function leafSql({ path }: Leaf): string {
  const [column, ...nested] = path;
  return nested.reduce(
    (parent, field) => `struct_extract(${parent}, ${quoteText(field.name)})`,
    quoteName(present(column).name),
  );
}

/**
 * Keeps outer filters from running on rows that the query itself drops, where they could raise
 * errors. Unlike a LIMIT, a sample of everything stays parallel.
 */
export function fenced(query: string): string {
  return `SELECT * FROM (${query}) USING SAMPLE 100% (system)`;
}
