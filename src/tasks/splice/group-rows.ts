// The rows that changed row groups will have, in their order.
import { insideTest } from "../../duckdb/positions.js";
import { helperName, quoteName, quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { present } from "../../errors.js";
import type { RowGroup } from "../../parquet/footers.js";
import type { ParquetFile } from "../../scan/parquet-file.js";
import { inRowGroups, orderedScanQuery, POSITION } from "../../scan/scan.js";
import { Positions } from "../../table/positions.js";
import type { Field } from "../../table/schema.js";
import type { ReadLayout } from "../../table/snapshot.js";
import { sum } from "../../util/collections.js";
import type { TaskFile } from "../tasks.js";
import type { Updates } from "./updates.js";

/** Up to this many new rows are patched in from a constant. Finding each takes longer the more there are. */
export const MAX_PATCHED_ROWS = 2048;
const PATCH = helperName("patch");
const RANK = helperName("rank");

/** Row groups of an original, and what becomes of their rows. */
export interface GroupChange {
  readonly read: ReadLayout;
  readonly file: ParquetFile<TaskFile>;
  /** In their order. */
  readonly groups: readonly RowGroup[];
  readonly dropped: Uint32Array;
  readonly updated: Uint32Array;
  readonly updates: Updates | undefined;
}

/** From the first of their rows to the last. */
function spanOf({ groups }: GroupChange): Pick<RowGroup, "firstRow" | "rows"> {
  const [{ firstRow }, last] = [present(groups[0]), present(groups.at(-1))];
  return { firstRow, rows: last.firstRow + last.rows - firstRow };
}

function oldRows(
  { read, file, groups }: GroupChange,
  columns: readonly Field[],
  kept: TaskFile["kept"],
): string {
  const names = [...columns.map(({ name }) => quoteName(name)), POSITION].join(", ");
  return `SELECT ${names} FROM (${orderedScanQuery(read, [{ ...file, kept }], columns)}) WHERE (${inRowGroups(groups)})`;
}

function rowsWithout(change: GroupChange, columns: readonly Field[], left: Uint32Array): string {
  const span = spanOf(change);
  const rows = oldRows(change, columns, { side: "outside", positions: Positions.of(left) });
  if (left.length === 0) return rows;
  const own = Positions.of(left.map((position) => position - span.firstRow));
  const isLeft = insideTest(`${POSITION} - ${span.firstRow}`, own, span.rows);
  // In a CASE, so that it never sees another row group's position.
  return `${rows} AND CASE WHEN ${inRowGroups(change.groups)} THEN NOT (${isLeft}) END`;
}

function freshRows({ file, groups }: GroupChange, { table }: Updates): string {
  return `(FROM ${table} WHERE file = ${file.id} AND (${inRowGroups(groups, "position")}))`;
}

/** An updated row has no version of its own, and so takes that of its commit. */
const NO_VERSION = "CAST(NULL AS BIGINT)";

function freshName({ id, inherits }: Field, { names }: Updates): string | undefined {
  return inherits === "rowId" ? "row_id" : names.get(id);
}

function unchangedAmong(columns: readonly Field[], updates: Updates): Field[] {
  return columns.filter((column) => !freshName(column, updates) && !column.inherits);
}

function updatedRows(change: GroupChange, updates: Updates, columns: readonly Field[]): string {
  const unchanged = unchangedAmong(columns, updates);
  const values = columns.map((column) => {
    const name = freshName(column, updates);
    const value = name ? `fresh.${name}` : column.inherits ? NO_VERSION : `old.${quoteName(column.name)}`;
    return `${value} AS ${quoteName(column.name)}`;
  });
  const old = oldRows(change, unchanged, { side: "inside", positions: updates.positions });
  return `SELECT ${values.join(", ")}, fresh.position AS ${POSITION} FROM ${freshRows(change, updates)} fresh
    ${unchanged.length > 0 ? `JOIN (${old}) old ON old.${POSITION} = fresh.position` : ""}`;
}

function sortedRows(change: GroupChange, updates: Updates, columns: readonly Field[]): string {
  const { groups, dropped, updated } = change;
  const isWhole = updated.length === sum(groups, ({ rows }) => rows);
  // The new rows are stored in their order, which only a join or a union would lose.
  if (isWhole && unchangedAmong(columns, updates).length === 0) return updatedRows(change, updates, columns);
  const left = new Uint32Array(dropped.length + updated.length);
  left.set(dropped);
  left.set(updated, dropped.length);
  const others = left.length < sum(groups, ({ rows }) => rows) ? [rowsWithout(change, columns, left)] : [];
  return `FROM (${[...others, updatedRows(change, updates, columns)].join(" UNION ALL ")}) ORDER BY ${POSITION}`;
}

/** The old rows stream by with no join, which would lose their order, and so with no sort. */
async function patchedRows(
  session: Session,
  change: GroupChange,
  updates: Updates,
  columns: readonly Field[],
): Promise<string> {
  const [span, { dropped }] = [spanOf(change), change];
  const lists = ["position", ...columns.flatMap(({ id }) => updates.names.get(id) ?? [])].map(
    (name) => `${name}: list(${name} ORDER BY position)`,
  );
  const bits = `bits: bitstring_agg(position - ${span.firstRow}, 0, ${span.rows - 1})`;
  await session.run(
    `SET VARIABLE ${PATCH} = (SELECT {${bits}, ${lists.join(", ")}} FROM ${freshRows(change, updates)})`,
  );
  const patch = `getvariable(${quoteText(PATCH)})`;
  const values = columns.map(({ id, name, inherits }) => {
    const [old, own] = [quoteName(name), updates.names.get(id)];
    const fresh = inherits === "rowVersion" ? NO_VERSION : own && `${patch}.${own}[${RANK}]`;
    return fresh ? `CASE WHEN ${RANK} IS NULL THEN ${old} ELSE ${fresh} END AS ${old}` : old;
  });
  const isUpdated = `get_bit(${patch}.bits, CAST(${POSITION} - ${span.firstRow} AS INTEGER)) = 1`;
  const rank = `CASE WHEN ${isUpdated} THEN list_position(${patch}.position, ${POSITION}) END`;
  return `SELECT ${values.join(", ")} FROM (SELECT *, ${rank} AS ${RANK} FROM (${rowsWithout(change, columns, dropped)}))`;
}

/** A query for some of the columns. It holds for this session, until the next call. */
export async function groupRows(
  session: Session,
  change: GroupChange,
  columns: readonly Field[],
): Promise<string> {
  const { file, dropped, updated, updates } = change;
  const isSet = ({ id, inherits }: Field): boolean =>
    inherits === "rowVersion" || updates?.names.has(id) === true;
  if (!updates || updated.length === 0 || !columns.some(isSet)) return rowsWithout(change, columns, dropped);
  // An odd file's old values may stop a query that looks at them.
  return updated.length <= MAX_PATCHED_ROWS && !file.isOdd
    ? patchedRows(session, change, updates, columns)
    : sortedRows(change, updates, columns);
}
