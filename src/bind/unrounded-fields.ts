// Text and JavaScript values take their column's type. An expression must not see them rounded by that.
import type { Session } from "../duckdb/session.js";
import { parseExpressions } from "../duckdb/syntax.js";
import { sqlType } from "../duckdb/types.js";
import type { StagedSource } from "../sources/staged.js";
import type { FieldChoice } from "../sources/typing/typed.js";
import { expressionsOf, outlineOf, type Statement } from "../sql/tree.js";
import { allFields, type Field, findNamed, mapFields } from "../table/schema.js";
import type { Scope } from "./scope.js";

const MAX_DIGITS = 38;
/** More would leave a product of two such numbers no room. */
const MORE_DIGITS = 9;

function withMoreDigits(column: Field): Field {
  const [wide = column] = mapFields([column], (field) => {
    const { type } = field;
    if (type.kind !== "decimal") return field;
    const more = Math.min(MORE_DIGITS, MAX_DIGITS - type.precision);
    return { ...field, type: { ...type, precision: type.precision + more, scale: type.scale + more } };
  });
  return wide;
}

/** The source's columns that an expression computes with. Keys are compared as they would be stored. */
async function operandNames(session: Session, statement: Statement, scope: Scope): Promise<string[]> {
  const namesIn = async (texts: readonly string[]): Promise<string[]> =>
    (await parseExpressions(session, texts)).flatMap((node) =>
      node.column_names ? [] : scope.sourceColumns(node),
    );
  const { on, upsert } = statement;
  const keys = [...(await namesIn(on === undefined ? [] : [outlineOf(on)])), ...(upsert?.key ?? [])].map(
    (name) => ({
      name,
    }),
  );
  return (await namesIn(expressionsOf(statement))).filter((name) => !findNamed(keys, name));
}

/** Types the source, with more digits in each column that an expression reads and that its field would round. */
export async function typeUnrounded(
  { session, statement, scope }: { session: Session; statement: Statement; scope: Scope },
  { columns }: StagedSource,
  fieldFor: FieldChoice,
  typeBy: (choice: FieldChoice) => Promise<StagedSource>,
): Promise<StagedSource> {
  const decimals = columns.flatMap((column, index) => {
    const field = column.guess && fieldFor(column);
    return field && allFields([field]).some(({ type }) => type.kind === "decimal")
      ? [{ name: column.name, index, field }]
      : [];
  });
  const names = decimals.length > 0 ? await operandNames(session, statement, scope) : [];
  const operands = decimals.filter(({ name }) => names.includes(name));
  const typed = await typeBy(fieldFor);
  if (operands.length === 0) return typed;

  const widening =
    (chosen: typeof operands): FieldChoice =>
    (column) => {
      const own = findNamed(chosen, column.name);
      return own ? withMoreDigits(own.field) : fieldFor(column);
    };
  const wide = await typeBy(widening(operands));
  const rounded: typeof operands = [];
  for (const operand of operands) {
    const [value, type] = [`c${operand.index}`, sqlType(operand.field.type)];
    if (
      (await session.count(`${wide.table} WHERE ${value} IS DISTINCT FROM TRY_CAST(${value} AS ${type})`)) > 0
    )
      rounded.push(operand);
  }
  if (rounded.length === 0) return typed;
  return rounded.length === operands.length ? wide : typeBy(widening(rounded));
}
