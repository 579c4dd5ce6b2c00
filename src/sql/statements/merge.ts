import { raiseSql } from "../../duckdb/failures.js";
import { quoteName, quoteText } from "../../duckdb/quote.js";
import { InvalidInputError } from "../../errors.js";
import type { WriteCommand } from "../command.js";
import type { Cursor } from "../cursor.js";
import { readExpression } from "../fragments.js";
import { readTableName } from "../table-names.js";
import { type Action, type Clause, outlineOf } from "../tree.js";
import { acceptDuckDb, assignments, optionalAlias, optionalColumns, sourceOf, valuesRow } from "./parts.js";

const CLAUSE_WORDS = {
  matched: "MATCHED",
  notMatched: "NOT MATCHED",
  notMatchedBySource: "NOT MATCHED BY SOURCE",
};

const STOPS = ["WHEN", "RETURNING"];

type WrittenClause = Omit<Clause, "action"> & {
  readonly action:
    Action | { readonly kind: "nothing" } | { readonly kind: "error"; readonly message: string | undefined };
};

function isAtClauseEnd(cursor: Cursor): boolean {
  return cursor.isAtEnd || STOPS.some((stop) => cursor.sees(stop));
}

/** DuckDB's actions that list no columns. */
function wholeRow(cursor: Cursor): Action | undefined {
  if (acceptDuckDb(cursor, "BY NAME")) {
    cursor.accept("*");
    return { kind: "byName" };
  }
  if (acceptDuckDb(cursor, "BY POSITION")) cursor.accept("*");
  else if (cursor.dialect === "spark" || !isAtClauseEnd(cursor)) return undefined;
  return { kind: "byPosition" };
}

function insertAction(cursor: Cursor): Action {
  if (cursor.accept("*")) return { kind: "star" };
  if (acceptDuckDb(cursor, "DEFAULT VALUES")) return { kind: "byPosition", columns: [], values: [] };
  const columns = optionalColumns(cursor);
  cursor.expect("VALUES");
  return { kind: "byPosition", columns, values: valuesRow(cursor) };
}

function actionOf(cursor: Cursor, kind: Clause["kind"]): WrittenClause["action"] {
  if (acceptDuckDb(cursor, "DO NOTHING")) return { kind: "nothing" };
  if (acceptDuckDb(cursor, "ERROR"))
    return {
      kind: "error",
      message: isAtClauseEnd(cursor) ? undefined : outlineOf(readExpression(cursor, "a message", ...STOPS)),
    };
  if (kind === "notMatched") {
    cursor.expect("INSERT");
    return wholeRow(cursor) ?? insertAction(cursor);
  }
  if (cursor.expectAny("UPDATE", "DELETE") === "DELETE") return { kind: "delete" };
  return (kind === "matched" ? wholeRow(cursor) : undefined) ?? assignments(cursor, ...STOPS);
}

function clause(cursor: Cursor): WrittenClause {
  cursor.expect("WHEN");
  const isMatched = !cursor.accept("NOT");
  cursor.expect("MATCHED");
  const kind = isMatched ? "matched" : cursor.accept("BY SOURCE") ? "notMatchedBySource" : "notMatched";
  if (kind === "notMatched") cursor.accept("BY TARGET");
  const condition = cursor.accept("AND") ? readExpression(cursor, "a condition", "THEN", "WHEN") : undefined;
  cursor.expect("THEN");
  return { kind, condition, action: actionOf(cursor, kind) };
}

export function refuseHiddenClauses(clauses: readonly Pick<Clause, "kind" | "condition">[]): void {
  const hiding = clauses.find(
    ({ kind, condition }, index) =>
      condition === undefined && clauses.slice(index + 1).some((later) => later.kind === kind),
  );
  if (hiding)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `Only the last WHEN ${CLAUSE_WORDS[hiding.kind]} clause may lack a condition`,
    );
}

/** DO NOTHING and ERROR change no row, so they become parts of conditions. */
function withoutIdleClauses(written: readonly WrittenClause[]): Clause[] {
  refuseHiddenClauses(written);
  const skipped: Record<Clause["kind"], string[]> = { matched: [], notMatched: [], notMatchedBySource: [] };
  const clauses = written.flatMap(({ kind, condition: given, action }): Clause[] => {
    const own = `(${outlineOf(given ?? "true")})`;
    const tests = skipped[kind];
    if (action.kind === "nothing") {
      tests.push(`WHEN ${own} THEN false`);
      return [];
    }
    if (action.kind !== "error")
      return [
        { kind, action, condition: tests.length > 0 ? `CASE ${tests.join(" ")} ELSE ${own} END` : given },
      ];
    const words = [
      quoteText(`A row met WHEN ${CLAUSE_WORDS[kind]} THEN ERROR`),
      ...(action.message ? ["': '", `(${action.message})`] : []),
    ];
    const condition = `CASE ${tests.join(" ")} WHEN ${own} THEN ${raiseSql("CHECK_VIOLATION", ...words)} ELSE false END`;
    return [{ kind, condition, action: { kind: kind === "notMatched" ? "none" : "delete" } }];
  });
  return clauses.length > 0 ? clauses : [{ kind: "matched", condition: "false", action: { kind: "delete" } }];
}

export function merge(cursor: Cursor): Pick<WriteCommand, "target" | "statement"> {
  const evolvesSchema = cursor.accept("WITH SCHEMA EVOLUTION");
  cursor.expect("INTO");
  const { name: target, alias } = readTableName(cursor);
  const targetAlias = optionalAlias(cursor, "USING") ?? alias;
  cursor.expect("USING");
  const source = sourceOf(cursor, "ON", "USING", "WHEN");
  const targetNames = acceptDuckDb(cursor, "USING")
    ? cursor.bracketed(() => cursor.list(() => cursor.name("a column")))
    : undefined;
  if (!targetNames) cursor.expect("ON");
  const on =
    targetNames
      ?.map((name) =>
        [targetAlias, source.alias].map((side) => `${quoteName(side)}.${quoteName(name)}`).join(" = "),
      )
      .join(" AND ") ?? readExpression(cursor, "a condition", "WHEN");
  const written = [clause(cursor)];
  while (cursor.sees("WHEN")) written.push(clause(cursor));
  const clauses = withoutIdleClauses(written);
  return {
    target,
    statement: { operation: "MERGE", targetAlias, source, on, clauses, targetNames, evolvesSchema },
  };
}
