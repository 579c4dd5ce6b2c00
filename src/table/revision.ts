import type { TableDefinition } from "./definition.js";
import type { VersionSelector } from "./versions.js";
import type { PartitionField } from "./partitioning.js";
import type { SortField } from "./row-order.js";
import { allPaths, type Field, isNewField, isPrimitive, type Schema } from "./schema.js";

export type RefChange =
  | { readonly kind: "create" | "drop"; readonly name: string }
  /** Moves the branch that is written to up to the head of the named one. */
  | { readonly kind: "fastForward"; readonly name: string }
  | {
      readonly kind: "createTag";
      readonly name: string;
      /** By default the head of the branch that is written to. */
      readonly at?: VersionSelector;
      readonly maxAgeMs?: number;
      readonly ifExists?: "fail" | "keep" | "replace";
    }
  | { readonly kind: "dropTag"; readonly name: string; readonly isOptional?: boolean };

/** A change to what a table is, as against the rows that it holds. It says only what differs. */
export interface Revision {
  /** Names are derived from it, so that a revision gives the same result on every attempt. */
  readonly seed: string;
  /** The whole new schema. A field is the old one of its id, under whatever name and type, or else new. */
  readonly schema?: Schema;
  /** Null removes one. */
  readonly properties?: ReadonlyMap<string, string | null>;
  /** By name. Null removes one. */
  readonly checks?: ReadonlyMap<string, string | null>;
  /** The names of the columns that identify a row. */
  readonly key?: readonly string[];
  /** The names of the columns by which new files are indexed. */
  readonly indexBy?: readonly string[];
  /** Lets Delta turn on column mapping, if a new column's name needs it. */
  readonly mapsColumns?: boolean;
  readonly ref?: RefChange;
  /** The whole new partitioning. */
  readonly partitioning?: readonly PartitionField[];
  readonly sortBy?: readonly SortField[];
  /** Stands in for all the rest: the table keeps only its history and properties, and has no rows. */
  readonly replacement?: TableDefinition;
}

export interface FieldChange {
  /** From the column down, in the schema that has the field; the new one if both do. */
  readonly path: readonly Field[];
  readonly before: Field | undefined;
  readonly after: Field | undefined;
}

/** Pairs the fields of two schemas by id, at every level. What is inside a new or a dropped field is left out. */
export function pairFields(before: Schema, after: Schema): FieldChange[] {
  const old = new Map(allPaths(before).map((path) => [path.at(-1)?.id, path]));
  const kept = allPaths(after).filter((path) => !path.slice(0, -1).some(isNewField));
  const keptIds = new Set(kept.map((path) => path.at(-1)?.id));
  const isOutermostDrop = (path: readonly Field[]): boolean =>
    path.findIndex(({ id }) => !keptIds.has(id)) === path.length - 1;
  return [
    ...kept.map((path) => ({ path, before: old.get(path.at(-1)?.id)?.at(-1), after: path.at(-1) })),
    ...[...old.values()]
      .filter(isOutermostDrop)
      .map((path) => ({ path, before: path.at(-1), after: undefined })),
  ];
}

export function isRenamed({ before, after }: FieldChange): boolean {
  return before !== undefined && after !== undefined && before.name !== after.name;
}

export function isRetyped({ before, after }: FieldChange): boolean {
  if (!before || !after) return false;
  const spelling = ({ type }: Field): string =>
    !isPrimitive(type) || type.kind !== "decimal" ? type.kind : `${type.precision},${type.scale}`;
  return spelling(before) !== spelling(after);
}

/** A map with the changes made to it. */
export function withChanges(
  base: ReadonlyMap<string, string>,
  changes: Iterable<readonly [string, string | null]> = [],
): Map<string, string> {
  const changed = new Map(base);
  for (const [key, value] of changes) {
    if (value === null) changed.delete(key);
    else changed.set(key, value);
  }
  return changed;
}
