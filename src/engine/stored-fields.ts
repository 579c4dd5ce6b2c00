// The fields of a Parquet file as DuckDB presents them, for files that it cannot fit to a schema by itself.
import type { SchemaTree } from "hyparquet";
import { childrenOf, type Field, foldName } from "../table/schema.js";
import type { MappedName } from "../table/snapshot.js";

export interface StoredField {
  readonly name: string;
  readonly id: number | undefined;
  readonly kind: "primitive" | "struct" | "list" | "map";
  readonly children: readonly StoredField[];
  /** Whether it is a list or map in a layout of older writers. Fitting one to a schema yields NULLs, or crashes. */
  readonly isLegacy?: boolean;
}

function annotationOf({ element }: SchemaTree): string {
  return element.logical_type?.type ?? element.converted_type ?? "";
}

/** By Parquet's rules of backward compatibility. */
function unrepeated(node: SchemaTree): StoredField {
  const { name, field_id: id } = node.element;
  const [middle] = node.children;
  if (!middle) return { name, id, kind: "primitive", children: [] };
  const isWrapper = node.children.length === 1 && middle.element.repetition_type === "REPEATED";
  if (isWrapper && annotationOf(node).startsWith("MAP")) {
    const isLegacy = middle.children.map(({ element }) => element.name).join() !== "key,value";
    return { name, id, kind: "map", children: middle.children.map(storedField), isLegacy };
  }
  if (!isWrapper || annotationOf(node) !== "LIST")
    return { name, id, kind: "struct", children: node.children.map(storedField) };
  const isElement = middle.children.length !== 1 || ["array", `${name}_tuple`].includes(middle.element.name);
  const children = isElement ? [unrepeated(middle)] : middle.children.map(storedField);
  return { name, id, kind: "list", children, isLegacy: isElement || middle.element.name !== "list" };
}

export function storedField(node: SchemaTree): StoredField {
  const field = unrepeated(node);
  return node.element.repetition_type === "REPEATED"
    ? { ...field, kind: "list", children: [field], isLegacy: true }
    : field;
}

export function hasLegacyLayout(fields: readonly StoredField[]): boolean {
  return fields.some(({ isLegacy = false, children }) => isLegacy || hasLegacyLayout(children));
}

const PART_NAMES = { list: ["element"], map: ["key", "value"] };

/** Gives ids to the fields of a file that has none. */
export function withMappedIds(
  fields: readonly StoredField[],
  mapping: readonly MappedName[],
  parent: StoredField["kind"] = "struct",
): StoredField[] {
  return fields.map((field, index) => {
    const name = parent === "list" || parent === "map" ? PART_NAMES[parent][index] : field.name;
    const mapped = mapping.find(({ names }) => names.some((own) => own === name));
    return {
      ...field,
      id: mapped?.id,
      children: withMappedIds(field.children, mapped?.fields ?? [], field.kind),
    };
  });
}

/** A field whose id is not positive has none in files. */
export function findStored(
  fields: readonly StoredField[],
  field: Field,
  byId: boolean,
): StoredField | undefined {
  return fields.find(({ id, name }) =>
    byId && field.id > 0 ? id === field.id : foldName(name) === foldName(field.physicalName),
  );
}

/** Whether finding the fields by name finds what their ids would. */
export function namesAgreeWithIds(
  stored: readonly StoredField[],
  fields: readonly Field[],
  areParts = false,
): boolean {
  return fields.every((field, index) => {
    const found = areParts ? stored[index] : findStored(stored, field, true);
    if (!areParts && found !== findStored(stored, field, false)) return false;
    return !found || namesAgreeWithIds(found.children, childrenOf(field.type), field.type.kind !== "struct");
  });
}

/** Whether each stored struct still has one of the wanted fields. Without any, DuckDB cannot tell where it is NULL. */
export function structsShareFields(stored: StoredField | undefined, { type }: Field, byId: boolean): boolean {
  if (!stored) return true;
  const wanted = childrenOf(type);
  const found =
    type.kind === "struct"
      ? wanted.map((inner) => findStored(stored.children, inner, byId))
      : stored.children;
  return (
    (type.kind !== "struct" || found.some(Boolean)) &&
    wanted.every((inner, index) => structsShareFields(found[index], inner, byId))
  );
}
