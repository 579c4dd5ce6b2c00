// An upsert is a MERGE whose source has one row for each key.
import { quoteName } from "../engine/quote.js";
import { InvalidInputError, present } from "../errors.js";
import { findNamed, requireNamed, type Schema } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { type StarSource, starSettings } from "./star.js";
import type { Clause, UpsertRule } from "./tree.js";
import { IS_DELETE } from "./upsert-rows.js";

/** The rule, with the table's own key if it names none. */
export function withKey(rule: UpsertRule, table: Snapshot): UpsertRule {
  const key = (rule.key.length > 0 ? rule.key : table.key).map((name) =>
    requireNamed(table.schema, name, "The table"),
  );
  if (key.length === 0)
    throw new InvalidInputError(
      "INVALID_OPTION",
      `An upsert needs a key, since ${table.location} has none of its own`,
    );
  const excluded = rule.exclude.find((name) => findNamed(key, name));
  if (excluded !== undefined)
    throw new InvalidInputError(
      "INVALID_OPTION",
      `"${excluded}" is part of the key, so it cannot be excluded`,
    );
  return { ...rule, key: key.map(({ name }) => name) };
}

/** A condition: the update would change a column that is not ignored. */
function changesRow(schema: Schema, source: StarSource, ignored: readonly string[]): string {
  const skipped = ignored.map((name) => requireNamed(schema, name, "The table"));
  const differences = starSettings(source, schema, "t").flatMap(({ path, value }) => {
    const column = present(path[0]);
    // A generated column follows the others, and an identity stays.
    if (skipped.includes(column) || column.generatedAs !== undefined || column.identity) return [];
    return [`t.${quoteName(column.name)} IS DISTINCT FROM (${value.sql})`];
  });
  return differences.join(" OR ") || "false";
}

export function upsertAsMerge(
  schema: Schema,
  source: StarSource,
  { key, deleteWhen, skipUnchanged, deleteMissing }: UpsertRule,
): { on: string; clauses: Clause[] } {
  const deletes = deleteWhen !== undefined;
  const clauses: (Clause | false)[] = [
    deletes && { kind: "matched", condition: IS_DELETE, isGenerated: true, action: { kind: "delete" } },
    {
      kind: "matched",
      condition: skipUnchanged && changesRow(schema, source, [...key, ...skipUnchanged.ignore]),
      isGenerated: true,
      action: { kind: "star" },
    },
    {
      kind: "notMatched",
      condition: deletes ? `NOT ${IS_DELETE}` : undefined,
      isGenerated: true,
      action: { kind: "star" },
    },
    deleteMissing !== undefined && {
      kind: "notMatchedBySource",
      condition: deleteMissing,
      action: { kind: "delete" },
    },
  ];
  return {
    on: key.map((name) => `t.${quoteName(name)} = s.${quoteName(name)}`).join(" AND "),
    clauses: clauses.filter((clause) => clause !== false),
  };
}
