// The rows that a statement changes: a few for a dry run, or all for RETURNING.
import { hideFromStars } from "../bind/query/hidden-columns.js";
import { quoteName } from "../duckdb/quote.js";
import { descendants, parseQueries, printQuery } from "../duckdb/syntax.js";
import type { Row } from "../duckdb/values.js";
import { present, UnsupportedFeatureError } from "../errors.js";
import { Positions } from "../table/positions.js";
import { unusedName } from "../table/schema.js";
import type { LocalExecutor } from "../tasks/local-executor.js";
import { type Candidate, toApplyFile } from "./candidate.js";
import type { PreviewRow } from "./result.js";

const PREVIEW_ROWS = 10;

function withDeletes(candidates: readonly Candidate[]): Candidate[] {
  return candidates.filter(({ rows: { deleted } }) => deleted.size > 0);
}

export async function previewOf(
  executor: LocalExecutor,
  candidates: readonly Candidate[],
): Promise<PreviewRow[]> {
  const { session } = executor.context;
  const rows: PreviewRow[] = [];
  for (const change of ["insert", "update"] as const) {
    for (const row of await session.rows(`${executor.newRows(change)} LIMIT ${PREVIEW_ROWS}`))
      rows.push({ change, row });
  }
  let left = PREVIEW_ROWS;
  for (const candidate of withDeletes(candidates)) {
    const first = Positions.of([...candidate.rows.deleted.toArray().slice(0, left)]);
    for (const row of await executor.withTargetRows(toApplyFile(candidate, first), (query) =>
      session.rows(query),
    ))
      rows.push({ change: "delete", row });
    if ((left -= first.size) === 0) break;
  }
  return rows;
}

/** `list` sees each row as it is written, or as it was if it is deleted, and `merge_action`. */
export async function returnedRows(
  executor: LocalExecutor,
  candidates: readonly Candidate[],
  list: string,
): Promise<Row[]> {
  const { session, plan } = executor.context;
  const action = unusedName(plan.read.schema, "merge_action");
  const marked = (query: string, word: string): string =>
    `SELECT *, '${word}' AS ${quoteName(action)} FROM (${query})`;
  const table = await session.materialize("returned", marked(executor.newRows("update"), "UPDATE"));
  await session.run(`INSERT INTO ${table} ${marked(executor.newRows("insert"), "INSERT")}`);
  for (const candidate of withDeletes(candidates)) {
    const file = toApplyFile(candidate, candidate.rows.deleted);
    await executor.withTargetRows(file, (query) =>
      session.run(`INSERT INTO ${table} ${marked(query, "DELETE")}`),
    );
  }
  const query = present(
    (await parseQueries(session, [`SELECT ${list} FROM ${table} ${plan.targetAlias}`], [list]))[0],
  );
  if (descendants(query).some((node) => node.subquery))
    throw new UnsupportedFeatureError("A subquery is not supported in RETURNING");
  hideFromStars(query, () => [action]);
  return session.rows(await printQuery(session, query));
}
