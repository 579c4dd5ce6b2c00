// The statements that the library's calls and several kinds of SQL come down to.
import { helperName } from "../duckdb/quote.js";
import type { Action, AlterStep, Clause, Input, SqlExpression, Statement, ValuesList } from "./tree.js";

export function insertStatement(input: Input | ValuesList, action: Action): Statement {
  return {
    operation: "INSERT",
    targetAlias: "t",
    source: { input, alias: "s" },
    clauses: [{ kind: "notMatched", action }],
  };
}

/** An INSERT, and a DELETE of the rows that it replaces. */
export function overwriteStatement(
  input: Input | ValuesList,
  action: Action,
  condition: SqlExpression | undefined,
): Statement {
  const insertion = insertStatement(input, action);
  const deletion: Clause = { kind: "notMatchedBySource", condition, action: { kind: "delete" } };
  return { ...insertion, operation: "OVERWRITE", clauses: [deletion, ...insertion.clauses] };
}

export function alterStatement(alteration: readonly AlterStep[]): Statement {
  return { operation: "ALTER", targetAlias: helperName("altered"), clauses: [], alteration };
}

/** UPDATE and DELETE are a MERGE with no source, so that every row is "not matched by source". */
export function filteredStatement(
  targetAlias: string,
  action: Action,
  condition: SqlExpression | undefined,
): Statement {
  const operation = action.kind === "delete" ? "DELETE" : "UPDATE";
  return { operation, targetAlias, clauses: [{ kind: "notMatchedBySource", condition, action }] };
}
