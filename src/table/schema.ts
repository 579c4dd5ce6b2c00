import { InvalidInputError, present, UnsupportedFeatureError } from "../errors.js";
import { suggestion } from "../util/suggestion.js";

export type SimpleKind =
  | "boolean"
  | "byte"
  | "short"
  | "int"
  | "long"
  | "float"
  | "double"
  | "date"
  | "time"
  | "timestamp"
  | "timestamptz"
  | "timestamp_ns"
  | "timestamptz_ns"
  | "string"
  | "uuid"
  | "binary";

export type PrimitiveType =
  | { readonly kind: SimpleKind }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "fixed"; readonly length: number };

export type DataType =
  | PrimitiveType
  | { readonly kind: "struct"; readonly fields: readonly Field[] }
  | { readonly kind: "list"; readonly element: Field }
  | { readonly kind: "map"; readonly key: Field; readonly value: Field };

/** Numbers that the table hands out: `start`, `start + step`, and so on. */
export interface Identity {
  readonly start: bigint;
  readonly step: bigint;
  readonly allowsExplicit: boolean;
}

export interface Field {
  /** Unique in a schema. Where the format stores no id, it is made up on loading. */
  readonly id: number;
  readonly name: string;
  /** The name inside data files. */
  readonly physicalName: string;
  readonly type: DataType;
  readonly required: boolean;
  /** As text: what rows hold in files that were written before the field was added. */
  readonly initialDefault?: string;
  /** As text: what an insert that leaves the column out stores. */
  readonly writeDefault?: string;
  /** The same in Spark SQL, where the format keeps an expression and not a value. */
  readonly defaultExpression?: string;
  /** Spark SQL over the row's other columns, which the column always equals. */
  readonly generatedAs?: string;
  readonly identity?: Identity;
  /** Of VARCHAR(n), or of CHAR(n), which is padded with spaces. */
  readonly textLength?: { readonly limit: number; readonly isPadded: boolean };
  readonly comment?: string;
  /** For types that are read as text: a variant as JSON, and a void as NULL, which no file holds. */
  readonly storedAs?: "variant" | "void";
  /** Marks a variant that is read as the text of its bytes, so that it can be written again as it is. */
  readonly isExact?: boolean;
  /** Marks a variant whose text may be made a variant again, so that it must hold nothing which JSON has no type for. */
  readonly refusesTypes?: boolean;
  /** Marks a lineage column: where a file stores no value, the row inherits one from the file. */
  readonly inherits?: "rowId" | "rowVersion";
}

export type Schema = readonly Field[];

/** A primitive field that is reached through structs alone, so that it has one value a row. */
export interface Leaf {
  /** From the column down to the field itself. */
  readonly path: readonly Field[];
  readonly field: Field;
  readonly type: PrimitiveType;
}

/** A field of a schema under construction; `numberFields` or a revision gives it its id. */
export function newField(name: string, type: DataType, required = false): Field {
  return { id: 0, name, physicalName: name, type, required };
}

export function isNewField({ id }: Field): boolean {
  return id === 0;
}

/** Whether a row that leaves the column out still gets a value. */
export function fillsItself(field: Field): boolean {
  return (field.writeDefault ?? field.defaultExpression ?? field.generatedAs ?? field.identity) !== undefined;
}

export function dottedName(path: readonly Field[]): string {
  return path.map((field) => field.name).join(".");
}

export function isPrimitive(type: DataType): type is PrimitiveType {
  return type.kind !== "struct" && type.kind !== "list" && type.kind !== "map";
}

export function isInteger({ kind }: DataType): boolean {
  return kind === "byte" || kind === "short" || kind === "int" || kind === "long";
}

export function isFloating({ kind }: DataType): boolean {
  return kind === "float" || kind === "double";
}

export function isNumeric(type: DataType): boolean {
  return isInteger(type) || isFloating(type) || type.kind === "decimal";
}

export function isTimestamp({ kind }: DataType): boolean {
  return kind.startsWith("timestamp");
}

export function childrenOf(type: DataType): readonly Field[] {
  if (type.kind === "struct") return type.fields;
  if (type.kind === "list") return [type.element];
  return type.kind === "map" ? [type.key, type.value] : [];
}

