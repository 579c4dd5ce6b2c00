// Fits a file's values to a table's fields in SQL, where `read_parquet` cannot.
import { raiseSql } from "../duckdb/failures.js";
import { castText } from "../duckdb/literals.js";
import { helperName, quoteText } from "../duckdb/quote.js";
import { packStruct } from "../duckdb/strict-cast.js";
import { sqlType } from "../duckdb/types.js";
import {
  exactOfBlobs,
  exactOfVariant,
  jsonOfVariant,
  lostTypeSql,
  TEST_VARIANT,
} from "../duckdb/variants.js";
import { isDecodedByDuckDb } from "../parquet/decoding.js";
import { WRAPPED } from "../parquet/footer-patch.js";
import { findStored, type StoredField } from "../parquet/stored-fields.js";
import { allFields, type DataType, type Field, isPrimitive, type PrimitiveType } from "../table/schema.js";

/** The value with each of its parts put through `part`. `item` names a lambda's parameter. */
export function mapParts(
  value: string,
  type: Exclude<DataType, PrimitiveType>,
  item: string,
  part: (sql: string, inner: Field, index: number) => string,
): string {
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${part(item, type.element, 0)})`;
  if (type.kind === "map") {
    const entry = `{key: ${part(`${item}.key`, type.key, 0)}, value: ${part(`${item}.value`, type.value, 1)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  const packed = packStruct(type.fields, (inner, index) => part(memberAt(value, index), inner, index));
  return `CASE WHEN ${value} IS NOT NULL THEN ${packed} END`;
}

export function memberAt(struct: string, index: number): string {
  return `struct_extract_at(${struct}, ${index + 1})`;
}

function variantText(value: string, stored: StoredField, field: Field): string {
  const { isExact, refusesTypes } = field;
  if (refusesTypes) {
    const read = (isExact: boolean): string =>
      variantText(value, stored, { ...field, isExact, refusesTypes: false });
    return `CASE WHEN ${TEST_VARIANT}(${read(true)}) IS NULL THEN ${read(false)} ELSE ${lostTypeSql(field.name)} END`;
  }
  const ofVariant = (variant: string): string => (isExact ? exactOfVariant(variant) : jsonOfVariant(variant));
  // DuckDB makes NULL of a variant's null. One that may also be NULL comes wrapped.
  if (isDecodedByDuckDb(stored)) return ofVariant(value);
  const blobs = `CAST(${value} AS STRUCT(metadata BLOB, value BLOB))`;
  // A value that is missing at the top is the variant's null.
  const whole = `{metadata: ${blobs}.metadata, value: coalesce(${blobs}.value, '\\x00'::BLOB)}`;
  const ofBlobs = isExact
    ? exactOfBlobs(whole)
    : jsonOfVariant(`variant_bytes_to_variant(${blobs}.metadata || ${blobs}.value)`);
  const isWrapped = stored.children[0]?.name === WRAPPED;
  return `CASE WHEN ${value} IS NOT NULL THEN ${isWrapped ? ofVariant(memberAt(value, 0)) : ofBlobs} END`;
}

function projected(value: string, stored: StoredField, field: Field, byId: boolean, depth: number): string {
  const { type } = field;
  if (field.storedAs === "variant") return variantText(value, stored, field);
  if (stored.kind !== (isPrimitive(type) ? "primitive" : type.kind)) {
    const message = `A Parquet file holds a ${stored.kind} for "${field.name}", which is ${sqlType(type)}`;
    return `CAST(${raiseSql("BAD_CAST", quoteText(message))} AS ${sqlType(type)})`;
  }
  if (isPrimitive(type)) return `CAST(${value} AS ${sqlType(type)})`;
  return mapParts(value, type, helperName(`stored${depth}`), (sql, inner, index) => {
    if (type.kind === "struct")
      return fieldFrom(stored.children, (at) => memberAt(value, at), inner, byId, depth + 1);
    const own = stored.children[index];
    return own ? projected(sql, own, inner, byId, depth + 1) : "NULL";
  });
}

/** The field's value, in its type. `valueAt` gives the SQL of one of the stored fields. */
export function fieldFrom(
  stored: readonly StoredField[],
  valueAt: (index: number) => string,
  field: Field,
  byId: boolean,
  depth = 0,
): string {
  const found = findStored(stored, field, byId);
  if (!found) return castText(field.initialDefault, field.type);
  return projected(valueAt(stored.indexOf(found)), found, field, byId, depth);
}

/** Gives the SQL of a changed value from that of the value. Undefined for a field that stays as it is. */
export type LeafChange = (field: Field) => ((value: string) => string) | undefined;

/** The value with some of its primitive fields changed, at any depth. */
export function withLeaves(value: string, field: Field, changeOf: LeafChange, depth = 0): string {
  const { type } = field;
  if (isPrimitive(type)) return changeOf(field)?.(value) ?? value;
  if (!allFields([field]).some((part) => isPrimitive(part.type) && changeOf(part))) return value;
  return mapParts(value, type, helperName(`part${depth}`), (sql, inner) =>
    withLeaves(sql, inner, changeOf, depth + 1),
  );
}

/** The value with each variant in it put through `change`. */
export function withVariants(
  value: string,
  field: Field,
  change: (variant: string, leaf: Field) => string,
): string {
  return withLeaves(value, field, (leaf) =>
    leaf.storedAs === "variant" ? (sql) => change(sql, leaf) : undefined,
  );
}

/** Spark may store a CHAR short, and pads it when it reads. */
export function withPadding(value: string, field: Field): string {
  return withLeaves(value, field, ({ textLength }) =>
    textLength?.isPadded
      ? (text) => `${text} || repeat(' ', ${textLength.limit} - length(${text}))`
      : undefined,
  );
}
