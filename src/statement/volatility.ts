// Functions whose value changes from call to call.
import { descendants, type SyntaxNode } from "../engine/syntax.js";

const VOLATILE = new Set([
  "random",
  "uuid",
  "uuidv4",
  "uuidv7",
  "gen_random_uuid",
  "nextval",
  "currval",
  "setval",
  "setseed",
  "current_query",
  "current_query_id",
  "txid_current",
  "current_transaction_id",
]);

export function volatileFunction(node: SyntaxNode): string | undefined {
  return descendants(node)
    .map((inner) => inner.function_name?.toLowerCase() ?? "")
    .find((name) => VOLATILE.has(name));
}
