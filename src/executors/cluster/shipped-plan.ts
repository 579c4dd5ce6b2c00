// A plan's SQL reads tables of the driver's session. These are staged, so that it can run elsewhere.
import { isHelperName, quoteName } from "../../engine/quote.js";
import type { Session } from "../../engine/session.js";
import {
  columnsToShare,
  type SharedColumn,
  type SharedRows,
  writeShared,
} from "../../engine/shared-tables.js";
import { parseExpressions, tableNames } from "../../engine/syntax.js";
import { InvalidInputError } from "../../errors.js";
import { foldName } from "../../table/schema.js";
import { expressionsOf, type Plan } from "../plan.js";
import { SOURCE_PLACE } from "./source-parts.js";
import type { Staging } from "./staging.js";

/** Every subquery in a plan was printed by DuckDB, or has the word. */
const MAY_HAVE_SUBQUERY = /\bselect\b/i;

/** Of a table on S3, a view has fetched only the columns that its query uses, and the others fail. */
async function readableColumns(session: Session, relation: string): Promise<string[]> {
  const readable: string[] = [];
  for (const { name } of await session.columns(`FROM ${relation}`)) {
    try {
      await session.run(`SELECT ${quoteName(name)} FROM ${relation} LIMIT 1`);
      readable.push(quoteName(name));
    } catch (error) {
      if (!(error instanceof InvalidInputError && error.code === "INVALID_STATEMENT")) throw error;
    }
  }
  return readable;
}

/** The results of the plan's subqueries, and the tables and files that correlated ones read. */
export async function stageRelations(staging: Staging, plan: Plan): Promise<Map<string, SharedRows>> {
  const { session } = staging;
  const relations = new Map<string, SharedRows>();
  const texts = expressionsOf(plan).filter((sql) => MAY_HAVE_SUBQUERY.test(sql));
  if (texts.length === 0) return relations;
  const named = new Set((await parseExpressions(session, texts)).flatMap(tableNames).map(foldName));
  const known = await session.rows<{ name: string }>(
    "SELECT table_name AS name FROM duckdb_tables() WHERE temporary UNION SELECT view_name FROM duckdb_views() WHERE temporary",
  );
  for (const { name } of known.filter((relation) => named.has(foldName(relation.name)))) {
    const values = isHelperName(name) ? ["*"] : await readableColumns(session, quoteName(name));
    const query = `SELECT ${values.join(", ") || "NULL"} FROM ${quoteName(name)}`;
    const columns = await columnsToShare(session, query);
    relations.set(name, {
      columns,
      files: [await writeShared(staging, query, columns, staging.newLocation("relation"))],
    });
  }
  return relations;
}

/** The source's columns that the SQL may read. A subquery can reach a column without naming it. */
export function columnsReadBy(texts: readonly string[], columns: readonly SharedColumn[]): SharedColumn[] {
  const sql = foldName(texts.join("\n"));
  const isNamed = (name: string): boolean => /["']/.test(name) || sql.includes(foldName(name));
  return columns.filter(
    ({ name }) =>
      name !== SOURCE_PLACE && (isHelperName(name) || MAY_HAVE_SUBQUERY.test(sql) || isNamed(name)),
  );
}

export function toShippedPlan(plan: Plan): Plan {
  return {
    ...plan,
    source: plan.source && { ...plan.source, query: "" },
    key: undefined,
    mayJoin: undefined,
  };
}
