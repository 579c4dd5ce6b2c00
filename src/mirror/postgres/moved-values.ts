// An update that changes a row's key does not log the large values that it leaves alone. They are in the row's earlier
// changes, under any of its earlier keys, or else in the lake under the first of those.
import { helperName, quoteName, quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { present } from "../../errors.js";
import { givenColumnName, type StagedSource } from "../../sources/staged.js";
import type { Input } from "../../sql/tree.js";
import type { TablePlan } from "./table-plan.js";

/** The column with each change's `RowKind`. */
export const KIND = helperName("kind");
/** The name under which the statement must have its own target. */
export const OWN_TABLE = "mirrored";

interface Staging {
  readonly session: Session;
  readonly stage: (input: Input) => Promise<StagedSource>;
}

/**
 * Gives the `origin` of each change of a row that has moved. A stay is a row's time under one key: it goes by the change
 * that began it or, if that was before the batch, by -1 minus its first change. The origin is the row's first stay.
 */
function originsSql(changes: string, key: string): string {
  return `WITH RECURSIVE stays AS (
      SELECT rowid AS change, ${KIND}, coalesce(max(rowid) FILTER (${KIND} IN ('i', 'm')) OVER (PARTITION BY ${key} ORDER BY rowid),
        -1 - min(rowid) OVER (PARTITION BY ${key})) AS stay FROM ${changes}
    ), moves AS (
      SELECT moved.stay, old.stay AS previous FROM stays moved JOIN stays old ON old.change = moved.change - 1 WHERE moved.${KIND} = 'm'
    ), origins (stay, origin) AS (
      SELECT previous, previous FROM moves WHERE previous NOT IN (SELECT stay FROM moves)
      UNION ALL SELECT moves.stay, origin FROM origins JOIN moves ON previous = origins.stay
    ) SELECT change, origin FROM stays JOIN origins USING (stay)`;
}

/** A table like `changes`, in which each change of key has the columns at the `unchanged` indexes. */
export async function withMovedValues(
  { session, stage }: Staging,
  changes: string,
  { fields, key }: TablePlan,
  unchanged: readonly number[],
): Promise<string> {
  const keyIndexes = key.map((name) => fields.findIndex((field) => field.name === name));
  const keyColumns = keyIndexes.map((index) => `c${index}`).join(", ");
  const origins = await session.materialize("origins", originsSql(changes, keyColumns));
  const firstKeys = `SELECT -1 - rowid AS origin, ${keyColumns} FROM ${changes} WHERE -1 - rowid IN (SELECT origin FROM ${origins})`;
  const keyFile = quoteText(session.tempFile(".parquet"));
  await session.run(`COPY (${firstKeys}) TO ${keyFile}`);

  const named = (index: number): string => `t.${quoteName(present(fields[index]).name)}`;
  const stored = await stage({
    kind: "query",
    sql: `SELECT k.origin, ${unchanged.map((index) => `[${named(index)}] AS v${index}`).join(", ")}
      FROM ${OWN_TABLE} t JOIN ${keyFile} k ON ${keyIndexes.map((index) => `${named(index)} = k.c${index}`).join(" AND ")}`,
  });

  // Each value is in a list of one, which tells a NULL from none.
  const newest = unchanged.map(
    (
      index,
      place,
    ) => `coalesce(last_value(CASE WHEN ${givenColumnName(index)} THEN [own.c${index}] END IGNORE NULLS)
      OVER (PARTITION BY origin ORDER BY change), stored.c${place + 1}) AS v${index}`,
  );
  const filled = `SELECT change, ${newest.join(", ")} FROM ${origins} JOIN ${changes} own ON own.rowid = change
    LEFT JOIN ${stored.table} stored ON stored.c0 = origin QUALIFY ${KIND} = 'm'`;
  const replaced = unchanged.flatMap((index) => [
    `CASE WHEN v${index} IS NULL THEN c${index} ELSE v${index}[1] END AS c${index}`,
    `${givenColumnName(index)} OR v${index} IS NOT NULL AS ${givenColumnName(index)}`,
  ]);
  return session.materialize(
    "filled",
    `SELECT own.* EXCLUDE (${KIND}) REPLACE (${replaced.join(", ")}) FROM ${changes} own LEFT JOIN (${filled}) ON change = own.rowid ORDER BY own.rowid`,
  );
}
