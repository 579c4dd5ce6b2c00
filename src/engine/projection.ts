// Fits a file's values to a table's fields in SQL, where `read_parquet` cannot.
import { raiseSql } from "./failures.js";
import { allFields, childrenOf, type Field, isPrimitive } from "../table/schema.js";
import { castText } from "./literals.js";
import { helperName, quoteText } from "./quote.js";
import { findStored, type StoredField } from "./stored-fields.js";
import { packStruct } from "./strict-cast.js";
import { sqlType } from "./types.js";

/** DuckDB decodes a variant that is annotated or shredded, and leaves any other as a struct of two blobs. */
function variantJson(value: string): string {
  const decoded = `variant_bytes_to_variant(CAST(${value} AS STRUCT(metadata BLOB, value BLOB)).metadata || CAST(${value} AS STRUCT(metadata BLOB, value BLOB)).value)`;
  const json = (variant: string): string => `CAST(CAST(${variant} AS JSON) AS VARCHAR)`;
  return `CASE WHEN ${value} IS NULL THEN NULL WHEN typeof(${value}) = 'VARIANT' THEN ${json(value)} ELSE coalesce(${json(decoded)}, 'null') END`;
}

function projected(value: string, stored: StoredField, field: Field, byId: boolean, depth: number): string {
  const { type } = field;
  if (field.storedAs === "variant") return variantJson(value);
  if (stored.kind !== (isPrimitive(type) ? "primitive" : type.kind)) {
    const message = `A Parquet file holds a ${stored.kind} for "${field.name}", which is ${sqlType(type)}`;
    return `CAST(${raiseSql("BAD_CAST", quoteText(message))} AS ${sqlType(type)})`;
  }
  const item = helperName(`stored${depth}`);
  const part = (sql: string, index: number): string => {
    const [own, inner] = [stored.children[index], childrenOf(type)[index]];
    return own && inner ? projected(sql, own, inner, byId, depth + 1) : "NULL";
  };
  switch (type.kind) {
    case "list":
      return `list_transform(${value}, lambda ${item}: ${part(item, 0)})`;
    case "map":
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: {key: ${part(`${item}.key`, 0)}, value: ${part(`${item}.value`, 1)}}))`;
    case "struct": {
      const member = (index: number): string => `struct_extract_at(${value}, ${index + 1})`;
      const packed = packStruct(type.fields, (inner) =>
        fieldFrom(stored.children, member, inner, byId, depth + 1),
      );
      return `CASE WHEN ${value} IS NOT NULL THEN ${packed} END`;
    }
    default:
      return `CAST(${value} AS ${sqlType(type)})`;
  }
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

/** Spark may store a CHAR short, and pads it when it reads. */
export function withPadding(value: string, field: Field, depth = 0): string {
  const { type, textLength } = field;
  if (textLength?.isPadded) return `${value} || repeat(' ', ${textLength.limit} - length(${value}))`;
  if (!allFields([field]).some((part) => part.textLength?.isPadded)) return value;
  const item = helperName(`short${depth}`);
  const part = (sql: string, inner: Field): string => withPadding(sql, inner, depth + 1);
  switch (type.kind) {
    case "list":
      return `list_transform(${value}, lambda ${item}: ${part(item, type.element)})`;
    case "map":
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: {key: ${part(`${item}.key`, type.key)}, value: ${part(`${item}.value`, type.value)}}))`;
    default: {
      const packed = packStruct(childrenOf(type), (inner) =>
        part(`struct_extract(${value}, ${quoteText(inner.name)})`, inner),
      );
      return `CASE WHEN ${value} IS NOT NULL THEN ${packed} END`;
    }
  }
}
