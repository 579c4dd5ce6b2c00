// FROM.
import { quoteName } from "../../../duckdb/quote.js";
import { present } from "../../../errors.js";
import { findNamed, foldName, requireNamed } from "../../../table/schema.js";
import { unify } from "../casts.js";
import { compare } from "../functions/logic.js";
import { invalid } from "../refusal.js";
import type { Alias, Generation, Join, Relation } from "../syntax/tree.js";
import { derived, listed } from "../value.js";
import { columnValue, qualified } from "./columns.js";
import { filterSql } from "./filters.js";
import { generatedRows } from "./generators.js";
import { type Column, type Names, relationOf } from "./names.js";

export interface From {
  readonly sql: string;
  readonly columns: readonly Column[];
  /** As in `Names`. */
  readonly place?: string;
}

export function renamed<T extends { readonly name: string }>(
  columns: readonly T[],
  names: readonly string[],
): readonly T[] {
  if (names.length === 0) return columns;
  if (names.length !== columns.length)
    invalid(`${names.length} name(s) are given for ${columns.length} column(s): ${names.join(", ")}`);
  return columns.map((column, place) => ({ ...column, name: present(names[place]), isUnnamed: false }));
}

function aliased({ sql, columns, place }: From, { name, columns: names }: Alias): From {
  const shown = names.length > 0 ? columns.filter(({ isImplicit }) => !isImplicit) : columns;
  return { sql, place, columns: renamed(shown, names).map((column) => ({ ...column, qualifier: name })) };
}

function tableOf(name: string, names: Names): From {
  for (let level: Names | undefined = names; level; level = level.outer) {
    const named = level.named?.findLast((rows) => foldName(rows.name) === foldName(name));
    if (named) return relationOf(names, named);
  }
  const alias = names.translation.alias();
  const columns = present(names.translation.tables.get(name)).map((column) => ({
    name: column.name,
    qualifier: undefined,
    value: columnValue(qualified(alias, column), column),
    isImplicit: "inherits" in column && column.inherits !== undefined,
  }));
  return { sql: `${quoteName(name)} ${alias}`, columns };
}

function generated({ input, call, isOuter, alias }: Generation, names: Names): From {
  const left = input ? fromOf(input, names) : undefined;
  const rows = generatedRows(call, { ...names, columns: left?.columns ?? [] });
  const own = aliased(relationOf(names, rows), alias);
  const keepsEmpty = isOuter || call.name.endsWith("_outer");
  if (!left && !keepsEmpty) return own;
  return {
    sql: `${left?.sql ?? "(SELECT 1)"} ${keepsEmpty ? "LEFT" : "INNER"} JOIN LATERAL ${own.sql} ON true`,
    columns: [...(left?.columns ?? []), ...own.columns],
  };
}

/** The condition of a USING, and the columns after it: the shared ones first, and once. */
function joinedByName({ how, using = [] }: Join, left: From, right: From): { on: string; columns: Column[] } {
  const shown = ({ columns }: From): Column[] =>
    columns.filter((column) => !column.needsQualifier && !column.isImplicit);
  const keys =
    using === "natural"
      ? shown(left)
          .map(({ name }) => name)
          .filter((name) => findNamed(shown(right), name))
      : using;
  const pairs = keys.map(
    (name) =>
      [
        requireNamed(shown(left), name, "The join's left side"),
        requireNamed(shown(right), name, "The join's right side"),
      ] as const,
  );
  const shared = pairs.map(([first, second]): Column => {
    if (how !== "FULL") return how === "RIGHT" ? second : first;
    const { type, values } = unify([first.value, second.value], "USING");
    return {
      name: first.name,
      qualifier: undefined,
      value: derived(`coalesce(${listed(values)})`, type, values),
    };
  });
  const rest = [...left.columns, ...(how === "SEMI" || how === "ANTI" ? [] : right.columns)]
    .filter((column) => !shared.includes(column))
    .map((column) => (pairs.flat().includes(column) ? { ...column, needsQualifier: true } : column));
  const on = pairs.map(([first, second]) => compare("=", first.value, second.value, "USING", true).sql);
  return { on: on.join(" AND ") || "true", columns: [...shared, ...rest] };
}

function joined(join: Join, names: Names): From {
  const { how, isLateral } = join;
  const left = fromOf(join.left, names);
  const right = fromOf(
    join.right,
    isLateral ? { ...names, outer: { ...names, columns: left.columns } } : names,
  );
  const both = [...left.columns, ...right.columns];
  const { on, columns } = join.using
    ? joinedByName(join, left, right)
    : {
        on: join.on && filterSql(join.on, { ...names, columns: both }, true),
        columns: how === "SEMI" || how === "ANTI" ? left.columns : both,
      };
  const other = join.right.kind === "join" ? `(${right.sql})` : `${isLateral ? "LATERAL " : ""}${right.sql}`;
  return {
    sql: `${left.sql} ${how === "INNER" && !on ? `CROSS JOIN ${other}` : `${how} JOIN ${other} ON ${on ?? "true"}`}`,
    columns,
  };
}

/** `names` has no columns of its own. */
export function fromOf(relation: Relation, names: Names): From {
  switch (relation.kind) {
    case "table":
      return aliased(tableOf(relation.name, names), relation.alias);
    case "query":
      return aliased(relationOf(names, names.translation.query(relation.query, names)), relation.alias);
    case "generator":
      return generated(relation, names);
    case "join":
      return joined(relation, names);
  }
}
