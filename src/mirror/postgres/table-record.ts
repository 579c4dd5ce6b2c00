// What a lake table records of its source, and whether the source has changed since in a way that the log does not show.
import { sqlType } from "../../duckdb/types.js";
import type { MirrorMode } from "../types.js";
import type { TablePart } from "./catalog.js";
import type { Relation } from "./pgoutput.js";
import { publicationOf } from "./publication-names.js";
import type { TablePlan } from "./table-plan.js";

export const RECORD_VERSION = 1;

/** `varchar` and `text`, between which a column changes with no effect on its values. */
const PLAIN_TEXTS = [25, 1043];

export interface RecordedColumn {
  readonly number: number;
  readonly name: string;
  readonly type: number;
  readonly version: string;
  readonly spellings?: readonly string[];
  /** Its type in the lake. Absent if it is left out. */
  readonly stored?: string;
}

/** It is stored as JSON. */
export interface TableRecord {
  readonly version: number;
  readonly job: string;
  /** The server's system identifier. */
  readonly system: string;
  readonly oid: number;
  readonly membership: number | undefined;
  readonly mode: MirrorMode;
  readonly attributes: number;
  readonly columns: readonly RecordedColumn[];
  /** Column numbers. */
  readonly key: readonly number[];
  /** By the OID of each part that holds rows. */
  readonly files: Readonly<Record<string, number>>;
  /** By the OID of each partition. */
  readonly attachments?: Readonly<Record<string, string>>;
  /** The columns change in a commit before the rows do. Until the table's position is `until`, the log may have the old ones. */
  readonly earlier?: { readonly record: TableRecord; readonly until: string };
  /** Whether the columns have been changed for a copy that is still to come. */
  readonly awaitsCopy?: true;
}

export interface JobIdentity {
  readonly job: string;
  readonly system: string;
}

export function recordOf(
  { job, system }: JobIdentity,
  { table, settings: { mode }, columns, key }: TablePlan,
): TableRecord {
  return {
    version: RECORD_VERSION,
    job,
    system,
    oid: table.oid,
    membership: table.memberships[publicationOf(job, mode)],
    mode,
    attributes: table.attributes,
    columns: columns.map(({ number, name, type, version, spellings, field }) => ({
      number,
      name,
      type,
      version,
      ...(field && spellings.length > 0 && { spellings }),
      ...(field && { stored: sqlType(field.type) }),
    })),
    key: key.flatMap((name) => columns.find((column) => column.name === name)?.number ?? []),
    files: Object.fromEntries(table.parts.flatMap(({ oid, file }) => (file === 0 ? [] : [[oid, file]]))),
    ...(table.isPartitioned && {
      attachments: Object.fromEntries(
        table.parts.flatMap(({ oid, attachment }) => (attachment === null ? [] : [[oid, attachment]])),
      ),
    }),
  };
}

/** The record by which the log is read from a table's position on. */
export function recordAt(record: TableRecord, position: bigint): TableRecord {
  return record.earlier && position < BigInt(record.earlier.until) ? record.earlier.record : record;
}

export function numbered({ columns }: TableRecord, number: number): RecordedColumn | undefined {
  return columns.find((column) => column.number === number);
}

/** Equal for two records whose changes the log spells alike. */
export function layoutOf({ columns, attributes }: TableRecord): string {
  return JSON.stringify([
    attributes,
    columns.map(({ number, name, type, stored, spellings }) => [number, name, type, stored, spellings]),
  ]);
}

function changeOfColumn(
  before: RecordedColumn,
  after: RecordedColumn,
  isRewritten: boolean,
): string | undefined {
  if (after.stored === undefined) return undefined;
  if (before.stored === undefined) return "was left out until now";
  const isText = [before, after].every(({ type }) => PLAIN_TEXTS.includes(type));
  const isWider = [before, after].every(({ stored }) => stored?.startsWith("DECIMAL"));
  if ((before.type !== after.type && !isText) || (before.stored !== after.stored && !isWider))
    return "has another type";
  // ALTER … TYPE … USING may keep the type. VACUUM FULL and TRUNCATE leave the column's own row alone.
  if (isRewritten && before.version !== after.version) return "was altered, and the table rewritten";
  const spellings = new Set(after.spellings);
  return before.spellings?.some((own) => !spellings.has(own))
    ? "has a type whose values are now spelled otherwise"
    : undefined;
}

