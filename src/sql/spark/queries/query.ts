// WITH, VALUES, set operations and LIMIT.
import { present } from "../../../errors.js";
import { cast } from "../casts.js";
import { typedSql } from "../members.js";
import { invalid, refuse } from "../refusal.js";
import { type Node, plainQuery, type Query, type QueryBody, selectAll } from "../syntax/tree.js";
import { commonType, isApproximate, type SparkType, type Widening } from "../types.js";
import { listed } from "../value.js";
import { castRows, valueOf } from "./expressions.js";
import { type Names, relationOf, type Rows } from "./names.js";
import { renamed } from "./relations.js";
import { selectRows } from "./select.js";
import { asKey, requireEquatable } from "./windows.js";

function commonTypes(
  rows: readonly (readonly { readonly type: SparkType }[])[],
  construct: string,
  how?: Widening,
): SparkType[] {
  const [first = []] = rows;
  if (rows.some(({ length }) => length !== first.length))
    invalid(`The rows of ${construct} differ in their number of columns`);
  return first.map((_, place) =>
    commonType(
      rows.map((row) => present(row[place]).type),
      construct,
      how,
    ),
  );
}

function valuesRows(given: readonly (readonly Node[])[], names: Names): Rows {
  const rows = given.map((row) =>
    row.map((node) => valueOf(node.kind === "alias" ? node.operand : node, names)),
  );
  const columnTypes = commonTypes(rows, "VALUES", { promotesStrings: false });
  const texts = rows.map((row) =>
    row.map((value, place) => typedSql(cast(value, present(columnTypes[place])))).join(", "),
  );
  const nameAt = (place: number): string => {
    const node = given[0]?.[place];
    return node?.kind === "alias" ? node.name : `col${place + 1}`;
  };
  return {
    sql: `VALUES (${texts.join("), (")})`,
    columns: columnTypes.map((type, place) => ({ name: nameAt(place), type })),
  };
}

function setRows({ operator, sides }: Extract<QueryBody, { kind: "set" }>, names: Names): Rows {
  const parts = sides.map((side) => queryRows(side, names));
  const columnTypes = commonTypes(
    parts.map(({ columns }) => columns),
    operator,
  );
  if (operator !== "UNION ALL") for (const type of columnTypes) requireEquatable({ type }, operator);
  const sideSql = (given: Rows): string => {
    const rows = castRows(names, given, columnTypes);
    if (operator === "UNION ALL" || !columnTypes.some(isApproximate)) return rows.sql;
    const { sql, columns } = relationOf(names, rows);
    return `SELECT ${listed(columns.map(({ value }) => asKey(value)))} FROM ${sql}`;
  };
  return {
    sql: parts.map((rows) => `(${sideSql(rows)})`).join(` ${operator} `),
    columns: present(parts[0]).columns.map(({ name, isUnnamed }, place) => ({
      name,
      isUnnamed,
      type: present(columnTypes[place]),
    })),
  };
}

function countSql(clause: string, node: Node | undefined): string {
  if (!node) return "";
  const count = node.kind === "literal" && node.value.type.kind === "int" ? Number(node.value.literal) : -1;
  return count >= 0 ? ` ${clause} ${count}` : refuse(`${clause} without a plain number`);
}

/** Only the outermost query names its columns in SQL. */
export function queryRows(query: Query, outer: Names, isOutermost = false): Rows {
  const { translation } = outer;
  const { body, orderBy } = query;
  let names: Names = { translation, columns: [], outer, named: [] };
  const definitions = query.named.map(({ name, columns, query: inner }) => {
    const [rows, table] = [queryRows(inner, names), translation.alias()];
    names = {
      ...names,
      named: [...(names.named ?? []), { ...rows, name, sql: table, columns: renamed(rows.columns, columns) }],
    };
    return `${table} AS (${rows.sql})`;
  });
  let rows: Rows;
  if (body.kind === "select") rows = selectRows(body, orderBy, names, isOutermost);
  else if (isOutermost || orderBy.length > 0)
    rows = selectRows(
      selectAll({ kind: "query", query: plainQuery(body), alias: { name: undefined, columns: [] } }),
      orderBy,
      names,
      isOutermost,
    );
  else rows = body.kind === "values" ? valuesRows(body.rows, names) : setRows(body, names);
  const head = definitions.length > 0 ? `WITH ${definitions.join(", ")} ` : "";
  return {
    ...rows,
    isSorted: orderBy.length > 0 || rows.isSorted,
    sql: `${head}${rows.sql}${countSql("LIMIT", query.limit)}${countSql("OFFSET", query.offset)}`,
  };
}
