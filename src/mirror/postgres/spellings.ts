// Whether the server still takes the values that its log has given for a column.
import type { Engine } from "../../duckdb/engine.js";
import { present } from "../../errors.js";
import { unescaped } from "./column-types.js";
import { type Connection, stateBehind } from "./connection.js";
import { fileSql, type MappedSpool } from "./spooled-rows.js";
import type { RecordedColumn } from "./table-record.js";

/** A value that does not fit its type, or fails its domain's check. */
const UNFIT_STATES = /^2[23]/;

export async function areReadable(
  connection: Connection,
  engine: Engine,
  spools: readonly MappedSpool[],
  { number, type }: RecordedColumn,
): Promise<boolean> {
  const selects = spools.flatMap(({ spool, numbers }) =>
    numbers.includes(number)
      ? `SELECT f${numbers.indexOf(number)} AS spelled FROM ${fileSql(spool, numbers.length)}`
      : [],
  );
  if (selects.length === 0) return true;
  const [named] = await connection.rows("SELECT format_type($1, NULL) AS name", [type]);
  const reading = `SELECT count(CAST(own AS ${present(named?.name)})) FROM unnest($1::text[]) own`;
  const values = `SELECT ${unescaped("spelled")} AS text FROM (SELECT DISTINCT spelled FROM (${selects.join(" UNION ALL ")})) WHERE spelled IS NOT NULL`;
  try {
    await engine.withSession(async (session) => {
      for await (const rows of session.batches(values))
        await connection.rows(reading, [rows.map(({ text }) => text)]);
    });
    return true;
  } catch (error) {
    if (UNFIT_STATES.test(stateBehind(error) ?? "")) return false;
    throw error;
  }
}