/** Every field at every level. */
export function allFields(fields: Schema): Field[] {
  return fields.flatMap((field) => [field, ...allFields(childrenOf(field.type))]);
}

/** No file holds a void, and DuckDB cannot leave a field out of a struct, list or map. */
export function refuseUnwritable(schema: Schema): void {
  const path = allPaths(schema).find((fields) => fields.length > 1 && fields.at(-1)?.storedAs === "void");
  if (!path) return;
  throw new UnsupportedFeatureError(
    `Writing rows with the void field "${dottedName(path)}" is not supported; only a DELETE in merge-on-read mode is`,
  );
}

export function holdsVariant(field: Field): boolean {
  return field.storedAs === "variant" || childrenOf(field.type).some(holdsVariant);
}

export function markVariants(columns: Schema, marks: Pick<Field, "isExact" | "refusesTypes">): Field[] {
  const mark = (field: Field): Field => (field.storedAs === "variant" ? { ...field, ...marks } : field);
  return columns.flatMap((column) => (holdsVariant(column) ? mapFields([column], mark) : column));
}

/** The columns as they are read for a copy. */
export function exactColumns(columns: Schema): Field[] {
  return markVariants(columns, { isExact: true });
}

/** The way down to every field at every level. */
export function allPaths(fields: Schema, parents: readonly Field[] = []): Field[][] {
  return fields.flatMap((field) => {
    const path = [...parents, field];
    return [path, ...allPaths(childrenOf(field.type), path)];
  });
}

export function leavesOf(fields: Schema, parents: readonly Field[] = []): Leaf[] {
  return fields.flatMap((field) => {
    const path = [...parents, field];
    if (isPrimitive(field.type)) return [{ path, field, type: field.type }];
    return field.type.kind === "struct" ? leavesOf(field.type.fields, path) : [];
  });
}

/** The field with others in the place of its children. */
export function withChildren(field: Field, children: readonly Field[]): Field {
  const { type } = field;
  const [first, second] = children;
  if (type.kind === "struct") return { ...field, type: { kind: "struct", fields: children } };
  if (type.kind === "list") return { ...field, type: { kind: "list", element: present(first) } };
  if (type.kind !== "map") return field;
  return { ...field, type: { kind: "map", key: present(first), value: present(second) } };
}

/** Rebuilds a schema from the bottom up, changing each field at every level. */
export function mapFields(fields: Schema, change: (field: Field) => Field): Field[] {
  return fields.map((field) => change(withChildren(field, mapFields(childrenOf(field.type), change))));
}

/** Assigns ids from 1: the columns first, then what is nested in them. */
export function numberFields(fields: Schema): Field[] {
  let lastId = fields.length;
  return fields.map((column, index) => {
    const [numbered = column] = mapFields([column], (field) => ({ ...field, id: ++lastId }));
    lastId--; // The column itself was visited last, and takes its own place instead.
    return { ...numbered, id: index + 1 };
  });
}

/** Names are compared as DuckDB does it: ignoring the case of ASCII letters. */
export function foldName(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

export function findNamed<T extends { readonly name: string }>(
  items: readonly T[],
  name: string,
): T | undefined {
  const folded = foldName(name);
  return (
    items.find((item) => item.name === name) ??
    items.find((item) => item.name.length === name.length && foldName(item.name) === folded)
  );
}

/** The name, or one like it that no column has. */
export function unusedName(schema: Schema, name: string): string {
  return findNamed(schema, name) ? unusedName(schema, `${name}_`) : name;
}

export function requireNamed<T extends { readonly name: string }>(
  items: readonly T[],
  name: string,
  owner: string,
): T {
  const found = findNamed(items, name);
  if (found) return found;
  const names = items.map((item) => item.name);
  throw new InvalidInputError(
    "UNKNOWN_COLUMN",
    `${owner} has no column "${name}".${suggestion(name, names)} Its columns are: ${names.join(", ")}`,
  );
}

/** The first name that repeats an earlier one, ignoring case. */
export function repeatedName(names: readonly string[], fold = foldName): string | undefined {
  const seen = new Set<string>();
  return names.find((name) => seen.size === seen.add(fold(name)).size);
}
