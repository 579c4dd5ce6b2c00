// A CHAR(n) column is read with its padding, and DuckDB compares that. Spark and PostgreSQL do not.
import { descendants, operandsOf, type SyntaxNode } from "../duckdb/syntax.js";
import { InvalidInputError } from "../errors.js";
import type { Scope } from "./scope.js";

function isComparison({ class: kind, type = "" }: SyntaxNode): boolean {
  return kind === "COMPARISON" || kind === "BETWEEN" || /^COMPARE_(NOT_)?IN$/.test(type);
}

/** Otherwise `code <> 'ab'` would take every row. */
export function refuseUnpaddedText(scope: Scope, condition: SyntaxNode): void {
  if (!scope.hasPaddedText) return;
  for (const operands of descendants(condition).filter(isComparison).map(operandsOf)) {
    const field = operands.map((node) => scope.leaf(node)?.field).find((own) => own?.textLength?.isPadded);
    const limit = field?.textLength?.limit ?? 0;
    const short = operands.find(
      ({ literal }) => literal?.kind === "STRING" && Array.from(literal.text).length < limit,
    );
    if (!field || !short) continue;
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `"${field.name}" is CHAR(${limit}), so its values are padded with spaces, and no shorter text equals one. Compare rtrim(${field.name})`,
    );
  }
}
