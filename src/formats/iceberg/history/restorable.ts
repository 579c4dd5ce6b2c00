import { UnsupportedFeatureError } from "../../../errors.js";
import { findNamed, leavesOf } from "../../../table/schema.js";
import { ancestry } from "../metadata/metadata.js";
import type { TableState } from "../metadata/table-state.js";

/** A restore keeps today's columns. After a REPLACE those may be others, which the past's rows would leave NULL. */
export function refuseLostColumns(now: TableState, then: TableState): void {
  const live = new Set(leavesOf(now.schema).map(({ field }) => field.id));
  const isEarlier = ancestry(now.metadata, now.branch).some(({ id }) => id === then.snapshot?.id);
  // One that was plainly dropped stays so. One that was made anew would look restored, and be empty.
  const lost = leavesOf(then.schema).find(
    ({ field, path: [column = field] }) =>
      !live.has(field.id) &&
      (!isEarlier || (findNamed(now.schema, column.name)?.id ?? column.id) !== column.id),
  );
  if (!lost) return;
  const version = then.snapshot?.sequenceNumber ?? 0;
  throw new UnsupportedFeatureError(
    `Restoring ${now.location} to version ${version} is not supported, since the column "${lost.path[0]?.name ?? ""}" has been replaced. ` +
      `Write CREATE OR REPLACE TABLE … AS SELECT * FROM … VERSION AS OF ${version}`,
  );
}
