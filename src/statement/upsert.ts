// An upsert is a MERGE whose source has been cut down to one row for each key.
import { helperName, quoteName, quoteText } from "../engine/quote.js";
import type { Session } from "../engine/session.js";
import type { StagedSource } from "../engine/sources/staged.js";
import { isSameType } from "../engine/strict-cast.js";
import { InvalidInputError, present } from "../errors.js";
import { findNamed, requireNamed, type Schema } from "../table/schema.js";
import { textSortKeys } from "./ordering.js";
import type { Clause, UpsertRule } from "./tree.js";

/** The source's column that holds the value of `deleteWhen`. */
export const IS_DELETE = helperName("is_delete");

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

/** Refuses NULL keys, and keeps each key's winning row. The keys must have the target's types already. */
export async function oneRowPerKey(
  session: Session,
  source: StagedSource,
  { key, orderBy }: UpsertRule,
  schema: Schema,
): Promise<StagedSource> {
  const { table, label } = source;
  const keys = sourceColumns(source, key);
  const order = sourceColumns(source, orderBy);
  const words = describeColumnsSql(source, key);
  const [{ firstNull, hasRepeats } = {}] = await session.rows<{
    firstNull?: bigint | null;
    hasRepeats?: boolean;
  }>(
    `SELECT min(rowid) FILTER (${keys.map((column) => `${column} IS NULL`).join(" OR ")}) AS "firstNull",
       count(DISTINCT (${keys.join(", ")})) < count(*) AS "hasRepeats" FROM ${table}`,
  );
  if (typeof firstNull === "bigint") {
    const [row] = await session.rows<{ words: string }>(
      `SELECT ${words} AS words FROM ${table} WHERE rowid = ${firstNull}`,
    );
    throw new InvalidInputError(
      "NULL_KEY",
      `Row ${firstNull + 1n} of ${label} has a NULL in its key: ${row?.words ?? ""}`,
    );
  }
  if (!hasRepeats) return source;
  if (order.length === 0) {
    const [row] = await session.rows<{ words: string; rows: bigint[] }>(
      `SELECT ${words} AS words, min(rowid + 1, 3) AS rows FROM ${table} GROUP BY ${keys.join(", ")} HAVING count(*) > 1 ORDER BY rows LIMIT 1`,
    );
    throw new InvalidInputError(
      "DUPLICATE_KEY",
      `The key ${row?.words ?? ""} is repeated in ${label} (rows ${row?.rows.join(", ") ?? ""}). Give orderBy to say which row wins`,
    );
  }
  const sortKeys: string[] = [];
  for (const [index, column] of order.entries()) {
    const { name, type } = requireNamed(source.columns, present(orderBy[index]), label);
    const isLooseText = isSameType(type, { kind: "string" }) && !findNamed(schema, name);
    sortKeys.push(...(isLooseText ? await textSortKeys(session, table, column, name) : [column]));
  }
  const ranking = [...sortKeys, "rowid"].map((sortKey) => `${sortKey} DESC NULLS LAST`).join(", ");
  const winners = `SELECT rowid FROM ${table} QUALIFY row_number() OVER (PARTITION BY ${keys.join(", ")} ORDER BY ${ranking}) = 1`;
  return {
    ...source,
    table: await session.materialize("winners", `SELECT * FROM ${table} WHERE rowid IN (${winners})`),
  };
}

export function upsertAsMerge(
  schema: Schema,
  { key, deleteWhen }: UpsertRule,
): { on: string; clauses: Clause[] } {
  const names = key.map((name) => quoteName(requireNamed(schema, name, "The table").name));
  const deletes: Clause[] =
    deleteWhen === undefined ? [] : [{ kind: "matched", condition: IS_DELETE, action: { kind: "delete" } }];
  return {
    on: names.map((name) => `t.${name} = s.${name}`).join(" AND "),
    clauses: [
      ...deletes,
      { kind: "matched", action: { kind: "star" } },
      {
        kind: "notMatched",
        condition: deleteWhen === undefined ? undefined : `NOT ${IS_DELETE}`,
        action: { kind: "star" },
      },
    ],
  };
}
