// A clause makes its row with variants as JSON text. These turn them into exact text, and keep the old bytes where they can.
import { raiseSql } from "../duckdb/failures.js";
import { helperName, quoteText } from "../duckdb/quote.js";
import { packStruct } from "../duckdb/strict-cast.js";
import { LOSES_TYPE, lostTypeSql, PARSE_VARIANT, REVISE_VARIANT, TEST_VARIANT } from "../duckdb/variants.js";
import { present } from "../errors.js";
import { memberAt, withVariants } from "../scan/projection.js";
import { exactColumns, type Field, holdsVariant } from "../table/schema.js";

/** The old row's column once more, with exact variants. */
export function exactTwinOf(column: Field): Field {
  return { ...present(exactColumns([column])[0]), name: helperName(`exact_${column.id}`) };
}

/** `make` gives the exact text of some JSON, or NULL. */
function parsed(
  value: string,
  field: Field,
  column: string,
  make = (json: string): string => `${PARSE_VARIANT}(${json})`,
): string {
  const words = `Column "${column}" is a VARIANT, and takes valid JSON text, in which a string has quotes, no name is repeated and no number has over 38 digits. It cannot take '`;
  return withVariants(value, field, (json) => {
    const refusal = raiseSql("BAD_CAST", quoteText(words), `left(${json}, 100)`, quoteText("'"));
    return `CASE WHEN ${json} IS NOT NULL THEN coalesce(${make(json)}, ${refusal}) END`;
  });
}

/** The value, unless one of the variants in `exact`, from which it may be made, has a type that their text loses. */
export function unlessTyped(value: string, exact: string, field: Field, column = field.name): string {
  const marks = withVariants(exact, field, (variant) => `${TEST_VARIANT}(${variant})`);
  return `CASE WHEN contains(CAST(${marks} AS VARCHAR), '${LOSES_TYPE}') THEN ${lostTypeSql(column)} ELSE ${value} END`;
}

function revised(value: string, field: Field, old: OldValue, column: string): string {
  if (field.storedAs !== "variant")
    return unlessTyped(parsed(value, field, column), old.exact, field, column);
  return parsed(value, field, column, (json) => {
    const made = `${REVISE_VARIANT}(${json}, ${old.json}, ${old.exact})`;
    return `CASE WHEN ${old.json} IS NULL THEN ${PARSE_VARIANT}(${json}) WHEN ${made} = '${LOSES_TYPE}' THEN ${lostTypeSql(column)} ELSE ${made} END`;
  });
}

export interface OldValue {
  readonly json: string;
  readonly exact: string;
}

/** A variant that reads as it did stays as it was, so that a date in it does not become a string. */
export function exactValue(
  value: string,
  field: Field,
  old: OldValue | undefined,
  column = field.name,
): string {
  if (!holdsVariant(field)) return value;
  if (!old) return parsed(value, field, column);
  const { type } = field;
  if (type.kind !== "struct")
    return `CASE WHEN ${value} IS NOT DISTINCT FROM ${old.json} THEN ${old.exact} ELSE ${revised(value, field, old, column)} END`;
  const members = packStruct(type.fields, (inner, index) => {
    const own = { json: memberAt(old.json, index), exact: memberAt(old.exact, index) };
    return exactValue(memberAt(value, index), inner, own, column);
  });
  return `CASE WHEN ${value} IS NOT NULL THEN ${members} END`;
}