/** The log gives columns by name and order only, which must tell which is which. */
function isAmbiguous(before: TableRecord, after: TableRecord): boolean {
  const added = after.columns.filter(({ number }) => !numbered(before, number));
  if (added.length !== after.attributes - before.attributes) return true;
  if (before.columns.every(({ number }) => numbered(after, number))) return false;
  return (
    added.some(({ name }) => before.columns.some((old) => old.name === name)) ||
    before.columns.some(({ number, name }) => (numbered(after, number)?.name ?? name) !== name)
  );
}

/** Words for what has changed the table's rows with no event, if anything has. */
export function changeBehindLog(
  before: TableRecord,
  after: TableRecord,
  { columns, table }: TablePlan,
): string | undefined {
  if (before.awaitsCopy) return "Its last copy was cut off";
  if (before.oid !== after.oid) return "It is another table now";
  if (before.membership !== after.membership) return "It has been out of the publication";
  if (before.key.join() !== after.key.join()) return "Its key has changed";
  const files = Object.entries(before.files);
  const isRewritten = files.some(([oid, file]) => (after.files[oid] ?? file) !== file);
  // A table's first file has its OID for a number.
  const hasLostRows =
    files.some(([oid, file]) => after.files[oid] !== file) ||
    table.parts.some(
      ({ oid, file, isBornPartition }) =>
        isBornPartition && file !== 0 && file !== (before.files[oid] ?? oid),
    );
  if (table.isPartitioned && after.mode !== "append" && hasLostRows)
    return "A partition was dropped, detached, truncated or rewritten";
  if (
    Object.entries(before.attachments ?? {}).some(([oid, own]) => (after.attachments?.[oid] ?? own) !== own)
  )
    return "A partition was detached and attached again";
  for (const column of after.columns) {
    const old = numbered(before, column.number);
    const isFilled =
      isRewritten ||
      column.number <= before.attributes ||
      columns.some((own) => own.number === column.number && own.hasMissing);
    const change = old
      ? changeOfColumn(old, column, isRewritten)
      : isFilled && column.stored && "was added with values for the old rows";
    if (change) return `The column "${column.name}" ${change}`;
  }
  return isAmbiguous(before, after)
    ? "Columns were dropped and renamed or added, which the log cannot tell apart"
    : undefined;
}

/** The new partitions that may have brought rows with them. */
export function attachedParts(before: TableRecord, { table }: TablePlan): TablePart[] {
  return table.parts.filter(
    ({ oid, file, isBornPartition }) => file !== 0 && !isBornPartition && !(oid in before.files),
  );
}

/** The columns whose enums have new labels. One may have been used and renamed since, which the catalog does not show. */
export function newlySpelled(before: TableRecord, after: TableRecord): RecordedColumn[] {
  return after.columns.filter(({ number, spellings }) => {
    const known = new Set(numbered(before, number)?.spellings);
    return spellings?.some((own) => !known.has(own));
  });
}

/** The number of each column that the log gives, at some time between two records. Undefined if it fits neither. */
export function columnNumbers(
  before: TableRecord,
  after: TableRecord,
  { columns }: Relation,
): number[] | undefined {
  const kept = before.columns.filter(({ number }) => numbered(after, number));
  const known = [...before.columns, ...after.columns];
  // While none is dropped, each keeps its place, whatever it is called.
  const numbers = columns.map(({ name }, place) =>
    kept.length === before.columns.length
      ? after.columns[place]?.number
      : known.find((own) => own.name === name)?.number,
  );
  const fits = columns.every(({ type }, place) => {
    const number = numbers[place] ?? 0;
    const isUnused = numbered(after, number)?.stored === undefined;
    return (
      number > (numbers[place - 1] ?? 0) &&
      (isUnused || known.some((own) => own.number === number && own.type === type))
    );
  });
  return fits && kept.every(({ number }) => numbers.includes(number)) ? (numbers as number[]) : undefined;
}
