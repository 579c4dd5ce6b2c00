// WHERE and ON. Only a true value counts there, so each term of an AND can stay in sight of joins and of pruning.
import { compare } from "../functions/logic.js";
import type { Node } from "../syntax/tree.js";
import type { Value } from "../value.js";
import { asCondition, valueOf } from "./expressions.js";
import type { Names } from "./names.js";

function termsOf(node: Node): readonly Node[] {
  return node.kind === "operator" && node.name === "AND" ? node.operands.flatMap(termsOf) : [node];
}

/** Spark computes both sides of a join's equality for every row, whatever the other terms say. */
function asJoinKey(node: Node, names: Names): Value | undefined {
  if (node.kind !== "operator" || !["=", "==", "<=>"].includes(node.name)) return undefined;
  const [left, right] = node.operands.map((side) => ({ ...valueOf(side, names), canFail: false }));
  if (!left || !right || left.isConstant || right.isConstant) return undefined;
  return compare(
    node.name === "<=>" ? "IS NOT DISTINCT FROM" : "=",
    left,
    right,
    `the operator ${node.name}`,
    true,
  );
}

export function filterSql(node: Node, names: Names, isJoin = false): string {
  const terms = termsOf(node).map(
    (term) => (isJoin ? asJoinKey(term, names) : undefined) ?? asCondition(valueOf(term, names)),
  );
  const safe = terms.filter(({ canFail }) => !canFail).map(({ sql }) => sql);
  const risky = terms.filter(({ canFail }) => canFail).map(({ sql }) => sql);
  if (risky.length === 0 || terms.length === 1) return `(${terms.map(({ sql }) => sql).join(" AND ")})`;
  // DuckDB evaluates terms in any order, so one that can fail waits for those before it.
  const tests = [...safe, ...risky].map((sql) => `WHEN ${sql} IS NOT TRUE THEN false`);
  return `(${[...safe, `CASE ${tests.join(" ")} ELSE true END`].join(" AND ")})`;
}
