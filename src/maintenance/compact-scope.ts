// What a compaction's options say of the files that it takes, and of the order that it gives their rows.
import { checkConstants } from "../bind/constants.js";
import { predicateOf } from "../bind/predicates.js";
import { Scope } from "../bind/scope.js";
import type { Session } from "../duckdb/session.js";
import { parseExpressions } from "../duckdb/syntax.js";
import { invalidOption, present } from "../errors.js";
import type { FileReader } from "../scan/fetch.js";
import { mayHold } from "../scan/prune.js";
import { emptyScan } from "../scan/scan.js";
import { namesOf, resolvePath } from "../sql/ddl.js";
import { translateCondition } from "../sql/spark/translate.js";
import type { SqlExpression } from "../sql/tree.js";
import type { DataFile } from "../table/files.js";
import { isAlways } from "../table/predicate.js";
import { MASTER_KEY_ID } from "../table/properties.js";
import type { RowOrder, SortField } from "../table/row-order.js";
import { findNamed, isPrimitive, type Leaf, repeatedName, type Schema } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { MAX_ZORDER_COLUMNS } from "../tasks/output/ordering.js";
import { indexedAmong } from "./index-coverage.js";
import { withStrayValues } from "./stray-values.js";
import type { CompactOptions } from "./types.js";

function leafNamed(schema: Schema, name: string): Leaf {
  const path = resolvePath(schema, namesOf(schema, name));
  const field = present(path.at(-1));
  if (field.storedAs) throw invalidOption(`Rows cannot be ordered by the ${field.storedAs} column "${name}"`);
  // A nested value is ordered whole, and nothing asks for its type.
  return { path, field, type: isPrimitive(field.type) ? field.type : { kind: "binary" } };
}

function sortFieldOf(schema: Schema, text: string): SortField {
  const [, name = text, direction] = findNamed(schema, text)
    ? []
    : (/^(.*?)\s+(asc|desc)$/is.exec(text) ?? []);
  const isDescending = direction?.toLowerCase() === "desc";
  return {
    source: leafNamed(schema, name),
    transform: { kind: "identity" },
    isDescending,
    hasNullsFirst: false,
  };
}

export function askedOrder(
  schema: Schema,
  { sortBy, zorderBy }: Pick<CompactOptions, "sortBy" | "zorderBy">,
): RowOrder | undefined {
  if (sortBy && zorderBy) throw invalidOption("Give sortBy or zorderBy, not both");
  if (sortBy) return { kind: "sort", fields: sortBy.map((text) => sortFieldOf(schema, text)) };
  if (!zorderBy) return undefined;
  if (zorderBy.length > MAX_ZORDER_COLUMNS || repeatedName(zorderBy) !== undefined)
    throw invalidOption(`zorderBy takes at most ${MAX_ZORDER_COLUMNS} columns, each once`);
  return { kind: "zorder", leaves: zorderBy.map((name) => leafNamed(schema, name)) };
}

/** The files that may hold a row of which the condition is true, by their partition values and statistics. */
export async function filesWhere(
  session: Session,
  snapshot: Snapshot,
  given: SqlExpression | undefined,
): Promise<readonly DataFile[]> {
  if (given === undefined) return (await snapshot.listFiles()).files;
  const scope = new Scope({ alias: "t", columns: snapshot.schema }, undefined);
  if (typeof given !== "string" && given.tables.length > 0)
    throw invalidOption("The `where` of compact takes no subquery");
  const where = typeof given === "string" ? given : translateCondition(given, scope.rows, new Map(), false);
  const node = present((await parseExpressions(session, [where]))[0]);
  await session.columns(`FROM (${emptyScan(snapshot.schema)}) t WHERE (${where})`);
  const context = { session, scope, mayCollate: /\bcollate\b/i.test(where), isSettled: () => false };
  await checkConstants(context, node);
  const predicate = await predicateOf(context, node);
  if (isAlways(predicate)) {
    throw invalidOption(
      `The \`where\` of compact must compare columns with constants by =, <>, <, >, BETWEEN, IN or IS NULL, or it would take every file${typeof given === "string" ? `: ${given}` : ""}`,
    );
  }
  return (await snapshot.listFiles((summaries) => mayHold(session, predicate, summaries))).files;
}

/** Those that lack the key index, or may hold values that are in none of their rows, if the options ask for that. */
export async function outdatedAmong(
  reader: FileReader,
  snapshot: Snapshot,
  files: readonly DataFile[],
  { index, purge }: Pick<CompactOptions, "index" | "purge">,
): Promise<Set<DataFile>> {
  if (index && snapshot.indexKey.length === 0) {
    if (snapshot.properties.has(MASTER_KEY_ID))
      throw invalidOption(`${snapshot.location} is encrypted, and so has no key index`);
    throw invalidOption(
      `${snapshot.location} has no key to index by. Set indexBy (alter --index-by) to columns that are not floats, CHAR, nested or Delta's partition columns`,
    );
  }
  const indexed = index ? await indexedAmong(reader, snapshot, files, { verifies: true }) : undefined;
  const stray = purge ? await withStrayValues(reader.storage, snapshot, files, reader.session.signal) : [];
  return new Set([...files.filter((file) => indexed?.has(file) === false), ...stray]);
}
