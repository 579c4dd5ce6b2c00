import { quoteName } from "../duckdb/quote.js";
import type { EngineType, Session } from "../duckdb/session.js";
import {
  descendants,
  parseExpressions,
  parseQueries,
  printExpression,
  printQuery,
  type SyntaxNode,
} from "../duckdb/syntax.js";
import { InvalidInputError, present } from "../errors.js";
import { emptyScan } from "../scan/scan.js";
import { type AssignmentRules, translateCondition, translateValue } from "../sql/spark/translate.js";
import type { SqlExpression } from "../sql/tree.js";
import type { Field } from "../table/schema.js";
import { checkConstants } from "./constants.js";
import { orDefault } from "./defaults.js";
import { refuseUnpaddedText } from "./padded-text.js";
import type { Inputs } from "./query/inputs.js";
import type { Scope } from "./scope.js";
import { volatileFunction } from "./volatility.js";

export interface Expression {
  /** Parenthesised. */
  readonly sql: string;
  readonly node: SyntaxNode;
}

function isSubquery(node: SyntaxNode): boolean {
  return node.class === "SUBQUERY";
}

function isUnknownColumn(error: unknown): error is InvalidInputError {
  return error instanceof InvalidInputError && error.code === "UNKNOWN_COLUMN";
}

/** Parses and checks one binding's expressions, and runs their subqueries, each once. */
export class Expressions {
  readonly #settled = new WeakSet<SyntaxNode>();

  constructor(
    private readonly session: Session,
    private readonly inputs: Inputs,
    /** What follows FROM to read the source under its alias. */
    private readonly sourceRelation: string | undefined,
  ) {}

  readonly isSettled = (subquery: SyntaxNode): boolean => this.#settled.has(subquery);

  /** A condition that we wrote ourselves, and that needs no checking. */
  async generated(sql: SqlExpression, scope: Scope, isJoin = false): Promise<Expression> {
    const text =
      typeof sql === "string"
        ? sql
        : translateCondition(sql, scope.rows, await this.inputs.tablesOf(sql), isJoin);
    return present((await this.#prepare([text], scope))[0]);
  }

  /** DuckDB's SQL for a value that goes into the field. */
  async assignedSql(sql: SqlExpression, scope: Scope, field: Field, rules: AssignmentRules): Promise<string> {
    return typeof sql === "string"
      ? orDefault(sql, field)
      : translateValue(sql, scope.rows, await this.inputs.tablesOf(sql), field, rules);
  }

  async condition(sql: SqlExpression, scope: Scope, isJoin = false): Promise<Expression> {
    const expression = await this.generated(sql, scope, isJoin);
    const name = volatileFunction(expression.node);
    if (name) {
      throw new InvalidInputError(
        "INVALID_STATEMENT",
        `A condition cannot use ${name}(), which changes from call to call; compute it in the source`,
      );
    }
    await this.session.columns(`SELECT 1 FROM ${this.#relations(scope)} WHERE ${expression.sql}`);
    if (typeof sql === "string") refuseUnpaddedText(scope, expression.node);
    const { session, sourceRelation, isSettled } = this;
    await checkConstants({ session, scope, sourceRelation, isSettled }, expression.node);
    return expression;
  }

  async values(
    texts: readonly string[],
    scope: Scope,
  ): Promise<(Expression & { readonly type: EngineType })[]> {
    if (texts.length === 0) return [];
    const expressions = await this.#prepare(texts, scope);
    // Standing in WHERE as well gets aggregates, windows and unnest refused.
    const filter = expressions.map(({ sql }) => `${sql} IS NULL`).join(" AND ");
    const columns = await this.session.columns(
      `SELECT ${expressions.map(({ sql }) => sql).join(", ")} FROM ${this.#relations(scope)} WHERE ${filter}`,
    );
    return expressions.map((expression, index) => ({ ...expression, type: present(columns[index]).type }));
  }

  #relations({ target, source }: Scope): string {
    const relations = target ? [`(${emptyScan(target.columns)}) ${quoteName(target.alias)}`] : [];
    return [...relations, ...(source ? [present(this.sourceRelation)] : [])].join(", ");
  }

  async #prepare(texts: readonly string[], scope: Scope): Promise<Expression[]> {
    const expressions: Expression[] = [];
    for (const [index, node] of (await parseExpressions(this.session, texts)).entries()) {
      const text = present(texts[index]);
      const outer = descendants(node, isSubquery);
      if (
        outer.some(
          (inner) =>
            inner.class === "STAR" || inner.class === "POSITIONAL_REFERENCE" || scope.isWholeRow(inner),
        )
      ) {
        throw new InvalidInputError(
          "INVALID_STATEMENT",
          `An expression must name columns, not *, #1 or a whole row: ${text}`,
        );
      }
      const subqueries = outer.filter(isSubquery);
      for (const subquery of subqueries) await this.#settle(subquery, scope);
      const isChanged = scope.qualifyShared(node) || subqueries.length > 0;
      expressions.push({
        node,
        sql: isChanged ? await printExpression(this.session, node) : `((${text}))`,
      });
    }
    return expressions;
  }

  /** Replaces a subquery that does not depend on the row by its result. */
  async #settle(node: SyntaxNode, scope: Scope): Promise<void> {
    const { session } = this;
    const subquery = present(node.subquery);
    await this.inputs.expose(node);
    const query = await printQuery(session, subquery.node);
    try {
      await session.columns(query);
    } catch (error) {
      if (isUnknownColumn(error)) return this.#checkCorrelation(query, scope, error);
      throw error;
    }
    const table = await session.materialize(
      "subquery",
      node.subquery_type === "EXISTS" ? `SELECT 1 AS found FROM (${query}) LIMIT 1` : query,
    );
    subquery.node = present((await parseQueries(session, [`SELECT * FROM ${table}`]))[0]);
    this.#settled.add(node);
  }

  /**
   * By SQL's rules `id IN (SELECT id FROM other)` is true of every row if `other` has no `id`.
   * So a subquery may reach the outer row only through an alias.
   */
  async #checkCorrelation(query: string, scope: Scope, failureAlone: Error): Promise<void> {
    const rows = [scope.target, scope.source].flatMap((relation) => {
      if (!relation) return [];
      const alias = quoteName(relation.alias);
      const members = relation.columns.map(({ name }) => `${quoteName(name)} := ${alias}.${quoteName(name)}`);
      return [`struct_pack(${members.join(", ")}) AS ${alias}`];
    });
    try {
      await this.session.columns(
        `SELECT EXISTS (${query}) FROM (SELECT ${rows.join(", ")} FROM ${this.#relations(scope)})`,
      );
    } catch (error) {
      if (!isUnknownColumn(error)) throw error;
      // Alone, the query's error lists its own tables' columns, and not the aliases above.
      const [cause = ""] = error.message.split("\n");
      const { message } = failureAlone.message.startsWith(cause) ? failureAlone : error;
      throw new InvalidInputError(
        "UNKNOWN_COLUMN",
        `${message}\nThe subquery's tables have no such column. Only if the outer row's is meant, write it with its alias`,
      );
    }
  }
}
