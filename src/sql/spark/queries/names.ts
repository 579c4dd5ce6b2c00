// What the names in an expression stand for.
import { InvalidInputError } from "../../../errors.js";
import { foldName } from "../../../table/schema.js";
import { suggestion } from "../../../util/suggestion.js";
import { fieldOf, type NamedValue } from "../members.js";
import { invalid, refuse } from "../refusal.js";
import type { Query, Select, StarNode } from "../syntax/tree.js";
import type { SparkType } from "../types.js";
import { atom, isVolatile, type Value } from "../value.js";
import type { InputColumn } from "./columns.js";

export interface Column extends NamedValue {
  readonly qualifier: string | undefined;
  /** Whether only its qualifier leads to it, as to one side's column of a USING. */
  readonly needsQualifier?: boolean;
  /** As in `OutputColumn`. */
  readonly isUnnamed?: boolean;
  /** Whether no `*` stands for it. */
  readonly isImplicit?: boolean;
}

export interface OutputColumn extends Pick<Value, "type" | "paddedLength"> {
  readonly name: string;
  /** Whether its name is only the text of its expression. */
  readonly isUnnamed?: boolean;
}

/** A translated query. Its columns go by their places. */
export interface Rows {
  readonly sql: string;
  readonly columns: readonly OutputColumn[];
  readonly isSorted?: boolean;
}

/** What all parts of one translation share. */
export interface Translation {
  readonly tables: ReadonlyMap<string, readonly InputColumn[]>;
  /** A name for a relation that no other has. */
  alias(): string;
  query(query: Query, outer: Names): Rows;
  readonly onUse?: (column: Column) => void;
}

/** Collects the keys and aggregates of a grouped query, which an inner query computes. */
export class Grouping {
  readonly slots: string[];

  constructor(
    readonly alias: string,
    readonly keys: readonly Value[],
  ) {
    this.slots = keys.map(({ sql }) => sql);
  }

  slot(sql: string, type: SparkType): Value {
    if (!this.slots.includes(sql)) this.slots.push(sql);
    return atom(`${this.alias}.c${this.slots.indexOf(sql)}`, type);
  }

  keyFor({ sql, type, paddedLength }: Value): Value | undefined {
    return this.keys.some((key) => key.sql === sql) ? { ...this.slot(sql, type), paddedLength } : undefined;
  }
}

export interface Names {
  readonly translation: Translation;
  readonly columns: readonly Column[];
  /** Those of the query around this one. */
  readonly outer?: Names;
  /** Whether these are the rows of a write, which a subquery reaches only through their aliases. */
  readonly isStatement?: boolean;
  /** What WITH has defined. Each `sql` is a table's name. */
  readonly named?: readonly (Rows & { readonly name: string })[];
  readonly parameters?: readonly NamedValue[];
  /** The select list's, where they go before the columns. */
  readonly outputs?: readonly NamedValue[];
  /** The select list's, where they go after the columns. */
  readonly aliases?: readonly NamedValue[];
  readonly grouping?: Grouping;
  /** SQL for a row's place in a sorted input, which `first` and its like follow. */
  readonly place?: string;
  readonly windows?: Select["windows"];
}

function isNamed(name: string | undefined, wanted: string | undefined): boolean {
  return name !== undefined && wanted !== undefined && foldName(name) === foldName(wanted);
}

function only<T extends NamedValue>(found: readonly T[], parts: readonly string[]): T | undefined {
  const [first] = found;
  if (found.some(({ value }) => value.sql !== first?.value.sql))
    invalid(`The name "${parts.join(".")}" is ambiguous`);
  return first;
}

interface Found extends NamedValue {
  readonly fields: readonly string[];
}

function among(values: readonly NamedValue[] | undefined, parts: readonly string[]): Found | undefined {
  const found = only(values?.filter(({ name }) => isNamed(name, parts[0])) ?? [], parts);
  // Its expression is evaluated again.
  if (found && isVolatile(found.value)) refuse(`a reference to "${found.name}", which is random,`);
  return found && { ...found, fields: parts.slice(1) };
}

