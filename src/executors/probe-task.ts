// Step 3: finds the live target rows that a statement touches, reading only what its conditions need.
import { isValueFailure } from "../engine/failures.js";
import { readFooters } from "../engine/footers.js";
import { liveScanQuery } from "../engine/live-rows.js";
import { PositionTable } from "../engine/positions.js";
import { rowTestSql } from "../engine/range-test.js";
import { bySlot, fenced, isStored, POSITION, scanQuery, SLOT } from "../engine/scan.js";
import { present } from "../errors.js";
import { readVector } from "../storage/vectors.js";
import { mapConcurrently, sum } from "../table/collections.js";
import type { Positions } from "../table/positions.js";
import type { Predicate } from "../table/predicate.js";
import { clausesOf, firstTrueClause, type Plan, SOURCE_ROW } from "./plan.js";
import { idList, type ProbeFile, type ProbeReport, type TaskContext } from "./tasks.js";

type Scanner = (files: readonly ProbeFile[], predicate: Predicate) => string | Promise<string>;

function placeColumns(files: readonly ProbeFile[]): string {
  return `${bySlot(
    files.map((file) => file.id),
    SLOT,
  )} AS file, ${POSITION} AS position`;
}

function matchedRows(plan: Plan, files: readonly ProbeFile[], scan: string): string {
  const source = present(plan.source);
  return `SELECT ${placeColumns(files)}, ${SOURCE_ROW}, clause FROM (
    SELECT ${SLOT}, ${POSITION}, ${SOURCE_ROW}, ${firstTrueClause(clausesOf(plan, "matched"))}
    FROM (${scan}) ${plan.targetAlias} JOIN (${source.query}) ${source.alias} ON ${present(plan.on)}
  ) hits(${SLOT}, ${POSITION}, ${SOURCE_ROW}, clause)`;
}

function takenUnmatchedRows(
  plan: Plan,
  files: readonly ProbeFile[],
  scan: string,
  predicate: Predicate,
): string {
  const { source, on, targetAlias } = plan;
  const clauses = clausesOf(plan, "notMatchedBySource");
  // Fenced, so that the clauses' conditions never see a row that has a match.
  const unmatched =
    source && on !== undefined
      ? fenced(`SELECT ${targetAlias}.* FROM (SELECT * FROM (${scan}) WHERE ${rowTestSql(predicate)}) ${targetAlias}
          ANTI JOIN (${source.query}) ${source.alias} ON ${on}`)
      : scan;
  // A lone condition stays a plain filter, which DuckDB can push into the scan.
  const [only] = clauses.length === 1 ? clauses : [];
  const clause = only ? String(only.index) : firstTrueClause(clauses);
  return `SELECT ${placeColumns(files)}, NULL, clause FROM (
    SELECT ${SLOT}, ${POSITION}, ${clause} FROM (${unmatched}) ${targetAlias} WHERE ${only ? (only.condition ?? "true") : `${clause} IS NOT NULL`}
  ) hits(${SLOT}, ${POSITION}, clause)`;
}

async function insertHits(
  { session, plan, touchTable }: TaskContext,
  files: readonly ProbeFile[],
  scan: Scanner,
): Promise<void> {
  const parts: string[] = [];
  const matchable = files.filter((file) => file.mayMatch);
  if (plan.mayMatch && matchable.length > 0)
    parts.push(matchedRows(plan, matchable, await scan(matchable, plan.mayMatch)));
  const takeable = files.filter((file) => file.mayBeTakenUnmatched);
  const predicate = plan.mayBeTakenUnmatched;
  if (predicate && takeable.length > 0)
    parts.push(takenUnmatchedRows(plan, takeable, await scan(takeable, predicate), predicate));
  await session.run(`INSERT INTO ${touchTable} ${parts.join(" UNION ALL ")}`);
}

/** Takes rows out of the touch set. */
export async function dropTouched(
  { session, touchTable }: TaskContext,
  rows: Iterable<readonly [number, Positions]>,
): Promise<void> {
  const dropped = [...rows].filter(([, positions]) => positions.size > 0);
  if (dropped.length === 0) return;
  const table = await PositionTable.load(session, dropped);
  const entries = table.filter(
    `SELECT rowid AS entry, file, position FROM ${touchTable}`,
    "file",
    "position",
    "inside",
  );
  await session.run(`DELETE FROM ${touchTable} WHERE rowid IN (SELECT entry FROM (${entries}))`);
  await table.drop(session);
}

/** Returns the files whose earlier deletes bear on the result. */
async function findHits(context: TaskContext, files: readonly ProbeFile[]): Promise<readonly ProbeFile[]> {
  const { session, storage, plan, touchTable } = context;
  try {
    await insertHits(context, files, (group) => scanQuery(plan.read, group, plan.probeColumns));
  } catch (error) {
    // The first try saw deleted rows too, to spare loading their vectors. One may have raised the error.
    if (!files.some((file) => file.vector) || !isValueFailure(error)) throw error;
    await insertHits(context, files, (group, predicate) =>
      liveScanQuery(session, storage, {
        layout: plan.read,
        files: group,
        columns: plan.probeColumns,
        predicate,
      }),
    );
    return files;
  }
  const rows = await session.rows<{ file: number }>(
    `SELECT DISTINCT file FROM ${touchTable} WHERE file IN ${idList(files)}`,
  );
  const hit = new Set(rows.map((row) => row.file));
  return files.filter((file) => hit.has(file.id));
}

/** Adds the files' entries to the touch set. */
export async function runProbeTask(
  context: TaskContext,
  files: readonly ProbeFile[],
): Promise<ProbeReport[]> {
  const { session, storage, plan } = context;
  const footers = await readFooters(session, plan.read, files);
  const counted = files.map((file, index) => {
    const footer = present(footers[index]);
    context.footers.set(file.id, footer);
    return { ...file, recordCount: footer.recordCount, footer };
  });
  const hit = await findHits(context, counted);
  const vectors = new Map(
    await mapConcurrently(hit, async (file) => [file.id, await readVector(storage, file)] as const),
  );
  await dropTouched(context, vectors);
  const columns = plan.probeColumns.filter((column) => isStored(column, files));
  return counted.map(({ id, recordCount, footer }) => ({
    id,
    recordCount,
    bytesRead: sum(columns, (column) => footer.columnBytes(column) ?? 0),
    deleted: vectors.get(id),
  }));
}
