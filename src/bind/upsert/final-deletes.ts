// A soft delete keeps its row, also one that came in the same batch.
import type { Session } from "../../duckdb/session.js";
import { STAGED_COLUMNS, type StagedSource } from "../../sources/staged.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import { IS_DELETE } from "./upsert-fold.js";

/**
 * Where deletes follow a key's last other event, that event sets the flag in their place. `flagged` has `IS_DELETE`, and
 * `keys` and `flag` are columns of the staged table.
 */
export async function withFinalDeletesAsFlags(
  session: Session,
  source: StagedSource,
  flagged: string,
  { keys, flag }: { readonly keys: readonly string[]; readonly flag: string },
): Promise<StagedSource> {
  const ends = `SELECT ${SOURCE_ROW} AS place, max(${SOURCE_ROW}) FILTER (NOT ${IS_DELETE}) OVER own AS last_live, max(${SOURCE_ROW}) OVER own AS last_any
    FROM (${flagged}) given(${source.columns.map((_, index) => `c${index}`).join(", ")}) WINDOW own AS (PARTITION BY ${keys.join(", ")})`;
  const replaced = `SELECT * FROM (${ends}) WHERE last_any > last_live AND place >= last_live`;
  const table = await session.materialize(
    "flagged",
    `WITH replaced AS MATERIALIZED (${replaced})
     SELECT * EXCLUDE (event_place) REPLACE (event_place IN (SELECT last_live FROM replaced) AS ${flag})
     FROM (SELECT ${STAGED_COLUMNS}, rowid AS event_place FROM ${source.table})
     WHERE event_place NOT IN (SELECT place FROM replaced WHERE place > last_live) ORDER BY event_place`,
  );
  return { ...source, table };
}