function columnOf(names: Names, parts: readonly string[], isFromInside: boolean): Found | undefined {
  // A table's name may come with its namespace and catalog.
  for (const place of [1, 0, 2, 3]) {
    const fits = ({ name, qualifier, needsQualifier }: Column): boolean =>
      isNamed(name, parts[place]) && (place === 0 ? !needsQualifier : isNamed(qualifier, parts[place - 1]));
    const column = only(names.columns.filter(fits), parts);
    if (!column) continue;
    if (place === 0 && isFromInside && names.isStatement) {
      throw new InvalidInputError(
        "UNKNOWN_COLUMN",
        `The subquery's tables have no column "${column.name}". Only if the outer row's is meant, write it with its alias`,
      );
    }
    names.translation.onUse?.(column);
    return { name: column.name, value: grouped(names, column), fields: parts.slice(place + 1) };
  }
  return undefined;
}

export function grouped({ grouping }: Names, { name, value }: NamedValue): Value {
  return grouping
    ? (grouping.keyFor(value) ?? invalid(`"${name}" is neither in GROUP BY nor in an aggregate`))
    : value;
}

export function lookUp(names: Names, parts: readonly string[]): Value | undefined {
  let found =
    among(names.parameters?.filter(({ name }) => isNamed(name, parts[0])).slice(-1), parts) ??
    among(names.outputs, parts) ??
    columnOf(names, parts, false) ??
    among(names.aliases, parts);
  for (let level = names.outer; level && !found; level = level.outer) found = columnOf(level, parts, true);
  return found?.fields.reduce(fieldOf, found.value);
}

export function hasColumn({ columns }: Names, name: string): boolean {
  return columns.some((column) => isNamed(column.name, name) && !column.needsQualifier);
}

export function unknownColumn({ columns }: Names, parts: readonly string[]): InvalidInputError {
  const hint = suggestion(
    parts.at(-1) ?? "",
    columns.map(({ name }) => name),
  );
  const known = columns
    .slice(0, 100)
    .map(({ name, qualifier }) =>
      qualifier === undefined || parts.length < 2 ? name : `${qualifier}.${name}`,
    );
  return new InvalidInputError(
    "UNKNOWN_COLUMN",
    `There is no column "${parts.join(".")}".${hint}${known.length > 0 ? ` The columns are: ${known.join(", ")}` : ""}`,
  );
}

function membersOfStruct(names: Names, parts: readonly string[]): NamedValue[] {
  const struct = lookUp(names, parts);
  if (struct?.type.kind !== "struct") throw unknownColumn(names, [...parts, "*"]);
  return struct.type.fields.map(({ name }) => ({ name, value: fieldOf(struct, name) }));
}

export function expandStar(names: Names, { qualifier, except }: StarNode): NamedValue[] {
  const columns = names.columns.filter(
    (column) =>
      !column.isImplicit &&
      (qualifier.length === 0 ? !column.needsQualifier : isNamed(column.qualifier, qualifier.at(-1))),
  );
  const isStruct = qualifier.length > 0 && columns.length === 0;
  const all = isStruct ? membersOfStruct(names, qualifier) : columns;
  const unknown = except.find((name) => !all.some((column) => isNamed(column.name, name)));
  if (unknown !== undefined) throw unknownColumn(names, [unknown]);
  if (all.length === 0) invalid("* needs a FROM");
  for (const column of columns) names.translation.onUse?.(column);
  return all
    .filter((column) => !except.some((name) => isNamed(column.name, name)))
    .map((column) => ({ ...column, value: isStruct ? column.value : grouped(names, column) }));
}

/** The columns of a translated query, and what follows FROM to read them. */
export function relationOf(
  { translation }: Names,
  { sql, columns, isSorted }: Rows,
  qualifier?: string,
): { sql: string; columns: Column[]; place?: string } {
  const alias = translation.alias();
  const given = /^\w+$/.test(sql) ? sql : `(${sql})`;
  const names = [...columns.map((_, place) => `c${place}`), ...(isSorted ? ["place"] : [])];
  return {
    sql: `${isSorted ? `(SELECT *, row_number() OVER () FROM ${given})` : given} ${alias}(${names.join(", ")})`,
    place: isSorted ? `${alias}.place` : undefined,
    columns: columns.map(({ name, isUnnamed, type, paddedLength }, place) => ({
      name,
      isUnnamed,
      qualifier,
      value: { ...atom(`${alias}.c${place}`, type), paddedLength },
    })),
  };
}
