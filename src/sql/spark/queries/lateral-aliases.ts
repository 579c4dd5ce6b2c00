// A select list's item may use the aliases before it.
import { foldName } from "../../../table/schema.js";
import type { NamedValue } from "../members.js";
import { checkDepth, refuse } from "../refusal.js";
import { holds, type Node } from "../syntax/tree.js";
import { isVolatile, shared, type Value } from "../value.js";
import { valueOf } from "./expressions.js";
import type { Names } from "./names.js";

export interface LateralAlias extends NamedValue {
  readonly node: Node;
}

const MAX_REPEATED_LENGTH = 20_000;

function mentions(node: Node, name: string): boolean {
  return holds(node, (inner) => inner.kind === "name" && foldName(inner.parts[0] ?? "") === foldName(name));
}

/** DuckDB takes neither in a lambda. */
function needsRows(node: Node): boolean {
  return holds(node, (inner) => "query" in inner || (inner.kind === "function" && inner.over !== undefined));
}

export function valueAfter(aliases: readonly LateralAlias[], node: Node, names: Names): Value {
  const used = aliases.reduceRight<LateralAlias[]>(
    (later, alias) =>
      [{ node }, ...later].some((user) => mentions(user.node, alias.name)) ? [alias, ...later] : later,
    [],
  );
  if (
    used.length < 2 ||
    needsRows(node) ||
    used.some((alias) => needsRows(alias.node) || isVolatile(alias.value))
  ) {
    const long = used.find(({ value }) => value.sql.length > MAX_REPEATED_LENGTH);
    if (long) refuse(`a reference to so large an expression as "${long.name}"`, " Compute it in a subquery");
    return valueOf(node, { ...names, aliases });
  }
  checkDepth(used.length);
  // Each is evaluated once. Repeating their text would grow exponentially along a chain.
  const after = (known: readonly NamedValue[]): Value => {
    const next = used[known.length];
    const value = valueOf(next?.node ?? node, { ...names, aliases: known });
    return next ? shared(value, (named) => after([...known, { name: next.name, value: named }])) : value;
  };
  return after([]);
}
