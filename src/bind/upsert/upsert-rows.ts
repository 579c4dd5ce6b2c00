// Cuts an upsert's source down to one row for each key.
import { helperName, quoteName, quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { isSameType } from "../../duckdb/strict-cast.js";
import { InvalidInputError, present } from "../../errors.js";
import { placeOf, sourceQuery, STAGED_COLUMNS, type StagedSource } from "../../sources/staged.js";
import type { UpsertRule } from "../../sql/tree.js";
import { findNamed, requireNamed, type Schema } from "../../table/schema.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import { Expressions } from "../expressions.js";
import type { Inputs } from "../query/inputs.js";
import { Scope } from "../scope.js";
import { withFinalDeletesAsFlags } from "./final-deletes.js";
import { textSortKeys } from "./ordering.js";
import { folded, type FoldedSource, IS_DELETE, rank } from "./upsert-fold.js";

export { IS_DELETE };

/** The source's columns by name, its helpers, and `SOURCE_ROW`. */
export function numberedQuery(source: StagedSource, ...extra: string[]): string {
  const helpers = source.columns.flatMap(({ textColumn, givenColumn }) =>
    [textColumn ?? [], givenColumn ?? []].flat(),
  );
  return sourceQuery(source, ...helpers, ...extra, `rowid AS ${SOURCE_ROW}`);
}

export function relationOf(query: string, alias: string): string {
  return `(${query}) ${quoteName(alias)}`;
}

/** SQL for words such as `id = 7, region = north`. */
export function describeColumnsSql(source: StagedSource, names: readonly string[]): string {
  const parts = source.columns.flatMap(({ name }, index) =>
    findNamed(
      names.map((wanted) => ({ name: wanted })),
      name,
    )
      ? [`${quoteText(`${name} = `)} || coalesce(left(CAST(c${index} AS VARCHAR), 100), 'NULL')`]
      : [],
  );
  return `concat_ws(', ', ${parts.join(", ") || "NULL"})`;
}

function sourceColumns(source: StagedSource, names: readonly string[]): string[] {
  return names.map(
    (name) =>
      `c${source.columns.indexOf(requireNamed(source.columns, name, `The source (${source.label})`))}`,
  );
}

/** Refuses NULL keys, and counts the others. If one is repeated, gives the sort keys by which its winning row comes first. */
async function rankingOfRepeats(
  session: Session,
  source: StagedSource,
  { key, orderBy, lastWins, guard, isPartial, isStreamed }: UpsertRule,
  schema: Schema,
): Promise<{ keyCount: number; sortKeys?: string[] }> {
  const { table, label } = source;
  const keys = sourceColumns(source, key);
  const order = sourceColumns(source, orderBy);
  const words = describeColumnsSql(source, key);
  const [{ firstNull, keyCount, rowCount } = {}] = await session.rows<{
    firstNull?: bigint | null;
    keyCount?: bigint;
    rowCount?: bigint;
  }>(
    `SELECT min(rowid) FILTER (${keys.map((column) => `${column} IS NULL`).join(" OR ")}) AS "firstNull",
       count(DISTINCT (${keys.join(", ")})) AS "keyCount", count(*) AS "rowCount" FROM ${table}`,
  );
  if (typeof firstNull === "bigint") {
    const [row] = await session.rows<{ words: string }>(
      `SELECT ${words} AS words FROM ${table} WHERE rowid = ${firstNull}`,
    );
    throw new InvalidInputError(
      "NULL_KEY",
      `There is a NULL in the key ${row?.words ?? ""} (${await placeOf(source, Number(firstNull))})`,
    );
  }
  if (keyCount === rowCount) return { keyCount: Number(keyCount) };
  // Which of a key's rows are late depends on the order in which they come, and only a stream has one.
  const cannotFold = isPartial && guard !== undefined && !isStreamed;
  if (cannotFold || (order.length === 0 && !lastWins)) {
    const [row] = await session.rows<{ words: string; rows: bigint[] }>(
      `SELECT ${words} AS words, min(rowid, 2) AS rows FROM ${table} GROUP BY ${keys.join(", ")} HAVING count(*) > 1 ORDER BY rows LIMIT 1`,
    );
    const places: string[] = [];
    for (const repeat of row?.rows ?? []) places.push(await placeOf(source, Number(repeat)));
    throw new InvalidInputError(
      "DUPLICATE_KEY",
      `The key ${row?.words ?? ""} is repeated (${places.join(", and ")}). ` +
        (cannotFold
          ? "A partial upsert with a guard takes one row for each key"
          : "Give orderBy (--order-by) to say which row wins"),
    );
  }
  const sortKeys: string[] = [];
  for (const [index, column] of order.entries()) {
    const { name, type } = requireNamed(source.columns, present(orderBy[index]), label);
    const isLooseText = isSameType(type, { kind: "string" }) && !findNamed(schema, name);
    sortKeys.push(...(isLooseText ? await textSortKeys(session, table, column, name) : [column]));
  }
  return { keyCount: Number(keyCount), sortKeys };
}

/** With the soft-delete flag as a column that is false, so that a row which is written is a live one. */
export async function withLiveFlag(
  session: Session,
  source: StagedSource,
  name: string,
): Promise<StagedSource> {
  if (findNamed(source.columns, name))
    throw new InvalidInputError(
      "INVALID_SOURCE",
      `${source.label} has the column "${name}", which softDelete sets by itself`,
    );
  const { length } = source.columns;
  const numbered = source.columns.map((_, index) => `c${index}`).join(", ");
  const table = await session.materialize(
    "flagged",
    `SELECT ${numbered}, false AS c${length}, * EXCLUDE (${numbered}) FROM (SELECT ${STAGED_COLUMNS}, 0 AS ${helperName("spare")} FROM ${source.table})`,
  );
  const [flag] = await session.columns("SELECT false");
  return { ...source, table, columns: [...source.columns, { name, type: present(flag).type }] };
}

export interface UpsertRows {
  readonly source: FoldedSource;
  /** A `numberedQuery`, with `IS_DELETE` if the upsert has `deleteWhen`. */
  readonly query: string;
  /** Like `query`, for all the rows as they were given. It always has `IS_DELETE`. */
  readonly givenQuery: string;
  readonly usedColumns: readonly string[];
  readonly restartsRows: boolean;
  /** Of `query`, where that is known. */
  readonly rowCount?: number;
}

/** The keys must have the target's types already. */
export async function upsertRows(
  { session, inputs, alias, schema }: { session: Session; inputs: Inputs; alias: string; schema: Schema },
  typed: StagedSource,
  upsert: UpsertRule,
): Promise<UpsertRows> {
  const { keyCount, sortKeys } = await rankingOfRepeats(session, typed, upsert, schema);
  const keys = sourceColumns(typed, upsert.key);
  // It sees the source alone, so that it means the same for matched and unmatched rows.
  const scope = new Scope(undefined, { alias, columns: typed.columns });
  const expressions = new Expressions(session, inputs, relationOf(numberedQuery(typed), alias));
  const condition =
    upsert.deleteWhen === undefined ? undefined : await expressions.condition(upsert.deleteWhen, scope);
  const flagged = (source: StagedSource): string =>
    `SELECT *, CASE WHEN ${condition?.sql ?? "false"} THEN true ELSE false END AS ${IS_DELETE} FROM ${relationOf(numberedQuery(source), alias)}`;
  const usedColumns = [
    ...upsert.orderBy,
    ...upsert.exclude,
    ...(condition ? scope.sourceColumns(condition.node) : []),
  ];

  const { doubtedNulls, softDelete, isStreamed, guard } = upsert;
  // With a guard, the event before a delete may be late while the delete is not.
  const events =
    sortKeys?.length === 0 && isStreamed && softDelete !== undefined && guard === undefined
      ? await withFinalDeletesAsFlags(session, typed, flagged(typed), {
          keys,
          flag: present(sourceColumns(typed, [softDelete])[0]),
        })
      : typed;
  if (upsert.isPartial && (sortKeys ?? upsert.unguardedField) !== undefined) {
    const { source, helpers } = await folded(session, events, flagged(events), upsert, sortKeys ?? []);
    return {
      source: { ...source, doubtedNulls },
      query: numberedQuery(source, ...helpers),
      givenQuery: flagged(typed),
      usedColumns,
      restartsRows: condition !== undefined,
    };
  }
  let source = typed;
  if (sortKeys) {
    const winners = `SELECT rowid FROM ${events.table} QUALIFY ${rank(keys, [...sortKeys, "rowid"])} = 1`;
    const table = await session.materialize(
      "winners",
      `SELECT ${STAGED_COLUMNS} FROM ${events.table} WHERE rowid IN (${winners})`,
    );
    source = { ...typed, table };
  }
  return {
    source: { ...source, doubtedNulls },
    query: condition ? flagged(source) : numberedQuery(source),
    givenQuery: flagged(typed),
    usedColumns,
    restartsRows: false,
    rowCount: keyCount,
  };
}
