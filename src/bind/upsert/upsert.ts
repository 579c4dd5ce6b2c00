// An upsert is a MERGE whose source has one row for each key.
import { quoteName } from "../../duckdb/quote.js";
import { normalJson } from "../../duckdb/variants.js";
import { invalidOption, present } from "../../errors.js";
import { withVariants } from "../../scan/projection.js";
import type { Action, Clause, UpsertRule } from "../../sql/tree.js";
import { fillsItself, findNamed, requireNamed, type Schema } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { type StarSource, starSettings } from "../star.js";
import { IS_DELETE, IS_UNGUARDED } from "./upsert-fold.js";
import { asStored, guardTest } from "./upsert-guard.js";

/** The rule, with the table's own key if it names none. */
export function withKey(rule: UpsertRule, table: Snapshot): UpsertRule {
  const key = (rule.key.length > 0 ? rule.key : table.key).map((name) =>
    requireNamed(table.schema, name, "The table"),
  );
  if (key.length === 0)
    throw invalidOption(`An upsert needs a key, since ${table.location} has none of its own`);
  const excluded = rule.exclude.find((name) => findNamed(key, name));
  if (excluded !== undefined)
    throw invalidOption(`"${excluded}" is part of the key, so it cannot be excluded`);
  const [guard, flag] = [rule.guard, rule.softDelete].map((name) =>
    name === undefined ? undefined : requireNamed(table.schema, name, "The table"),
  );
  if (flag && flag.type.kind !== "boolean")
    throw invalidOption(`softDelete must name a BOOLEAN column, which "${flag.name}" is not`);
  if (
    guard &&
    (key.includes(guard) ||
      findNamed(
        rule.exclude.map((name) => ({ name })),
        guard.name,
      ))
  )
    throw invalidOption(`The guard "${guard.name}" can be neither excluded nor part of the key`);
  const needed = table.schema.find(
    (field) => field.required && !fillsItself(field) && ![...key, guard, flag].includes(field),
  );
  if (needed && guard && flag && rule.deleteWhen !== undefined)
    throw invalidOption(
      `With guard and softDelete, a delete of an unknown key inserts only those columns and the key, so "${needed.name}" must allow NULL or have a default`,
    );
  return { ...rule, key: key.map(({ name }) => name), guard: guard?.name, softDelete: flag?.name };
}

/** A condition: the update would change a column that is not ignored. */
function changesRow(schema: Schema, source: StarSource, ignored: readonly string[]): string {
  const skipped = ignored.map((name) => requireNamed(schema, name, "The table"));
  const differences = starSettings(source, schema, "t").flatMap(({ path, value, holdsOldValues }) => {
    const column = present(path[0]);
    // A generated column follows the others, and an identity stays.
    if (skipped.includes(column) || column.generatedAs !== undefined || column.identity) return [];
    const stored = withVariants(
      `(${holdsOldValues ? value.sql : asStored(value, column)})`,
      column,
      normalJson,
    );
    return [`t.${quoteName(column.name)} IS DISTINCT FROM ${stored}`];
  });
  return differences.join(" OR ") || "false";
}

/** Sets the flag, and takes these columns from the source. */
function marking(flag: string, columns: readonly string[]): Action {
  const copies = columns.map((name) => ({ target: [name], value: `s.${quoteName(name)}` }));
  return { kind: "assign", assignments: [...copies, { target: [flag], value: "true" }] };
}

export function upsertAsMerge(
  schema: Schema,
  source: StarSource,
  { key, guard, softDelete, deleteWhen, skipUnchanged, deleteMissing, missingFlag }: UpsertRule,
): { on: string; clauses: Clause[] } {
  const deletes = deleteWhen !== undefined;
  const guards = guard === undefined ? [] : [guard];
  const isCurrent = guards.map((name) => guardTest(source, schema, name)(`s.${quoteName(name)}`));
  const hasUnguarded = source.foldedGuards?.hasUnguarded === true;
  const matched = (action: Action, ...own: string[]): Clause => ({
    kind: "matched",
    condition: [...own, ...isCurrent].join(" AND ") || undefined,
    isGenerated: true,
    action,
  });
  const changes = skipUnchanged ? [`(${changesRow(schema, source, [...key, ...skipUnchanged.ignore])})`] : [];
  const clauses: (Clause | false)[] = [
    deletes &&
      matched(softDelete === undefined ? { kind: "delete" } : marking(softDelete, guards), IS_DELETE),
    matched({ kind: "star" }, ...changes),
    // Whatever came beside such a delete is late.
    hasUnguarded &&
      softDelete !== undefined && {
        kind: "matched",
        condition: IS_UNGUARDED,
        isGenerated: true,
        action: marking(softDelete, []),
      },
    {
      kind: "notMatched",
      condition: deletes ? `NOT ${IS_DELETE}` : undefined,
      isGenerated: true,
      action: { kind: "star" },
    },
    // A delete can come before the insert that it follows.
    deletes &&
      softDelete !== undefined &&
      guard !== undefined && {
        kind: "notMatched",
        // Without a guard's value, the flagged row would hold back nothing.
        condition: hasUnguarded ? `NOT ${IS_UNGUARDED} OR s.${quoteName(guard)} IS NOT NULL` : undefined,
        isGenerated: true,
        action: marking(softDelete, [...key, guard]),
      },
    deleteMissing !== undefined && {
      kind: "notMatchedBySource",
      condition: deleteMissing,
      action: missingFlag === undefined ? { kind: "delete" } : marking(missingFlag, []),
    },
  ];
  return {
    on: key.map((name) => `t.${quoteName(name)} = s.${quoteName(name)}`).join(" AND "),
    clauses: clauses.filter((clause) => clause !== false),
  };
}
