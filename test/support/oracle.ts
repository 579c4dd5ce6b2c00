// Runs a random statement on a native DuckDB table `t`. Where our semantics differ from DuckDB's, ours are
// spelled out here.
import type { DuckDb } from "./duckdb.js";
import { type Merge, mergeText, rowsQuery, SOURCE_SCHEMA } from "./random-statements.js";
import type { Statement, Upsert } from "./random-statements.js";

const NO_CHANGE = { inserted: 0, updated: 0, deleted: 0 };

/** DuckDB has no null-safe `<=>`, and its `*` pairs columns by position. */
function inDuckDbDialect(text: string) {
  return text
    .replaceAll("<=>", "IS NOT DISTINCT FROM")
    .replaceAll("SET *", "SET a = s.a, b = s.b, v = s.v, p = s.p")
    .replaceAll("INSERT *", "INSERT (a, b, v, p) VALUES (s.a, s.b, s.v, s.p)");
}

function firstTrue(clauses: Merge["matched"]) {
  const arms = clauses.map(({ condition = "true" }, index) => `WHEN ${condition} THEN ${index}`);
  return `CASE WHEN false THEN NULL ${arms.join(" ")} END`;
}

function upsertAsMerge({ key, deleteWhen }: Upsert) {
  const always = (action: string) => ({ action, condition: undefined });
  return {
    on: key.map((column) => `t.${column} = s.${column}`).join(" AND "),
    matched: [...(deleteWhen ? [{ action: "DELETE", condition: deleteWhen }] : []), always("UPDATE SET *")],
    notMatched: [{ action: "INSERT *", condition: `(${deleteWhen ?? "false"}) IS NOT TRUE` }],
    bySource: [],
  };
}

function lastPerKey({ source, key }: Upsert) {
  const inOrder = source.toSorted((a, b) => a.seq - b.seq);
  const keyOf = (row: Record<string, unknown>) => key.map((column) => row[column]).join();
  return [...new Map(inOrder.map((row) => [keyOf(row), row])).values()];
}

export class Oracle {
  /** What really happened to some row, as against what was merely written in a statement. */
  readonly covered = new Set<string>();

  /** `mark` is one more assignment for every update. With it, `t` may have columns beyond the statements' own. */
  constructor(
    private readonly duckdb: DuckDb,
    private readonly mark?: string,
  ) {}

  /** The counts, or the code of the error that is due. */
  async run(statement: Statement) {
    const rows = statement.kind === "upsert" ? lastPerKey(statement) : statement.source;
    await this.duckdb(`CREATE OR REPLACE TABLE s AS ${rowsQuery(SOURCE_SCHEMA, rows)}`);
    if (statement.kind === "plain") return this.#plain(statement.text);
    if (statement.kind === "merge") return this.#merge(statement, "MERGE");
    return this.#merge(upsertAsMerge(statement), "upsert");
  }

  #marking(text: string) {
    if (!this.mark) return text;
    return text
      .replaceAll(" SET ", ` SET ${this.mark}, `)
      .replace(/^INSERT INTO t SELECT (\*|a, b, v, p)/, "INSERT INTO t (a, b, v, p) SELECT a, b, v, p");
  }

  async #plain(text: string) {
    const verb = text.slice(0, 6) as "INSERT" | "UPDATE" | "DELETE";
    const count = Number((await this.duckdb(this.#marking(text)))[0]?.Count);
    if (count > 0) this.covered.add(verb);
    return { ...NO_CHANGE, [{ INSERT: "inserted", UPDATE: "updated", DELETE: "deleted" }[verb]]: count };
  }

  async #merge(merge: Parameters<typeof mergeText>[0], label: string) {
    const query = (text: string) => this.duckdb(this.#marking(inDuckDbDialect(text)));
    const { on, matched, notMatched, bySource } = merge;
    const matches = await query(
      `SELECT t.rowid AS target, count(*) AS matching, count(${firstTrue(matched)}) AS acting
       FROM t JOIN s ON ${on} GROUP BY t.rowid`,
    );
    const isLoneDelete = matched.length === 1 && matched[0]?.action === "DELETE" && !matched[0].condition;
    if (!isLoneDelete && matches.some(({ acting }) => Number(acting) > 1)) {
      this.covered.add("several acting matches");
      return "MULTIPLE_MATCHES";
    }
    if (matches.some(({ matching }) => Number(matching) > 1)) this.covered.add("several harmless matches");

    for (const [when, clauses, rows] of [
      ["MATCHED", matched, `t JOIN s ON ${on}`],
      ["NOT MATCHED", notMatched, `s WHERE NOT EXISTS (SELECT 1 FROM t WHERE ${on})`],
      ["BY SOURCE", bySource, `t WHERE NOT EXISTS (SELECT 1 FROM s WHERE ${on})`],
    ] as const) {
      const taken = await query(`SELECT DISTINCT ${firstTrue([...clauses])} AS clause FROM ${rows}`);
      for (const { clause } of taken.filter((row) => row.clause !== null)) {
        this.covered.add(`${label} ${when} ${clauses[Number(clause)]?.action.slice(0, 6) ?? ""}`);
        if (label === "MERGE" && Number(clause) > 0) this.covered.add("a later clause");
      }
    }

    // DuckDB refuses a lone DELETE of a row that matches twice, so those rows are deleted apart.
    const doomed = isLoneDelete ? matches.map((match) => Number(match.target)) : [];
    const rest = isLoneDelete ? { ...merge, matched: [{ action: "DELETE", condition: "false" }] } : merge;
    const actions = await query(`${mergeText(rest, "s")} RETURNING merge_action`);
    await query(`DELETE FROM t WHERE list_contains([${doomed.join()}], rowid)`);
    const count = (action: string) => actions.filter((row) => row.merge_action === action).length;
    return { inserted: count("INSERT"), updated: count("UPDATE"), deleted: count("DELETE") + doomed.length };
  }
}
