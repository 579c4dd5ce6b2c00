import type { Storage } from "../storage/storage.js";
import { mapConcurrently } from "../table/collections.js";
import { hasDeletes } from "../table/files.js";
import type { Predicate } from "../table/predicate.js";
import type { Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { readDeleted } from "./deleted-rows.js";
import { readFooter, withFooter } from "./footers.js";
import { PositionTable } from "./positions.js";
import { quoteName } from "./quote.js";
import { rowTestSql } from "./range-test.js";
import { fenced, POSITION, type ScanFile, scanQuery, SLOT } from "./scan.js";
import type { Session } from "./session.js";

export interface LiveScan {
  readonly layout: ReadLayout;
  readonly files: readonly ScanFile[];
  readonly columns: readonly Field[];
  /** Rows that fail it may be left out. */
  readonly predicate: Predicate;
}

/** Like `scanQuery`, without the deleted rows, which no outer expression ever sees. */
export async function liveScanQuery(session: Session, storage: Storage, scan: LiveScan): Promise<string> {
  const { layout, files, columns, predicate } = scan;
  const vectors = await readDeleted({ session, storage }, layout, files);
  const deleted = await PositionTable.load(session, vectors.entries());
  const candidates = `SELECT * FROM (${scanQuery(layout, files, columns)}) WHERE ${rowTestSql(predicate)}`;
  return fenced(deleted.filter(candidates, SLOT, POSITION, "outside"));
}

/** A query for the live rows of the files, with exactly the table's columns and the `hidden` ones. */
export async function tableQuery(
  session: Session,
  storage: Storage,
  scan: Omit<LiveScan, "columns">,
  hidden: readonly Field[] = [],
): Promise<string> {
  const columns = [...scan.layout.schema, ...hidden];
  // A file that is not the one that the table recorded would otherwise read as other rows, or as NULLs.
  const files = await mapConcurrently(scan.files, async (file) =>
    withFooter(file, await readFooter(storage, scan.layout, file)),
  );
  const whole = files.filter((file) => !hasDeletes(file));
  const masked = files.filter(hasDeletes);
  // Files without deletes need no fence, so DuckDB can push every filter into them.
  const parts = whole.length > 0 || masked.length === 0 ? [scanQuery(scan.layout, whole, columns)] : [];
  if (masked.length > 0)
    parts.push(await liveScanQuery(session, storage, { ...scan, files: masked, columns }));
  const names = columns.map((column) => quoteName(column.name)).join(", ");
  return parts.map((part) => `SELECT ${names} FROM (${part})`).join(" UNION ALL ");
}
