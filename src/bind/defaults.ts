// Column defaults. Iceberg keeps a value and Delta an expression, so a new default is made ready as both.
import { castText } from "../duckdb/literals.js";
import { quoteText } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { storedValue } from "../duckdb/strict-cast.js";
import { engineType, TEXT } from "../duckdb/types.js";
import { invalidSchema } from "../errors.js";
import { translateSparkSql } from "../sql/spark/stored.js";
import { quoteSparkText } from "../sql/tokens.js";
import { parseScalar, scalarText } from "../table/scalar.js";
import { type Field, isFloating, isPrimitive, type PrimitiveType } from "../table/schema.js";

function translated({ name, type }: Field, expression: string): { sql: string; readsClock: boolean } {
  return translateSparkSql(expression, [], type, `the default of "${name}"`);
}

/** SQL for what a row holds that leaves the field out, in the field's type. */
export function defaultSql(field: Field): string {
  const { writeDefault, defaultExpression, type } = field;
  if (writeDefault !== undefined || defaultExpression === undefined) return castText(writeDefault, type);
  return translated(field, defaultExpression).sql;
}

/** The text of a value to assign, with the keyword DEFAULT resolved. */
export function orDefault(text: string, field: Field): string {
  return text.toUpperCase() === "DEFAULT" ? defaultSql(field) : text;
}

function sparkLiteral(type: PrimitiveType, text: string): string {
  const keyword = { date: "DATE", timestamp: "TIMESTAMP_NTZ", timestamptz: "TIMESTAMP" }[type.kind as string];
  if (keyword) return `${keyword} '${text.replace("T", " ").replace("Z", "+00:00")}'`;
  if (type.kind === "binary") return `X'${text.replaceAll("\\x", "")}'`;
  if (isFloating(type)) return `CAST('${text}' AS ${type.kind.toUpperCase()})`;
  return type.kind === "string" ? quoteSparkText(text) : text;
}

/** From a field with a default as it was written. It fails if the field cannot hold the value. */
export async function settleDefault(session: Session, field: Field): Promise<Field> {
  const { name, type, writeDefault, defaultExpression } = field;
  if (writeDefault === undefined && defaultExpression === undefined) return field;
  const expression = defaultExpression === undefined ? undefined : translated(field, defaultExpression);
  if (!isPrimitive(type) && !expression)
    throw invalidSchema(`The default of "${name}" must be made with array(), map() or named_struct()`);
  const given = expression
    ? { sql: expression.sql, type: engineType(type) }
    : { sql: quoteText(writeDefault ?? ""), type: TEXT };
  const value = storedValue(given, field, { path: [name] });
  const [row] = await session.rows<{ text: string | null }>(
    `SELECT ${type.kind === "binary" ? `hex(${value})` : `CAST(${value} AS VARCHAR)`} AS text`,
  );
  if (typeof row?.text !== "string") return { ...field, defaultExpression: undefined };
  if (!isPrimitive(type) || expression?.readsClock) return field;
  const scalar = parseScalar(type, row.text);
  if (scalar === undefined)
    throw invalidSchema(`A table cannot store ${row.text} as the default of "${name}"`);
  const text = scalarText(type, scalar);
  return { ...field, writeDefault: text, defaultExpression: defaultExpression ?? sparkLiteral(type, text) };
}
