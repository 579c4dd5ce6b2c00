// Expressions see a variant as JSON text, which has fewer types. So on its way into a file it is its exact text:
// its two blobs in hexadecimal, with a colon between them.
import { encodeVariant, type Variant } from "../table/variant-encoding.js";
import { reviseVariant, typedValues } from "../table/variant-types.js";
import { raiseSql } from "./failures.js";
import { helperName, quoteText } from "./quote.js";
import type { TextFunction } from "./text-functions.js";

/** From JSON text to exact text, or to NULL if a variant cannot hold it. */
export const PARSE_VARIANT = helperName("parse_variant");
/** The same, given the old variant's JSON and exact text too. It gives `LOSES_TYPE` where a type would be lost. */
export const REVISE_VARIANT = helperName("revise_variant");
/** From exact text to `LOSES_TYPE` if it holds a value that JSON has no type for, or else to NULL. */
export const TEST_VARIANT = helperName("test_variant");
export const LOSES_TYPE = helperName("loses_type");

function variantOf(exact: string): Variant {
  const [metadata = "", value = ""] = exact.split(":");
  return { metadata: Buffer.from(metadata, "hex"), value: Buffer.from(value, "hex") };
}

function exactText(encode: () => Variant | undefined): string | null {
  try {
    const made = encode();
    return made ? `${made.metadata.toString("hex")}:${made.value.toString("hex")}`.toUpperCase() : LOSES_TYPE;
  } catch {
    return null;
  }
}

export const VARIANT_FUNCTIONS: Readonly<Record<string, TextFunction>> = {
  [PARSE_VARIANT]: (json) => exactText(() => encodeVariant(json)),
  [REVISE_VARIANT]: (json, oldJson, old) => exactText(() => reviseVariant(json, variantOf(old), oldJson)),
  [TEST_VARIANT]: (exact) => (typedValues(variantOf(exact)).next().done ? null : LOSES_TYPE),
};

export function lostTypeSql(column: string): string {
  const words = `The variant "${column}" holds a date, a time, bytes or a UUID, which this write could turn into a string. Moving such a value is not supported`;
  return raiseSql("UNSUPPORTED_FEATURE", quoteText(words));
}

/** From a struct of `metadata` and `value`. */
export function exactOfBlobs(blobs: string): string {
  return `hex(struct_extract(${blobs}, 'metadata')) || ':' || hex(struct_extract(${blobs}, 'value'))`;
}

/** From one of DuckDB's variants, in which NULL is the variant's own null. */
export function exactOfVariant(variant: string): string {
  const blobs = `CAST(variant_to_parquet_variant(${variant}) AS STRUCT(metadata BLOB, value BLOB))`;
  const own = helperName("blobs");
  // Read once more, since DuckDB repeats a field that an invalid file has both shredded and not.
  const checked = `CASE WHEN variant_typeof(variant_bytes_to_variant(${own}.metadata || ${own}.value)) <> '' THEN ${exactOfBlobs(own)} END`;
  return `coalesce(list_transform([${blobs}], lambda ${own}: ${checked})[1], '${String(exactText(() => encodeVariant("null")))}')`;
}

export function blobsOfExact(exact: string): string {
  const blob = (place: number): string => `unhex(split_part(${exact}, ':', ${place}))`;
  return `CASE WHEN ${exact} IS NOT NULL THEN {metadata: ${blob(1)}, value: ${blob(2)}} END`;
}

/** From one of DuckDB's variants, in which NULL is the variant's own null. */
export function jsonOfVariant(variant: string): string {
  return `coalesce(CAST(CAST(${variant} AS JSON) AS VARCHAR), 'null')`;
}

export function jsonOfExact(exact: string): string {
  const variant = `variant_bytes_to_variant(unhex(replace(${exact}, ':', '')))`;
  return `CASE WHEN ${exact} IS NOT NULL THEN ${jsonOfVariant(variant)} END`;
}

/** JSON text as it would read once stored, with its names sorted and no blanks. Text that no variant can hold stays. */
export function normalJson(json: string): string {
  const variant = `variant_bytes_to_variant(unhex(replace(${PARSE_VARIANT}(${json}), ':', '')))`;
  return `coalesce(CAST(CAST(${variant} AS JSON) AS VARCHAR), ${json})`;
}
