// From what callers pass to what statements hold.
import { isPlainObject, propertiesOf } from "../duckdb/js-values.js";
import { dateText } from "../duckdb/literals.js";
import { InvalidInputError, invalidOption } from "../errors.js";
import { dataLiteral } from "../sources/rows.js";
import { parseAdditions, parseRetyping } from "../sql/statements/alter.js";
import type { Parameters } from "../sql/parameters.js";
import { Sql } from "../sql/sql.js";
import { momentSelector } from "../sql/time-travel.js";
import type { Dialect } from "../sql/tokens.js";
import type { Action, AlterStep, Input, SqlExpression } from "../sql/tree.js";
import type { TableStore } from "../table/snapshot.js";
import type { VersionSelector } from "../table/versions.js";
import { checkOptions } from "./options.js";
import type { FileSource, Source, SqlText, Version } from "./types/values.js";
import type { Alteration, Assignments } from "./types/writing.js";

/** The store behind each `Table`, which is no part of its public shape. */
export const storeOfTable = new WeakMap<object, TableStore>();

export function toInput(source: Source, parameters: Parameters): Input {
  if (typeof source === "string") return { kind: "location", location: source };
  if (source instanceof Sql) return { kind: "query", sql: parameters.query(source) };
  const given: unknown = source;
  if (typeof given === "object" && given !== null) {
    const store = storeOfTable.get(given);
    if (store) return { kind: "table", store };
    if (Symbol.iterator in given || Symbol.asyncIterator in given)
      return { kind: "rows", rows: given as Iterable<unknown> };
    if ("path" in given) {
      checkOptions("a file source", given);
      return { kind: "file", file: given as FileSource };
    }
  }
  throw new InvalidInputError(
    "INVALID_SOURCE",
    "A source must be an array or iterable of objects, an Arrow table, a path, { path }, a Table or a query in the sql tag",
  );
}

export function toCondition(
  condition: SqlText | undefined,
  parameters: Parameters,
): SqlExpression | undefined {
  return condition === undefined ? undefined : parameters.expression(condition);
}

export function toAssignments(set: Assignments, parameters: Parameters): Action {
  if (!isPlainObject(set)) throw invalidOption("Assignments must be an object, by column");
  const assignments = propertiesOf(set)
    .filter(([, value]) => value !== undefined)
    .map(([target, value]) => ({
      target,
      value: value instanceof Sql ? parameters.expression(value) : dataLiteral(value),
    }));
  return { kind: "assign", assignments };
}

export function toSelector(version: Version | undefined): VersionSelector | undefined {
  if (version === undefined) return undefined;
  if (typeof version === "number" && Number.isSafeInteger(version) && version >= 0) return { version };
  const {
    timestamp = version,
    snapshotId,
    tag,
  } = (isPlainObject(version) ? version : {}) as Record<string, unknown>;
  if (typeof tag === "string") return { tag };
  if (timestamp instanceof Date) return momentSelector(dateText(timestamp));
  if (typeof timestamp === "string" && !/^\d+$/.test(timestamp)) return momentSelector(timestamp);
  if (typeof snapshotId === "bigint" || (typeof snapshotId === "string" && /^-?\d+$/.test(snapshotId)))
    return { snapshotId: BigInt(snapshotId) };
  throw invalidOption("A version must be a whole number, a Date, { timestamp }, { snapshotId } or { tag }");
}

export function onBranch(store: TableStore, { branch }: { readonly branch?: string }): TableStore {
  return branch === undefined ? store : store.onBranch(branch);
}

/** Properties come first, since they can allow what follows. */
export function toAlterSteps(given: Alteration, dialect: Dialect | undefined): AlterStep[] {
  const { addColumns = [], dropColumns = [], unsetProperties = [] } = given;
  const { renameColumns = {}, widenColumns = {}, setProperties = {} } = given;
  const branches = {
    create: given.createBranch,
    drop: given.dropBranch,
    fastForward: given.fastForwardTo,
    dropTag: given.dropTag,
  };
  const { addPartitionFields = [], dropPartitionFields = [], sortBy, createTag, tagVersion } = given;
  if (tagVersion !== undefined && createTag === undefined) throw invalidOption("tagVersion needs createTag");
  const steps: AlterStep[] = [
    ...unsetProperties.map((name) => ({ kind: "property" as const, name, value: null })),
    ...Object.entries(setProperties).map(([name, value]) => ({ kind: "property" as const, name, value })),
    ...(given.formatVersion === undefined
      ? []
      : [{ kind: "property" as const, name: "format-version", value: String(given.formatVersion) }]),
    ...dropColumns.map((path) => ({ kind: "drop" as const, path })),
    ...Object.entries(widenColumns).map(([path, type]) => parseRetyping(path, type, dialect)),
    ...Object.entries(renameColumns).map(([path, name]) => ({ kind: "rename" as const, path, name })),
    ...[addColumns].flat().flatMap((text) => parseAdditions(text, dialect)),
    ...(given.indexBy ? [{ kind: "index" as const, names: given.indexBy }] : []),
    ...dropPartitionFields.map((drop) => ({ kind: "partitioning" as const, drop })),
    ...addPartitionFields.map((add) => ({ kind: "partitioning" as const, add })),
    ...(sortBy ? [{ kind: "order" as const, fields: sortBy }] : []),
    ...(createTag === undefined
      ? []
      : [
          {
            kind: "ref",
            change: { kind: "createTag", name: createTag, at: toSelector(tagVersion) },
          } as const,
        ]),
    ...(["create", "drop", "fastForward", "dropTag"] as const).flatMap((kind) => {
      const name = branches[kind];
      return name === undefined ? [] : [{ kind: "ref" as const, change: { kind, name } }];
    }),
  ];
  if (steps.length === 0) throw invalidOption("An alteration must name a change");
  return steps;
}
